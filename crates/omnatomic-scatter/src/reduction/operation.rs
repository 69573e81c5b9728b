//! What can be asked for.

use crate::{Dtype, Error};

/// How the values that meet in a bin are combined.
///
/// Before its last rounding, a sum or mean of `f32` or halves is within 10^-5 × Σ|x| of the true
/// one, however many items its bin has. A sum or product of integers that does not fit its output is
/// an [error](Error::Overflow), unless that has 64 bits, and then it wraps. All four extremes order
/// -0 below +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The product. That of an empty bin is 1.
    Prod,
    /// The sum divided by the count. An integer output gets the true mean, rounded down.
    Mean,
    /// The least value, skipping NaN unless the bin holds nothing else.
    Min,
    /// The greatest value, skipping NaN unless the bin holds nothing else.
    Max,
    /// The least value, or NaN if there is one: PyTorch's `amin`.
    Minimum,
    /// The greatest value, or NaN if there is one: PyTorch's `amax`.
    Maximum,
    /// The variance of floats, free of cancellation. It divides by the count less
    /// [`Options::correction`](crate::Options::correction), and is NaN where that is not positive.
    Var,
    /// The square root of [`Var`](Self::Var).
    Std,
    /// `ln Σ exp(x)` of floats, shifted by each bin's own maximum. An empty bin holds -∞.
    LogSumExp,
}

/// Which item's position is wanted for each bin. Ties go to the lowest position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arg {
    /// The item that [`Reduction::Min`] picks.
    Min,
    /// The item that [`Reduction::Max`] picks.
    Max,
    /// The item that [`Reduction::Minimum`] picks: the first NaN, if there is one.
    Minimum,
    /// The item that [`Reduction::Maximum`] picks: the first NaN, if there is one.
    Maximum,
}

/// Any result of a scatter, for [`Scatter::run`](crate::Scatter::run).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// A value for each bin.
    Reduce(Reduction),
    /// A position for each bin.
    Arg(Arg),
    /// The items in each bin, the same in every column.
    Count,
    /// For each item, `exp(x)` over the sum of `exp` in its bin. An item that takes no part, or
    /// whose bin holds only -∞, gets 0.
    Softmax,
}

impl Operation {
    /// The dtype that suits the result, given that of the values. As in NumPy, sums and products of
    /// integers and `bool` have 64 bits, and their means are `F64`.
    pub const fn dtype(self, values: Dtype) -> Dtype {
        use Reduction::{Mean, Prod, Sum};
        let is_whole = values.is_integer() || matches!(values, Dtype::Bool);
        let is_unsigned = values.is_integer() && !values.is_signed_integer();
        match self {
            Self::Reduce(Sum | Prod) if is_unsigned => Dtype::U64,
            Self::Reduce(Sum | Prod) if is_whole => Dtype::I64,
            Self::Reduce(Mean) if is_whole => Dtype::F64,
            Self::Reduce(_) | Self::Softmax => values,
            Self::Arg(_) | Self::Count => Dtype::I64,
        }
    }

    /// Checks that an output of dtype `out` can take the result. Positions and counts need `I64`.
    /// Any other result takes the values' own dtype, or one that [holds](Dtype::holds) it.
    ///
    /// # Errors
    /// It cannot.
    #[inline]
    pub fn check_dtype(self, values: Dtype, out: Dtype) -> Result<(), Error> {
        match self {
            Self::Reduce(_) | Self::Softmax if !out.holds(values) => Err(Error::dtype(
                "the output",
                out,
                format_args!("{values} or a wider one"),
            )),
            Self::Arg(_) | Self::Count if out != Dtype::I64 => {
                Err(Error::dtype("the output", out, Dtype::I64))
            }
            _ => Ok(()),
        }
    }
}

impl From<Reduction> for Operation {
    fn from(reduction: Reduction) -> Self {
        Self::Reduce(reduction)
    }
}

impl From<Arg> for Operation {
    fn from(arg: Arg) -> Self {
        Self::Arg(arg)
    }
}
