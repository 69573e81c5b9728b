//! A problem in two dimensions, with its outputs checked: what an engine executes.

use super::shapes;
use crate::reduction::{Combine, Dtypes, Filled, Passes};
use crate::view::{Indices, Rows};
use crate::{Dtype, Error, Initial, Operation, Options, Plan, Report};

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

/// What executes flat problems, into outputs of the dtypes that it makes. After an error they are as
/// they were. Slices that run side by side get a new engine each.
pub(crate) trait Engine: Default {
    fn execute(
        &mut self,
        flat: Flat,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error>;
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

/// What the outputs of one call have in common.
pub(crate) struct Asked<'a> {
    pub(crate) operations: &'a [Operation],
    pub(crate) values: Dtype,
    pub(crate) weighted: bool,
    pub(crate) options: &'a Options,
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
        let Self {
            operations,
            values,
            weighted,
            options,
        } = *self;
        let of_values = Passes::of(operation, operations, values, options)?;
        let dtypes = Dtypes::of(operation, values, dtype, weighted, options)?;
        let fill = match Filled::of(operation, operations, dtype, options)? {
            Some(_) => Filled::of(operation, operations, dtypes.made, options)?,
            None => Filled::implied(of_values, values, dtypes.made, options),
        };
        Ok(Output {
            passes: match dtypes.read == values {
                true => of_values,
                false => Passes::of(operation, operations, dtypes.read, options)?,
            },
            dtypes,
            initial: options.initial,
            fill,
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
        self.passes == Passes::Values(Combine::IntegerMean) && self.dtypes.made == Dtype::F64
    }

    /// Takes the first of `parts` equal parts off the front.
    pub(crate) fn split(&mut self, parts: usize) -> Self {
        let len = self.bytes.len() / parts;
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
