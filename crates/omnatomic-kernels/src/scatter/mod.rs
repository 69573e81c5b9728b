//! The kernels behind `omnatomic-scatter`, which plans their launches. Not a stable interface.
//!
//! A reduction clears some *cells*, accumulates into them with one of a few operations, and
//! finishes them into the output. What depends on the data, which is the strategy and the limbs of
//! an exact sum, is left in a *header* on the device, so the host never waits for it.
//!
//! The general kernels take widths and types as parameters. `items` and `vectors` are specialised.
//! `planned` needs no cells, and shares only the types and the arithmetic.

// A GPU image holds only some of the entry points, and so uses only some of the rest.
#![cfg_attr(
    not(feature = "scatter"),
    allow(dead_code, unused_imports, unused_macros)
)]
#![allow(
    private_interfaces,
    reason = "an entry point is called by name, never from Rust"
)]
#![allow(
    clippy::too_many_arguments,
    reason = "rust-gpu cannot put slices in a struct"
)]

mod accumulate;
#[cfg(any(feature = "planned-wide", feature = "scatter-wide"))]
mod addend;
mod bits;
mod entries;
#[cfg(feature = "scatter-wide")]
mod exact;
mod finish;
mod index;
mod items;
mod limbs;
mod mean;
mod memory;
mod operation;
mod params;
#[cfg(feature = "planned-bodies")]
pub mod planned;
mod rank;
#[cfg(any(feature = "planned-wide", feature = "scatter-wide"))]
mod round;
mod survey;
mod tile;
mod vectors;

#[allow(
    unreachable_pub,
    unused_imports,
    reason = "some features select no entry"
)]
pub use entries::*;
pub use limbs::Limbs;
pub use params::*;

on_host! {
    /// The compiled kernels, fastest first.
    pub static IMAGES: &[crate::Image] = &[
        crate::installed::IMAGE,
        crate::Image::Ptx(include_str!("../../images/scatter.sm_90.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sm_60.ptx")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.survey.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.whole-tile.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.shared-add.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.add-f32.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.add-f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.32.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.i64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.tiles-64.spv")),
    ];

    /// All but the last four, which add floats with a retry loop.
    pub static NATIVE_ADD_IMAGES: &[crate::Image] = IMAGES.split_at(IMAGES.len() - 4).0;
}
