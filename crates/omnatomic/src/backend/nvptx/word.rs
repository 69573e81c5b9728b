//! `ld`, `st`, `atom.exch` and `atom.cas`.

use core::sync::atomic::Ordering;

use super::qualify::{self, ordered};
use super::space;
use crate::backend::Address;
use crate::scope::Scope;
use crate::space::Space;
use crate::value::Repr;

/// Runs `$body` with the register class, register type and suffix for the width of `R`.
macro_rules! by_width {
    ($body:ident: $($bytes:literal $class:ident $ty:ident $suffix:literal),*) => {
        $(if const { size_of::<R>() == $bytes } { $body!($class, $ty, $suffix) } else)* { unreachable!() }
    };
}

#[inline(always)]
pub(super) fn load<R: Repr, S: Scope, M: Space>(cell: Address<R, S, M>, order: Ordering) -> R {
    let at = space::within::<_, M>(cell.ptr);
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            macro_rules! ld {
            ($class:ident, $ty:ident, $suffix:literal) => {{
                let value: $ty;
                ptx!("ld" volatile [Acquire ".acquire"] sem, any at, concat!($suffix, " {}, [{at}];"), out($class) value);
                R::narrow(value.into())
            }};
        }
            by_width!(ld: 1 reg16 u16 ".u8", 2 reg16 u16 ".b16", 4 reg32 u32 ".b32", 8 reg64 u64 ".b64")
        },
    )
}

#[inline(always)]
pub(super) fn store<R: Repr, S: Scope, M: Space>(
    cell: Address<R, S, M>,
    value: R,
    order: Ordering,
) {
    let at = space::within::<_, M>(cell.ptr);
    ordered::<S, false, _>(
        order,
        #[inline(always)]
        |sem| {
            macro_rules! st {
            ($class:ident, $ty:ident, $suffix:literal) => {
                ptx!("st" volatile [Release ".release"] sem, any at, concat!($suffix, " [{at}], {};"), in($class) value.widen() as $ty)
            };
        }
            by_width!(st: 1 reg16 u16 ".u8", 2 reg16 u16 ".b16", 4 reg32 u32 ".b32", 8 reg64 u64 ".b64")
        },
    )
}

/// An `atom` with every ordering.
macro_rules! atom {
    ($sem:ident, $($rest:tt)*) => {
        ptx!("atom" scoped [Acquire ".acquire" Release ".release" AcqRel ".acq_rel"] $sem, $($rest)*)
    };
}
pub(super) use atom;

#[inline(always)]
pub(super) fn swap<R: Repr, S: Scope, M: Space>(
    cell: Address<R, S, M>,
    value: R,
    order: Ordering,
) -> R {
    let at = space::within::<_, M>(cell.ptr);
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            macro_rules! exch {
            ($class:ident, $ty:ident, $suffix:literal) => {{
                let old: $ty;
                atom!(sem, any at, concat!(".exch", $suffix, " {}, [{at}], {};"), out($class) old, in($class) value.widen() as $ty);
                R::narrow(old.into())
            }};
        }
            by_width!(exch: 4 reg32 u32 ".b32", 8 reg64 u64 ".b64")
        },
    )
}

/// Returns what it saw.
#[inline(always)]
pub(super) fn compare_exchange<R: Repr, S: Scope, M: Space>(
    cell: Address<R, S, M>,
    current: R,
    new: R,
    order: Ordering,
) -> R {
    let at = space::within::<_, M>(cell.ptr);
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            macro_rules! cas {
            ($class:ident, $ty:ident, $suffix:literal) => {{
                let seen: $ty;
                atom!(sem, any at, concat!(".cas", $suffix, " {}, [{at}], {}, {};"),
                    out($class) seen, in($class) current.widen() as $ty, in($class) new.widen() as $ty);
                R::narrow(seen.into())
            }};
        }
            by_width!(cas: 2 reg16 u16 ".b16", 4 reg32 u32 ".b32", 8 reg64 u64 ".b64")
        },
    )
}
