//! Builds a crate of [`kernel!`](https://docs.rs/omnatomic-kernel)s for GPUs, from the build script
//! of the program that launches them.
//!
//! ```no_run
//! // In build.rs:
//! omnatomic_build::Kernels::new(".").embed()?;
//! # omnatomic_build::Result::<()>::Ok(())
//! ```
//!
//! The program then has `const IMAGES: &[Image] = include!(env!("OMNATOMIC_IMAGES"));`. They are built
//! again whenever the kernels change.
//!
//! The variable `OMNATOMIC_TARGETS` lists the targets, with spaces or commas between them. Each is a
//! name, and then target features after `+`. A device takes the first image that it can run, so list
//! the most demanding first.
//!
//! | Target | Image | Needs |
//! |---|---|---|
//! | `sm_70`, `sm_90+ptx83` | PTX, for that NVIDIA chip and all later ones | Rust 1.95 and its `rust-src` |
//! | `gfx942`, `gfx1100` | a code object, for that AMD chip alone | the same |
//! | `vulkan`, `vulkan+Int64+Int64Atomics` | SPIR-V, with these capabilities and `ext:` extensions | rust-gpu 0.10 or 0.11 |
//! | `wgpu`, `wgpu+Int64+Int64Atomics` | SPIR-V that keeps its meaning in wgpu. The crate is built with `--cfg omnatomic_wgpu` | the same |
//!
//! `RUST_GPU_TOOLCHAIN` names rust-gpu's toolchain, as a directory or by its rustup name, and
//! `RUST_GPU_BACKEND` its `librustc_codegen_spirv`. Both default to what omnatomic's
//! `tools/install-rust-gpu` makes. For NVIDIA and AMD, `core` is built once into the user's cache.

mod bounds;
mod embed;
#[doc(hidden)]
pub mod llvm;
#[doc(hidden)]
pub mod shell;
#[doc(hidden)]
pub mod spirv;
#[doc(hidden)]
pub mod sysroot;
mod target;
#[cfg(feature = "wgpu")]
#[doc(hidden)]
pub mod wgpu;

pub use anyhow::Result;
pub use embed::Kernels;
