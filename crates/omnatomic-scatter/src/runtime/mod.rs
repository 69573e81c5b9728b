//! What the engines need from the machine: threads, vectors, caches and memory. Nothing here knows
//! what a reduction is.

pub(crate) mod caches;
pub(crate) mod counting_sort;
pub(crate) mod filler;
pub(crate) mod float_mode;
mod forked;
pub(crate) mod isa;
pub(crate) mod memory;
pub(crate) mod parallel;
pub(crate) mod prefetch;
pub(crate) mod progress;
pub(crate) mod scratch;
