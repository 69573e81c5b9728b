//! Floats. Comparisons and `rem` work on the bits, because GPUs flush subnormals, disagree about
//! zeros and NaN, and compute remainders inexactly.

use core::ops::{Add, BitAnd, BitOr, BitXor, Not, Rem, Shl, Shr, Sub};

use super::{Arithmetic, Float, Real, sealed};
use crate::backend::Code;
#[cfg(feature = "half")]
use crate::backend::half::{round_bf16, round_f16, widen_bf16, widen_f16};

/// An unsigned integer that holds a float's bits.
pub trait Word:
    Copy
    + PartialOrd
    + From<u32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const BITS: u32;

    fn low(self) -> u32;
    fn leading_zeros(self) -> u32;
}

/// An IEEE 754 binary format.
pub trait Format: Copy {
    type Word: Word;
    const FRACTION_BITS: u32;
    const SIGN_MASK: Self::Word;
    const INFINITY_BITS: Self::Word;
    const NAN_BITS: Self::Word;

    fn word_of(x: Self) -> Self::Word;
    fn of_word(word: Self::Word) -> Self;
}

/// The bits without the sign.
#[inline(always)]
pub(crate) fn magnitude<F: Format>(x: F) -> F::Word {
    F::word_of(x) & !F::SIGN_MASK
}

#[inline(always)]
pub(crate) fn is_nan<F: Format>(x: F) -> bool {
    magnitude(x) > F::INFINITY_BITS
}

#[inline(always)]
pub(crate) fn is_negative<F: Format>(x: F) -> bool {
    F::word_of(x) >= F::SIGN_MASK
}

/// A finite magnitude as `significand << position`, in units of the least subnormal.
#[inline(always)]
pub(crate) fn split<F: Format>(magnitude: F::Word) -> (F::Word, u32) {
    let position = (magnitude >> F::FRACTION_BITS).low().max(1) - 1;
    (
        magnitude - (F::Word::from(position) << F::FRACTION_BITS),
        position,
    )
}

/// An integer that rises with the value, and puts -0 below +0.
#[inline(always)]
fn rank<F: Format>(x: F) -> F::Word {
    let flip = if is_negative(x) {
        F::SIGN_MASK - 1.into()
    } else {
        0.into()
    };
    F::word_of(x) ^ F::SIGN_MASK ^ flip
}

/// The greater (`MAX`) or lesser of two floats. A NaN wins if `PROPAGATE`, and otherwise loses.
/// Ties keep `old`.
#[inline(always)]
pub(crate) fn extremum<F: Format, const MAX: bool, const PROPAGATE: bool>(old: F, new: F) -> F {
    let better = if MAX {
        rank(new) > rank(old)
    } else {
        rank(new) < rank(old)
    };
    let wins = if PROPAGATE {
        !is_nan(old) & (is_nan(new) | better)
    } else {
        !is_nan(new) & (is_nan(old) | better)
    };
    F::of_word(if wins {
        F::word_of(new)
    } else {
        F::word_of(old)
    })
}

/// C's `fmod`, which is exact: long division of the significands.
#[inline]
fn remainder<F: Format>(a: F, b: F) -> F {
    let zero = F::Word::from(0);
    if magnitude(a) >= F::INFINITY_BITS || is_nan(b) || magnitude(b) == zero {
        return F::of_word(F::NAN_BITS);
    }
    if magnitude(a) < magnitude(b) {
        return a;
    }
    let spare = F::Word::BITS - F::FRACTION_BITS - 1;
    let (dividend, mut at) = split::<F>(magnitude(a));
    let (divisor, position) = split::<F>(magnitude(b));
    let mut rest = dividend % divisor;
    while at > position {
        let step = spare.min(at - position);
        rest = (rest << step) % divisor;
        at -= step;
    }
    let sign = F::word_of(a) & F::SIGN_MASK;
    if rest == zero {
        return F::of_word(sign);
    }
    let shift = position.min(rest.leading_zeros() - spare);
    F::of_word(sign | ((F::Word::from(position - shift) << F::FRACTION_BITS) + (rest << shift)))
}

