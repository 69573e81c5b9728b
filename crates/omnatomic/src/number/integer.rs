//! Integers wrap.

use super::{Arithmetic, Bitwise, Integer, Real, Unsigned, sealed};
use crate::backend::Code;

macro_rules! integers {
    ($min:ident, $max:ident, $($ty:ty)*) => {$(
        impl sealed::Arithmetic for $ty {
            const ADD_CODE: Code = Code::Add;
            const NO_ADDEND: Self = 0;

            #[inline(always)]
            fn sum_of(a: Self, b: Self) -> Self { a.wrapping_add(b) }
            #[inline(always)]
            fn negative_of(a: Self) -> Self { a.wrapping_neg() }
            #[inline(always)]
            fn product_of(a: Self, b: Self) -> Self { a.wrapping_mul(b) }
            #[inline(always)]
            fn quotient_of(a: Self, b: Self) -> Self { a.wrapping_div(b) }
            #[inline(always)]
            fn checked_divisor(b: Self) -> Self {
                assert!(b != 0, "attempt to divide by zero");
                b
            }
        }

        impl sealed::Real for $ty {
            const MIN_CODE: Code = Code::$min;
            const MAX_CODE: Code = Code::$max;
            const NEG_CODE: Code = Code::None;
            const UNIT: Self = 1;
            const NO_MIN: Self = Self::MAX;
            const NO_MAX: Self = Self::MIN;

            // Not `%`, which Vulkan leaves undefined for negative operands.
            #[inline(always)]
            fn remainder_of(a: Self, b: Self) -> Self { a.wrapping_sub(a.wrapping_div(b).wrapping_mul(b)) }
            #[inline(always)]
            fn negated(a: Self) -> Self { a.wrapping_neg() }
            #[inline(always)]
            fn min_of(old: Self, new: Self) -> Self { if new < old { new } else { old } }
            #[inline(always)]
            fn max_of(old: Self, new: Self) -> Self { if new > old { new } else { old } }
        }

        impl sealed::Integer for $ty {
            #[inline(always)]
            fn of_count(count: u32) -> Self { count as Self }
            #[inline(always)]
            fn shifted_left(a: Self, count: Self) -> Self { a << count }
            #[inline(always)]
            fn shifted_right(a: Self, count: Self) -> Self { a >> count }
        }

        impl sealed::Bitwise for $ty {
            const NAND_CODE: Code = Code::Nand;
            const ONES: Self = !0;
        }

        impl Arithmetic for $ty {}
        impl Real for $ty {}
        impl Bitwise for $ty {}
        impl Integer for $ty {}
    )*};
}

integers!(SignedMin, SignedMax, i8 i16 i32 i64 i128 isize);
integers!(UnsignedMin, UnsignedMax, u8 u16 u32 u64 u128 usize);

impl Unsigned for u8 {}
impl Unsigned for u16 {}
impl Unsigned for u32 {}
impl Unsigned for u64 {}
impl Unsigned for u128 {}
impl Unsigned for usize {}

impl sealed::Bitwise for bool {
    const NAND_CODE: Code = Code::None;
    const ONES: Self = true;
}
impl Bitwise for bool {}
