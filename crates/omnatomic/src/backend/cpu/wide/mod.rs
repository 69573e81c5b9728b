//! 128-bit cells, which `core` does not offer on stable Rust.
//!
//! An architecture supplies `compare_exchange` and `load`, and may have a plain `store`.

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

#[inline(always)]
fn swap(cell: &Cell, value: u128, order: Ordering) -> u128 {
    let mut old = arch::load(cell, Ordering::Relaxed);
    loop {
        let seen = arch::compare_exchange(cell, old, value, order);
        if seen == old {
            return old;
        }
        old = seen;
    }
}

macro_rules! primitives {
    ($($ty:ty)*) => {$(
        impl Primitive for $ty {
            type Bits = Self;
            type Cell = Cell;
            const EXTREMA: [Code; 2] = [Code::None; 2];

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
            fn fetch(_: &Cell, _: Code, _: Self, _: Ordering) -> Self {
                unreachable!("not in `Place::DIRECT`")
            }
        }
    )*};
}

primitives!(u128 i128);
