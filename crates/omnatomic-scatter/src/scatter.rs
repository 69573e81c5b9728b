//! The ways into the CPU engines: thin, and the only code that is generic over the caller's types.

use crate::cpu::{Cpu, planned, tables};
use crate::dtype::output_bytes;
use crate::problem::{Asked, Bins, Flat, Output, check_dot};
use crate::reduction::Custom;
use crate::runtime::memory::Buffer;
use crate::view::{IndexSlice, Indices, Rows};
use crate::{
    Arg, Dtype, Element, Error, Index, Operation, Options, Plan, Problem, Reduction, Report, Value,
    View, ViewMut,
};
use std::fmt;

/// Reduces slices on the CPU, and keeps its scratch memory from one call to the next.
///
/// Item `i` is `index[i]` and row `i` of `values`; bin `b` is row `b` of `out`, whose length
/// therefore sets the number of bins. Work runs in the current rayon pool. Nothing but memory is
/// carried between calls, and dropping the `Scatter` frees it. For an index that is used again and
/// again, make a [`Plan`].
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
    pub(crate) cpu: Cpu,
}

impl Scatter {
    /// Allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reduces the values of each bin into `out`.
    ///
    /// # Errors
    /// A bad index, lengths that disagree, options that cannot be met, or a sum or product of
    /// integers that does not fit `T`. `out` is then as it was.
    #[inline]
    pub fn reduce<I: Index, T: Element>(
        &mut self,
        reduction: Reduction,
        index: &[I],
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(reduction.into(), index, values, out, options)
    }

    /// Like [`reduce`](Self::reduce), into a wider type: one that [holds](Dtype::holds) `T`.
    ///
    /// ```
    /// use omnatomic_scatter::{Options, Reduction, Scatter};
    ///
    /// let (index, bytes) = ([0, 0, 1], [200_u8, 101, 7]);
    /// let (mut sums, mut means) = ([0_u32; 2], [0.0_f64; 2]);
    /// let mut scatter = Scatter::new();
    /// scatter.reduce_widening(Reduction::Sum, &index, &bytes, &mut sums, &Options::new())?;
    /// scatter.reduce_widening(Reduction::Mean, &index, &bytes, &mut means, &Options::new())?;
    /// assert_eq!((sums, means), ([301, 7], [150.5, 7.0]));
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce); or `O` does not hold `T`.
    #[inline]
    pub fn reduce_widening<I: Index, T: Element, O: Element>(
        &mut self,
        reduction: Reduction,
        index: &[I],
        values: &[T],
        out: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(reduction.into(), index, values, out, options)
    }

    /// Finds, for each bin and column, the position of the item with the least or greatest value.
    /// A bin that receives nothing holds -1, or keeps its value under
    /// [`Initial::Exclude`](crate::Initial::Exclude).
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
    /// As for [`reduce`](Self::reduce). [`Initial::Include`](crate::Initial::Include) is refused.
    #[inline]
    pub fn arg<I: Index, T: Element>(
        &mut self,
        arg: Arg,
        index: &[I],
        values: &[T],
        out: &mut [i64],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(arg.into(), index, values, out, options)
    }

    /// Makes any results of any [`Problem`], in one pass over its values. Each output has the
    /// operation's [shape](Problem::shape), and a [dtype that suits it](Operation::check_dtype).
    ///
    /// # Errors
    /// A bad index, source or offset, shapes or dtypes that disagree, options that cannot be met, or
    /// a result that does not fit. Every output is then as it was.
    pub fn run(
        &mut self,
        problem: &Problem,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        problem.run(&mut self.cpu, outputs, options)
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
        options.check_custom()?;
        let bins = options.bins(index.len(), values.len(), out.len())?;
        if options.width == 0 {
            return Ok(Report::DIRECT);
        }
        let (custom, index) = (
            Custom { identity, combine },
            IndexSlice::new(index, options.ignored),
        );
        if size_of::<T>() == 0 {
            return <dyn Indices>::check(&index, bins).map(|()| Report::DIRECT);
        }
        tables::fold(&mut self.cpu.memory, &custom, &index, values, out, options)
    }

    #[inline]
    fn slices<I: Index, T: Element, O: Element>(
        &mut self,
        operation: Operation,
        index: &[I],
        values: &[T],
        out: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        let count = options.bins(index.len(), values.len(), out.len())?;
        let output = output::<T, O>(operation, false, out, options)?;
        if options.width == 0 {
            // Nothing says how many bins there are, to check the index by.
            return Ok(Report::DIRECT);
        }
        let values = Rows::new(values, [index.len(), options.width]);
        let bins = Bins::Index {
            index: &IndexSlice::new(index, options.ignored),
            count,
        };
        let flat = Flat {
            bins,
            values,
            weights: None,
        };
        flat.run(&mut self.cpu, &mut [output], options)
    }
}

