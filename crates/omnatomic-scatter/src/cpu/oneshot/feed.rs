//! Cuts items into blocks that stay in the first-level cache between being prepared and applied.

use super::job::Job;
use super::pick::{SLACK, pick, rebase};
use crate::cpu::kernel::{Block, Layout, NARROW, with_narrow_lanes};
use crate::error::{BadIndex, Checked};
use crate::runtime::memory::at_least;
use crate::runtime::parallel::pieces;
use crate::runtime::prefetch::Stream;
use std::ops::{Range, RangeInclusive};

/// The items in a block.
pub(super) const BLOCK: usize = 1024;
/// Those in one for a far table, whose prefetching starts afresh with each block.
const LONG_BLOCK: usize = 4 * BLOCK;
/// The cells that are encoded at once, in bytes, unless a row is longer.
const ENCODED_BYTES: usize = 32 << 10;
/// How far ahead an input is prefetched.
const LEAD_BYTES: usize = 4 << 10;
/// A generous bound on the buffers of one thread.
pub(super) const BUFFER_BYTES: usize = 160 << 10;

pub(super) type Apply<'a, A> = &'a mut dyn FnMut(Block<A>) -> Checked;

/// One thread's buffers.
pub(super) struct Feeder<'a, A> {
    bins: Vec<u32>,
    rows: Vec<u32>,
    picked: Vec<u32>,
    offsets: Vec<u32>,
    cells: Cells<'a, A>,
}

impl<'a, A: Copy> Feeder<'a, A> {
    pub(super) fn new(job: Job<'a, A>) -> Self {
        Self {
            bins: Vec::new(),
            rows: Vec::new(),
            picked: Vec::new(),
            offsets: Vec::new(),
            cells: Cells::new(job),
        }
    }

    /// Applies `items` to a table of the whole window.
    pub(super) fn all(&mut self, items: Range<usize>, apply: Apply<A>) -> Checked {
        let window = self.cells.job.window;
        for block in pieces(items, self.cells.block) {
            if window.partial {
                self.within(block, 0..window.rows, apply)?;
            } else {
                let bins = window.read(block.clone(), &mut self.bins);
                self.cells.consecutive(block.start, bins, apply)?;
            }
        }
        Ok(())
    }

    /// Applies the items of one block that fall in `rows` to a table of those rows alone. Returns
    /// the least and greatest row of the whole block.
    pub(super) fn within(
        &mut self,
        block: Range<usize>,
        rows: Range<usize>,
        apply: Apply<A>,
    ) -> Checked<RangeInclusive<u32>> {
        let window = self.cells.job.window;
        let (first, len) = (block.start, block.len());
        let bins = window.read(block, &mut self.bins);
        let rebased = at_least(&mut self.rows, len, 0);
        let span = rebase(bins, rows.start as u32, rebased);
        let (least, greatest) = (*span.start() as usize, *span.end() as usize);
        if greatest >= window.rows && !window.partial {
            return Err(BadIndex);
        }
        if rows.contains(&least) && rows.contains(&greatest) {
            self.cells.consecutive(first, rebased, apply)?;
        } else if least < rows.end && greatest >= rows.start {
            let picked = at_least(&mut self.picked, len + SLACK, 0);
            let offsets = at_least(&mut self.offsets, len + SLACK, 0);
            let count = pick(rebased, rows.len() as u32, picked, offsets);
            let (bins, offsets) = (&picked[..count], &offsets[..count]);
            self.cells
                .some_of(first..first + len, bins, offsets, apply)?;
        }
        Ok(span)
    }
}

/// Finds the cells that go with a block's bins.
pub(super) struct Cells<'a, A> {
    job: Job<'a, A>,
    /// The items that suit the window's table.
    block: usize,
    encoded: Vec<A>,
    pub(super) gathered: Vec<A>,
}

/// The rows of consecutive items, borrowed if they can be.
pub(super) fn rows_of<'a, A: Copy>(
    job: &Job<'a, A>,
    items: Range<usize>,
    buffer: &'a mut Vec<A>,
) -> &'a [A] {
    let lanes = job.lanes();
    if let Some(all) = job.source.borrowed() {
        return &all[items.start * lanes..items.end * lanes];
    }
    let cells = at_least(buffer, items.len() * lanes, job.identity());
    job.source.encode(items, cells);
    cells
}

impl<'a, A: Copy> Cells<'a, A> {
    pub(super) fn new(job: Job<'a, A>) -> Self {
        let bytes = job.window.rows * job.lanes() * size_of::<A>();
        let is_long = Layout::of_bytes(bytes) == Layout::Far && !job.window.partial;
        Self {
            job,
            block: if is_long { LONG_BLOCK } else { BLOCK },
            encoded: Vec::new(),
            gathered: Vec::new(),
        }
    }

