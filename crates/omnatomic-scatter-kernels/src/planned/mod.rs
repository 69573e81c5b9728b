//! The kernels that make and run plans.
//!
//! A plan holds each bin's items together, in *slots*. A run gives an invocation one column of one
//! *segment* of a bin, which it folds in registers, so no two invocations meet: there is no atomic,
//! barrier or shuffle, and the order of every sum is fixed by the plan. `task.rs` says how bins are cut.

mod build;
mod dot;
mod entries;
mod fold;
mod params;
mod rows;
mod run;
mod softmax;
mod sort;
mod task;

pub use entries::*;
pub use params::*;

on_host! {
    use omnatomic_kernel::Image;

    /// The compiled kernels.
    pub static IMAGES: &[Image] = &[
        crate::INSTALLED,
        Image::Ptx(include_str!("../../images/planned.sums.sm_60.ptx")),
        Image::Ptx(include_str!("../../images/planned.32.sm_60.ptx")),
        Image::Ptx(include_str!("../../images/planned.64.sm_60.ptx")),
        Image::SpirV(include_bytes!("../../images/planned.32.spv")),
        Image::SpirV(include_bytes!("../../images/planned.i64.spv")),
        Image::SpirV(include_bytes!("../../images/planned.f64.spv")),
    ];
}
