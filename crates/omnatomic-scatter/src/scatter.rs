//! Scatter-reduce of slices on the CPU.

use crate::cpu::direct::{self, Direct};
use crate::cpu::drive::{Call, Memory};
use crate::cpu::indices::Indices;
use crate::cpu::isa::vectorized;
use crate::cpu::parallel::{self, NO_PANIC, Queue};
use crate::cpu::source::Plain;
use crate::filler::Filler;
use crate::meaning::{Add, Custom, Exact, Extreme, Mean, Position, Product, Span, Sum};
use crate::value::{Format, Number};
use crate::{Arg, Error, Index, Initial, Options, Reduction, Report, Strategy, Value};
use std::fmt;
use std::sync::Mutex;

/// Reduces slices on the CPU, and keeps its scratch memory from one call to the next.
///
/// Item `i` is `index[i]` and row `i` of `values`; bin `b` is row `b` of `out`, whose length
/// therefore sets the number of bins. Work runs in the current rayon pool. Nothing but memory is
/// carried between calls, and dropping the `Scatter` frees it.
///
/// ```
/// use omnatomic_scatter::{Initial, Options, Reduction, Scatter};
///
/// let mut scatter = Scatter::new();
/// let mut out = [0.0; 3];
/// scatter.reduce(Reduction::Sum, &[2, 0, 2], &[1.0, 2.0, 4.0], &mut out, &Options::new())?;
/// assert_eq!(out, [2.0, 0.0, 5.0]);
///
/// let onto = Options::new().initial(Initial::Include);
/// scatter.reduce(Reduction::Max, &[0, 1], &[1.0, 7.0], &mut out, &onto)?;
/// assert_eq!(out, [2.0, 7.0, 5.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Default)]
pub struct Scatter {
    memory: Memory,
}

impl Scatter {
    /// Allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reduces the values of each bin into `out`.
    ///
    /// # Errors
    /// A bad index, lengths that disagree, or options that cannot be met. [`Error`] says what
    /// `out` then holds.
    #[inline]
    pub fn reduce<I: Index, T: Value>(
        &mut self,
        reduction: Reduction,
        index: &[I],
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        reduce(&mut self.memory, reduction, &index, values, out, options)
    }

    /// Finds, for each bin and column, the position of the item with the least or greatest value.
    /// A bin that receives nothing holds -1, or keeps its value under [`Initial::Exclude`].
    ///
    /// ```
    /// use omnatomic_scatter::{Arg, Options, Scatter};
    ///
    /// let mut positions = [0; 2];
    /// Scatter::new().arg(Arg::Max, &[1, 1, 1], &[3, 9, 9], &mut positions, &Options::new())?;
    /// assert_eq!(positions, [-1, 1]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce). [`Initial::Include`] is refused.
    #[inline]
    pub fn arg<I: Index, T: Value>(
        &mut self,
        arg: Arg,
        index: &[I],
        values: &[T],
        out: &mut [i64],
        options: &Options,
    ) -> Result<Report, Error> {
        positions(&mut self.memory, arg, &index, values, out, options)
    }

    /// Reduces with your own operator, which must be associative and commutative and leave a value
    /// unchanged when combined with `identity`. Without an initial value, a bin that receives
    /// nothing holds `identity`.
    ///
    /// ```
    /// use omnatomic_scatter::{Options, Scatter};
    ///
    /// let mut flags = [0; 2];
    /// let or = |a: u8, b: u8| a | b;
    /// Scatter::new().fold(0, or, &[0, 1, 0], &[1, 2, 4], &mut flags, &Options::new())?;
    /// assert_eq!(flags, [5, 2]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn fold<I: Index, T: Copy + Send + Sync>(
        &mut self,
        identity: T,
        combine: impl Fn(T, T) -> T + Sync,
        index: &[I],
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        options.check_inexact()?;
        let call = begin(&index, values.len(), out, options)?;
        if direct::suits(options, &index, out.len(), true) {
            let direct = Direct {
                empty: Filler::any(identity),
                start: None,
                combine: &combine,
            };
            if let Some(result) = direct.run(&index, values, out, options) {
                return result;
            }
        }
        let source = Plain {
            cells: values,
            lanes: options.width,
        };
        call.in_place(
            &mut self.memory,
            (&source, &Custom { identity, combine }),
            Filler::any(identity),
            out,
        )
    }
}

impl fmt::Debug for Scatter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scatter").finish_non_exhaustive()
    }
}

