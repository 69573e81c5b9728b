//! Where cells come from.

use crate::cpu::cells::{Positions, encode, encode_rows};
use crate::reduction::{Cell, Recipe};
use crate::runtime::prefetch::{Stream, prefetch_row};
use crate::view::Rows;
use std::ops::Range;

/// One row of cells for each item. Behind `dyn`, it keeps the recipe out of the engine.
pub(super) trait Source<A>: Sync {
    /// The cells of a row.
    fn lanes(&self) -> usize;
    /// All rows, if they exist in memory already.
    fn borrowed(&self) -> Option<&[A]>;
    /// Writes the rows of consecutive items.
    fn encode(&self, items: Range<usize>, cells: &mut [A]);
    fn stream(&self) -> Stream;
    /// Writes the rows of the items at `offsets` from `first`, until `cells` is full. Further
    /// offsets are only a hint of what comes next.
    fn gather(&self, first: usize, offsets: &[u32], cells: &mut [A]) {
        for (&offset, row) in offsets.iter().zip(cells.chunks_exact_mut(self.lanes())) {
            self.encode(first + offset as usize..first + offset as usize + 1, row);
        }
    }
}

/// Values that are their own cells.
pub(super) struct Plain<'a, A> {
    pub(super) cells: &'a [A],
    pub(super) lanes: usize,
}

impl<A: Copy + Sync> Source<A> for Plain<'_, A> {
    fn lanes(&self) -> usize {
        self.lanes
    }

    fn borrowed(&self) -> Option<&[A]> {
        Some(self.cells)
    }

    fn encode(&self, items: Range<usize>, cells: &mut [A]) {
        cells.copy_from_slice(&self.cells[items.start * self.lanes..items.end * self.lanes]);
    }

    fn stream(&self) -> Stream {
        Stream::new(self.cells.as_ptr(), self.lanes * size_of::<A>())
    }
}

/// The same single cell for every item.
pub(super) struct Constant<A>(pub(super) A);

impl<A: Copy + Sync> Source<A> for Constant<A> {
    fn lanes(&self) -> usize {
        1
    }

    fn borrowed(&self) -> Option<&[A]> {
        None
    }

    fn encode(&self, _: Range<usize>, cells: &mut [A]) {
        cells.fill(self.0);
    }

    fn stream(&self) -> Stream {
        Stream::NONE
    }
}

/// Some columns of the values, through a recipe.
pub(super) struct Encoded<'a, R> {
    pub(super) recipe: R,
    pub(super) values: Rows<'a>,
}

impl<R: Recipe> Source<Cell<R>> for Encoded<'_, R> {
    fn lanes(&self) -> usize {
        self.values.width() * self.recipe.lanes()
    }

    fn borrowed(&self) -> Option<&[Cell<R>]> {
        self.recipe.as_cells(self.values.as_slice()?)
    }

    fn encode(&self, items: Range<usize>, cells: &mut [Cell<R>]) {
        encode_rows(
            self.recipe,
            self.values.slice(items.clone()),
            items.start,
            cells,
        );
    }

    fn stream(&self) -> Stream {
        self.values.stream()
    }

    fn gather(&self, first: usize, offsets: &[u32], cells: &mut [Cell<R>]) {
        let bytes = self.values.row_bytes();
        let distance = (4096 / bytes).clamp(2, 16);
        for (nth, row) in cells.chunks_exact_mut(self.lanes()).enumerate() {
            if let Some(&later) = offsets.get(nth + distance) {
                prefetch_row(self.values.address(first + later as usize), bytes);
            }
            let item = first + offsets[nth] as usize;
            encode(
                self.recipe,
                self.values.row(item),
                Positions::All(item),
                row,
            );
        }
    }
}
