//! Small PTX programs, with results worked out from the ISA manual.

use omnatomic_launch::{Entry, Error, Image, Result};
use omnatomic_ptx_interpreter::{Interpreter, Schedule};

const SCHEDULES: [Schedule; 2] = [Schedule::LockStep, Schedule::Independent];

/// Runs `body` in one block. It finds its thread's number in `%t` and four zeroed words at `%cell`.
/// Returns each thread's `%r0`, which starts at 0.
fn run(schedule: Schedule, threads: u32, body: &str) -> Result<Vec<u32>> {
    run_for(90, schedule, threads, body)
}

/// The same, as code for `sm_{sm}`.
fn run_for(sm: u32, schedule: Schedule, threads: u32, body: &str) -> Result<Vec<u32>> {
    let text = format!(
        ".version 8.3
.target sm_{sm}
.address_size 64
.global .align 4 .b8 table[8] = {{1, 0, 0, 0, 2, 1}};
.func (.param .b32 out) twice(.param .b32 in) {{
    .reg .b32 %r<1>;
    ld.param.b32 %r0, [in]; add.s32 %r0, %r0, %r0; st.param.b32 [out], %r0; ret;
}}
.visible .entry test(.param .u32 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3, .param .u64 p4)
{{
    .reg .b32 %r<4>, %t; .reg .b64 %rd<2>, %cell; .reg .b16 %h<2>; .reg .pred %p<2>;
    mov.u32 %t, %tid.x; mov.b32 %r0, 0; ld.param.u64 %cell, [p1];
    {{ {body} }}
    ld.param.u64 %rd0, [p3]; mad.wide.u32 %rd0, %t, 4, %rd0; st.b32 [%rd0], %r0; ret;
}}"
    );
    let device = Interpreter {
        schedule,
        step_budget: 1 << 20,
        ..Interpreter::default()
    }
    .device();
    // SAFETY: the interpreter refuses code that is not valid.
    let kernel = unsafe {
        device.kernel(
            &[Image::Ptx(text.leak())],
            Entry::new("test", threads, 4, 2),
        )
    }?;
    let (cell, results) = (device.zeroed::<u32>(4)?, device.zeroed(threads as usize)?);
    // SAFETY: the interpreter checks every access.
    unsafe { kernel.launch(1, &0u32, &[cell.bind(), results.bind()]) }?;
    results.to_vec()
}

#[track_caller]
fn assert_each_thread(threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    for schedule in SCHEDULES {
        assert_eq!(
            run(schedule, threads, body),
            Ok((0..threads).map(&expected).collect()),
            "{schedule:?}: {body}"
        );
    }
}

#[test]
fn instructions_give_the_documented_values() {
    for (body, expected) in [
        ("shr.s32 %r0, -8, 40;", u32::MAX),
        ("shl.b32 %r0, 1, 32;", 0),
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("min.u32 %r0, -1, 3;", 3),
        ("rem.s32 %r0, -7, 4;", -3i32 as u32),
        ("bfe.s32 %r0, 0xf80, 4, 8;", -8i32 as u32),
        ("bfi.b32 %r0, 0xff, 0x1000, 4, 4;", 0x10f0),
        (
            "prmt.b32 %r0, 0x03020180, 0x07060504, 0x7180U;",
            0x0701_ff80,
        ),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3),
        ("clz.b64 %r0, 1;", 63),
        ("add.cc.u32 %r0, -1, 2; addc.u32 %r0, %r0, 4;", 6),
        (
            "mov.b32 {%h0, %h1}, 0x11112222; mov.b32 %r0, {%h1, %h0};",
            0x2222_1111,
        ),
        ("cvt.s32.s8 %r0, 0x180;", -128i32 as u32),
        ("cvt.rzi.u32.f32 %r0, 0fBF800000;", 0),
        (
            "cvt.rn.f16.f64 %h0, 0d3FF0020000000001; cvt.u32.u16 %r0, %h0;",
            0x3c01,
        ),
        ("min.f32 %r0, 0f00000000, 0f80000000;", 0x8000_0000),
        ("max.f32 %r0, 0f3F800000, 0fFFC00000;", 0x3f80_0000),
        (
            "setp.geu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;",
            1,
        ),
        ("ld.global.nc.b32 %r0, [table+4];", 0x102),
        (
            "{ .param .b32 a; .param .b32 b; st.param.b32 [a], 21; call.uni (b), twice, (a); ld.param.b32 %r0, [b]; }",
            42,
        ),
        (
            "T: .branchtargets A, B; brx.idx 1, T; A: add.s32 %r0, %r0, 1; B: add.s32 %r0, %r0, 2;",
            2,
        ),
        (
            ".local .b32 x; cvta.local.u64 %rd0, x; isspacep.local %p0, %rd0; @%p0 st.b32 [%rd0], 5; ld.local.b32 %r0, [x];",
            5,
        ),
        (
            "red.global.dec.u32 [%cell], 9; atom.inc.u32 %r0, [%cell], 9;",
            9,
        ),
        (
            "red.add.noftz.bf16x2 [%cell], 0x3f804000; red.add.noftz.bf16 [%cell+2], 0x3f80; ld.b32 %r0, [%cell];",
            0x4000_4000,
        ),
        (
            "red.global.add.v2.f32 [%cell], {0f3F800000, 0f40000000}; ld.b32 %r0, [%cell+4];",
            0x4000_0000,
        ),
    ] {
        assert_each_thread(1, body, |_| expected);
    }
}

