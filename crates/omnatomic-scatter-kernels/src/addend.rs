//! A float as shares of the limbs of an exact sum.

use super::limbs::Limbs;
use super::params::{Bits, Encoding};
use omnatomic::bits::{digit, split};

/// A float, ready to be shared out among the cells of its output element.
#[derive(Clone, Copy)]
pub(super) struct Addend {
    significand: u64,
    /// Where the significand lies above the first limb's unit.
    offset: u32,
    /// All ones if it is negative. A `bool` in a struct may need 8-bit integers on SPIR-V.
    sign: u32,
}

impl Addend {
    /// `value` must be one that `limbs` were made for.
    #[inline(always)]
    pub(super) fn new(encoding: Encoding, limbs: Limbs, value: Bits) -> Self {
        let infinities = encoding.infinities(value) as u64;
        if infinities != 0 {
            // The counts lie where two more limbs would.
            return Self {
                significand: infinities & 1 | infinities >> 1 << limbs.bits,
                offset: limbs.count * limbs.bits,
                sign: 0,
            };
        }
        let magnitude = value.joined() << 1 >> (65 - encoding.bits);
        let (significand, scale) = split(magnitude, encoding.fraction_bits);
        Self {
            significand,
            // Only a zero lies below the base, and it has no share in any limb.
            offset: scale.max(limbs.base) - limbs.base,
            sign: value.sign_mask(),
        }
    }

    /// The first of the `limbs.touched` lanes in which it may have a share. Those may run past the
    /// last lane, where its share is 0.
    #[inline(always)]
    pub(super) fn first_lane(self, limbs: Limbs) -> u32 {
        self.offset / limbs.bits
    }

    /// What it adds to the cell of any `lane`, in two's complement.
    #[inline(always)]
    pub(super) fn share(self, limbs: Limbs, lane: u32) -> u64 {
        let share = digit(self.significand, self.offset, lane * limbs.bits, limbs.bits);
        if self.sign != 0 {
            0u64.wrapping_sub(share)
        } else {
            share
        }
    }
}
