//! The reductions: the values that suit each, and the result that the oracle gives for them.

use fastrand::Rng;
use omnatomic_check_kernels::{Format, Kind, Op};
use omnatomic_scatter::{Arg, Operation, Reduction};

use super::types::Type;
use crate::oracle::float::{decode, encode, fraction_bits, infinity, sign};
use crate::oracle::{mask, scatter as oracle, whole};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Meaning {
    pub(super) operation: Operation,
    pub(super) exact: bool,
}

/// An `f32` holds the product of this many threes exactly.
const MAX_FACTORS: usize = 15;

impl Meaning {
    /// Every operation of the library's table. [`Self::result`] panics on one that it has not been taught.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let both = |&operation| [false, true].map(|exact| Self { operation, exact });
        let all = Operation::ALL.iter().flat_map(both);
        all.filter(|meaning| !meaning.exact || meaning.operation.can_be_exact())
    }

    pub(super) fn name(self) -> String {
        format!(
            "{}{}",
            if self.exact { "exact " } else { "" },
            self.operation
        )
    }

    /// The meaning that it has where there is no NaN.
    pub(super) fn without_nan(self) -> Self {
        let plain = self.operation.name().trim_start_matches("nan");
        Self {
            operation: plain.parse().expect("each has a plain form"),
            ..self
        }
    }

    pub(super) fn skips_nan(self) -> bool {
        self != self.without_nan()
    }

    /// Whether it is one of these, with or without NaN, and is not asked to be exact.
    pub(super) fn is_plain(self, reductions: &[Reduction]) -> bool {
        !self.exact
            && reductions
                .iter()
                .any(|&each| self.without_nan().operation == each.into())
    }

    /// Whether it is made of several float operations, so that its last bits are not promised.
    pub(super) fn is_approximate(self) -> bool {
        use Reduction::{LogSumExp, Std, Var};
        self.operation == Operation::Softmax || self.is_plain(&[Var, Std, LogSumExp])
    }

    /// Whether it gives one of the values as it is, even a NaN.
    pub(super) fn keeps_bits(self) -> bool {
        self.is_plain(&[Reduction::First, Reduction::Last]) && !self.skips_nan()
    }

    /// Whether a type of value is worth a test. Integer results are exact without asking, and have no
    /// NaN to skip.
    pub(super) fn suits(self, value: &Type) -> bool {
        let needs_floats = self.exact || self.skips_nan();
        self.operation.takes(value.dtype) && (!needs_floats || value.dtype.is_float())
    }

    /// The result for the `values` of one column of a bin, which lie at these `positions`. One more
    /// value is the old one.
    pub(super) fn result(self, format: Format, values: &[u128], positions: &[usize]) -> u128 {
        use Operation::Reduce;
        if self.skips_nan() {
            return self.result_of_numbers(format, values, positions);
        }
        let position = |op| positions[oracle::place(format, op, values)] as u128;
        let last = positions.len() - 1;
        match self.operation {
            Operation::Arg(Arg::Min) => position(Op::Min),
            Operation::Arg(Arg::Max) => position(Op::Max),
            Operation::Arg(Arg::Minimum) => position(Op::Minimum),
            Operation::Arg(Arg::Maximum) => position(Op::Maximum),
            Operation::Arg(Arg::First) => positions[0] as u128,
            Operation::Arg(Arg::Last) => positions[last] as u128,
            Operation::Count => values.len() as u128,
            Reduce(Reduction::Var) => encode(format, oracle::variance(format, values)),
            Reduce(Reduction::Std) => encode(format, oracle::variance(format, values).sqrt()),
            Reduce(Reduction::LogSumExp) => {
                encode(format, oracle::exponentials(format, values).ln())
            }
            Reduce(Reduction::Sum) => oracle::sum(format, values),
            Reduce(Reduction::Mean) => oracle::mean(format, values),
            Reduce(Reduction::Prod) => oracle::product(format, values),
            Reduce(Reduction::Min) => oracle::extreme(format, Op::Min, values),
            Reduce(Reduction::Max) => oracle::extreme(format, Op::Max, values),
            Reduce(Reduction::Minimum) => oracle::extreme(format, Op::Minimum, values),
            Reduce(Reduction::Maximum) => oracle::extreme(format, Op::Maximum, values),
            Reduce(Reduction::First) => *values.get(last + 1).unwrap_or(&values[0]),
            Reduce(Reduction::Last) => values[last],
            other => unimplemented!("the oracle lacks {other}"),
        }
    }

    /// The plain result of the values that are not NaN.
    fn result_of_numbers(self, format: Format, values: &[u128], positions: &[usize]) -> u128 {
        let is_number = |value: &u128| !decode(format, *value).is_nan();
        let numbers = Vec::from_iter(values.iter().copied().filter(is_number));
        let items = values[..positions.len()]
            .iter()
            .filter(|value| is_number(value));
        let plain = self.without_nan();
        match plain.operation {
            Operation::Count => numbers.len() as u128,
            // If no item is left, the old value stands for one.
            _ if !numbers.is_empty() => {
                plain.result(format, &numbers, &positions[..items.count().max(1)])
            }
            Operation::Reduce(Reduction::Sum) => 0,
            Operation::Reduce(Reduction::Prod) => encode(format, 1.0),
            _ => encode(format, f64::NAN),
        }
    }

    /// `count` values that meet in one result. Inexact float arithmetic gets values that never
    /// round, so that every order of adding or multiplying gives the same bits.
    pub(super) fn draw(self, format: Format, count: usize, random: &mut Rng) -> Vec<u128> {
        if self.skips_nan() {
            let mut values = self.without_nan().draw(format, count, random);
            let eighths = [1, 4, 8][random.usize(..3)];
            for value in &mut values {
                if random.u8(..8) < eighths {
                    *value |= infinity(format) | 1;
                }
            }
            return values;
        }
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
            match (self.operation, is_float) {
                (Operation::Reduce(Reduction::Prod), true) => {
                    let sizes = if nth < MAX_FACTORS {
                        &[0.5, 2.0, 3.0][..]
                    } else {
                        &[1.0]
                    };
                    encode(format, sizes[random.usize(..sizes.len())]) | either_sign
                }
                // An even factor soon leaves only zeros.
                (Operation::Reduce(Reduction::Prod), false) => {
                    random.u128(..) & mask(format.bits) | 1
                }
                (_, true) if self.is_plain(&[Reduction::Sum, Reduction::Mean]) => {
                    encode(format, f64::from(random.u8(1..16)) / 4.0) | either_sign
                }
                // Their exponentials overflow an `f32`, and their mean dwarfs their spread.
                _ if self.is_approximate() => {
                    encode(format, 96.0 + f64::from(random.u8(..8)) / 2.0)
                }
                _ if with_edges && random.usize(..count) < 3 => edge(format, random),
                // Of like size, these carry and cancel. Across results they span the whole range.
                _ if self.exact => {
                    let spread = random.u128(..12 << fraction_bits(format));
                    scale.saturating_sub(spread) | either_sign
                }
                (_, true) => random.u128(..infinity(format)) | either_sign,
                (_, false) => random.u128(..) & mask(format.bits),
            }
        };
        let mut values: Vec<u128> = (0..count).map(&mut value).collect();
        if let Operation::Arg(_) = self.operation {
            // Ties.
            values.copy_within(..count / 2, count.div_ceil(2));
        }
        if self.exact && count > 2 && random.u8(..4) == 0 {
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
        let infinity = infinity(format);
        let least_normal = 1 << fraction;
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
