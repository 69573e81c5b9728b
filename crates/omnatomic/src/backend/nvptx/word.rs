//! `ld`, `st`, `atom.exch` and `atom.cas`.

use core::sync::atomic::Ordering;

use super::qualify::{self, ordered};
use super::space;
#[cfg(has_128)]
use super::wide;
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
    #[cfg(has_128)]
    if const { wide::applies::<R, S>() } {
        return wide::load(cell, order);
    }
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
    #[cfg(has_128)]
    if const { wide::applies::<R, S>() } {
        return wide::store(cell, value, order);
    }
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

/// An `atom` with every ordering. `$head` is the text up to and including that word.
macro_rules! atom {
    ($sem:ident, $($rest:tt)*) => {
        atom!("atom" $sem, $($rest)*)
    };
    ($head:literal $sem:ident, $($rest:tt)*) => {
        ptx!($head scoped [Acquire ".acquire" Release ".release" AcqRel ".acq_rel"] $sem, $($rest)*)
    };
}
pub(super) use atom;

#[inline(always)]
pub(super) fn swap<R: Repr, S: Scope, M: Space>(
    cell: Address<R, S, M>,
    value: R,
    order: Ordering,
) -> R {
    #[cfg(has_128)]
    if const { wide::applies::<R, S>() } {
        return wide::swap(cell, value, order);
    }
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
    #[cfg(has_128)]
    if const { wide::applies::<R, S>() } {
        return wide::compare_exchange(cell, current, new, order);
    }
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
