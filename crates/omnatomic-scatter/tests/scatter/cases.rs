//! Faults that other scatter libraries have had.

use crate::{assert_same, by_every_strategy as reduce, choices};
use omnatomic_scatter::{Arg, Initial, Options, Reduction, Scatter, bf16, f16};

const PLAIN: Options = Options::new();
const EXACT: Options = PLAIN.exact(true);
const INCLUDE: Options = PLAIN.initial(Initial::Include);
const EXCLUDE: Options = PLAIN.initial(Initial::Exclude);

#[test]
fn the_max_of_negative_values_is_negative() {
    assert_eq!(
        reduce(
            Reduction::Max,
            &[0; 3],
            &[-3.0, -1.0, -2.0],
            &[9.0f32],
            PLAIN
        ),
        [-1.0]
    );
    assert_eq!(
        reduce(Reduction::Max, &[0; 3], &[-3, -1, -2], &[9], PLAIN),
        [-1]
    );
}

#[test]
fn extremes_keep_signedness() {
    assert_eq!(
        reduce(Reduction::Min, &[0], &[100], &[1u64 << 63], INCLUDE),
        [100]
    );
    assert_eq!(reduce(Reduction::Max, &[0], &[-1], &[5i64], INCLUDE), [5]);
}

#[test]
fn a_bin_that_holds_only_the_worst_value_is_not_empty() {
    assert_eq!(
        reduce(Reduction::Max, &[1], &[i32::MIN], &[7, 7], PLAIN),
        [0, i32::MIN]
    );
    assert_eq!(
        reduce(Reduction::Min, &[1], &[f32::INFINITY], &[7.0; 2], EXCLUDE),
        [7.0, f32::INFINITY]
    );
}

#[test]
fn max_skips_nan_and_maximum_keeps_it() {
    let (index, values) = ([0, 0, 1, 2, 2], [f32::NAN, 3.0, f32::NAN, 0.0, -0.0]);
    let of = |reduction| reduce(reduction, &index, &values, &[9.0; 3], PLAIN);
    assert_same(&of(Reduction::Max), &[3.0, f32::NAN, 0.0], &"max");
    assert_same(&of(Reduction::Min), &[3.0, f32::NAN, -0.0], &"min");
    assert_same(
        &of(Reduction::Maximum),
        &[f32::NAN, f32::NAN, 0.0],
        &"maximum",
    );
    assert_same(
        &of(Reduction::Minimum),
        &[f32::NAN, f32::NAN, -0.0],
        &"minimum",
    );
}

#[test]
fn subnormal_sums_are_kept() {
    let values = [f32::from_bits(0x0081_0000), -f32::MIN_POSITIVE];
    for options in [PLAIN, EXACT] {
        assert_eq!(
            reduce(Reduction::Sum, &[0, 0], &values, &[0.0], options)[0].to_bits(),
            0x0001_0000
        );
    }
}

#[test]
fn an_exact_sum_does_not_stall_at_two_to_the_24() {
    let (items, mut out) = ((1 << 24) + 2, [0.0f32]);
    Scatter::new()
        .reduce(
            Reduction::Sum,
            &vec![0; items],
            &vec![1.0; items],
            &mut out,
            &EXACT,
        )
        .unwrap();
    assert_eq!(out, [16_777_218.0]);
}

#[test]
fn halves_accumulate_in_a_wider_type() {
    let sums = reduce(
        Reduction::Sum,
        &vec![0; 100_000],
        &vec![bf16::ONE; 100_000],
        &[bf16::ZERO],
        PLAIN,
    );
    assert_eq!(sums, [bf16::from_f32(100_000.0)]);
    let sums = reduce(
        Reduction::Sum,
        &[0; 4096],
        &[f16::ONE; 4096],
        &[f16::ZERO],
        PLAIN,
    );
    assert_eq!(sums, [f16::from_f32(4096.0)]);
}

