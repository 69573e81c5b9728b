//! What can be asked for.

use crate::Dtype;

/// How the values that meet in a bin are combined.
///
/// Integer sums and products wrap. `f16` and `bf16` accumulate in `f32` and are rounded at the
/// end. All four extremes order -0 below +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The product.
    Prod,
    /// The sum divided by the count. An integer mean is the true one, rounded down.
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
    /// The dtype of the result, given that of the values.
    pub const fn dtype(self, values: Dtype) -> Dtype {
        match self {
            Self::Reduce(_) | Self::Softmax => values,
            Self::Arg(_) | Self::Count => Dtype::I64,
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
