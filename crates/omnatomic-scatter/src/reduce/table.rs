//! The one table of reductions. Their names, checks and default dtypes, the program's `--reduce`,
//! Python's gradients and the manual's table all come from it.

use super::ends::End::{First, Last};
use super::extreme::Ranking;
use super::operation::{Arg, Operation, Reduction};
use super::passes::{Combine, Passes};
use crate::Dtype;

/// All that is known of an operation, apart from the code that computes it.
pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) takes: Takes,
    pub(super) gives: Gives,
    /// Before the options [adjust](Passes::adjusted) them.
    pub(super) passes: Passes,
    pub(super) empty: Empty,
    pub(super) can_be_exact: bool,
    pub(super) derivative: Derivative,
}

/// Makes the list of operations and the match over them, so that neither can miss one.
macro_rules! table {
    ($($kind:ident $(($inner:path))? => $name:literal, $takes:ident, $gives:ident, $passes:expr,
        $empty:expr, $exact:literal, $derivative:ident, $summary:literal;)*) => {
        impl Operation {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$kind $(($inner))?),*];

            #[inline]
            pub(super) const fn row(self) -> &'static Row {
                use {Combine::*, Empty::*, Passes::*};
                match self {
                    $(Self::$kind $(($inner))? => &const {
                        Row {
                            name: $name,
                            summary: $summary,
                            takes: Takes::$takes,
                            gives: Gives::$gives,
                            passes: $passes,
                            empty: $empty,
                            can_be_exact: $exact,
                            derivative: Derivative::$derivative,
                        }
                    },)*
                }
            }
        }
    };
}

table! {
//  operation                       name          takes   gives      passes                    empty bin      exact  derivative
    Reduce(Reduction::Sum)       => "sum",        Any,    Totals,    Values(Sum),              Is(0.0),       true,  Sum,
        "The sum of the values.";
    Reduce(Reduction::Prod)      => "prod",       Reals,  Totals,    Values(Product),          Is(1.0),       false, Product,
        "The product of the values.";
    Reduce(Reduction::Mean)      => "mean",       Any,    Fractions, Values(Mean),             Is(0.0),       true,  Mean,
        "The sum divided by the count.";
    Reduce(Reduction::Min)       => "min",        Reals,  Same,      Values(Extreme(MIN)),     ZeroOrTrue,    false, Extreme,
        "The least value, skipping NaN unless the bin holds nothing else.";
    Reduce(Reduction::Max)       => "max",        Reals,  Same,      Values(Extreme(MAX)),     Is(0.0),       false, Extreme,
        "The greatest value, skipping NaN unless the bin holds nothing else.";
    Reduce(Reduction::Minimum)   => "minimum",    Reals,  Same,      Values(Extreme(MINIMUM)), ZeroOrTrue,    false, ExtremeOrNan,
        "The least value, or NaN if there is one.";
    Reduce(Reduction::Maximum)   => "maximum",    Reals,  Same,      Values(Extreme(MAXIMUM)), Is(0.0),       false, ExtremeOrNan,
        "The greatest value, or NaN if there is one.";
    Reduce(Reduction::Var)       => "var",        Floats, Same,      Values(variance(false)),  Is(0.0),       false, Variance,
        "The variance, which divides by the count less the correction.";
    Reduce(Reduction::Std)       => "std",        Floats, Same,      Values(variance(true)),   Is(0.0),       false, Deviation,
        "The square root of the variance.";
    Reduce(Reduction::LogSumExp) => "logsumexp",  Floats, Same,      Values(LogSumExp),        Is(-INFINITY), false, Logsumexp,
        "The logarithm of the sum of the exponentials.";
    Reduce(Reduction::First)     => "first",      Any,    Same,      Values(AtEnd(First)),     Is(0.0),       false, First,
        "The value of the first item, even if it is NaN.";
    Reduce(Reduction::Last)      => "last",       Any,    Same,      Values(AtEnd(Last)),      Is(0.0),       false, Last,
        "The value of the last item, even if it is NaN.";
    Reduce(Reduction::NanSum)    => "nansum",     Reals,  Totals,    Numbers(Sum),             Is(0.0),       true,  Sum,
        "The sum of the values that are not NaN, or 0 if all are.";
    Reduce(Reduction::NanProd)   => "nanprod",    Reals,  Totals,    Numbers(Product),         Is(1.0),       false, Product,
        "The product of the values that are not NaN, or 1 if all are.";
    Reduce(Reduction::NanMean)   => "nanmean",    Reals,  Fractions, Numbers(Mean),            Is(0.0),       true,  Mean,
        "The mean of the values that are not NaN, or NaN if all are.";
    Reduce(Reduction::NanVar)    => "nanvar",     Floats, Same,      Numbers(variance(false)), Is(0.0),       false, Variance,
        "The variance of the values that are not NaN, or NaN if all are.";
    Reduce(Reduction::NanStd)    => "nanstd",     Floats, Same,      Numbers(variance(true)),  Is(0.0),       false, Deviation,
        "The square root of `nanvar`.";
    Reduce(Reduction::NanFirst)  => "nanfirst",   Reals,  Same,      Numbers(AtEnd(First)),    Is(0.0),       false, First,
        "The first value that is not NaN, or NaN if all are.";
    Reduce(Reduction::NanLast)   => "nanlast",    Reals,  Same,      Numbers(AtEnd(Last)),     Is(0.0),       false, Last,
        "The last value that is not NaN, or NaN if all are.";
    Arg(Arg::Min)                => "argmin",     Reals,  I64,       Positions(MIN),           Is(-1.0),      false, None,
        "The position of the item that `min` picks, the lowest if several tie.";
    Arg(Arg::Max)                => "argmax",     Reals,  I64,       Positions(MAX),           Is(-1.0),      false, None,
        "The position of the item that `max` picks, the lowest if several tie.";
    Arg(Arg::Minimum)            => "argminimum", Reals,  I64,       Positions(MINIMUM),       Is(-1.0),      false, None,
        "The position of the item that `minimum` picks: the first NaN, if there is one.";
    Arg(Arg::Maximum)            => "argmaximum", Reals,  I64,       Positions(MAXIMUM),       Is(-1.0),      false, None,
        "The position of the item that `maximum` picks: the first NaN, if there is one.";
    Arg(Arg::First)              => "argfirst",   Any,    I64,       Ends(First),              Is(-1.0),      false, None,
        "The position of the first item, the same in every column.";
    Arg(Arg::Last)               => "arglast",    Any,    I64,       Ends(Last),               Is(-1.0),      false, None,
        "The position of the last item, the same in every column.";
    Count                        => "count",      Any,    I64,       Count,                    Is(0.0),       false, None,
        "The number of items, the same in every column.";
    NanCount                     => "nancount",   Reals,  I64,       CountNumbers,             Is(0.0),       false, None,
        "The number of values that are not NaN, in each column.";
    Softmax                      => "softmax",    Floats, Same,      Softmax,                  NoBins,        false, Softmax,
        "For each item, its exponential over the sum of those in its bin.";
}

