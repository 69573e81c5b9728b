//! From the limbs of an exact sum to the nearest float, in integers of at most 64 bits.

use super::addend::Addend;
use super::bits::SIGN;
use super::limbs::Limbs;
use super::params::{Bits, Encoding};
use super::quad::Quad;
use super::soft::Soft;

/// Where the limbs lie: in a buffer, or in an invocation's own array.
pub(super) trait Cells {
    fn cell(&self, n: u32) -> u64;
}

impl Cells for [u32] {
    #[inline(always)]
    fn cell(&self, n: u32) -> u64 {
        Encoding::unsigned(64).load_cell(self, n).joined()
    }
}

impl<const N: usize> Cells for [u64; N] {
    #[inline(always)]
    fn cell(&self, n: u32) -> u64 {
        self[n as usize]
    }
}

/// The nearest float, ties to even, to the sum of `own` and the element whose cells start at `first`,
/// over `divisor`. A sum of zero gives +0.
#[inline(always)]
pub(super) fn round<C: Cells + ?Sized>(
    encoding: Encoding,
    limbs: Limbs,
    cells: &C,
    first: u32,
    own: Addend,
    divisor: u32,
) -> Bits {
    // One walk over the lanes finds the sign and the infinities.
    let (mut carry, mut infinities, mut lane) = (0_i64, 0, 0);
    while lane < limbs.lanes {
        let limb = lane_total(limbs, cells, first, own, lane);
        if lane < limbs.count {
            carry = (carry + limb) >> limbs.bits;
        } else if limb != 0 {
            infinities |= 1 << (lane - limbs.count);
        }
        lane += 1;
    }

    let negative = carry < 0;
    let least_subnormal = 1 - encoding.bias() - encoding.fraction_bits as i32;
    let mut total = Soft::MINUS_ZERO;
    (carry, lane) = (0, 0);
    // The last digit is the carry out of the top limb.
    while lane <= limbs.count {
        let mut digit = carry as u64;
        if lane < limbs.count {
            let limb = lane_total(limbs, cells, first, own, lane);
            carry += if negative { -limb } else { limb };
            digit = carry as u64 & ((1 << limbs.bits) - 1);
            carry >>= limbs.bits;
        }
        if digit != 0 {
            let unit = least_subnormal + (limbs.base + lane * limbs.bits) as i32;
            total = total.plus(Soft::of_integer(
                Quad::extending(Bits::wide(digit), 0),
                unit,
            ));
        }
        lane += 1;
    }
    if infinities != 0 {
        return total.with(infinities).nearest(encoding);
    } else if total.is_minus_zero() {
        return Bits::narrow(0);
    }
    let magnitude = total.over(divisor).nearest(encoding);
    magnitude ^ Bits::narrow(if negative { SIGN } else { 0 })
}

#[inline(always)]
fn lane_total<C: Cells + ?Sized>(
    limbs: Limbs,
    cells: &C,
    first: u32,
    own: Addend,
    lane: u32,
) -> i64 {
    cells
        .cell(first + lane)
        .wrapping_add(own.share(limbs, lane)) as i64
}
