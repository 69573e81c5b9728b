//! What the table says of an operation.

use super::operation::Operation;
use super::passes::Passes;
use super::table::{Derivative, Empty, Gives, OTHER_NAMES};
use crate::{Dtype, Error};
use std::fmt;
use std::str::FromStr;

impl Operation {
    /// Its name, such as `"argmax"`, which [`Display`](fmt::Display) writes and [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// Another name that [`FromStr`] reads as it, such as `"nanmax"` for `"max"`.
    pub fn other_name(self) -> Option<&'static str> {
        let found = OTHER_NAMES.iter().find(|other| other.1 == self);
        found.map(|other| other.0)
    }

    /// What it gives, in one sentence.
    pub const fn summary(self) -> &'static str {
        self.row().summary
    }

    /// Whether it takes values of this dtype.
    pub const fn takes(self, values: Dtype) -> bool {
        self.row().takes.refuses(values).is_none()
    }

    /// The dtype that suits the result, given that of the values. As in NumPy, sums and products of
    /// integers and `bool` have 64 bits, and their means are `F64`.
    pub const fn dtype(self, values: Dtype) -> Dtype {
        self.row().gives.dtype(values)
    }

    /// Whether the result is of the values' kind, and not a position or a count.
    #[inline]
    pub const fn gives_values(self) -> bool {
        !matches!(self.row().gives, Gives::I64)
    }

    /// Checks that an output of dtype `out` can take the result. Positions and counts need `I64`.
    /// Any other result takes the values' own dtype, or one that [holds](Dtype::holds) it.
    ///
    /// # Errors
    /// It cannot.
    #[inline]
    pub fn check_dtype(self, values: Dtype, out: Dtype) -> Result<(), Error> {
        match self.gives_values() {
            true if !out.holds(values) => Err(Error::dtype(
                "the output",
                out,
                format_args!("{values} or a wider one"),
            )),
            false if out != Dtype::I64 => Err(Error::dtype("the output", out, Dtype::I64)),
            true | false => Ok(()),
        }
    }

    /// Whether the result has a row for each item, and not for each bin.
    #[inline]
    pub const fn is_per_item(self) -> bool {
        matches!(self.row().empty, Empty::NoBins)
    }

    /// What a bin that receives nothing holds by default, for values of this dtype. `None` if the
    /// result [has no bins](Self::is_per_item).
    #[inline]
    pub const fn empty(self, values: Dtype) -> Option<f64> {
        match self.row().empty {
            Empty::Is(value) => Some(value),
            Empty::ZeroOrTrue if matches!(values, Dtype::Bool) => Some(1.0),
            Empty::ZeroOrTrue => Some(0.0),
            Empty::NoBins => None,
        }
    }

    /// Whether [`Options::exact`](crate::Options::exact) applies to it.
    #[inline]
    pub const fn can_be_exact(self) -> bool {
        self.row().can_be_exact
    }

    #[doc(hidden)]
    pub const fn derivative(self) -> Derivative {
        self.row().derivative
    }

    /// Whether its [`derivative`](Self::derivative) is taken with the NaN left out.
    #[doc(hidden)]
    pub const fn leaves_out_nan(self) -> bool {
        matches!(self.row().passes, Passes::Numbers(_))
    }

    /// The names of the operations that `keep` accepts, for a message.
    pub(super) fn names(keep: impl Fn(Self) -> bool) -> Vec<&'static str> {
        let kept = Self::ALL.iter().filter(|&&operation| keep(operation));
        kept.map(|operation| operation.name()).collect()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no [`Operation`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no reduction is called {:?}: expected one of {}", .0, Operation::names(|_| true).join(", "))]
pub struct UnknownOperation(String);

impl FromStr for Operation {
    type Err = UnknownOperation;

    fn from_str(name: &str) -> Result<Self, UnknownOperation> {
        let is_called = |each: &&Self| each.name() == name || each.other_name() == Some(name);
        let found = Self::ALL.iter().find(is_called);
        found.copied().ok_or_else(|| UnknownOperation(name.into()))
    }
}
