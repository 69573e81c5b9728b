//! One thread's way through some bins, a block at a time.
//!
//! Every output takes its turn at a block while the block's rows are in cache, so several reductions
//! make one pass over memory.

use super::gather::{Buffers, Converted, MOST_ITEMS};
use super::reducer::{Reducer, Spare};
use super::supply::{Segments, Supplier, Supply};
use crate::cpu::cells::Patch;
use crate::plan::{Csr, SEGMENT};
use crate::runtime::caches::{Caches, Streaming};
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{checkpoint, pieces};
use std::ops::Range;

/// The values of a block, unless a segment has more.
const BLOCK_VALUES: usize = 32 << 10;
/// The cells of a block's segments, in bytes, unless one row has more.
const BLOCK_CELL_BYTES: usize = 128 << 10;

/// What all threads share.
pub(super) struct Walk<'a> {
    pub(super) csr: &'a Csr,
    pub(super) supply: &'a dyn Supply,
    pub(super) reducers: &'a [Reducer<'a>],
    most_items: usize,
    most_segments: usize,
    /// Whether results go past the cache, to leave it to the values.
    bypass: bool,
}

/// For each reducer, the cells of one whole row.
pub(super) type Partial = Vec<Buffer>;

/// What one thread keeps from block to block.
#[derive(Default)]
pub(super) struct Local {
    converted: Converted,
    spare: Spare,
    buffers: Buffers,
}

impl<'a> Walk<'a> {
    pub(super) fn new(csr: &'a Csr, supply: &'a dyn Supply, reducers: &'a [Reducer<'a>]) -> Self {
        let cell_bytes = reducers.iter().map(Reducer::cell_bytes).max().unwrap_or(8);
        let row_bytes: usize = reducers.iter().map(Reducer::row_bytes).sum();
        let out_bytes = (csr.offsets.len() - 1).saturating_mul(row_bytes);
        let width = supply.width();
        Self {
            bypass: out_bytes > 1 << 20 && out_bytes > Caches::get().l3 / 4,
            csr,
            supply,
            reducers,
            most_items: (BLOCK_VALUES / width / SEGMENT * SEGMENT).clamp(SEGMENT, MOST_ITEMS),
            most_segments: (BLOCK_CELL_BYTES / (width * cell_bytes)).clamp(1, MOST_ITEMS),
        }
    }

    /// Writes the results of `bins`. `outs` has their rows of each output, and is used up.
    pub(super) fn bins(
        &self,
        mut bins: Range<usize>,
        outs: &mut [&mut [u8]],
        supplier: &mut dyn Supplier,
        local: &mut Local,
    ) {
        let (offsets, long_bins) = (&self.csr.offsets, &self.csr.long_bins);
        let mut long_bins = long_bins
            [long_bins.partition_point(|&bin| (bin as usize) < bins.start)..]
            .iter()
            .peekable();
        let (mut partial, streaming) = (Partial::new(), self.bypass.then(Streaming::default));
        while !bins.is_empty() {
            let first = bins.start;
            if long_bins.next_if_eq(&&(first as u32)).is_some() {
                let slots = self.csr.slots(first..first + 1);
                self.accumulate(first, slots, &mut partial, supplier, local);
                self.finish(first, &partial, outs, local);
                bins.start += 1;
            } else {
                let end = long_bins
                    .peek()
                    .map_or(bins.end, |&&bin| bins.end.min(bin as usize));
                let bounds = self.block_of(&offsets[first..=end.min(first + self.most_segments)]);
                let segments = Segments {
                    bounds,
                    bin: first,
                    are_bins: true,
                };
                checkpoint();
                supplier.supply(segments, &mut |which, block, columns| {
                    for (reducer, out) in self.reducers[which.clone()].iter().zip(&mut outs[which])
                    {
                        let out = patch(reducer, out, bounds.len() - 1, columns.clone());
                        let block = block.read_as(reducer.dtype, &mut local.converted);
                        // SAFETY: each result is written once, and read only after this call.
                        unsafe {
                            reducer.results(
                                block,
                                out,
                                streaming.as_ref(),
                                &mut local.spare,
                                &mut local.buffers,
                            )
                        };
                    }
                });
                bins.start += bounds.len() - 1;
            }
            self.split(outs, bins.start - first).for_each(drop);
        }
    }

    /// The first of some offsets, as many as mark one block.
    fn block_of<'b>(&self, offsets: &'b [u32]) -> &'b [u32] {
        const STEP: usize = 32;
        let fits = |end: &u32| (end - offsets[0]) as usize <= self.most_items;
        // A search by halves would wait for each line that it jumps to.
        let start = STEP
            * (offsets
                .iter()
                .step_by(STEP)
                .take_while(|end| fits(end))
                .count()
                - 1);
        &offsets[..start + offsets[start..offsets.len().min(start + STEP)].partition_point(fits)]
    }

    /// Sets `partial` to what some slots of one bin add up to, segment by segment.
    pub(super) fn accumulate(
        &self,
        bin: usize,
        slots: Range<usize>,
        partial: &mut Partial,
        supplier: &mut dyn Supplier,
        local: &mut Local,
    ) {
        partial.resize_with(self.reducers.len(), Buffer::default);
        for (reducer, row) in self.reducers.iter().zip(&mut *partial) {
            reducer.clear(row);
        }
        for slots in pieces(slots, self.most_items) {
            let bounds =
                &mut [slots.end as u32; MOST_ITEMS / SEGMENT + 1][..=slots.len().div_ceil(SEGMENT)];
            for (bound, start) in bounds.iter_mut().zip(slots.step_by(SEGMENT)) {
                *bound = start as u32;
            }
            let segments = Segments {
                bounds,
                bin,
                are_bins: false,
            };
            checkpoint();
            supplier.supply(segments, &mut |which, block, columns| {
                for (reducer, row) in self.reducers[which.clone()].iter().zip(&mut partial[which]) {
                    let bytes = reducer.cell_bytes();
                    let row = &mut row.as_mut()[columns.start * bytes..columns.end * bytes];
                    let block = block.read_as(reducer.dtype, &mut local.converted);
                    let segments = reducer.cells(block, &mut local.spare.cells, &mut local.buffers);
                    segments
                        .chunks_exact(row.len())
                        .for_each(|cells| reducer.merge(row, cells));
                }
            });
        }
    }

    /// Writes the result of a bin to the first row of each output.
    pub(super) fn finish(
        &self,
        bin: usize,
        partial: &Partial,
        outs: &mut [&mut [u8]],
        local: &mut Local,
    ) {
        for ((reducer, cells), out) in self.reducers.iter().zip(partial).zip(outs) {
            let out = patch(reducer, out, 1, 0..reducer.width);
            reducer.finish(
                cells.as_ref(),
                &self.csr.offsets[bin..=bin + 1],
                out,
                &mut local.spare.counts,
            );
        }
    }

    /// Takes the rows of `bins` bins off the front of each output.
    pub(super) fn split<'b, 'c>(
        &'b self,
        outs: &'b mut [&'c mut [u8]],
        bins: usize,
    ) -> impl Iterator<Item = &'c mut [u8]> + 'b {
        self.reducers.iter().zip(outs).map(move |(reducer, out)| {
            out.split_off_mut(..bins * reducer.row_bytes())
                .expect("an output has a row for each bin")
        })
    }
}

fn patch<'a>(
    reducer: &Reducer,
    out: &'a mut [u8],
    bins: usize,
    columns: Range<usize>,
) -> Patch<'a, u8> {
    Patch {
        rows: &mut out[..bins * reducer.row_bytes()],
        width: reducer.width,
        columns,
    }
}
