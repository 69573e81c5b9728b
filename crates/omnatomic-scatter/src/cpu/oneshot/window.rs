//! The part of the output that is being made.

use crate::array::Indices;
use crate::runtime::memory::at_least;
use crate::runtime::parallel::checkpoint;
use crate::runtime::progress;
use std::ops::Range;

/// The indices as seen by a table that holds the bins from `first_bin` on.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub(super) index: &'a dyn Indices,
    pub(super) first_bin: usize,
    pub(super) rows: usize,
    /// Whether some items belong to other windows, or are ignored. The indices have then been
    /// checked already, and an item outside this window is skipped.
    pub(super) partial: bool,
}

impl<'a> Window<'a> {
    /// The rows of some items. One that is outside the window is `rows` or more.
    pub(super) fn read<'b>(&self, items: Range<usize>, buffer: &'b mut Vec<u32>) -> &'b [u32]
    where
        'a: 'b,
    {
        checkpoint();
        progress::advance(items.len());
        match self.index.as_u32() {
            Some(index) if self.first_bin == 0 => &index[items],
            _ => {
                let bins = at_least(buffer, items.len(), 0);
                self.index.narrow(items, self.first_bin, bins);
                bins
            }
        }
    }

    /// The row of one item, if it is inside the window.
    pub(super) fn row(&self, item: usize) -> Option<u32> {
        let mut row = [0];
        self.index.narrow(item..item + 1, self.first_bin, &mut row);
        Some(row[0]).filter(|&row| (row as usize) < self.rows)
    }
}
