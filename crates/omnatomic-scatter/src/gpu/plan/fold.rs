//! The planned kernel for each row of the table of [`Passes`].

use crate::Dtype;
use crate::gpu::request::Goal;
use crate::reduction::{Combine, Passes};
use omnatomic_kernels::scatter::Bits;
use omnatomic_kernels::scatter::planned::{
    self as kernels, BEST_WORDS, EXPONENTIALS, FLOAT_SUM_WORDS, INTEGER_WORDS, MOMENTS, Run,
};
use omnatomic_launch::Entry;

#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub(super) entry: Entry,
    /// What merges partial results, one column at a time.
    pub(super) merger: Entry,
    /// The words of one invocation's partial result.
    pub(super) words: u32,
    /// The neighbouring columns that one invocation takes.
    pub(super) lanes: usize,
    /// Some of the constants of [`Run`].
    pub(super) flags: u32,
    pub(super) correction: Bits,
}

impl Fold {
    /// `in_fours` says that the goal's rows and heads can be read four columns at a time.
    pub(super) fn of(goal: &Goal<'_>, in_fours: bool) -> Self {
        use kernels as k;
        let dtype = goal.wide.real();
        let given = goal.dtype.real();
        // Integers are summed as they are, unless their products with weights are floats.
        let adds_floats = given.is_float() || goal.is_weighted && dtype.is_float();
        let is_wide = dtype.size() == 8;
        let cell_words = 1 + u32::from(is_wide);
        let sized = |narrow, wide| if is_wide { wide } else { narrow };
        let fold = |entry, words, flags| Self {
            entry,
            merger: entry,
            words,
            lanes: 1,
            flags,
            correction: Bits::default(),
        };
        let mean = flag(goal.is_mean(), Run::MEAN);
        let integers = |flags| fold(k::total_integers(), INTEGER_WORDS, flags);
        let float_sum = fold(k::sum_floats(), FLOAT_SUM_WORDS, mean);
        let sum = match given {
            _ if is_wide => fold(k::total_f64(), cell_words, mean),
            Dtype::F32 if in_fours => Self {
                entry: k::sum_rows_by_four(),
                words: 4 * FLOAT_SUM_WORDS,
                lanes: 4,
                ..float_sum
            },
            Dtype::F32 => Self {
                entry: k::sum_rows(),
                ..float_sum
            },
            _ => float_sum,
        };
        let best = |flags| match goal.dtypes.read {
            Dtype::F64 => fold(k::best_f64(), BEST_WORDS, flags),
            _ => fold(k::best(), BEST_WORDS, flags),
        };
        let exponentials = |flags| {
            fold(
                sized(k::exponentials_f32(), k::exponentials_f64()),
                EXPONENTIALS * cell_words,
                flags,
            )
        };
        match goal.passes {
            Passes::Values(Combine::Product) if dtype.is_float() => fold(
                sized(k::total_f32(), k::total_f64()),
                cell_words,
                Run::PRODUCT,
            ),
            Passes::Values(Combine::Product) => integers(Run::PRODUCT),
            Passes::Values(Combine::Sum | Combine::FloatMean) if adds_floats => sum,
            Passes::Values(Combine::Exact { .. }) if adds_floats => {
                let words = 2 * k::exact_limbs(dtype.encoding()).lanes;
                fold(sized(k::exact_rows_f32(), k::exact_rows_f64()), words, mean)
            }
            Passes::Values(
                Combine::Sum | Combine::FloatMean | Combine::IntegerMean | Combine::Exact { .. },
            ) => integers(mean),
            Passes::Values(Combine::Extreme(_)) => best(0),
            Passes::Positions(_) => best(Run::POSITION),
            Passes::Values(Combine::Variance { root, correction }) => Self {
                correction: Bits::wide(match is_wide {
                    true => correction.to_bits(),
                    false => u64::from((correction as f32).to_bits()) << 32,
                }),
                ..fold(
                    sized(k::moments_f32(), k::moments_f64()),
                    MOMENTS * cell_words,
                    flag(root, Run::ROOT),
                )
            },
            Passes::Values(Combine::LogSumExp) => exponentials(0),
            Passes::Softmax => exponentials(Run::NORMALIZER),
            Passes::Count => fold(k::count_items(), 0, 0),
        }
    }
}

pub(super) fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}
