//! Tests of the CPU engine, in one binary so that its generic code is compiled once.

mod accuracy;
mod bad_input;
mod cases;
mod door;
mod dtypes;
mod edges;
mod ends;
mod exact;
#[cfg(target_os = "linux")]
mod forked;
#[cfg(feature = "gpu")]
mod gpu;
mod histogram;
mod manual;
mod meanings;
mod memory;
mod oracle;
mod planned;
mod problems;
mod properties;
mod range;
mod skipping;
mod strategies;
mod streaming;
mod table;
mod unsorted;

use omnatomic_scatter::{
    Element, Error, Index, Operation, Options, Problem, Reduction, Scatter, Strategy, View, ViewMut,
};

/// An element that any bytes can be cast to.
trait Value: Element + bytemuck::Pod {}
impl<T: Element + bytemuck::Pod> Value for T {}

/// Every strategy, and the library's own choice.
fn choices() -> impl Iterator<Item = Option<Strategy>> {
    let others = [Some(Strategy::Planned), None];
    Strategy::CPU.iter().copied().map(Some).chain(others)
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
    for strategy in choices() {
        assert_same(&run(strategy), &first, &strategy);
    }
    first
}

fn vector<T: Element>(elements: &[T]) -> View<'_> {
    View::new(elements, &[elements.len()]).unwrap()
}

/// One result of a problem, made onto `old`, repeated to fill its shape.
fn run<O: Element>(
    problem: &Problem,
    operation: impl Into<Operation>,
    old: &[O],
    options: Options,
) -> Result<Vec<O>, Error> {
    let operation = operation.into();
    let shape = problem.shape(operation)?;
    let mut out: Vec<O> = old
        .iter()
        .copied()
        .cycle()
        .take(shape.iter().product())
        .collect();
    Scatter::new().run(
        problem,
        &mut [(operation, ViewMut::new(&mut out, &shape)?)],
        &options,
    )?;
    Ok(out)
}

/// A value of about unit size that uses all its bits, so that the order of a sum shows.
fn noise(rng: &mut fastrand::Rng) -> f64 {
    rng.f64() + rng.f64() + rng.f64() - 1.5
}

/// Equality that tells the zeros apart and takes all NaN as one.
#[track_caller]
fn assert_same<T: Element>(got: &[T], expected: &[T], context: &dyn std::fmt::Debug) {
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
