//! The loop for extremes over a small table, where soon almost no item can win in any bin.

use super::block::{Input, combine};
use super::items::{GROUP, Items, Row};
use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;

/// The most rows that are worth reading before each block.
const MOST_ROWS: usize = 1024;
const STEP: usize = 32;

/// Whether a plain table of this size can use the loop.
pub(super) fn suits<M: Monoid>(rows: usize, lanes: usize) -> bool {
    M::SELECTS && lanes == 1 && (1..=MOST_ROWS).contains(&rows)
}

/// Skips, with vector comparisons, the items that do not beat the table's worst cell. Stops early
/// if too many do. Returns the number of items dealt with.
///
/// ```text
/// worst = the cell that beats no other
/// for each step of 32 items {
///     if any of them beats `worst`, or has a bad bin { apply all 32; give up the sixth time }
/// }
/// ```
#[inline(always)]
pub(super) fn skip_losers<M: Monoid, I: Input<M>, const N: usize>(
    items: &Items<M, I, N>,
    table: &mut [Row<M, N>],
) -> Checked<usize> {
    let op = items.op;
    let mut cells = table.as_flattened().chunks(4 * STEP);
    let worst = cells.try_fold(table[0][0], |worst, cells| {
        let worst = cells.iter().fold(
            worst,
            |worst, &cell| if op.beats(worst, cell) { cell } else { worst },
        );
        op.beats(worst, op.identity()).then_some(worst)
    });
    // With an empty bin, any item might win.
    let Some(worst) = worst else { return Ok(0) };

    let [mut index, mut values] = items.ahead;
    let groups = items
        .bins
        .as_chunks::<STEP>()
        .0
        .iter()
        .zip(items.rows.as_chunks::<STEP>().0);
    let (last_row, mut done, mut patience) = (table.len() as u32 - 1, 0, 6);
    for (bins, rows) in groups {
        for _ in 0..STEP / GROUP {
            index.advance(GROUP);
            values.advance(GROUP);
        }
        let may_win = rows
            .as_flattened()
            .iter()
            .fold(false, |any, &value| any | op.beats(I::cell(value), worst));
        let bad = bins.iter().fold(false, |any, &bin| any | (bin > last_row));
        if may_win | bad {
            patience -= 1;
            if patience == 0 {
                break;
            }
            for (&bin, row) in bins.iter().zip(rows) {
                combine(
                    op,
                    table.get_mut(bin as usize).ok_or(BadIndex)?,
                    &I::row(row),
                );
            }
        }
        done += STEP;
    }
    Ok(done)
}
