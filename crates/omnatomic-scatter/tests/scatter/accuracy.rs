//! Default sums, means and variances are accurate for any count, and wherever the data lies.

use crate::{choices, pool};
use fastrand::Rng;
use omnatomic_scatter::{
    Accumulator, Initial, Options, Plan, Reduction, Scatter, View, ViewMut, f16,
};

const PLAIN: Options = Options::new();

/// What an `f32` total of 1 loses whole, each time.
const CRUMB: f32 = 0.99 / (1 << 24) as f32;

#[track_caller]
fn assert_within_bound(
    got: &[f32],
    index: &[usize],
    values: &[f32],
    context: &dyn std::fmt::Debug,
) {
    let width = values.len() / index.len();
    let mut exact = vec![[0.0; 2]; got.len()];
    for (at, &value) in values.iter().enumerate() {
        let [sum, size] = &mut exact[index[at / width] * width + at % width];
        *sum += f64::from(value);
        *size += f64::from(value.abs());
    }
    for (at, (&got, [sum, size])) in got.iter().zip(exact).enumerate() {
        let error = (f64::from(got) - sum).abs();
        assert!(error <= 1e-5 * size, "{got} for {sum} at {at}: {context:?}");
    }
}

/// Eight crowded bins among `bins`, each of which gets a large row and then only crumbs.
fn crumbs(items: usize, bins: usize, width: usize) -> (Vec<usize>, Vec<f32>) {
    let mut rng = Rng::with_seed(1);
    let mut index = Vec::new();
    let mut values = Vec::new();
    for item in 0..items {
        let crowded = item < 8 || item % 9 > 0;
        let bin = if crowded {
            item % 8 * (bins / 8)
        } else {
            rng.usize(..bins)
        };
        let size = if item < 8 { 1.0 } else { CRUMB };
        index.push(bin);
        values.extend((0..width).map(|column| size * (1 << ((bin + column) % 7)) as f32));
    }
    (index, values)
}

#[test]
fn no_f32_total_stops_growing_on_any_path() {
    // Tables of `f64`, bins with a count each, and bins that share counts.
    for [items, bins, width] in [
        [2000, 8, 1],
        [16_000, 8, 3],
        [8000, 16, 17],
        [8000, 400, 17],
        [16_000, 9000, 1],
        [16_000, 40_000, 2],
        [8000, 4000, 6],
    ] {
        let (index, values) = crumbs(items, bins, width);
        for strategy in choices() {
            for initial in [Initial::Ignore, Initial::Include, Initial::Exclude] {
                let options = PLAIN.width(width).strategy(strategy).initial(initial);
                let mut sums = vec![0.0; bins * width];
                pool(2)
                    .install(|| {
                        Scatter::new().reduce(Reduction::Sum, &index, &values, &mut sums, &options)
                    })
                    .unwrap();
                assert_within_bound(&sums, &index, &values, &(items, bins, options));
            }
        }

        let mut sums = vec![9.0; bins * width];
        let mut accumulator = Accumulator::new(Reduction::Sum, bins, &PLAIN.width(width)).unwrap();
        accumulator
            .for_each(0..items, |item, sink| {
                sink.add_row(index[item], values[item * width..][..width].iter().copied());
            })
            .unwrap();
        accumulator.finish(&mut sums).unwrap();
        assert_within_bound(&sums, &index, &values, &"accumulated");
    }
}

#[test]
fn a_huge_value_in_any_column_does_not_overflow_on_the_way() {
    let index = Vec::from_iter((0..300usize).map(|item| item % 100));
    for width in 1..=34 {
        for column in 0..width {
            let mut values = vec![1.0; index.len() * width];
            for (item, value) in [(7, f32::MAX), (107, f32::MAX), (207, -f32::MAX)] {
                values[item * width + column] = value;
            }
            let mut sums = vec![0.0; 200 * width];
            Scatter::new()
                .reduce(
                    Reduction::Sum,
                    &index,
                    &values,
                    &mut sums,
                    &PLAIN.width(width),
                )
                .unwrap();
            assert_eq!(sums[7 * width + column], f32::MAX, "{column} of {width}");
        }
    }
}

