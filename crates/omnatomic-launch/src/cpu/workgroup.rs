//! What the invocations of one workgroup have in common, on whichever threads: memory and a barrier.

use crate::checks::Site;
use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::{Mutex, OnceLock, PoisonError};

/// What workgroup memory starts with. Zeros would hide a kernel that forgets to clear it.
pub(super) const GARBAGE: u8 = 0xcd;

pub(super) struct Workgroup {
    size: u32,
    memory: OnceLock<Memory>,
    /// Its lock orders what comes before a barrier with what comes after.
    barrier: Mutex<Barrier>,
}

#[derive(Default)]
struct Barrier {
    site: Option<Site>,
    waiting: u32,
    returned: u32,
    times_opened: u64,
}

impl Workgroup {
    pub(super) fn new(size: u32) -> Self {
        Self {
            size,
            memory: OnceLock::new(),
            barrier: Mutex::default(),
        }
    }

    /// # Panics
    /// If it was declared before with another layout.
    pub(super) fn memory(&self, layout: Layout) -> NonNull<u8> {
        let memory = self.memory.get_or_init(|| Memory::new(layout));
        assert!(
            memory.asked == layout,
            "a kernel declares its workgroup memory once"
        );
        memory.start
    }

    /// Whether an address lies in its memory.
    pub(super) fn holds(&self, address: usize) -> bool {
        let Some(memory) = self.memory.get() else {
            return false;
        };
        address.wrapping_sub(memory.start.as_ptr().addr()) < memory.asked.size()
    }

    /// Counts the invocations that have newly reached a barrier, and those that have newly returned.
    /// Gives how many times the barrier has opened, or why it never will again.
    pub(super) fn report(
        &self,
        arrivals: impl Iterator<Item = Site>,
        returned: u32,
    ) -> Result<u64, String> {
        let barrier = &mut *self.barrier.lock().unwrap_or_else(PoisonError::into_inner);
        barrier.returned += returned;
        for site in arrivals {
            let first = *barrier.site.get_or_insert(site);
            if !std::ptr::eq(first, site) && first != site {
                return Err(format!(
                    "some invocations wait at the barrier at {first}, and others at {site}"
                ));
            }
            barrier.waiting += 1;
        }
        if let Some(site) = barrier.site.filter(|_| barrier.returned > 0) {
            return Err(format!(
                "some invocations wait at the barrier at {site}, and others have returned"
            ));
        }
        if barrier.waiting == self.size {
            (barrier.site, barrier.waiting) = (None, 0);
            barrier.times_opened += 1;
        }
        Ok(barrier.times_opened)
    }
}

struct Memory {
    start: NonNull<u8>,
    asked: Layout,
}

// SAFETY: it owns its allocation, in which kernels keep only `Sync` cells.
unsafe impl Send for Memory {}
// SAFETY: the same.
unsafe impl Sync for Memory {}

impl Memory {
    fn new(asked: Layout) -> Self {
        let layout = Self::allocated(asked);
        // SAFETY: the size is positive.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: the allocation has this size.
        unsafe { start.write_bytes(GARBAGE, layout.size()) };
        Self { start, asked }
    }

    fn allocated(asked: Layout) -> Layout {
        Layout::from_size_align(asked.size().max(1), asked.align())
            .expect("a type's layout is valid")
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` made it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), Self::allocated(self.asked)) }
    }
}
