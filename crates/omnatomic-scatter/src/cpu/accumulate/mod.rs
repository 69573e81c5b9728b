//! Scatter-reduce of values that are computed on the fly.

mod batch;
mod codec;
mod large;
mod sink;
mod store;

pub use sink::Sink;

use crate::array::MOST_BINS;
use crate::dtype::with_storage;
use crate::reduce::{
    Asked, Custom, EndPosition, Filled, MOST_ADDENDS, Passes, Position, Recipe, WithRecipe, Work,
};
use crate::runtime::caches::Caches;
use crate::runtime::parallel::{self, pieces};
use crate::{Arg, Dtype, Element, Error, Operation, Options, Reduction, Report, Strategy};
use codec::{Builtin, Codec};
use sink::Outlet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::time::Duration;
use store::{Store, Tables};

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
    /// Of the results, unless the operator is the user's own.
    dtype: Option<Dtype>,
    bins: usize,
    options: Options,
    limit: usize,
    /// Whether a panic or a bad value has cost some values.
    interrupted: bool,
}

/// The most values that one bin of an exact accumulator takes, with room for an initial one.
const MOST_EXACT_ADDENDS: u64 = MOST_ADDENDS - 1;
/// The most that one bin of an integer mean takes: hours of them.
const MOST_INTEGER_ADDENDS: u64 = (1 << 42) - 1;

/// [`with_storage`] for the dtype of `$element`. It compiles `$body` only for that.
macro_rules! with_own_storage {
    ($element:ty, $t:ident => $body:expr) => {
        with_storage!(Dtype::of::<$element>(), $t => {
            if const { Dtype::of::<$element>().is_stored_as::<$t>() } { $body } else { unreachable!() }
        })
    };
}

impl<T: Element> Accumulator<T> {
    /// An empty accumulator of `bins` bins.
    ///
    /// An exact one cannot look at the data first, so it spans the whole range of the type: 88
    /// bytes an element for `f32` and 560 for `f64`. Each bin takes up to 2^32 - 2 values.
    ///
    /// # Errors
    /// Options that cannot be met, or accumulators that do not fit a scratch limit that you set.
    /// The first and the last value are refused, since the values have no order.
    pub fn new(reduction: Reduction, bins: usize, options: &Options) -> Result<Self, Error> {
        struct New<'a, T>(Work, usize, &'a Options, PhantomData<T>);
        impl<T: Element, S> WithRecipe<S> for New<'_, T> {
            type Output = Result<Accumulator<T>, Error>;
            fn with<R: Recipe>(self, recipe: R) -> Self::Output {
                Accumulator::builtin(recipe, self.0, self.1, self.2)
            }
        }
        let work = work::<T, T>(reduction.into(), options)?;
        let Passes::Values(combine) = work.passes.plain() else {
            unreachable!("each reduction combines values");
        };
        if matches!(combine, crate::reduce::Combine::AtEnd(_)) {
            return Err(Error::Unsupported(
                "an accumulator's values have no order: `Accumulator::arg` finds the first or last item",
            ));
        }
        let new = New(work, bins, options, PhantomData);
        let dtype = Dtype::of::<T>().real();
        with_own_storage!(T, S => match work.passes == work.passes.plain() {
            true => combine.with_recipe::<S, _>(dtype, MOST_INTEGER_ADDENDS, new),
            false => combine.with_skipping_recipe::<S, _>(MOST_INTEGER_ADDENDS, new),
        })
    }
}

impl<T: Element> Accumulator<T, i64> {
    /// An accumulator of the item that gave each bin its least, greatest, first or last value.
    ///
    /// # Errors
    /// As for [`new`](Accumulator::new). [`Initial::Include`](crate::Initial::Include) is refused.
    pub fn arg(arg: Arg, bins: usize, options: &Options) -> Result<Self, Error> {
        let work = work::<T, i64>(arg.into(), options)?;
        match work.passes {
            Passes::Positions(ranking) => with_own_storage!(T, S => {
                let recipe = Position::<S, u128>::new(ranking, Dtype::of::<T>());
                Self::builtin(recipe, work, bins, options)
            }),
            Passes::Ends(end) => Self::builtin(EndPosition::<u8>::new(end), work, bins, options),
            Passes::Values(_)
            | Passes::Numbers(_)
            | Passes::Count
            | Passes::CountNumbers
            | Passes::Softmax => {
                unreachable!("each `Arg` gives positions")
            }
        }
    }
}

/// Checks an operation on values of `T`, whose results are of `O`.
fn work<T: Element, O: Element>(operation: Operation, options: &Options) -> Result<Work, Error> {
    let asked = Asked {
        operations: &[operation],
        values: Dtype::of::<T>(),
        weighted: false,
        options,
    };
    asked.work(operation, Dtype::of::<O>())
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
        options.check_custom()?;
        Self::with(Custom { identity, combine }, bins, options)
    }
}

