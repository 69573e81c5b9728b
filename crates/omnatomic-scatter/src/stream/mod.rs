//! Scatter-reduce of values that are computed on the fly.

mod sink;
mod store;

pub use sink::Sink;

use crate::cpu::indices::MOST_BINS;
use crate::cpu::machine::Caches;
use crate::cpu::parallel::{self, pieces};
use crate::meaning::{Custom, Exact, Extreme, Mean, Position, Product, Recipe, Span, Sum};
use crate::value::Format;
use crate::{Arg, Error, Options, Reduction, Report, Strategy, Value};
use sink::{Batch, Outlet};
use std::fmt;
use std::sync::OnceLock;
use store::{Builtin, Codec, Store, Tables};

/// Reduces values as they are computed, so that they are never all in memory.
///
/// `T` is the type of the values and `O` that of the results, which mean the same as
/// [`Scatter`](crate::Scatter)'s.
///
/// ```
/// use omnatomic_scatter::{Accumulator, Options, Reduction};
///
/// // A graph layer: each edge adds its source's weighted features to its destination.
/// let edges = [(0, 1, 0.5), (1, 0, 2.0), (1, 1, 1.0)];
/// let features = [[2.0, 4.0], [1.0, 3.0]];
///
/// let mut sums = Accumulator::new(Reduction::Sum, 2, &Options::new().width(2))?;
/// sums.for_each(0..edges.len(), |edge, sink| {
///     let (from, to, weight) = edges[edge];
///     sink.add_row(to, features[from].iter().map(|x| weight * x));
/// })?;
/// let mut out = [0.0; 4];
/// sums.finish(&mut out)?;
/// assert_eq!(out, [2.0, 6.0, 2.0, 5.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
///
/// Threads get a table each ([`Strategy::Private`]) while those fit the cache and the scratch
/// limit. Otherwise they sort their values by range of bins and take turns at each range
/// ([`Strategy::Partition`]), and inexact float sums may then round differently from run to run.
pub struct Accumulator<T, O = T> {
    store: Box<dyn Store<T, O>>,
    bins: usize,
    options: Options,
    limit: usize,
}

/// The most values that one bin of an exact accumulator takes, with room for an initial one.
const MOST_EXACT_ADDENDS: u64 = u32::MAX as u64 - 1;

impl<T: Value> Accumulator<T> {
    /// An empty accumulator of `bins` bins.
    ///
    /// An exact one cannot look at the data first, so it spans the whole range of the type: 88
    /// bytes an element for `f32` and 560 for `f64`. Each bin takes up to 2^32 - 2 values.
    ///
    /// # Errors
    /// Options that cannot be met, or accumulators that do not fit the scratch limit.
    pub fn new(reduction: Reduction, bins: usize, options: &Options) -> Result<Self, Error> {
        options.check(reduction)?;
        if const { matches!(T::FORMAT, Format::Float { .. }) } && options.exact {
            let mean = reduction == Reduction::Mean;
            let recipe = Exact::new(Span::full::<T>(), MOST_EXACT_ADDENDS + 1, mean);
            return Self::builtin(recipe, bins, options);
        }
        match (reduction, Extreme::of(reduction)) {
            (_, Some(extreme)) => Self::builtin(extreme, bins, options),
            (Reduction::Prod, _) => Self::builtin(Product::default(), bins, options),
            (Reduction::Mean, _) => Self::builtin(Mean::default(), bins, options),
            _ => Self::builtin(Sum::default(), bins, options),
        }
    }
}

impl<T: Value> Accumulator<T, i64> {
    /// An accumulator of the item that gave each bin its least or greatest value.
    ///
    /// # Errors
    /// As for [`new`](Accumulator::new). [`Initial::Include`](crate::Initial::Include) is refused.
    pub fn arg(arg: Arg, bins: usize, options: &Options) -> Result<Self, Error> {
        options.check_arg()?;
        Self::builtin(Position::<T, u128>::new(arg), bins, options)
    }
}

impl<T: Copy + Send + Sync + 'static> Accumulator<T> {
    /// An accumulator with your own operator, as for [`Scatter::fold`](crate::Scatter::fold).
    ///
    /// # Errors
    /// As for [`new`](Accumulator::new).
    pub fn fold(
        identity: T,
        combine: impl Fn(T, T) -> T + Send + Sync + 'static,
        bins: usize,
        options: &Options,
    ) -> Result<Self, Error> {
        options.check_inexact()?;
        Self::with(Custom { identity, combine }, bins, options)
    }
}

impl<T: Copy + Send + Sync, O> Accumulator<T, O> {
    fn builtin<R>(recipe: R, bins: usize, options: &Options) -> Result<Self, Error>
    where
        R: Recipe<In = T, Out = O>,
    {
        Self::with(Builtin::new(recipe), bins, options)
    }

