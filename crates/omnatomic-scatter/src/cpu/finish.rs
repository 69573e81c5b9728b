//! From rows of cells to rows of the output.

use super::isa::vectorized;
use crate::Initial;
use crate::meaning::{Cell, Recipe};
use std::ops::Range;

/// Finishes rows of `cells` into some columns of rows of `width`.
pub(crate) fn finish<R: Recipe>(
    recipe: R,
    initial: Initial,
    cells: &[Cell<R>],
    received: Option<&[u64]>,
    (width, columns): (usize, Range<usize>),
    out: &mut [R::Out],
) {
    if let (Some(received), 1) = (received, width) {
        let bins = out
            .iter_mut()
            .zip(cells.chunks_exact(recipe.lanes()))
            .zip(received);
        return bins.for_each(|((out, cells), &n)| *out = recipe.finish(cells, n, initial, *out));
    }
    if received.is_none() && columns.len() == width {
        return finish_alike(recipe, initial, cells, 1, out);
    }
    let rows = out
        .chunks_exact_mut(width)
        .zip(cells.chunks_exact(columns.len() * recipe.lanes()));
    for (row, (out, cells)) in rows.enumerate() {
        let received = received.map_or(1, |received| received[row]);
        finish_alike(recipe, initial, cells, received, &mut out[columns.clone()]);
    }
}

/// Finishes elements that all received as much.
#[inline(never)]
fn finish_alike<R: Recipe>(
    recipe: R,
    initial: Initial,
    cells: &[Cell<R>],
    received: u64,
    out: &mut [R::Out],
) {
    vectorized(
        #[inline(always)]
        move || {
            if initial == Initial::Ignore && received > 0 && recipe.decode_all(cells, out) {
                return;
            }
            let elements = out.iter_mut().zip(cells.chunks_exact(recipe.lanes()));
            if initial == Initial::Ignore {
                for (out, cells) in elements {
                    *out = recipe.finish(cells, received, Initial::Ignore, recipe.empty());
                }
            } else {
                for (out, cells) in elements {
                    *out = recipe.finish(cells, received, initial, *out);
                }
            }
        },
    );
}
