//! The kernels behind `omnatomic-scatter`, which plans their launches. Not a stable interface.
//!
//! A reduction clears some *cells*, accumulates into them with one of a few operations, and
//! finishes them into the output. What depends on the data, which is the strategy and the limbs of
//! an exact sum, is left in a *header* on the device, so the host never waits for it.
//!
//! The general kernels take widths and types as parameters. `items` and `vectors` are specialised.
//! Floats are summed in `f64` cells where the device adds those with one instruction, and otherwise in `words`.
//! `planned` needs no cells, and shares only the types and the arithmetic.
//!
//! An image holds some *parts* of the kernels. Its build names each of the others in a `--cfg without`,
//! by the table in `xtask/src/images.rs`.

#![no_std]
#![doc(hidden)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]
#![cfg_attr(target_arch = "nvptx64", feature(core_float_math))]
#![cfg_attr(
    any(target_arch = "nvptx64", target_arch = "spirv"),
    allow(unused, unreachable_pub, reason = "an image holds only some parts")
)]
#![allow(
    private_interfaces,
    reason = "an entry point is called by name, never from Rust"
)]
#![allow(
    clippy::too_many_arguments,
    reason = "rust-gpu cannot put slices in a struct"
)]

#[macro_use]
extern crate omnatomic_kernel;

#[macro_use]
mod operation;

mod accumulate;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64"))]
mod addend;
mod bits;
mod entries;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
mod exact;
mod finish;
mod fours;
mod index;
mod integer;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
mod items;
mod limbs;
mod mean;
mod memory;
mod params;
pub mod planned;
mod product;
mod quad;
mod rank;
mod real;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64"))]
mod round;
mod scaled;
mod soft;
mod survey;
mod tile;
#[cfg(not(without = "scatter-vectors"))]
mod vectors;
mod words;

pub use entries::*;
pub use limbs::Limbs;
pub use params::*;

#[cfg(target_arch = "amdgpu")]
#[unsafe(export_name = env!("SOURCES"))]
static SOURCES: u32 = 0;

on_host! {
    use omnatomic_kernel::Image;

    const INSTALLED: Image = Image::AmdGpuFor(|chip| omnatomic_installed::find(chip, env!("SOURCES")));

    /// The compiled kernels, fastest first. A device loads only those from which a call takes a kernel.
    pub static IMAGES: &[Image] = &[
        INSTALLED,
        Image::Ptx(include_str!("../images/scatter.vectors.sm_90.ptx")),
        Image::Ptx(include_str!("../images/scatter.sums.sm_70.ptx")),
        Image::Ptx(include_str!("../images/scatter.items.sm_70.ptx")),
        Image::Ptx(include_str!("../images/scatter.32.sm_70.ptx")),
        Image::Ptx(include_str!("../images/scatter.64.sm_70.ptx")),
        Image::Ptx(include_str!("../images/scatter.sm_60.ptx")),
        Image::SpirV(include_bytes!("../images/scatter.survey.spv")),
        Image::SpirV(include_bytes!("../images/scatter.whole-tile.spv")),
        Image::SpirV(include_bytes!("../images/scatter.shared-add.spv")),
        Image::SpirV(include_bytes!("../images/scatter.add-f64.spv")),
        Image::SpirV(include_bytes!("../images/scatter.32.spv")),
        Image::SpirV(include_bytes!("../images/scatter.product-f32.spv")),
        Image::SpirV(include_bytes!("../images/scatter.i64.spv")),
        Image::SpirV(include_bytes!("../images/scatter.f64.spv")),
        Image::SpirV(include_bytes!("../images/scatter.tiles-64.spv")),
    ];
}
