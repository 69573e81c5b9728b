//! A caller's indices, of whatever type, read as blocks of `u32`.

use super::Index;
use crate::Error;
use crate::runtime::isa::vectorized;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::prefetch::Stream;
use omnatomic::Atomic;
use omnatomic::order::Relaxed;
use std::ops::Range;

/// The most bins in one table. A negative `i32`, read as a `u32`, is then never a bin.
pub(crate) const MOST_BINS: usize = 1 << 31;

/// The indices that a thread checks at a time.
const GRAIN: usize = 1 << 19;

/// A slice of indices. Behind `dyn`, it keeps the index type out of the engine.
pub(crate) trait Indices: Sync {
    fn len(&self) -> usize;
    /// One index.
    fn value(&self, position: usize) -> i128;
    /// The index whose items take no part.
    fn ignored(&self) -> Option<i128>;
    /// The indices themselves, if they have 32 bits and none is ignored.
    fn as_u32(&self) -> Option<&[u32]>;
    /// The indices themselves, if they have 64 bits and none is ignored.
    fn as_u64(&self) -> Option<&[u64]>;
    /// Writes `index - first_bin`, or [`MOST_BINS`] or more where that does not fit below it or the
    /// index is ignored.
    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]);
    fn stream(&self) -> Stream;
    /// The position of the first of `items` that is not ignored, and names none of `bins` bins.
    fn first_bad(&self, items: Range<usize>, bins: usize) -> Option<usize>;
}

impl dyn Indices + '_ {
    pub(crate) fn check(&self, bins: usize) -> Result<(), Error> {
        let first_bad = match parallel::threads_for(self.len(), GRAIN) {
            1 => self.first_bad(0..self.len(), bins),
            threads => {
                let first = Atomic::new(usize::MAX);
                parallel::each(threads, pieces(0..self.len(), GRAIN), |items| {
                    if let Some(position) = self.first_bad(items, bins) {
                        first.min(position, Relaxed);
                    }
                });
                Some(first.load(Relaxed)).filter(|&position| position < usize::MAX)
            }
        };
        first_bad.map_or(Ok(()), |position| {
            Err(Error::IndexOutOfRange {
                position,
                value: self.value(position),
                bins,
            })
        })
    }

    /// Why a loop met a bad index.
    pub(crate) fn explain(&self, bins: usize) -> Error {
        self.check(bins).err().unwrap_or(Error::IndexChanged)
    }
}

pub(crate) struct IndexSlice<'a, I> {
    index: &'a [I],
    ignored: Option<I>,
    /// The same, even if `I` cannot hold it.
    ignored_value: Option<i128>,
}

impl<'a, I: Index> IndexSlice<'a, I> {
    /// An `ignored` value that `I` cannot hold matches nothing.
    #[inline]
    pub(crate) fn new(index: &'a [I], ignored: Option<i128>) -> Self {
        Self {
            index,
            ignored: ignored.and_then(I::with_value),
            ignored_value: ignored,
        }
    }

    fn as_unsigned<U: bytemuck::Pod>(&self) -> Option<&[U]> {
        let plain = size_of::<I>() == size_of::<U>() && self.ignored.is_none();
        plain.then(|| bytemuck::cast_slice(self.index))
    }
}

impl<I: Index> Indices for IndexSlice<'_, I> {
    fn len(&self) -> usize {
        self.index.len()
    }

    fn value(&self, position: usize) -> i128 {
        self.index[position].value()
    }

    fn ignored(&self) -> Option<i128> {
        self.ignored_value
    }

    fn as_u32(&self) -> Option<&[u32]> {
        self.as_unsigned()
    }

    fn as_u64(&self) -> Option<&[u64]> {
        self.as_unsigned()
    }

    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]) {
        let (index, ignored) = (&self.index[items], self.ignored);
        vectorized(
            #[inline(always)]
            move || {
                if ignored.is_none() {
                    let mut all = 0;
                    for (bin, index) in bins.iter_mut().zip(index) {
                        let relative = index.bin().wrapping_sub(first_bin);
                        all |= relative;
                        *bin = relative as u32;
                    }
                    // Truncation is cheaper than saturation, and right unless a high bit was set.
                    if all < MOST_BINS {
                        return;
                    }
                }
                let ignored = ignored.map_or(usize::MAX, I::bin);
                for (bin, index) in bins.iter_mut().zip(index) {
                    let index = Some(index.bin()).filter(|&bin| bin != ignored);
                    let relative = index.map_or(MOST_BINS, |bin| bin.wrapping_sub(first_bin));
                    *bin = relative.min(MOST_BINS) as u32;
                }
            },
        );
    }

    fn stream(&self) -> Stream {
        Stream::new(self.index.as_ptr(), size_of::<I>())
    }

    fn first_bad(&self, items: Range<usize>, bins: usize) -> Option<usize> {
        const STEP: usize = 256;
        let index = &self.index[items.clone()];
        let is_bad = |&index: &I| (index.bin() >= bins) & (Some(index) != self.ignored);
        let narrow = self.as_u32().map(|all| &all[items.clone()]);
        let start = vectorized(
            #[inline(always)]
            || {
                // Loops with no early exit can use vectors, and this one the fullest.
                let greatest = narrow.map(|all| all.iter().fold(0, |most, &bin| bin.max(most)));
                if greatest.is_some_and(|greatest| (greatest as usize) < bins.min(MOST_BINS)) {
                    return None;
                }
                for (nth, some) in index.chunks(STEP).enumerate() {
                    if some.iter().fold(false, |any, index| any | is_bad(index)) {
                        return Some(nth * STEP);
                    }
                }
                None
            },
        )?;
        Some(items.start + start + index[start..].iter().position(is_bad)?)
    }
}
