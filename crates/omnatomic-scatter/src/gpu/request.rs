//! One result of a call, checked, with its types erased.

use super::operand::Operand;
use super::view::DeviceView;
use crate::dtype::with_storage;
use crate::reduction::{Combine, Filled, Needs, Passes, Position, Recipe, WithRecipe};
use crate::{Dtype, Error, Initial, Operation, Options, Strategy, Value};
use omnatomic_kernels::scatter::{Bits, IndexRule, Keying};

/// Kernels count in 32 bits, and keep the top number for "none".
const MAX_ROWS: usize = u32::MAX as usize - 1;
const MAX_WIDTH: usize = 1 << 30;

/// What is to be made of which values, with a plan or without.
pub(super) struct Goal<'a> {
    pub(super) passes: Passes,
    /// Of the values.
    pub(super) dtype: Dtype,
    pub(super) values: Operand<'a>,
    pub(super) output: Operand<'a>,
    pub(super) options: Options,
    fill: Option<Filled>,
}

impl<'a> Goal<'a> {
    /// For `operation`, in a call that makes `all`. The options have the width of a row.
    pub(super) fn new(
        operation: Operation,
        all: &[Operation],
        values: &DeviceView<'a>,
        output: &DeviceView<'a>,
        options: Options,
    ) -> Result<Self, Error> {
        let dtype = values.dtype();
        let goal = Self {
            passes: Passes::of(operation, all, dtype, &options)?,
            dtype,
            values: values.operand()?,
            output: output.operand()?,
            options,
            fill: Filled::of(operation, all, output.dtype(), &options)?,
        };
        match options.strategy {
            None | Some(Strategy::Planned) => Ok(goal),
            Some(strategy) if Strategy::GPU.contains(&strategy) => Ok(goal),
            Some(strategy) => Err(Error::Strategy(strategy)),
        }
    }

    /// Whether atomics cannot make it, or are not to.
    pub(super) fn needs_plan(&self) -> bool {
        let has_cells = match self.passes {
            Passes::Values(Combine::Variance { .. } | Combine::LogSumExp)
            | Passes::Count
            | Passes::Softmax => false,
            Passes::Values(_) | Passes::Positions(_) => {
                self.dtype.is_integer() || self.dtype.is_float()
            }
        };
        !has_cells || self.options.strategy == Some(Strategy::Planned)
    }

    /// What the output's contents mean.
    pub(super) fn initial(&self) -> Initial {
        self.fill.map_or(self.options.initial, |_| Filled::INITIAL)
    }

    /// What its recipe says of a bin of at most `addends` values.
    pub(super) fn rules(&self, addends: u64) -> Rules {
        let (dtype, initial) = (self.dtype, self.initial());
        let plain = |if_empty| Rules {
            needs: Needs::Nothing,
            if_empty,
        };
        let rules = match self.passes {
            Passes::Values(combine) => {
                with_storage!(dtype, T => combine.with_recipe::<T, _>(dtype, addends, AskRules(initial)))
            }
            Passes::Positions(ranking) => {
                let position = Position::<u32, u64>::new(ranking, Dtype::U32);
                plain(position.if_empty(initial).map(i64::cast_unsigned))
            }
            Passes::Count => plain((initial == Initial::Ignore).then_some(0)),
            Passes::Softmax => plain(None),
        };
        Rules {
            if_empty: self.fill.map(Filled::bits).or(rules.if_empty),
            ..rules
        }
    }

    /// An element of the output, as a kernel takes it.
    pub(super) fn element(&self, bits: u64) -> Bits {
        Bits::wide(bits << (64 - self.output.encoding.bits))
    }

    pub(super) fn keying(&self) -> Keying {
        match self.passes {
            Passes::Values(Combine::Extreme(ranking)) | Passes::Positions(ranking) => Keying {
                flip: if ranking.least_wins { u32::MAX } else { 0 },
                nan: if ranking.nan_wins { u32::MAX } else { 1 },
            },
            _ => Keying::default(),
        }
    }
}

pub(super) struct Rules {
    pub(super) needs: Needs,
    /// The bits that are written to an empty bin. `None` keeps what it held.
    pub(super) if_empty: Option<u64>,
}

struct AskRules(Initial);

impl<T: Value> WithRecipe<T> for AskRules {
    type Output = Rules;

    fn with<R: Recipe<In = T, Out = T>>(self, recipe: R) -> Rules {
        Rules {
            needs: recipe.needs(self.0),
            if_empty: recipe.if_empty(self.0).map(|value| value.to_word().into()),
        }
    }
}

/// A goal that atomics reach, with its index.
pub(super) struct Request<'a> {
    goal: &'a Goal<'a>,
    pub(super) index: &'a Operand<'a>,
    pub(super) bins: usize,
}

impl<'a> Request<'a> {
    pub(super) fn new(
        goal: &'a Goal<'a>,
        index: &'a Operand<'a>,
        bins: usize,
    ) -> Result<Self, Error> {
        match index.len.max(bins) > MAX_ROWS || goal.options.width > MAX_WIDTH {
            true => Err(Error::Unsupported(
                "a GPU takes at most 2^32 - 2 items and bins, and 2^30 columns",
            )),
            false => Ok(Self { goal, index, bins }),
        }
    }

    pub(super) fn index_rule(&self) -> IndexRule {
        self.index.rule(self.bins, self.options.ignored)
    }
}

impl<'a> std::ops::Deref for Request<'a> {
    type Target = Goal<'a>;

    fn deref(&self) -> &Goal<'a> {
        self.goal
    }
}
