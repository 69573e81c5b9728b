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

/// Replaces each lane in `run` by `f` of its index and itself. A counted loop, unlike a slice
/// iterator, is unrolled early enough for the lanes to stay in registers.
#[inline(always)]
pub(super) fn map_run<L: Copy>(
    lanes: &mut [L],
    run: Range<usize>,
    mut f: impl FnMut(usize, L) -> L,
) {
    for i in run {
        lanes[i] = f(i, lanes[i]);
    }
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
                    let runs = const { runs(T::LANES, size_of::<T::Lane>(), $start, Self::usable::<O>($widest, $start)) };
                    return Some(self.cover::<O, FETCH>(runs, value, order));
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

    #[inline(always)]
    fn cover<O, const FETCH: bool>(
        &self,
        runs: [Range<usize>; 5],
        mut value: T,
        order: impl Order,
    ) -> T
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        let lanes = lanes_of(&mut value);
        let [head, fours, twos, ones, tail] = runs;
        map_run(
            lanes,
            head,
            #[inline(always)]
            |i, x| Self::accumulate_lane::<O, FETCH>(self.lane(i), x, order),
        );
        self.add_run::<O, 4, FETCH>(fours, lanes, order);
        self.add_run::<O, 2, FETCH>(twos, lanes, order);
        self.add_run::<O, 1, FETCH>(ones, lanes, order);
        map_run(
            lanes,
            tail,
            #[inline(always)]
            |i, x| Self::accumulate_lane::<O, FETCH>(self.lane(i), x, order),
        );
        value
    }

    #[inline(always)]
    fn add_run<O, const WORDS: usize, const FETCH: bool>(
        &self,
        run: Range<usize>,
        lanes: &mut [T::Lane],
        order: impl Order,
    ) where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        let step = 4 * WORDS / size_of::<T::Lane>();
        let mut start = run.start;
        while start < run.end {
            map_run(lanes, start..start + step, |_, x| O::prepare(x));
            let words = lanes[start..start + step]
                .as_mut_ptr()
                .cast::<[u32; WORDS]>();
            // SAFETY: those lanes are `WORDS` words of floats, for which any bits are valid.
            unsafe {
                let old = self
                    .word(start)
                    .add_packed::<Of<O, T::Lane>, WORDS, FETCH>(words.read_unaligned(), order);
                words.write_unaligned(old);
            }
            start += step;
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