#[test]
#[should_panic(expected = "a plain loop")]
fn the_bound_catches_a_plain_f32_loop() {
    let (index, values) = crumbs(2000, 8, 1);
    let mut sums = [0.0; 8];
    for (&bin, value) in index.iter().zip(&values) {
        sums[bin] += value;
    }
    assert_within_bound(&sums, &index, &values, &"a plain loop");
}

#[test]
fn every_length_of_a_bin_is_within_the_bound() {
    for items in (100..300).step_by(7) {
        let mut values = vec![CRUMB; 2 * items];
        values[..2].fill(1.0);
        let index = vec![0; items];
        for options in [PLAIN.width(2), PLAIN.width(2).initial(Initial::Include)] {
            let mut sums = [0.0; 2];
            Scatter::new()
                .reduce(Reduction::Sum, &index, &values, &mut sums, &options)
                .unwrap();
            assert_within_bound(&sums, &index, &values, &items);
            let mut sums = [0.0; 2];
            let plan = Plan::new(&index, 1).unwrap();
            plan.reduce(Reduction::Sum, &values, &mut sums, &options)
                .unwrap();
            assert_within_bound(&sums, &index, &values, &("planned", items));
        }
    }
}

#[test]
fn the_mean_of_equal_values_is_that_value() {
    let index = Vec::from_iter((0..100_000u64).map(|item| item * item / 7 % 2));
    for strategy in choices() {
        let options = PLAIN.strategy(strategy);
        let mut means = [0f32; 2];
        Scatter::new()
            .reduce(
                Reduction::Mean,
                &index,
                &vec![0.7; index.len()],
                &mut means,
                &options,
            )
            .unwrap();
        assert!(
            means.iter().all(|mean| (mean - 0.7).abs() <= 0.7e-5),
            "{means:?} {strategy:?}"
        );

        let half = f16::from_f32(0.7);
        Scatter::new()
            .reduce_widening(
                Reduction::Mean,
                &index,
                &vec![half; index.len()],
                &mut means,
                &options,
            )
            .unwrap();
        assert!(
            means
                .iter()
                .all(|mean| (mean - half.to_f32()).abs() <= 0.7e-5),
            "{means:?} {strategy:?}"
        );
    }
}

#[test]
fn a_product_of_halves_neither_vanishes_nor_overflows_before_it_is_added() {
    let of = |reduction, values: &[f16], weights: &[f16]| {
        let plan = Plan::from_offsets(&[0, values.len()], values.len()).unwrap();
        let mut out = [f16::ZERO];
        plan.reduce_weighted(reduction, values, weights, &mut out, &PLAIN)
            .unwrap();
        out[0].to_f32()
    };
    let tiny = [f16::from_f32(1.0 / 8192.0); 1024];
    assert_eq!(of(Reduction::Sum, &tiny, &tiny), 1.0 / 65_536.0);
    let large = [256.0, 0.0].map(f16::from_f32);
    assert_eq!(of(Reduction::Mean, &large, &large), 32_768.0);
}

#[test]
fn a_weighted_variance_keeps_a_small_spread() {
    let values = [1000.001_f32, 999.999, 1000.0];
    let weights = [0.7_f32; 3];
    let products = [0, 1, 2].map(|item| f64::from(values[item]) * f64::from(weights[item]));
    let mean = products.iter().sum::<f64>() / 3.0;
    let wanted = products.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 3.0;
    let mut got = [0.0];
    let plan = Plan::from_offsets(&[0, 3], 3).unwrap();
    plan.reduce_weighted(Reduction::Var, &values, &weights, &mut got, &PLAIN)
        .unwrap();
    assert!(
        (f64::from(got[0]) / wanted - 1.0).abs() < 1e-6,
        "{got:?} for {wanted}"
    );
}

