//! The `.b128` forms of `ld`, `st`, `atom.exch` and `atom.cas`.
//!
//! `asm!` has no such registers, so each instruction stands in a block that declares its own.

use core::sync::atomic::Ordering;

use super::chip::PTX;
use super::qualify::{self, ordered};
use super::space;
use super::word::atom;
use crate::backend::Address;
use crate::scope::Scope;
use crate::scope::sealed::Level;
use crate::space::Space;
use crate::value::Repr;

/// Whether a cell of `R` is accessed here.
pub(super) const fn applies<R, S: Scope>() -> bool {
    let wide = size_of::<R>() == 16;
    assert!(
        !wide || PTX >= 84 || !matches!(S::LEVEL, Level::System),
        "a 128-bit cell of `System` scope needs -Ctarget-feature=+ptx84; or use `Locked`"
    );
    wide
}

#[inline(always)]
pub(super) fn load<R: Repr, S: Scope, M: Space>(cell: Address<R, S, M>, order: Ordering) -> R {
    let at = space::within::<_, M>(cell.ptr);
    ordered::<S, true, _>(
        order,
        #[inline(always)]
        |sem| {
            let (low, high);
            ptx!("{{\n.reg .b128 old;\nld" volatile [Acquire ".acquire"] sem, any at,
                ".b128 old, [{at}];\nmov.b128 {{{}, {}}}, old;\n}}", out(reg64) low, out(reg64) high);
            R::of_halves(low, high)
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
            ptx!("{{\n.reg .b128 new;\nmov.b128 new, {{{}, {}}};\nst" volatile [Release ".release"] sem, any at,
                ".b128 [{at}], new;\n}}", in(reg64) value.widen(), in(reg64) value.high());
        },
    )
}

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
            let (low, high);
            atom!("{{\n.reg .b128 old, new;\nmov.b128 new, {{{}, {}}};\natom" sem, any at,
                ".exch.b128 old, [{at}], new;\nmov.b128 {{{}, {}}}, old;\n}}",
                in(reg64) value.widen(), in(reg64) value.high(), out(reg64) low, out(reg64) high);
            R::of_halves(low, high)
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
            let (low, high);
            atom!("{{\n.reg .b128 old, current, new;\nmov.b128 current, {{{}, {}}};\nmov.b128 new, {{{}, {}}};\natom" sem, any at,
                ".cas.b128 old, [{at}], current, new;\nmov.b128 {{{}, {}}}, old;\n}}",
                in(reg64) current.widen(), in(reg64) current.high(), in(reg64) new.widen(), in(reg64) new.high(),
                out(reg64) low, out(reg64) high);
            R::of_halves(low, high)
        },
    )
}
