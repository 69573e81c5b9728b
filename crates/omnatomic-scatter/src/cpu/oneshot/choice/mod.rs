//! Chooses a strategy: the one that a small cost model expects to finish first, among those whose
//! scratch fits.

mod model;
mod sample;
#[cfg(test)]
mod tests;

pub(super) use model::Choice;

use super::shape::Shape;
use super::window::Window;
use crate::Strategy;
use model::Model;
use sample::Sample;

/// The best choice, or `wanted` if it can be had. `None` if none fits the budget.
pub(super) fn choose(shape: Shape, window: &Window, wanted: Option<Strategy>) -> Option<Choice> {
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
    let model = Model {
        shape,
        sample,
        window,
    };
    let best = || {
        let serious = Strategy::CPU
            .iter()
            .filter(|&&s| by_data || s != Strategy::Runs);
        let choices = serious.filter_map(|&strategy| model.estimate(strategy, false));
        choices.min_by(|a, b| a.cost.total_cmp(&b.cost))
    };
    wanted
        .and_then(|strategy| model.estimate(strategy, true))
        .or_else(best)
}
