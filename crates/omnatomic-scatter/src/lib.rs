//! Scatter-reduce: `out[index[i]] = op(out[index[i]], values[i])` for every `i`.

// The engines that call the crate-private pieces follow.
#![allow(dead_code, unused_imports)]

mod error;
mod index;
mod meaning;
mod options;
mod reduction;
mod report;
mod value;

pub use error::Error;
pub use half::{bf16, f16};
pub use index::Index;
pub use options::{Initial, Options};
pub use reduction::{Arg, Reduction};
pub use report::{Report, Strategy};
pub use value::Value;
