//! The emulation layer on stand-ins for what only a GPU has.

mod extremum;
#[cfg(loom)]
mod orderings;
mod subgroup;
#[cfg(loom)]
mod waiting;
