//! Offsets of an atomic pointer.

use core::ptr;

use crate::Atomic;
use crate::backend::Code;
use crate::op::Operation;
use crate::op::sealed::Meaning;
use crate::order::Order;
use crate::scope::Scope;
use crate::space::Space;

/// Adds a number of bytes, wrapping.
enum Advance {}

macro_rules! offsets {
    ($($(#[$doc:meta])* $name:ident($arg:ident) => $bytes:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, $arg: usize, order: impl Order) -> *mut T {
            self.fetch_apply::<Advance>($bytes, order)
        }
    )*};
}

impl<T> Meaning<*mut T> for Advance {
    const CODE: Code = Code::Add;

    #[inline(always)]
    fn combine(old: *mut T, bytes: *mut T) -> *mut T {
        old.wrapping_byte_add(bytes.addr())
    }
}

impl<T> Operation<*mut T> for Advance {
    type Operand = usize;

    #[inline(always)]
    fn prepare(bytes: usize) -> *mut T {
        ptr::without_provenance_mut(bytes)
    }
}

/// Offsets, which wrap, and return the old pointer. Each is the add of a `usize`.
///
/// ```
/// use omnatomic::{Atomic, order::Relaxed};
///
/// let mut arena = [0_u32; 8];
/// let start = arena.as_mut_ptr();
/// let next = Atomic::new(start);
/// assert_eq!(next.fetch_ptr_add(3, Relaxed), start);
/// assert_eq!(next.fetch_byte_sub(4, Relaxed), start.wrapping_add(3));
/// assert_eq!(next.fetch_ptr_sub(2, Relaxed), start.wrapping_add(2));
/// assert_eq!(next.into_inner(), start);
/// ```
impl<T, S: Scope, M: Space> Atomic<*mut T, S, M> {
    offsets! {
        /// Moves the pointer on by `count` values of `T`.
        fetch_ptr_add(count) => count.wrapping_mul(size_of::<T>());
        /// Moves the pointer back by `count` values of `T`.
        fetch_ptr_sub(count) => count.wrapping_mul(size_of::<T>()).wrapping_neg();
        /// Moves the pointer on by `bytes`.
        fetch_byte_add(bytes) => bytes;
        /// Moves the pointer back by `bytes`.
        fetch_byte_sub(bytes) => bytes.wrapping_neg();
    }
}
