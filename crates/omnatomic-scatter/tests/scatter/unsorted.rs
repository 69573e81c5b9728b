//! Variances and several results at once need no plan, and slices may be joined.

use crate::{assert_same, noise, oracle, pool, vector};
use fastrand::Rng;
use omnatomic_scatter::{
    Arg, Error, Initial, Operation, Options, Problem, Reduction, Scatter, Strategy, View, ViewMut,
};

#[test]
fn a_variance_is_accurate_wherever_and_in_whatever_order_the_data_lies() {
    const ITEMS: usize = 20_000;
    let rng = &mut Rng::with_seed(1);
    // Whole numbers, whose variance is known exactly, and the offset that they lie at.
    type Pattern = fn(usize, i64) -> i64;
    let patterns: [(Pattern, i64); 5] = [
        (|_, noise| noise, 1 << 52),
        (|nth, noise| if nth == 0 { 1 << 30 } else { noise }, 0),
        (
            |nth, noise| if nth < 17 { -(1 << 40) } else { noise },
            1 << 50,
        ),
        (|nth, noise| (nth * nth) as i64 + noise, 1 << 45),
        (|nth, _| i64::from(nth % 4099 == 4098), 0),
    ];
    for (pattern, offset) in patterns {
        let whole = Vec::from_iter((0..ITEMS).map(|nth| pattern(nth, rng.i64(-9..10))));
        let sum: i128 = whole.iter().map(|&x| i128::from(x)).sum();
        let squares: i128 = whole.iter().map(|&x| i128::from(x).pow(2)).sum();
        let deviation = ((squares * ITEMS as i128 - sum * sum) as f64).sqrt() / ITEMS as f64;
        for scale in [
            1.0,
            2_f64.powi(900),
            2_f64.powi(-1000),
            2_f64.powi(370),
            2_f64.powi(-420),
        ] {
            let values = Vec::from_iter(whole.iter().map(|x| (x + offset) as f64 * scale));
            // Alone in its bin, or taking turns with another.
            for (bins, strategy) in [(1, None), (2, Some(Strategy::Serial))] {
                let index = Vec::from_iter((0..bins * ITEMS).map(|item| item % bins));
                let values = Vec::from_iter((0..bins * ITEMS).map(|item| values[item / bins]));
                let (mut got, options) = (vec![0.0; bins], Options::new().strategy(strategy));
                let report =
                    Scatter::new().reduce(Reduction::Std, &index, &values, &mut got, &options);
                assert_ne!(report.unwrap().strategy, Strategy::Planned);
                let error = got[0] / scale / deviation - 1.0;
                assert!(error.abs() < 1e-12, "{error} at {offset} × {scale}");
            }
        }
    }
}

#[test]
fn several_results_equal_a_plans_within_any_limit_and_an_error_changes_none() {
    let rng = &mut Rng::with_seed(2);
    let (items, bins, width) = (3000, 900, 3);
    let mut index = oracle::indices(rng, items, bins);
    let values = Vec::from_iter((0..items * width).map(|_| f64::from(rng.i8(..))));
    let run = |index: &[usize], options: Options| {
        let problem = Problem::by_index(
            vector(index),
            bins,
            View::new(&values, &[items, width]).unwrap(),
        );
        let [mut means, mut variances] = [(); 2].map(|()| vec![5.0_f64; bins * width]);
        let [mut counts, mut winners] = [(); 2].map(|()| vec![5_i64; bins * width]);
        let shape = &[bins, width];
        let outputs = &mut [
            (
                Reduction::Mean.into(),
                ViewMut::new(&mut means, shape).unwrap(),
            ),
            (Operation::Count, ViewMut::new(&mut counts, shape).unwrap()),
            (Arg::Max.into(), ViewMut::new(&mut winners, shape).unwrap()),
            (
                Reduction::Var.into(),
                ViewMut::new(&mut variances, shape).unwrap(),
            ),
        ];
        let report = Scatter::new().run(&problem, outputs, &options);
        let variances = Vec::from_iter(variances.into_iter().map(|x| x as f32));
        (report, (means, variances, counts, winners))
    };
    for options in [Options::new(), Options::new().initial(Initial::Exclude)] {
        let expected = run(&index, options.strategy(Strategy::Planned)).1;
        for limit in [usize::MAX, 140_000, 100] {
            let (report, got) = run(&index, options.scratch_limit(limit));
            let report = report.unwrap();
            assert!(
                got == expected && report.scratch_bytes <= limit,
                "{report:?}"
            );
            assert_eq!(report.strategy == Strategy::Planned, limit == 100);
        }
    }
    index[items - 1] = bins;
    let (report, (means, _, counts, _)) = run(&index, Options::new());
    assert!(report.is_err() && means == vec![5.0; bins * width] && counts == vec![5; bins * width]);
}

