//! Typed calls that make and run plans.

#[cfg(feature = "gpu")]
use super::plan::Held;
use super::plan::{AsPlan, DevicePlan};
use super::problem::Problem;
use super::scatter::Scatter;
use super::view::{View, ViewMut};
use crate::problem::shapes;
use crate::{Arg, Element, Error, Index, Operation, Options, Plan, Reduction, Report};

/// Each of these is [`Scatter::plan`] of a problem that has no values yet.
impl DevicePlan {
    /// Item `i` goes to bin `index[i]`. The device sorts them.
    ///
    /// # Errors
    /// As for [`Plan::new`].
    pub fn new<'a>(
        scatter: &Scatter,
        index: impl Into<View<'a>>,
        bins: usize,
    ) -> Result<Self, Error> {
        Self::of_index(scatter, index.into(), bins, &Options::new())
    }

    /// Like [`new`](Self::new), but items whose index is `ignored` take no part.
    ///
    /// # Errors
    /// As for [`Plan::new`].
    pub fn ignoring<'a>(
        scatter: &Scatter,
        index: impl Into<View<'a>>,
        bins: usize,
        ignored: impl Index,
    ) -> Result<Self, Error> {
        Self::of_index(
            scatter,
            index.into(),
            bins,
            &Options::new().ignore_index(ignored),
        )
    }

    /// As [`Plan::from_offsets`].
    ///
    /// # Errors
    /// As for that.
    pub fn from_offsets<'a>(
        scatter: &Scatter,
        offsets: impl Into<View<'a>>,
        items: usize,
    ) -> Result<Self, Error> {
        scatter.plan(
            &Problem::by_offsets(offsets, View::rows(items)),
            &Options::new(),
        )
    }

    /// Copies a plan from the host, with its sources and weights.
    ///
    /// # Errors
    /// The device has no room.
    pub fn upload(scatter: &Scatter, plan: &Plan) -> Result<Self, Error> {
        scatter.plan(
            &Problem::by_plan(plan, View::rows(plan.rows())),
            &Options::new(),
        )
    }

    /// As [`Plan::with_sources`].
    ///
    /// # Errors
    /// As for that.
    pub fn with_sources<'a>(
        &self,
        scatter: &Scatter,
        sources: impl Into<View<'a>>,
        rows: usize,
    ) -> Result<Self, Error> {
        let problem = Problem::by_plan(self, View::rows(rows)).sources(sources.into());
        scatter.plan(&problem, &Options::new())
    }

    /// As [`Plan::with_weights`], for weights of the shape `[items]` or `[items, heads]`.
    ///
    /// # Errors
    /// As for that.
    pub fn with_weights<'a>(
        &self,
        scatter: &Scatter,
        weights: impl Into<View<'a>>,
    ) -> Result<Self, Error> {
        let problem = Problem::by_plan(self, View::rows(self.rows())).weights(weights.into());
        scatter.plan(&problem, &Options::new())
    }

    /// As [`Plan::transposed`].
    ///
    /// # Errors
    /// As for that.
    pub fn transposed(&self, scatter: &Scatter) -> Result<Self, Error> {
        #[cfg(feature = "gpu")]
        if let (Held::Gpu(plan), Some(gpu)) = (&self.0, &scatter.gpu)
            && plan.is_on(gpu.device())
        {
            return plan.transposed(gpu).map(|plan| Self(Held::Gpu(plan)));
        }
        Self::upload(scatter, &self.as_plan().0.on_host()?.transposed()?)
    }

    fn of_index(
        scatter: &Scatter,
        index: View,
        bins: usize,
        options: &Options,
    ) -> Result<Self, Error> {
        let items = shapes::length("the index", index.shape())?;
        scatter.plan(&Problem::by_index(index, bins, View::rows(items)), options)
    }
}

/// Runs on the CPU, on slices whose rows have [`Options::width`] values. [`Problem::by_plan`] takes any
/// array and device, and makes several results at once. Any error comes before anything is written.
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
    pub fn reduce_weighted<T: Element>(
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
            Some(View::new(
                weights,
                &[self.weight_rows(weights, heads)?.len(), heads],
            )?),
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
    pub fn softmax<T: Element>(
        &self,
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Result<Report, Error> {
        self.slices(Operation::Softmax, values, None, out, options)
    }

    /// As [`Scatter::dot`].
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
        Scatter::new().dot(self, by_bin, by_row, out)
    }

    fn slices<T: Element, O: Element>(
        &self,
        operation: Operation,
        values: &[T],
        weights: Option<View>,
        out: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        let width = options.width;
        let rows = if operation.is_per_item() {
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
        let mut problem = Problem::by_plan(self, View::new(values, &[self.rows(), width])?);
        problem.0.weights = weights;
        let out = ViewMut::new(out, &[rows, width])?;
        Scatter::new().run(&problem, &mut [(operation, out)], options)
    }
}
