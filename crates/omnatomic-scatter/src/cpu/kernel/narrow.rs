//! The loops for rows of a few cells.
//!
//! An update to the same bin as the one before waits for that one's store, about ten cycles, where
//! updates to different bins overlap. Each block is probed, and gets the loop that avoids the wait
//! for its pattern, so the data may change character at any point. Every loop is right for any data.

use super::{Block, COPIES, Layout, Stream, combine};
use crate::cpu::isa::{prefetch, vectorized};
use crate::cpu::{Checked, Stray};
use crate::meaning::Monoid;
use std::hint::select_unpredictable;

type Row<M, const N: usize> = [<M as Monoid>::Cell; N];

/// The items of one turn of an unrolled loop.
const GROUP: usize = COPIES;
/// How many groups ahead a far table's rows are prefetched.
const GROUPS_AHEAD: usize = 4;
/// The items that the probe looks at.
const PROBE: usize = 64;
/// The distance between the items that [`short_runs`] takes together.
const STRIDE: usize = 64;

#[derive(Debug, PartialEq, Eq)]
enum Pattern {
    Mixed,
    Hot(u32),
    ShortRuns,
    LongRuns,
}

fn probe(bins: &[u32]) -> Pattern {
    let (Some(head), Some(tail)) = (bins.get(..=PROBE), bins.last_chunk::<PROBE>()) else {
        return Pattern::Mixed;
    };
    let repeats: u32 = (0..PROBE).map(|i| u32::from(head[i] == head[i + 1])).sum();
    if repeats < PROBE as u32 / 8 {
        return Pattern::Mixed;
    }
    if repeats >= PROBE as u32 - 1 {
        return Pattern::LongRuns;
    }
    let repeated = head.windows(2).find(|pair| pair[0] == pair[1]);
    let bin = repeated.map_or(0, |pair| pair[0]);
    let later: u32 = tail.iter().map(|&other| u32::from(other == bin)).sum();
    if later >= PROBE as u32 / 4 {
        Pattern::Hot(bin)
    } else {
        Pattern::ShortRuns
    }
}

struct Items<'a, M: Monoid, const N: usize> {
    op: &'a M,
    bins: &'a [u32],
    rows: &'a [Row<M, N>],
    ahead: [Stream; 2],
}

pub(super) fn scatter<M: Monoid, const N: usize>(
    op: &M,
    table: &mut [M::Cell],
    layout: Layout,
    block: Block<M::Cell>,
) -> Checked {
    let table = table.as_chunks_mut::<N>().0;
    let items = Items {
        op,
        bins: block.bins,
        rows: &block.cells.as_chunks::<N>().0[..block.bins.len()],
        ahead: block.ahead,
    };
    if layout == Layout::Interleaved {
        return interleaved(items, table.as_chunks_mut().0);
    }
    match probe(block.bins) {
        Pattern::Mixed if layout == Layout::Far => far(items, table),
        Pattern::Mixed => near(items, table),
        Pattern::Hot(bin) => hot(items, table, bin),
        Pattern::ShortRuns => short_runs(items, table),
        Pattern::LongRuns => vectorized(
            #[inline(always)]
            || long_runs(items, table),
        ),
    }
}

