//! Exact sums and means, against arithmetic on big integers.

use crate::{Value, assert_same, by_every_strategy as reduce, choices, noise, pool};
use fastrand::Rng;
use num_bigint::BigInt;
use omnatomic_scatter::{Initial, Options, Plan, Reduction, Scatter, Strategy, bf16, f16};

const EXACT: Options = Options::new().exact(true);

/// A finite float, in units of the least `f64`.
fn units(x: f64) -> BigInt {
    let (field, fraction) = (x.abs().to_bits() >> 52, x.to_bits() & ((1 << 52) - 1));
    let magnitude = BigInt::from(fraction | u64::from(field > 0) << 52) << field.saturating_sub(1);
    if x < 0.0 { -magnitude } else { magnitude }
}

/// Checks that no neighbour of `result` is nearer the sum over `count`, and that a tie went to even.
#[track_caller]
fn assert_nearest<T: Value + Into<f64>>(result: T, values: &[T], count: usize) {
    let special: f64 = values
        .iter()
        .map(|&x| x.into())
        .filter(|x: &f64| !x.is_finite())
        .sum();
    if special != 0.0 {
        return assert_same(&[result.into()], &[special], &values.len());
    }
    let sum: BigInt = values.iter().map(|&x| units(x.into())).sum();
    let (size, mut bytes) = (size_of::<T>(), [0; 8]);
    bytes[..size].copy_from_slice(bytemuck::bytes_of(&result));
    let (bits, sign) = (u64::from_le_bytes(bytes), 1 << (8 * size - 1));
    let error = |bits: u64| {
        let value: T = bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size]);
        (units(value.into()) * count - &sum).into_parts().1
    };
    let below = if bits & !sign == 0 {
        (bits ^ sign) + 1
    } else {
        bits - 1
    };
    for other in [bits + 1, below] {
        let nearer = error(bits) < error(other) || (error(bits) == error(other) && bits & 1 == 0);
        assert!(
            nearer,
            "{result:?} for {:?} over {count}",
            &values[..values.len().min(40)]
        );
    }
}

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
        for (reduction, count) in [(Reduction::Sum, 1), (Reduction::Mean, values.len())] {
            for strategy in [None, Some(Strategy::Planned)] {
                // The first value is an item, or else the initial value.
                let (own, mut out) = (round % 2, [values[0]]);
                let options = EXACT
                    .initial([Initial::Ignore, Initial::Include][own])
                    .strategy(strategy);
                let (index, items) = (vec![0; values.len() - own], &values[own..]);
                Scatter::new()
                    .reduce(reduction, &index, items, &mut out, &options)
                    .unwrap();
                assert_nearest(out[0], &values, count);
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

/// Ordinary values with a few of each odd kind, in bins from a hub down to empty ones.
fn odd_values_among_many<T: Value + Into<f64>>(
    of: fn(f64) -> T,
    [tiny, huge]: [f64; 2],
    width: usize,
) {
    let (mut rng, bins, items) = (Rng::with_seed(width as u64), 400, 70_000 / width);
    let index: Vec<i32> = (0..items)
        .map(|_| (rng.f64().powi(6) * 399.0) as i32)
        .collect();
    let mut values: Vec<T> = (0..items * width).map(|_| of(noise(&mut rng))).collect();
    for (nth, odd) in [tiny, -tiny, 3.0 * tiny, huge, 1e3, f64::NAN, f64::INFINITY]
        .into_iter()
        .enumerate()
    {
        // One goes to each of the first bins, and the finite ones to any bin besides.
        let item = index.iter().position(|&bin| bin == nth as i32).unwrap();
        values[item * width] = of(odd);
        (0..20)
            .filter(|_| odd.is_finite())
            .for_each(|_| values[rng.usize(..items * width)] = of(odd));
    }
    let old: Vec<T> = (0..bins * width)
        .map(|_| of(noise(&mut rng) * [1.0, 1.0, tiny][rng.usize(..3)]))
        .collect();
    for (reduction, initial) in [
        (Reduction::Sum, Initial::Ignore),
        (Reduction::Mean, Initial::Ignore),
        (Reduction::Mean, Initial::Include),
    ] {
        let options = EXACT.width(width).initial(initial).ignore_index(9);
        let results = pool(2).install(|| reduce(reduction, &index, &values, &old, options));
        let mut windowed = old.clone();
        Scatter::new()
            .reduce(
                reduction,
                &index,
                &values,
                &mut windowed,
                &options.scratch_limit(8 << 10),
            )
            .unwrap();
        assert_same(&windowed, &results, &"within a small limit");
        let mut columns = vec![Vec::new(); bins * width];
        for (at, &value) in values
            .iter()
            .enumerate()
            .filter(|(at, _)| index[at / width] != 9)
        {
            columns[index[at / width] as usize * width + at % width].push(value);
        }
        for ((mut column, &result), &old) in columns.into_iter().zip(&results).zip(&old) {
            column.extend((initial == Initial::Include).then_some(old));
            let count = if reduction == Reduction::Mean {
                column.len().max(1)
            } else {
                1
            };
            assert_nearest(result, &column, count);
        }
    }
}

#[test]
fn odd_values_among_many_f32_are_not_lost() {
    odd_values_among_many(|x| x as f32, [1e-30, 1e30], 1);
    odd_values_among_many(|x| x as f32, [1e-42, 1e9], 19);
}

#[test]
fn odd_values_among_many_of_the_other_floats_are_not_lost() {
    odd_values_among_many(|x| x, [1e-300, 1e300], 1);
    odd_values_among_many(|x| x, [1e-17, 1e14], 9);
    odd_values_among_many(bf16::from_f64, [1e-30, 1e30], 3);
}

#[test]
fn one_odd_value_does_not_widen_every_bin() {
    let (mut rng, bins) = (Rng::with_seed(1), 50_000);
    let index: Vec<usize> = (0..100_000).map(|_| rng.usize(..bins)).collect();
    let mut values: Vec<f32> = index.iter().map(|_| noise(&mut rng) as f32).collect();
    let limbs = |values: &[f32]| {
        let options = EXACT.strategy(Strategy::Serial);
        let mut sums = vec![0.0; bins];
        let report = Scatter::new().reduce(Reduction::Sum, &index, values, &mut sums, &options);
        assert!(sums[index[7]].is_nan());
        assert_eq!(sums[index[99_999]], 1e30);
        report.unwrap().scratch_bytes / (8 * bins)
    };
    (values[7], values[8], values[99_999]) = (f32::NAN, 1e-30, 1e30);
    assert_eq!(limbs(&values), 1);
    values
        .iter_mut()
        .step_by(10)
        .for_each(|value| *value *= 1e-20);
    assert!(limbs(&values) > 1);
}

/// The wide sum of a segment is exact only within a range, and these lie to both sides of its edge.
#[test]
fn a_planned_sum_knows_where_a_wide_float_stops_being_exact() {
    let plan = Plan::from_offsets(&[0, 5], 5).unwrap();
    for (exponent, width) in (20..120).flat_map(|exponent| [(exponent, 1), (exponent, 17)]) {
        let (big, options) = (2f64.powi(exponent), EXACT.width(width));
        let rows = |last_bit: f64| {
            [big, 1.0 + last_bit, big / 3.0, -big, -big / 3.0]
                .into_iter()
                .flat_map(move |x| vec![x; width])
        };
        let (values, mut out) = (
            Vec::from_iter(rows(f32::EPSILON.into()).map(|x| x as f32)),
            vec![0.0; width],
        );
        plan.reduce(Reduction::Sum, &values, &mut out, &options)
            .unwrap();
        assert_eq!(out, vec![1.0 + f32::EPSILON; width], "{exponent}");
        let (values, mut out) = (Vec::from_iter(rows(f64::EPSILON)), vec![0.0; width]);
        plan.reduce(Reduction::Sum, &values, &mut out, &options)
            .unwrap();
        assert_eq!(out, vec![1.0 + f64::EPSILON; width], "{exponent}");
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[test]
fn a_host_that_flushes_subnormals_changes_no_result_and_keeps_its_mode() {
    use std::hint::black_box;
    fn flush_to_zero() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it breaks only Rust's promises about floats, as host programs do.
        unsafe {
            std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9fc0u32)
        };
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe {
            std::arch::asm!("msr fpcr, {}", in(reg) 1u64 << 24)
        };
    }
    let flushes =
        || black_box(black_box(f32::from_bits(1)) + black_box(f32::from_bits(1))).to_bits() == 0;
    let index: Vec<usize> = (0..90_000).map(|item| item % 3).collect();
    let values: Vec<f32> = index
        .iter()
        .map(|&bin| f32::from_bits(bin as u32 + 1))
        .collect();
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .start_handler(|_| flush_to_zero());
    builder.build().unwrap().install(|| {
        for strategy in choices() {
            assert!(flushes());
            let (mut out, options) = ([0.0; 3], EXACT.strategy(strategy));
            Scatter::new()
                .reduce(Reduction::Sum, &index, &values, &mut out, &options)
                .unwrap();
            assert_eq!(
                out.map(f32::to_bits),
                [30_000, 60_000, 90_000],
                "{strategy:?}"
            );
        }
    });
}