    fn with(
        codec: impl Codec<In = T, Out = O>,
        bins: usize,
        options: &Options,
    ) -> Result<Self, Error> {
        options.check_cpu()?;
        options.bins(0, 0, 0)?;
        let limit = options.scratch_for(
            bins.saturating_mul(options.width)
                .saturating_mul(size_of::<O>()),
        );
        let mut store = Tables::new(codec, bins, options);
        if store.table_bytes() > limit {
            return Err(Error::ScratchLimit {
                needed: store.table_bytes(),
            });
        }
        store.grow(1)?;
        Ok(Self {
            store: Box::new(store),
            bins,
            options: *options,
            limit,
        })
    }

    /// Calls `emit` for each item, in the current rayon pool, and accumulates all that it adds to
    /// its sink. Calls add up until [`finish`](Self::finish).
    ///
    /// # Errors
    /// A bad bin or row length, of the lowest item that had one; that item is the error's
    /// `position`. Such values are left out, and all others are accumulated.
    pub fn for_each(
        &mut self,
        items: std::ops::Range<usize>,
        emit: impl Fn(usize, &mut Sink<'_, T>) + Sync,
    ) -> Result<Report, Error> {
        self.for_stretches(items, &|items, sink| {
            for item in items {
                sink.item = item;
                emit(item, sink);
            }
        })
    }

    fn for_stretches(
        &mut self,
        items: std::ops::Range<usize>,
        emit: &Emit<T>,
    ) -> Result<Report, Error> {
        let threads = match self.options.strategy {
            Some(Strategy::Serial) => 1,
            _ => parallel::threads_for(items.len(), 1),
        };
        let strategy = self.choose(threads);
        let (copies, shift) = match strategy {
            Strategy::Partition => (1, (self.bins / (4 * threads)).clamp(1, MOST_BINS).ilog2()),
            _ => (threads, MOST_BINS.ilog2()),
        };
        self.store.grow(copies)?;
        let (scratch_bytes, filler) = (self.store.bytes(), self.store.any_value());
        let (bins, width) = (self.bins, self.options.width);
        let parts = self.store.parts(copies, shift);
        let each = parts.len() / copies;
        let len = items.len().div_ceil(threads * 32).max(1);
        let faults: Vec<_> = (0..threads).map(|_| OnceLock::new()).collect();
        parallel::fork(threads, &|thread| {
            let parts = &parts[thread % copies * each..][..each];
            let apply = |part: usize, batch: Batch<T>| {
                let part = parts[part].lock();
                part.expect("the operator did not panic").apply(batch);
            };
            let outlet = Outlet {
                apply: &apply,
                parts: each,
                shift,
                first_part: thread * each / threads,
            };
            let mut sink = Sink::new(outlet, bins, width, filler);
            for stretch in pieces(items.clone(), len).skip(thread).step_by(threads) {
                emit(stretch, &mut sink);
            }
            faults[thread].get_or_init(|| sink.close());
        });
        let faults = faults
            .into_iter()
            .filter_map(|fault| fault.into_inner().flatten());
        match faults.min_by_key(|fault| fault.0) {
            Some((_, error)) => Err(error),
            None => Ok(Report {
                strategy,
                threads,
                scratch_bytes,
                passes: 1,
            }),
        }
    }

    fn choose(&self, threads: usize) -> Strategy {
        let bytes = self.store.table_bytes().saturating_mul(threads);
        let private = match self.options.strategy {
            None => self.store.table_bytes() <= Caches::get().share(threads),
            Some(strategy) => matches!(strategy, Strategy::Private | Strategy::Interleaved),
        };
        match threads {
            1 => Strategy::Serial,
            _ if private && bytes <= self.limit => Strategy::Private,
            _ => Strategy::Partition,
        }
    }

    /// Writes the results, treating `out`'s contents as the options say, and leaves the
    /// accumulator empty, with its memory ready for the next use.
    ///
    /// # Errors
    /// `out` is not one row for each bin, or an exact bin took too many values. Nothing changes.
    pub fn finish(&mut self, out: &mut [O]) -> Result<(), Error> {
        let width = self.options.width;
        if Some(out.len()) != self.bins.checked_mul(width) {
            return Err(Error::OutputLength {
                output: out.len(),
                width,
            });
        }
        if self.options.exact && self.store.greatest_count() > MOST_EXACT_ADDENDS {
            return Err(Error::Unsupported(
                "a bin of an exact accumulator took over 2^32 - 2 values",
            ));
        }
        self.store.finish(out);
        Ok(())
    }
}

type Emit<'a, T> = dyn Fn(std::ops::Range<usize>, &mut Sink<T>) + Sync + 'a;

impl<T, O> fmt::Debug for Accumulator<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator")
            .field("bins", &self.bins)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
