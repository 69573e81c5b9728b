//! Floats. Comparisons and `rem` work on the bits, because GPUs flush subnormals, disagree about
//! zeros and NaN, and compute remainders inexactly.

use core::ops::{Add, BitAnd, BitOr, BitXor, Not, Rem, Shl, Shr, Sub};

use super::{Arithmetic, Float, Real, sealed};
use crate::backend::Code;
use crate::bits;
#[cfg(feature = "half")]
use crate::bits::half::{round_bf16, round_f16, widen_bf16, widen_f16};

/// An unsigned integer that holds a float's bits.
pub trait Word:
    Copy
    + Default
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
    const SIGN_WORD: Self::Word;
    const INFINITY_BITS: Self::Word;
    const NAN_BITS: Self::Word;

    fn word_of(x: Self) -> Self::Word;
    fn of_word(word: Self::Word) -> Self;
}

/// The bits without the sign.
#[inline(always)]
pub(crate) fn magnitude<F: Format>(x: F) -> F::Word {
    F::word_of(x) & !F::SIGN_WORD
}

#[inline(always)]
pub(crate) fn is_nan<F: Format>(x: F) -> bool {
    magnitude(x) > F::INFINITY_BITS
}

#[inline(always)]
pub(crate) fn is_negative<F: Format>(x: F) -> bool {
    F::word_of(x) >= F::SIGN_WORD
}

#[inline(always)]
fn rank<F: Format>(x: F) -> F::Word {
    bits::rank(
        F::word_of(x),
        F::SIGN_WORD,
        F::SIGN_WORD | (F::SIGN_WORD - 1.into()),
    )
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
    let (dividend, mut at) = bits::split(magnitude(a), F::FRACTION_BITS);
    let (divisor, position) = bits::split(magnitude(b), F::FRACTION_BITS);
    let mut rest = dividend % divisor;
    while at > position {
        let step = spare.min(at - position);
        rest = (rest << step) % divisor;
        at -= step;
    }
    let sign = F::word_of(a) & F::SIGN_WORD;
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
                // rust-gpu and Rust-CUDA miscount a `u64`, so there it goes by halves.
                if const { cfg!(any(target_arch = "spirv", target_feature = "compute_60")) && Self::BITS > 32 } {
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
    ($($(#[$cfg:meta])? $ty:ty: $word:ty, $add:ident, $one:expr, $wide:ty, $widen:expr, $round:expr;)*) => {$(
        $(#[$cfg])?
        const _: () = {
            #[inline(always)]
            fn widen(x: $ty) -> $wide { $widen(Format::word_of(x)) }
            #[inline(always)]
            fn round(x: $wide) -> $ty { Format::of_word($round(x)) }

            impl Format for $ty {
                type Word = $word;
                const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
                const SIGN_WORD: $word = 1 << (8 * size_of::<Self>() - 1);
                const INFINITY_BITS: $word = Self::INFINITY.to_bits() as $word;
                const NAN_BITS: $word = Self::INFINITY_BITS | 1 << (Self::FRACTION_BITS - 1);

                #[inline(always)]
                fn word_of(x: Self) -> $word { x.to_bits() as $word }
                #[inline(always)]
                fn of_word(word: $word) -> Self { Self::from_bits(word as _) }
            }

            impl sealed::Arithmetic for $ty {
                const ADD_CODE: Code = Code::$add;
                const NO_ADDEND: Self = Self::from_bits(Self::SIGN_WORD as _);

                #[inline(always)]
                fn sum_of(a: Self, b: Self) -> Self { round(widen(a) + widen(b)) }
                #[inline(always)]
                fn negative_of(a: Self) -> Self { -a }
                #[inline(always)]
                fn product_of(a: Self, b: Self) -> Self { round(widen(a) * widen(b)) }
                #[inline(always)]
                fn quotient_of(a: Self, b: Self) -> Self { round(widen(a) / widen(b)) }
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
                fn negated(a: Self) -> Self { Self::of_word(Self::word_of(a) ^ Self::SIGN_WORD) }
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

// Halves compute in f32. It has over twice their precision, so rounding twice is harmless.
floats! {
    f32: u32, AddF32, 1.0, f32, f32::from_bits, f32::to_bits;
    f64: u64, AddF64, 1.0, f64, f64::from_bits, f64::to_bits;
    #[cfg(feature = "half")]
    half::f16: u32, AddF16, half::f16::ONE, f32, widen_f16, round_f16;
    #[cfg(feature = "half")]
    half::bf16: u32, AddBf16, half::bf16::ONE, f32, widen_bf16, round_bf16;
}