/// A slice as the only output of a call on values of `T`.
#[inline]
fn output<'a, T: Element, O: Element>(
    operation: Operation,
    weighted: bool,
    out: &'a mut [O],
    options: &Options,
) -> Result<Output<'a>, Error> {
    let asked = Asked {
        operations: &[operation],
        values: Dtype::of::<T>(),
        weighted,
        options,
    };
    asked.output(operation, Dtype::of::<O>(), output_bytes(out))
}

impl fmt::Debug for Scatter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scatter").finish_non_exhaustive()
    }
}

/// Runs on slices, whose rows have [`Options::width`] values. [`Problem::by_plan`] takes any array,
/// and makes several results at once. Any error comes before anything is written.
impl Plan {
    /// Reduces the values of each bin into `out`. They have [`rows`](Self::rows) rows.
    ///
    /// # Errors
    /// Lengths that disagree, options that cannot be met, or a result that does not fit `T`.
    pub fn reduce<T: Element>(
        &self,
        reduction: Reduction,
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(reduction.into(), values, None, out, options)
    }

    /// As [`Scatter::reduce_widening`].
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce); or `O` does not hold `T`.
    pub fn reduce_widening<T: Element, O: Element>(
        &self,
        reduction: Reduction,
        values: &[T],
        out: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(reduction.into(), values, None, out, options)
    }

    /// Like [`reduce`](Self::reduce), with weights for this call: the same number for each item, as
    /// in [`with_weights`](Self::with_weights).
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce); or the plan has weights of its own.
    pub fn reduce_weighted<T: Value>(
        &self,
        reduction: Reduction,
        values: &[T],
        weights: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        let heads = weights.len().checked_div(self.items()).unwrap_or(1);
        self.slices(
            reduction.into(),
            values,
            Some(self.weight_rows(weights, heads)?),
            out,
            options,
        )
    }

    /// As [`Scatter::arg`].
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn arg<T: Element>(
        &self,
        arg: Arg,
        values: &[T],
        out: &mut [i64],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(arg.into(), values, None, out, options)
    }

    /// The [softmax](Operation::Softmax) of floats within each bin. `out` has a row for each item.
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn softmax<T: Value>(
        &self,
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(Operation::Softmax, values, None, out, options)
    }

    /// For each item, the dot product of its bin's row of `by_bin` and its own row of `by_row`: the
    /// gradient of its weight. The plan's weights take no part, and an item that takes none gets 0.
    ///
    /// The inputs are floats with [`bins`](Self::bins) and [`rows`](Self::rows) along their first
    /// axis, and agree in the others. `out` is `[items]` or `[items, heads]`.
    ///
    /// ```
    /// use omnatomic_scatter::{Plan, View, ViewMut};
    ///
    /// let edges = Plan::new(&[1, 0], 2)?.with_sources(&[0, 0], 1)?;
    /// let (by_bin, by_row, mut out) = ([1.0, 2.0, 3.0, 4.0], [10.0, 1.0], [0.0; 2]);
    /// let (by_bin, by_row) = (View::new(&by_bin, &[2, 2])?, View::new(&by_row, &[1, 2])?);
    /// edges.dot(&by_bin, &by_row, &mut ViewMut::new(&mut out, &[2])?)?;
    /// assert_eq!(out, [34.0, 12.0]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// Shapes or dtypes that disagree.
    pub fn dot(&self, by_bin: &View, by_row: &View, out: &mut ViewMut) -> Result<Report, Error> {
        let heads = check_dot(self.extent(), by_bin.form(), by_row.form(), out.form())?;
        let [first, second] = &mut <[Buffer; 2]>::default();
        let (by_bin, by_row) = (by_bin.to_rows(1, first)?, by_row.to_rows(1, second)?);
        planned::dot(self, by_bin, by_row, heads, out.standard(0)?.bytes())
    }

    fn slices<T: Element, O: Element>(
        &self,
        operation: Operation,
        values: &[T],
        weights: Option<Rows>,
        out: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        let width = options.width;
        let rows = if operation == Operation::Softmax {
            self.items()
        } else {
            self.bins()
        };
        if self.rows().checked_mul(width) != Some(values.len()) {
            let expected = format!("{} rows of {width}", self.rows());
            return Err(Error::shape("the values", &[values.len()], expected));
        }
        if rows.checked_mul(width) != Some(out.len()) {
            return Err(Error::shape(
                "the output",
                &[out.len()],
                format_args!("{rows} rows of {width}"),
            ));
        }
        self.check_ignored(options.ignored)?;
        let weighted = weights.is_some() || self.weights().is_some();
        let output = output::<T, O>(operation, weighted, out, options)?;
        let flat = Flat {
            bins: Bins::Plan(self),
            values: Rows::new(values, [self.rows(), width]),
            weights,
        };
        flat.run(&mut Cpu::default(), &mut [output], options)
    }
}
