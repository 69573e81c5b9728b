//! The one table from what is asked to how it is made. A new reduction is a row here, and a recipe.

use super::arithmetic::{Mean, Product, Sum};
use super::exact::Exact;
use super::exponential::LogSumExp;
use super::extreme::{Extreme, Ranking};
use super::integer::{IntegerMean, IntegerSum, NarrowProduct};
use super::operation::{Arg, Operation, Reduction};
use super::recipe::Recipe;
use super::variance::Variance;
use crate::options::NOT_EXACT;
use crate::{Dtype, Error, Initial, Options, Value};

/// The work behind one output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Passes {
    /// Combine each bin's values.
    Values(Combine),
    /// Find each bin's best value, and keep its position.
    Positions(Ranking),
    /// Count each bin's items.
    Count,
    /// Sum each bin's exponentials, and then divide each item's by that.
    Softmax,
}

/// The ways to combine values into a result of their own type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Combine {
    Sum,
    Product,
    FloatMean,
    IntegerMean,
    Exact { mean: bool },
    Extreme(Ranking),
    Variance { root: bool, correction: f64 },
    LogSumExp,
}

/// The dtypes that an operation takes.
#[derive(Clone, Copy)]
enum Takes {
    Anything,
    /// Integers, floats and `bool`.
    Reals,
    Floats,
}

impl Passes {
    /// The passes of `operation` on values of `dtype`, in a call that makes `all`.
    #[inline]
    pub(crate) fn of(
        operation: Operation,
        all: &[Operation],
        dtype: Dtype,
        options: &Options,
    ) -> Result<Self, Error> {
        let adds = |operation: &Operation| {
            matches!(
                operation,
                Operation::Reduce(Reduction::Sum | Reduction::Mean)
            )
        };
        if options.exact && !all.iter().any(adds) {
            return Err(NOT_EXACT);
        }
        let (takes, passes) = match operation {
            Operation::Reduce(reduction) => {
                let (takes, combine) = Combine::row(reduction, dtype, options);
                (takes, Self::Values(combine))
            }
            Operation::Arg(arg) => (Takes::Reals, Self::Positions(arg.into())),
            Operation::Count => (Takes::Anything, Self::Count),
            Operation::Softmax => (Takes::Floats, Self::Softmax),
        };
        takes.check(operation, dtype)?;
        Err(Error::Unsupported(match passes {
            Self::Positions(_) if options.initial == Initial::Include => {
                "the output of argmin and argmax holds positions, which cannot take part as values"
            }
            Self::Softmax if options.initial != Initial::Ignore || options.fill.is_some() => {
                "a softmax has a result for each item, so it takes no initial values and no fill"
            }
            Self::Values(Combine::Variance { correction, .. }) if !correction.is_finite() => {
                "the correction of a variance must be finite"
            }
            _ => return Ok(passes),
        }))
    }
}

impl Passes {
    /// The dtype in which a plan's values, read as `dtype`, meet their weights. A product of halves
    /// is exact in `f32`, where as a half it could vanish before it is added.
    pub(crate) fn products_in(self, dtype: Dtype) -> Dtype {
        match (self, dtype) {
            (Self::Values(Combine::Sum | Combine::FloatMean), Dtype::F16 | Dtype::Bf16) => {
                Dtype::F32
            }
            _ => dtype,
        }
    }
}

impl Ranking {
    /// [`Passes::of`], for positions that are alone in their call.
    pub(crate) fn of(arg: Arg, dtype: Dtype, options: &Options) -> Result<Self, Error> {
        Passes::of(arg.into(), &[arg.into()], dtype, options).map(|_| arg.into())
    }
}

impl From<Arg> for Ranking {
    fn from(arg: Arg) -> Self {
        let (least_wins, nan_wins) = match arg {
            Arg::Min => (true, false),
            Arg::Max => (false, false),
            Arg::Minimum => (true, true),
            Arg::Maximum => (false, true),
        };
        Self {
            least_wins,
            nan_wins,
        }
    }
}

impl Combine {
    /// [`Passes::of`], for a reduction that is alone in its call.
    pub(crate) fn of(reduction: Reduction, dtype: Dtype, options: &Options) -> Result<Self, Error> {
        Passes::of(reduction.into(), &[reduction.into()], dtype, options)?;
        Ok(Self::row(reduction, dtype, options).1)
    }

