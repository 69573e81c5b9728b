//! What a result means, on every device.
//!
//! `table.rs` has a row for each [`Operation`], which names its [`Passes`], and [`Asked::work`] checks
//! a call against that row. The passes have a [`Recipe`], which says how a value becomes cells of a
//! [`Monoid`], and how a bin's cells become its result. An engine only has to combine cells, in any
//! order, starting from the identity.

mod arithmetic;
mod dtypes;
mod ends;
mod exact;
mod exponential;
mod extreme;
mod fill;
mod integer;
mod lookup;
mod monoid;
mod operation;
mod passes;
mod product;
mod recipe;
mod running;
mod skipping;
mod table;
mod variance;
mod work;

pub(crate) use arithmetic::{MOST_IN_F32, Mean, SplitMean, too_large_for_f32};
pub(crate) use dtypes::Dtypes;
pub(crate) use ends::{End, EndPosition};
pub(crate) use exact::{Exact, MOST_ADDENDS, MOST_LANES, Span, limb_bits};
pub(crate) use exponential::{Exponentials, Normalizer};
pub(crate) use extreme::{Extreme, Position, Ranking};
pub(crate) use fill::Filled;
pub(crate) use integer::{FractionalMean, SaturatingSum};
pub use lookup::UnknownOperation;
pub(crate) use monoid::{Add, Custom, Greatest, Monoid};
pub use operation::{Arg, Operation, Reduction};
pub(crate) use passes::{Combine, Passes, WithRecipe};
pub(crate) use recipe::{Cell, Needs, Recipe};
pub(crate) use running::RunningVariance;
pub(crate) use skipping::{ExactMean, NumberCount, SkipNan, is_nan};
pub use table::Derivative;
pub(crate) use variance::Moments;
pub(crate) use work::{Asked, Work};
