//! One result of a call, checked, with its types erased.

use super::operand::Operand;
use super::view::DeviceView;
use crate::dtype::with_storage;
use crate::reduce::{Asked, Combine, Dtypes, End, Filled, Needs, Passes, Recipe, WithRecipe};
use crate::{Dtype, Error, Initial, Operation, Options, Strategy};
use omnatomic_scatter_kernels::{Bits, Keying};

/// What is to be made of which values, with a plan or without.
pub(super) struct Goal<'a> {
    /// Its [plain](Passes::plain) form. The kernels take `skips_nan` as a flag.
    pub(super) passes: Passes,
    pub(super) skips_nan: bool,
    /// Of the values.
    pub(super) dtype: Dtype,
    /// The type to which they are widened: the output's, unless that holds positions or counts.
    pub(super) wide: Dtype,
    pub(super) dtypes: Dtypes,
    pub(super) is_weighted: bool,
    pub(super) values: Operand<'a>,
    pub(super) output: Operand<'a>,
    pub(super) options: Options,
    /// What the output's contents mean.
    pub(super) initial: Initial,
    /// The bits that are written to an empty bin. `None` keeps what it held.
    pub(super) if_empty: Option<u64>,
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
        let asked = Asked {
            operations: all,
            values: dtype,
            weighted: is_weighted,
            options: &options,
        };
        let out = output.dtype();
        let work = asked.work(operation, out)?;
        let overwrites = options.initial == Initial::Ignore;
        let empty = operation.empty(dtype).filter(|_| overwrites);
        let if_empty = work.fill.or(empty.map(|value| Filled::empty(value, out)));
        let goal = Self {
            passes: work.passes.plain(),
            skips_nan: work.passes != work.passes.plain(),
            dtype,
            wide: if operation.gives_values() { out } else { dtype },
            dtypes: work.dtypes,
            is_weighted,
            values: values.operand()?,
            output: output.operand()?,
            options,
            initial: work.fill.map_or(options.initial, |_| Filled::INITIAL),
            if_empty: if_empty.map(Filled::bits),
        };
        match options.strategy {
            None | Some(Strategy::Planned) => Ok(goal),
            Some(strategy) if Strategy::GPU.contains(&strategy) => Ok(goal),
            Some(strategy) => Err(Error::Strategy(strategy)),
        }
    }

    pub(super) fn is_mean(&self) -> bool {
        use Combine::{Exact, Mean};
        matches!(self.passes, Passes::Values(Mean | Exact { mean: true }))
    }

    /// Whether it looks at the values. If not, it is the same in every column.
    pub(super) fn reads_values(&self) -> bool {
        self.skips_nan || !matches!(self.passes, Passes::Ends(_) | Passes::Count)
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

    /// What its recipe must know of a bin of at most `addends` values.
    pub(super) fn needs(&self, addends: u64) -> Needs {
        let Passes::Values(combine) = self.passes else {
            return Needs::Nothing;
        };
        let ask = AskNeeds(self.initial);
        with_storage!(self.wide, T => combine.with_recipe::<T, _>(self.wide, addends, ask))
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
            Passes::Values(Combine::AtEnd(end)) | Passes::Ends(end) => Keying {
                flip: if end == End::First { u32::MAX } else { 0 },
                nan: 0,
            },
            Passes::Values(_) | Passes::Count | Passes::Softmax => Keying::default(),
            Passes::Numbers(_) | Passes::CountNumbers => unreachable!("a goal's passes are plain"),
        }
    }
}

struct AskNeeds(Initial);

impl<T> WithRecipe<T> for AskNeeds {
    type Output = Needs;

    fn with<R: Recipe>(self, recipe: R) -> Needs {
        recipe.needs(self.0)
    }
}
