//! `bytemuck::Zeroable`, for the cells that safe code may make.
//!
//! No cell is `Pod` or a `TransparentWrapper`: either would let safe code view shared plain bytes
//! as a cell, and write to them.

use bytemuck::Zeroable;

use crate::opencl::AtomicFlag;
use crate::value::{ExactFloat, Narrow, Summand};
use crate::{Atomic, AtomicSum, ExactSum, Locked, Packed, Value};

// SAFETY: a cell has its value's bytes.
unsafe impl<T: Value + Zeroable> Zeroable for Atomic<T> {
    fn zeroed() -> Self {
        Self::new(T::zeroed())
    }
}
// SAFETY: a cell has its value's bytes.
unsafe impl<T: Value + Zeroable> Zeroable for Atomic<T, crate::scope::System> {
    fn zeroed() -> Self {
        Self::new_system(T::zeroed())
    }
}
// SAFETY: zero bytes are valid numbers.
unsafe impl<T: Summand> Zeroable for AtomicSum<T> {}
// SAFETY: zero bytes are valid numbers.
unsafe impl<T: Narrow> Zeroable for Packed<T> {}
// SAFETY: zero bytes are the empty sum.
unsafe impl<T: ExactFloat> Zeroable for ExactSum<T> {}
// SAFETY: a zero lock is free.
unsafe impl<T: Copy + Zeroable> Zeroable for Locked<T> {}
// SAFETY: zero is open.
unsafe impl Zeroable for crate::sync::Latch {}
// SAFETY: zero is no permit.
unsafe impl Zeroable for crate::sync::Semaphore {}
// SAFETY: zero is clear.
unsafe impl Zeroable for AtomicFlag {}
