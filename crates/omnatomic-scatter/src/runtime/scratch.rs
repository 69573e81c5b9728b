//! Memory that is kept between calls and lent out uninitialised.

use super::filler::Filler;
use super::memory::{HUGE_PAGE, ask_for_huge_pages};
use crate::Error;
use bytemuck::Pod;
use std::mem::{self, MaybeUninit};

/// Two cache lines, which some CPUs fetch as a pair: threads must not share them.
pub(crate) const ALIGN: usize = 128;

/// The room that `bytes` take up.
pub(crate) fn padded(bytes: usize) -> usize {
    bytes.saturating_add(ALIGN - 1) / ALIGN * ALIGN
}

#[derive(Default)]
pub(crate) struct Scratch(Vec<u8>);

impl Scratch {
    /// At least `bytes` of room, from the last call's allocation if that is large enough. It is
    /// rounded up to whole huge pages if that takes no more than `most`.
    pub(crate) fn room(&mut self, bytes: usize, most: usize) -> Result<Room<'_>, Error> {
        if bytes == 0 {
            return Ok(Room(&mut []));
        }
        let in_pages = bytes
            .div_ceil(HUGE_PAGE)
            .saturating_add(1)
            .saturating_mul(HUGE_PAGE);
        let (align, capacity) = if bytes >= HUGE_PAGE / 2 && in_pages <= most {
            (HUGE_PAGE, in_pages)
        } else {
            (ALIGN, bytes.saturating_add(ALIGN))
        };
        let grow = self.0.capacity() < capacity;
        if grow {
            self.0 = Vec::new();
            let reserved = self.0.try_reserve_exact(capacity);
            reserved.map_err(|_| Error::OutOfMemory { bytes })?;
        }
        let memory = self.0.spare_capacity_mut();
        let skip = memory.as_ptr().addr().wrapping_neg() % align;
        let memory = &mut memory[skip..][..capacity - align];
        if grow {
            ask_for_huge_pages(memory);
        }
        Ok(Room(&mut memory[..bytes]))
    }
}

/// Uninitialised bytes that start at a multiple of [`ALIGN`].
pub(crate) struct Room<'a>(&'a mut [MaybeUninit<u8>]);

impl<'a> Room<'a> {
    /// Takes `padded(bytes)` off the front.
    pub(crate) fn split(&mut self, bytes: usize) -> Room<'a> {
        let (front, rest) = mem::take(&mut self.0).split_at_mut(padded(bytes));
        self.0 = rest;
        Room(front)
    }

    pub(crate) fn reborrow(&mut self) -> Room<'_> {
        Room(self.0)
    }

    /// Takes the place for `len` values off the front.
    pub(crate) fn uninit<A>(&mut self, len: usize) -> &'a mut [MaybeUninit<A>] {
        const { assert!(align_of::<A>() <= ALIGN) };
        assert!(size_of::<A>() > 0);
        if len == 0 {
            return &mut [];
        }
        let bytes = len.checked_mul(size_of::<A>()).expect("a planned size");
        let start = self.split(bytes).0.as_mut_ptr();
        // SAFETY: `split` gave sole use of enough bytes for `'a`, aligned for `A`.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), len) }
    }

    /// Takes `len` copies of a value off the front.
    pub(crate) fn filled<A: Copy>(&mut self, len: usize, value: Filler<A>) -> &'a mut [A] {
        let cells = self.uninit(len);
        value.write(cells);
        // SAFETY: every element was just written.
        unsafe { std::slice::from_raw_parts_mut(cells.as_mut_ptr().cast(), len) }
    }

    pub(crate) fn zeroed<A: Pod>(&mut self, len: usize) -> &'a mut [A] {
        self.filled(len, Filler::plain(A::zeroed()))
    }
}