#[inline]
fn begin<'a, O>(
    index: &'a dyn Indices,
    values: usize,
    out: &[O],
    options: &'a Options,
) -> Result<Call<'a>, Error> {
    options.check_cpu()?;
    let bins = options.bins(index.len(), values, out.len())?;
    Ok(Call::new(index, bins, options, size_of_val(out)))
}

fn reduce<T: Value>(
    memory: &mut Memory,
    reduction: Reduction,
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
) -> Result<Report, Error> {
    options.check(reduction)?;
    let call = begin(index, values.len(), out, options)?;
    if const { matches!(T::FORMAT, Format::Float { .. }) } && options.exact {
        let own = if options.initial == Initial::Include {
            &*out
        } else {
            &[]
        };
        let span = span(values).union(span(own));
        let recipe = Exact::<T>::new(span, index.len() as u64 + 1, reduction == Reduction::Mean);
        return call.apart(memory, recipe, values, out);
    }
    let is_wide = const { size_of::<T>() == size_of::<T::Wide>() };
    let in_place = is_wide && reduction == Reduction::Sum;
    if direct::suits(options, index, out.len(), in_place)
        && let Some(result) = directly(reduction, index, values, out, options)
    {
        return result;
    }
    match (reduction, Extreme::<T>::of(reduction)) {
        (_, Some(extreme)) => call.apart(memory, extreme, values, out),
        (Reduction::Prod, _) => call.apart(memory, Product::<T>::default(), values, out),
        (Reduction::Mean, _) => call.apart(memory, Mean::<T>::default(), values, out),
        _ if const { size_of::<T>() < size_of::<T::Wide>() } => {
            call.apart(memory, Sum::<T>::default(), values, out)
        }
        _ => {
            let source = Plain {
                cells: bytemuck::cast_slice(values),
                lanes: options.width,
            };
            let (add, zero) = (Add::<T::Wide>::default(), Filler::plain(T::Wide::default()));
            call.in_place(memory, (&source, &add), zero, bytemuck::cast_slice_mut(out))
        }
    }
}

/// `None` where the reduction needs more state than the output holds.
fn directly<T: Value>(
    reduction: Reduction,
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
) -> Option<Result<Report, Error>> {
    let empty = Filler::plain(T::default());
    if let Some(extreme) = Extreme::<T>::of(reduction) {
        let combine = |a, b| extreme.value(extreme.key(a).max(extreme.key(b)));
        let start = Some(extreme.loser());
        return Direct {
            empty,
            start,
            combine,
        }
        .run(index, values, out, options);
    }
    match reduction {
        _ if const { matches!(T::FORMAT, Format::Float { .. }) && T::BITS < 32 } => None,
        Reduction::Sum => {
            let combine = |a: T, b: T| T::narrow(a.widen().plus(b.widen()));
            Direct {
                empty,
                start: None,
                combine,
            }
            .run(index, values, out, options)
        }
        Reduction::Prod => {
            let combine = |a: T, b: T| T::narrow(a.widen().times(b.widen()));
            let start = Some(T::narrow(T::Wide::ONE));
            Direct {
                empty,
                start,
                combine,
            }
            .run(index, values, out, options)
        }
        _ => None,
    }
}

fn positions<T: Value>(
    memory: &mut Memory,
    arg: Arg,
    index: &dyn Indices,
    values: &[T],
    out: &mut [i64],
    options: &Options,
) -> Result<Report, Error> {
    options.check_arg()?;
    let call = begin(index, values.len(), out, options)?;
    if const { T::BITS <= 32 } && u32::try_from(index.len()).is_ok() {
        call.apart(memory, Position::<T, u64>::new(arg), values, out)
    } else {
        call.apart(memory, Position::<T, u128>::new(arg), values, out)
    }
}

fn span<T: Value>(values: &[T]) -> Span {
    let (queue, whole) = (Queue::new(values.chunks(1 << 18)), Mutex::new(Span::EMPTY));
    parallel::fork(parallel::threads_for(values.len(), 1 << 18), &|_| {
        for values in &queue {
            let span = vectorized(
                #[inline(always)]
                || Span::of(values),
            );
            let mut whole = whole.lock().expect(NO_PANIC);
            *whole = whole.union(span);
        }
    });
    whole.into_inner().expect(NO_PANIC)
}

impl Options {
    #[inline]
    pub(crate) fn check_cpu(&self) -> Result<(), Error> {
        match self.strategy {
            Some(strategy) if !Strategy::CPU.contains(&strategy) => Err(Error::Strategy(strategy)),
            _ => Ok(()),
        }
    }
}
