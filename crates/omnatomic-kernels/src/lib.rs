//! Kernels built on `omnatomic`, each written once for the CPU, SPIR-V, NVPTX and AMDGPU.
//!
//! [`kernel!`] makes the entry points. The features bring the project's own kernels, with their
//! compiled PTX and SPIR-V as [`Image`]s, so that its host crates need only stable Rust. Those
//! kernels are not public API.
//!
//! On a GPU target this crate supplies the panic handler, so it cannot be linked with `spirv-std`.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_gpu_kernel, core_intrinsics, stdarch_nvptx),
    allow(internal_features)
)]
#![cfg_attr(
    target_arch = "amdgpu",
    feature(abi_gpu_kernel, core_intrinsics, stdarch_amdgpu),
    allow(internal_features)
)]
#![cfg_attr(target_arch = "spirv", feature(lang_items), allow(internal_features))]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"),
    feature(auto_traits, negative_impls)
)]

#[doc(hidden)]
#[macro_use]
pub mod entry;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
#[cfg(feature = "conformance-bodies")]
#[doc(hidden)]
pub mod conformance;
mod invocation;
#[cfg(feature = "scatter-bodies")]
#[doc(hidden)]
pub mod scatter;

pub use invocation::Invocation;

on_host! {
    mod host;
    pub use host::{CpuBody, Entry, Image};
}
