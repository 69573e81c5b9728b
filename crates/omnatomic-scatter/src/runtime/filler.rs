//! Filling memory with one value.

use bytemuck::Pod;
use std::mem::MaybeUninit;

/// A value to fill tables with. One whose bytes are known to be zero goes through `memset`, which
/// need not read the memory first.
#[derive(Clone, Copy)]
pub(crate) struct Filler<A> {
    pub(crate) value: A,
    zero: bool,
}

impl<A: Copy> Filler<A> {
    pub(crate) fn any(value: A) -> Self {
        Self { value, zero: false }
    }

    pub(crate) fn plain(value: A) -> Self
    where
        A: Pod,
    {
        let zero = bytemuck::bytes_of(&value).iter().all(|&byte| byte == 0);
        Self { value, zero }
    }

    #[inline]
    pub(crate) fn write(self, cells: &mut [MaybeUninit<A>]) {
        if self.zero {
            // SAFETY: the slice is ours to write, and `value` is all zero bytes.
            unsafe { cells.as_mut_ptr().write_bytes(0, cells.len()) };
        } else {
            cells.fill(MaybeUninit::new(self.value));
        }
    }

    #[inline]
    pub(crate) fn fill(self, cells: &mut [A]) {
        // SAFETY: the layouts are the same, and `write` leaves a valid `A` in every element.
        self.write(unsafe { &mut *(std::ptr::from_mut(cells) as *mut [MaybeUninit<A>]) });
    }
}
