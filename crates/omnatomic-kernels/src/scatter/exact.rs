//! Exact sums: floats as fixed-point integers, cut into limbs that add without carries.

use super::addend::Addend;
use super::finish::Decode;
use super::limbs::{Limbs, Stretch};
use super::memory::{Input, Word};
use super::operation::{CellOp, Number, Term, cells};
use super::params::{Bits, Finish, NONE, Pass};
use super::round::round;
use crate::Invocation;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, order::Relaxed};

pub(super) struct Exact;

impl CellOp for Exact {
    cells!(Atomic<u64>, Atomic, add, 0, Number::plus);

    #[inline(always)]
    fn limbs(pass: &Pass, header: &[u32]) -> Limbs {
        Limbs::scanned(pass.value, pass.cutting.bits, header)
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
        at: u32,
        element: u32,
        nth: u32,
    ) -> Term<u64> {
        let addend = Addend::new(pass.value, limbs, pass.value.load(values, at));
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
        Limbs::scanned(finish.value, finish.cutting.bits, header)
    }

    #[inline(always)]
    fn stretch(finish: &Finish, limbs: Limbs) -> Stretch {
        limbs.stretch(finish.cutting, finish.window.len)
    }

    #[inline(always)]
    fn decode(finish: &Finish, limbs: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits {
        let own = if finish.include != 0 {
            old
        } else {
            Bits::narrow(0)
        };
        let own = Addend::new(finish.value, limbs, own);
        let divisor = if finish.reduction == Finish::MEAN {
            count
        } else {
            1
        };
        round(finish.value, limbs, cells, n * limbs.lanes, own, divisor)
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
