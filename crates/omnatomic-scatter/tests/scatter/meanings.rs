//! Small cases of the less common results and options, each with its right value written down.

use crate::{assert_same, by_every_strategy, choices, run, vector};
use omnatomic_scatter::{
    Accumulator, Arg, Complex, Dtype, Initial, Operation, Options, Plan, Problem, Reduction,
    Scatter, View,
};

const PLAIN: Options = Options::new();
const INF: f32 = f32::INFINITY;

#[test]
fn an_integer_mean_does_not_wrap() {
    for options in [PLAIN, PLAIN.exact(true)] {
        assert_eq!(
            by_every_strategy(Reduction::Mean, &[0, 0], &[200u8, 100], &[0], options),
            [150]
        );
    }
    let onto = PLAIN.initial(Initial::Include);
    assert_eq!(
        by_every_strategy(
            Reduction::Mean,
            &[0; 2],
            &[u64::MAX; 2],
            &[u64::MAX - 1],
            onto
        ),
        [u64::MAX - 1]
    );
    assert_eq!(
        by_every_strategy(Reduction::Mean, &[0; 2], &[i64::MIN, i64::MAX], &[0], PLAIN),
        [-1]
    );
}

#[test]
fn an_ignored_index_takes_no_part() {
    let values = [1, 50, 2, 70];
    assert_eq!(
        by_every_strategy(
            Reduction::Sum,
            &[0, -1, 1, -1],
            &values,
            &[9; 2],
            PLAIN.ignore_index(-1)
        ),
        [1, 2]
    );
    assert_eq!(
        by_every_strategy(
            Reduction::Mean,
            &[0u8, 1, 2, 1],
            &values,
            &[9; 3],
            PLAIN.ignore_index(1)
        ),
        [1, 0, 2]
    );
    // No `u8` is -1.
    assert_eq!(
        by_every_strategy(
            Reduction::Sum,
            &[255u8],
            &[3],
            &[9; 256],
            PLAIN.ignore_index(-1)
        )[255],
        3
    );
    let mut flags = [9; 2];
    Scatter::new()
        .fold(
            0,
            |a, b| a | b,
            &[0, -1, 1, -1],
            &values,
            &mut flags,
            &PLAIN.ignore_index(-1),
        )
        .unwrap();
    assert_eq!(flags, [1, 2]);
}

#[test]
fn an_empty_bin_holds_the_fill() {
    for reduction in [
        Reduction::Sum,
        Reduction::Prod,
        Reduction::Mean,
        Reduction::Max,
    ] {
        assert_eq!(
            by_every_strategy(reduction, &[1], &[0.0], &[9.0; 2], PLAIN.fill(-INF)),
            [-INF, 0.0]
        );
        assert_eq!(
            by_every_strategy(reduction, &[1], &[0], &[9; 2], PLAIN.fill(u64::MAX)),
            [u64::MAX, 0]
        );
    }
    let problem = Problem::by_index(vector(&[1]), 2, vector(&[5.0f32]));
    assert_eq!(
        run(&problem, Arg::Min, &[9i64], PLAIN.fill(1.0)).unwrap(),
        [1, 0]
    );
    assert_eq!(
        run(&problem, Operation::Count, &[9i64], PLAIN.fill(-3)).unwrap(),
        [-3, 1]
    );
    assert_eq!(
        run(&problem, Reduction::LogSumExp, &[9f32], PLAIN.fill(2)).unwrap(),
        [2.0, 5.0]
    );
}

#[test]
fn a_variance_does_not_cancel() {
    let sample = PLAIN.correction(1.0);
    let values = [10001f32, 10002.0, 10003.0, 5.0, INF];
    let of = |reduction, options| {
        by_every_strategy(reduction, &[0, 0, 0, 1, 2], &values, &[9.0; 4], options)
    };
    assert_same(
        &of(Reduction::Var, sample),
        &[1.0, f32::NAN, f32::NAN, 0.0],
        &"sample",
    );
    assert_same(
        &of(Reduction::Std, PLAIN),
        &[(2.0f64 / 3.0).sqrt() as f32, 0.0, f32::NAN, 0.0],
        &"population",
    );

    // Across the segments and parts of a hub too, and one value at a time.
    let far = |item: usize| 1e15 + (item % 3) as f64;
    let (values, mut streamed) = (Vec::from_iter((0..30_000).map(far)), [0.0]);
    let mut accumulator = Accumulator::new(Reduction::Var, 1, &PLAIN).unwrap();
    accumulator
        .for_each(0..30_000, |item, sink| sink.add(0, far(item)))
        .unwrap();
    accumulator.finish(&mut streamed).unwrap();
    let problem = Problem::by_index(vector(&[0; 30_000]), 1, vector(&values));
    let by = |strategy| {
        run(
            &problem,
            Reduction::Var,
            &[0.0_f64],
            PLAIN.strategy(strategy),
        )
    };
    for variance in choices()
        .flat_map(|strategy| by(strategy).unwrap())
        .chain(streamed)
    {
        assert!((variance - 2.0 / 3.0).abs() < 1e-12, "{variance}");
    }
}

