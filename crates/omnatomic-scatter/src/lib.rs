//! Scatter-reduce: `out[index[i]] = op(out[index[i]], values[i])` for every `i`.

#[cfg(feature = "ndarray")]
mod array;
mod cpu;
mod error;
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
