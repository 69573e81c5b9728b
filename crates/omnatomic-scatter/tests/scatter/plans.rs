//! Strategies run when asked for, on any number of threads and within any scratch limit.

use crate::pool;
use omnatomic_scatter::{Options, Reduction, Scatter, Strategy};

fn counts(index: &[usize], bins: usize) -> Vec<u32> {
    let mut counts = vec![0; bins];
    index.iter().for_each(|&bin| counts[bin] += 1);
    counts
}

#[test]
fn each_strategy_runs_when_asked_for_on_64_threads() {
    let index = crate::oracle::indices(&mut fastrand::Rng::with_seed(2), 30_000, 500);
    let (ones, expected, pool) = (vec![1; index.len()], counts(&index, 500), pool(64));
    for &strategy in Strategy::CPU {
        let (mut out, options) = (vec![0; 500], Options::new().strategy(strategy));
        let run = || Scatter::new().reduce(Reduction::Sum, &index, &ones, &mut out, &options);
        let report = pool.install(run).unwrap();
        let threads = if strategy == Strategy::Serial { 1 } else { 64 };
        assert_eq!((report.strategy, report.threads), (strategy, threads));
        assert_eq!(out, expected, "{strategy}");
    }
}

#[test]
fn a_partition_takes_several_rounds_when_its_items_do_not_fit() {
    let index = crate::oracle::indices(&mut fastrand::Rng::with_seed(3), 100_000, 3000);
    let (ones, expected) = (vec![1; index.len()], counts(&index, 3000));
    let options = Options::new()
        .strategy(Strategy::Partition)
        .scratch_limit(700_000);
    let (mut scatter, mut sums, mut maxima) = (Scatter::new(), vec![0; 3000], vec![0; 3000]);
    pool(2).install(|| {
        for (reduction, out) in [(Reduction::Sum, &mut sums), (Reduction::Max, &mut maxima)] {
            let report = scatter
                .reduce(reduction, &index, &ones, out, &options)
                .unwrap();
            assert_eq!(report.strategy, Strategy::Partition);
            assert!(report.scratch_bytes <= 700_000);
        }
    });
    assert_eq!(sums, expected);
    assert!(
        maxima
            .iter()
            .zip(expected)
            .all(|(&max, count)| max == count.min(1))
    );
}

#[test]
fn runs_cope_with_more_disorder_than_they_can_note() {
    let index: Vec<usize> = (0..2_400_000)
        .map(|item| if item % 999 == 0 { 99 } else { item / 24_000 })
        .collect();
    let (ones, mut out) = (vec![1; index.len()], vec![0; 100]);
    let options = Options::new().strategy(Strategy::Runs);
    pool(2)
        .install(|| Scatter::new().reduce(Reduction::Sum, &index, &ones, &mut out, &options))
        .unwrap();
    assert_eq!(out, counts(&index, 100));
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
    for (bins, width) in [(400_000, 1), (50_000, 8)] {
        let stretches =
            (0..12).flat_map(|_| crate::oracle::indices(&mut rng, 16_000 / width, bins));
        let index: Vec<usize> = stretches.collect();
        let (ones, options) = (vec![1; index.len() * width], Options::new().width(width));
        let sums = crate::by_every_strategy(
            Reduction::Sum,
            &index,
            &ones,
            &vec![9; bins * width],
            options,
        );
        let expected = counts(&index, bins)
            .into_iter()
            .flat_map(|count| vec![count; width]);
        assert!(sums.into_iter().eq(expected));
    }
}
