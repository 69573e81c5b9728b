//! A float whose operations happen exactly as they are written, and the steps that functions share.

use core::cmp::Ordering;
use core::ops::{Add, Mul, Neg, Sub};

use super::super::chip;
pub(super) use super::super::format::{Raw, consts};

pub(super) const SINGLE: bool = size_of::<Raw>() == 4;
pub(super) const VULKAN: bool = cfg!(target_arch = "spirv");
/// If so, [`Real::recip`] gives NaN for an infinity.
pub(super) const REFINES_RECIP: bool = !SINGLE || VULKAN;
pub(super) const DIGITS: i32 = Raw::MANTISSA_DIGITS as i32;
pub(super) const BIAS: i32 = Raw::MAX_EXP - 1;
/// Where the exponent starts in the high word.
pub(super) const SHIFT: i32 = (DIGITS - 1) % 32;
pub(super) const SIGN: u32 = 1 << 31;
pub(super) const INFINITY: Real = Real(Raw::INFINITY);
pub(super) const NAN: Real = Real(Raw::NAN);
/// A sum with this is rounded to an integer, which its lowest bits hold.
pub(super) const ROUNDER: Raw = 1.5 / Raw::EPSILON;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Real(pub(super) Raw);

/// A [`Real`] or a constant.
pub(super) trait Operand: Copy {
    fn raw(self) -> Raw;
}

impl Operand for Raw {
    #[inline(always)]
    fn raw(self) -> Raw {
        self
    }
}

impl Operand for Real {
    #[inline(always)]
    fn raw(self) -> Raw {
        self.0
    }
}

