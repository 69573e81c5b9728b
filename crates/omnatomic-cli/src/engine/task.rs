//! One scatter of arrays in memory.

use crate::array::Array;
use omnatomic_scatter::{Operation, Options, Problem};

#[derive(Clone, Copy)]
pub(crate) enum Bins<'a> {
    Index { index: &'a Array, count: usize },
    Offsets(&'a Array),
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(crate) operation: Operation,
    pub(crate) bins: Bins<'a>,
    pub(crate) values: &'a Array,
    pub(crate) sources: Option<&'a Array>,
    pub(crate) weights: Option<&'a Array>,
    pub(crate) dim: usize,
    /// Whether to make a plan first, outside the timed runs.
    pub(crate) planned: bool,
    pub(crate) options: Options,
}

impl<'a> Task<'a> {
    /// Rows of `values` into `count` bins, and no more.
    pub(crate) fn plain(
        operation: impl Into<Operation>,
        index: &'a Array,
        count: usize,
        values: &'a Array,
    ) -> Self {
        Self {
            operation: operation.into(),
            bins: Bins::Index { index, count },
            values,
            sources: None,
            weights: None,
            dim: 0,
            planned: false,
            options: Options::new(),
        }
    }

    pub(crate) fn problem(&self) -> Problem<'a> {
        let mut problem = match self.bins {
            Bins::Index { index, count } => {
                Problem::by_index(index.view(), count, self.values.view())
            }
            Bins::Offsets(offsets) => Problem::by_offsets(offsets.view(), self.values.view()),
        };
        if let Some(sources) = self.sources {
            problem = problem.sources(sources.view());
        }
        if let Some(weights) = self.weights {
            problem = problem.weights(weights.view());
        }
        problem.dim(self.dim)
    }
}
