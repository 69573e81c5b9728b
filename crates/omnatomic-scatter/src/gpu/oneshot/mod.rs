//! A call with no plan, made by atomics.
//!
//! `method` finds the kernels for its passes, `budget` sizes its scratch, `planner` chooses what the
//! host can of the strategy, and `execute` enqueues it, with a `sweep` for each pass over the input.

mod budget;
mod cell_kernels;
pub(super) mod execute;
pub(super) mod method;
mod pace;
mod planner;
pub(super) mod request;
mod split;
mod sweep;
pub(super) mod tuning;
