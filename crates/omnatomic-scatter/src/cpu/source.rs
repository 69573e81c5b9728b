//! Where cells come from.

use super::isa::{prefetch_row, vectorized};
use super::kernel::Stream;
use crate::meaning::{Cell, Recipe};
use std::ops::Range;

/// One row of cells for each item. Behind `dyn`, it keeps the recipe out of the engine.
pub(crate) trait Source<A>: Sync {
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
pub(crate) struct Plain<'a, A> {
    pub(crate) cells: &'a [A],
    pub(crate) lanes: usize,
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
        Stream::new(self.cells, self.lanes)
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
pub(crate) struct Encoded<'a, R: Recipe> {
    pub(crate) recipe: R,
    pub(crate) values: &'a [R::In],
    pub(crate) width: usize,
    pub(crate) columns: Range<usize>,
}

/// Encodes values of which the nth is from item `first + nth * step`.
#[inline(never)]
pub(crate) fn encode<R: Recipe>(
    recipe: R,
    values: &[R::In],
    (first, step): (usize, usize),
    cells: &mut [Cell<R>],
) {
    vectorized(
        #[inline(always)]
        move || recipe.encode(values, |nth| first + nth * step, cells),
    );
}

impl<R: Recipe> Source<Cell<R>> for Encoded<'_, R> {
    fn lanes(&self) -> usize {
        self.columns.len() * self.recipe.lanes()
    }

    fn borrowed(&self) -> Option<&[Cell<R>]> {
        let whole = self.columns.len() == self.width;
        self.recipe.as_cells(self.values).filter(|_| whole)
    }

    fn encode(&self, items: Range<usize>, cells: &mut [Cell<R>]) {
        let values = &self.values[items.start * self.width..items.end * self.width];
        if self.width == 1 || (self.columns.len() == self.width && !R::POSITIONAL) {
            return encode(self.recipe, values, (items.start, 1), cells);
        }
        let rows = values.chunks_exact(self.width);
        for ((row, cells), item) in rows.zip(cells.chunks_exact_mut(self.lanes())).zip(items) {
            encode(self.recipe, &row[self.columns.clone()], (item, 0), cells);
        }
    }

    fn stream(&self) -> Stream {
        Stream::new(self.values, self.width)
    }

    fn gather(&self, first: usize, offsets: &[u32], cells: &mut [Cell<R>]) {
        let (len, start) = (self.columns.len(), first * self.width + self.columns.start);
        let place = |offset: u32| start + offset as usize * self.width;
        let distance = (4096 / (len * size_of::<R::In>())).clamp(2, 16);
        for (nth, row) in cells.chunks_exact_mut(self.lanes()).enumerate() {
            if let Some(&later) = offsets.get(nth + distance) {
                prefetch_row(self.values.as_ptr().wrapping_add(place(later)), len);
            }
            let values = &self.values[place(offsets[nth])..][..len];
            encode(self.recipe, values, (first + offsets[nth] as usize, 0), row);
        }
    }
}
