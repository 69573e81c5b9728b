//! A problem in two dimensions, with its outputs checked: what an engine executes.

use super::shapes;
use crate::reduction::{Filled, Passes};
use crate::view::{Indices, Rows};
use crate::{Dtype, Error, Initial, Operation, Options, Plan};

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

/// One result, in row-major order.
pub(crate) struct Output<'a> {
    pub(crate) passes: Passes,
    initial: Initial,
    fill: Option<Filled>,
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> Output<'a> {
    /// For `operation` on values of `dtype`, in a call that makes `all`.
    #[inline]
    pub(crate) fn new(
        operation: Operation,
        all: &[Operation],
        dtype: Dtype,
        options: &Options,
        bytes: &'a mut [u8],
    ) -> Result<Self, Error> {
        Ok(Self {
            passes: Passes::of(operation, all, dtype, options)?,
            initial: options.initial,
            fill: Filled::of(operation, all, dtype, options)?,
            bytes,
        })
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

    /// What the contents mean, once [`write_fill`](Self::write_fill) has been called.
    #[inline]
    pub(crate) fn initial(&self) -> Initial {
        self.fill.map_or(self.initial, |_| Filled::INITIAL)
    }

    /// Writes the fill, if there is one. An engine calls it when it has checked all that it can.
    #[inline]
    pub(crate) fn write_fill(&mut self) {
        if let Some(fill) = self.fill {
            fill.write(self.bytes);
        }
    }
}