/// NumPy's names for the rows that skip NaN under a plain one.
pub(super) const OTHER_NAMES: [(&str, Operation); 4] = [
    ("nanmin", Operation::Reduce(Reduction::Min)),
    ("nanmax", Operation::Reduce(Reduction::Max)),
    ("nanargmin", Operation::Arg(Arg::Min)),
    ("nanargmax", Operation::Arg(Arg::Max)),
];

const MIN: Ranking = Ranking::LEAST;
const MAX: Ranking = Ranking::GREATEST;
const MINIMUM: Ranking = MIN.or_nan();
const MAXIMUM: Ranking = MAX.or_nan();
const INFINITY: f64 = f64::INFINITY;

const fn variance(root: bool) -> Combine {
    Combine::Variance {
        root,
        correction: 0.0,
    }
}

/// The dtypes of the values.
#[derive(Clone, Copy)]
pub(super) enum Takes {
    Any,
    /// Integers, floats and `bool`.
    Reals,
    Floats,
}

impl Takes {
    /// What it expects, if `dtype` is not that.
    #[inline]
    pub(super) const fn refuses(self, dtype: Dtype) -> Option<&'static str> {
        match self {
            Self::Reals if dtype.parts() > 1 => Some("a real type"),
            Self::Floats if !dtype.is_float() => Some("a real float type"),
            Self::Any | Self::Reals | Self::Floats => None,
        }
    }
}

/// The default dtype of the result.
#[derive(Clone, Copy)]
pub(super) enum Gives {
    /// The values' own.
    Same,
    /// The same, but integers and `bool` get 64 bits.
    Totals,
    /// The same, but integers and `bool` get `F64`.
    Fractions,
    /// A position or a count, which no other dtype can take.
    I64,
}

impl Gives {
    #[inline]
    pub(super) const fn dtype(self, values: Dtype) -> Dtype {
        let is_whole = !values.real().is_float();
        let is_unsigned = values.is_integer() && !values.is_signed_integer();
        match self {
            Self::Totals if is_unsigned => Dtype::U64,
            Self::Totals if is_whole => Dtype::I64,
            Self::Fractions if is_whole => Dtype::F64,
            Self::Same | Self::Totals | Self::Fractions => values,
            Self::I64 => Dtype::I64,
        }
    }
}

/// What a bin that receives nothing holds.
#[derive(Clone, Copy)]
pub(super) enum Empty {
    Is(f64),
    /// True for `bool`, since all of no values are true.
    ZeroOrTrue,
    /// There is a result for each item.
    NoBins,
}

/// The rule by which Python takes a result's gradient back to the items.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Derivative {
    /// The result is a whole number, and has none.
    None,
    /// Each item gets its bin's.
    Sum,
    /// Each item gets an equal share.
    Mean,
    /// Each item gets it times the product of the others.
    Product,
    /// The items that equal the result share it.
    Extreme,
    /// The same, but a result of NaN gives NaN.
    ExtremeOrNan,
    /// Each item gets it in proportion to its distance from the mean.
    Variance,
    /// The same, over twice the result.
    Deviation,
    /// Each item gets it times its softmax.
    Logsumexp,
    /// It needs only the result.
    Softmax,
    /// The first item gets all of it.
    First,
    /// The last item gets all of it.
    Last,
}

impl Derivative {
    /// Its name in Python's table of rules.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
