//! The front door: one call, [`Scatter::run`], for any device.
//!
//! A `problem` is made of `view`s of the caller's arrays. `scatter` checks it, has `nulls` take out the
//! items that are missing, and hands it to `on_cpu` or `on_gpu`, which bring the arrays to that engine.
//! `rows`, `plans` and `stream` are the typed calls, each a few lines on top of it.

#[cfg(feature = "arrow")]
mod arrow;
mod containers;
mod edges;
mod expr;
mod histogram;
#[cfg(feature = "ndarray")]
mod ndarray;
mod nulls;
mod on_cpu;
#[cfg(feature = "gpu")]
mod on_gpu;
mod plan;
mod plans;
mod problem;
mod rows;
mod scatter;
#[cfg(feature = "gpu")]
mod stream;
mod view;

pub use expr::Expr;
pub use histogram::{Axis, Histogram};
pub use plan::{AsPlan, DevicePlan};
pub use problem::Problem;
pub use scatter::Scatter;
#[cfg(feature = "gpu")]
pub use stream::GpuScatter;
pub use view::{AsView, AsViewMut, View, ViewMut};
