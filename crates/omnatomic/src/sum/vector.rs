//! Covers a row of lanes with the widest packed adds that its address allows. No add reaches past
//! the row: a padding lane could still change its neighbour, by quieting a NaN.

use core::ops::Range;

use super::Summand;
use super::cells::{LaneAccess, SumRef};
use crate::access::{Access, Of};
use crate::backend::{Address, Vectors};
use crate::op::Operation;
use crate::order::Order;
use crate::scope::Scope;
use crate::space::Space;

#[inline(always)]
pub(super) fn lanes_of<T: Summand>(value: &mut T) -> &mut [T::Lane] {
    // SAFETY: off SPIR-V, a summand starts with its lanes in a row.
    unsafe { core::slice::from_raw_parts_mut((&raw mut *value).cast(), T::LANES) }
}

/// Calls `f` with each lane's index. Up to 16 lanes it is written out, since LLVM unrolls a loop
/// round an atomic too late, if at all, to keep the lanes in registers.
#[inline(always)]
fn each_lane<T: Summand>(mut f: impl FnMut(usize)) {
    macro_rules! written_out {
        ($($i:literal)*) => {$(
            if const { T::LANES > $i } { f($i); }
        )*};
    }
    if const { T::LANES > 16 } {
        (0..T::LANES).for_each(f);
    } else {
        written_out!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
}

/// Replaces each lane by `f` of its index and itself.
#[inline(always)]
pub(super) fn map_lanes<T: Summand>(
    mut value: T,
    mut f: impl FnMut(usize, T::Lane) -> T::Lane,
) -> T {
    let lanes = lanes_of(&mut value);
    each_lane::<T>(
        #[inline(always)]
        |i| lanes[i] = f(i, lanes[i]),
    );
    value
}

/// Adds of 1, 2 and 4 words.
const WIDTHS: [usize; 3] = [1, 2, 4];

/// Splits `lanes` lanes into runs: single lanes first, then those for adds of 4, 2 and 1 words,
/// then single lanes again. `usable` says which widths may be used from lane `start`.
const fn runs(
    lanes: usize,
    lane_bytes: usize,
    start: usize,
    usable: [bool; 3],
) -> [Range<usize>; 5] {
    let mut ends = [start; 4];
    let mut i = 0;
    while i < 3 {
        let step = 4 * WIDTHS[2 - i] / lane_bytes;
        let whole = if usable[2 - i] {
            (lanes - ends[i]) / step * step
        } else {
            0
        };
        ends[i + 1] = ends[i] + whole;
        i += 1;
    }
    [
        0..start,
        start..ends[1],
        ends[1]..ends[2],
        ends[2]..ends[3],
        ends[3]..lanes,
    ]
}

impl<T: Summand, S: Scope, M: Space> SumRef<'_, T, S, M> {
    #[inline(always)]
    pub(super) fn lane(&self, index: usize) -> LaneAccess<T::Lane, S, M> {
        // SAFETY: callers stay below `T::LANES`, and each lane is a cell holding a number.
        unsafe { Access::new(Address::new(self.ptr.cast::<T::Lane>().add(index).cast())) }
    }

    #[inline(always)]
    fn word(&self, lane: usize) -> Address<u32, S, M> {
        // SAFETY: only packed adds, whose lanes are the sum's, go through it.
        unsafe { Address::new(self.ptr.cast::<T::Lane>().add(lane).cast()) }
    }

    /// Which of [`WIDTHS`], up to index `widest`, the back end has and the row is long enough for.
    const fn usable<O: Operation<T::Lane>>(widest: usize, start: usize) -> [bool; 3] {
        let mut usable = [false; 3];
        let mut i = 0;
        while i <= widest {
            let fits =
                4 * WIDTHS[i] + start * size_of::<T::Lane>() <= T::LANES * size_of::<T::Lane>();
            usable[i] = fits && Address::<u32, S, M>::PACKED[i].has(O::CODE);
            i += 1;
        }
        usable
    }

    /// [`accumulate`](Self::accumulate), or `None`, having done nothing, if no packed add applies.
    #[inline(always)]
    pub(super) fn accumulate_packed<O, const FETCH: bool>(
        &self,
        value: T,
        order: impl Order,
    ) -> Option<T>
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        // Each attempt is its own straight-line code, so that lanes stay in registers. The last two
        // serve a row that starts one lane short of a pair.
        macro_rules! attempts {
            ($($widest:literal from $start:literal),*) => {$(
                if const { Self::usable::<O>($widest, $start)[$widest] && ($start == 0 || 4 * WIDTHS[$widest] == 2 * size_of::<T::Lane>()) }
                    && self.aligned(WIDTHS[$widest], $start)
                {
                    return Some(self.cover::<O, $widest, $start, FETCH>(value, order));
                }
            )*};
        }
        attempts!(2 from 0, 1 from 0, 0 from 0, 1 from 1, 0 from 1);
        None
    }

    #[inline(always)]
    fn aligned(&self, words: usize, start: usize) -> bool {
        let address = self.ptr.addr() + start * size_of::<T::Lane>();
        let always = start == 0 && align_of::<T>() >= 4 * words;
        (always || address.is_multiple_of(4 * words)) && self.word(start).reaches(words)
    }

    const fn runs<O: Operation<T::Lane>>(widest: usize, start: usize) -> [Range<usize>; 5] {
        runs(
            T::LANES,
            size_of::<T::Lane>(),
            start,
            Self::usable::<O>(widest, start),
        )
    }

    #[inline(always)]
    fn cover<O, const WIDEST: usize, const START: usize, const FETCH: bool>(
        &self,
        mut value: T,
        order: impl Order,
    ) -> T
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        let lanes = lanes_of(&mut value);
        each_lane::<T>(
            #[inline(always)]
            |i| {
                macro_rules! packed {
                    ($($run:literal: $words:literal),*) => {$(
                        if const { Self::usable::<O>(WIDEST, START)[3 - $run] } {
                            let run = const { &Self::runs::<O>(WIDEST, START)[$run] };
                            if run.start <= i && i < run.end {
                                if (i - run.start) % (4 * $words / size_of::<T::Lane>()) == 0 {
                                    self.add_words::<O, $words, FETCH>(i, lanes, order);
                                }
                                return;
                            }
                        }
                    )*};
                }
                packed!(1: 4, 2: 2, 3: 1);
                lanes[i] = Self::accumulate_lane::<O, FETCH>(self.lane(i), lanes[i], order);
            },
        );
        value
    }

    /// Adds the `WORDS` words from lane `start` on, and leaves the result in their place.
    #[inline(always)]
    fn add_words<O, const WORDS: usize, const FETCH: bool>(
        &self,
        start: usize,
        lanes: &mut [T::Lane],
        order: impl Order,
    ) where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        // Lane by lane: loads of whole words would overlap from one attempt to the next, and so
        // keep the value in memory.
        let count = 4 * WORDS / size_of::<T::Lane>();
        let mut words = [0_u32; WORDS];
        for i in 0..count {
            // SAFETY: the words have room for `count` lanes of floats, for which any bits are valid.
            unsafe {
                (&raw mut words)
                    .cast::<T::Lane>()
                    .add(i)
                    .write(O::prepare(lanes[start + i]))
            };
        }
        let old = self
            .word(start)
            .add_packed::<Of<O, T::Lane>, WORDS, FETCH>(words, order);
        for i in 0..count {
            // SAFETY: likewise.
            lanes[start + i] = unsafe { (&raw const old).cast::<T::Lane>().add(i).read() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::runs;

    #[test]
    fn runs_cover_each_lane_once_with_the_widest_add() {
        assert_eq!(
            runs(7, 4, 0, [false, true, true]),
            [0..0, 0..4, 4..6, 6..6, 6..7]
        );
        assert_eq!(
            runs(3, 4, 1, [false, true, false]),
            [0..1, 1..1, 1..3, 3..3, 3..3]
        );
        assert_eq!(
            runs(15, 2, 0, [true; 3]),
            [0..0, 0..8, 8..12, 12..14, 14..15]
        );
        assert_eq!(
            runs(4, 2, 1, [true, false, false]),
            [0..1, 1..1, 1..1, 1..3, 3..4]
        );
    }
}
