//! The kernels behind `omnatomic-scatter`, which plans their launches. Not a stable interface.
//!
//! A reduction clears some *cells*, accumulates into them with one of a few operations, and
//! finishes them into the output. Widths, index types and value types are run-time parameters: the
//! kernels wait on memory, so a uniform branch costs little, and the images stay small.

// A GPU image holds only some of the entry points, and so uses only some of the rest.
#![cfg_attr(
    not(feature = "scatter"),
    allow(dead_code, unused_imports, unused_macros)
)]
#![allow(
    private_interfaces,
    reason = "an entry point is called by name, never from Rust"
)]

mod accumulate;
mod bits;
mod entries;
#[cfg(feature = "scatter-wide")]
mod exact;
mod finish;
mod half;
mod mean;
mod operation;
mod params;
mod survey;

#[allow(
    unreachable_pub,
    unused_imports,
    reason = "some features select no entry"
)]
pub use entries::*;
pub use params::*;

on_host! {
    /// The compiled kernels, fastest first.
    pub static IMAGES: &[crate::Image] = &[
        crate::installed::IMAGE,
        crate::Image::Ptx(include_str!("../../images/scatter.sm_90.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sm_60.ptx")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.add-f32.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.add-f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.32.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.i64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.tiles-64.spv")),
    ];
}
