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
