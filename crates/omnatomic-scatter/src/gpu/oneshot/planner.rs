//! The host's part in choosing a strategy.
//!
//! Atomics on different addresses run in parallel, and those on one address in turn. So the plain
//! atomic is right until addresses repeat, and each other strategy removes one kind of repetition. The
//! host knows only the sizes. What depends on the indices is left to a *survey*: a kernel that samples
//! them, and holds what it counts against thresholds from here.

use super::tuning::Tuning;
use crate::Strategy;
use omnatomic_scatter_kernels::{IndexRule, SAMPLE, Survey, choice};

/// A retry loop on a busy cell costs far more than an instruction, so its thresholds are this many
/// times lower.
const RETRY_FACTOR: u32 = 4;

/// A tile that holds every cell pays for its flush once each cell gets this many values.
const VALUES_FOR_A_CELL: usize = 8;

/// The sizes of one pass over the input.
#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub(crate) values: usize,
    /// Those that it is likely to touch, at most.
    pub(crate) cells: usize,
    /// Those that its tile holds.
    pub(crate) tile_cells: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Planner {
    pub(crate) forced: Option<Strategy>,
    pub(crate) tuning: Tuning,
    /// Whether this device updates the call's cells with a retry loop.
    pub(crate) retries: bool,
}

impl Planner {
    /// Whether a call of so many values starts with a survey.
    pub(crate) fn surveys(self, values: usize) -> bool {
        matches!(self.forced, None | Some(Strategy::Tiles))
            && values >= (self.tuning.least_values / self.factor()).max(1) as usize
    }

    /// The parameters of the survey of `len` indices.
    pub(crate) fn survey(self, index: IndexRule, len: usize) -> Survey {
        let count = |percent: u32| (percent.saturating_mul(SAMPLE) / 100 / self.factor()).max(1);
        Survey {
            index,
            len: len as u32,
            repeats: count(self.tuning.repeat_percent),
            busy: count(self.tuning.busy_percent),
            hottest: count(self.tuning.hottest_percent),
        }
    }

    /// The bits of [`choice`] that the host sets.
    pub(crate) fn choose(self, workload: Workload) -> u32 {
        let surveys = self.surveys(workload.values);
        let surveyed = if surveys { choice::SURVEYED } else { 0 };
        let fits = workload.cells <= workload.tile_cells.min(workload.values / VALUES_FOR_A_CELL);
        match self.forced {
            Some(Strategy::Subgroup) => choice::COMBINE,
            Some(Strategy::Tiles) => choice::TILE | choice::EVERY_BIN | surveyed,
            None if surveys && fits => choice::TILE | choice::EVERY_BIN | surveyed,
            Some(_) | None => surveyed,
        }
    }

    fn factor(self) -> u32 {
        if self.retries { RETRY_FACTOR } else { 1 }
    }
}
