//! The caller's arrays, with their types erased, so that the engine is compiled once.

mod axes;
mod convert;
mod index;
mod indices;
#[cfg(any(feature = "gpu", feature = "arrow"))]
mod owned;
mod rows;
mod strided;
mod used;

pub(crate) use axes::{ByAxis, Form, Formed, elements};
pub(crate) use convert::{convert, each_converted, fit};
pub use index::Index;
pub(crate) use index::Stored;
pub(crate) use indices::{IndexSlice, Indices, MOST_BINS};
#[cfg(any(feature = "gpu", feature = "arrow"))]
pub(crate) use owned::Owned;
pub(crate) use rows::Rows;
pub(crate) use strided::{Strided, StridedMut};
pub(crate) use used::Used;
