//! The kernels behind `omnatomic-scatter`, which plans their launches. Not a stable interface.
//!
//! A reduction clears some *cells*, accumulates into them with one of a few operations, and
//! finishes them into the output. What depends on the data, which is the strategy and the limbs of
//! an exact sum, is left in a *header* on the device, so the host never waits for it.
//!
//! The general kernels take widths and types as parameters. `items` and `vectors` are specialised.
//! Floats are summed in `f64` cells where the device adds those with one instruction, and otherwise in `words`.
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

#[macro_use]
mod operation;

mod accumulate;
#[cfg(any(feature = "planned-wide", feature = "scatter-wide"))]
mod addend;
mod bits;
mod entries;
#[cfg(feature = "scatter-wide")]
mod exact;
mod finish;
mod fours;
mod index;
mod integer;
#[cfg(feature = "scatter-wide")]
mod items;
mod limbs;
mod memory;
mod params;
#[cfg(feature = "planned-bodies")]
pub mod planned;
mod quad;
mod rank;
#[cfg(any(feature = "planned-wide", feature = "scatter-wide"))]
mod round;
mod soft;
mod survey;
mod tile;
#[cfg(feature = "scatter-vectors")]
mod vectors;
mod words;

#[allow(
    unreachable_pub,
    unused_imports,
    reason = "some features select no entry"
)]
pub use entries::*;
pub use limbs::Limbs;
pub use params::*;

on_host! {
    /// The compiled kernels, fastest first. A device loads only those from which a call takes a kernel.
    pub static IMAGES: &[crate::Image] = &[
        crate::installed::IMAGE,
        crate::Image::Ptx(include_str!("../../images/scatter.vectors.sm_90.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sums.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.items.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.32.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.64.sm_70.ptx")),
        crate::Image::Ptx(include_str!("../../images/scatter.sm_60.ptx")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.survey.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.whole-tile.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.shared-add.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.add-f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.32.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.i64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.f64.spv")),
        crate::Image::SpirV(include_bytes!("../../images/scatter.tiles-64.spv")),
    ];
}
