//! Many threads on one cell. A racy control shows that this harness can lose updates.

mod common;

use common::{THREADS, together};
use omnatomic::order::Relaxed;
use omnatomic::{Atomic, AtomicSum, ExactSum, Locked, Packed, PackedSlice, View, aggregate, field};

const EACH: usize = 2000;
const TOTAL: usize = THREADS * EACH;

/// Calls `f(thread, round)`, `EACH` times on each thread.
fn hammer(f: impl Fn(usize, usize) + Sync) {
    together(|thread| (0..EACH).for_each(|round| f(thread, round)));
}

/// `x + 1`, now and then letting another thread in first, so that one core is enough for a race.
fn slow_successor(x: u32, round: usize) -> u32 {
    if round.is_multiple_of(64) {
        std::thread::yield_now();
    }
    x + 1
}

#[test]
fn control_a_load_then_a_store_loses_updates() {
    let loses = || {
        let cell = Atomic::new(0);
        hammer(|_, round| cell.store(slow_successor(cell.load(Relaxed), round), Relaxed));
        cell.into_inner() < TOTAL as u32
    };
    assert!((0..200).any(|_| loses()));
}

#[test]
fn update_loses_none() {
    let cell = Atomic::new(0);
    hammer(|_, round| _ = cell.update(Relaxed, Relaxed, |x| slow_successor(x, round)));
    assert_eq!(cell.into_inner(), TOTAL as u32);
}

#[test]
fn a_lock_keeps_a_wide_value_whole() {
    let cell = Locked::new([0; 5]);
    hammer(|_, round| cell.with(|value| *value = [slow_successor(value[round % 5], round); 5]));
    assert_eq!(cell.into_inner(), [TOTAL as u32; 5]);
}

/// A count in each half, so that a torn value shows.
#[cfg(has_128)]
#[test]
fn a_128_bit_cell_is_never_torn() {
    const ONE_EACH: u128 = 1 << 64 | 1;
    let (total, last) = (Atomic::new(0_u128), Atomic::new(0_u128));
    hammer(|_, round| {
        let mine = total.fetch_add(ONE_EACH, Relaxed);
        last.store(mine, Relaxed);
        let seen = if round % 2 == 0 {
            last.load(Relaxed)
        } else {
            last.swap(mine, Relaxed)
        };
        assert_eq!([mine % ONE_EACH, seen % ONE_EACH], [0; 2]);
    });
    assert_eq!(total.into_inner(), TOTAL as u128 * ONE_EACH);
}

#[test]
fn float_totals_are_right() {
    let (single, double, vector) = (
        Atomic::new(0.0_f32),
        Atomic::new(0.0_f64),
        AtomicSum::new([0.0_f32; 3]),
    );
    hammer(|_, _| {
        single.inc(Relaxed);
        double.add(1.0, Relaxed);
        vector.sub([1.0, 2.0, -1.0], Relaxed);
    });
    let n = TOTAL as f32;
    assert_eq!(
        (
            single.into_inner(),
            double.into_inner(),
            vector.into_inner()
        ),
        (n, n.into(), [-n, -2.0 * n, n])
    );
}

#[test]
fn skipped_writes_lose_no_extreme() {
    let (low, high) = (Atomic::new(f32::NAN), Atomic::new(i64::MIN));
    hammer(|thread, round| {
        let x = round * THREADS + thread;
        low.min(-(x as f32), Relaxed);
        high.max(x as i64, Relaxed);
    });
    assert_eq!(
        (low.into_inner(), high.into_inner()),
        (1.0 - TOTAL as f32, TOTAL as i64 - 1)
    );
}

#[test]
fn tickets_are_unique() {
    let (next, taken) = ([Atomic::new(0_usize)], vec![Atomic::new(0_u8); TOTAL]);
    hammer(|_, _| taken[aggregate::ticket(&next, 0)].inc(Relaxed));
    assert!(taken.into_iter().all(|count| count.into_inner() == 1));
}

#[test]
fn lanes_of_one_word_count_apart() {
    let words = [Packed::<u8>::default()];
    hammer(|thread, round| {
        // Only this thread writes the lane, so a strong exchange cannot fail.
        let old = (round * (thread + 1)) as u8;
        let new = old.wrapping_add(thread as u8 + 1);
        assert_eq!(
            words
                .at(thread)
                .compare_exchange(old, new, Relaxed, Relaxed),
            Ok(old)
        );
    });
    assert_eq!(
        words[0].word().load(Relaxed).to_ne_bytes(),
        [1, 2, 3, 4].map(|step| (step * EACH) as u8)
    );
}

#[test]
fn a_failed_insert_always_sees_another_key() {
    const EMPTY: i64 = -1;
    let slots = vec![Atomic::new(EMPTY); EACH];
    let wins = Atomic::new(0);
    hammer(|thread, round| {
        match slots[round].compare_exchange(EMPTY, thread as i64, Relaxed, Relaxed) {
            Ok(_) => wins.inc(Relaxed),
            Err(seen) => assert_ne!(seen, EMPTY),
        }
    });
    assert_eq!(wins.into_inner(), EACH);
}

#[test]
fn an_exact_sum_carries_under_contention() {
    // The widest significand at the top of its limb overflows that limb every 256 adds.
    let x = f32::from_bits(0x407f_ffff);
    let sum = ExactSum::new();
    hammer(|thread, _| sum.add(if thread == 0 { -x } else { x }));
    assert_eq!(
        sum.value(),
        (f64::from(x) * (TOTAL - 2 * EACH) as f64) as f32
    );
}

#[test]
fn fields_of_one_struct_are_updated_together() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Node {
        hits: u16,
        seen: bool,
        sums: (f64, [i32; 2]),
    }

    let mut node = Node::default();
    let view = View::from_mut(&mut node);
    hammer(|_, _| {
        field!(view, Node, hits).inc(Relaxed);
        field!(view, Node, seen).or(true, Relaxed);
        field!(view, Node, sums.0).add(0.5, Relaxed);
        field!(view, Node, sums.1).add([1, -1], Relaxed);
    });
    let n = TOTAL as i32;
    assert_eq!(
        node,
        Node {
            hits: n as u16,
            seen: true,
            sums: (0.5 * f64::from(n), [n, -n])
        }
    );
}
