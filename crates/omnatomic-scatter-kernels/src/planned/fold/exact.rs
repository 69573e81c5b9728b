//! Exact sums and means.

use super::{Fold, Own, read, scales_as, write};
use crate::Bits;
use crate::addend::Addend;
use crate::integer::Outcome;
use crate::memory::{Output, Word};
use crate::operation::Number;
use crate::planned::{Run, exact_limbs};
use crate::round::round;
use core::marker::PhantomData;

/// `LANES` is enough for `T`. A half uses fewer.
pub(in crate::planned) struct Exact<T, const LANES: usize> {
    cells: [u64; LANES],
    value: PhantomData<T>,
}

impl<T, const LANES: usize> Exact<T, LANES> {
    #[inline(always)]
    fn add(&mut self, lane: u32, share: u64) {
        self.cells[lane as usize] = self.cells[lane as usize].wrapping_add(share);
    }
}

impl<T: Number, const LANES: usize> Fold for Exact<T, LANES> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            cells: [0; LANES],
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        let limbs = exact_limbs(run.wide);
        let addend = Addend::new(run.wide, limbs, value);
        let mut lane = addend.first_lane(limbs);
        let end = limbs.lanes.min(lane + limbs.touched);
        while lane < end {
            self.add(lane, addend.share(limbs, lane));
            lane += 1;
        }
    }

    #[inline(always)]
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32) {
        let (lanes, mut lane) = (exact_limbs(run.wide).lanes, 0);
        while lane < lanes {
            self.add(lane, read(partials, n * lanes + lane));
            lane += 1;
        }
    }

    #[inline(always)]
    fn store(&self, run: &Run, partials: &[Word], n: u32) {
        let (lanes, mut lane) = (exact_limbs(run.wide).lanes, 0);
        while lane < lanes {
            write(partials, n * lanes + lane, self.cells[lane as usize]);
            lane += 1;
        }
    }

    #[inline(always)]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        _: &[u32],
        _: &[Output],
        _: u32,
    ) -> Outcome {
        let limbs = exact_limbs(run.wide);
        let own = Addend::new(run.wide, limbs, own.value);
        Outcome::of(round(
            run.wide,
            limbs,
            &self.cells,
            0,
            own,
            run.divisor(count),
        ))
    }
}
