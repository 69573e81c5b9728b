//! The ways to make a result, which several reductions may share, and the recipe of each.

use super::arithmetic::{Mean, Sum};
use super::ends::{End, EndValue};
use super::exact::Exact;
use super::exponential::LogSumExp;
use super::extreme::{Extreme, Ranking};
use super::integer::{IntegerMean, IntegerSum, NarrowProduct, WrappingProduct};
use super::product::Product;
use super::recipe::Recipe;
use super::skipping::{CountedMean, ExactMean, SkipNan};
use super::variance::Variance;
use crate::value::Value;
use crate::{Dtype, Options};

/// The work behind one output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Passes {
    /// Combine each bin's values.
    Values(Combine),
    /// Combine those that are not NaN, which is never how an extreme or a logsumexp is made.
    Numbers(Combine),
    /// Find each bin's best value, and keep its position.
    Positions(Ranking),
    /// Find the position of each bin's first or last item, which takes no values.
    Ends(End),
    /// Count each bin's items.
    Count,
    /// Count each bin's values that are not NaN.
    CountNumbers,
    /// Sum each bin's exponentials, and then divide each item's by that.
    Softmax,
}

/// The ways to combine values into a result of their own type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Combine {
    Sum,
    Product,
    Mean,
    Exact { mean: bool },
    Extreme(Ranking),
    Variance { root: bool, correction: f64 },
    LogSumExp,
    AtEnd(End),
}

impl Passes {
    /// What the options make of a row's passes, for values that are read as `dtype`.
    #[inline]
    pub(super) fn adjusted(mut self, dtype: Dtype, options: &Options) -> Self {
        // Integers are always exact.
        let is_exact = options.exact && self.adds() && dtype.real().is_float();
        if let Self::Values(combine) | Self::Numbers(combine) = &mut self {
            if let Combine::Variance { correction, .. } = combine {
                *correction = options.correction;
            } else if is_exact {
                let mean = *combine == Combine::Mean;
                *combine = Combine::Exact { mean };
            }
        }
        self
    }

    /// The passes that give the same where there is no NaN.
    #[inline]
    pub(crate) fn plain(self) -> Self {
        match self {
            Self::Numbers(combine) => Self::Values(combine),
            Self::CountNumbers => Self::Count,
            Self::Values(_) | Self::Positions(_) | Self::Ends(_) | Self::Count | Self::Softmax => {
                self
            }
        }
    }

    #[inline]
    pub(crate) fn is_variance(self) -> bool {
        matches!(self.plain(), Self::Values(Combine::Variance { .. }))
    }

    /// Whether a bin's cells are several numbers, which wide rows are slow to add to a table.
    pub(crate) fn have_large_cells(self) -> bool {
        self.is_variance() || self == Self::Numbers(Combine::Mean)
    }

    #[inline]
    pub(super) fn adds(self) -> bool {
        matches!(self.plain(), Self::Values(Combine::Sum | Combine::Mean))
    }

    /// Whether it gives an item's number, which an engine that has reordered the items must map back.
    #[inline]
    pub(crate) fn gives_positions(self) -> bool {
        match self {
            Self::Positions(_) | Self::Ends(_) => true,
            Self::Values(_) | Self::Numbers(_) | Self::Softmax => false,
            Self::Count | Self::CountNumbers => false,
        }
    }

    /// Whether a GPU's atomics can make it. The others need a bin's items together.
    #[cfg(feature = "gpu")]
    pub(crate) fn suit_atomics(self) -> bool {
        use Combine::{AtEnd, Exact, Extreme, LogSumExp, Mean, Product, Sum, Variance};
        match self {
            Self::Values(Sum | Product | Mean | Exact { .. } | Extreme(_) | AtEnd(_)) => true,
            Self::Positions(_) | Self::Ends(_) | Self::Count => true,
            Self::Values(Variance { .. } | LogSumExp) | Self::Softmax => false,
            Self::Numbers(_) | Self::CountNumbers => false,
        }
    }

