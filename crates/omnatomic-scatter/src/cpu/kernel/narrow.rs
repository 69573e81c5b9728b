//! The loops for rows of a few cells.
//!
//! An update to the same bin as the one before waits for that one's store, about ten cycles, where
//! updates to different bins overlap. Each block is probed, and gets the loop that avoids the wait
//! for its pattern, so the data may change character at any point. Every loop is right for any data.

use super::block::{Block, COPIES, Input, Layout, combine};
use super::dominant::dominant;
use super::items::{GROUP, Items, Row};
use super::losers::{self, skip_losers};
use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;
use crate::runtime::isa::if_vectorized;
use crate::runtime::prefetch::prefetch_far;

/// The items that the probe looks at.
const PROBE: usize = 64;
/// The distance between the items that [`short_runs`] takes together.
const STRIDE: usize = 64;

#[derive(Debug, PartialEq, Eq)]
enum Pattern {
    Mixed,
    /// Many items go to this bin, or to long runs of which this is the first.
    Dominant(u32),
    ShortRuns,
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
        return Pattern::Dominant(head[0]);
    }
    let repeated = head.windows(2).find(|pair| pair[0] == pair[1]);
    let bin = repeated.map_or(0, |pair| pair[0]);
    let later: u32 = tail.iter().map(|&other| u32::from(other == bin)).sum();
    if later >= PROBE as u32 / 4 {
        Pattern::Dominant(bin)
    } else {
        Pattern::ShortRuns
    }
}

pub(super) fn scatter<M: Monoid, I: Input<M>, const N: usize>(
    op: &M,
    table: &mut [M::Cell],
    layout: Layout,
    block: Block<I::Value>,
) -> Checked {
    let table = table.as_chunks_mut::<N>().0;
    let mut items = Items::<M, I, N>::of(op, block);
    if const { M::SELECTS && N == 1 }
        && losers::suits::<M>(table.len(), N)
        && table.len() <= items.bins.len()
        && layout == Layout::Near
    {
        let done = if_vectorized(
            #[inline(always)]
            || skip_losers(&items, table),
        );
        items = items.skip(done.unwrap_or(Ok(0))?);
    }
    let pattern = match block.in_order {
        true => Pattern::Mixed,
        false => probe(items.bins),
    };
    if let Pattern::Dominant(bin) = pattern
        && let Some(checked) = if_vectorized(
            #[inline(always)]
            || dominant(&items, table, layout, bin),
        )
    {
        return checked;
    }
    match (pattern, layout) {
        (_, Layout::Interleaved) => interleaved(items, table.as_chunks_mut().0),
        (Pattern::ShortRuns, _) => short_runs(items, table, layout),
        (_, Layout::Near) => near(items, table),
        (_, Layout::Far) => far(items, table),
    }
}

#[inline(never)]
fn near<M: Monoid, I: Input<M>, const N: usize>(
    items: Items<M, I, N>,
    table: &mut [Row<M, N>],
) -> Checked {
    let op = items.op;
    items.each(None, |_, bin, row| {
        table.get_mut(bin).map(|into| combine(op, into, row))
    })
}

#[inline(never)]
fn far<M: Monoid, I: Input<M>, const N: usize>(
    items: Items<M, I, N>,
    table: &mut [Row<M, N>],
) -> Checked {
    let op = items.op;
    items.each(Some(table.as_ptr()), |_, bin, row| {
        table.get_mut(bin).map(|into| combine(op, into, row))
    })
}

#[inline(never)]
fn interleaved<M: Monoid, I: Input<M>, const N: usize>(
    items: Items<M, I, N>,
    table: &mut [[Row<M, N>; COPIES]],
) -> Checked {
    let op = items.op;
    items.each(None, |place, bin, row| {
        let copies = table.get_mut(bin)?;
        combine(op, &mut copies[place], row);
        Some(())
    })
}

/// Takes items from several places in turn, so that neighbours in time are in different runs.
///
/// ```text
/// for each tile of GROUP × STRIDE items {
///     for step in 0..STRIDE { for place in 0..GROUP { apply item place × STRIDE + step } }
/// }
/// ```
#[inline(never)]
fn short_runs<M: Monoid, I: Input<M>, const N: usize>(
    mut items: Items<M, I, N>,
    table: &mut [Row<M, N>],
    layout: Layout,
) -> Checked {
    const TILE: usize = GROUP * STRIDE;
    while let (Some(bins), Some(rows)) = (
        items.bins.first_chunk::<TILE>(),
        items.rows.first_chunk::<TILE>(),
    ) {
        // The hardware finds the rows of runs that come in order.
        if layout == Layout::Far && bins[0].abs_diff(bins[TILE - 1]) as usize > 4 * TILE {
            for &bin in bins.iter().step_by(2) {
                prefetch_far(table.as_ptr().wrapping_add(bin as usize));
            }
        }
        let [mut index, mut values] = items.ahead;
        for step in 0..STRIDE {
            index.advance(GROUP);
            values.advance(GROUP);
            for place in 0..GROUP {
                let item = place * STRIDE + step;
                let into = table.get_mut(bins[item] as usize).ok_or(BadIndex)?;
                combine(items.op, into, &I::row(&rows[item]));
            }
        }
        items = items.skip(TILE);
    }
    near(items, table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_tells_patterns_apart() {
        let of = |bin: fn(u32) -> u32| probe(&(0..1024).map(bin).collect::<Vec<_>>());
        assert_eq!(of(|i| i * 7 % 100), Pattern::Mixed);
        assert_eq!(of(|i| if i % 5 == 0 { i } else { 3 }), Pattern::Dominant(3));
        assert_eq!(of(|i| i / 10), Pattern::ShortRuns);
        assert_eq!(of(|i| i / 300), Pattern::Dominant(0));
    }
}
