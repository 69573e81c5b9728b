//! The examples' kernels. Each body is compiled for the CPU, SPIR-V, NVPTX and AMDGPU; the programs
//! in `host/` launch them and check the results.

#![no_std]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

#[cfg(feature = "film")]
pub mod film;
#[cfg(feature = "graph-layer")]
pub mod graph_layer;
#[cfg(feature = "hash-map")]
pub mod hash_map;
#[cfg(feature = "hash-table")]
pub mod hash_table;
#[cfg(feature = "particle-to-grid")]
pub mod particle_to_grid;
#[cfg(feature = "scan")]
pub mod scan;
#[cfg(feature = "signatures")]
pub mod signatures;

omnatomic_kernel::on_host! {
    use omnatomic_kernel::Image;

    /// The compiled kernels, which `cargo xtask kernels` refreshes.
    pub const IMAGES: &[Image] = &[
        Image::Ptx(include_str!("../images/examples.sm_60.ptx")),
        Image::SpirV(include_bytes!("../images/film.spv")),
        Image::SpirV(include_bytes!("../images/graph_layer.spv")),
        Image::SpirV(include_bytes!("../images/hash_map.spv")),
        Image::SpirV(include_bytes!("../images/hash_table.spv")),
        Image::SpirV(include_bytes!("../images/particle_to_grid.spv")),
        Image::SpirV(include_bytes!("../images/scan.spv")),
        Image::SpirV(include_bytes!("../images/signatures.spv")),
    ];
}

/// The manual's examples are compiled from here, since a published crate cannot reach the files.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/kernels.md")]
#[doc = include_str!("../../docs/memory-model.md")]
#[doc = include_str!("../../docs/porting.md")]
#[doc = include_str!("../../docs/backends.md")]
#[doc = include_str!("../../docs/streams.md")]
#[doc = include_str!("../../docs/scatter.md")]
#[doc = include_str!("../../docs/plans.md")]
#[doc = include_str!("../../docs/scatter-gpu.md")]
struct Manual;
