//! The caller's arrays, with their types erased, so that the engine is compiled once.

mod axes;
mod convert;
mod index;
mod indices;
mod rows;
mod strided;
mod used;

pub(crate) use axes::elements;
pub(crate) use convert::{convert, each_converted, fit};
pub use index::Index;
pub(crate) use indices::{IndexSlice, Indices, MOST_BINS};
pub(crate) use rows::Rows;
pub use strided::{View, ViewMut};
pub(crate) use used::Used;