    #[inline]
    fn row(reduction: Reduction, dtype: Dtype, options: &Options) -> (Takes, Self) {
        let float = dtype.real().is_float();
        let exact = float && options.exact;
        let extreme = |least_wins, nan_wins| {
            Self::Extreme(Ranking {
                least_wins,
                nan_wins,
            })
        };
        let variance = |root| Self::Variance {
            root,
            correction: options.variance_correction(),
        };
        match reduction {
            Reduction::Sum if exact => (Takes::Anything, Self::Exact { mean: false }),
            Reduction::Sum => (Takes::Anything, Self::Sum),
            Reduction::Mean if exact => (Takes::Anything, Self::Exact { mean: true }),
            Reduction::Mean if float => (Takes::Anything, Self::FloatMean),
            Reduction::Mean => (Takes::Anything, Self::IntegerMean),
            Reduction::Prod => (Takes::Reals, Self::Product),
            Reduction::Min => (Takes::Reals, extreme(true, false)),
            Reduction::Max => (Takes::Reals, extreme(false, false)),
            Reduction::Minimum => (Takes::Reals, extreme(true, true)),
            Reduction::Maximum => (Takes::Reals, extreme(false, true)),
            Reduction::Var => (Takes::Floats, variance(false)),
            Reduction::Std => (Takes::Floats, variance(true)),
            Reduction::LogSumExp => (Takes::Floats, Self::LogSumExp),
        }
    }

    /// Hands `user` the recipe for values of `dtype`, which `T` stores, and at most `addends` of
    /// them a bin. An exact recipe spans the whole type.
    #[inline]
    pub(crate) fn with_recipe<T: Value, U: WithRecipe<T>>(
        self,
        dtype: Dtype,
        addends: u64,
        user: U,
    ) -> U::Output {
        let refuse = || unreachable!("the table gives {self:?} to no {dtype}");
        // Each constant test keeps a recipe from being compiled for a type that it does not take.
        if const { Dtype::of::<T>().is_float() } {
            match self {
                Self::Sum => user.with(Sum::default()),
                Self::Product => user.with(Product::default()),
                Self::FloatMean => user.with(Mean::default()),
                Self::Exact { mean } => user.with(Exact::full(mean)),
                Self::Extreme(ranking) => user.with(Extreme::new(ranking, dtype)),
                Self::Variance { root, correction } => user.with(Variance::new(root, correction)),
                Self::LogSumExp => user.with(LogSumExp::default()),
                Self::IntegerMean => refuse(),
            }
        } else {
            match self {
                Self::Sum => user.with(IntegerSum::new(dtype)),
                Self::Product if const { T::BITS == 64 } => user.with(Product::default()),
                Self::Product => user.with(NarrowProduct::new(dtype)),
                Self::IntegerMean => user.with(IntegerMean::new(dtype, addends)),
                Self::Extreme(ranking) => user.with(Extreme::new(ranking, dtype)),
                Self::FloatMean | Self::Exact { .. } | Self::Variance { .. } | Self::LogSumExp => {
                    refuse()
                }
            }
        }
    }
}

/// Something that works with any recipe: a closure with a type parameter.
pub(crate) trait WithRecipe<T> {
    type Output;
    fn with<R: Recipe<In = T, Out = T>>(self, recipe: R) -> Self::Output;
}

impl Takes {
    #[inline]
    fn check(self, operation: Operation, dtype: Dtype) -> Result<(), Error> {
        let expected = match self {
            Self::Reals if dtype != dtype.real() => "a real type",
            Self::Floats if !dtype.is_float() => "a real float type",
            _ => return Ok(()),
        };
        Err(refusal(operation, dtype, expected))
    }
}

#[cold]
fn refusal(operation: Operation, dtype: Dtype, expected: &str) -> Error {
    let name = match operation {
        Operation::Reduce(reduction) => format!("{reduction:?}"),
        Operation::Arg(arg) => format!("arg{arg:?}"),
        other => format!("{other:?}"),
    };
    let name = name.to_lowercase();
    Error::dtype("the values", dtype, format_args!("{expected}, for {name}"))
}
