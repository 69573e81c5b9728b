//! The parts of a problem. The front door and each engine fill them with their own arrays and plans.

use super::shapes::{Grouping, Planned, Shapes};
use crate::Error;
use crate::array::Formed;

/// A problem of arrays `A`, and perhaps a plan `P`.
#[derive(Clone, Debug)]
pub(crate) struct Description<A, P> {
    pub(crate) grouping: Grouping<A, P>,
    pub(crate) values: A,
    /// The axis along which the items lie.
    pub(crate) dim: usize,
    pub(crate) sources: Option<A>,
    pub(crate) weights: Option<A>,
}

/// What an array is to its problem.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Index,
    Values,
    Other,
}

/// Whether the caller is going to wait for the call anyway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiting {
    Allowed,
    Forbidden,
}

impl<A, P> Description<A, P> {
    pub(crate) fn new(grouping: Grouping<A, P>, values: A) -> Self {
        Self {
            grouping,
            values,
            dim: 0,
            sources: None,
            weights: None,
        }
    }

    /// The same problem, of other arrays and another plan.
    pub(crate) fn map<'a, B, Q>(
        &'a self,
        array: impl Fn(&'a A, Role) -> Result<B, Error>,
        plan: impl FnOnce(&'a P) -> Result<Q, Error>,
    ) -> Result<Description<B, Q>, Error> {
        let optional = |given: &'a Option<A>| {
            given
                .as_ref()
                .map(|given| array(given, Role::Other))
                .transpose()
        };
        Ok(Description {
            grouping: match &self.grouping {
                Grouping::Index { index, bins } => Grouping::Index {
                    index: array(index, Role::Index)?,
                    bins: *bins,
                },
                Grouping::Offsets(offsets) => Grouping::Offsets(array(offsets, Role::Other)?),
                Grouping::Plan(given) => Grouping::Plan(plan(given)?),
            },
            values: array(&self.values, Role::Values)?,
            dim: self.dim,
            sources: optional(&self.sources)?,
            weights: optional(&self.weights)?,
        })
    }
}

impl<A: Formed, P: Planned> Description<A, P> {
    pub(crate) fn shapes(&self) -> Shapes<'_> {
        Shapes {
            grouping: match &self.grouping {
                Grouping::Index { index, bins } => Grouping::Index {
                    index: index.form().shape,
                    bins: *bins,
                },
                Grouping::Offsets(offsets) => Grouping::Offsets(offsets.form().shape),
                Grouping::Plan(plan) => Grouping::Plan(plan.extent()),
            },
            values: self.values.form(),
            dim: self.dim,
            sources: self.sources.as_ref().map(|sources| sources.form().shape),
        }
    }

    /// Whether the call or its plan has weights.
    pub(crate) fn is_weighted(&self) -> bool {
        self.weights.is_some()
            || matches!(&self.grouping, Grouping::Plan(plan) if plan.extent().has_weights)
    }
}
