//! What can be asked for.

/// How the values that meet in a bin are combined.
///
/// Before its last rounding, a sum or mean of `f32` or halves is within 10^-5 × Σ|x| of the true
/// one, however many items its bin has. A sum or product of integers that does not fit its output is
/// an [error](crate::Error::Overflow), unless that has 64 bits, and then it wraps. All four extremes order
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
    /// The value of the item with the lowest position, even if it is NaN. Under
    /// [`Initial::Include`](crate::Initial::Include) the old value comes before all items.
    First,
    /// The value of the item with the highest position, even if it is NaN.
    Last,
    /// The sum of the values that are not NaN: 0 if all are.
    ///
    /// Like the six below, it also skips an old value that is NaN, unless the bin receives nothing.
    /// For integers, each is its plain form. [`Min`](Self::Min) and [`Max`](Self::Max) skip NaN already.
    NanSum,
    /// The product of the values that are not NaN: 1 if all are.
    NanProd,
    /// The mean of the values that are not NaN: NaN if all are.
    NanMean,
    /// The [variance](Self::Var) of the values that are not NaN: NaN if all are.
    NanVar,
    /// The square root of [`NanVar`](Self::NanVar).
    NanStd,
    /// The [first](Self::First) value that is not NaN: NaN if all are.
    NanFirst,
    /// The [last](Self::Last) value that is not NaN: NaN if all are.
    NanLast,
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
    /// The item that [`Reduction::First`] picks.
    First,
    /// The item that [`Reduction::Last`] picks.
    Last,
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
    /// The values in each bin and column that are not NaN.
    NanCount,
    /// For each item, `exp(x)` over the sum of `exp` in its bin. An item that takes no part, or
    /// whose bin holds only -∞, gets 0.
    Softmax,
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