macro_rules! words {
    ($($ty:ty)*) => {$(
        impl Word for $ty {
            const BITS: u32 = Self::BITS;

            #[inline(always)]
            fn low(self) -> u32 { self as u32 }
            #[inline(always)]
            fn leading_zeros(self) -> u32 {
                // rust-gpu miscounts a `u64`, so there it goes by halves.
                if const { cfg!(target_arch = "spirv") && Self::BITS > 32 } {
                    match self.wrapping_shr(32).low() {
                        0 => 32 + self.low().leading_zeros(),
                        high => high.leading_zeros(),
                    }
                } else {
                    self.leading_zeros()
                }
            }
        }
    )*};
}

words!(u32 u64);

macro_rules! floats {
    ($($(#[$cfg:meta])? $ty:ty: $word:ty, $add:ident, $one:expr, $widen:expr, $round:expr;)*) => {$(
        $(#[$cfg])?
        const _: () = {
            impl Format for $ty {
                type Word = $word;
                const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
                const SIGN_MASK: $word = 1 << (8 * size_of::<Self>() - 1);
                const INFINITY_BITS: $word = Self::INFINITY.to_bits() as $word;
                const NAN_BITS: $word = Self::INFINITY_BITS | 1 << (Self::FRACTION_BITS - 1);

                #[inline(always)]
                fn word_of(x: Self) -> $word { x.to_bits() as $word }
                #[inline(always)]
                fn of_word(word: $word) -> Self { Self::from_bits(word as _) }
            }

            impl sealed::Arithmetic for $ty {
                const ADD_CODE: Code = Code::$add;
                const NO_ADDEND: Self = Self::from_bits(Self::SIGN_MASK as _);

                #[inline(always)]
                fn sum_of(a: Self, b: Self) -> Self { $round($widen(a) + $widen(b)) }
                #[inline(always)]
                fn negative_of(a: Self) -> Self { -a }
                #[inline(always)]
                fn product_of(a: Self, b: Self) -> Self { $round($widen(a) * $widen(b)) }
                #[inline(always)]
                fn quotient_of(a: Self, b: Self) -> Self { $round($widen(a) / $widen(b)) }
            }

            impl sealed::Real for $ty {
                const MIN_CODE: Code = Code::FloatMin;
                const MAX_CODE: Code = Code::FloatMax;
                const NEG_CODE: Code = Code::Xor;
                const UNIT: Self = $one;
                const NO_MIN: Self = Self::NAN;
                const NO_MAX: Self = Self::NAN;

                #[inline(always)]
                fn remainder_of(a: Self, b: Self) -> Self { remainder(a, b) }
                #[inline(always)]
                fn negated(a: Self) -> Self { Self::of_word(Self::word_of(a) ^ Self::SIGN_MASK) }
                #[inline(always)]
                fn min_of(old: Self, new: Self) -> Self { extremum::<_, false, false>(old, new) }
                #[inline(always)]
                fn max_of(old: Self, new: Self) -> Self { extremum::<_, true, false>(old, new) }
            }

            impl Arithmetic for $ty {}
            impl Real for $ty {}
            impl Float for $ty {}
        };
    )*};
}

use core::convert::identity as same;

// Halves compute in f32. It has over twice their precision, so rounding twice is harmless.
floats! {
    f32: u32, AddF32, 1.0, same, same;
    f64: u64, AddF64, 1.0, same, same;
    #[cfg(feature = "half")]
    half::f16: u32, AddF16, half::f16::ONE, widen_f16, round_f16;
    #[cfg(feature = "half")]
    half::bf16: u32, AddBf16, half::bf16::ONE, widen_bf16, round_bf16;
}
