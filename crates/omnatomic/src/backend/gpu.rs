//! What the two LLVM back ends share.

use core::cell::UnsafeCell;

use crate::value::Bits;

/// A type that can be stored in a cell.
pub trait Primitive: Copy {
    type Bits: Bits;
    type Cell;
}

macro_rules! primitives {
    ($($ty:ty),*) => {$(
        impl Primitive for $ty {
            type Bits = Self;
            type Cell = UnsafeCell<Self>;
        }
    )*};
}

primitives!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, *mut ());
#[cfg(has_128)]
primitives!(u128, i128);

/// `Lanes::identify` by address. Every lane's stack lies at the same addresses, so a cell there is
/// keyed by the lane instead, which no address equals.
#[inline(always)]
pub(super) fn identify<C>(cell: &C, on_stack: bool, lane: u32) -> usize {
    if on_stack {
        usize::MAX - lane as usize
    } else {
        (&raw const *cell).addr()
    }
}
