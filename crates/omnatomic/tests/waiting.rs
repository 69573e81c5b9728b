//! `wait`, `notify` and `sync`, on real threads. With the `std` feature they sleep, and otherwise poll.

mod common;

use std::thread::{scope, sleep};
use std::time::Duration;

use common::{THREADS, together};
use omnatomic::order::{Acquire, Relaxed, Release};
use omnatomic::sync::{Barrier, Latch, Semaphore};
use omnatomic::{Atomic, Packed, aggregate, op, subgroup};

/// Long enough for a waiter to fall asleep. The tests hold even if it has not.
fn dawdle() {
    sleep(Duration::from_millis(20));
}

#[test]
fn waiting_compares_bits_and_returns_the_new_value() {
    assert_eq!(Atomic::new(-0.0_f32).wait(0.0, Relaxed).to_bits(), 1 << 31);
    let cell = Atomic::new(f64::NAN);
    scope(|threads| {
        let waiter = threads.spawn(|| cell.wait(f64::NAN, Acquire));
        dawdle();
        // With no change, this must not end the wait.
        cell.notify_all();
        dawdle();
        cell.store(2.5, Release);
        cell.notify_one();
        assert_eq!(waiter.join().unwrap(), 2.5);
    });
}

#[test]
fn notify_all_wakes_every_waiter() {
    let cell = Atomic::new(0_u8);
    let seen = together(|thread| {
        if thread == 0 {
            dawdle();
            cell.store(9, Release);
            cell.notify_all();
        }
        cell.wait(0, Acquire)
    });
    assert_eq!(seen, [9; THREADS]);
}

#[test]
fn notify_one_reaches_its_own_lane_of_a_word() {
    let word = &Packed::<u8>::new(0);
    scope(|threads| {
        let waiters = [0, 1].map(|lane| {
            let waiter = threads.spawn(move || word.lane(lane).wait(0, Acquire));
            dawdle();
            (lane, waiter)
        });
        for (lane, waiter) in waiters.into_iter().rev() {
            word.lane(lane).store(5 + lane as u8, Release);
            word.lane(lane).notify_one();
            assert_eq!(waiter.join().unwrap(), 5 + lane as u8);
        }
    });
}

#[test]
fn a_latch_opens_only_at_zero() {
    let (latch, parts) = (Latch::new(2 * THREADS as u32), Atomic::new(0));
    assert!(!latch.try_wait());
    let seen = together(|thread| {
        if thread == 0 {
            dawdle();
        }
        parts.or(1 << thread, Relaxed);
        latch.arrive_and_wait(2);
        parts.load(Relaxed)
    });
    assert_eq!(seen, [(1 << THREADS) - 1; THREADS]);
    assert!(latch.try_wait());
}

#[test]
fn a_barrier_separates_every_round() {
    let (barrier, count) = (Barrier::new(THREADS as u32), Atomic::new(0));
    let seen = together(|thread| {
        let round = |round| {
            if round == thread {
                dawdle();
            }
            count.inc(Relaxed);
            barrier.arrive_and_wait();
            let seen = count.load(Relaxed);
            barrier.wait(barrier.arrive());
            seen
        };
        Vec::from_iter((0..20).map(round))
    });
    let rounds = Vec::from_iter((1..=20).map(|round| round * THREADS));
    assert_eq!(seen, vec![rounds; THREADS]);
}

#[test]
#[should_panic = "at least 1 thread"]
fn a_barrier_for_nobody_is_refused() {
    let _ = Barrier::new(0);
}

/// The most threads that were inside at once.
fn crowd_with(permits: u32) -> u32 {
    let (semaphore, inside, most) = (Semaphore::new(permits), Atomic::new(0), Atomic::new(0));
    together(|_| {
        for _ in 0..5 {
            semaphore.acquire();
            most.max(inside.inc_fetch(Relaxed), Relaxed);
            dawdle();
            inside.dec(Relaxed);
            semaphore.release(1);
        }
    });
    let left = std::iter::repeat_with(|| semaphore.try_acquire()).take_while(|&taken| taken);
    assert_eq!(left.count(), permits as usize);
    most.into_inner()
}

#[test]
fn a_semaphore_admits_as_many_as_it_has_permits() {
    assert_eq!([crowd_with(1), crowd_with(2)], [1, 2]);
}

#[test]
fn releasing_several_permits_wakes_as_many_threads() {
    let semaphore = Semaphore::new(0);
    together(|thread| {
        if thread == 0 {
            dawdle();
            semaphore.release(THREADS as u32);
        }
        semaphore.acquire();
    });
    assert!(!semaphore.try_acquire());
}

#[test]
fn a_cpu_s_subgroup_is_one_lane() {
    assert_eq!((subgroup::lane(), subgroup::size()), (0, 1));
    assert_eq!(subgroup::scan(op::Add, 2.5), 2.5);
    assert_eq!(subgroup::reduce(op::Max, -3_i64), -3);
    assert_eq!(subgroup::shuffle([1_u8, 2], 0), [1, 2]);
    let (yes, no) = (subgroup::ballot(true), subgroup::ballot(false));
    assert_eq!(
        (yes.first(), yes.last(), no.last()),
        (Some(0), Some(0), None)
    );
    assert_eq!([0, 1, 500].map(|lane| yes.count_below(lane)), [0, 1, 1]);
    assert_eq!([0, 500].map(|lane| yes.contains(lane)), [true, false]);
    aggregate::fold(
        0,
        [1.5_f32, 2.5],
        |a, _| a,
        |total| assert_eq!(total, [1.5, 2.5]),
    );
}
