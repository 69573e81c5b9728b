//! Exact sums and means, against arithmetic on big integers.

use crate::{assert_same, by_every_strategy as reduce};
use fastrand::Rng;
use num_bigint::BigInt;
use omnatomic_scatter::{Initial, Options, Reduction, Scatter, Value, bf16, f16};

const EXACT: Options = Options::new().exact(true);

/// A finite float, in units of the least `f64`.
fn units(x: f64) -> BigInt {
    let (field, fraction) = (x.abs().to_bits() >> 52, x.to_bits() & ((1 << 52) - 1));
    let magnitude = BigInt::from(fraction | u64::from(field > 0) << 52) << field.saturating_sub(1);
    if x < 0.0 { -magnitude } else { magnitude }
}

/// Checks that no neighbour of each result is nearer the truth, and that a tie went to even.
fn rounds_once<T: Value + Into<f64>>(from_bits: fn(u64) -> T, to_bits: fn(T) -> u64, max: T) {
    let (sign, max) = (1 << (8 * size_of::<T>() - 1), to_bits(max));
    let mut rng = Rng::with_seed(max);
    for round in 0..600 {
        // Stay clear of overflow, and vary the range so as to need every number of limbs.
        let top = if round % 5 == 0 {
            max >> 6
        } else {
            rng.u64(1..max / 8 * 6)
        };
        let bottom = top - (top >> rng.u32(..9));
        let coarse = u64::MAX << rng.u32(..size_of::<T>() as u32 * 6);
        let mut values: Vec<T> = (0..rng.usize(2..20))
            .map(|_| from_bits(rng.u64(bottom..=top) & coarse | (sign * rng.u64(..2))))
            .collect();
        values.extend(
            values
                .clone()
                .iter()
                .filter(|_| rng.u8(..3) == 0)
                .map(|&x| from_bits(to_bits(x) ^ sign)),
        );
        let sum: BigInt = values.iter().map(|&x| units(x.into())).sum();
        for (reduction, count) in [(Reduction::Sum, 1), (Reduction::Mean, values.len())] {
            // The first value is an item, or else the initial value.
            let (own, mut out) = (round % 2, [values[0]]);
            let options = EXACT.initial([Initial::Ignore, Initial::Include][own]);
            let (index, items) = (vec![0; values.len() - own], &values[own..]);
            Scatter::new()
                .reduce(reduction, &index, items, &mut out, &options)
                .unwrap();
            let error = |bits| {
                (units(from_bits(bits).into()) * count - &sum)
                    .into_parts()
                    .1
            };
            let bits = to_bits(out[0]);
            for other in [
                bits + 1,
                if bits & !sign == 0 {
                    (bits ^ sign) + 1
                } else {
                    bits - 1
                },
            ] {
                let nearer =
                    error(bits) < error(other) || (error(bits) == error(other) && bits & 1 == 0);
                assert!(nearer, "{reduction:?} of {values:?} gave {out:?}");
            }
        }
    }
}

#[test]
fn the_true_sum_and_mean_are_rounded_once() {
    rounds_once(f64::from_bits, f64::to_bits, f64::MAX);
    rounds_once(
        |bits| f32::from_bits(bits as u32),
        |x| x.to_bits().into(),
        f32::MAX,
    );
    rounds_once(
        |bits| f16::from_bits(bits as u16),
        |x| x.to_bits().into(),
        f16::MAX,
    );
    rounds_once(
        |bits| bf16::from_bits(bits as u16),
        |x| x.to_bits().into(),
        bf16::MAX,
    );
}

#[test]
fn a_far_smaller_value_breaks_a_tie() {
    let (half, tiny) = (f32::EPSILON / 2.0, 2f32.powi(-60));
    for (last, sum) in [(tiny, 1.0 + f32::EPSILON), (-tiny, 1.0), (0.0, 1.0)] {
        for sign in [1.0, -1.0] {
            let values = [1.0, half, last].map(|x| sign * x);
            assert_eq!(
                reduce(Reduction::Sum, &[0; 3], &values, &[0.0], EXACT),
                [sign * sum]
            );
        }
    }
}

#[test]
fn only_the_final_result_can_overflow() {
    let of = |reduction, values: &[f64]| {
        reduce(reduction, &vec![0; values.len()], values, &[0.0], EXACT)[0]
    };
    assert_eq!(
        of(
            Reduction::Sum,
            &[f64::MAX, f64::MAX, 5e-324, -f64::MAX, -f64::MAX]
        ),
        5e-324
    );
    assert_eq!(of(Reduction::Sum, &[-f64::MAX; 2]), f64::NEG_INFINITY);
    assert_eq!(of(Reduction::Mean, &[f64::MAX; 3]), f64::MAX);
    assert_eq!(
        of(Reduction::Sum, &[1.0, f64::EPSILON / 2.0, 5e-324]),
        1.0 + f64::EPSILON
    );
}

#[test]
fn infinities_and_nan_add_as_in_ieee_and_stay_in_their_bin() {
    let inf = f32::INFINITY;
    let (index, values) = (
        [0, 0, 1, 2, 2, 3, 3, 4],
        [inf, 1.0, -inf, inf, -inf, f32::NAN, 1.0, 2.5],
    );
    let sums = reduce(Reduction::Sum, &index, &values, &[0.0; 5], EXACT);
    assert_same(&sums, &[inf, -inf, f32::NAN, f32::NAN, 2.5], &"specials");
    let sums = reduce(
        Reduction::Sum,
        &[0, 1],
        &[1.0; 2],
        &[inf, 1.0],
        EXACT.initial(Initial::Include),
    );
    assert_eq!(sums, [inf, 2.0]);
}

#[test]
fn the_widest_range_stays_within_the_scratch_limit() {
    for (bins, width) in [(2000, 1), (2, 1000)] {
        let index: Vec<usize> = (0..3 * bins).map(|item| item % bins).collect();
        let values: Vec<f64> = [1e300, 1e-300, -1e300]
            .iter()
            .flat_map(|&x| vec![x; 2000])
            .collect();
        let (mut out, options) = (vec![0.0; 2000], EXACT.width(width).scratch_limit(64 << 10));
        let report = Scatter::new()
            .reduce(Reduction::Sum, &index, &values, &mut out, &options)
            .unwrap();
        assert!(report.scratch_bytes <= 64 << 10, "{report:?}");
        assert_eq!(out, [1e-300; 2000]);
    }
}
