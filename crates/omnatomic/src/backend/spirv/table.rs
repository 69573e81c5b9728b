//! The storage types and their instructions. What is not here is a retry loop.
//!
//! A type gets only the instructions of its own signedness, because naga takes the comparison from
//! the type. So float `min` and `max` are retry loops too.

use core::arch::asm;
use core::cell::UnsafeCell;

use super::atomic;
use super::operand::{scope, semantics};
use crate::backend::Code::{self, *};
use crate::backend::{Codes, Instruction};
use crate::order::Order;
use crate::scope::Scope;
use crate::value::Bits;

/// A type that atomic instructions can point to.
pub trait Primitive: Copy + Default {
    type Bits: Bits;
    type Cell;
    const CODES: &[Code];

    fn bits(self) -> Self::Bits;
    fn of_bits(bits: Self::Bits) -> Self;
}

macro_rules! primitives {
    ($($(#[$cfg:meta])? $ty:ty as $bits:ty: $codes:expr, $to:expr, $from:expr;)*) => {$(
        $(#[$cfg])?
        impl Primitive for $ty {
            type Bits = $bits;
            type Cell = UnsafeCell<Self>;
            const CODES: &[Code] = $codes;

            #[inline(always)]
            fn bits(self) -> $bits { $to(self) }
            #[inline(always)]
            fn of_bits(bits: $bits) -> Self { $from(bits) }
        }
    )*};
}

const UNSIGNED: &[Code] = &[Add, Sub, And, Or, Xor, UnsignedMin, UnsignedMax];
const SIGNED: &[Code] = &[Add, Sub, And, Or, Xor, SignedMin, SignedMax];

use core::convert::identity as same;

// Floats have no compare-exchange, so only `AtomicSum` stores them.
primitives! {
    u32 as u32: UNSIGNED, same, same;
    i32 as i32: SIGNED, same, same;
    usize as usize: UNSIGNED, same, same;
    isize as isize: SIGNED, same, same;
    #[cfg(target_feature = "Int64Atomics")]
    u64 as u64: UNSIGNED, same, same;
    #[cfg(target_feature = "Int64Atomics")]
    i64 as i64: SIGNED, same, same;
    #[cfg(target_feature = "AtomicFloat32AddEXT")]
    f32 as u32: &[AddF32], f32::to_bits, f32::from_bits;
    #[cfg(target_feature = "AtomicFloat64AddEXT")]
    f64 as u64: &[AddF64], f64::to_bits, f64::from_bits;
}

pub(super) const fn codes<R: Primitive>() -> Codes {
    Codes::of(R::CODES)
}

macro_rules! instructions {
    ($($code:pat => $op:literal,)*) => {
        #[inline(always)]
        pub(super) fn fetch<I: Instruction, R: Primitive, S: Scope, O: Order>(ptr: *mut R, operand: R, _: O) -> R {
            let mut old = R::default();
            $(if const { matches!(I::CODE, $code) } {
                atomic!(old = $op ptr, O, operand);
            })*
            old
        }
    };
}

instructions! {
    Add => "OpAtomicIAdd",
    Sub => "OpAtomicISub",
    And => "OpAtomicAnd",
    Or => "OpAtomicOr",
    Xor => "OpAtomicXor",
    SignedMin => "OpAtomicSMin",
    SignedMax => "OpAtomicSMax",
    UnsignedMin => "OpAtomicUMin",
    UnsignedMax => "OpAtomicUMax",
    AddF32 | AddF64 => "OpAtomicFAddEXT",
}
