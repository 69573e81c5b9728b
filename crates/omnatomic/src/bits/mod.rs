//! Rules on the bits of numbers that this crate, the CPU's scatter and the scatter kernels must agree
//! on. Not a stable interface.
//!
//! Everything here compiles for every target, and needs no integer wider than its arguments.

mod fixed;
pub mod half;
mod key;

pub use fixed::{digit, split};
pub use key::{FloatKeys, rank};
