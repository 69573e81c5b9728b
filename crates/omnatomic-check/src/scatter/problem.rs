//! One scatter's input, and the output that it must give.

use fastrand::Rng;
use omnatomic_kernels::conformance::{Format, Kind};
use omnatomic_scatter::{Initial, Options, Reduction};

use super::meaning::Meaning;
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
    pub(super) meaning: Meaning,
    pub(super) index: Vec<u32>,
    pub(super) values: Vec<u64>,
    /// The output before the call.
    pub(super) old: Vec<u64>,
    /// Whether it is a sum or a product of integers, which has 64 bits.
    pub(super) widens: bool,
    wanted: Vec<u64>,
    layout: Layout,
    output: Format,
}

impl Problem {
    pub(super) fn new(meaning: Meaning, format: Format, mut layout: Layout, values: usize) -> Self {
        let random = &mut Rng::with_seed(layout.bins as u64);
        let widens = matches!(meaning, Meaning::Reduce(Reduction::Sum | Reduction::Prod))
            && !matches!(format.kind, Kind::Float(_));
        let result = if widens { I64 } else { format };
        let (output, empty) = match meaning {
            Meaning::Reduce(Reduction::Prod) => (result, oracle::whole(result, 1) as u64),
            Meaning::Arg(_) => (I64, u64::MAX),
            Meaning::Count => (I64, 0),
            Meaning::Reduce(Reduction::LogSumExp) => {
                (format, encode(format, f64::NEG_INFINITY) as u64)
            }
            _ => (result, 0),
        };
        layout.initial = match (meaning, layout.initial) {
            // Positions cannot take part as values.
            (Meaning::Arg(_), Initial::Include) => Initial::Exclude,
            (Meaning::Count | Meaning::Softmax, _) => Initial::Ignore,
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
        let (mut old, mut wanted) = (Vec::new(), Vec::new());
        for element in 0..bins * width {
            let (positions, column) = (&members[element / width], element % width);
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
                if meaning == Meaning::Softmax {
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
        if meaning == Meaning::Softmax {
            (old, wanted) = (values.clone(), shares);
        }
        Self {
            meaning,
            index,
            values,
            old,
            widens,
            wanted,
            layout,
            output,
        }
    }

    /// The bins, and the columns of each.
    pub(super) fn shape(&self) -> [usize; 2] {
        [self.layout.bins, self.layout.width]
    }

    pub(super) fn options(&self) -> Options {
        Options::new()
            .width(self.layout.width)
            .initial(self.layout.initial)
            .exact(matches!(self.meaning, Meaning::Exact(_)))
    }

    /// Every bit must be right, but for a NaN's, an approximate result's last few, and a mean's
    /// where division is `rough`.
    pub(super) fn judge(&self, output: &[u64], rough: bool) -> Result<Status, String> {
        let (format, Layout { width, initial, .. }) = (self.output, self.layout);
        let divides = self.meaning == Meaning::Reduce(Reduction::Mean)
            && matches!(format.kind, Kind::Float(_));
        let mut exceptions = 0;
        for (element, (&got, &wanted)) in output.iter().zip(&self.wanted).enumerate() {
            let (got, wanted, row) = (u128::from(got), wanted.into(), element / width);
            if oracle::same(format, got, wanted) || got.abs_diff(wanted) <= self.slack() {
                continue;
            }
            let bin = match self.meaning {
                Meaning::Softmax => self.index[row] as usize,
                _ => row,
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
    use super::super::engine::{Engine, TYPES};
    use super::super::meaning::MEANINGS;
    use super::*;

    /// Whether the CPU's result is refused in some layout, once `spoil` has changed the question.
    fn is_caught(meaning: Meaning, name: &str, spoil: impl Fn(&mut Problem)) -> bool {
        let value = TYPES.iter().find(|value| value.name == name).unwrap();
        LAYOUTS.into_iter().any(|layout| {
            let [problem, mut spoilt] =
                [(); 2].map(|()| Problem::new(meaning, value.format, layout, 1 << 10));
            spoil(&mut spoilt);
            let (output, _) =
                (value.run)(&mut Engine::Cpu(Default::default()), &spoilt, None).unwrap();
            problem.judge(&output, true).is_err()
        })
    }

    #[test]
    fn lost_items_are_caught_by_every_reduction_and_type() {
        for (_, meaning) in MEANINGS {
            for value in TYPES {
                if (matches!(meaning, Meaning::Exact(_)) || meaning.is_approximate())
                    && !matches!(value.format.kind, Kind::Float(_))
                {
                    continue;
                }
                assert!(
                    !is_caught(meaning, value.name, |_| {}),
                    "{meaning:?} of {}",
                    value.name
                );
                let lose_the_last = |problem: &mut Problem| {
                    problem.index.truncate(problem.index.len() - 8);
                    problem
                        .values
                        .truncate(problem.index.len() * problem.layout.width);
                    if meaning == Meaning::Softmax {
                        problem.old.truncate(problem.values.len());
                    }
                };
                assert!(
                    is_caught(meaning, value.name, lose_the_last),
                    "{meaning:?} of {}",
                    value.name
                );
            }
        }
    }

    #[test]
    fn a_near_meaning_is_caught() {
        use Meaning::{Exact, Reduce};
        for (asked, given) in [
            (Exact(Reduction::Sum), Reduce(Reduction::Sum)),
            (Exact(Reduction::Mean), Reduce(Reduction::Mean)),
            (Reduce(Reduction::Var), Reduce(Reduction::Std)),
            (Reduce(Reduction::LogSumExp), Reduce(Reduction::Max)),
            (Reduce(Reduction::Min), Reduce(Reduction::Minimum)),
            (Reduce(Reduction::Maximum), Reduce(Reduction::Max)),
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
