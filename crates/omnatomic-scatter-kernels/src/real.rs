//! The functions of floats that products, variances and exponentials need.
//!
//! `core` has none of them, and Vulkan's exponential is only for `f32`, and loose. Infinities and NaN are
//! told by their bits, since a Vulkan compiler may assume that there are none.

use crate::Bits;
use crate::Encoding;
use crate::bits::SIGN;
use crate::operation::Number;
use core::ops::{Add, Div, Mul, Sub};

/// `f32` or `f64`.
pub(super) trait Real:
    Number
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ENCODING: Encoding;
    const LEAST: Self;
    /// What `ln 2` has beyond [`LN_2_HIGH`].
    const LN_2_LOW: Self;
    /// The exponent field of 1.
    const BIAS: i32 = (1 << (Self::BITS - 2 - Self::ENCODING.fraction_bits)) - 1;
    /// The terms of each series: the next is below half a unit in the last place.
    const TERMS: u32 = if Self::BITS == 32 { 7 } else { 13 };

    fn of(value: f32) -> Self;
    fn of_count(count: u32) -> Self;
    /// Rounded towards zero.
    fn whole(self) -> i32;

    #[inline(always)]
    fn bits(self) -> Bits {
        self.narrow(Self::ENCODING)
    }

    #[inline(always)]
    fn with_bits(bits: Bits) -> Self {
        Self::widen(Self::ENCODING, bits)
    }

    #[inline(always)]
    fn nan() -> Self {
        Self::with_bits(Self::ENCODING.quiet_nan())
    }

    #[inline(always)]
    fn minus_infinity() -> Self {
        Self::with_bits(Bits::narrow(SIGN | Self::ENCODING.infinity()))
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.bits().high & !SIGN < Self::ENCODING.infinity()
    }

    #[inline(always)]
    fn is_minus_infinity(self) -> bool {
        let bits = self.bits();
        bits.high == SIGN | Self::ENCODING.infinity() && bits.low == 0
    }

    /// `2^n`, which must be normal.
    #[inline(always)]
    fn power(n: i32) -> Self {
        Self::with_bits(Bits::narrow(
            ((n + Self::BIAS) as u32) << Self::ENCODING.exponent_shift(),
        ))
    }

    /// The exponent of a positive, normal number.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.bits().high >> Self::ENCODING.exponent_shift()) as i32 - Self::BIAS
    }

    /// Of a number that is negative or small: `2^n × exp(r)`, with a Taylor series for `r` within `ln 2 / 2`.
    #[inline(always)]
    fn exponential(self) -> Self {
        let vanishes = Self::of(-0.7 * (Self::BIAS as f32 + Self::BITS as f32));
        if !self.is_finite() || self < vanishes {
            return Self::of(0.0);
        }
        let half = Self::of(if self > Self::of(0.0) { 0.5 } else { -0.5 });
        let n = (self * Self::of(core::f32::consts::LOG2_E) + half).whole();
        let r = (self - Self::of(n as f32 * LN_2_HIGH)) - Self::of(n as f32) * Self::LN_2_LOW;
        // The series times the last factorial has whole coefficients, and so needs one division.
        let (mut series, mut coefficient, mut k) = (Self::of(1.0), Self::of(1.0), Self::TERMS);
        while k > 0 {
            coefficient = coefficient * Self::of(k as f32);
            series = series * r + coefficient;
            k -= 1;
        }
        let series = if r == Self::of(0.0) {
            Self::of(1.0)
        } else {
            series * (Self::of(1.0) / coefficient)
        };
        // In two steps, since `2^n` itself may be subnormal.
        series * Self::power(n >> 1) * Self::power(n - (n >> 1))
    }

    /// Of a count-sized number of at least 1: `n ln 2 + 2 atanh((m - 1) / (m + 1))`, with `m` near 1.
    #[inline(always)]
    fn logarithm(self) -> Self {
        let n = (self * Self::of(core::f32::consts::SQRT_2)).exponent();
        let m = self * Self::power(-n);
        let z = (m - Self::of(1.0)) / (m + Self::of(1.0));
        let (mut series, mut k) = (Self::of(0.0), Self::TERMS);
        while k > 0 {
            k -= 1;
            series = series * (z * z) + Self::of(2.0) / Self::of((2 * k + 1) as f32);
        }
        Self::of(n as f32 * LN_2_HIGH) + (z * series + Self::of(n as f32) * Self::LN_2_LOW)
    }

    /// The square root of a number that is not negative, by Newton's method.
    #[inline(always)]
    fn root(self) -> Self {
        if !self.is_finite() || self <= Self::of(0.0) {
            return self;
        }
        // A subnormal is lifted first, so that its exponent shows its size.
        let lift = if self < Self::of(1.0) {
            Self::BITS as i32 / 2
        } else {
            0
        };
        let lifted = self * Self::power(2 * lift);
        let n = lifted.exponent() >> 1;
        let m = lifted * Self::power(-2 * n);
        let (mut root, mut steps) = (Self::of(1.4), 0);
        while steps < 5 {
            root = Self::of(0.5) * (root + m / root);
            steps += 1;
        }
        root * Self::power(n - lift)
    }
}

/// Short enough for its multiples to be exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;

macro_rules! reals {
    ($($T:ident: $encoding:expr),*) => {$(
        impl Real for $T {
            const ENCODING: Encoding = $encoding;
            const LEAST: Self = $T::MIN;
            const LN_2_LOW: Self = -2.121_944_400_546_905_8e-4_f64 as $T;

            #[inline(always)]
            fn of(value: f32) -> Self {
                value as Self
            }

            #[inline(always)]
            fn of_count(count: u32) -> Self {
                count as Self
            }

            #[inline(always)]
            fn whole(self) -> i32 {
                self as i32
            }
        }
    )*};
}
reals!(f32: Encoding::F32, f64: Encoding::F64);

#[cfg(test)]
mod tests {
    extern crate std;
    use super::Real;

    macro_rules! agree_with_the_standard_library {
        ($($name:ident: $T:ident, $least:expr;)*) => {$(
            #[test]
            fn $name() {
                let near = |got: $T, want: $T| assert!(got.to_bits().abs_diff(want.to_bits()) <= 3, "{got:e} for {want:e}");
                for step in 0..=20_000 {
                    let x = step as $T * ($least / 20_000.0);
                    near(x.exponential(), x.exp());
                    near((x / $least * 2.0).exponential(), (x / $least * 2.0).exp());
                    near(x.exp().root(), x.exp().sqrt());
                    let large = 1.0 + x * x * x * x / 1000.0;
                    near(large.logarithm(), large.ln());
                    near(large.root(), large.sqrt());
                }
                near($T::MAX.root(), $T::MAX.sqrt());
                assert_eq!([0.0, $T::MIN, $T::NEG_INFINITY].map(Real::exponential), [1.0, 0.0, 0.0]);
            }
        )*};
    }
    agree_with_the_standard_library! {
        functions_of_f32_are_within_three_units: f32, -120.0;
        functions_of_f64_are_within_three_units: f64, -780.0;
    }
}
