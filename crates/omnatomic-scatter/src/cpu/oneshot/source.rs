//! Where cells come from.

use crate::Dtype;
use crate::array::{Rows, each_converted};
use crate::cpu::cells::{Positions, encode, encode_rows, in_one_go};
use crate::reduce::{Cell, End, Recipe};
use crate::runtime::prefetch::{Stream, prefetch_row};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::ops::Range;

/// One row of cells for each item. Behind `dyn`, it keeps the recipe out of the engine.
pub(super) trait Source<A>: Sync {
    /// The cells of a row.
    fn lanes(&self) -> usize;
    /// All rows, if they exist in memory already.
    fn borrowed(&self) -> Option<&[A]>;
    /// All rows as [`Block::singles`](crate::cpu::kernel::Block::singles), if the kernels take them so.
    fn singles(&self) -> Option<&[f32]> {
        None
    }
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

/// Each item's cell is the key of its position.
impl Source<u64> for End {
    fn lanes(&self) -> usize {
        1
    }

    fn borrowed(&self) -> Option<&[u64]> {
        None
    }

    fn encode(&self, items: Range<usize>, cells: &mut [u64]) {
        for (cell, item) in cells.iter_mut().zip(items) {
            *cell = self.key(item);
        }
    }

    fn stream(&self) -> Stream {
        Stream::NONE
    }
}

/// The values, read as a dtype. By themselves they are cells of that dtype.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) dtype: Dtype,
}

impl<'a> Values<'a> {
    /// The rows, if they need no conversion.
    pub(super) fn unconverted(&self) -> Option<Rows<'a>> {
        (self.dtype == self.rows.dtype()).then_some(self.rows)
    }

    /// [`Source::gather`], where `write` makes one item's row of `lanes` cells.
    #[inline(always)]
    fn gather_with<A>(
        &self,
        first: usize,
        offsets: &[u32],
        cells: &mut [A],
        lanes: usize,
        write: impl Fn(usize, &mut [A]),
    ) {
        let bytes = self.rows.row_bytes();
        let distance = (4096 / bytes).clamp(2, 16);
        for (nth, row) in cells.chunks_exact_mut(lanes).enumerate() {
            if let Some(&later) = offsets.get(nth + distance) {
                prefetch_row(self.rows.address(first + later as usize), bytes);
            }
            write(first + offsets[nth] as usize, row);
        }
    }
}

impl<A: Pod> Source<A> for Values<'_> {
    fn lanes(&self) -> usize {
        self.rows.width()
    }

    fn borrowed(&self) -> Option<&[A]> {
        self.unconverted()?.as_slice()
    }

    fn encode(&self, items: Range<usize>, cells: &mut [A]) {
        let rows = self.rows.slice(items);
        rows.convert_to(self.dtype, cast_slice_mut(cells));
    }

    fn stream(&self) -> Stream {
        self.rows.stream()
    }

    fn gather(&self, first: usize, offsets: &[u32], cells: &mut [A]) {
        self.gather_with(first, offsets, cells, self.rows.width(), |item, row| {
            self.encode(item..item + 1, row);
        });
    }
}

/// Some columns of the values, through a recipe.
pub(super) struct Encoded<'a, R> {
    pub(super) recipe: R,
    pub(super) values: Values<'a>,
}

impl<R: Recipe> Encoded<'_, R> {
    fn encode_converted(&self, bytes: &[u8], mut positions: Positions, mut cells: &mut [Cell<R>]) {
        let Values { rows, dtype } = self.values;
        each_converted(rows.dtype(), bytes, dtype, &mut |values| {
            let values = cast_slice(values);
            let cells = cells.split_off_mut(..values.len() * self.recipe.lanes());
            let cells = cells.expect("there are cells for each value");
            encode(self.recipe, values, positions, cells);
            if let Positions::From(item) = &mut positions {
                *item += values.len();
            }
        });
    }
}

impl<R: Recipe> Source<Cell<R>> for Encoded<'_, R> {
    fn lanes(&self) -> usize {
        self.values.rows.width() * self.recipe.lanes()
    }

    fn borrowed(&self) -> Option<&[Cell<R>]> {
        self.recipe.as_cells(self.values.unconverted()?.as_slice()?)
    }

    fn singles(&self) -> Option<&[f32]> {
        self.recipe
            .as_singles(self.values.unconverted()?.as_slice()?)
    }

    fn encode(&self, items: Range<usize>, cells: &mut [Cell<R>]) {
        let rows = self.values.rows.slice(items.clone());
        if self.values.unconverted().is_some() {
            encode_rows(self.recipe, rows, items.start, cells);
        } else if let Some(all) = in_one_go::<R, u8>(rows) {
            self.encode_converted(all, Positions::From(items.start), cells);
        } else {
            for (nth, cells) in cells.chunks_exact_mut(self.lanes()).enumerate() {
                self.encode_converted(rows.row(nth), Positions::All(items.start + nth), cells);
            }
        }
    }

    fn stream(&self) -> Stream {
        self.values.rows.stream()
    }

    fn gather(&self, first: usize, offsets: &[u32], cells: &mut [Cell<R>]) {
        let values = self.values;
        let write = |item, cells: &mut _| match values.unconverted() {
            Some(rows) => encode(self.recipe, rows.row(item), Positions::All(item), cells),
            None => self.encode_converted(values.rows.row(item), Positions::All(item), cells),
        };
        values.gather_with(first, offsets, cells, self.lanes(), write);
    }
}
