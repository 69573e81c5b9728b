//! The arithmetic that operations are defined by, the same on every target.

#[cfg(feature = "num-complex")]
mod complex;
pub(crate) mod float;
mod integer;

use crate::backend::Code;
use crate::value::{Bits, Encoded};

/// A number with `add`, `sub`, `mul` and `div`: integers, floats and complex numbers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no built-in arithmetic",
    note = "use `update` on an `Atomic`, or `with` on a `Locked`"
)]
pub trait Arithmetic: sealed::Arithmetic {}

/// An integer or a float: it also has `rem`, `min`, `max`, `neg`, `inc` and `dec`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer or a float")]
pub trait Real: Arithmetic + sealed::Real {}

/// An integer or `bool`: it has `and`, `or`, `xor`, `nand` and `not`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer or `bool`")]
pub trait Bitwise: sealed::Bitwise {}

/// An integer: it also has `shl`, `shr`, and `bit_set` and its kin.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer")]
pub trait Integer: Real + Bitwise + sealed::Integer {}

/// An unsigned integer: it also has `inc_mod` and `dec_mod`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an unsigned integer")]
pub trait Unsigned: Integer {}

/// A float: it also has `minimum`, `maximum` and `abs`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float",
    note = "integers have no NaN: use `min` and `max`"
)]
pub trait Float: Real + float::Format {}

/// A number or an array of numbers: what lanes can pass to each other, since any bits are valid.
#[diagnostic::on_unimplemented(
    message = "lanes cannot exchange a `{Self}` on this target",
    note = "they exchange the numbers that an `Atomic` holds, and arrays of them"
)]
pub trait Numbers: sealed::Numbers {}

#[diagnostic::do_not_recommend]
impl<T: sealed::Numbers> Numbers for T {}

impl<T: Encoded + Arithmetic> sealed::Numbers for T {
    #[inline(always)]
    fn map_words(value: T, f: impl Fn(u32) -> u32 + Copy) -> T {
        // SAFETY: any bits are a number.
        unsafe { T::decode(value.encode().map_words(f)) }
    }
}

impl<T: Numbers, const N: usize> sealed::Numbers for [T; N] {
    #[inline(always)]
    fn map_words(mut value: Self, f: impl Fn(u32) -> u32 + Copy) -> Self {
        // rust-gpu cannot compile `map`.
        let mut i = 0;
        while i < N {
            value[i] = T::map_words(value[i], f);
            i += 1;
        }
        value
    }
}

/// None of these take `self`, so that a bound on a public trait brings no method into scope.
pub(crate) mod sealed {
    use super::Code;
    use core::ops::{BitAnd, BitOr, BitXor, Not};

    pub trait Numbers: Copy {
        /// Replaces each 32 bits, or each narrower number, by `f` of it.
        fn map_words(value: Self, f: impl Fn(u32) -> u32 + Copy) -> Self;
    }

    pub trait Arithmetic: Copy {
        const ADD_CODE: Code;
        /// Leaves every value as it is when added: -0 for floats.
        const NO_ADDEND: Self;

        fn sum_of(a: Self, b: Self) -> Self;
        fn negative_of(a: Self) -> Self;
        fn product_of(a: Self, b: Self) -> Self;
        /// Takes a divisor that has passed `checked_divisor`.
        fn quotient_of(a: Self, b: Self) -> Self;

        #[inline(always)]
        fn checked_divisor(b: Self) -> Self {
            b
        }
    }

    pub trait Real: Arithmetic + PartialOrd {
        const MIN_CODE: Code;
        const MAX_CODE: Code;
        /// What negates a cell, given [`NO_ADDEND`](Arithmetic::NO_ADDEND): a float's is its sign.
        const NEG_CODE: Code;
        const UNIT: Self;
        /// Loses every `min`: NaN for floats.
        const NO_MIN: Self;
        /// Loses every `max`: NaN for floats.
        const NO_MAX: Self;

        /// Takes a divisor that has passed `checked_divisor`.
        fn remainder_of(a: Self, b: Self) -> Self;
        /// `negative_of`, but a float changes only in its sign bit, whatever the target's arithmetic.
        fn negated(a: Self) -> Self;
        /// `old` unless `new` wins.
        fn min_of(old: Self, new: Self) -> Self;
        /// `old` unless `new` wins.
        fn max_of(old: Self, new: Self) -> Self;
    }

    pub trait Bitwise:
        Copy
        + BitAnd<Output = Self>
        + BitOr<Output = Self>
        + BitXor<Output = Self>
        + Not<Output = Self>
    {
        /// A whole-byte nand would leave a `bool` that is neither true nor false.
        const NAND_CODE: Code;
        /// Flips every value's bits in an `xor`.
        const ONES: Self;
    }

    pub trait Integer: Real {
        /// `count`, truncated.
        fn of_count(count: u32) -> Self;
        fn shifted_left(a: Self, count: Self) -> Self;
        fn shifted_right(a: Self, count: Self) -> Self;
    }
}