impl<M: Monoid, const N: usize> Items<'_, M, N> {
    /// Calls `update(place in the group, bin, row)` for each item. With `far`, the table's start,
    /// it also prefetches the rows of later items.
    #[inline(always)]
    fn each(
        self,
        far: Option<*const Row<M, N>>,
        mut update: impl FnMut(usize, usize, &Row<M, N>) -> Option<()>,
    ) -> Checked {
        let (groups, last_bins) = self.bins.as_chunks::<GROUP>();
        let (row_groups, last_rows) = self.rows.as_chunks::<GROUP>();
        let [mut index, mut values] = self.ahead;
        for (nth, (bins, rows)) in groups.iter().zip(row_groups).enumerate() {
            index.advance(GROUP);
            values.advance(GROUP);
            if let (Some(table), Some(later)) = (far, groups.get(nth + GROUPS_AHEAD)) {
                for &bin in later {
                    prefetch(table.wrapping_add(bin as usize));
                }
            }
            for place in 0..GROUP {
                update(place, bins[place] as usize, &rows[place]).ok_or(Stray)?;
            }
        }
        for (&bin, row) in last_bins.iter().zip(last_rows) {
            update(0, bin as usize, row).ok_or(Stray)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn skip(self, items: usize) -> Self {
        Self {
            bins: &self.bins[items..],
            rows: &self.rows[items..],
            ahead: self.ahead.map(|stream| stream.skip(items)),
            ..self
        }
    }
}

#[inline(never)]
fn near<M: Monoid, const N: usize>(items: Items<M, N>, table: &mut [Row<M, N>]) -> Checked {
    let op = items.op;
    items.each(None, |_, bin, row| {
        table.get_mut(bin).map(|into| combine(op, into, row))
    })
}

#[inline(never)]
fn far<M: Monoid, const N: usize>(items: Items<M, N>, table: &mut [Row<M, N>]) -> Checked {
    let op = items.op;
    items.each(Some(table.as_ptr()), |_, bin, row| {
        table.get_mut(bin).map(|into| combine(op, into, row))
    })
}

#[inline(never)]
fn interleaved<M: Monoid, const N: usize>(
    items: Items<M, N>,
    table: &mut [[Row<M, N>; COPIES]],
) -> Checked {
    let op = items.op;
    items.each(None, |place, bin, row| {
        let copies = table.get_mut(bin)?;
        combine(op, &mut copies[place], row);
        Some(())
    })
}

/// Interleaves one bin alone.
#[inline(never)]
fn hot<M: Monoid, const N: usize>(
    items: Items<M, N>,
    table: &mut [Row<M, N>],
    hot_bin: u32,
) -> Checked {
    let (op, hot_bin) = (items.op, hot_bin as usize);
    let mut copies = [[op.identity(); N]; COPIES];
    items.each(Some(table.as_ptr()), |place, bin, row| {
        let into = select_unpredictable(bin == hot_bin, &mut copies[place], table.get_mut(bin)?);
        combine(op, into, row);
        Some(())
    })?;
    let into = table.get_mut(hot_bin).ok_or(Stray)?;
    copies.iter().for_each(|copy| combine(op, into, copy));
    Ok(())
}

/// Takes items from several places in turn, so that neighbours in time are in different runs.
#[inline(never)]
fn short_runs<M: Monoid, const N: usize>(
    mut items: Items<M, N>,
    table: &mut [Row<M, N>],
) -> Checked {
    const TILE: usize = GROUP * STRIDE;
    while let (Some(bins), Some(rows)) = (
        items.bins.first_chunk::<TILE>(),
        items.rows.first_chunk::<TILE>(),
    ) {
        let [mut index, mut values] = items.ahead;
        for step in 0..STRIDE {
            index.advance(GROUP);
            values.advance(GROUP);
            for place in 0..GROUP {
                let item = place * STRIDE + step;
                let into = table.get_mut(bins[item] as usize).ok_or(Stray)?;
                combine(items.op, into, &rows[item]);
            }
        }
        items = items.skip(TILE);
    }
    near(items, table)
}

/// Reduces each run in vector registers, and touches the table once for it.
#[inline(always)]
fn long_runs<M: Monoid, const N: usize>(items: Items<M, N>, table: &mut [Row<M, N>]) -> Checked {
    const STEP: usize = 2 * GROUP;
    let op = items.op;
    let [mut index, mut values] = items.ahead;
    let (groups, row_groups) = (
        items.bins.as_chunks::<STEP>().0,
        items.rows.as_chunks::<STEP>().0,
    );
    let empty = [[op.identity(); N]; STEP];
    let (mut sums, mut current) = (empty, items.bins[0]);
    let mut flush = |mut sums: [Row<M, N>; STEP], bin: u32| {
        for half in [8, 4, 2, 1] {
            for place in 0..half {
                let other = sums[place + half];
                combine(op, &mut sums[place], &other);
            }
        }
        combine(op, table.get_mut(bin as usize).ok_or(Stray)?, &sums[0]);
        Ok(())
    };
    for (bins, rows) in groups.iter().zip(row_groups) {
        for _ in 0..STEP / GROUP {
            index.advance(GROUP);
            values.advance(GROUP);
        }
        if bins.iter().fold(0, |other, bin| other | (bin ^ current)) == 0 {
            (0..STEP).for_each(|place| combine(op, &mut sums[place], &rows[place]));
            continue;
        }
        // A run ends here. Each turn takes all of one bin's items from the group.
        let mut left = (1u32 << STEP) - 1;
        loop {
            let mut taken = 0;
            for place in 0..STEP {
                let take = bins[place] == current && left >> place & 1 != 0;
                let row = select_unpredictable(take, rows[place], empty[place]);
                combine(op, &mut sums[place], &row);
                taken |= u32::from(take) << place;
            }
            left &= !taken;
            if left == 0 {
                break;
            }
            flush(std::mem::replace(&mut sums, empty), current)?;
            current = bins[left.trailing_zeros() as usize % STEP];
        }
    }
    flush(sums, current)?;
    near(items.skip(groups.len() * STEP), table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_tells_patterns_apart() {
        let of = |bin: fn(u32) -> u32| probe(&(0..1024).map(bin).collect::<Vec<_>>());
        assert_eq!(of(|i| i * 7 % 100), Pattern::Mixed);
        assert_eq!(of(|i| if i % 5 == 0 { i } else { 3 }), Pattern::Hot(3));
        assert_eq!(of(|i| i / 10), Pattern::ShortRuns);
        assert_eq!(of(|i| i / 300), Pattern::LongRuns);
    }
}
