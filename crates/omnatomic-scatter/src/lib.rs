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
//! - [`Accumulator`] reduces values as they are computed, with no array of them.
//! - `gpu::GpuScatter`, with the default `gpu` feature, does what `Scatter` does on Vulkan and CUDA.
//!
//! A result means the same on every device and under every [`Strategy`]. [`Reduction`], [`Arg`] and
//! [`Initial`] state that meaning.

#[cfg(feature = "ndarray")]
mod array;
mod cpu;
mod error;
mod filler;
#[cfg(feature = "gpu")]
pub mod gpu;
mod index;
mod meaning;
mod options;
mod reduction;
mod report;
mod scatter;
mod shared;
mod stream;
mod value;

pub use error::Error;
pub use half::{bf16, f16};
pub use index::Index;
pub use options::{Initial, Options};
pub use reduction::{Arg, Reduction};
pub use report::{Report, Strategy};
pub use scatter::Scatter;
pub use stream::{Accumulator, Sink};
pub use value::Value;
