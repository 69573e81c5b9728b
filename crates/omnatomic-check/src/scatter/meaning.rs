//! The reductions: the values that suit each, and the result that the oracle gives for them.

use fastrand::Rng;
use omnatomic_kernels::conformance::{Format, Kind, Op};
use omnatomic_scatter::{Arg, Reduction};

use crate::oracle::float::{encode, fraction_bits, infinity, sign};
use crate::oracle::{mask, scatter as oracle, whole};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Reduce(Reduction),
    Exact(Reduction),
    Arg(Arg),
    Count,
    Softmax,
}

pub(super) const MEANINGS: [(&str, Meaning); 18] = [
    ("sum", Meaning::Reduce(Reduction::Sum)),
    ("prod", Meaning::Reduce(Reduction::Prod)),
    ("mean", Meaning::Reduce(Reduction::Mean)),
    ("min", Meaning::Reduce(Reduction::Min)),
    ("max", Meaning::Reduce(Reduction::Max)),
    ("minimum", Meaning::Reduce(Reduction::Minimum)),
    ("maximum", Meaning::Reduce(Reduction::Maximum)),
    ("argmin", Meaning::Arg(Arg::Min)),
    ("argmax", Meaning::Arg(Arg::Max)),
    ("exact sum", Meaning::Exact(Reduction::Sum)),
    ("exact mean", Meaning::Exact(Reduction::Mean)),
    ("argminimum", Meaning::Arg(Arg::Minimum)),
    ("argmaximum", Meaning::Arg(Arg::Maximum)),
    ("count", Meaning::Count),
    ("var", Meaning::Reduce(Reduction::Var)),
    ("std", Meaning::Reduce(Reduction::Std)),
    ("logsumexp", Meaning::Reduce(Reduction::LogSumExp)),
    ("softmax", Meaning::Softmax),
];

/// An `f32` holds the product of this many threes exactly.
const MAX_FACTORS: usize = 15;

impl Meaning {
    /// Whether it is made of several float operations, so that its last bits are not promised.
    pub(super) fn is_approximate(self) -> bool {
        use Reduction::{LogSumExp, Std, Var};
        matches!(self, Self::Softmax | Self::Reduce(Var | Std | LogSumExp))
    }

    /// The result for the `values` of one column of a bin, which lie at these `positions`.
    pub(super) fn result(self, format: Format, values: &[u128], positions: &[usize]) -> u128 {
        let position = |op| positions[oracle::place(format, op, values)] as u128;
        match self {
            Self::Arg(Arg::Min) => position(Op::Min),
            Self::Arg(Arg::Max) => position(Op::Max),
            Self::Arg(Arg::Minimum) => position(Op::Minimum),
            Self::Arg(Arg::Maximum) => position(Op::Maximum),
            Self::Count => values.len() as u128,
            Self::Reduce(Reduction::Var) => encode(format, oracle::variance(format, values)),
            Self::Reduce(Reduction::Std) => encode(format, oracle::variance(format, values).sqrt()),
            Self::Reduce(Reduction::LogSumExp) => {
                encode(format, oracle::exponentials(format, values).ln())
            }
            Self::Reduce(Reduction::Sum) | Self::Exact(Reduction::Sum) => {
                oracle::sum(format, values)
            }
            Self::Reduce(Reduction::Mean) | Self::Exact(Reduction::Mean) => {
                oracle::mean(format, values)
            }
            Self::Reduce(Reduction::Prod) => oracle::product(format, values),
            Self::Reduce(Reduction::Min) => oracle::extreme(format, Op::Min, values),
            Self::Reduce(Reduction::Max) => oracle::extreme(format, Op::Max, values),
            Self::Reduce(Reduction::Minimum) => oracle::extreme(format, Op::Minimum, values),
            Self::Reduce(Reduction::Maximum) => oracle::extreme(format, Op::Maximum, values),
            _ => unreachable!("{self:?} is not in the table"),
        }
    }

    /// `count` values that meet in one result. Inexact float arithmetic gets values that never
    /// round, so that every order of adding or multiplying gives the same bits.
    pub(super) fn draw(self, format: Format, count: usize, random: &mut Rng) -> Vec<u128> {
        let is_float = matches!(format.kind, Kind::Float(_));
        // A NaN or an infinity hides the other values, so only some results have them.
        let with_edges = random.u8(..4) == 0;
        let scale = if is_float {
            random.u128(..infinity(format))
        } else {
            0
        };
        let mut value = |nth| {
            let either_sign = random.u128(..2) << (format.bits - 1);
            match (self, is_float) {
                (Self::Reduce(Reduction::Prod), true) => {
                    let sizes = if nth < MAX_FACTORS {
                        &[0.5, 2.0, 3.0][..]
                    } else {
                        &[1.0]
                    };
                    encode(format, sizes[random.usize(..sizes.len())]) | either_sign
                }
                // An even factor soon leaves only zeros.
                (Self::Reduce(Reduction::Prod), false) => random.u128(..) & mask(format.bits) | 1,
                (Self::Reduce(Reduction::Sum | Reduction::Mean), true) => {
                    encode(format, f64::from(random.u8(1..16)) / 4.0) | either_sign
                }
                // Their exponentials overflow an `f32`, and their mean dwarfs their spread.
                _ if self.is_approximate() => {
                    encode(format, 96.0 + f64::from(random.u8(..8)) / 2.0)
                }
                _ if with_edges && random.usize(..count) < 3 => edge(format, random),
                // Of like size, these carry and cancel. Across results they span the whole range.
                (Self::Exact(_), _) => {
                    let spread = random.u128(..12 << fraction_bits(format));
                    scale.saturating_sub(spread) | either_sign
                }
                (_, true) => random.u128(..infinity(format)) | either_sign,
                (_, false) => random.u128(..) & mask(format.bits),
            }
        };
        let mut values: Vec<u128> = (0..count).map(&mut value).collect();
        if let Self::Arg(_) = self {
            // Ties.
            values.copy_within(..count / 2, count.div_ceil(2));
        }
        if matches!(self, Self::Exact(_)) && count > 2 && random.u8(..4) == 0 {
            // Between these two, even an `f64` total loses the others.
            values[0] = infinity(format) - 1;
            values[1] = values[0] | sign(format);
        }
        random.shuffle(&mut values);
        values
    }
}

fn edge(format: Format, random: &mut Rng) -> u128 {
    if let Kind::Float(fraction) = format.kind {
        let (infinity, least_normal) = (infinity(format), 1 << fraction);
        let sizes = [
            0,
            1,
            least_normal,
            infinity - 1,
            infinity,
            infinity | least_normal >> 1,
        ];
        return sizes[random.usize(..sizes.len())] | (random.u128(..2) * sign(format));
    }
    let top = 1 << (format.bits - 1);
    [0, whole(format, -1), top, top - 1][random.usize(..4)]
}
