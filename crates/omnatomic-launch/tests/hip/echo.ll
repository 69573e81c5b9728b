; Each workgroup writes eight words: its three parameters, its buffer's length, the grid, and its own number.
define amdgpu_kernel void @echo(<4 x i32> %params, ptr %out, i64 %bytes, i32 %columns, i32 %rows, i32 %layers) {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %z = call i32 @llvm.amdgcn.workgroup.id.z()
  %earlier_rows = mul i32 %z, %rows
  %row = add i32 %earlier_rows, %y
  %earlier = mul i32 %row, %columns
  %group = add i32 %earlier, %x
  %length = trunc i64 %bytes to i32
  %first = insertelement <4 x i32> %params, i32 %length, i32 3
  %a = insertelement <4 x i32> poison, i32 %columns, i32 0
  %b = insertelement <4 x i32> %a, i32 %rows, i32 1
  %c = insertelement <4 x i32> %b, i32 %layers, i32 2
  %second = insertelement <4 x i32> %c, i32 %group, i32 3
  %left = getelementptr [2 x <4 x i32>], ptr %out, i32 %group, i32 0
  %right = getelementptr [2 x <4 x i32>], ptr %out, i32 %group, i32 1
  store <4 x i32> %first, ptr %left, align 4
  store <4 x i32> %second, ptr %right, align 4
  ret void
}

; What rustc makes of a kernel whose first parameter is a struct.
define amdgpu_kernel void @by_address(ptr %params, ptr %out, i64 %bytes, i32 %columns) {
  ret void
}

define amdgpu_kernel void @traps(<4 x i32> %params, ptr %out, i64 %bytes) {
  call void @llvm.trap()
  unreachable
}