macro_rules! operators {
    ($($Trait:ident $name:ident),*) => {$(
        impl<T: Operand> $Trait<T> for Real {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: T) -> Self {
                Self(chip::$name(self.0, other.raw()))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl Neg for Real {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! comparisons {
    ($($name:ident $operator:tt),*) => {$(
        #[inline(always)]
        fn $name(&self, other: &T) -> bool {
            self.0 $operator other.raw()
        }
    )*};
}

impl<T: Operand> PartialEq<T> for Real {
    comparisons!(eq ==);
}

impl<T: Operand> PartialOrd<T> for Real {
    // The default methods go through `Ordering`, for which SPIR-V needs 8-bit integers.
    comparisons!(lt <, le <=, gt >, ge >=);

    #[inline(always)]
    fn partial_cmp(&self, other: &T) -> Option<Ordering> {
        self.0.partial_cmp(&other.raw())
    }
}

/// A choice with no branch.
#[inline(always)]
pub(super) fn select(condition: bool, yes: impl Operand, no: impl Operand) -> Real {
    let yes = yes.raw();
    let no = no.raw();
    Real(if condition { yes } else { no })
}

/// `2^n`, which must be normal.
#[inline(always)]
pub(super) fn two_to(n: i32) -> Real {
    Real(chip::from_words((n.wrapping_add(BIAS) << SHIFT) as u32, 0))
}

impl Real {
    /// The word with the sign and the exponent.
    #[inline(always)]
    pub(super) fn high(self) -> u32 {
        chip::words(self.0).0
    }

    /// The word with the last bits, which for an `f32` is the same.
    #[inline(always)]
    pub(super) fn low(self) -> u32 {
        let (high, low) = chip::words(self.0);
        if SINGLE { high } else { low }
    }

    #[inline(always)]
    pub(super) fn with_high(self, high: u32) -> Self {
        Self(chip::from_words(high, self.low()))
    }

    #[inline(always)]
    pub(super) fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub(super) fn is_nan(self) -> bool {
        self.0.is_nan()
    }

    #[inline(always)]
    pub(super) fn with_sign_of(self, other: Self) -> Self {
        if VULKAN {
            self.with_high(self.high() & !SIGN | other.high() & SIGN)
        } else {
            Self(self.0.copysign(other.0))
        }
    }

    /// Negated, if the top bit of `word` is set.
    #[inline(always)]
    pub(super) fn flipped_by(self, word: u32) -> Self {
        self.with_high(self.high() ^ word & SIGN)
    }

    /// `self * a + b`, which may be rounded twice.
    #[inline(always)]
    pub(super) fn mad(self, a: impl Operand, b: impl Operand) -> Self {
        Self(chip::mad(self.0, a.raw(), b.raw()))
    }

    /// `self * a + b`, which is rounded once if the terms nearly cancel.
    #[inline(always)]
    pub(super) fn residual(self, a: impl Operand, b: impl Operand) -> Self {
        if !VULKAN {
            return self.mad(a, b);
        }
        // Dekker's product: those of the halves are exact.
        let (x, x_rest) = self.halves();
        let (y, y_rest) = Self(a.raw()).halves();
        let product = self * a;
        let error = x_rest.mad(y_rest, x_rest.mad(y, x.mad(y_rest, x.mad(y, -product))));
        product + b + error
    }

    /// Two parts with half the digits each.
    #[inline(always)]
    fn halves(self) -> (Self, Self) {
        const HALF: u32 = 1 << ((DIGITS - 1) / 2);
        let low = self.low().wrapping_add(HALF) & !(2 * HALF - 1);
        let carried = self.high().wrapping_add((self.low() > !HALF) as u32);
        let upper = Self(chip::from_words(if SINGLE { low } else { carried }, low));
        (upper, self - upper)
    }

    /// A sum and its rounding error. `self` is zero, or has no smaller an exponent.
    #[inline(always)]
    pub(super) fn plus_smaller(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, self - sum + other)
    }

    /// The integer nearest to `self * factor`, as both types. It is garbage from 2^22 in an `f32`.
    #[inline(always)]
    pub(super) fn nearest(self, factor: Raw) -> (Self, i32) {
        if VULKAN {
            let whole = Self(chip::round_ties_even((self * factor).0));
            // rust-gpu converts an `f64` only with 64-bit integers at hand.
            if const { SINGLE } {
                return (whole, whole.0 as i32);
            }
            return (whole, (whole + ROUNDER).low() as i32);
        }
        let shifted = self.mad(factor, ROUNDER);
        let bits = shifted.low().wrapping_sub(Self(ROUNDER).low());
        (shifted - ROUNDER, bits as i32)
    }

    /// `self * 2^n`, where `|n| < 2 * BIAS - 1`.
    #[inline(always)]
    pub(super) fn scaled(self, n: i32) -> Self {
        #[cfg(target_arch = "amdgpu")]
        return Self(chip::ldexp(self.0, n));
        #[cfg(not(target_arch = "amdgpu"))]
        return self * two_to(n >> 1) * two_to(n.wrapping_sub(n >> 1));
    }

    /// A positive, normal number as `m * 2^e`, where `m` runs from about `least` to twice that.
    #[inline(always)]
    pub(super) fn split_normal(self, least: Raw) -> (Self, i32) {
        let field = self.high().wrapping_sub(Self(least).high()) & !0 << SHIFT;
        let m = self.with_high(self.high().wrapping_sub(field));
        (m, field as i32 >> SHIFT)
    }

    /// The same for a subnormal too. `least` is from 0.5 to 1.
    #[inline(always)]
    pub(super) fn split(self, least: Raw) -> (Self, i32) {
        #[cfg(target_arch = "amdgpu")]
        {
            let m = Self(chip::frexp_mantissa(self.0));
            let low = (least > 0.5 && m < least) as i32;
            (m.scaled(low), chip::frexp_exponent(self.0) - low)
        }
        #[cfg(not(target_arch = "amdgpu"))]
        {
            let tiny = self < Raw::MIN_POSITIVE;
            let (m, e) = select(tiny, self * two_to(DIGITS), self).split_normal(least);
            (m, if tiny { e - DIGITS } else { e })
        }
    }

    /// Whether it is above zero and finite.
    #[inline(always)]
    pub(super) fn is_ordinary(self) -> bool {
        self + self > self
    }

    /// `1 / self` within an ulp or so, where both are normal.
    #[inline(always)]
    pub(super) fn recip(self) -> Self {
        let estimate = Self(chip::recip_estimate(self.0));
        if !REFINES_RECIP {
            return estimate;
        }
        let error = (-self).residual(estimate, 1.0);
        estimate.mad(error.mad(error, error), estimate)
    }

    /// `self / divisor` for any operands, correctly rounded or very nearly.
    #[inline(always)]
    pub(super) fn over(self, divisor: Self) -> Self {
        if !VULKAN {
            return Self(self.0 / divisor.0);
        }
        let (a, a_exponent) = self.abs().split(1.0);
        let (b, b_exponent) = divisor.abs().split(1.0);
        let recip = b.recip();
        let rough = a * recip;
        let quotient = (-rough).residual(b, a).mad(recip, rough);
        let size = select(
            divisor.abs().is_ordinary(),
            select(
                self.abs().is_ordinary(),
                quotient.scaled(within_reach(a_exponent - b_exponent)),
                self.abs(),
            ),
            self.abs() * select(divisor == 0.0, INFINITY, select(divisor.is_nan(), NAN, 0.0)),
        );
        size.flipped_by(self.high() ^ divisor.high())
    }

    /// The square root of zero or of a number of moderate size. It is very nearly correctly rounded,
    /// but within an ulp for an `f32` on AMD.
    #[inline(always)]
    pub(super) fn root(self) -> Self {
        #[cfg(target_arch = "amdgpu")]
        if SINGLE {
            return Self(chip::sqrt_estimate(self.0));
        }
        let estimate = Self(chip::rsqrt_estimate((self + Raw::MIN_POSITIVE).0));
        let mut root = self * estimate;
        let mut slope = estimate * 0.5;
        if !SINGLE {
            let error = (-root).mad(slope, 0.5);
            root = root.mad(error, root);
            slope = slope.mad(error, slope);
        }
        (-root).residual(root, self).mad(slope, root)
    }
}

/// The nearest exponent that [`Real::scaled`] takes. It still overflows or underflows.
#[inline(always)]
pub(super) fn within_reach(n: i32) -> i32 {
    const MOST: i32 = 2 * BIAS - 2;
    let n = if n > MOST { MOST } else { n };
    if n < -MOST { -MOST } else { n }
}
