//! Elements of any size, with no need for any integer but `u32`.

use super::params::{Bits, Encoding};
use core::cmp::Ordering;
use core::ops::{BitAnd, BitXor};

pub(super) const SIGN: u32 = 1 << 31;

impl Bits {
    #[inline(always)]
    pub(super) const fn narrow(high: u32) -> Self {
        Self { high, low: 0 }
    }

    /// From an element that has been moved to the top of `bits`.
    #[inline(always)]
    pub const fn wide(bits: u64) -> Self {
        Self {
            high: (bits >> 32) as u32,
            low: bits as u32,
        }
    }

    #[inline(always)]
    pub(super) fn joined(self) -> u64 {
        (self.high as u64) << 32 | self.low as u64
    }

    /// All ones if the top bit is set.
    #[inline(always)]
    pub(super) fn sign_mask(self) -> u32 {
        (self.high as i32 >> 31) as u32
    }

    #[inline(always)]
    pub(super) fn exceeds(self, other: Self) -> bool {
        self.high > other.high || (self.high == other.high && self.low > other.low)
    }
}

/// The operators are spelled out, since on SPIR-V an `Ordering` needs 8-bit integers.
impl PartialOrd for Bits {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.high, self.low).partial_cmp(&(other.high, other.low))
    }

    #[inline(always)]
    fn gt(&self, other: &Self) -> bool {
        self.exceeds(*other)
    }

    #[inline(always)]
    fn ge(&self, other: &Self) -> bool {
        !other.exceeds(*self)
    }
}

impl BitAnd for Bits {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self {
            high: self.high & other.high,
            low: self.low & other.low,
        }
    }
}

impl BitXor for Bits {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self {
            high: self.high ^ other.high,
            low: self.low ^ other.low,
        }
    }
}

impl Encoding {
    pub(super) const F32: Self = Self {
        fraction_bits: f32::MANTISSA_DIGITS - 1,
        ..Self::unsigned(32)
    };
    pub(super) const F64: Self = Self {
        fraction_bits: f64::MANTISSA_DIGITS - 1,
        ..Self::unsigned(64)
    };

    /// The unsigned type that holds a key of this one.
    #[inline(always)]
    pub(super) fn key_cell(self) -> Self {
        Self::unsigned(if self.bits == 64 { 64 } else { 32 })
    }

    #[inline(always)]
    pub(super) const fn unsigned(bits: u32) -> Self {
        Self {
            bits,
            kind: 0,
            fraction_bits: 0,
        }
    }

    /// Moves a signed integer up by half its range, or back down.
    #[inline(always)]
    pub(super) fn flip_sign(self, value: Bits) -> Bits {
        value ^ Bits::narrow((self.kind & Self::SIGNED) << 31)
    }

    /// The bits of a word that an element of up to 32 leaves free.
    #[inline(always)]
    pub(super) fn spare(self) -> u32 {
        32 - self.bits
    }

    /// Where a float's exponent starts in the high word.
    #[inline(always)]
    pub(super) fn exponent_shift(self) -> u32 {
        32 + self.fraction_bits - self.bits
    }

    /// The high word of +∞.
    #[inline(always)]
    pub(super) fn infinity(self) -> u32 {
        !SIGN >> self.exponent_shift() << self.exponent_shift()
    }

    /// The exponent field of 1.
    #[inline(always)]
    pub(super) fn bias(self) -> i32 {
        (!SIGN >> 1 >> self.exponent_shift()) as i32
    }

    /// A float's exponent field, or for a subnormal that of the least normal number.
    #[inline(always)]
    pub(super) fn scale(self, value: Bits) -> u32 {
        ((value.high & !SIGN) >> self.exponent_shift()).max(1)
    }

    /// A float's fraction, where it lies, and the leading bit if it has one.
    #[inline(always)]
    pub(super) fn significand(self, value: Bits) -> Bits {
        Bits {
            high: (value.high & !SIGN) - ((self.scale(value) - 1) << self.exponent_shift()),
            ..value
        }
    }

    #[inline(always)]
    pub(super) fn is_finite(self, value: Bits) -> bool {
        value.high & !SIGN < self.infinity()
    }

    /// 1 for +∞, 2 for -∞, both for NaN, and otherwise 0.
    #[inline(always)]
    pub(super) fn infinities(self, value: Bits) -> u32 {
        if self.is_finite(value) {
            0
        } else if self.is_nan(value) {
            3
        } else {
            1 << (value.high >> 31)
        }
    }

    /// The NaN with no sign and no payload.
    #[inline(always)]
    pub(super) fn quiet_nan(self) -> Bits {
        Bits::narrow(self.infinity() | self.infinity() >> 1)
    }

    #[inline(always)]
    pub(super) fn is_nan(self, value: Bits) -> bool {
        Bits {
            high: value.high & !SIGN,
            ..value
        }
        .exceeds(Bits::narrow(self.infinity()))
    }
}
