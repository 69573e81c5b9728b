//! Floats whose exponent has 64 bits, so that a product overflows or underflows only if its result does.
//!
//! Scaling by two is exact, so they round as plain floats of that range would. A subnormal is never
//! an operand, so no device can flush one.

use super::bits::SIGN;
use super::params::{Bits, Encoding};
use super::quad::Quad;
use super::real::Real;
use super::soft::Soft;

/// An exponent that is past the range of every type.
const FAR: u32 = 1 << 16;

/// `significand × 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Scaled<T> {
    /// In ±[1, 2). Zero, the infinities and NaN are their own significands.
    significand: T,
    /// In two's complement. 32 bits would wrap within one long bin.
    pub(super) exponent: Bits,
}

impl<T: Real> Scaled<T> {
    #[inline(always)]
    pub(super) fn of(value: T) -> Self {
        let bits = value.bits();
        // Zero goes with the subnormals: a driver may make any test for it a comparison that flushes them.
        if bits.high & T::ENCODING.infinity() != 0 {
            return Self::normalized(value, Bits::narrow(0));
        }
        // Under the exponent of 1, the fraction is what the number has beyond 1.
        let sign = Bits::narrow(bits.high & SIGN);
        let one = T::of(1.0);
        let fraction = T::with_bits(bits ^ sign ^ one.bits()) - one;
        Self::normalized(T::with_bits(fraction.bits() ^ sign), extended(1 - T::BIAS))
    }

    /// `value × 2^exponent`, where `value` is not subnormal.
    #[inline(always)]
    fn normalized(value: T, exponent: Bits) -> Self {
        let mut bits = value.bits();
        let field = bits.high & T::ENCODING.infinity();
        let mut excess = 0;
        if field != 0 && field != T::ENCODING.infinity() {
            excess = (field >> T::ENCODING.exponent_shift()) as i32 - T::BIAS;
            bits.high ^= field ^ T::of(1.0).bits().high;
        }
        Self {
            significand: T::with_bits(bits),
            exponent: sum(exponent, extended(excess)),
        }
    }

    /// From what [`stored`](Self::stored) gives, and an exponent.
    #[inline(always)]
    pub(super) fn of_stored(significand: Bits, exponent: Bits) -> Self {
        Self {
            significand: T::with_bits(significand ^ T::of(1.0).bits()),
            exponent,
        }
    }

    /// The significand as memory holds it: its bits' difference from those of 1, so that zeros are 1.
    #[inline(always)]
    pub(super) fn stored(self) -> Bits {
        self.significand.bits() ^ T::of(1.0).bits()
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        Self::normalized(
            self.significand * other.significand,
            sum(self.exponent, other.exponent),
        )
    }

    /// The nearest float, ties to even.
    #[inline(always)]
    pub(super) fn nearest(self, encoding: Encoding) -> Bits {
        let sign = self.exponent.sign_mask();
        let is_near = self.exponent.high == sign && self.exponent.low ^ sign < FAR;
        let exponent = if is_near {
            self.exponent.low
        } else {
            FAR ^ sign
        };
        Soft::of_float(T::ENCODING, self.significand.bits())
            .scaled(exponent as i32)
            .nearest(encoding)
    }
}

#[inline(always)]
fn extended(integer: i32) -> Bits {
    Bits {
        high: (integer >> 31) as u32,
        low: integer as u32,
    }
}

#[inline(always)]
fn sum(a: Bits, b: Bits) -> Bits {
    Quad::extending(a, 0).plus(Quad::extending(b, 0)).lower()
}

#[cfg(test)]
mod tests {
    use super::super::quad::tests::numbers;
    use super::*;

    #[test]
    fn it_multiplies_as_a_wider_float_does() {
        let edges = [
            0.0,
            -0.0,
            1.0,
            1e-45,
            -3e-40,
            f32::MAX,
            f32::INFINITY,
            f32::NAN,
        ];
        let drawn = numbers().map(|number| f32::from_bits(number as u32));
        for a in drawn.chain(edges) {
            for b in edges.into_iter().chain([a, 0.3 / a]) {
                let got = Scaled::of(a).times(Scaled::of(b)).nearest(Encoding::F64);
                let got = f64::from_bits(got.joined());
                let exact = f64::from(a) * f64::from(b);
                // A power of two brings it into the range in which an `f32` has all its bits.
                let unit = match exact.is_normal() {
                    true => f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()),
                    false => 1.0,
                };
                let want = f64::from((exact / unit) as f32) * unit;
                let both_nan = got.is_nan() && want.is_nan();
                assert!(got.to_bits() == want.to_bits() || both_nan, "{a:e}, {b:e}");
            }
        }
    }

    #[test]
    fn an_exponent_of_many_bits_keeps_its_sign() {
        for (value, want) in [(0.3, 0.0), (3.0, f32::INFINITY)] {
            let mut power = Scaled::<f32>::of(value);
            for squarings in 1..60 {
                power = power.times(power);
                assert!(squarings < 8 || power.nearest(Encoding::F32).high == want.to_bits());
            }
        }
    }
}
