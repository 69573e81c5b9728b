//! A problem whose arrays are in the host's memory, and its plan.

use crate::array::{Rows, Strided};
use crate::problem::Description;
use crate::problem::shapes::{self, Grouping, NEEDS_A_VECTOR};
use crate::runtime::memory::Buffer;
use crate::{Error, Options, Plan};

pub(crate) type HostProblem<'a> = Description<Strided<'a>, &'a Plan>;

impl<'a> HostProblem<'a> {
    /// A plan of the bins, sources and weights.
    pub(crate) fn plan(&self, options: &Options) -> Result<Plan, Error> {
        let plan = self.unweighted_plan(options, false)?;
        match self.weight_rows(&mut Buffer::default())? {
            Some(weights) => plan.with_any_weights(weights),
            None => Ok(plan),
        }
    }

    /// `by_item` is as for [`Plan::of_index_for`].
    pub(super) fn unweighted_plan(&self, options: &Options, by_item: bool) -> Result<Plan, Error> {
        let (items, copy) = (self.shapes().items()?, &mut Buffer::default());
        let plan = match &self.grouping {
            Grouping::Index { index, bins } => {
                let index = self.along_dim(index)?.ok_or(NEEDS_A_VECTOR)?;
                let index = index.to_indices("the index", options.ignored, copy)?;
                Plan::of_index_for(&*index, *bins, by_item)?
            }
            Grouping::Offsets(offsets) => {
                Plan::of_offsets(&*offsets.to_indices("the offsets", None, copy)?, items)?
            }
            Grouping::Plan(plan) => (*plan).clone(),
        };
        plan.check_ignored(options.ignored)?;
        match &self.sources {
            Some(sources) => plan.with_any_sources(
                &*sources.to_indices("the sources", None, copy)?,
                self.shapes().rows()?,
            ),
            None => Ok(plan),
        }
    }

    /// The index with the values' shape.
    pub(super) fn broadcast(&self, index: &Strided<'a>) -> Result<Strided<'a>, Error> {
        let mismatch = || self.shapes().does_not_broadcast(index.shape());
        index.broadcast(self.values.shape()).ok_or_else(mismatch)
    }

    /// The index as a vector, unless it differs along another axis than `dim`.
    pub(super) fn along_dim(&self, index: &Strided<'a>) -> Result<Option<Strided<'a>>, Error> {
        if index.shape().len() == 1 {
            return Ok(Some(index.clone()));
        }
        // With sources, the values' length along `dim` is not the index's.
        if self.sources.is_some() {
            return Ok(None);
        }
        let index = self.broadcast(index)?;
        let mut others = (0..index.shape().len()).filter(|&axis| axis != self.dim);
        let is_vector = others.all(|axis| index.shape()[axis] > 0 && !index.varies_along(axis));
        Ok(is_vector.then(|| index.keep_axes(|axis| axis == self.dim)))
    }

    pub(super) fn weight_rows<'b>(
        &'b self,
        copy: &'b mut Buffer,
    ) -> Result<Option<Rows<'b>>, Error> {
        let (Some(weights), items) = (&self.weights, self.shapes().items()?) else {
            return Ok(None);
        };
        shapes::heads(weights.shape(), items)?;
        weights.to_rows(1, copy).map(Some)
    }
}
