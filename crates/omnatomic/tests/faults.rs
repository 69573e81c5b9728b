//! Faults that other atomics libraries have had, each with its right value. The conformance suite
//! runs those that need a GPU.

mod common;

use std::panic::catch_unwind;
use std::sync::atomic::Ordering;

use common::together;
use omnatomic::order::Relaxed;
use omnatomic::{Atomic, AtomicSum, ExactSum, Locked, Packed, op};

#[test]
fn a_nan_in_the_cell_does_not_hang_a_retry_loop() {
    let cell = Atomic::new(f32::NAN);
    assert!(cell.update(Relaxed, Relaxed, |x| 3.0 * x + 84.0).is_nan());

    let cell = Atomic::new(1.0_f64);
    together(|thread| cell.mul([f64::NAN, 2.0][thread % 2], Relaxed));
    assert!(cell.into_inner().is_nan());
}

#[test]
fn an_exchange_compares_bits() {
    assert!(
        Atomic::new(f32::NAN)
            .compare_exchange(f32::NAN, 1.0, Relaxed, Relaxed)
            .is_ok()
    );
    assert!(
        Atomic::new(0.0_f32)
            .compare_exchange(-0.0, 1.0, Relaxed, Relaxed)
            .is_err()
    );
}

#[cfg(feature = "num-complex")]
#[test]
fn the_odd_lanes_add_to_a_locked_complex() {
    use num_complex::Complex;

    let total = Locked::new(Complex::new(0.0_f64, 0.0));
    together(|thread| {
        (8 * thread..8 * thread + 8)
            .filter(|lane| lane % 2 == 1)
            .for_each(|_| total.add(1.0.into()))
    });
    assert_eq!(total.into_inner(), Complex::new(16.0, 0.0));
}

#[test]
fn float_max_does_not_compare_bits_as_integers() {
    let cell = Atomic::new(-1.0_f32);
    (0..512).for_each(|x| cell.max(x as f32, Relaxed));
    assert_eq!(cell.into_inner(), 511.0);
}

#[test]
fn min_and_max_keep_their_signedness() {
    assert_eq!(Atomic::new(1_u64 << 63).min_fetch(100, Relaxed), 100);
    assert_eq!(Atomic::new(5_i64).max_fetch(-1, Relaxed), 5);
}

#[test]
fn both_nan_policies_exist() {
    let [skipping, propagating] = [f32::NAN; 2].map(Atomic::new);
    assert!(
        skipping.fetch_max(3.0, Relaxed).is_nan()
            && propagating.fetch_maximum(3.0, Relaxed).is_nan()
    );
    assert_eq!(skipping.into_inner(), 3.0);
    assert!(propagating.into_inner().is_nan());
}

#[test]
fn a_byte_exchange_leaves_its_neighbours() {
    let mut bytes = [0xaa_u8, 0xbb, 0xcc, 0xdd];
    let word = Packed::<u8>::new(u32::from_ne_bytes(bytes));
    assert_eq!(
        Atomic::from_mut_slice(&mut bytes)[0].swap(0xff, Relaxed),
        0xaa
    );
    assert_eq!(word.lane(0).swap(0xff, Relaxed), 0xaa);
    assert_eq!(
        [bytes, word.word().load(Relaxed).to_ne_bytes()],
        [[0xff, 0xbb, 0xcc, 0xdd]; 2]
    );
}

#[cfg(feature = "half")]
mod halves {
    use half::f16;

    use super::*;

    #[repr(align(4))]
    struct Aligned<const N: usize>([f16; N]);

    #[test]
    fn a_lane_is_chosen_by_address() {
        let mut row = Aligned([f16::ZERO; 4]);
        Atomic::from_mut_slice(&mut row.0[1..])[1].add(f16::ONE, Relaxed);
        assert_eq!(row.0.map(f16::to_f32), [0.0, 0.0, 1.0, 0.0]);
    }

    #[test]
    fn an_add_keeps_a_neighbouring_negative_zero() {
        let mut pair = Aligned([f16::NEG_ZERO, f16::ZERO]);
        AtomicSum::from_mut(&mut pair.0[1]).add(f16::ONE, Relaxed);
        assert_eq!(pair.0.map(f16::to_bits), [0x8000, 0x3c00]);
    }
}

