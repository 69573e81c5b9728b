//! Typed calls with one result, whose items are the rows of the values.

use super::nulls::{self, LEFT_OUT};
use super::on_cpu::Input;
use super::problem::Problem;
use super::scatter::Scatter;
use super::view::{AsView, AsViewMut, View, ViewMut};
use crate::array::{ByAxis, IndexSlice, Indices, Rows, elements};
use crate::cpu::flat::{Bins, Flat};
use crate::cpu::oneshot;
use crate::dtype::output_bytes;
use crate::problem::{Waiting, shapes};
use crate::reduce::{Asked, Custom};
use crate::{Arg, Dtype, Element, Error, Index, Operation, Options, Reduction, Report};

impl Scatter {
    /// Reduces the values of each bin into `out`.
    ///
    /// Item `i` is `index[i]` and row `i` of `values`. Bin `b` is row `b` of `out`, whose length therefore
    /// sets the number of bins. An array of one axis is cut into rows of [`Options::width`]. For an index
    /// that is used again and again, make a [`Plan`](crate::Plan).
    ///
    /// # Errors
    /// As for [`run`](Self::run). A sum or product of integers that does not fit `T` is one.
    #[inline]
    pub fn reduce<I: Index, T: Element>(
        &mut self,
        reduction: Reduction,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = T> + ?Sized),
        options: &Options,
    ) -> Result<Report, Error> {
        self.rows(
            reduction.into(),
            index,
            values,
            out,
            options,
            Waiting::Allowed,
        )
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
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = O> + ?Sized),
        options: &Options,
    ) -> Result<Report, Error> {
        self.rows(
            reduction.into(),
            index,
            values,
            out,
            options,
            Waiting::Allowed,
        )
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
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = i64> + ?Sized),
        options: &Options,
    ) -> Result<Report, Error> {
        self.rows(arg.into(), index, values, out, options, Waiting::Allowed)
    }

    /// Reduces with your own operator, which must be associative and commutative and leave a value
    /// unchanged when combined with `identity`. Without an initial value, a bin that receives
    /// nothing holds `identity`. The operator is host code, so this runs on the CPU whatever the device.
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
        oneshot::fold(&mut self.cpu.memory, &custom, &index, values, out, options)
    }

    #[inline]
    pub(super) fn rows<I: Index, T: Element, O: Element>(
        &mut self,
        operation: Operation,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = O> + ?Sized),
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        if self.is_on_cpu()
            && options.width > 0
            && let Some(index) = index.as_plain()
            && let Some(values) = values.as_plain()
            && let Some(out) = out.as_plain_mut()
        {
            return self.slices(operation, index, values, out, options);
        }
        let rows = Matrices::new(
            index.as_view(),
            values.as_view(),
            out.as_view_mut(),
            options,
        )?;
        if size_of::<I>() <= size_of::<u64>() {
            return rows.run(self, operation, options, waiting);
        }
        // No dtype is so wide. A GPU reads such an index of its own, and any other is narrowed first.
        #[cfg(feature = "gpu")]
        let mut rows = rows;
        #[cfg(feature = "gpu")]
        if let (Some(gpu), super::view::Place::Device(index)) = (&self.gpu, &mut rows.index.place)
            && index.is_on(gpu.device())
        {
            index.read_as_wide_indices(I::with_value(-1).is_some());
            return rows.run(self, operation, options, waiting);
        }
        let wide = Input::of(&rows.index)?.lend().to_buffer()?;
        let wide = IndexSlice::<I>::new(wide.as_ref(), options.ignored);
        let index = nulls::narrowed(&wide, rows.out.shape()[0], None, |_| false)?;
        let index = View::from(&index);
        let rows = Matrices {
            index,
            values: rows.values,
            out: rows.out,
        };
        rows.run(self, operation, &options.ignore_index(LEFT_OUT), waiting)
    }

    /// Slices are flat already. Going straight to the engine keeps a call on a few items as fast as a loop.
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
        let asked = Asked {
            operations: &[operation],
            values: Dtype::of::<T>(),
            weighted: false,
            options,
        };
        let output = asked.output(operation, Dtype::of::<O>(), output_bytes(out))?;
        let flat = Flat {
            values: Rows::new(values, [index.len(), options.width]),
            bins: Bins::Index {
                index: &IndexSlice::new(index, options.ignored),
                count,
            },
            weights: None,
        };
        flat.run(&mut self.cpu, &mut [output], options)
    }
}

/// A call's arrays, with a row for each item and for each bin.
struct Matrices<'a, 'b> {
    index: View<'a>,
    values: View<'a>,
    out: ViewMut<'b>,
}

impl<'a, 'b> Matrices<'a, 'b> {
    fn new(
        mut index: View<'a>,
        mut values: View<'a>,
        mut out: ViewMut<'b>,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut items = shapes::length("the index", index.shape())?;
        let row = ByAxis::from_slice(match (values.shape(), out.shape()) {
            ([], _) | (_, []) => {
                return Err(Error::Unsupported(
                    "the values and the output must have a first axis",
                ));
            }
            ([_], [_]) if options.width != 1 => std::slice::from_ref(&options.width),
            ([_], [_, row @ ..]) | ([_, row @ ..], _) => row,
        });
        let flat_len = if let &[len] = out.shape() { len } else { 0 };
        let options = options.width(elements(&row));
        let bins = options.bins(items, elements(values.shape()), flat_len)?;
        if options.width == 0 && out.shape().len() == 1 {
            // Nothing says how many bins there are, to check the index by.
            items = 0;
            index = index.emptied();
            values = values.emptied();
        }
        if values.shape().len() == 1 {
            let dtype = values.dtype();
            values = values.reshaped(dtype, &[&[items], &row[..]].concat())?;
        }
        if out.shape().len() == 1 {
            let dtype = out.dtype();
            out = out.reshaped(dtype, &[&[bins], &row[..]].concat())?;
        }
        Ok(Self { index, values, out })
    }

    fn run(
        self,
        scatter: &mut Scatter,
        operation: Operation,
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let problem = Problem::by_index(self.index, self.out.shape()[0], self.values);
        scatter.call(&problem, &mut [(operation, self.out)], options, waiting)
    }
}
