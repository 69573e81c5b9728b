//! The project's own kernels, each written once for the CPU, SPIR-V, NVPTX and AMDGPU.
//!
//! The features bring them, with their compiled PTX and SPIR-V as [`Image`]s, so that the host crates
//! need only stable Rust. They are not public API. What is public here comes from `omnatomic-kernel`,
//! which is all that a kernel of your own needs.

#![no_std]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel),
    allow(unused_features)
)]
#![cfg_attr(target_arch = "nvptx64", feature(core_float_math))]

#[macro_use]
#[allow(unused_imports, reason = "some features select no kernel")]
extern crate omnatomic_kernel;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
#[cfg(feature = "conformance-bodies")]
#[doc(hidden)]
pub mod conformance;
#[cfg(any(
    feature = "bench",
    feature = "conformance-bodies",
    feature = "scatter-bodies"
))]
#[doc(hidden)]
pub mod installed;
#[cfg(feature = "scatter-bodies")]
#[doc(hidden)]
pub mod scatter;

pub use omnatomic_kernel::{Invocation, kernel, on_host};

on_host! {
    pub use omnatomic_kernel::{CpuBody, Entry, Image};
}