#[test]
fn subnormals_are_kept() {
    let addends = [f32::from_bits(0x0081_0000), -f32::MIN_POSITIVE];
    let (plain, exact) = (Atomic::new(0.0_f32), ExactSum::new());
    for x in addends {
        plain.add(x, Relaxed);
        exact.add(x);
    }
    assert_eq!(
        [plain.into_inner(), exact.value()].map(f32::to_bits),
        [0x0001_0000; 2]
    );
}

#[test]
fn an_exact_sum_does_not_stall() {
    let (block, sum) = (ExactSum::new(), ExactSum::new());
    (0..1 << 12).for_each(|_| block.add(1.0_f32));
    (0..1 << 12).for_each(|_| sum.merge(&block));
    (0..2).for_each(|_| sum.add(1.0));
    assert_eq!(sum.value(), 16_777_218.0);
}

#[test]
fn a_64_bit_add_is_as_native_as_a_32_bit_one() {
    let wide = Atomic::<i64>::is_native::<op::Add>();
    assert_eq!(
        wide,
        Atomic::<isize>::is_native::<op::Add>() && isize::BITS == 64
    );
    assert!(wide || !cfg!(target_arch = "x86_64"));
    assert!(!Atomic::<i64>::is_native::<op::Mul>() && !AtomicSum::<f64>::is_native::<op::Add>());
}

fn pass_a_message(release: Ordering, acquire: Ordering) {
    // A word of its own: ThreadSanitizer remembers only the last few accesses to each.
    let (data, ready) = (Atomic::new(0_usize), Atomic::new(false));
    together(|thread| {
        if thread == 0 {
            // SAFETY: nobody reads before the flag is set.
            unsafe { data.as_ptr().write(42) };
            ready.store(true, release);
        }
        while !ready.load(acquire) {
            std::thread::yield_now();
        }
        // SAFETY: the flag orders this after the only write, except in the control.
        assert_eq!(unsafe { data.as_ptr().read() }, 42);
    });
}

#[test]
fn a_release_publishes_plain_data() {
    pass_a_message(Ordering::Release, Ordering::Acquire);
}

#[test]
#[ignore = "a data race on purpose, which CI requires ThreadSanitizer to report"]
fn control_a_relaxed_flag_does_not() {
    pass_a_message(Ordering::Relaxed, Ordering::Relaxed);
}

#[test]
fn a_cell_works_on_the_stack() {
    let cell = Atomic::new(0);
    assert_eq!((cell.fetch_add(1, Relaxed), cell.into_inner()), (0, 1));
}

#[test]
fn a_zero_divisor_panics_and_leaves_the_cell() {
    let (cell, word, locked) = (
        Atomic::new(7_i32),
        Packed::<u8>::new(7),
        Locked::new(7_u128),
    );
    assert!(catch_unwind(|| cell.div(0, Relaxed)).is_err());
    assert!(catch_unwind(|| cell.rem_fetch(0, Relaxed)).is_err());
    assert!(catch_unwind(|| word.lane(0).fetch_div(0, Relaxed)).is_err());
    assert!(catch_unwind(|| locked.rem(0)).is_err());
    assert_eq!(
        (cell.load(Relaxed), word.word().load(Relaxed), locked.load()),
        (7, 7, 7)
    );
}

#[test]
fn a_panic_unlocks_and_drops_the_closure_once() {
    let (locked, captured) = (Locked::new(1), std::sync::Arc::new(()));
    let inner = captured.clone();
    assert!(catch_unwind(|| locked.with(move |_| panic!("{inner:?}"))).is_err());
    assert_eq!(
        (locked.add_fetch(1), std::sync::Arc::strong_count(&captured)),
        (2, 1)
    );
}

#[test]
fn a_run_time_ordering_that_cannot_apply_panics_on_every_cell() {
    let (cell, word) = (Atomic::new(0_u8), Packed::<u8>::default());
    assert!(catch_unwind(|| cell.load(Ordering::Release)).is_err());
    assert!(catch_unwind(|| word.lane(0).store(1, Ordering::Acquire)).is_err());
    assert!(
        catch_unwind(|| cell.compare_exchange(0, 1, Ordering::SeqCst, Ordering::AcqRel)).is_err()
    );
    assert!(
        catch_unwind(|| omnatomic::fence(Ordering::Relaxed, omnatomic::scope::Device)).is_err()
    );
    assert_eq!(cell.add_fetch(1, Ordering::SeqCst), 1);
}