    fn rows_at_once(&self) -> usize {
        // A near table shares the first cache with them.
        let bytes = ENCODED_BYTES / if self.block == BLOCK { 2 } else { 1 };
        (bytes / (self.job.lanes() * size_of::<A>())).clamp(1, self.block)
    }

    /// The inputs to prefetch during `items`. What is narrowed or `encoded` is read a whole block at
    /// once, so it must be fetched a whole block ahead.
    fn ahead(&self, items: Range<usize>, encoded: bool) -> [Stream; 2] {
        let lead = |stream: Stream, by_block: bool| {
            let near = LEAD_BYTES.div_ceil(stream.item_bytes.max(1));
            stream.skip((items.start + near).max(if by_block { items.end } else { 0 }))
        };
        let index = self.job.window.index;
        [
            lead(index.stream(), index.as_u32().is_none()),
            lead(self.job.source.stream(), encoded),
        ]
    }

    /// A block that reads the items from `first` on where they lie, if the source allows that.
    fn in_place<'b>(&self, first: usize, bins: &'b [u32]) -> Option<Block<'b, A>>
    where
        'a: 'b,
    {
        let source = self.job.source;
        let start = first * source.lanes();
        match source.borrowed() {
            Some(all) => Some(Block::new(bins, &all[start..])),
            None => Some(Block {
                singles: Some(&source.singles()?[start..]),
                ..Block::new(bins, &[])
            }),
        }
    }

    /// Applies the items from `first` on.
    fn consecutive(&mut self, first: usize, bins: &[u32], apply: Apply<A>) -> Checked {
        if let Some(block) = self.in_place(first, bins) {
            let ahead = self.ahead(first..first + bins.len(), false);
            return apply(Block { ahead, ..block });
        }
        let len = self.rows_at_once();
        for (nth, bins) in bins.chunks(len).enumerate() {
            let items = first + nth * len..first + nth * len + bins.len();
            let ahead = self.ahead(items.clone(), true);
            let cells = rows_of(&self.job, items, &mut self.encoded);
            apply(Block {
                ahead,
                ..Block::new(bins, cells)
            })?;
        }
        Ok(())
    }

    /// Applies the items at `offsets` within one block.
    fn some_of(
        &mut self,
        block: Range<usize>,
        bins: &[u32],
        offsets: &[u32],
        apply: Apply<A>,
    ) -> Checked {
        let lanes = self.job.lanes();
        if lanes > NARROW || bins.len() < block.len() / 16 {
            return self.scattered(block.start, bins, offsets, apply);
        }
        // Encoding all narrow rows with vectors costs less than encoding some one by one.
        let factor = block.len().div_ceil(bins.len().max(1));
        let ahead = self
            .ahead(block.clone(), true)
            .map(|stream| stream.faster(factor));
        let all = rows_of(&self.job, block, &mut self.encoded);
        let cells = at_least(&mut self.gathered, bins.len() * lanes, self.job.identity());
        gather(all, lanes, offsets, cells);
        apply(Block {
            ahead,
            ..Block::new(bins, cells)
        })
    }

    /// Applies the items at `offsets` from `first`, which may be far apart.
    pub(super) fn scattered(
        &mut self,
        first: usize,
        bins: &[u32],
        offsets: &[u32],
        apply: Apply<A>,
    ) -> Checked {
        let (job, lanes) = (self.job, self.job.lanes());
        if let Some(block) = self.in_place(first, bins).filter(|_| lanes > NARROW) {
            let offsets = Some(offsets);
            return apply(Block { offsets, ..block });
        }
        let all = job.source.borrowed().map(|all| &all[first * lanes..]);
        for part in pieces(0..bins.len(), self.rows_at_once()) {
            let cells = at_least(&mut self.gathered, part.len() * lanes, job.identity());
            if let Some(all) = all {
                gather(all, lanes, &offsets[part.clone()], cells);
            } else {
                job.source.gather(first, &offsets[part.start..], cells);
            }
            apply(Block::new(&bins[part], cells))?;
        }
        Ok(())
    }
}

/// Copies narrow rows.
fn gather<A: Copy>(all: &[A], lanes: usize, offsets: &[u32], cells: &mut [A]) {
    fn rows<A: Copy, const N: usize>(all: &[A], offsets: &[u32], cells: &mut [A]) {
        let all = all.as_chunks::<N>().0;
        for (row, &offset) in cells.as_chunks_mut().0.iter_mut().zip(offsets) {
            *row = all[offset as usize];
        }
    }
    with_narrow_lanes!(lanes, N => rows::<A, N>(all, offsets, cells), unreachable!());
}
