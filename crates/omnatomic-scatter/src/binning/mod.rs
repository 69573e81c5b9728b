//! From coordinates to bins, by the rules of `numpy.histogramdd`.
//!
//! `edges` says where an axis is cut. `even` and `search` each find the bins of a few coordinates,
//! which `column` reads. `coordinates` joins the axes, and is to the engines an index like any other.

mod column;
mod coordinates;
mod edges;
mod even;
mod search;

pub(crate) use column::Column;
pub(crate) use coordinates::Coordinates;
pub(crate) use edges::{Edges, common_dtype};

/// The bin of a coordinate that is NaN, or outside the edges.
const OUTSIDE: u32 = crate::array::MOST_BINS as u32;
/// The items that are binned at a time.
const AT_ONCE: usize = 256;
