//! The CPU engine.
//!
//! [`drive`] turns a recipe into jobs that fit the scratch limit. For each, [`plan`] picks a
//! strategy, the strategy deals items to threads, a [`feed::Feeder`] cuts them into blocks of `u32`
//! bins and cells, and a [`kernel`] applies each block to a table.
//!
//! Only the kernels are compiled for each operation, and only the two ends (encoding values,
//! finishing bins) for each recipe. All between is compiled once for each type of cell.

mod census;
pub(crate) mod direct;
pub(crate) mod drive;
mod feed;
pub(crate) mod finish;
pub(crate) mod indices;
pub(crate) mod isa;
mod job;
pub(crate) mod kernel;
pub(crate) mod machine;
pub(crate) mod parallel;
mod pick;
mod plan;
mod sample;
pub(crate) mod scratch;
pub(crate) mod source;
mod strategy;
mod table;

/// An index fell outside the table. The caller finds out which, off the hot path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stray;

pub(crate) type Checked<T = ()> = Result<T, Stray>;
