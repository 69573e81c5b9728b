//! From the limbs of an exact sum to the nearest float, in integers of at most 64 bits.

use super::addend::Addend;
use super::bits::SIGN;
use super::limbs::Limbs;
use super::operation::Number;
use super::params::{Bits, Encoding};

/// Where the limbs lie: in a buffer, or in an invocation's own array.
pub(super) trait Cells {
    fn cell(&self, n: u32) -> u64;
}

impl Cells for [u32] {
    #[inline(always)]
    fn cell(&self, n: u32) -> u64 {
        u64::load(self, n)
    }
}

impl<const N: usize> Cells for [u64; N] {
    #[inline(always)]
    fn cell(&self, n: u32) -> u64 {
        self[n as usize]
    }
}

/// The top 128 bits of a magnitude: `(high, low) × 2^(end - 128)` units of the least subnormal, and
/// a little more unless `lost` is 0.
#[derive(Clone, Copy)]
struct Leading {
    high: u64,
    low: u64,
    end: u32,
    lost: u64,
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
    if infinities == 3 {
        return encoding.quiet_nan();
    } else if infinities != 0 {
        return Bits::narrow(encoding.infinity() | infinities >> 1 << 31);
    }

    let negative = carry < 0;
    let mut total = Leading {
        high: 0,
        low: 0,
        end: 0,
        lost: 0,
    };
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
            total = total.with_digit(digit, limbs.base + lane * limbs.bits);
        }
        lane += 1;
    }
    if total.high == 0 {
        return Bits::narrow(0);
    }
    if divisor != 1 {
        total = total.over(divisor as u64);
    }
    let magnitude = Bits::wide(total.nearest(encoding) << (64 - encoding.bits));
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

impl Leading {
    /// Adds a digit that is not zero, above all earlier ones.
    #[inline(always)]
    fn with_digit(mut self, digit: u64, start: u32) -> Self {
        let zeros = leading_zeros(digit);
        let end = start + 64 - zeros;
        let mut shift = (end - self.end).min(128);
        while shift > 0 {
            let step = shift.min(63);
            self.lost |= self.low << (64 - step);
            self.low = self.low >> step | self.high << (64 - step);
            self.high >>= step;
            shift -= step;
        }
        Self {
            high: self.high | digit << zeros,
            end,
            ..self
        }
    }

    /// Long division by a number of 32 bits, which leaves at least 96 bits.
    #[inline(always)]
    fn over(self, divisor: u64) -> Self {
        let upper = (self.high % divisor) << 32 | self.low >> 32;
        let lower = (upper % divisor) << 32 | self.low << 32 >> 32;
        Self {
            high: self.high / divisor,
            low: (upper / divisor) << 32 | (lower / divisor),
            lost: self.lost | (lower % divisor),
            ..self
        }
    }

    /// The bits of the nearest magnitude.
    #[inline(always)]
    fn nearest(self, encoding: Encoding) -> u64 {
        let zeros = leading_zeros(self.high);
        let sticky = self.lost | self.low << zeros != 0;
        let top = self.high << zeros | self.low >> 1 >> (63 - zeros) | sticky as u64;
        let top_scale = self.end as i32 - 64 - zeros as i32;
        // A subnormal keeps fewer bits: its scale cannot go below zero.
        let scale = top_scale + 63 - encoding.fraction_bits as i32;
        let scale = if scale < 0 { 0 } else { scale };
        let dropped = (scale - top_scale) as u32;
        if dropped > 64 {
            return 0;
        }
        let (kept, rest) = (top >> 1 >> (dropped - 1), top << (64 - dropped));
        let up = (rest | (kept & 1) > 1 << 63) as u64;
        // The significand's leading bit, and a carry out of it, add to the exponent field.
        let bits = ((scale as u32 as u64) << encoding.fraction_bits) + kept + up;
        let infinity = Bits::narrow(encoding.infinity()).joined() >> (64 - encoding.bits);
        if bits < infinity { bits } else { infinity }
    }
}

/// By halves, since Vulkan counts the bits of 32-bit integers only.
#[inline(always)]
fn leading_zeros(bits: u64) -> u32 {
    let Bits { high, low } = Bits::wide(bits);
    if high == 0 {
        32 + low.leading_zeros()
    } else {
        high.leading_zeros()
    }
}
