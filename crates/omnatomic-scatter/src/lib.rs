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
//! - [`Scatter`] reduces slices on the CPU, and with the `ndarray` feature, array views.
//! - [`Plan`] sorts an index once, for many runs, and can gather and scale the values as it goes.
//! - [`Problem`] takes arrays of any rank, strides and dtype, and makes several results at once.
//! - [`Accumulator`] reduces values as they are computed, with no array of them.
//! - `gpu::GpuScatter`, with the default `gpu` feature, does all but the last on Vulkan and CUDA.
//!
//! A result means the same on every device and under every [`Strategy`]. [`Reduction`], [`Arg`] and
//! [`Initial`] state that meaning.
//!
//! Work runs in the current rayon pool. In the child of a `fork`, whose pools have lost their threads,
//! it runs on as many new ones.

#[cfg(feature = "ndarray")]
mod array;
mod cpu;
mod dtype;
mod error;
mod fixed_point;
#[cfg(feature = "gpu")]
pub mod gpu;
mod options;
mod plan;
mod problem;
mod reduction;
mod report;
mod runtime;
mod scatter;
mod shared;
mod stream;
mod value;
mod view;

pub use dtype::{Dtype, Element};
pub use error::Error;
pub use fixed_point::FixedPoint;
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use options::{Initial, Options};
pub use plan::Plan;
pub use problem::Problem;
pub use reduction::{Arg, Operation, Reduction};
pub use report::{Report, Strategy};
pub use runtime::isa::simd;
#[doc(hidden)]
pub use runtime::parallel::HostThreads;
pub use scatter::Scatter;
pub use stream::{Accumulator, Sink};
pub use value::Value;
pub use view::{Index, View, ViewMut};
