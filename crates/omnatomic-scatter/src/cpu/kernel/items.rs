//! A block of narrow rows, and the plain way through it.

use super::block::{Block, COPIES, Input};
use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;
use crate::runtime::prefetch::{Stream, prefetch};

pub(super) type Row<M, const N: usize> = [<M as Monoid>::Cell; N];

/// The items of one turn of an unrolled loop.
pub(super) const GROUP: usize = COPIES;
/// How many groups ahead a far table's rows are prefetched.
const GROUPS_AHEAD: usize = 32;

pub(super) struct Items<'a, M: Monoid, I: Input<M>, const N: usize> {
    pub(super) op: &'a M,
    pub(super) bins: &'a [u32],
    pub(super) rows: &'a [[I::Value; N]],
    pub(super) ahead: [Stream; 2],
}

impl<'a, M: Monoid, I: Input<M>, const N: usize> Items<'a, M, I, N> {
    #[inline(always)]
    pub(super) fn of(op: &'a M, block: Block<'a, I::Value>) -> Self {
        Self {
            op,
            bins: block.bins,
            rows: &block.cells.as_chunks::<N>().0[..block.bins.len()],
            ahead: block.ahead,
        }
    }

    /// Calls `update(place in the group, bin, row)` for each item. With `far`, the table's start,
    /// it also prefetches the rows of later items.
    #[inline(always)]
    pub(super) fn each(
        self,
        far: Option<*const Row<M, N>>,
        mut update: impl FnMut(usize, usize, &Row<M, N>) -> Option<()>,
    ) -> Checked {
        let (groups, last_bins) = self.bins.as_chunks::<GROUP>();
        let (row_groups, last_rows) = self.rows.as_chunks::<GROUP>();
        let [mut index, mut values] = self.ahead;
        if let Some(table) = far {
            for &bin in self.bins.iter().take(GROUPS_AHEAD * GROUP) {
                prefetch(table.wrapping_add(bin as usize));
            }
        }
        for (nth, (bins, rows)) in groups.iter().zip(row_groups).enumerate() {
            index.advance(GROUP);
            values.advance(GROUP);
            if let (Some(table), Some(later)) = (far, groups.get(nth + GROUPS_AHEAD)) {
                for bin in in_pairs(later) {
                    prefetch(table.wrapping_add(bin));
                }
            }
            let bins = in_pairs(bins);
            for place in 0..GROUP {
                update(place, bins[place], &I::row(&rows[place])).ok_or(BadIndex)?;
            }
        }
        for (&bin, row) in last_bins.iter().zip(last_rows) {
            update(0, bin as usize, &I::row(row)).ok_or(BadIndex)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn skip(self, items: usize) -> Self {
        Self {
            bins: &self.bins[items..],
            rows: &self.rows[items..],
            ahead: self.ahead.map(|stream| stream.skip(items)),
            ..self
        }
    }
}

/// Reads two bins with each load, since the loops are short of load ports and not of shifters.
#[inline(always)]
fn in_pairs(bins: &[u32; GROUP]) -> [usize; GROUP] {
    let pairs: [u64; GROUP / 2] = bytemuck::cast(*bins);
    let mut each = [0; GROUP];
    for place in 0..GROUP {
        let is_upper = (place % 2 == 1) == cfg!(target_endian = "little");
        each[place] = (pairs[place / 2] >> (32 * u32::from(is_upper))) as u32 as usize;
    }
    each
}
