//! Which kernels make each reduction.

use super::pace::Update;
use crate::reduction::{self, Extreme, Needs, Recipe};
use crate::{Dtype, Initial, Value};
use omnatomic_kernels::scatter::{self as kernels, Finish, Limbs, Ranking};
use omnatomic_launch::Entry;

/// The kernels that apply one operation to cells.
#[derive(Clone, Copy)]
pub(super) struct Accumulator {
    pub(super) direct: Entry,
    pub(super) tiled: Entry,
    /// The 32-bit words in a cell.
    pub(super) words: usize,
    /// The bits with which each cell starts.
    pub(super) start: u64,
    pub(super) update: Update,
}

impl Accumulator {
    pub(super) const COUNT: Self = Self::new(kernels::count(), kernels::count_tiled(), 1, 0);
    pub(super) const EXACT: Self =
        Self::new(kernels::add_exact(), kernels::add_exact_tiled(), 2, 0);

    pub(super) const ADD_U32: Self = Self::new(kernels::add_u32(), kernels::add_u32_tiled(), 1, 0);
    pub(super) const ADD_U64: Self = Self::new(kernels::add_u64(), kernels::add_u64_tiled(), 2, 0);

    const fn new(direct: Entry, tiled: Entry, words: usize, start: u64) -> Self {
        Self {
            direct,
            tiled,
            words,
            start,
            update: Update::Instruction,
        }
    }
}

/// What the finishing kernel reads beside the cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Nothing,
    /// The items in each bin.
    Counts,
    /// The first position at which each element's winning key occurs.
    Winners,
}

impl From<Needs> for Tally {
    fn from(needs: Needs) -> Self {
        if needs == Needs::Nothing {
            Self::Nothing
        } else {
            Self::Counts
        }
    }
}

/// How a window's cells are filled.
pub(super) struct Gather {
    pub(super) accumulator: Accumulator,
    pub(super) tally: Tally,
    pub(super) ranking: Ranking,
    pub(super) limbs: Limbs,
    /// Whether it is a sum of `f32`s, which can be added four at a time.
    pub(super) vectors: bool,
}

impl Gather {
    pub(super) fn new(accumulator: Accumulator, tally: Tally) -> Self {
        let limbs = Limbs {
            lanes: 1,
            touched: 1,
            ..Limbs::default()
        };
        Self {
            accumulator,
            tally,
            ranking: Ranking::default(),
            limbs,
            vectors: false,
        }
    }

    /// The 32-bit words that the cells of one output element take.
    pub(super) fn words(&self) -> usize {
        self.accumulator.words * self.limbs.lanes as usize
    }
}

/// A reduction that runs wholly on the device.
pub(super) struct Method {
    pub(super) gather: Gather,
    /// The finishing kernel and its `reduction`; `None` where the output itself can be the cells.
    pub(super) finish: Option<(Entry, u32)>,
}

impl Method {
    pub(super) fn extreme<T: Value>(ranking: reduction::Ranking, initial: Initial) -> Self {
        let needs = Extreme::<T>::new(ranking, Dtype::of::<T>()).needs(initial);
        Self {
            gather: greatest::<T>(ranking, needs.into()),
            finish: Some((kernels::finish_extreme(), 0)),
        }
    }

    /// A sum, product or float mean. `code` is the finishing kernel's name for the recipe.
    pub(super) fn arithmetic<T: Value>(
        code: u32,
        recipe: impl Recipe<In = T>,
        initial: Initial,
    ) -> Self {
        let (needs, float) = (recipe.needs(initial), Dtype::of::<T>().is_float());
        let words = size_of::<T::Wide>() / 4;
        let (add, multiply, one, finish) = match (float, words) {
            (true, 1) => (
                [kernels::add_f32(), kernels::add_f32_tiled()],
                [kernels::multiply_f32(), kernels::multiply_f32_tiled()],
                1f32.to_bits().into(),
                kernels::finish_f32(),
            ),
            (true, _) => (
                [kernels::add_f64(), kernels::add_f64_tiled()],
                [kernels::multiply_f64(), kernels::multiply_f64_tiled()],
                1f64.to_bits(),
                kernels::finish_f64(),
            ),
            (false, 1) => (
                [kernels::add_u32(), kernels::add_u32_tiled()],
                [kernels::multiply_u32(), kernels::multiply_u32_tiled()],
                1,
                kernels::finish_u32(),
            ),
            (false, _) => (
                [kernels::add_u64(), kernels::add_u64_tiled()],
                [kernels::multiply_u64(), kernels::multiply_u64_tiled()],
                1,
                kernels::finish_u64(),
            ),
        };
        // A float sum starts from +0, unless an initial value is to be added: only -0 leaves a -0 as it is.
        let zero = u64::from(float && initial == Initial::Include) << (32 * words - 1);
        let ([direct, tiled], start) = if code == Finish::PRODUCT {
            (multiply, one)
        } else {
            (add, zero)
        };
        let mut gather = Gather::new(Accumulator::new(direct, tiled, words, start), needs.into());
        gather.accumulator.update = match (code, float, words) {
            (Finish::PRODUCT, ..) => Update::Loop,
            (_, true, 1) => Update::LoopWithout("shaderBufferFloat32AtomicAdd"),
            (_, true, _) => Update::LoopWithout("shaderBufferFloat64AtomicAdd"),
            _ => Update::Instruction,
        };
        gather.vectors = float && T::BITS == 32 && code != Finish::PRODUCT;
        let in_place = code == Finish::SUM && needs == Needs::Nothing && T::BITS >= 32;
        Self {
            gather,
            finish: (!in_place).then_some((finish, code)),
        }
    }

    /// Two passes, the best key and then its first position, so that no cell is wider than a value.
    pub(super) fn arg<T: Value>(ranking: reduction::Ranking) -> Self {
        Self {
            gather: greatest::<T>(ranking, Tally::Winners),
            finish: Some((kernels::finish_position(), 0)),
        }
    }
}

fn greatest<T: Value>(ranking: reduction::Ranking, tally: Tally) -> Gather {
    let accumulator = match T::BITS {
        64 => Accumulator::new(kernels::greatest_u64(), kernels::greatest_u64_tiled(), 2, 0),
        _ => Accumulator::new(kernels::greatest_u32(), kernels::greatest_u32_tiled(), 1, 0),
    };
    Gather {
        ranking: Ranking {
            flip: if ranking.least_wins { u32::MAX } else { 0 },
            nan: if ranking.nan_wins { u32::MAX } else { 1 },
        },
        ..Gather::new(accumulator, tally)
    }
}
