//! Each mutant is the committed PTX with one fault of the kind that a back end could have.

use omnatomic_check::{Report, Suite};
use omnatomic_launch::Image;
use omnatomic_ptx_interpreter::{Interpreter, Schedule};

use crate::{RUNS, assert_caught, build};

/// Runs `subject` on the image for `sm`, with each line that contains `needle` rewritten.
fn run(sm: u32, subject: &str, needle: &str, rewrite: impl Fn(&str) -> String) -> Report {
    let mut mutant = build(&format!("sm_{sm}"));
    let Image::Ptx(text) = mutant.image else {
        unreachable!()
    };
    assert!(text.contains(needle), "the image no longer has {needle:?}");
    let lines: Vec<String> = text
        .lines()
        .map(|line| {
            if line.contains(needle) {
                rewrite(line)
            } else {
                line.into()
            }
        })
        .collect();
    mutant.image = Image::Ptx(lines.join("\n").leak());
    let schedule = if sm < 70 {
        Schedule::LockStep
    } else {
        Schedule::Independent
    };
    let device = Interpreter {
        sm,
        schedule,
        step_budget: 1 << 21,
        ..Interpreter::default()
    }
    .device();
    let builds = [mutant];
    // SAFETY: the interpreter checks every access.
    unsafe { Suite::new(&device).with_builds(&builds) }
        .only(subject)
        .run()
}

fn replace(sm: u32, subject: &str, from: &str, to: &str) -> Report {
    run(sm, subject, from, |line| line.replace(from, to))
}

/// The operands of an instruction.
fn operands<const N: usize>(line: &str) -> [&str; N] {
    let (_, operands) = line.trim_end_matches(';').split_once(' ').unwrap();
    operands
        .split(',')
        .map(str::trim)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

#[test]
fn a_swapped_opcode_is_caught() {
    assert_caught(
        &replace(90, "u32 shared", "shared.or.b32", "shared.xor.b32"),
        "or",
        " left ",
    );
    assert_caught(
        &replace(90, "u32 global", "global.inc.u32", "global.dec.u32"),
        "inc_mod",
        " left ",
    );
}

#[test]
fn a_wrong_mask_is_caught() {
    let report = run(60, "Packed<u16> global", ", 65535;", |line| {
        line.replace("65535", "131071")
    });
    assert_caught(&report, "add", " left ");
}

#[test]
fn a_signed_compare_made_unsigned_is_caught() {
    assert_caught(
        &replace(90, "i64 global", "global.max.s64", "global.max.u64"),
        "max",
        " left ",
    );
    assert_caught(
        &replace(90, "f32 global", "global.min.s32", "global.min.u32"),
        "min",
        " left ",
    );
}

#[test]
fn an_update_that_is_not_atomic_is_caught() {
    let report = run(90, "u32 global", "red.relaxed.gpu.global.add.u32", |line| {
        let [cell, addend] = operands(line);
        format!(
            "{{ .reg .b32 t; ld.global.b32 t, {cell}; add.s32 t, t, {addend}; st.global.b32 {cell}, t; }}"
        )
    });
    assert_caught(&report, "add", "contending steps left");
}

#[test]
fn a_retry_loop_that_does_not_retry_is_caught() {
    let report = run(60, "f32 global", "global.cas.b32", |line| {
        let [seen, _, expected, _] = operands(line);
        format!("{{ .reg .b32 t; mov.b32 t, {expected}; {line} mov.b32 {seen}, t; }}")
    });
    assert_caught(&report, "mul", "contending steps");
}

#[test]
fn a_collective_that_assumes_a_full_warp_is_caught() {
    let report = run(90, "u32 aggregate", "activemask", |line| {
        format!("mov.b32 {}, -1;", operands::<1>(line)[0])
    });
    assert_caught(&report, RUNS, "deadlock");
}

#[test]
fn a_shuffle_copied_for_one_lane_is_caught_below_sm_70() {
    let report = run(60, "u32 aggregate", "shfl.sync", |line| {
        format!("{{ .reg .pred q; setp.eq.u32 q, %laneid, 0; @q {line} @!q {line} }}")
    });
    assert_caught(&report, RUNS, "below sm_70");
}

#[test]
fn an_atomic_on_the_stack_is_caught() {
    let report = run(90, "u32 stack", "isspacep.local", |line| {
        format!("mov.pred {}, 0;", operands::<2>(line)[0])
    });
    assert_caught(&report, RUNS, "atomic on the stack");
}

#[test]
fn a_128_bit_exchange_that_stores_the_wrong_operand_is_caught() {
    let report = replace(
        90,
        "i128 global",
        "], current, new;",
        "], current, current;",
    );
    assert_caught(&report, "compare_exchange", " left ");
}

#[test]
fn a_vote_that_counts_lanes_that_have_returned_is_caught() {
    let report = run(90, "subgroup", "vote.sync.ballot", |line| {
        format!("mov.b32 {}, -1;", operands::<3>(line)[0])
    });
    for test in ["ballot's count", "scan by u32 add"] {
        assert_caught(&report, test, " got ");
    }
}

#[test]
fn a_latch_that_opens_early_is_caught() {
    // The first to arrive takes the whole count. A semaphore, which adds 1, still gets its permit back.
    let report = run(90, "waiting", "red.release.gpu.global.add.u32", |line| {
        let [cell, addend] = operands(line);
        format!("{{ .reg .b32 t; max.s32 t, {addend}, 0; atom.global.exch.b32 t, {cell}, t; }}")
    });
    assert_caught(&report, "a latch opens at zero", "the count was");
}

#[test]
fn a_semaphore_that_admits_two_is_caught() {
    let report = run(90, "waiting", "global.cas.b32", |line| {
        let [seen, _, expected, _] = operands(line);
        format!("mov.b32 {seen}, {expected};")
    });
    assert_caught(&report, "a semaphore of one excludes", "the count was");
}

#[test]
fn a_lock_that_is_never_released_ends_in_a_time_out() {
    let report = run(90, "Locked", "st.release", |_| String::new());
    assert_caught(&report, RUNS, "timed out");
    assert_eq!(report.checks.len(), 1, "the run stops there");
}
