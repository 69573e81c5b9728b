//! How bins are cut into work of equal size, with no table of it.
//!
//! A bin is cut at each multiple of a segment from its own start, into a *head* and *tails*. The slots
//! are also cut evenly into *windows* of that length. At most one tail starts in a window, and it
//! belongs to the bin of the window's first slot. So the first launch has a task for each window and
//! for each bin. A short bin is then finished, and each segment of a long one leaves a partial result.
//!
//! Later launches merge the tails in a tree, each into the place of its first. The merge that takes
//! all that are left of a bin's tails adds its head, and finishes it.

use super::{Cut, FAN_IN};
use crate::NONE;

/// What one invocation folds or merges.
#[derive(Clone, Copy)]
pub(super) struct Task {
    /// [`NONE`] if there is nothing to do.
    pub(super) bin: u32,
    /// Counted over all slices.
    pub(super) column: u32,
    /// The items of the whole bin.
    pub(super) count: u32,
    /// The first slot, or the first partial result.
    pub(super) start: u32,
    pub(super) end: u32,
    /// The distance between partial results.
    pub(super) step: u32,
    /// The partial result of the bin's head, which comes first; or [`NONE`].
    pub(super) head: u32,
    /// The partial result to write, or [`NONE`] to finish the bin.
    pub(super) partial: u32,
}

impl Cut {
    /// The tasks of one stride, which one launch or several take.
    #[inline(always)]
    pub fn tasks(&self) -> u32 {
        let bins = if self.stride == 0 { self.bins } else { 0 };
        (self.windows + bins) * self.columns
    }

    /// The `n`th task. Neighbours take neighbouring columns, so a warp reads a row at once.
    #[inline(always)]
    pub(super) fn task(&self, n: u32, offsets: &[u32], bins: &[u32], order: &[u32]) -> Task {
        let (unit, column) = (n / self.columns, n % self.columns);
        let in_window = unit < self.windows;
        let mut task = Task {
            bin: NONE,
            column: self.first_column + column,
            count: 0,
            start: 0,
            end: 0,
            step: 1,
            head: NONE,
            partial: NONE,
        };
        let bin = if in_window {
            bins[order[(unit * self.segment) as usize] as usize]
        } else {
            unit - self.windows
        };
        if bin == NONE {
            return task;
        }
        let (first, end) = (offsets[bin as usize], offsets[bin as usize + 1]);
        let first_window = first / self.segment;
        let head = (self.windows + first_window) * self.columns + column;
        let nth = if in_window { unit - first_window } else { 0 };
        task.count = end - first;
        task.start = first + nth * self.segment;
        if in_window && (nth == 0 || task.start >= end) {
            return task;
        }
        if self.stride == 0 {
            task.end = end.min(task.start + self.segment);
            if task.count > self.segment {
                task.partial = if in_window { n } else { head };
            }
        } else {
            let (tails, span) = ((task.count - 1) / self.segment, self.stride * FAN_IN);
            let is_finished = self.stride > 1 && tails <= self.stride;
            if is_finished || (nth - 1) & (span - 1) != 0 {
                return task;
            }
            task.start = n;
            task.end = n + span.min(tails - (nth - 1)) * self.columns;
            task.step = self.stride * self.columns;
            if tails <= span {
                task.head = head;
            } else {
                task.partial = n;
            }
        }
        task.bin = bin;
        task
    }
}
