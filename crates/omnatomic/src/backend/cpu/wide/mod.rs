//! 128-bit cells, which `core` does not offer on stable Rust.
//!
//! An architecture supplies `compare_exchange`, `load`, `store` and `guess`, a load that may be torn.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering;

use super::Primitive;
use crate::backend::Code;
use crate::order::join;

#[repr(C, align(16))]
pub struct Cell(UnsafeCell<u128>);

impl core::panic::RefUnwindSafe for Cell {}

/// Replaces the value by `f` of it. `f` may be given a torn one, whose exchange then fails.
#[inline(always)]
fn replace(cell: &Cell, order: Ordering, f: impl Fn(u128) -> u128) -> u128 {
    let mut old = arch::guess(cell);
    loop {
        let seen = arch::compare_exchange(cell, old, f(old), order);
        if seen == old {
            return old;
        }
        old = seen;
    }
}

#[inline(always)]
fn swap(cell: &Cell, value: u128, order: Ordering) -> u128 {
    replace(cell, order, |_| value)
}

macro_rules! primitives {
    ($($ty:ty: $min:ident $max:ident),*) => {$(
        impl Primitive for $ty {
            type Bits = Self;
            type Cell = Cell;
            const EXTREMA: [Code; 2] = [Code::$min, Code::$max];

            #[inline(always)]
            fn load(cell: &Cell, order: Ordering) -> Self { arch::load(cell, order) as Self }
            #[inline(always)]
            fn store(cell: &Cell, value: Self, order: Ordering) { arch::store(cell, value as u128, order) }
            #[inline(always)]
            fn swap(cell: &Cell, value: Self, order: Ordering) -> Self { swap(cell, value as u128, order) as Self }
            #[inline(always)]
            fn exchange<const WEAK: bool>(cell: &Cell, current: Self, new: Self, [success, failure]: [Ordering; 2]) -> Result<Self, Self> {
                let seen = arch::compare_exchange(cell, current as u128, new as u128, join(success, failure));
                crate::backend::place::outcome(seen as Self, current)
            }
            #[inline(always)]
            fn fetch(cell: &Cell, code: Code, x: Self, order: Ordering) -> Self {
                let new = |old: Self| match code {
                    Code::Add => old.wrapping_add(x),
                    Code::Sub => old.wrapping_sub(x),
                    Code::And => old & x,
                    Code::Or => old | x,
                    Code::Xor => old ^ x,
                    Code::Nand => !(old & x),
                    Code::$min => old.min(x),
                    Code::$max => old.max(x),
                    _ => unreachable!("not in `Place::DIRECT`"),
                };
                replace(cell, order, |old| new(old as Self) as u128) as Self
            }
        }
    )*};
}

primitives!(u128: UnsignedMin UnsignedMax, i128: SignedMin SignedMax);
