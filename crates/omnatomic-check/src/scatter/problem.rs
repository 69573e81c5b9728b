//! One scatter's input, and the output that it must give.

use fastrand::Rng;
use omnatomic_check_kernels::{Format, Kind};
use omnatomic_scatter::{Dtype, Error, Initial, Operation, Options, Reduction, Scatter, Strategy};

use super::array::{Array, Call};
use super::meaning::Meaning;
use super::types::Type;
use crate::Status;
use crate::oracle::float::{encode, fraction_bits};
use crate::oracle::{self, mask, show};

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) width: usize,
    bins: usize,
    initial: Initial,
}

/// The last has more cells than a workgroup's tile has slots.
pub(super) const LAYOUTS: [Layout; 3] = [
    Layout {
        width: 1,
        bins: 200,
        initial: Initial::Ignore,
    },
    Layout {
        width: 3,
        bins: 41,
        initial: Initial::Include,
    },
    Layout {
        width: 8,
        bins: 300,
        initial: Initial::Exclude,
    },
];

/// One value an item, in an output that a workgroup's memory holds whole, and in one that it does not.
pub(super) const SINGLE_VALUES: [Layout; 2] = [
    LAYOUTS[0],
    Layout {
        bins: 12_500,
        ..LAYOUTS[0]
    },
];

/// Of positions and counts, and of sums and products of integers.
const I64: Format = Format {
    kind: Kind::Signed,
    bits: 64,
    lanes: 1,
};

/// Values are their bits.
pub(super) struct Problem {
    meaning: Meaning,
    index: Vec<u32>,
    dtype: Dtype,
    values: Vec<u64>,
    /// The output before the call.
    old: Vec<u64>,
    wanted: Vec<u64>,
    layout: Layout,
    output: Format,
}

impl Problem {
    pub(super) fn new(meaning: Meaning, value: &Type, mut layout: Layout, values: usize) -> Self {
        let random = &mut Rng::with_seed(layout.bins as u64);
        let format = value.format;
        let widens =
            meaning.is_plain(&[Reduction::Sum, Reduction::Prod]) && !value.dtype.is_float();
        let result = if widens { I64 } else { format };
        let plain = meaning.without_nan().operation;
        let (output, empty) = match plain {
            Operation::Reduce(Reduction::Prod) => (result, oracle::whole(result, 1) as u64),
            Operation::Arg(_) => (I64, u64::MAX),
            Operation::Count => (I64, 0),
            Operation::Reduce(Reduction::LogSumExp) => {
                (format, encode(format, f64::NEG_INFINITY) as u64)
            }
            _ => (result, 0),
        };
        layout.initial = match (plain, layout.initial) {
            // Positions cannot take part as values.
            (Operation::Arg(_), Initial::Include) => Initial::Exclude,
            (Operation::Count | Operation::Softmax, _) => Initial::Ignore,
            (_, initial) => initial,
        };
        let Layout {
            width,
            bins,
            initial,
        } = layout;
        let index = indices(values.div_ceil(width), bins, random);
        let mut members = vec![Vec::new(); bins];
        for (position, &bin) in index.iter().enumerate() {
            members[bin as usize].push(position);
        }

        let mut values = vec![0; index.len() * width];
        let mut shares = values.clone();
        let mut old = Vec::new();
        let mut wanted = Vec::new();
        for element in 0..bins * width {
            let positions = &members[element / width];
            let column = element % width;
            // Any bits, which a bin that receives nothing must keep unless they are ignored.
            let mut before = (random.u128(..) & mask(output.bits)) >> (random.u32(..2) * 10);
            wanted.push(if positions.is_empty() {
                if initial == Initial::Ignore {
                    empty
                } else {
                    before as u64
                }
            } else {
                let included = usize::from(initial == Initial::Include);
                let mut drawn = meaning.draw(format, positions.len() + included, random);
                for (position, &value) in positions.iter().zip(&drawn) {
                    values[position * width + column] = value as u64;
                }
                if widens {
                    for value in &mut drawn {
                        *value = oracle::whole(I64, oracle::number(format, *value) as i64);
                    }
                }
                before = drawn.get(positions.len()).copied().unwrap_or(before);
                if meaning.operation == Operation::Softmax {
                    for (position, share) in positions
                        .iter()
                        .zip(oracle::scatter::softmax(format, &drawn))
                    {
                        shares[position * width + column] = share as u64;
                    }
                    continue;
                }
                meaning.result(result, &drawn, positions) as u64
            });
            old.push(before as u64);
        }
        if meaning.operation == Operation::Softmax {
            (old, wanted) = (values.clone(), shares);
        }
        Self {
            meaning,
            index,
            dtype: value.dtype,
            values,
            old,
            wanted,
            layout,
            output,
        }
    }

    /// The output's bits, and the strategy that ran. The index is given as the dtype `index`.
    pub(super) fn run(
        &self,
        scatter: &mut Scatter,
        index: Dtype,
        strategy: Option<Strategy>,
    ) -> Result<(Vec<u64>, Strategy), Error> {
        let bins = Vec::from_iter(self.index.iter().map(|&bin| u64::from(bin)));
        let call = Call {
            operation: self.meaning.operation,
            index: &Array::of_bits(index, &bins),
            values: &Array::of_bits(self.dtype, &self.values),
            bins: self.layout.bins,
            width: self.layout.width,
        };
        let dtype = if self.output == I64 {
            Dtype::I64
        } else {
            self.dtype
        };
        let mut out = Array::of_bits(dtype, &self.old);
        let options = Options::new()
            .initial(self.layout.initial)
            .exact(self.meaning.exact)
            .strategy(strategy);
        let report = call.run(scatter, &mut out, &options)?;
        Ok((out.bits(), report.strategy))
    }

