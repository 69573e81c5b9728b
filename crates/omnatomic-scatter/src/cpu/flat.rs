//! A problem in two dimensions, with its outputs checked: what an engine executes.

use crate::array::{Indices, Rows};
use crate::problem::shapes;
use crate::reduce::{Asked, Combine, Dtypes, Filled, Passes};
use crate::{Dtype, Error, Initial, Operation, Plan};

/// Which items go to which bin.
#[derive(Clone, Copy)]
pub(crate) enum Bins<'a> {
    Index {
        index: &'a dyn Indices,
        count: usize,
    },
    Plan(&'a Plan),
}

/// The lengths of its parts, and of its outputs, agree.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a> {
    pub(crate) bins: Bins<'a>,
    pub(crate) values: Rows<'a>,
    /// A row for each item, with a column for each head.
    pub(crate) weights: Option<Rows<'a>>,
}

impl Flat<'_> {
    /// Checks that the weights, the call's or the plan's, suit the values.
    #[inline]
    pub(crate) fn check_weights(&self) -> Result<(), Error> {
        let (fixed, items) = match self.bins {
            Bins::Index { index, .. } => (None, index.len()),
            Bins::Plan(plan) => (plan.weights(), plan.items()),
        };
        shapes::one_of(self.weights, fixed)?.map_or(Ok(()), |weights| {
            let (values, shape) = (self.values, [items, weights.width()]);
            shapes::check_weights(weights.dtype(), shape, values.dtype(), values.width())
        })
    }
}

impl Asked<'_> {
    /// Checks one of the operations, and its output of `dtype`.
    #[inline]
    pub(crate) fn output<'a>(
        &self,
        operation: Operation,
        dtype: Dtype,
        bytes: &'a mut [u8],
    ) -> Result<Output<'a>, Error> {
        let work = self.work(operation, dtype)?;
        Ok(Output {
            passes: work.passes,
            dtypes: work.dtypes,
            initial: self.options.initial,
            fill: work.fill.map(|fill| fill.widened(work.dtypes.made)),
            bytes,
        })
    }
}

/// One result, in row-major order.
pub(crate) struct Output<'a> {
    pub(crate) passes: Passes,
    pub(crate) dtypes: Dtypes,
    pub(super) initial: Initial,
    /// Of the dtype that the engine makes.
    pub(crate) fill: Option<Filled>,
    pub(crate) bytes: &'a mut [u8],
}

impl Output<'_> {
    /// The dtype that an engine reads real values as.
    #[inline]
    pub(crate) fn read(&self) -> Dtype {
        self.dtypes.read.real()
    }

    /// Whether it is the `F64` mean of integers.
    #[inline]
    pub(crate) fn is_fractional_mean(&self) -> bool {
        self.passes == Passes::Values(Combine::Mean) && self.dtypes.read != self.dtypes.made
    }

    /// Takes `some` of its `parts` equal parts off the front.
    pub(crate) fn split(&mut self, some: usize, parts: usize) -> Self {
        let len = self.bytes.len() / parts * some;
        let bytes = self
            .bytes
            .split_off_mut(..len)
            .expect("a part is no longer than the whole");
        Self { bytes, ..*self }
    }

    /// What the contents mean, once the fill has been written.
    #[inline]
    pub(crate) fn initial(&self) -> Initial {
        self.fill.map_or(self.initial, |_| Filled::INITIAL)
    }
}
