; AMDGPU's intrinsics, as questions to the emulator. Their numbers are those of `workgroup::Question`.

@emulator.ask = global ptr null
@emulator.lds = global [65536 x i8] zeroinitializer, align 512
@site = internal global i32 0

define internal i64 @ask(i32 %question, i32 %value, i32 %address) {
  %ask = load ptr, ptr @emulator.ask
  %site = load i32, ptr @site
  %answer = call i64 %ask(i32 %question, i32 %site, i32 %value, i32 %address)
  ret i64 %answer
}

define internal i32 @ask.i32(i32 %question, i32 %value, i32 %address) {
  %wide = call i64 @ask(i32 %question, i32 %value, i32 %address)
  %answer = trunc i64 %wide to i32
  ret i32 %answer
}

define internal i32 @amd.workitem.id.x() {
  %item = call i32 @ask.i32(i32 0, i32 0, i32 0)
  ret i32 %item
}

define internal i32 @amd.workgroup.id.x() {
  %group = call i32 @ask.i32(i32 1, i32 0, i32 0)
  ret i32 %group
}

define internal i32 @amd.workgroup.id.y() {
  %group = call i32 @ask.i32(i32 1, i32 1, i32 0)
  ret i32 %group
}

define internal i32 @amd.workgroup.id.z() {
  %group = call i32 @ask.i32(i32 1, i32 2, i32 0)
  ret i32 %group
}

; `base`, plus the bits of one half of a mask that stand for lanes below this one.
define internal i32 @mbcnt(i32 %mask, i32 %base, i64 %shift) {
  %lanes = call i64 @ask(i32 2, i32 0, i32 0)
  %shifted = lshr i64 %lanes, %shift
  %half = trunc i64 %shifted to i32
  %below = and i32 %half, %mask
  %count = call i32 @llvm.ctpop.i32(i32 %below)
  %sum = add i32 %base, %count
  ret i32 %sum
}

define internal i32 @amd.mbcnt.lo(i32 %mask, i32 %base) {
  %sum = call i32 @mbcnt(i32 %mask, i32 %base, i64 0)
  ret i32 %sum
}

define internal i32 @amd.mbcnt.hi(i32 %mask, i32 %base) {
  %sum = call i32 @mbcnt(i32 %mask, i32 %base, i64 32)
  ret i32 %sum
}

define internal void @amd.step() {
  call i64 @ask(i32 3, i32 0, i32 0)
  ret void
}

; The load that a sleeper polls with already lets other waves run.
define internal void @amd.s.sleep(i32 %cycles) {
  ret void
}

define internal i64 @amd.ballot.i64(i1 %vote) {
  %value = zext i1 %vote to i32
  %votes = call i64 @ask(i32 4, i32 %value, i32 0)
  ret i64 %votes
}

define internal i32 @amd.ballot.i32(i1 %vote) {
  %wide = call i64 @amd.ballot.i64(i1 %vote)
  %votes = trunc i64 %wide to i32
  ret i32 %votes
}

define internal i32 @amd.ds.bpermute(i32 %address, i32 %value) {
  %theirs = call i32 @ask.i32(i32 5, i32 %value, i32 %address)
  ret i32 %theirs
}

define internal void @amd.s.barrier() {
  call i64 @ask(i32 6, i32 0, i32 0)
  ret void
}

define internal void @amd.trap() {
  ; A site of its own, after all others.
  store i32 65535, ptr @site
  call i64 @ask(i32 7, i32 0, i32 0)
  unreachable
}

define internal void @amd.enter() {
  call i64 @ask(i32 8, i32 0, i32 0)
  ret void
}

define internal void @amd.leave() {
  call i64 @ask(i32 9, i32 0, i32 0)
  ret void
}

; x86-64 holds a bfloat as a float, and narrows it with this. The C library's version quiets a NaN
; that is only passing through, after which a retry loop's comparison never succeeds.
define hidden bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %low = and i32 %bits, 65535
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %biased = add i32 %bits, %bias
  %nearest = lshr i32 %biased, 16
  %quiet = or i32 %high, 64
  %is_nan = fcmp uno float %x, %x
  %rounded = select i1 %is_nan, i32 %quiet, i32 %nearest
  %fits = icmp eq i32 %low, 0
  %wide = select i1 %fits, i32 %high, i32 %rounded
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

