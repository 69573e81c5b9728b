//! The loop for rows whose length is known only at run time.

use super::block::{Block, Input, Layout, combine};
use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;
use crate::runtime::isa::whole_vectors;
use crate::runtime::prefetch::prefetch_row;

/// Combines `N` cells at a time, and returns what is left of each row.
#[inline(always)]
fn steps<'a, 'b, M: Monoid, I: Input<M>, const N: usize>(
    op: &M,
    (mut into, mut from): (&'a mut [M::Cell], &'b [I::Value]),
) -> (&'a mut [M::Cell], &'b [I::Value]) {
    while into.len() >= N {
        let ((row, into_rest), (other, from_rest)) = (into.split_at_mut(N), from.split_at(N));
        combine::<M, N>(
            op,
            &mut row.as_chunks_mut().0[0],
            &I::row(&other.as_chunks().0[0]),
        );
        (into, from) = (into_rest, from_rest);
        if N < 16 {
            break;
        }
        whole_vectors();
    }
    (into, from)
}

/// Halving steps suit short rows, which the compiler's own loop would leave to its scalar tail.
#[inline(always)]
pub(super) fn combine_rows<M: Monoid, I: Input<M>>(
    op: &M,
    into: &mut [M::Cell],
    from: &[I::Value],
) {
    let from = &from[..into.len()];
    let rest = steps::<M, I, 16>(op, (into, from));
    if !rest.0.is_empty() {
        let rest = steps::<M, I, 4>(op, steps::<M, I, 8>(op, rest));
        steps::<M, I, 1>(op, steps::<M, I, 2>(op, rest));
    }
}

#[inline(always)]
pub(super) fn scatter<M: Monoid, I: Input<M>>(
    op: &M,
    table: &mut [M::Cell],
    lanes: usize,
    layout: Layout,
    block: Block<I::Value>,
) -> Checked {
    each(
        table,
        lanes,
        layout,
        block,
        #[inline(always)]
        |_, into, from| combine_rows::<M, I>(op, into, from),
    )
}

/// Calls `update(bin, its row of the table, the cells from the item's on)` for each item.
///
/// ```text
/// for each item {
///     prefetch a later item's values, and its row of the table
///     update(bin, table[bin × copies + item % copies], cells[item])
/// }
/// ```
#[inline(always)]
pub(super) fn each<A, V>(
    table: &mut [A],
    lanes: usize,
    layout: Layout,
    block: Block<V>,
    mut update: impl FnMut(usize, &mut [A], &[V]),
) -> Checked {
    let copies = layout.copies();
    let rows = table.len() / (lanes * copies);
    // About the same number of bytes ahead, whatever the length of a row.
    let distance = (2048 / (lanes * size_of::<A>())).clamp(2, 24);
    let [mut index, mut values] = block.ahead;
    let row_bytes = values.item_bytes.min(lanes * size_of::<V>());
    for (nth, &bin) in block.bins.iter().enumerate() {
        if let (Layout::Far, Some(&later)) = (layout, block.bins.get(nth + distance)) {
            let row = (later as usize).wrapping_mul(lanes);
            prefetch_row(table.as_ptr().wrapping_add(row), lanes);
        }
        if let Some(offsets) = block.offsets {
            if let Some(&later) = offsets.get(nth + 2 * distance) {
                let cells = block.cells.as_ptr().wrapping_add(later as usize * lanes);
                prefetch_row(cells, lanes);
            }
        } else {
            index.advance(1);
            values.advance_row(row_bytes);
        }
        if bin as usize >= rows {
            return Err(BadIndex);
        }
        let row = bin as usize * copies + (nth & (copies - 1));
        let cells = &block.cells[block.offset(nth) * lanes..];
        update(bin as usize, &mut table[row * lanes..][..lanes], cells);
    }
    Ok(())
}
