//! The examples' kernels. Each body is compiled for the CPU, SPIR-V, NVPTX and AMDGPU; the programs
//! in `host/` launch them and check the results.

#![no_std]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

#[cfg(not(without = "film"))]
pub mod film;
#[cfg(not(without = "graph-layer"))]
pub mod graph_layer;
#[cfg(not(without = "hash-map"))]
pub mod hash_map;
#[cfg(not(without = "hash-table"))]
pub mod hash_table;
#[cfg(not(without = "particle-to-grid"))]
pub mod particle_to_grid;
#[cfg(not(without = "scan"))]
pub mod scan;
#[cfg(not(without = "signatures"))]
pub mod signatures;

omnatomic_kernel::on_host! {
    use omnatomic_kernel::{Image, Images};

    /// The compiled kernels, which `cargo xtask kernels` refreshes.
    // SAFETY: CI checks that each is what this source builds.
    pub const IMAGES: &Images = unsafe { Images::new(&[
        Image::Ptx(include_str!("../images/examples.sm_60.ptx")),
        Image::SpirV(include_bytes!("../images/film.spv")),
        Image::SpirV(include_bytes!("../images/graph_layer.spv")),
        Image::SpirV(include_bytes!("../images/hash_map.spv")),
        Image::SpirV(include_bytes!("../images/hash_table.spv")),
        Image::SpirV(include_bytes!("../images/particle_to_grid.spv")),
        Image::SpirV(include_bytes!("../images/scan.spv")),
        Image::SpirV(include_bytes!("../images/signatures.spv")),
    ]) };
}

/// The manual's examples are compiled from here, since a published crate cannot reach the files.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/guide/write-a-kernel.md")]
#[doc = include_str!("../../docs/guide/use-wgpu-or-vulkan.md")]
#[doc = include_str!("../../docs/guide/port-from-cuda.md")]
#[doc = include_str!("../../docs/reference/memory-model.md")]
#[doc = include_str!("../../docs/reference/launching.md")]
#[doc = include_str!("../../docs/reference/building-kernels.md")]
#[doc = include_str!("../../docs/reference/math.md")]
#[doc = include_str!("../../docs/reference/instructions.md")]
#[doc = include_str!("../../docs/reference/streams.md")]
#[doc = include_str!("../../docs/guide/reduce-an-array.md")]
#[doc = include_str!("../../docs/reference/scatter.md")]
#[doc = include_str!("../../docs/guide/speed-up-a-graph-network.md")]
struct Manual;
