//! Kernels that repeat one atomic operation, for `omnatomic bench`.

#![no_std]
#![doc(hidden)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

use omnatomic::order::Relaxed;
use omnatomic::scope::Device;
use omnatomic::space::Global;
use omnatomic_kernel::{kernel, on_host};

type Atomic<T> = omnatomic::Atomic<T, Device, Global>;
type Sum<T> = omnatomic::AtomicSum<T, Device, Global>;

/// The parameters of every kernel here.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params {
    /// An invocation works on the cell at its own index, masked by this.
    pub mask: u32,
    /// How many times it does so.
    pub turns: u32,
}

/// Each row is a kernel that runs its step `turns` times. `x` starts at the invocation's index, and
/// a step that has a result passes it on through `x`.
macro_rules! cells {
    ($($(#[$cfg:meta])? $name:ident: $cell:ty, |$cells:ident, $key:ident, $x:ident| $step:expr;)*) => {
        kernel! {$(
            #[doc = concat!("Repeats `", stringify!($step), "`.")]
            $(#[$cfg])?
            pub fn $name<256>(at: Invocation, params: Params, $cells: &[$cell]) {
                let $key = (at.index() & params.mask) as usize;
                let mut $x = at.index();
                let mut turn = 0;
                while turn < params.turns {
                    $step;
                    $x = $x.wrapping_add(1);
                    turn += 1;
                }
            }
        )*}

        on_host! {
            /// Every kernel. Each takes one buffer, of cells of up to 16 bytes.
            pub const ENTRIES: &[omnatomic_kernel::Entry] = &[$($name()),*];
        }
    };
}

cells! {
    u32_add: Atomic<u32>, |cells, key, x| cells[key].add(x, Relaxed);
    u32_fetch_add: Atomic<u32>, |cells, key, x| x = cells[key].fetch_add(x, Relaxed);
    u32_max: Atomic<u32>, |cells, key, x| cells[key].max(x, Relaxed);
    u32_swap: Atomic<u32>, |cells, key, x| x = cells[key].swap(x, Relaxed);
    u32_compare_exchange: Atomic<u32>, |cells, key, x| x = match cells[key].compare_exchange(x, !x, Relaxed, Relaxed) {
        Ok(old) | Err(old) => old,
    };
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    u64_add: Atomic<u64>, |cells, key, x| cells[key].add(x as u64, Relaxed);
    f32_add: Sum<f32>, |cells, key, x| cells[key].add(x as f32, Relaxed);
    f32_add_aggregated: Sum<f32>, |cells, key, x| omnatomic::aggregate::add(cells, key, x as f32);
    f32_max: Atomic<f32>, |cells, key, x| cells[key].max(x as f32, Relaxed);
    f32x4_add: Sum<[f32; 4]>, |cells, key, x| cells[key].add([x as f32; 4], Relaxed);
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    f64_add: Sum<f64>, |cells, key, x| cells[key].add(x as f64, Relaxed);
}

#[cfg(target_arch = "amdgpu")]
#[unsafe(export_name = env!("SOURCES"))]
static SOURCES: u32 = 0;

on_host! {
    use omnatomic_kernel::Image;

    /// The code object for an AMD chip, or why there is none.
    pub fn installed(chip: &str) -> omnatomic_installed::Found {
        omnatomic_installed::find(chip, env!("SOURCES"))
    }

    /// The compiled kernels, fastest first.
    pub static IMAGES: &[Image] = &[
        Image::Ptx(include_str!("../images/bench.sm_90.ptx")),
        Image::Ptx(include_str!("../images/bench.sm_70.ptx")),
        Image::Ptx(include_str!("../images/bench.sm_60.ptx")),
        Image::SpirV(include_bytes!("../images/bench.add-f32.spv")),
        Image::SpirV(include_bytes!("../images/bench.32.spv")),
        Image::SpirV(include_bytes!("../images/bench.add-f64.spv")),
        Image::SpirV(include_bytes!("../images/bench.64.spv")),
        Image::AmdGpuFor(installed),
    ];
}