#[test]
fn joined_slices_equal_each_by_itself() {
    let rng = &mut Rng::with_seed(3);
    let reductions = [
        Reduction::Maximum,
        Reduction::NanLast,
        Reduction::First,
        Reduction::Last,
    ];
    for [slices, items, inner] in [[35, 2100, 1], [13, 700, 3], [1500, 90, 1]] {
        let bins = rng.usize(9..40);
        let index = oracle::indices(rng, items, bins - 1);
        let values = Vec::from_iter((0..slices * items * inner).map(|_| noise(rng).sqrt() as f32));
        let old = Vec::from_iter((0..slices * bins * inner).map(|_| noise(rng) as f32));
        let view = View::new(&values, &[slices, items, inner]).unwrap();
        let problem = Problem::by_index(vector(&index), bins, view).dim(1);
        let plain = Options::new();
        let options = [
            plain.initial(Initial::Include),
            plain.initial(Initial::Exclude),
            plain.fill(3),
            plain,
        ];
        for (reduction, options) in reductions.into_iter().zip(options) {
            let got = pool(3)
                .install(|| crate::run(&problem, reduction, &old, options))
                .unwrap();
            let mut expected = old.clone();
            for (values, out) in values
                .chunks(items * inner)
                .zip(expected.chunks_mut(bins * inner))
            {
                Scatter::new()
                    .reduce(reduction, &index, values, out, &options.width(inner))
                    .unwrap();
            }
            assert_same(&got, &expected, &(reduction, slices));
        }
    }
}

#[test]
fn the_ends_of_long_bins_are_found_and_every_index_is_checked() {
    const ITEMS: usize = 200_000;
    let rng = &mut Rng::with_seed(4);
    let values = Vec::from_iter(0..ITEMS as i32);
    let mut index = Vec::from_iter((0..ITEMS).map(|_| rng.i64(-1..500)));
    // Two bins that only one thread meets. With 503 bins, the last is empty.
    (index[70_000], index[199_000]) = (500, 501);
    for (reduction, bins) in [(Reduction::First, 502), (Reduction::Last, 503)] {
        let mut expected = vec![-7; bins];
        for (&bin, &value) in index.iter().zip(&values).filter(|(bin, _)| **bin >= 0) {
            if reduction == Reduction::Last || expected[bin as usize] < 0 {
                expected[bin as usize] = value;
            }
        }
        let problem = Problem::by_index(vector(&index), bins, vector(&values));
        let options = Options::new().ignore_index(-1).fill(-7);
        let got = pool(3).install(|| crate::run(&problem, reduction, &[0], options));
        assert_eq!(got.unwrap(), expected);

        // This lies past where every bin has been met, from either end.
        let mut bad = Vec::from_iter((0..ITEMS).map(|item| item % 9));
        bad[100_000] = 9;
        let problem = Problem::by_index(vector(&bad), 9, vector(&values));
        let got = pool(3).install(|| crate::run(&problem, reduction, &[0], Options::new()));
        assert!(matches!(
            got,
            Err(Error::IndexOutOfRange {
                position: 100_000,
                ..
            })
        ));
    }
}
