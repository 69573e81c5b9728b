//! One result of a call, checked, with its types erased.

use super::call::Indexed;
use super::cell_kernels::CellKernels;
use super::operand::Operand;
use super::queue::Queue;
use super::view::DeviceView;
use crate::dtype::with_storage;
use crate::reduction::{Combine, Dtypes, Filled, Needs, Passes, Position, Recipe, WithRecipe};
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
    /// The type to which they are widened: the output's, unless that holds positions or counts.
    pub(super) wide: Dtype,
    pub(super) dtypes: Dtypes,
    pub(super) is_weighted: bool,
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
        is_weighted: bool,
        options: Options,
    ) -> Result<Self, Error> {
        let dtype = values.dtype();
        let of_values = Passes::of(operation, all, dtype, &options)?;
        let dtypes = Dtypes::of(operation, dtype, output.dtype(), is_weighted, &options)?;
        let wide = match operation {
            Operation::Reduce(_) | Operation::Softmax => output.dtype(),
            Operation::Arg(_) | Operation::Count => dtype,
        };
        let goal = Self {
            passes: Passes::of(operation, all, wide, &options)?,
            dtype,
            wide,
            dtypes,
            is_weighted,
            values: values.operand()?,
            output: output.operand()?,
            options,
            fill: Filled::of(operation, all, output.dtype(), &options)?
                .or_else(|| Filled::implied(of_values, dtype, wide, &options)),
        };
        match options.strategy {
            None | Some(Strategy::Planned) => Ok(goal),
            Some(strategy) if Strategy::GPU.contains(&strategy) => Ok(goal),
            Some(strategy) => Err(Error::Strategy(strategy)),
        }
    }

    /// Whether atomics cannot make it, or are not to.
    pub(super) fn needs_plan(&self, queue: Queue<'_>) -> Result<bool, Error> {
        Ok(match self.passes {
            _ if self.options.strategy == Some(Strategy::Planned) => true,
            Passes::Values(Combine::Variance { .. } | Combine::LogSumExp) | Passes::Softmax => true,
            Passes::Values(Combine::Product) if !self.wide.is_float() => {
                !CellKernels::MULTIPLY_U64.runs_on(queue)?
            }
            Passes::Values(_) | Passes::Positions(_) => self.dtype != self.dtype.real(),
            Passes::Count => false,
        })
    }

    pub(super) fn is_mean(&self) -> bool {
        use Combine::{Exact, FloatMean, IntegerMean};
        matches!(
            self.passes,
            Passes::Values(FloatMean | IntegerMean | Exact { mean: true })
        )
    }

    /// Whether a result may not fit the output.
    pub(super) fn may_overflow(&self) -> bool {
        self.dtypes.made != self.dtypes.out
    }

    /// The scratch that it is allowed.
    pub(super) fn limit(&self) -> usize {
        self.options
            .scratch_for(self.output.len * self.output.element_bytes())
    }

    /// What the output's contents mean.
    pub(super) fn initial(&self) -> Initial {
        self.fill.map_or(self.options.initial, |_| Filled::INITIAL)
    }

    /// What its recipe says of a bin of at most `addends` values.
    pub(super) fn rules(&self, addends: u64) -> Rules {
        let dtype = self.wide;
        let initial = self.initial();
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
    /// Of one slice.
    pub(super) bins: usize,
    pub(super) slices: usize,
}

impl<'a> Request<'a> {
    pub(super) fn new(goal: &'a Goal<'a>, indexed: Indexed<'a>) -> Result<Self, Error> {
        let Indexed { index, bins, .. } = indexed;
        // With nothing to make, the index is still checked, once.
        let slices = if goal.output.len == 0 {
            1
        } else {
            indexed.slices
        };
        if index.len.max(bins).saturating_mul(slices) > MAX_ROWS || goal.options.width > MAX_WIDTH {
            Err(Error::Unsupported(
                "a GPU takes at most 2^32 - 2 items and bins, and 2^30 columns",
            ))
        } else {
            Ok(Self {
                goal,
                index,
                bins,
                slices,
            })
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
