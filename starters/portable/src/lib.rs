//! The kernel, written once for the CPU, NVIDIA, AMD and Vulkan.

#![no_std]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

use omnatomic::order::Relaxed;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, workgroup};

pub const BINS: usize = 16;

/// A count in device memory.
pub type Count = Atomic<u32, Device, Global>;

omnatomic_kernel::kernel! {
    /// Counts the values in bins of this `width`. The last bin takes all that lie beyond it.
    pub fn count_bins<256>(at: Invocation, width: u32, values: &[u32], counts: &[Count])
    shared(tile: [Atomic<u32, Workgroup, Shared>; BINS]) {
        let local = at.local as usize;
        if local < BINS {
            tile[local].store(0, Relaxed);
        }
        // SAFETY: every invocation reaches it.
        unsafe { workgroup::barrier() };

        let mut n = at.index() as usize;
        while n < values.len() {
            let bin = (values[n] / width) as usize;
            tile[if bin < BINS { bin } else { BINS - 1 }].add(1, Relaxed);
            n += at.count() as usize;
        }
        // SAFETY: every invocation reaches it.
        unsafe { workgroup::barrier() };

        if local < BINS {
            counts[local].add(tile[local].load(Relaxed), Relaxed);
        }
    }
}
