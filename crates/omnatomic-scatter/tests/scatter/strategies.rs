//! Strategies run when asked for, on large inputs, any number of threads and any scratch limit.

use crate::{assert_same, oracle, pool};
use omnatomic_scatter::{Arg, Initial, Options, Reduction, Report, Scatter, Strategy};

/// A different value for each place, so that reading the wrong one changes a result.
fn distinct(len: usize) -> Vec<u64> {
    (1..=len as u64)
        .map(|place| place.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .collect()
}

/// Checks a reduction of distinct values against the oracle.
#[track_caller]
fn check(
    reduction: Reduction,
    index: &[usize],
    [bins, width]: [usize; 2],
    options: Options,
) -> Report {
    let values = distinct(index.len() * width);
    let (mut out, mut expected) = (vec![9; bins * width], vec![9; bins * width]);
    oracle::reduce(
        reduction,
        (index, &values, width),
        Initial::Ignore,
        &mut expected,
    );
    let report = Scatter::new()
        .reduce(reduction, index, &values, &mut out, &options.width(width))
        .unwrap();
    assert_same(&out, &expected, &(reduction, options, report));
    report
}

#[test]
fn each_strategy_runs_when_asked_for_on_64_threads() {
    let index = oracle::indices(&mut fastrand::Rng::with_seed(2), 30_000, 500);
    let pool = pool(64);
    for &strategy in Strategy::CPU {
        let options = Options::new().strategy(strategy);
        let report = pool.install(|| check(Reduction::Sum, &index, [500, 1], options));
        let threads = if strategy == Strategy::Serial { 1 } else { 64 };
        assert_eq!((report.strategy, report.threads), (strategy, threads));
    }
}

#[test]
fn a_partition_takes_several_rounds_when_its_items_do_not_fit() {
    let index = oracle::indices(&mut fastrand::Rng::with_seed(3), 100_000, 3000);
    let options = Options::new()
        .strategy(Strategy::Partition)
        .scratch_limit(700_000);
    // Narrow rows travel with their items. Wide ones are found again by position.
    for (reduction, width) in [
        (Reduction::Sum, 1),
        (Reduction::Max, 1),
        (Reduction::Sum, 5),
    ] {
        let report = pool(2).install(|| check(reduction, &index, [3000, width], options));
        assert_eq!(report.strategy, Strategy::Partition);
        assert!(report.scratch_bytes <= 700_000);
    }
}

#[test]
fn positions_are_those_of_the_whole_input_in_every_block_and_round() {
    let index = oracle::indices(&mut fastrand::Rng::with_seed(5), 70_000, 3000);
    for width in [1, 5] {
        let (values, mut expected) = (distinct(index.len() * width), vec![0; 3000 * width]);
        oracle::arg(
            Arg::Max,
            (&index, &values, width),
            Initial::Ignore,
            &mut expected,
        );
        for &strategy in Strategy::CPU {
            let options = Options::new().width(width).strategy(strategy);
            let (options, mut out) = (options.scratch_limit(700_000), vec![0; 3000 * width]);
            pool(2)
                .install(|| Scatter::new().arg(Arg::Max, &index, &values, &mut out, &options))
                .unwrap();
            assert_same(&out, &expected, &options);
        }
    }
}

#[test]
fn runs_cope_with_more_disorder_than_they_can_note() {
    let index: Vec<usize> = (0..2_400_000)
        .map(|item| if item % 999 == 0 { 99 } else { item / 24_000 })
        .collect();
    let options = Options::new().strategy(Strategy::Runs);
    pool(2).install(|| check(Reduction::Sum, &index, [100, 1], options));
}

#[test]
fn a_late_winner_or_bad_index_is_seen_among_losers() {
    let mut index: Vec<usize> = (0..40_000).map(|item| item * 7 % 50).collect();
    let mut values: Vec<f32> = (0..40_000).map(|item| -(item as f32)).collect();
    // The first beats only the table's worst cell.
    (values[30_049], values[39_000]) = (-48.5, 1.0);
    let (mut scatter, mut out, options) = (Scatter::new(), [0.0; 50], Options::new());
    scatter
        .reduce(Reduction::Max, &index, &values, &mut out, &options)
        .unwrap();
    assert_eq!([out[index[49]], out[0], out[7]], [-48.5, 1.0, -1.0]);
    index[35_000] = 50;
    assert!(
        scatter
            .reduce(Reduction::Max, &index, &values, &mut out, &options)
            .is_err()
    );
}

#[test]
fn tables_beyond_the_cache_give_the_same_results() {
    let mut rng = fastrand::Rng::with_seed(4);
    for (bins, width) in [(400_000, 1), (150_000, 3), (50_000, 8)] {
        let stretches = (0..12).flat_map(|_| oracle::indices(&mut rng, 16_000 / width, bins));
        let index: Vec<usize> = stretches.collect();
        let (values, mut expected) = (distinct(index.len() * width), vec![9; bins * width]);
        let options = Options::new().width(width);
        let sums = crate::by_every_strategy(Reduction::Sum, &index, &values, &expected, options);
        oracle::reduce(
            Reduction::Sum,
            (&index, &values, width),
            Initial::Ignore,
            &mut expected,
        );
        assert_same(&sums, &expected, &width);
    }
}