; The estimates. One of a float is up to an ulp out, and takes subnormals for zero. One of a double has
; 22 good bits. The direction of the error depends on the operand.
define internal double @spoil(double %exact, double %operand, double %error) {
  %bits = bitcast double %operand to i64
  %ones = call i64 @llvm.ctpop.i64(i64 %bits)
  %odd = trunc i64 %ones to i1
  %opposite = fneg double %error
  %signed = select i1 %odd, double %error, double %opposite
  %factor = fadd double %signed, 1.0
  %spoilt = fmul double %exact, %factor
  ret double %spoilt
}

define internal float @flush(float %x) {
  %subnormal = call i1 @llvm.is.fpclass.f32(float %x, i32 144)
  %zero = call float @llvm.copysign.f32(float 0.0, float %x)
  %flushed = select i1 %subnormal, float %zero, float %x
  ret float %flushed
}

define internal float @estimate.f32(ptr %function, float %x) {
  %flushed = call float @flush(float %x)
  %operand = fpext float %flushed to double
  %exact = call double %function(double %operand)
  %spoilt = call double @spoil(double %exact, double %operand, double 0x3E5FFFFFE0000000)
  %narrow = fptrunc double %spoilt to float
  %result = call float @flush(float %narrow)
  ret float %result
}

define internal double @estimate.f64(ptr %function, double %x) {
  %exact = call double %function(double %x)
  %result = call double @spoil(double %exact, double %x, double 0x3E90000000000000)
  ret double %result
}

define internal double @exact.rcp(double %x) {
  %result = fdiv double 1.0, %x
  ret double %result
}

define internal double @exact.rsq(double %x) {
  %root = call double @llvm.sqrt.f64(double %x)
  %result = fdiv double 1.0, %root
  ret double %result
}

define internal double @exact.sqrt(double %x) {
  %result = call double @llvm.sqrt.f64(double %x)
  ret double %result
}

define internal double @exact.exp2(double %x) {
  %result = call double @llvm.exp2.f64(double %x)
  ret double %result
}

define internal double @exact.log(double %x) {
  %result = call double @llvm.log2.f64(double %x)
  ret double %result
}

define internal float @amd.rcp.f32(float %x) {
  %result = call float @estimate.f32(ptr @exact.rcp, float %x)
  ret float %result
}

define internal float @amd.rsq.f32(float %x) {
  %result = call float @estimate.f32(ptr @exact.rsq, float %x)
  ret float %result
}

define internal float @amd.sqrt.f32(float %x) {
  %result = call float @estimate.f32(ptr @exact.sqrt, float %x)
  ret float %result
}

define internal float @amd.exp2.f32(float %x) {
  %result = call float @estimate.f32(ptr @exact.exp2, float %x)
  ret float %result
}

define internal float @amd.log.f32(float %x) {
  %result = call float @estimate.f32(ptr @exact.log, float %x)
  ret float %result
}

define internal float @amd.frexp.mant.f32(float %x) {
  %parts = call { float, i32 } @llvm.frexp.f32.i32(float %x)
  %part = extractvalue { float, i32 } %parts, 0
  ret float %part
}

define internal i32 @amd.frexp.exp.i32.f32(float %x) {
  %parts = call { float, i32 } @llvm.frexp.f32.i32(float %x)
  %part = extractvalue { float, i32 } %parts, 1
  ret i32 %part
}

define internal double @amd.rcp.f64(double %x) {
  %result = call double @estimate.f64(ptr @exact.rcp, double %x)
  ret double %result
}

define internal double @amd.rsq.f64(double %x) {
  %result = call double @estimate.f64(ptr @exact.rsq, double %x)
  ret double %result
}

define internal double @amd.frexp.mant.f64(double %x) {
  %parts = call { double, i32 } @llvm.frexp.f64.i32(double %x)
  %part = extractvalue { double, i32 } %parts, 0
  ret double %part
}

define internal i32 @amd.frexp.exp.i32.f64(double %x) {
  %parts = call { double, i32 } @llvm.frexp.f64.i32(double %x)
  %part = extractvalue { double, i32 } %parts, 1
  ret i32 %part
}