#[test]
fn exponentials_are_shifted_by_each_bin_s_own_maximum() {
    let pairs = [
        [900.0; 2],
        [-200.0; 2],
        [-INF; 2],
        [-INF, 3.0],
        [INF, 1.0],
        [f32::NAN, 1.0],
    ];
    let half = 2f32.ln();
    let sums = [900.0 + half, -200.0 + half, -INF, 3.0, INF, f32::NAN, -INF];
    let shares = [
        [0.5; 2],
        [0.5; 2],
        [0.0; 2],
        [0.0, 1.0],
        [f32::NAN; 2],
        [f32::NAN; 2],
    ];
    // With -∞ between them, each pair lies in two segments.
    for gap in [0, 300] {
        let values: Vec<f32> = pairs
            .iter()
            .flat_map(|&[a, b]| [vec![a], vec![-INF; gap], vec![b]].concat())
            .collect();
        let index: Vec<usize> = (0..values.len()).map(|item| item / (gap + 2)).collect();
        assert_same(
            &by_every_strategy(Reduction::LogSumExp, &index, &values, &[9.0; 7], PLAIN),
            &sums,
            &gap,
        );
        let mut out = vec![9.0; values.len()];
        Plan::new(&index, 7)
            .unwrap()
            .softmax(&values, &mut out, &PLAIN)
            .unwrap();
        let ends: Vec<f32> = out
            .chunks(gap + 2)
            .flat_map(|bin| [bin[0], bin[gap + 1]])
            .collect();
        assert_same(&ends, shares.as_flattened(), &gap);
    }
    let (mut accumulator, mut out) = (
        Accumulator::new(Reduction::LogSumExp, 7, &PLAIN).unwrap(),
        [9.0; 7],
    );
    accumulator
        .for_each(0..12, |item, sink| {
            sink.add(item / 2, pairs[item / 2][item % 2])
        })
        .unwrap();
    accumulator.finish(&mut out).unwrap();
    assert_same(&out, &sums, &"streamed");
}

#[test]
fn bool_has_all_and_any() {
    let (index, values) = ([0, 0, 1, 1, 2, 2], [true, true, false, true, false, false]);
    for strategy in choices() {
        let (mut all, mut any, options) = ([false; 4], [true; 4], PLAIN.strategy(strategy));
        Scatter::new()
            .reduce(Reduction::Min, &index, &values, &mut all, &options)
            .unwrap();
        Scatter::new()
            .reduce(Reduction::Max, &index, &values, &mut any, &options)
            .unwrap();
        assert_eq!(
            [all, any],
            [[true, false, false, true], [true, true, false, false]]
        );
    }
    // NumPy's may hold any byte, and Rust's must not.
    let problem = Problem::by_index(
        vector(&[0, 1]),
        2,
        View::from_bytes(&[7, 0], Dtype::Bool, &[2]).unwrap(),
    );
    for reduction in [Reduction::Min, Reduction::Max] {
        let bytes: Vec<u8> =
            bytemuck::cast_slice(&run(&problem, reduction, &[false], PLAIN).unwrap()).to_vec();
        assert_eq!(bytes, [1, 0]);
    }
}

#[test]
fn complex_numbers_have_sums_and_means() {
    let values = [
        Complex::new(1e8f32, 1.0),
        Complex::new(1.0, 2.0),
        Complex::new(-1e8, 6.0),
    ];
    let problem = Problem::by_index(vector(&[0; 3]), 2, vector(&values));
    let (old, options) = ([Complex::new(9.0f32, 9.0)], PLAIN.exact(true).fill(4));
    assert_eq!(
        run(&problem, Reduction::Sum, &old, options).unwrap(),
        [Complex::new(1.0, 9.0), Complex::new(4.0, 0.0)]
    );
    assert_eq!(
        run(&problem, Operation::Count, &[9i64], PLAIN).unwrap(),
        [3, 0]
    );
    assert!(run(&problem, Reduction::Max, &old, PLAIN).is_err());
    let weighted = problem.weights(vector(&[1f32, 3.0, 1.0]));
    assert_eq!(
        run(&weighted, Reduction::Mean, &old, options).unwrap()[0],
        Complex::new(1.0, 13.0 / 3.0)
    );
}

#[test]
fn offsets_and_widths_at_the_edge() {
    let sums = |offsets: &[i32], values| {
        run::<i32>(
            &Problem::by_offsets(vector(offsets), values),
            Reduction::Sum,
            &[9],
            PLAIN,
        )
    };
    let five = || vector(&[1, 2, 4, 8, 16]);
    assert_eq!(sums(&[0], five()).unwrap(), []);
    assert_eq!(sums(&[1, 3, 3, 4], five()).unwrap(), [6, 0, 8]);
    assert_eq!(
        sums(&[0, 5], View::new::<i32>(&[], &[5, 0]).unwrap()).unwrap(),
        []
    );
    assert!(sums(&[0, 9], five()).is_err());
    Scatter::new()
        .reduce::<i32, f32>(Reduction::Mean, &[0, 1], &[], &mut [], &PLAIN.width(0))
        .unwrap();
}

#[test]
fn with_weights_each_product_is_rounded_and_their_sum_is_exact() {
    let (plan, third) = (Plan::new(&[0; 4], 1).unwrap(), 1.0f32 / 3.0);
    let (values, weights, mut out) = ([1e9, 3.0, 1e9, 1.0], [1.0, third, -1.0, -1.0], [9.0]);
    plan.reduce_weighted(
        Reduction::Sum,
        &values,
        &weights,
        &mut out,
        &PLAIN.exact(true),
    )
    .unwrap();
    // Unrounded, three times that third is a little over 1.
    assert_eq!(out, [0.0]);
}
