//! The types that can be reduced, and the wider types in which they accumulate.

use crate::Element;
use crate::shared::Shared;
use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use std::ops::{BitAnd, BitXor};

/// A real number, as the engines store it. Integers and `bool` are unsigned, and a complex number two floats.
pub(crate) trait Value: Element + Pod {
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    /// Holds products and short sums: `f32`, `f64`, or for integers a wrapping `u32` or `u64`.
    type Wide: Number;
    /// Holds the bits: `u32` or `u64`.
    type Word: Word;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    /// The bits, extended with zeros.
    fn to_word(self) -> Self::Word;
    fn from_word(word: Self::Word) -> Self;

    #[inline(always)]
    fn widen_all(values: &[Self], wide: &mut [Self::Wide]) {
        for (wide, value) in wide.iter_mut().zip(values) {
            *wide = value.widen();
        }
    }

    #[inline(always)]
    fn as_doubles(values: &[Self], doubles: &mut [f64]) {
        for (double, value) in doubles.iter_mut().zip(values) {
            *double = value.as_double();
        }
    }
}

/// A type in which sums and products accumulate.
pub(crate) trait Number: Shared + Value<Wide = Self> {
    /// Changes nothing when added: for floats that is -0, as +0 would turn a -0 into +0.
    const NEUTRAL: Self;
    const ZERO: Self;
    const ONE: Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Divides by a count that the type holds exactly.
    fn over(self, count: i32) -> Self;
}

/// An unsigned integer that holds a value's bits.
pub(crate) trait Word:
    Number + Ord + Into<u64> + BitAnd<Output = Self> + BitXor<Output = Self>
{
    fn truncate(bits: u64) -> Self;
}

macro_rules! numbers {
    ($($number:ty: $neutral:expr, $one:expr, $plus:path, $times:path;)*) => {$(
        impl Number for $number {
            const NEUTRAL: Self = $neutral;
            const ZERO: Self = 0 as $number;
            const ONE: Self = $one;
            #[inline(always)]
            fn over(self, count: i32) -> Self { self / count as $number }
            #[inline(always)]
            fn plus(self, other: Self) -> Self { $plus(self, other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { $times(self, other) }
        }
    )*};
}
numbers! {
    f32: -0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul;
    f64: -0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul;
    u32: 0, 1, u32::wrapping_add, u32::wrapping_mul;
    u64: 0, 1, u64::wrapping_add, u64::wrapping_mul;
}

impl Word for u32 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

impl Word for u64 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits
    }
}

macro_rules! integers {
    ($($int:ty: $word:ty;)*) => {$(
        impl Value for $int {
            type Wide = $word;
            type Word = $word;
            #[inline(always)]
            fn widen(self) -> $word { self.to_word() }
            #[inline(always)]
            fn narrow(wide: $word) -> Self { wide as Self }
            #[inline(always)]
            fn to_word(self) -> $word { self.into() }
            #[inline(always)]
            fn from_word(word: $word) -> Self { word as Self }
        }
    )*};
}
integers! {
    u8: u32;
    u16: u32;
    u32: u32;
    u64: u64;
}

macro_rules! floats {
    ($($float:ty: $wide:ty, $word:ty, $narrow:path, {$($faster:item)*};)*) => {$(
        impl Value for $float {
            type Wide = $wide;
            type Word = $word;
            #[inline(always)]
            fn widen(self) -> $wide { self.into() }
            #[inline(always)]
            fn narrow(wide: $wide) -> Self { $narrow(wide) }
            #[inline(always)]
            fn to_word(self) -> $word { self.to_bits().into() }
            #[inline(always)]
            fn from_word(word: $word) -> Self { Self::from_bits(word as _) }
            $($faster)*
        }
    )*};
}
floats! {
    f16: f32, u32, f16::from_f32, {
        #[inline]
        fn widen_all(values: &[Self], wide: &mut [f32]) { values.convert_to_f32_slice(wide) }
        #[inline]
        fn as_doubles(values: &[Self], doubles: &mut [f64]) { values.convert_to_f64_slice(doubles) }
    };
    bf16: f32, u32, bf16::from_f32, {};
    f32: f32, u32, f32::from, {};
    f64: f64, u64, f64::from, {};
}
