//! The kernel: counts and sums values by bin.

#![no_std]
#![cfg(target_arch = "spirv")]

use omnatomic::{Atomic, AtomicSum, order::Relaxed};
use spirv_std::{glam::UVec3, spirv};

/// Adds each value to the bin that its position picks.
#[spirv(compute(threads(64)))]
pub fn histogram(
    #[spirv(global_invocation_id)] id: UVec3,
    #[spirv(storage_buffer, descriptor_set = 0, binding = 0)] values: &[f32],
    #[spirv(storage_buffer, descriptor_set = 0, binding = 1)] counts: &[Atomic<u32>],
    #[spirv(storage_buffer, descriptor_set = 0, binding = 2)] sums: &[AtomicSum<f32>],
) {
    let i = id.x as usize;
    if i < values.len() {
        let bin = i % counts.len();
        counts[bin].add(1, Relaxed);
        sums[bin].add(values[i], Relaxed);
    }
}