#[test]
fn only_the_global_f32_add_flushes_subnormals() {
    assert_each_thread(
        1,
        "red.add.f32 [%cell], 0f00000001; ld.b32 %r0, [%cell];",
        |_| 0,
    );
    assert_each_thread(
        1,
        ".shared .b32 x; st.shared.b32 [x], 0; red.shared.add.f32 [x], 0f00000001; ld.shared.b32 %r0, [x];",
        |_| 1,
    );
}

#[test]
fn a_128_bit_exchange_compares_both_halves() {
    // The cell starts as (5, 6). The result adds the old high half to the final low one.
    for (expected, result) in [([5, 6], 6 + 70), ([5, 0], 6 + 5), ([0, 6], 6 + 5)] {
        let wide = |name, [low, high]: [u32; 2]| {
            format!("mov.b64 %rd0, {low}; mov.b64 %rd1, {high}; mov.b128 {name}, {{%rd0, %rd1}};")
        };
        let values = wide("a", [5, 6]) + &wide("b", expected) + &wide("c", [70, 80]);
        let body = format!(
            ".reg .b128 a, b, c; {values} st.b128 [%cell], a; atom.cas.b128 a, [%cell], b, c;
             mov.b128 {{_, %rd1}}, a; ld.b128 a, [%cell]; mov.b128 {{%rd0, _}}, a;
             add.s64 %rd0, %rd0, %rd1; cvt.u32.u64 %r0, %rd0;"
        );
        assert_each_thread(1, &body, |_| result);
    }
}

#[test]
fn below_sm_70_a_full_mask_may_name_lanes_that_are_returning() {
    let body = "setp.ge.u32 %p0, %t, 4; @%p0 bra OUT; vote.sync.ballot.b32 %r0, %p1, -1;
                mov.b32 %r0, 9; bra STAY; OUT: ret; STAY:";
    let stayed = Vec::from_iter((0..32).map(|t| if t < 4 { 9 } else { 0 }));
    assert_eq!(run_for(60, Schedule::LockStep, 32, body), Ok(stayed));
}

#[test]
fn warp_instructions_see_their_members() {
    assert_each_thread(32, "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", |t| t ^ 1);
    assert_each_thread(
        32,
        "shfl.sync.up.b32 %r0|%p0, %t, 3, 0, -1; @!%p0 mov.b32 %r0, 99;",
        |t| t.checked_sub(3).unwrap_or(99),
    );
    assert_each_thread(32, "shfl.sync.idx.b32 %r0, %t, 2, 0x181f, -1;", |t| {
        t / 8 * 8 + 2
    });
    assert_each_thread(
        32,
        "and.b32 %r1, %t, 1; match.any.sync.b32 %r0, %r1, -1;",
        |t| 0x5555_5555 << (t % 2),
    );
    assert_each_thread(
        32,
        "setp.lt.u32 %p0, %t, 4; vote.sync.ballot.b32 %r0, !%p0, -1;",
        |_| !15,
    );
    assert_each_thread(
        32,
        "setp.ge.u32 %p0, %t, 4; @%p0 exit; redux.sync.add.u32 %r0, %t, -1;",
        |t| if t < 4 { 6 } else { 0 },
    );
}