impl<T: Copy + Send + Sync, O> Accumulator<T, O> {
    fn builtin<R>(recipe: R, work: Work, bins: usize, options: &Options) -> Result<Self, Error>
    where
        R: Recipe,
        T: Element,
        O: Element,
    {
        let fill = work.fill;
        let options = options.initial(fill.map_or(options.initial, |_| Filled::INITIAL));
        Ok(Self {
            dtype: Some(Dtype::of::<O>()),
            ..Self::with(Builtin::new(recipe, work), bins, &options)?
        })
    }

    fn with(
        codec: impl Codec<In = T, Out = O>,
        bins: usize,
        options: &Options,
    ) -> Result<Self, Error> {
        options.check_cpu()?;
        if options.width == 0 {
            return Err(Error::Unsupported(
                "an accumulator's row needs at least one column",
            ));
        }
        let limit = options.scratch_for(
            bins.saturating_mul(options.width)
                .saturating_mul(size_of::<O>()),
        );
        let mut store = Tables::new(codec, bins, options);
        // The default limits only the copies: one table is the least that will do.
        if options.scratch_limit.is_some() && store.table_bytes() > limit {
            return Err(Error::ScratchLimit {
                needed: store.table_bytes(),
            });
        }
        store.grow(1)?;
        Ok(Self {
            store: Box::new(store),
            dtype: None,
            bins,
            options: *options,
            limit,
            interrupted: false,
        })
    }

    /// Calls `emit` for each item, in the current rayon pool, and accumulates all that it adds to
    /// its sink. Calls add up until [`finish`](Self::finish).
    ///
    /// # Errors
    /// A bad bin or row length, of the lowest item that had one; that item is the error's
    /// `position`. The call's other values cannot be taken back, so after an error or a panic in
    /// here, the next [`finish`](Self::finish) fails and empties the accumulator.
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
        // It stays set if a panic unwinds through here.
        let was_interrupted = std::mem::replace(&mut self.interrupted, true);
        let parts = self.store.parts(copies, shift);
        let each = parts.len() / copies;
        let len = items.len().div_ceil(threads * 32).max(1);
        let own_parts = |thread: usize| &parts[thread % copies * each..][..each];
        let ends: Vec<_> = (0..threads).map(|_| OnceLock::new()).collect();
        parallel::fork(threads, &|thread| {
            let outlet = Outlet {
                offer: &|part, batch, patience| own_parts(thread)[part].offer(batch, patience),
                parts: each,
                shift,
                first_part: thread * each / threads,
            };
            let mut sink = Sink::new(outlet, self.bins, &self.options, filler);
            for stretch in pieces(items.clone(), len).skip(thread).step_by(threads) {
                emit(stretch, &mut sink);
            }
            ends[thread].get_or_init(|| sink.close());
        });
        let ends: Vec<_> = ends.into_iter().filter_map(OnceLock::into_inner).collect();
        for (thread, end) in ends.iter().enumerate() {
            for (part, backlog) in own_parts(thread).iter().zip(&end.backlogs) {
                let taken = part.offer(backlog.batch(), Duration::ZERO);
                assert!(taken, "no other thread is left");
            }
        }
        self.interrupted = was_interrupted
            || ends
                .iter()
                .any(|end| end.lost_values || end.fault.is_some());
        let faults = ends.into_iter().filter_map(|end| end.fault);
        match faults.min_by_key(|(item, _)| *item) {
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
    /// `out` is not one row for each bin, a sum or product of integers does not fit its type, or an
    /// exact bin took too many values. Nothing changes.
    ///
    /// After a failed [`for_each`](Self::for_each), [`Error::Interrupted`]. `out` is unchanged and the
    /// accumulator is emptied.
    pub fn finish(&mut self, out: &mut [O]) -> Result<(), Error> {
        let width = self.options.width;
        if Some(out.len()) != self.bins.checked_mul(width) {
            return Err(Error::output_length(out.len(), width));
        }
        if std::mem::take(&mut self.interrupted) {
            self.store.clear();
            return Err(Error::Interrupted);
        }
        if self.options.exact && self.store.greatest_count() > MOST_EXACT_ADDENDS {
            return Err(Error::Unsupported(
                "a bin of an exact accumulator took over 2^32 - 2 values",
            ));
        }
        if let Some(dtype) = self.dtype.filter(|_| !self.store.fits(out)) {
            return Err(Error::Overflow { dtype });
        }
        self.interrupted = true;
        self.store.finish(out);
        self.interrupted = false;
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