    /// Every bit must be right, but for those of a NaN that was computed, an approximate result's last
    /// few, and a mean's where division is `rough`.
    pub(super) fn judge(&self, output: &[u64], rough: bool) -> Result<Status, String> {
        let format = self.output;
        let Layout { width, initial, .. } = self.layout;
        let divides = self.meaning.is_plain(&[Reduction::Mean]) && self.dtype.is_float();
        let mut exceptions = 0;
        for (element, (&got, &wanted)) in output.iter().zip(&self.wanted).enumerate() {
            let got = u128::from(got);
            let wanted = wanted.into();
            let row = element / width;
            let is_same = !self.meaning.keeps_bits() && oracle::same(format, got, wanted);
            if is_same || got.abs_diff(wanted) <= self.slack() {
                continue;
            }
            let bin = match self.meaning.operation.is_per_item() {
                true => self.index[row] as usize,
                false => row,
            };
            let items = self.index.iter().filter(|&&to| to as usize == bin).count();
            if rough && divides && items > 0 && oracle::equal(format, got, wanted, true) {
                exceptions += 1;
            } else {
                return Err(format!(
                    "with Initial::{initial:?}, column {} of bin {bin} got {items} items and holds {}, not {}",
                    element % width,
                    show(format, got),
                    show(format, wanted)
                ));
            }
        }
        Ok(Status::Passed {
            results: output.len(),
            exceptions,
        })
    }

    /// How many units in the last place a result may be off. The engine adds up to 128 `f32`s in
    /// turn, and the oracle adds thousands of `f64`s.
    fn slack(&self) -> u128 {
        match self
            .meaning
            .is_approximate()
            .then(|| fraction_bits(self.output))
        {
            None => 0,
            Some(52) => 1 << 12,
            Some(23) => 256,
            Some(_) => 1,
        }
    }
}

/// Quarters that are uniform, mostly one bin, sorted, and skewed. Every fifth bin gets nothing.
fn indices(items: usize, bins: usize, random: &mut Rng) -> Vec<u32> {
    let bin = |item: usize| match 4 * item / items {
        0 => random.usize(..bins),
        1 if random.u8(..8) > 0 => bins / 3,
        1 => random.usize(..bins),
        2 => 4 * item % items * bins / items,
        _ => random.usize(..bins) * random.usize(..bins) / bins,
    };
    (0..items)
        .map(bin)
        .map(|bin| (bin - usize::from(bin % 5 == 4)) as u32)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::types::TYPES;
    use super::*;
    use omnatomic_scatter::Arg;

    /// Whether the CPU's result is refused in some layout, once `spoil` has changed the question.
    fn is_caught(meaning: Meaning, name: &str, spoil: impl Fn(&mut Problem)) -> bool {
        let value = TYPES.iter().find(|value| value.name == name).unwrap();
        LAYOUTS.into_iter().any(|layout| {
            let [problem, mut spoilt] =
                [(); 2].map(|()| Problem::new(meaning, value, layout, 1 << 10));
            spoil(&mut spoilt);
            let (output, _) = spoilt.run(&mut Scatter::new(), value.index, None).unwrap();
            problem.judge(&output, true).is_err()
        })
    }

    #[test]
    fn lost_items_are_caught_by_every_reduction_and_type() {
        for meaning in Meaning::all() {
            for value in TYPES.iter().filter(|value| meaning.suits(value)) {
                assert!(
                    !is_caught(meaning, value.name, |_| {}),
                    "{meaning:?} of {}",
                    value.name
                );
                let lose_some = |problem: &mut Problem| {
                    if [Reduction::First.into(), Arg::First.into()]
                        .contains(&meaning.without_nan().operation)
                    {
                        // These would not miss the last few.
                        return problem.index[..8].fill(0);
                    }
                    problem.index.truncate(problem.index.len() - 8);
                    problem
                        .values
                        .truncate(problem.index.len() * problem.layout.width);
                    if meaning.operation.is_per_item() {
                        problem.old.truncate(problem.values.len());
                    }
                };
                assert!(
                    is_caught(meaning, value.name, lose_some),
                    "{meaning:?} of {}",
                    value.name
                );
            }
        }
    }

    #[test]
    fn a_near_meaning_is_caught() {
        use Reduction::{First, Last, LogSumExp, Max, Maximum, Mean, Min, Minimum, Std, Sum, Var};
        let meaning = |reduction: Reduction, exact| Meaning {
            operation: reduction.into(),
            exact,
        };
        let plain = |reduction| meaning(reduction, false);
        for (asked, given) in [
            (meaning(Sum, true), plain(Sum)),
            (meaning(Mean, true), plain(Mean)),
            (plain(Var), plain(Std)),
            (plain(LogSumExp), plain(Max)),
            (plain(Min), plain(Minimum)),
            (plain(Maximum), plain(Max)),
            (plain(First), plain(Last)),
            (plain(Reduction::NanSum), plain(Sum)),
            (plain(Reduction::NanMean), plain(Mean)),
            (plain(Reduction::NanVar), plain(Var)),
            (plain(Reduction::NanLast), plain(Last)),
        ] {
            for name in ["f32", "f64"] {
                assert!(
                    is_caught(asked, name, |problem| problem.meaning = given),
                    "{asked:?} of {name}"
                );
            }
        }
    }
}
