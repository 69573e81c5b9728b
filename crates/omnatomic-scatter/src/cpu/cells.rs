//! The two ends of every engine: from rows of values to cells, and from cells to the output.

use crate::Initial;
use crate::array::Rows;
use crate::reduce::{Cell, Recipe};
use crate::runtime::isa::{vectorized, widest};
use std::ops::Range;

/// Runs one of a recipe's loops, compiled for the vectors that suit it.
#[inline(always)]
fn vectorized_for<R: Recipe>(body: impl FnOnce()) {
    if const { R::WIDEST } {
        widest(
            #[inline(always)]
            |_| body(),
        );
    } else {
        vectorized(body);
    }
}

/// Whether `test` holds for any value. Having no early exit, the loop can use vectors.
#[inline]
pub(crate) fn any(values: &[f64], test: impl Fn(f64) -> bool) -> bool {
    vectorized(
        #[inline(always)]
        || values.iter().fold(false, |any, &value| any | test(value)),
    )
}

/// The items that some values are from.
#[derive(Clone, Copy)]
pub(crate) enum Positions {
    /// They are one row, of this item.
    All(usize),
    /// They are one column, from this item on.
    From(usize),
}

#[inline(never)]
pub(crate) fn encode<R: Recipe>(
    recipe: R,
    values: &[R::In],
    positions: Positions,
    cells: &mut [Cell<R>],
) {
    let (first, step) = match positions {
        Positions::All(item) => (item, 0),
        Positions::From(item) => (item, 1),
    };
    vectorized_for::<R>(
        #[inline(always)]
        move || recipe.encode(values, |nth| first + nth * step, cells),
    );
}

/// All of the rows, if the recipe can encode them as one column.
pub(crate) fn in_one_go<R: Recipe, T: bytemuck::Pod>(rows: Rows<'_>) -> Option<&[T]> {
    rows.as_slice()
        .filter(|_| rows.width() == 1 || !R::POSITIONAL)
}

/// Encodes the rows of the items from `first` on.
pub(crate) fn encode_rows<R: Recipe>(recipe: R, rows: Rows, first: usize, cells: &mut [Cell<R>]) {
    if let Some(all) = in_one_go::<R, _>(rows) {
        return encode(recipe, all, Positions::From(first), cells);
    }
    for (nth, cells) in cells
        .chunks_exact_mut(rows.width() * recipe.lanes())
        .enumerate()
    {
        encode(recipe, rows.row(nth), Positions::All(first + nth), cells);
    }
}

/// Some columns of some rows of an output.
pub(crate) struct Patch<'a, O> {
    /// The whole rows.
    pub(crate) rows: &'a mut [O],
    pub(crate) width: usize,
    pub(crate) columns: Range<usize>,
}

impl<'a> Patch<'a, u8> {
    pub(crate) fn cast<O: bytemuck::Pod>(self) -> Patch<'a, O> {
        Patch {
            rows: bytemuck::cast_slice_mut(self.rows),
            width: self.width,
            columns: self.columns,
        }
    }
}

/// Finishes a row of `cells` into each row of `out`. `received` has each bin's count, or what the
/// recipe needs in its place.
#[inline(never)]
pub(crate) fn finish<R: Recipe>(
    recipe: R,
    initial: Initial,
    cells: &[Cell<R>],
    received: Option<&[u64]>,
    out: Patch<R::Out>,
) {
    let Patch {
        rows,
        mut width,
        mut columns,
    } = out;
    if let (Some(received), 1) = (received, width) {
        let bins = rows
            .iter_mut()
            .zip(cells.chunks_exact(recipe.lanes()))
            .zip(received);
        return bins.for_each(|((out, cells), &n)| *out = recipe.finish(cells, n, initial, *out));
    }
    if received.is_none() && columns.len() == width && !rows.is_empty() {
        // Nothing tells the rows apart, so they can be one long one.
        (width, columns) = (rows.len(), 0..rows.len());
    }
    vectorized_for::<R>(
        #[inline(always)]
        move || {
            let cells = cells.chunks_exact(columns.len() * recipe.lanes());
            for (nth, (out, cells)) in rows.chunks_exact_mut(width).zip(cells).enumerate() {
                let received = received.map_or(1, |received| received[nth]);
                finish_row(recipe, initial, cells, received, &mut out[columns.clone()]);
            }
        },
    );
}

#[inline(always)]
fn finish_row<R: Recipe>(
    recipe: R,
    initial: Initial,
    cells: &[Cell<R>],
    received: u64,
    out: &mut [R::Out],
) {
    let overwrites = initial == Initial::Ignore;
    if received == 0 {
        if overwrites {
            out.fill(recipe.empty());
        }
        return;
    }
    if initial != Initial::Include && recipe.decode_all(cells, out) {
        return;
    }
    let elements = out.iter_mut().zip(cells.chunks_exact(recipe.lanes()));
    if overwrites {
        for (out, cells) in elements {
            *out = recipe.finish(cells, received, Initial::Ignore, recipe.empty());
        }
    } else {
        for (out, cells) in elements {
            *out = recipe.finish(cells, received, initial, *out);
        }
    }
}
