//! The measurements that grow a launch until a device can time it.
//!
//! Each tells its `progress` the name of every step as it begins.

pub mod cells;
mod ladder;
mod sums;
pub mod sweep;
pub mod tune;

pub use sums::MOST_VALUES;
