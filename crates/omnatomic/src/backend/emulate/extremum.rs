//! Float `min` and `max` from one integer instruction.
//!
//! Read as signed integers, floats whose sign is clear rise with their value and lie above all the
//! others. Read as unsigned ones, floats whose sign is set fall with their value and lie above all
//! the others. So the operand's sign picks an instruction that is right for every number in the
//! cell, both zeros included.
//!
//! A NaN in the cell acts as a value beyond the infinity of its sign. One sign loses, as it should.
//! The other wins, so the instruction changes nothing, and the caller goes on to the retry loop.
//!
//! `minimum` and `maximum` cannot be had this way: the NaN that loses would be gone.

use crate::backend::{Code, Instruction, Place};
use crate::order::Order;
use crate::value::Bits;

macro_rules! instructions {
    ($($name:ident)*) => {$(
        enum $name {}

        impl Instruction for $name {
            const CODE: Code = Code::$name;
        }
    )*};
}

instructions!(SignedMin SignedMax UnsignedMin UnsignedMax);

/// Whether [`attempt`] can do `code` on a `P`.
pub(crate) const fn applies<P: Place>(code: Code) -> bool {
    matches!(code, Code::FloatMin | Code::FloatMax)
        && size_of::<P::Bits>() >= 4
        && P::NATIVE.has(Code::SignedMin)
        && P::NATIVE.has(Code::SignedMax)
        && P::NATIVE.has(Code::UnsignedMin)
        && P::NATIVE.has(Code::UnsignedMax)
}

/// Returns the old bits, or `None`, with the place unchanged, when a NaN is in the way.
#[inline(always)]
pub(crate) fn attempt<P: Place, I: Instruction>(
    place: P,
    operand: P::Bits,
    order: impl Order,
) -> Option<P::Bits> {
    let max = const { matches!(I::CODE, Code::FloatMax) };
    let (nan, negative) = classify(operand);
    if nan {
        return None;
    }
    let old = match (max, negative) {
        (true, false) => place.fetch::<SignedMax>(operand, order),
        (true, true) => place.fetch::<UnsignedMin>(operand, order),
        (false, false) => place.fetch::<SignedMin>(operand, order),
        (false, true) => place.fetch::<UnsignedMax>(operand, order),
    };
    let (nan, negative) = classify(old);
    if nan && negative != max {
        None
    } else {
        Some(old)
    }
}

/// Whether an f32's or f64's bits are NaN, and whether their sign is set.
#[inline(always)]
fn classify<B: Bits>(bits: B) -> (bool, bool) {
    if const { size_of::<B>() == 4 } {
        let x = f32::from_bits(bits.to_word());
        (x.is_nan(), x.is_sign_negative())
    } else {
        let x = f64::from_bits(bits.widen());
        (x.is_nan(), x.is_sign_negative())
    }
}