    /// The dtype in which a plan's values, read as `dtype`, meet their weights. A product of halves
    /// is exact in `f32`, where as a half it could vanish before it is added.
    pub(crate) fn products_in(self, dtype: Dtype) -> Dtype {
        match self.adds() && matches!(dtype, Dtype::F16 | Dtype::Bf16) {
            true => Dtype::F32,
            false => dtype,
        }
    }
}

impl Combine {
    /// Hands `user` the recipe for values of `dtype`, which `T` stores, and at most `addends` of
    /// them in all. An exact recipe spans the whole type.
    #[inline]
    pub(crate) fn with_recipe<T: Value, U: WithRecipe<T>>(
        self,
        dtype: Dtype,
        addends: u64,
        user: U,
    ) -> U::Output {
        // Each constant test keeps a recipe from being compiled for a type that it does not take.
        if const { Dtype::of::<T>().is_float() } {
            match self {
                Self::Sum => user.with(Sum::default()),
                Self::Product => user.with(Product::default()),
                Self::Mean => user.with(Mean::default()),
                Self::Exact { mean } => user.with(Exact::full(mean)),
                Self::Extreme(ranking) => user.with(Extreme::new(ranking, dtype)),
                Self::Variance { root, correction } => user.with(Variance::new(root, correction)),
                Self::LogSumExp => user.with(LogSumExp::default()),
                Self::AtEnd(end) => at_end(end, dtype, addends, user),
            }
        } else {
            match self {
                Self::Sum => user.with(IntegerSum::new(dtype)),
                Self::Product if const { T::BITS == 64 } => user.with(WrappingProduct::default()),
                Self::Product => user.with(NarrowProduct::new(dtype)),
                Self::Mean => user.with(IntegerMean::new(dtype, addends)),
                Self::Extreme(ranking) => user.with(Extreme::new(ranking, dtype)),
                Self::AtEnd(end) => at_end(end, dtype, addends, user),
                Self::Exact { .. } | Self::Variance { .. } | Self::LogSumExp => {
                    unreachable!("the table gives {self:?} to no {dtype}")
                }
            }
        }
    }

    /// As [`with_recipe`](Self::with_recipe), for [`Passes::Numbers`].
    #[inline]
    pub(crate) fn with_skipping_recipe<T: Value, U: WithRecipe<T>>(
        self,
        addends: u64,
        user: U,
    ) -> U::Output {
        let dtype = Dtype::of::<T>();
        if const { Dtype::of::<T>().is_float() } {
            match self {
                Self::Sum => user.with(SkipNan(Sum::default())),
                Self::Product => user.with(SkipNan(Product::default())),
                Self::Mean => user.with(SkipNan(CountedMean::default())),
                Self::Exact { mean: false } => user.with(SkipNan(Exact::full(false))),
                Self::Exact { mean: true } => user.with(SkipNan(ExactMean(Exact::full(true)))),
                Self::Variance { root, correction } => {
                    user.with(SkipNan(Variance::new(root, correction)))
                }
                Self::AtEnd(end) if const { T::BITS <= 32 } && addends < u32::MAX.into() => {
                    user.with(SkipNan(EndValue::<T, u64>::new(end, dtype)))
                }
                Self::AtEnd(end) => user.with(SkipNan(EndValue::<T, u128>::new(end, dtype))),
                Self::Extreme(_) | Self::LogSumExp => unreachable!("no row skips NaN in {self:?}"),
            }
        } else {
            unreachable!("{dtype} has no NaN")
        }
    }
}

/// Hands `user` the recipe with the smallest cells that hold a value and a position among `items`.
#[inline]
fn at_end<T: Value, U: WithRecipe<T>>(end: End, dtype: Dtype, items: u64, user: U) -> U::Output {
    if const { T::BITS <= 32 } && items < u32::MAX.into() {
        user.with(EndValue::<T, u64>::new(end, dtype))
    } else {
        user.with(EndValue::<T, u128>::new(end, dtype))
    }
}

/// Something that works with any recipe: a closure with a type parameter.
pub(crate) trait WithRecipe<T> {
    type Output;
    fn with<R: Recipe<In = T, Out = T>>(self, recipe: R) -> Self::Output;
}