#[test]
fn a_long_dot_product_is_within_the_bound() {
    const LEN: usize = 10_003;
    let mut row = vec![CRUMB; 2 * LEN];
    row[..16].fill(1.0);
    row[LEN..][..16].fill(2.0);
    let ones = vec![1f32; 2 * LEN];
    let [by_bin, by_row] = [&row, &ones].map(|row| View::new(row, &[1, 2 * LEN]).unwrap());
    let mut products = [0f32; 2];
    let out = &mut ViewMut::new(&mut products, &[1, 2]).unwrap();
    Plan::new(&[0], 1)
        .unwrap()
        .dot(&by_bin, &by_row, out)
        .unwrap();
    let heads = Vec::from_iter((0..2 * LEN).map(|column| column / LEN));
    assert_within_bound(&products, &heads, &row, &"dot");
}

#[test]
fn a_sum_or_mean_that_fits_does_not_overflow_on_its_way() {
    let large = 2f32.powi(127);
    for (width, bins) in [(1, 1), (1, 500), (5, 1), (40, 500)] {
        // In 16 lanes, the last column overflows with both signs.
        let mut apart = [0.0; 19];
        (apart[0], apart[1], apart[2]) = (large, -large, large);
        (apart[16], apart[17]) = (large, -large);
        for column in [&[large, large, -large, 0.0][..], &apart] {
            let values = Vec::from_iter(column.iter().flat_map(|&value| vec![value; width]));
            let index = vec![0; column.len()];
            let plan = Plan::new(&index, bins).unwrap();
            for (reduction, initial, expected) in [
                (Reduction::Sum, Initial::Ignore, large),
                (Reduction::Sum, Initial::Include, large),
                (
                    Reduction::Mean,
                    Initial::Ignore,
                    large / column.len() as f32,
                ),
            ] {
                let options = PLAIN.width(width).initial(initial);
                let mut out = vec![0.0; bins * width];
                Scatter::new()
                    .reduce(reduction, &index, &values, &mut out, &options)
                    .unwrap();
                assert_eq!(out[..width], vec![expected; width], "{options:?}");
                out.fill(0.0);
                plan.reduce(reduction, &values, &mut out, &options).unwrap();
                assert_eq!(out[..width], vec![expected; width], "planned, {options:?}");
            }
        }
    }
}

#[test]
fn no_square_overflows_or_underflows() {
    let close = |got: f64, wanted: f64| (got - wanted).abs() <= 1e-12 * wanted;
    // Several segments, of which the first holds only zeros, and 17 columns.
    for (zeros, width) in [(0, 1), (600, 1), (600, 17)] {
        for size in [1e200, f64::MAX, 1e-200, 3e-308, 1e120, 1e-121] {
            let column = [vec![0.0; zeros], [size, -size].repeat(100)].concat();
            let values = Vec::from_iter(column.iter().flat_map(|&value| vec![value; width]));
            let index = vec![0; column.len()];
            let deviation = size * (200.0 / column.len() as f64).sqrt();
            let variance = deviation * deviation;
            for strategy in choices() {
                for (reduction, wanted) in [(Reduction::Std, deviation), (Reduction::Var, variance)]
                {
                    let (mut got, options) =
                        (vec![9.0; width], PLAIN.width(width).strategy(strategy));
                    Scatter::new()
                        .reduce(reduction, &index, &values, &mut got, &options)
                        .unwrap();
                    let is_right =
                        |&got: &f64| got == wanted || wanted.is_finite() && close(got, wanted);
                    assert!(got.iter().all(is_right), "{got:?} of {size}: {strategy:?}");
                }
            }

            let mut accumulator = Accumulator::new(Reduction::Std, 1, &PLAIN).unwrap();
            accumulator
                .for_each(0..column.len(), |item, sink| sink.add(0, column[item]))
                .unwrap();
            let mut streamed = [9.0];
            accumulator.finish(&mut streamed).unwrap();
            assert!(close(streamed[0], deviation), "{streamed:?} of {size}");
        }
    }
}
