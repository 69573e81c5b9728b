//! From integer limbs to the nearest float.

use super::float::Float;
use crate::value::Value;

/// `±magnitude × 2^scale` units of the least subnormal, and a little more if `inexact`.
#[derive(Clone, Copy)]
pub(super) struct Total {
    negative: bool,
    magnitude: u128,
    scale: i32,
    inexact: bool,
}

fn signed(limb: u64) -> i128 {
    (limb as i64).into()
}

impl Total {
    /// The sum of each `limbs[j] × 2^(base + j × limb_bits)`, read as two's complement.
    #[inline(always)]
    pub(super) fn of_limbs(limbs: &[u64], limb_bits: u32, base: u32) -> Self {
        let sum = match *limbs {
            [only] => signed(only),
            [low, high] => signed(low) + (signed(high) << (limb_bits % 64)),
            _ => return Self::of_many_limbs(limbs, limb_bits, base),
        };
        Self {
            negative: sum < 0,
            magnitude: sum.unsigned_abs(),
            scale: base as i32,
            inexact: false,
        }
    }

    fn of_many_limbs(limbs: &[u64], limb_bits: u32, base: u32) -> Self {
        // Most limbs of a whole type's range are zero.
        let first = limbs.iter().position(|&limb| limb != 0).unwrap_or(0);
        let last = limbs.iter().rposition(|&limb| limb != 0).unwrap_or(0);
        let (limbs, base) = (&limbs[first..=last], base + first as u32 * limb_bits);
        let last_carry = limbs
            .iter()
            .fold(0, |carry, &limb| (carry + signed(limb)) >> limb_bits);
        let mut total = Self {
            negative: last_carry < 0,
            magnitude: 0,
            scale: base as i32,
            inexact: false,
        };
        let mut carry = 0;
        for (j, &limb) in limbs.iter().enumerate() {
            let limb = signed(limb);
            carry += if total.negative { -limb } else { limb };
            let start = base + j as u32 * limb_bits;
            total.push(carry as u128 & ((1 << limb_bits) - 1), start);
            carry >>= limb_bits;
        }
        total.push(carry as u128, base + limbs.len() as u32 * limb_bits);
        total
    }

    /// Adds a digit above all earlier ones, keeping the top 127 bits.
    fn push(&mut self, digit: u128, start: u32) {
        if digit == 0 {
            return;
        }
        let end = (start + digit.ilog2() + 1) as i32;
        let dropped = (end - self.scale - 127).max(0) as u32;
        let kept = self.magnitude.unbounded_shr(dropped);
        self.inexact |= kept.unbounded_shl(dropped) != self.magnitude;
        self.scale += dropped as i32;
        self.magnitude = kept | digit << (start as i32 - self.scale);
    }

    /// Divides by `count`, keeping at least 64 bits.
    #[inline]
    pub(super) fn over(self, count: u64) -> Self {
        let spare = self.magnitude.leading_zeros() - 1;
        let (dividend, count) = (self.magnitude << spare, u128::from(count));
        Self {
            magnitude: dividend / count,
            scale: self.scale - spare as i32,
            inexact: self.inexact || dividend % count != 0,
            ..self
        }
    }

    /// The bits of the nearest `T`, ties to even. A total of zero gives +0.
    #[inline(always)]
    pub(super) fn round<T: Value>(self) -> u64 {
        if self.magnitude == 0 {
            return 0;
        }
        let zeros = self.magnitude.leading_zeros();
        let aligned = self.magnitude << zeros;
        let top = (aligned >> 64) as u64 | u64::from(self.inexact | (aligned as u64 != 0));
        let top_scale = self.scale + 64 - zeros as i32;
        // A subnormal keeps fewer bits: its scale cannot go below zero.
        let scale = (top_scale + 63 - Float::<T>::FRACTION_BITS as i32).max(0);
        let split = (u128::from(top) << 64).unbounded_shr((scale - top_scale) as u32);
        let (kept, rest) = ((split >> 64) as u64, split as u64);
        let up = u64::from(rest | (kept & 1) > 1 << 63);
        // The significand's leading bit, and a carry out of it, add to the exponent field.
        let bits = ((scale as u64) << Float::<T>::FRACTION_BITS) + kept + up;
        bits.min(Float::<T>::INFINITY) | (u64::from(self.negative) * Float::<T>::SIGN)
    }
}