#[test]
fn lanes_diverge_and_join_in_lock_step_but_part_anywhere_when_independent() {
    let body = "setp.lt.u32 %p0, %t, 8; @%p0 bra LOW; activemask.b32 %r1; bra JOIN; LOW: activemask.b32 %r1;
                JOIN: activemask.b32 %r2; xor.b32 %r0, %r1, %r2;";
    let others: Vec<u32> = (0..1024)
        .map(|t| match t {
            0..8 => !0xff,
            8..32 => 0xff,
            _ => 0,
        })
        .collect();
    assert_eq!(run(Schedule::LockStep, 1024, body).unwrap(), others);
    let masks = run(
        Schedule::Independent,
        1024,
        "membar.gl; activemask.b32 %r0;",
    )
    .unwrap();
    assert!(masks.iter().any(|&mask| mask != u32::MAX));
}

#[test]
fn lanes_may_meet_at_two_copies_of_a_collective_only_from_sm_70() {
    for (collective, result) in [
        ("shfl.sync.idx.b32 %r0, %t, 5, 31, -1;", 5),
        ("vote.sync.ballot.b32 %r0, %p0, -1;", 1),
    ] {
        let branch = |left, right, after| {
            format!(
                "setp.eq.u32 %p0, %t, 0; @%p0 bra LEFT; {right} bra JOIN; LEFT: {left} JOIN: {after}"
            )
        };
        let copied = branch(collective, collective, "");
        let single = branch("membar.gl;", "", collective);
        for schedule in SCHEDULES {
            assert_eq!(run_for(60, schedule, 32, &single), Ok(vec![result; 32]));
            assert_eq!(run_for(70, schedule, 32, &copied), Ok(vec![result; 32]));
            let refusal = run_for(60, schedule, 32, &copied).unwrap_err().to_string();
            assert!(refusal.contains("below sm_70"), "{refusal}");
        }
    }
}

#[test]
fn a_barrier_waits_for_every_warp_and_only_atomics_keep_every_update() {
    assert_each_thread(
        100,
        "red.add.u32 [%cell], 1; bar.sync 0; ld.b32 %r0, [%cell];",
        |_| 100,
    );
    let racy = "ld.b32 %r1, [%cell]; add.s32 %r1, %r1, 1; st.b32 [%cell], %r1; bar.sync 0; ld.b32 %r0, [%cell];";
    for schedule in SCHEDULES {
        assert!(run(schedule, 100, racy).unwrap()[0] < 100);
        assert_eq!(
            run(schedule, 100, racy),
            run(schedule, 100, racy),
            "one seed, one interleaving"
        );
    }
}

#[test]
fn a_plain_spin_lock_hangs_only_in_lock_step() {
    let body = "SPIN: atom.cas.b32 %r1, [%cell], 0, 1; setp.ne.b32 %p0, %r1, 0; @%p0 bra SPIN; st.b32 [%cell], 0;";
    assert!(matches!(
        run(Schedule::LockStep, 32, body),
        Err(Error::TimedOut(_))
    ));
    assert!(run(Schedule::Independent, 32, body).is_ok());
}

#[test]
fn faults_name_their_cause() {
    for (body, cause) in [
        (
            "frobnicate.b32 %r0, 1;",
            "line 13: `frobnicate.b32`: unknown instruction",
        ),
        ("add.sat.s32 %r0, 1, 1;", "unknown instruction"),
        ("mov.b32 %r9, 1;", "`%r9` is not declared"),
        ("ld.b32 %r0, [%cell+2];", "misaligned"),
        ("red.add.v4.f32 [%cell+8], {0, 0, 0, 0};", "misaligned"),
        ("ld.b32 %r0, [%cell+16];", "out-of-bounds"),
        ("ld.b32 %r0, [%cell+-4];", "out-of-bounds"),
        (
            ".shared .b32 x, y; ld.shared.b32 %r0, [x+4];",
            "out-of-bounds",
        ),
        (
            ".shared .b32 x; cvta.shared.u64 %rd0, x; ld.global.b32 %r0, [%rd0];",
            "out-of-bounds",
        ),
        (
            ".local .b32 x; cvta.local.u64 %rd0, x; red.add.u32 [%rd0], 1;",
            "atomic on the stack",
        ),
        (
            "vote.sync.any.pred %p0, %p1, 1;",
            "missing from its own member mask",
        ),
        (
            "setp.eq.b32 %p0, %t, 0; @%p0 bar.warp.sync 3; barrier.sync 0;",
            "deadlock",
        ),
        (
            "setp.eq.b32 %p0, %t, 0; @%p0 bar.sync 0; @!%p0 bar.sync 0;",
            "different aligned barriers",
        ),
        ("trap;", "trap"),
    ] {
        let message = run(Schedule::Independent, 2, body).unwrap_err().to_string();
        assert!(message.contains(cause), "{body}: {message}");
    }
}
