//! Exact sums: floats as fixed-point integers, cut into limbs that add without carries.

use super::addend::Addend;
use super::finish::Decode;
use super::integer::Outcome;
use super::limbs::{Limbs, Stretch};
use super::memory::{Input, Word};
use super::operation::{CellOp, Term};
use super::params::{Bits, Finish, NONE, Pass};
use super::round::round;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, order::Relaxed};
use omnatomic_kernel::Invocation;

pub(super) struct Exact;

impl CellOp for Exact {
    cells!(Atomic<u64>, Atomic, add, 0, u64::wrapping_add);

    #[inline(always)]
    fn limbs(pass: &Pass, header: &[u32]) -> Limbs {
        Limbs::scanned(pass.wide, pass.cutting.bits, header)
    }

    #[inline(always)]
    fn stretch(pass: &Pass, limbs: Limbs) -> Stretch {
        limbs.stretch(pass.cutting, pass.window.len)
    }

    #[inline(always)]
    fn term(
        pass: &Pass,
        limbs: Limbs,
        values: &[Input],
        _: &[Self::Global],
        at: u32,
        element: u32,
        nth: u32,
    ) -> Term<u64> {
        let addend = Addend::new(pass.wide, limbs, pass.widened(values, at));
        let lane = addend.first_lane(limbs) + nth;
        let value = addend.share(limbs, lane);
        Term {
            cell: if value == 0 {
                NONE
            } else {
                element * limbs.lanes + lane
            },
            value,
        }
    }
}

impl Decode for Exact {
    #[inline(always)]
    fn limbs(finish: &Finish, header: &[u32]) -> Limbs {
        Limbs::scanned(finish.output, finish.cutting.bits, header)
    }

    #[inline(always)]
    fn stretch(finish: &Finish, limbs: Limbs) -> Stretch {
        limbs.stretch(finish.cutting, finish.window.len)
    }

    #[inline(always)]
    fn decode(
        finish: &Finish,
        limbs: Limbs,
        cells: &[u32],
        n: u32,
        old: Bits,
        count: u32,
    ) -> Outcome {
        let own = Addend::new(finish.output, limbs, finish.own(old));
        let first = n * limbs.lanes;
        Outcome::of(round(
            finish.output,
            limbs,
            cells,
            first,
            own,
            finish.divisor(count),
        ))
    }
}

/// Zeroes the cells of one round.
#[inline(always)]
pub(super) fn clear(at: Invocation, finish: &Finish, words: &[Word], header: &[u32]) {
    let limbs = <Exact as Decode>::limbs(finish, header);
    let len = 2 * limbs.lanes * <Exact as Decode>::stretch(finish, limbs).len;
    let mut n = at.index();
    while n < len {
        words[n as usize].store(0, Relaxed);
        n += at.count();
    }
}
