//! The general loop over a segment, for any operation, width and strategy.

use super::memory::{Input, Word};
use super::operation::{CellOp, Term};
use super::params::{NONE, Pass, choice};
use super::tile::{self, Tile};
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

/// From this width, neighbouring items are combined by one invocation, which takes a column of
/// [`RUN`] of them. Narrower rows are combined across the subgroup.
const WIDE: u32 = 8;
const RUN: u32 = 16;
/// The items of a wide row's column that one invocation takes when they are not expected to combine.
/// They share its division.
const SHORT_RUN: u32 = 4;
/// Past this width a run's stride could overflow, and a launch holds few rows anyway.
const WIDEST_RUN: u32 = 1 << 20;

/// Where a value goes.
#[derive(Clone, Copy)]
struct Destination {
    /// Within its slice, as is the item's position.
    bin: u32,
    position: u32,
    /// Within the window, or [`NONE`].
    element: u32,
}

/// For a column of the segment's `item`th row.
#[inline(always)]
fn destination(
    pass: &Pass,
    item: u32,
    column: u32,
    index: &[Input],
    record: &[Word],
) -> Destination {
    let (segment, window) = (pass.segment, pass.window);
    let mut position = segment.first_position + item;
    let mut at = segment.first_index + item;
    let mut earlier_bins = 0;
    #[allow(clippy::manual_checked_ops, reason = "0 has a meaning of its own")]
    if pass.period != 0 {
        earlier_bins = position / pass.period * pass.index.bins;
        position %= pass.period;
        at = position;
    }
    let bin = pass.index.bin(index, at, position, record);
    // What lies before the window wraps to far past it.
    let row = bin
        .wrapping_add(earlier_bins)
        .wrapping_sub(window.first_bin);
    let element = row
        .wrapping_mul(pass.width)
        .wrapping_add(column)
        .wrapping_sub(window.first_column);
    let inside = bin != NONE && row < window.bins && element < window.len;
    Destination {
        bin,
        position,
        element: if inside { element } else { NONE },
    }
}

/// Applies each term of the segment to its cell, by the chosen strategy.
///
/// An invocation takes one column of a run of items, so that a subgroup reads along the rows, and
/// keeps a term back for as long as the next is for the same cell.
///
/// # Safety
/// The whole workgroup makes this call together.
#[inline(always)]
pub(super) unsafe fn segment<O: CellOp>(
    at: Invocation,
    pass: &Pass,
    index: &[Input],
    values: &[O::Input],
    cells: &[O::Global],
    record: &[Word],
    header: &[u32],
    tile: &impl Tile<O>,
) {
    let (segment, width, limbs) = (pass.segment, pass.width, O::limbs(pass, header));
    let stretch = O::stretch(pass, limbs);
    if stretch.len == 0 && pass.cutting.round != 0 {
        return;
    }
    let chosen = tile::chosen(pass.choice, header);
    // SAFETY: the caller's promise, and the stretch and the choice are the same for all.
    unsafe { tile.clear(at, chosen, cells) };

    let combine = chosen & choice::COMBINE != 0;
    let in_runs = (width >= WIDE || !O::FOLDS) && width <= WIDEST_RUN;
    let run = if !in_runs {
        1
    } else if combine {
        RUN
    } else {
        SHORT_RUN
    };

    let mut task = at.index();
    loop {
        let block = if width == 1 { task } else { task / width };
        let (first_item, offset) = (block * run, task - block * width);
        if first_item * width + offset >= segment.len {
            break;
        }
        let wraps = (offset + segment.first_column >= width) as u32;
        let column = offset + segment.first_column - wraps * width;
        let mut nth = 0;
        while nth < limbs.touched {
            let nothing = Term {
                cell: NONE,
                value: O::IDENTITY,
            };
            let (mut held, mut held_bin, mut step) = (nothing, NONE, 0);
            // The step past the last has no term, and so releases the one that is held.
            while step <= run {
                let (mut next, mut next_bin) = (nothing, NONE);
                let n = (first_item + step) * width + offset;
                if step < run && n < segment.len {
                    let to = destination(pass, first_item + step + wraps, column, index, record);
                    let element = to.element.wrapping_sub(stretch.first);
                    if element < stretch.len {
                        next = O::term(
                            pass,
                            limbs,
                            values,
                            cells,
                            segment.first_value + n,
                            element,
                            nth,
                        );
                        next_bin = to.bin;
                    }
                }
                if next.cell == held.cell {
                    held.value = O::combine(held.value, next.value);
                } else {
                    if combine && !in_runs && held.cell != NONE {
                        held = O::fold(held);
                    }
                    if held.cell != NONE {
                        tile.apply(held, tile::is_busy(chosen, held_bin, header), cells);
                    }
                    (held, held_bin) = (next, next_bin);
                }
                step += 1;
            }
            nth += 1;
        }
        task += at.count();
    }
    // SAFETY: as above.
    unsafe { tile.flush(at, chosen, cells) };
}

/// Given the winning `keys`, finds what they leave out. Keys of values are one for each element, which
/// gets the complement of the first position that has its key. Keys of positions are one for each bin,
/// whose elements get that item's values.
#[inline(always)]
pub(super) fn winners(
    at: Invocation,
    pass: &Pass,
    index: &[Input],
    values: &[Input],
    found: &[Word],
    record: &[Word],
    keys: &[u32],
) {
    let (segment, mut n) = (pass.segment, at.index());
    while n < segment.len {
        let in_rows = n + segment.first_column;
        let item = in_rows / pass.width;
        let Destination {
            element, position, ..
        } = destination(pass, item, in_rows % pass.width, index, record);
        let keying = pass.keying;
        let mut may_win = element != NONE;
        if may_win && keying.is_by_position() {
            let row = (pass.window.first_column + element) / pass.width;
            may_win = keys[row as usize] == keying.position_key(position);
        }
        if may_win {
            let cell_type = pass.wide.key_cell();
            let value = pass.widened(values, segment.first_value + n);
            if keying.is_by_position() {
                cell_type.store_cell(found, element, value);
            } else {
                let wins = keying.key(pass.wide, value) == cell_type.load_cell(keys, element);
                let cell = &found[element as usize];
                let complement = !position;
                // The load spares a bin of many ties from meeting on one address.
                if wins && cell.load(Relaxed) < complement {
                    cell.max(complement, Relaxed);
                }
            }
        }
        n += at.count();
    }
}
