// The start of every crate that `cargo xtask verify` generates.
#![no_std]
#![allow(warnings)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_gpu_kernel, asm_experimental_arch, stdarch_nvptx)
)]
#![cfg_attr(
    target_arch = "amdgpu",
    feature(abi_gpu_kernel, stdarch_amdgpu)
)]
#![cfg_attr(target_arch = "spirv", feature(lang_items))]

use half::{bf16, f16};
use num_complex::Complex;
use omnatomic::{order::*, scope::*, space::*, *};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}

#[cfg(target_arch = "spirv")]
#[lang = "eh_personality"]
extern "C" fn eh_personality() {}

/// Each thread has its own cell, so that no compiler merges a warp's accesses.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
unsafe fn thread() -> usize {
    #[cfg(target_arch = "nvptx64")]
    return core::arch::nvptx::_thread_idx_x() as u32 as usize;
    #[cfg(target_arch = "amdgpu")]
    return core::arch::amdgpu::workitem_id_x() as usize;
}

/// A cell behind a kernel's argument, aligned to `size`.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
unsafe fn argument(cells: *mut u8, size: usize) -> *mut u8 {
    cells.add(thread() * size)
}

/// A cell whose space the compiler cannot work out.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
unsafe fn anywhere(cells: *mut u8, _size: usize) -> *mut u8 {
    core::ptr::with_exposed_provenance_mut(*cells.cast::<usize>().add(thread()) ^ 1 << 63)
}

/// A cell in workgroup memory.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
unsafe fn shared(_cells: *mut u8, size: usize) -> *mut u8 {
    let tile = workgroup::with_memory(|tile: &[AtomicU64; 2048]| tile.as_ptr());
    argument(tile.cast_mut().cast(), size)
}
