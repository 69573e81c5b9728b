//! Asking for memory before it is needed.

/// Starts to load the cache line of `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    prefetch_into::<1>(address.cast());
}

/// Like [`prefetch`], but only as far as the second cache, which takes more requests at once.
#[inline(always)]
pub(crate) fn prefetch_far<T>(address: *const T) {
    prefetch_into::<2>(address.cast());
}

#[inline(always)]
fn prefetch_into<const LEVEL: u8>(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address),
            _ => _mm_prefetch::<_MM_HINT_T1>(address),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!(
            "prfm pldl{level}keep, [{address}]",
            level = const LEVEL,
            address = in(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    let _ = address;
}

/// The bytes of a row that are prefetched. The hardware follows a longer one by itself.
const LONGEST_ROW: usize = 512;

/// Prefetches the start of a row.
#[inline(always)]
pub(crate) fn prefetch_row<T>(start: *const T, len: usize) {
    let bytes = (len * size_of::<T>()).min(LONGEST_ROW);
    let mut offset = 0;
    while offset < bytes {
        prefetch(start.wrapping_byte_add(offset));
        offset += 64;
    }
    if !(start.addr() | bytes).is_multiple_of(64) {
        prefetch(start.wrapping_byte_add(bytes.wrapping_sub(1)));
    }
}

/// An input array, for prefetching only.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    next: *const u8,
    pub(crate) item_bytes: usize,
}

impl Stream {
    /// Prefetches one line that is sure to be mapped, over and over.
    pub(crate) const NONE: Self = Self {
        next: &0,
        item_bytes: 0,
    };

    /// `item_bytes` wraps for an array that runs backwards.
    pub(crate) fn new<T>(start: *const T, item_bytes: usize) -> Self {
        Self {
            next: start.cast(),
            item_bytes,
        }
    }

    #[inline(always)]
    pub(crate) fn skip(mut self, items: usize) -> Self {
        self.next = self.next.wrapping_add(items.wrapping_mul(self.item_bytes));
        self
    }

    /// For a block that keeps one item in every `factor`.
    pub(crate) fn faster(mut self, factor: usize) -> Self {
        self.item_bytes = self.item_bytes.wrapping_mul(factor);
        self
    }

    /// Prefetches the next line, and moves on by `items`.
    #[inline(always)]
    pub(crate) fn advance(&mut self, items: usize) {
        prefetch(self.next);
        *self = self.skip(items);
    }

    /// Prefetches the first `bytes` of the next item, and moves on by it. The line that holds its end
    /// is left to the item after.
    #[inline(always)]
    pub(crate) fn advance_row(&mut self, bytes: usize) {
        let mut offset = 64;
        while offset < bytes.min(LONGEST_ROW) {
            prefetch(self.next.wrapping_add(offset));
            offset += 64;
        }
        self.advance(1);
    }
}
