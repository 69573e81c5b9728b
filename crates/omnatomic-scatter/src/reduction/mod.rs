//! What a result means, on every device.
//!
//! [`Passes::of`] is the one table from what is asked to how it is made. Each entry has a
//! [`Recipe`], which says how a value becomes cells of a [`Monoid`], and how a bin's cells become its
//! result. An engine only has to combine cells, in any order, starting from the identity.

mod arithmetic;
mod dtypes;
mod exact;
mod exponential;
mod extreme;
mod fill;
mod integer;
mod monoid;
mod operation;
mod passes;
mod recipe;
mod variance;

pub(crate) use arithmetic::{MOST_IN_F32, too_large_for_f32};
pub(crate) use dtypes::Dtypes;
pub(crate) use exact::{Exact, MOST_ADDENDS, MOST_LANES, Span, limb_bits};
pub(crate) use exponential::{Exponentials, Normalizer};
pub(crate) use extreme::{Extreme, Position, Ranking};
pub(crate) use fill::Filled;
pub(crate) use integer::FractionalMean;
pub(crate) use monoid::{Add, Custom, Monoid};
pub use operation::{Arg, Operation, Reduction};
pub(crate) use passes::{Combine, Passes, WithRecipe};
pub(crate) use recipe::{Cell, Needs, Recipe};
pub(crate) use variance::Moments;
