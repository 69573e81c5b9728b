//! Tests of the CPU engine, in one binary so that its generic code is compiled once.

mod bad_input;
mod cases;
mod exact;
#[cfg(feature = "gpu")]
mod gpu;
mod oracle;
mod properties;
mod strategies;
mod streaming;

use omnatomic_scatter::{Index, Options, Reduction, Scatter, Strategy, Value};

/// Every strategy, and the planner's own choice.
fn choices() -> impl Iterator<Item = Option<Strategy>> {
    Strategy::CPU.iter().copied().map(Some).chain([None])
}

fn pool(threads: usize) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.build().unwrap()
}

/// The output of a scatter onto `initial`, which must be the same, as printed, for every strategy.
fn by_every_strategy<I: Index, T: Value>(
    reduction: Reduction,
    index: &[I],
    values: &[T],
    initial: &[T],
    options: Options,
) -> Vec<T> {
    let run = |strategy| {
        let (mut out, options) = (initial.to_vec(), options.strategy(strategy));
        Scatter::new()
            .reduce(reduction, index, values, &mut out, &options)
            .unwrap();
        out
    };
    let first = run(None);
    for &strategy in Strategy::CPU {
        assert_same(&run(Some(strategy)), &first, &strategy);
    }
    first
}

/// Equality that tells the zeros apart and takes all NaN as one.
#[track_caller]
fn assert_same<T: Value>(got: &[T], expected: &[T], context: &dyn std::fmt::Debug) {
    assert_eq!(got.len(), expected.len(), "{context:?}");
    let is_nan = |x: &T| x.ne(x);
    for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
        let same = bytemuck::bytes_of(got) == bytemuck::bytes_of(expected);
        assert!(
            same || is_nan(got) && is_nan(expected),
            "{got:?} for {expected:?} at {at}: {context:?}"
        );
    }
}
