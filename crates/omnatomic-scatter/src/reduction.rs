//! The built-in reductions.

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
    /// The sum divided by the count. An integer mean rounds down.
    Mean,
    /// The least value, skipping NaN unless the bin holds nothing else.
    Min,
    /// The greatest value, skipping NaN unless the bin holds nothing else.
    Max,
    /// The least value, or NaN if there is one: PyTorch's `amin`.
    Minimum,
    /// The greatest value, or NaN if there is one: PyTorch's `amax`.
    Maximum,
}

/// Which item's position is wanted for each bin. Ties go to the lowest position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arg {
    /// The item that [`Reduction::Min`] picks.
    Min,
    /// The item that [`Reduction::Max`] picks.
    Max,
}
