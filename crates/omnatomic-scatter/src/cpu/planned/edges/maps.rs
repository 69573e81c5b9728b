//! An output with a row for each edge, which threads write all over.

use crate::array::Rows;
use crate::runtime::caches::{Caches, Streaming};
use crate::runtime::isa::widest;
use crate::runtime::memory::Buffer;
use crate::runtime::prefetch::{prefetch, prefetch_row};
use crate::{Dtype, Plan};
use std::marker::PhantomData;
use std::ops::Range;
use std::{ptr, slice};

/// How many rows ahead a row of the output is asked for.
const AHEAD: usize = 32;

pub(super) struct Map<'a> {
    plan: &'a Plan,
    dtype: Dtype,
    row_bytes: usize,
    start: *mut u8,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: it has sole use of the output, and threads write different rows of it.
unsafe impl Sync for Map<'_> {}

impl<'a> Map<'a> {
    pub(super) fn new(plan: &'a Plan, dtype: Dtype, len: usize, out: &'a mut [u8]) -> Self {
        let row_bytes = len * dtype.size();
        assert_eq!(plan.items().checked_mul(row_bytes), Some(out.len()));
        Self {
            plan,
            dtype,
            row_bytes,
            start: out.as_mut_ptr(),
            borrow: PhantomData,
        }
    }

    /// Zeros the rows of the edges that take no part. It comes before any thread writes.
    pub(super) fn clear_skipped(&self) {
        let items = self.plan.items();
        if self.plan.csr().all_slots().len() < items {
            // SAFETY: these are the output's bytes.
            unsafe { self.start.write_bytes(0, items * self.row_bytes) };
        }
    }

    /// Writes a row for each slot. `buffer` is for rows of another dtype than the output's.
    ///
    /// # Safety
    /// No other thread writes these slots.
    pub(super) unsafe fn write(&self, slots: Range<usize>, rows: Rows, buffer: &mut Buffer) {
        let (csr, bytes) = (self.plan.csr(), self.row_bytes);
        assert!(slots.end <= csr.all_slots().end && rows.len() == slots.len());
        let Some(order) = &csr.order else {
            // SAFETY: slots are items, whose rows are in the output and are this thread's.
            let out = unsafe {
                slice::from_raw_parts_mut(self.start.add(slots.start * bytes), slots.len() * bytes)
            };
            return rows.convert_to(self.dtype, out);
        };
        let rows = match rows.dtype() == self.dtype {
            true => rows.contiguous(),
            false => {
                rows.convert_to(self.dtype, buffer.resize(slots.len() * bytes));
                buffer.as_ref()
            }
        };
        let items = &order[slots.start..];
        assert_eq!(rows.len(), slots.len() * bytes);
        let is_in_lines = (self.start.addr() | bytes).is_multiple_of(64);
        // SAFETY: a plan's order names each item at most once, so these rows are this thread's.
        unsafe {
            match bytes {
                4 => self.scatter(rows, items, 4),
                8 => self.scatter(rows, items, 8),
                16 => self.scatter(rows, items, 16),
                32 => self.scatter(rows, items, 32),
                _ if is_in_lines && csr.items * bytes > Caches::get().l3 => {
                    self.stream(rows, items)
                }
                _ => self.scatter(rows, items, bytes),
            }
        }
    }

    /// # Safety
    /// The items that `rows` are for are this thread's, and have `bytes` each.
    #[inline(always)]
    unsafe fn scatter(&self, rows: &[u8], items: &[u32], bytes: usize) {
        let start = self.start;
        for (nth, &item) in items[..rows.len() / bytes].iter().enumerate() {
            if let Some(&later) = items.get(nth + AHEAD) {
                let later = start.wrapping_add(later as usize * bytes);
                match bytes {
                    ..=32 => prefetch(later),
                    _ => prefetch_row(later, bytes),
                }
            }
            // SAFETY: the caller's promise.
            unsafe {
                ptr::copy_nonoverlapping(
                    rows.as_ptr().add(nth * bytes),
                    start.add(item as usize * bytes),
                    bytes,
                )
            };
        }
    }

    /// Writes whole cache lines without reading them first.
    ///
    /// # Safety
    /// The items that `rows` are for are this thread's, and their rows are aligned.
    unsafe fn stream(&self, rows: &[u8], items: &[u32]) {
        let (bytes, streaming) = (self.row_bytes, Streaming::default());
        let start = self.start;
        widest(
            #[inline(always)]
            |level| {
                for (row, &item) in rows.chunks_exact(bytes).zip(items) {
                    // SAFETY: the caller's promise; and each row is written once.
                    unsafe {
                        let to = slice::from_raw_parts_mut(start.add(item as usize * bytes), bytes);
                        streaming.store(level, row, to);
                    }
                }
            },
        );
    }
}
