//! The loop for narrow rows of which many in a row go to one bin: a hot bin, or a long run.

use super::block::{Input, Layout, combine};
use super::items::{GROUP, Items, Row};
use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;
use crate::runtime::isa::{PLACES, differing};
use crate::runtime::prefetch::prefetch;

/// The items of one mask.
const STEP: usize = 32;
/// The items whose places fit in a byte.
const SPAN: usize = 256;

/// Keeps the sum of one bin in vector registers, and moves on to another when a run of that one
/// begins. The other items are listed without a branch, and then applied one by one.
///
/// ```text
/// for each span of 256 items {
///     for each step of 32 {
///         sums += the rows whose bin is `current`
///         if the step ends in a run of another bin { table[current] += drain(sums); current = that bin; take its rows }
///         others += the places of the rest
///     }
///     for place in others { table[bin[place]] += row[place] }
/// }
/// table[current] += drain(sums)
/// ```
#[inline(always)]
pub(super) fn dominant<M: Monoid, I: Input<M>, const N: usize>(
    items: &Items<M, I, N>,
    table: &mut [Row<M, N>],
    layout: Layout,
    mut current: u32,
) -> Checked {
    let (op, start) = (items.op, table.as_ptr());
    let [mut index, mut values] = items.ahead;
    let (spans, last_bins) = items.bins.as_chunks::<SPAN>();
    let (row_spans, last_rows) = items.rows.as_chunks::<SPAN>();
    let mut update = |bin: u32, row: &Row<M, N>| {
        let into = table.get_mut((bin as usize).saturating_mul(layout.copies()));
        into.map(|into| combine(op, into, row)).ok_or(BadIndex)
    };
    let (mut sums, mut others) = (Sums::new(op), [0u8; SPAN + 8]);
    for (bins, rows) in spans.iter().zip(row_spans) {
        let (mut count, mut first) = (0, 0u64);
        for (bins, rows) in bins.as_chunks::<STEP>().0.iter().zip(rows.as_chunks().0) {
            for _ in 0..STEP / GROUP {
                index.advance(GROUP);
                values.advance(GROUP);
            }
            let mut left = sums.take::<I>(op, bins, rows, current);
            // With a hot bin, four others in a row are rare enough for this to be predicted.
            if left >> (STEP - 4) == 0xf && bins[STEP - 1] == bins[STEP - 4] {
                update(current, &sums.drain(op))?;
                current = bins[STEP - 1];
                left &= sums.take::<I>(op, bins, rows, current);
            }
            for mask in left.to_le_bytes() {
                let places = PLACES[usize::from(mask)] + first;
                others[count % SPAN..][..8].copy_from_slice(&places.to_le_bytes());
                count += mask.count_ones() as usize;
                first = first.wrapping_add(u64::from_le_bytes([8; 8]));
            }
        }
        let others = others[..count].iter().map(|&place| usize::from(place));
        if layout == Layout::Far {
            others
                .clone()
                .for_each(|place| prefetch(start.wrapping_add(bins[place] as usize)));
        }
        for place in others {
            update(bins[place], &I::row(&rows[place]))?;
        }
    }
    update(current, &sums.drain(op))?;
    let mut last = last_bins.iter().zip(last_rows);
    last.try_for_each(|(&bin, row)| update(bin, &I::row(row)))
}

/// Partial sums of one bin, side by side.
struct Sums<M: Monoid, const N: usize>([Row<M, N>; GROUP]);

impl<M: Monoid, const N: usize> Sums<M, N> {
    #[inline(always)]
    fn new(op: &M) -> Self {
        Self([[op.identity(); N]; GROUP])
    }

    /// Adds the rows that go to `bin`, and returns a mask of the others.
    #[inline(always)]
    fn take<I: Input<M>>(
        &mut self,
        op: &M,
        bins: &[u32; STEP],
        rows: &[[I::Value; N]; STEP],
        bin: u32,
    ) -> u32 {
        let groups = bins.as_chunks::<GROUP>().0.iter();
        for (bins, rows) in groups.zip(rows.as_chunks::<GROUP>().0) {
            let mut kept = *rows;
            for (row, &other) in kept.iter_mut().zip(bins) {
                for cell in row {
                    *cell = if other == bin { *cell } else { I::blank(op) };
                }
            }
            for (sum, row) in self.0.iter_mut().zip(&kept) {
                combine(op, sum, &I::row(row));
            }
        }
        differing(bins, bin)
    }

    #[inline(always)]
    fn drain(&mut self, op: &M) -> Row<M, N> {
        // Out of line, so that the sum across lanes does not keep the lanes out of vectors.
        #[inline(never)]
        fn total<M: Monoid, const N: usize>(op: &M, sums: [Row<M, N>; GROUP]) -> Row<M, N> {
            let mut total = sums[0];
            sums[1..]
                .iter()
                .for_each(|sum| combine(op, &mut total, sum));
            total
        }
        total(op, std::mem::replace(self, Self::new(op)).0)
    }
}
