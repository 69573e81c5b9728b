//! What the launcher learns from a SPIR-V module, and the ways in which it amends one.

mod features;
pub(crate) mod float_controls;
pub(crate) mod lengths;
pub(crate) mod memory_model;
mod module;
pub(crate) mod room;
mod usage;

pub(super) use features::features;
pub(crate) use module::Module;
pub(super) use module::kernel_names;
pub(crate) use usage::{Usage, usages};
