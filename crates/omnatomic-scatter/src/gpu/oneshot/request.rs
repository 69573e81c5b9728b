//! A goal that atomics reach, with its index.

use super::cell_kernels::CellKernels;
use crate::gpu::goal::Goal;
use crate::gpu::operand::Operand;
use crate::gpu::queue::Queue;
use crate::reduce::{Combine, Passes};
use crate::{Error, Strategy};
use omnatomic_scatter_kernels::IndexRule;

/// Kernels count in 32 bits, and keep the top number for "none".
const MAX_ROWS: usize = u32::MAX as usize - 1;
const MAX_WIDTH: usize = 1 << 30;

#[derive(Clone, Copy)]
pub(in crate::gpu) struct Indexed<'a> {
    pub(in crate::gpu) index: &'a Operand<'a>,
    pub(in crate::gpu) bins: usize,
    /// The values have this many slices, each with a row for every item.
    pub(in crate::gpu) slices: usize,
    pub(in crate::gpu) ignored: Option<i128>,
}

pub(in crate::gpu) struct Request<'a> {
    goal: &'a Goal<'a>,
    pub(in crate::gpu) index: &'a Operand<'a>,
    /// Of one slice.
    pub(in crate::gpu) bins: usize,
    pub(in crate::gpu) slices: usize,
}

impl<'a> Request<'a> {
    pub(in crate::gpu) fn new(goal: &'a Goal<'a>, indexed: Indexed<'a>) -> Result<Self, Error> {
        let Indexed { index, bins, .. } = indexed;
        // With nothing to make, the index is still checked, once.
        let slices = if goal.output.len == 0 {
            1
        } else {
            indexed.slices
        };
        if index.len.max(bins).saturating_mul(slices) > MAX_ROWS || goal.options.width > MAX_WIDTH {
            Err(Error::Unsupported(
                "a GPU takes at most 2^32 - 2 items and bins, and 2^30 columns",
            ))
        } else {
            Ok(Self {
                goal,
                index,
                bins,
                slices,
            })
        }
    }

    pub(in crate::gpu) fn index_rule(&self) -> IndexRule {
        self.index.rule(self.bins, self.options.ignored)
    }
}

impl<'a> std::ops::Deref for Request<'a> {
    type Target = Goal<'a>;

    fn deref(&self) -> &Goal<'a> {
        self.goal
    }
}

impl Goal<'_> {
    /// Whether atomics cannot make it, or are not to.
    pub(in crate::gpu) fn needs_plan(&self, queue: Queue<'_>) -> Result<bool, Error> {
        if self.options.strategy == Some(Strategy::Planned)
            || !self.passes.suit_atomics()
            || self.skips_nan
        {
            return Ok(true);
        }
        Ok(match self.passes {
            Passes::Values(Combine::Product) if !self.wide.is_float() => {
                !CellKernels::MULTIPLY_U64.runs_on(queue)?
            }
            Passes::Values(_) | Passes::Positions(_) | Passes::Softmax => {
                self.dtype != self.dtype.real()
            }
            Passes::Ends(_) | Passes::Count => false,
            Passes::Numbers(_) | Passes::CountNumbers => true,
        })
    }
}
