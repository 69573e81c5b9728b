//! Floats in software: totals on their way to a result, which is then rounded once.
//!
//! They are made of `u32`s, so every device has them, and none flushes their subnormals or reorders them.
//! A SPIR-V image has the longest functions once, and leaves it to the driver to inline them.

use super::bits::SIGN;
use super::params::{Bits, Encoding};
use super::quad::Quad;

/// Where a magnitude's leading bit lies.
const LEADING_BIT: u32 = 126;
/// Below that of any other number.
const EXPONENT_OF_ZERO: i32 = -(1 << 20);

/// `magnitude × 2^exponent`. The range has no practical end, and what the magnitude loses makes it odd.
#[derive(Clone, Copy)]
pub(super) struct Soft {
    magnitude: Quad,
    exponent: i32,
    /// All ones if it is negative.
    sign: u32,
    /// The infinities that it holds: bit 0 for +∞, and bit 1 for -∞. A NaN is both.
    infinities: u32,
}

impl Soft {
    /// What changes no sum.
    pub(super) const MINUS_ZERO: Self = Self {
        magnitude: Quad::ZERO,
        exponent: EXPONENT_OF_ZERO,
        sign: u32::MAX,
        infinities: 0,
    };

    /// `magnitude` is below 2^127.
    #[inline(always)]
    fn new(sign: u32, magnitude: Quad, exponent: i32) -> Self {
        let mut new = Self {
            sign,
            ..Self::MINUS_ZERO
        };
        if !magnitude.is_zero() {
            let shift = magnitude.leading_zeros() - (127 - LEADING_BIT);
            new.magnitude = magnitude.shifted_left(shift);
            new.exponent = exponent - shift as i32;
        }
        new
    }

    /// `integer × 2^exponent`.
    #[inline(always)]
    pub(super) fn of_integer(integer: Quad, exponent: i32) -> Self {
        let sign = integer.sign_mask();
        Self::new(sign, integer.negated(sign), exponent)
    }

    #[inline(always)]
    pub(super) fn of_float(encoding: Encoding, value: Bits) -> Self {
        let significand = Quad::extending(encoding.significand(value), 0);
        let unit =
            encoding.scale(value) as i32 - encoding.bias() - encoding.exponent_shift() as i32;
        Self::new(value.sign_mask(), significand, unit - 32).with(encoding.infinities(value))
    }

    /// With these infinities added.
    #[inline(always)]
    pub(super) fn with(self, infinities: u32) -> Self {
        Self {
            infinities: self.infinities | infinities,
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn is_minus_zero(self) -> bool {
        self.magnitude.is_zero() && self.sign != 0 && self.infinities == 0
    }

    /// Times `2^exponent`.
    #[inline(always)]
    pub(super) fn scaled(self, exponent: i32) -> Self {
        Self {
            exponent: self.exponent + exponent,
            ..self
        }
    }

    #[cfg_attr(target_arch = "spirv", inline(never))]
    #[cfg_attr(not(target_arch = "spirv"), inline(always))]
    pub(super) fn plus(self, other: Self) -> Self {
        // One place more leaves room for the carry.
        let exponent = 1 + if self.exponent > other.exponent {
            self.exponent
        } else {
            other.exponent
        };
        let total = self.in_units(exponent).plus(other.in_units(exponent));
        let mut sum = Self::of_integer(total, exponent);
        sum.sign |= self.sign & other.sign;
        sum.with(self.infinities | other.infinities)
    }

    #[inline(always)]
    fn in_units(self, exponent: i32) -> Quad {
        let shift = (exponent - self.exponent) as u32;
        self.magnitude.shifted_to_odd(shift).negated(self.sign)
    }

    #[inline(always)]
    pub(super) fn over(self, divisor: u32) -> Self {
        if divisor == 1 {
            return self;
        }
        let (quotient, remainder) = self.magnitude.divided(divisor);
        Self::new(
            self.sign,
            quotient.odd_unless_zero(remainder),
            self.exponent,
        )
        .with(self.infinities)
    }

    /// The nearest float, ties to even.
    #[cfg_attr(target_arch = "spirv", inline(never))]
    #[cfg_attr(not(target_arch = "spirv"), inline(always))]
    pub(super) fn nearest(self, encoding: Encoding) -> Bits {
        if self.infinities == 3 {
            return encoding.quiet_nan();
        } else if self.infinities != 0 {
            return Bits::narrow(encoding.infinity() | self.infinities >> 1 << 31);
        }
        let field = self.exponent + LEADING_BIT as i32 + encoding.bias();
        if field > 2 * encoding.bias() {
            return Bits::narrow(encoding.infinity() | self.sign & SIGN);
        }
        // A subnormal has the scale of the least normal number, and keeps fewer bits.
        let scale = if field < 1 { 1 } else { field };
        let dropped = LEADING_BIT - encoding.fraction_bits + (scale - field) as u32;
        let quarters = self.magnitude.shifted_to_odd(dropped - 2);
        let rounded = quarters.plus(Quad::small(1 + (quarters.0[0] >> 2 & 1)));
        let significand = rounded.shifted_right(2).shifted_left(64 - encoding.bits);
        // The significand's leading bit, and a carry out of it, add to the exponent field.
        let mut bits = significand.lower();
        bits.high += (scale as u32 - 1) << encoding.exponent_shift();
        bits ^ Bits::narrow(self.sign & SIGN)
    }
}

#[cfg(test)]
mod tests {
    use super::super::quad::tests::{numbers, quad};
    use super::*;

    fn soft(value: f64) -> Soft {
        Soft::of_float(Encoding::F64, Bits::wide(value.to_bits()))
    }

    #[track_caller]
    fn rounds_to(got: Soft, want: f64) {
        let got = f64::from_bits(got.nearest(Encoding::F64).joined());
        let both_nan = got.is_nan() && want.is_nan();
        assert!(
            got.to_bits() == want.to_bits() || both_nan,
            "{got:e} for {want:e}"
        );
    }

    #[test]
    fn it_rounds_as_the_hardware_does() {
        let edges = [0.0, 1.0, 5e-324, 1e-40, f64::MAX, f64::INFINITY, f64::NAN];
        let drawn = numbers().map(|number| f64::from_bits(number as u64));
        for a in drawn.chain(edges).flat_map(|a| [a, -a]) {
            for b in edges.into_iter().chain([a * 0.3, a * 2e-16, a]) {
                rounds_to(soft(a).plus(soft(b)), a + b);
                rounds_to(soft(a).plus(soft(-b)), a - b);
            }
            for divisor in [2, 3, 1_000_003, u32::MAX] {
                rounds_to(soft(a).over(divisor), a / f64::from(divisor));
            }
            let narrow = f32::from_bits(soft(a).nearest(Encoding::F32).high);
            assert!(narrow.to_bits() == (a as f32).to_bits() || a.is_nan());
        }
        for number in numbers() {
            rounds_to(Soft::of_integer(quad(number), 0), number as f64);
        }
    }
}
