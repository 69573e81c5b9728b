//! The `atom` and `red` instructions. What is not here is a retry loop, except that 8 and 16-bit
//! `and`, `or` and `xor` use the word's, and float `min` and `max` the integer ones.

use core::sync::atomic::Ordering;

use super::chip::{PTX, SM};
use super::qualify::{self, ordered};
use super::space;
use super::word::atom;
use crate::backend::{Code, Codes, Instruction};
use crate::scope::Scope;
use crate::space::{Global, Space};
use crate::value::Repr;

pub(super) const CAS_16: bool = SM >= 70 && PTX >= 63;
const F16: bool = SM >= 70 && PTX >= 63;
const F16X2: bool = PTX >= 63;
const BF16: bool = SM >= 90;
const VECTORS: bool = SM >= 90 && PTX >= 81;

/// `red` where no result is wanted, unless the access must acquire, which only `atom` can.
macro_rules! atom_or_red {
    ($sem:ident, $where:ident $at:ident, $op:expr, $list:literal, $class:ident, $value:ident $([$i:literal])*) => {{
        let mut old = $value;
        if FETCH || matches!($sem, Ordering::Acquire | Ordering::AcqRel) {
            atom!($sem, $where $at, concat!($op, " ", $list, ", [{at}], ", $list, ";"),
                $(out($class) old[$i],)* $(in($class) $value[$i]),*);
        } else {
            ptx!("red" scoped [Release ".release"] $sem, $where $at, concat!($op, " [{at}], ", $list, ";"),
                $(in($class) $value[$i]),*);
        }
        old
    }};
}

macro_rules! scalars {
    ($($ty:ident as $bits:ident $class:ident { $($($code:ident)|+ $op:literal $(if $gate:ident)?,)* })*) => {
        /// The instructions at a width.
        pub(super) const fn codes(bytes: usize) -> Codes {
            Codes::of(&[])$($(.or(Codes::of(&[$(Code::$code),+]).when(bytes == size_of::<$ty>() $(&& $gate)?)))*)*
        }

        #[inline(always)]
        fn emit<I: Instruction, R: Repr, S: Scope, M: Space, const FETCH: bool>(ptr: *mut R, operand: u64, sem: Ordering) -> R {
            let at = space::within::<_, M>(ptr);
            $($(if const { size_of::<R>() == size_of::<$ty>() && matches!(I::CODE, $(Code::$code)|+) } {
                let value = [<$ty>::from_ne_bytes((operand as $bits).to_ne_bytes())];
                let [old] = atom_or_red!(sem, any at, $op, "{}", $class, value[0]);
                R::narrow(<$bits>::from_ne_bytes(old.to_ne_bytes()).into())
            } else)*)* {
                unreachable!("not in `codes`")
            }
        }
    };
}

scalars! {
    u16 as u16 reg16 {
        AddF16 ".add.noftz.f16" if F16,
        AddBf16 ".add.noftz.bf16" if BF16,
    }
    u32 as u32 reg32 {
        Add | Sub ".add.u32",
        And ".and.b32",
        Or ".or.b32",
        Xor ".xor.b32",
        SignedMin ".min.s32",
        SignedMax ".max.s32",
        UnsignedMin ".min.u32",
        UnsignedMax ".max.u32",
        IncMod ".inc.u32",
        DecMod ".dec.u32",
    }
    u64 as u64 reg64 {
        Add | Sub ".add.u64",
        And ".and.b64",
        Or ".or.b64",
        Xor ".xor.b64",
        SignedMin ".min.s64",
        SignedMax ".max.s64",
        UnsignedMin ".min.u64",
        UnsignedMax ".max.u64",
    }
    // As floats, so that a negation stays one that ptxas can fold.
    f32 as u32 reg32 {
        AddF32 ".add.f32",
    }
    f64 as u64 reg64 {
        AddF64 ".add.f64",
    }
}

macro_rules! vectors {
    ($($words:literal $where:ident $list:literal $lanes:tt { $($code:ident $op:literal $(if $gate:ident)?,)* })*) => {
        /// The lanes that can be added `words` words at a time.
        pub(super) const fn packed_codes(words: usize) -> Codes {
            Codes::of(&[])$($(.or(Codes::of(&[Code::$code]).when(words == $words $(&& $gate)?)))*)*
        }

        #[inline(always)]
        fn emit_packed<I: Instruction, S: Scope, M: Space, const WORDS: usize, const FETCH: bool>(
            ptr: *mut u32,
            value: [u32; WORDS],
            sem: Ordering,
        ) -> [u32; WORDS] {
            let at = space::within::<_, M>(ptr);
            $($(if const { WORDS == $words && matches!(I::CODE, Code::$code) } {
                vectors!(@row sem, $where at, $op, $list, value $lanes)
            } else)*)* {
                unreachable!("not in `packed_codes`")
            }
        }
    };
    (@row $sem:ident, $where:ident $at:ident, $op:literal, $list:literal, $value:ident [$($i:literal)*]) => {
        atom_or_red!($sem, $where $at, $op, $list, reg32, $value $([$i])*)
    };
}

vectors! {
    1 any "{}" [0] {
        AddF16 ".add.noftz.f16x2" if F16X2,
        AddBf16 ".add.noftz.bf16x2" if BF16,
    }
    2 global "{{{}, {}}}" [0 1] {
        AddF32 ".add.v2.f32" if VECTORS,
        AddF16 ".add.noftz.v2.f16x2" if VECTORS,
        AddBf16 ".add.noftz.v2.bf16x2" if VECTORS,
    }
    4 global "{{{}, {}, {}, {}}}" [0 1 2 3] {
        AddF32 ".add.v4.f32" if VECTORS,
        AddF16 ".add.noftz.v4.f16x2" if VECTORS,
        AddBf16 ".add.noftz.v4.bf16x2" if VECTORS,
    }
}

/// Runs an instruction of [`codes`]. The result is the old bits if `FETCH`.
#[inline(always)]
pub(super) fn scalar<I: Instruction, R: Repr, S: Scope, M: Space, const FETCH: bool>(
    ptr: *mut R,
    operand: R,
    order: Ordering,
) -> R {
    // PTX has no subtraction: its rows add the negative.
    let operand = if matches!(I::CODE, Code::Sub) {
        operand.widen().wrapping_neg()
    } else {
        operand.widen()
    };
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            // On a generic address ptxas wraps most of these in a fallback for shared memory.
            if const { space::is_generic::<M>() } && space::in_global::<_, M>(ptr) {
                emit::<I, R, S, Global, FETCH>(ptr, operand, sem)
            } else {
                emit::<I, R, S, M, FETCH>(ptr, operand, sem)
            }
        },
    )
}

/// Runs an add of [`packed_codes`]; one of several words, in global memory only.
#[inline(always)]
pub(super) fn packed<I: Instruction, S: Scope, M: Space, const WORDS: usize, const FETCH: bool>(
    ptr: *mut u32,
    operand: [u32; WORDS],
    order: Ordering,
) -> [u32; WORDS] {
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            if const { WORDS > 1 } || space::in_global::<_, M>(ptr) {
                emit_packed::<I, S, Global, WORDS, FETCH>(ptr, operand, sem)
            } else {
                emit_packed::<I, S, M, WORDS, FETCH>(ptr, operand, sem)
            }
        },
    )
}