#[test]
fn counts_are_not_kept_in_the_value_type() {
    let mut values = [bf16::ZERO; 512];
    values[0] = bf16::from_f32(512.0);
    assert_eq!(
        reduce(Reduction::Mean, &[0; 512], &values, &[bf16::ZERO], PLAIN),
        [bf16::ONE]
    );
    let mut values = [0i8; 300];
    values[0] = -1;
    assert_eq!(
        reduce(Reduction::Mean, &[0; 300], &values, &[0], PLAIN),
        [-1]
    );
}

#[test]
fn an_exact_sum_does_not_depend_on_order() {
    let mut values = [1e8f32, 1.0, -1e8];
    for turn in 0..6 {
        values.swap(turn % 2, turn % 2 + 1);
        assert_eq!(
            reduce(Reduction::Sum, &[0; 3], &values, &[0.0], EXACT),
            [1.0]
        );
    }
}

#[test]
fn empty_bins_hold_zero_one_or_minus_one() {
    assert_eq!(
        reduce(Reduction::Max, &[1], &[-5.0f32], &[9.0; 2], PLAIN),
        [0.0, -5.0]
    );
    assert_eq!(
        reduce(Reduction::Prod, &[1], &[-5.0f32], &[9.0; 2], PLAIN),
        [1.0, -5.0]
    );
    assert_eq!(
        reduce::<i32, f32>(Reduction::Mean, &[], &[], &[9.0; 2], PLAIN),
        [0.0; 2]
    );
    for strategy in choices() {
        let (mut positions, options) = ([9; 2], PLAIN.strategy(strategy));
        Scatter::new()
            .arg(Arg::Max, &[1], &[-5.0f32], &mut positions, &options)
            .unwrap();
        assert_eq!(positions, [-1, 0]);
    }
}

#[test]
fn an_empty_bin_keeps_a_negative_zero() {
    for options in [INCLUDE, EXCLUDE, INCLUDE.exact(true)] {
        let sums = reduce(Reduction::Sum, &[1], &[1.0f32], &[-0.0; 2], options);
        assert_same(&sums, &[-0.0, 1.0], &options);
    }
}

#[test]
fn the_initial_value_takes_part_unless_excluded() {
    let of = |options| reduce(Reduction::Mean, &[0, 0], &[2.0, 4.0], &[10.0, 7.0], options);
    assert_eq!(of(INCLUDE), [16.0 / 3.0, 7.0]);
    assert_eq!(of(INCLUDE.exact(true)), [16.0 / 3.0, 7.0]);
    assert_eq!(of(EXCLUDE), [3.0, 7.0]);
}

#[test]
fn reused_scratch_gives_the_bits_of_fresh_scratch() {
    let mut rng = fastrand::Rng::with_seed(1);
    let index = crate::oracle::indices(&mut rng, 20_000, 300);
    let values: Vec<f32> = index.iter().map(|_| rng.f32() - 0.5).collect();
    let mut reused = Scatter::new();
    for strategy in choices() {
        // Atomics alone land in another order each time.
        let options = PLAIN
            .strategy(strategy)
            .exact(strategy == Some(omnatomic_scatter::Strategy::Atomics));
        let run = |scatter: &mut Scatter| {
            let mut out = [9.0; 300];
            scatter
                .reduce(Reduction::Mean, &index, &values, &mut out, &options)
                .unwrap();
            out
        };
        let fresh = run(&mut Scatter::new());
        assert_same(&run(&mut reused), &fresh, &strategy);
        assert_same(&run(&mut reused), &fresh, &strategy);
    }
}

#[test]
fn a_hot_bin_loses_no_update() {
    let index: Vec<i32> = (0..200_000)
        .map(|item| if item % 10 > 0 { 0 } else { 1 + item / 10 % 16 })
        .collect();
    let counts = reduce(
        Reduction::Sum,
        &index,
        &vec![1i64; index.len()],
        &[0; 17],
        PLAIN,
    );
    assert_eq!((counts[0], &counts[1..]), (180_000, &[1250; 16][..]));
}
