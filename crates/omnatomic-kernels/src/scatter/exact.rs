//! Exact sums: a float as a fixed-point integer, cut into limbs that add without carries.

use super::bits::SIGN;
use super::operation::{Number, Operation, Term, cells};
use super::{NONE, Pass};
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, order::Relaxed};

pub(super) struct Exact;

impl Operation for Exact {
    cells!(Atomic<u64>, add, 0, Number::plus);

    #[inline(always)]
    fn terms(pass: &Pass) -> u32 {
        pass.limbs.touched
    }

    #[inline(always)]
    fn term(pass: &Pass, values: &[u32], at: u32, element: u32, nth: u32) -> Term<u64> {
        let (format, limbs) = (pass.value, pass.limbs);
        let value = format.load(values, at);
        let (negative, high) = (value.high >> 31, value.high & !SIGN);
        let (lane, share) = if high >= format.infinity() {
            // The first count is of +∞ and the second of -∞. A NaN counts as both.
            let counts = nth == negative || (nth < 2 && format.is_nan(value));
            (limbs.count + nth, if counts { 1 } else { 0 })
        } else {
            let exponent = high >> format.exponent_shift();
            let scale = if exponent == 0 { 0 } else { exponent - 1 };
            let magnitude = value.joined() << 1 >> (65 - format.bits);
            let significand = magnitude - ((scale as u64) << format.fraction_bits);
            // Only a zero lies below the base, and it has no share in any limb.
            let offset = scale.max(limbs.base) - limbs.base;
            let limb = offset / limbs.bits + nth;
            let start = limb * limbs.bits;
            let aligned = if nth == 0 {
                significand << (offset - start)
            } else if start - offset < 64 {
                significand >> (start - offset)
            } else {
                0
            };
            let share = aligned & ((1 << limbs.bits) - 1);
            (
                limb,
                if negative == 0 {
                    share
                } else {
                    0u64.wrapping_sub(share)
                },
            )
        };
        Term {
            cell: if share == 0 {
                NONE
            } else {
                element * limbs.lanes + lane
            },
            value: share,
        }
    }
}
