//! Scatter-reduce: `out[index[i]] = op(out[index[i]], values[i])` for every `i`.
//!
//! ```
//! use omnatomic_scatter::{Options, Reduction, Scatter};
//!
//! let (index, values) = ([0, 1, 0, 0], [1e8f32, 5.0, 1.0, -1e8]);
//! let mut sums = [0.0; 2];
//! Scatter::new().reduce(Reduction::Sum, &index, &values, &mut sums, &Options::new().exact(true))?;
//! assert_eq!(sums, [1.0, 5.0]);
//! # Ok::<(), omnatomic_scatter::Error>(())
//! ```
//!
//! - [`Scatter`] runs on any device: the CPU, or with the default `gpu` feature CUDA, HIP or Vulkan. It
//!   takes slices and device arrays, and with the features of those names, `ndarray` and `arrow` arrays.
//! - [`Problem`] describes any call, for [`Scatter::run`]: any rank, strides and dtype, and several results.
//! - [`Plan`] sorts an index once, for many runs, and can gather and scale the values as it goes. A
//!   [`DevicePlan`] is one on any device.
//! - [`Expr`] is a function of the rows at an edge's two ends, which [`Plan::edge_reduce`] and
//!   [`Plan::edge_map`] compute as they go.
//! - [`Histogram`] finds the bins from coordinates, as `numpy.histogramdd` does, with no index.
//! - [`Accumulator`] reduces values as they are computed, with no array of them.
//!
//! A result means the same on every device and under every [`Strategy`]. [`Reduction`], [`Arg`] and
//! [`Initial`] state that meaning.
//!
//! Work runs in the current rayon pool. In the child of a `fork`, whose pools have lost their threads,
//! it runs on as many new ones.

mod api;
mod array;
mod binning;
mod cpu;
mod dtype;
mod error;
mod expr;
mod fixed_point;
#[cfg(feature = "gpu")]
pub mod gpu;
mod options;
mod plan;
mod problem;
mod reduce;
mod report;
mod runtime;
mod shared;
mod value;

pub use api::{
    AsPlan, AsView, AsViewMut, Axis, DevicePlan, Expr, Histogram, Problem, Scatter, View, ViewMut,
};
pub use array::Index;
pub use cpu::accumulate::{Accumulator, Sink};
pub use dtype::{Dtype, Element, Kind};
pub use error::Error;
pub use expr::{Along, Destination};
#[doc(hidden)]
pub use expr::{Binary, Node, Program, Side, Unary};
#[doc(hidden)]
pub use fixed_point::FixedPoint;
#[cfg(feature = "gpu")]
pub use gpu::{Device, DeviceArray};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use options::{Initial, Options};
pub use plan::Plan;
#[doc(hidden)]
pub use reduce::Derivative;
pub use reduce::{Arg, Operation, Reduction, UnknownOperation};
pub use report::{Report, Strategy};
#[doc(hidden)]
pub use runtime::isa::simd;
#[doc(hidden)]
pub use runtime::parallel::HostThreads;
#[doc(hidden)]
pub use runtime::progress::observe_progress;
