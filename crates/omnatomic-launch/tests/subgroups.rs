//! Subgroups on the CPU device. `omnatomic-check` compares each function with its oracle; here is who meets whom.

use omnatomic::order::{Acquire, Relaxed, Release};
use omnatomic::{Atomic, Locked, aggregate, op, subgroup, workgroup};
use omnatomic_kernel::kernel;
use omnatomic_launch::{Checks, Device, Entry, Result};

/// A whole number of neither size of subgroup.
const GROUP: u32 = 80;

/// One place in the source, for any operation.
fn fold_into(cell: &Atomic<u32>, value: u32, combine: impl Fn(u32, u32) -> u32 + Copy) {
    aggregate::fold(0, value, combine, |total| {
        cell.update(Relaxed, Relaxed, |old| combine(old, total));
    });
}

kernel! {
    /// Every third invocation returns, some of them late.
    fn sums<80>(at: Invocation, out: &[Atomic<u32>]) {
        if at.local.is_multiple_of(3) {
            (0..at.local % 4).for_each(|_| omnatomic::backoff());
            return;
        }
        out[at.index() as usize].store(subgroup::reduce(op::Add, at.local), Relaxed);
    }

    fn neighbours<80>(at: Invocation, out: &[Atomic<u32>]) {
        out[at.index() as usize].store(subgroup::shuffle(at.local, subgroup::lane() + 1), Relaxed);
    }

    /// Counts the invocations, and the updates that this took.
    fn tallies<80>(_at: Invocation, out: &[Atomic<u32>]) {
        aggregate::fold(0, 1, |a, b| a + b, |count| {
            out[0].add(count, Relaxed);
            out[1].inc(Relaxed);
        });
    }

    /// Every call has the same key, so only their places in the code keep the branches apart.
    fn diverges<80>(at: Invocation, out: &[Atomic<u32>], other: &[Atomic<u32>]) {
        match at.local % 4 {
            0 => fold_into(&out[0], at.local, |a, b| a + b),
            1 => fold_into(&out[1], at.local, u32::max),
            2 => aggregate::fold(0, 1, u32::wrapping_add, |count| out[2].add(count, Relaxed)),
            _ => {}
        }
        // One call, with one key, in two buffers and in loops of different lengths.
        for _ in 0..at.local % 3 {
            aggregate::add(if at.local.is_multiple_of(2) { out } else { other }, 3, 1);
        }
    }

    /// The first lane polls for what the others aggregate, and all do so under a lock.
    fn waits<80>(at: Invocation, out: &[Atomic<u32>], lock: &[Locked<u32>]) {
        if at.local == 0 {
            out[1].wait(0, Acquire);
        } else if aggregate::ticket(out, 0) == GROUP - 2 {
            out[1].store(1, Release);
        }
        lock[0].with(|_| aggregate::add(out, 2, 1));
    }

    fn votes_in_both_arms<80>(at: Invocation, out: &[Atomic<u32>]) {
        if at.local.is_multiple_of(2) {
            out[0].store(subgroup::ballot(true).count(), Relaxed);
        } else {
            out[1].store(subgroup::ballot(true).count(), Relaxed);
        }
    }

    fn votes_in_one_arm<80>(at: Invocation, _out: &[u32]) {
        if at.local < 5 {
            subgroup::ballot(true);
        }
        // SAFETY: all would reach it.
        unsafe { workgroup::barrier() };
    }
}

/// Devices with subgroups of 32 and of 64, and that size.
fn devices() -> impl Iterator<Item = (Device, u32)> {
    let open = |seed| {
        Device::open("cpu")
            .unwrap()
            .with_checks(Checks::Seeded(seed))
    };
    (0..6).map(open).zip([32, 64].into_iter().cycle())
}

/// Runs one workgroup, with a word for each invocation in each buffer, and returns the first.
fn run(device: &Device, entry: Entry) -> Result<Vec<u32>> {
    let out = device.zeroed(GROUP as usize)?;
    let other = device.zeroed::<u32>(GROUP as usize)?;
    let buffers = &[out.bind(), other.bind()][..entry.buffers];
    // SAFETY: each kernel here takes buffers for which zeros are valid.
    unsafe { device.kernel(&[], entry)?.launch(1, &(), buffers)? };
    out.to_vec()
}

#[test]
fn a_reduction_takes_the_lanes_that_have_not_returned() {
    for (device, size) in devices() {
        assert_eq!(device.info().limits.subgroup_size, size);
        let stays = |local: &u32| !local.is_multiple_of(3);
        let sum = |me: u32| {
            let peers = (0..GROUP).filter(|local| local / size == me / size);
            peers.filter(stays).sum::<u32>() * u32::from(stays(&me))
        };
        assert_eq!(
            run(&device, sums()).unwrap(),
            Vec::from_iter((0..GROUP).map(sum))
        );
    }
}

#[test]
fn a_shuffle_from_a_lane_that_is_not_there_gives_garbage() {
    for (device, size) in devices() {
        let word = |next: u32| {
            if next.is_multiple_of(size) || next == GROUP {
                0xcdcd_cdcd
            } else {
                next
            }
        };
        assert_eq!(
            run(&device, neighbours()).unwrap(),
            Vec::from_iter((1..=GROUP).map(word))
        );
    }
}

#[test]
fn lanes_aggregate_together_but_not_always_all_of_them() {
    let mut have_drifted = false;
    for (device, size) in devices() {
        let out = run(&device, tallies()).unwrap();
        assert_eq!(out[0], GROUP);
        assert!(out[1] < 10, "{} updates", out[1]);
        have_drifted |= out[1] > GROUP.div_ceil(size);
    }
    assert!(have_drifted);
}

#[test]
fn lanes_in_different_branches_aggregate_apart() {
    let sum = (0..GROUP).step_by(4).sum();
    let turns = (0..GROUP).step_by(2).map(|local| local % 3).sum();
    for (device, _) in devices() {
        assert_eq!(run(&device, diverges()).unwrap()[..4], [sum, 77, 20, turns]);
    }
}

#[test]
fn aggregation_does_not_wait_for_a_lane_that_polls() {
    for (device, _) in devices() {
        assert_eq!(run(&device, waits()).unwrap()[..3], [GROUP - 1, 1, GROUP]);
    }
}

#[test]
fn a_vote_that_only_some_lanes_reach_is_an_error_that_says_where() {
    for (device, _) in devices() {
        for entry in [votes_in_both_arms(), votes_in_one_arm()] {
            let error = run(&device, entry).unwrap_err().to_string();
            assert!(error.contains("must make the same calls"), "{error}");
            assert_eq!(error.matches(file!()).count(), 2, "{error}");
        }
    }
}

#[test]
fn a_subgroup_is_one_lane_outside_a_checked_launch() {
    for (device, _) in devices().take(1) {
        run(&device, tallies()).unwrap();
        let unchecked = device.with_checks(Checks::Off);
        assert_eq!(unchecked.info().limits.subgroup_size, 1);
        assert_eq!(run(&unchecked, tallies()).unwrap()[..2], [GROUP; 2]);
    }
    assert_eq!((subgroup::lane(), subgroup::size()), (0, 1));
    assert_eq!(subgroup::scan(op::Add, 3), 3);
    assert_eq!(subgroup::ballot(true).count(), 1);
    let next = [Atomic::new(5_u32)];
    assert_eq!(
        [aggregate::reserve(&next, 0, 2), aggregate::ticket(&next, 0)],
        [5, 7]
    );
}
