//! Chooses a strategy: the one that a small cost model expects to finish first, among those whose
//! scratch fits.

mod model;
#[cfg(test)]
mod tests;

use super::indices::Window;
use super::machine::Caches;
use super::sample::Sample;
use super::strategy::partition::Layout;
use crate::Strategy;
use model::Planner;
use std::ops::Range;

/// What the planner knows before looking at the data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) items: usize,
    pub(super) rows: usize,
    pub(super) lanes: usize,
    pub(super) row_bytes: usize,
    /// The size of an item's values, before they become cells.
    pub(super) value_bytes: usize,
    /// Whether the cells are kept in scratch, not in the output.
    pub(super) apart: bool,
    /// Whether every row is written, even if no item names it.
    pub(super) sweeps: bool,
    pub(super) has_atomics: bool,
    /// Whether the kernel does better without an interleaved table.
    pub(super) skips_losers: bool,
    /// The scratch that may be used.
    pub(super) budget: usize,
    pub(super) threads: usize,
    pub(super) caches: Caches,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) strategy: Strategy,
    pub(super) method: Method,
    pub(super) threads: usize,
    pub(super) bytes: usize,
    cost: f64,
}

#[derive(Debug)]
pub(super) enum Method {
    Copies {
        interleaved: bool,
    },
    Owners {
        cuts: Vec<usize>,
        homes: Option<Homes>,
    },
    Partition(Layout),
    Atomics,
}

/// Which stretch of ordered input goes with which range of rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Homes {
    descending: bool,
}

impl Homes {
    pub(super) fn stretch(self, thread: usize, threads: usize, items: usize) -> Range<usize> {
        let nth = if self.descending {
            threads - 1 - thread
        } else {
            thread
        };
        let bound = |nth: usize| (items as u128 * nth as u128 / threads as u128) as usize;
        bound(nth)..bound(nth + 1)
    }
}

/// The best plan, or `wanted` if it can be had. `None` if no plan fits the budget.
pub(super) fn choose(shape: Shape, window: &Window, wanted: Option<Strategy>) -> Option<Plan> {
    let by_data = match wanted {
        None => {
            shape.table_bytes() > shape.caches.l2 / 4
                && (shape.threads > 1 || shape.table_bytes() > shape.caches.l3 / 2)
        }
        Some(strategy) => matches!(strategy, Strategy::Ownership | Strategy::Runs),
    };
    // Whether to interleave a small table is worth a look only beside much work.
    let sample = if by_data || (wanted.is_none() && shape.items >= 1 << 22) {
        let work = shape.items.saturating_mul(shape.row_bytes.div_ceil(16));
        let size = (work >> 12).clamp(
            32,
            if by_data {
                1024.max(32 * shape.threads)
            } else {
                256
            },
        );
        Sample::take(
            window,
            size,
            (shape.caches.l1 / shape.row_bytes).min(shape.rows / 64),
        )
    } else {
        Sample::UNIFORM
    };
    let planner = Planner {
        shape,
        sample,
        window,
    };
    let best = || {
        let serious = Strategy::CPU
            .iter()
            .filter(|&&s| by_data || s != Strategy::Runs);
        let plans = serious.filter_map(|&strategy| planner.plan(strategy, false));
        plans.min_by(|a, b| a.cost.total_cmp(&b.cost))
    };
    wanted
        .and_then(|strategy| planner.plan(strategy, true))
        .or_else(best)
}

impl Shape {
    pub(super) fn table_bytes(&self) -> usize {
        self.rows.saturating_mul(self.row_bytes)
    }
}
