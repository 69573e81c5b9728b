//! A caller's indices, of whatever type, read as blocks of `u32`.

use super::isa::vectorized;
use super::kernel::Stream;
use crate::{Error, Index, index};
use std::ops::Range;

/// The most bins in one table. A negative `i32`, read as a `u32`, is then never a bin.
pub(crate) const MOST_BINS: usize = 1 << 31;

/// A slice of indices. Behind `dyn`, it keeps the index type out of the engine.
pub(crate) trait Indices: Sync {
    fn len(&self) -> usize;
    /// The indices themselves, if they have 32 bits.
    fn as_u32(&self) -> Option<&[u32]>;
    /// The indices themselves, if they have 64 bits.
    fn as_u64(&self) -> Option<&[u64]>;
    /// Writes `index - first_bin`, or [`MOST_BINS`] or more where that does not fit below it.
    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]);
    fn stream(&self) -> Stream;
    fn check(&self, bins: usize) -> Result<(), Error>;
}

impl<I: Index> Indices for &[I] {
    fn len(&self) -> usize {
        <[I]>::len(self)
    }

    fn as_u32(&self) -> Option<&[u32]> {
        (size_of::<I>() == 4).then(|| bytemuck::cast_slice(self))
    }

    fn as_u64(&self) -> Option<&[u64]> {
        (size_of::<I>() == 8).then(|| bytemuck::cast_slice(self))
    }

    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]) {
        let index = &self[items];
        let all = vectorized(
            #[inline(always)]
            || {
                let mut all = 0;
                for (bin, index) in bins.iter_mut().zip(index) {
                    let relative = index.bin().wrapping_sub(first_bin);
                    all |= relative;
                    *bin = relative as u32;
                }
                all
            },
        );
        // Truncation is cheaper than saturation, and right unless a high bit was set.
        if all >= MOST_BINS {
            for (bin, index) in bins.iter_mut().zip(index) {
                *bin = index.bin().wrapping_sub(first_bin).min(MOST_BINS) as u32;
            }
        }
    }

    fn stream(&self) -> Stream {
        Stream::new(self, 1)
    }

    fn check(&self, bins: usize) -> Result<(), Error> {
        index::check(self, bins)
    }
}

/// The indices as seen by a table that holds the bins from `first_bin` on.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    pub(super) index: &'a dyn Indices,
    pub(super) first_bin: usize,
    pub(super) rows: usize,
    /// Whether other windows hold other bins. The indices have then been checked already, and an
    /// item outside this window is skipped.
    pub(super) partial: bool,
}

impl<'a> Window<'a> {
    /// The rows of some items. One that is outside the window is `rows` or more.
    pub(super) fn read<'b>(&self, items: Range<usize>, buffer: &'b mut Vec<u32>) -> &'b [u32]
    where
        'a: 'b,
    {
        match self.index.as_u32() {
            Some(index) if self.first_bin == 0 => &index[items],
            _ => {
                let bins = at_least(buffer, items.len(), 0);
                self.index.narrow(items, self.first_bin, bins);
                bins
            }
        }
    }

    /// The row of one item, if it is inside the window.
    pub(super) fn row(&self, item: usize) -> Option<u32> {
        let mut row = [0];
        self.index.narrow(item..item + 1, self.first_bin, &mut row);
        Some(row[0]).filter(|&row| (row as usize) < self.rows)
    }
}

/// The first `len` elements of a buffer that grows on demand.
pub(crate) fn at_least<A: Copy>(buffer: &mut Vec<A>, len: usize, filler: A) -> &mut [A] {
    if buffer.len() < len {
        buffer.resize(len, filler);
    }
    &mut buffer[..len]
}
