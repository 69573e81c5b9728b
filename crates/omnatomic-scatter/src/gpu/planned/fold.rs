//! The planned kernel for each of the [`Passes`].

use crate::Dtype;
use crate::gpu::goal::Goal;
use crate::reduce::{Combine, Passes};
use omnatomic_launch::Entry;
use omnatomic_scatter_kernels::Bits;
use omnatomic_scatter_kernels::planned::{
    self as kernels, BEST_WORDS, EXPONENTIALS, FLOAT_SUM_WORDS, INTEGER_WORDS, MEAN_WORDS, MOMENTS,
    PRODUCT_WORDS, Run,
};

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
        let is_wide = dtype.size() == 8 || is_weighted_variance(goal);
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
            _ if is_wide && goal.is_mean() => fold(k::mean_f64(), MEAN_WORDS, 0),
            _ if is_wide => fold(k::total_f64(), cell_words, 0),
            _ if goal.skips_nan => float_sum,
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
        let best = |flags| match goal.dtypes.read.real() {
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
            Passes::Values(Combine::Product) if dtype.is_float() => {
                fold(sized(k::product_f32(), k::product_f64()), PRODUCT_WORDS, 0)
            }
            Passes::Values(Combine::Product) => integers(Run::PRODUCT),
            Passes::Values(Combine::Sum | Combine::Mean) if adds_floats => sum,
            Passes::Values(Combine::Exact { .. }) if adds_floats => {
                let words = 2 * k::exact_limbs(dtype.encoding()).lanes;
                fold(sized(k::exact_rows_f32(), k::exact_rows_f64()), words, mean)
            }
            Passes::Values(Combine::Sum | Combine::Mean | Combine::Exact { .. }) => integers(mean),
            Passes::Values(Combine::Extreme(_) | Combine::AtEnd(_)) => best(0),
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
            Passes::Ends(_) => fold(k::count_items(), 0, Run::POSITION),
            // Any fold of floats counts them as it goes, and this one costs least.
            Passes::Count if goal.skips_nan => best(Run::COUNTS),
            Passes::Count => fold(k::count_items(), 0, 0),
            Passes::Numbers(_) | Passes::CountNumbers => unreachable!("a goal's passes are plain"),
        }
    }
}

/// The dtype in which a kernel takes the values, and multiplies them by their weights.
pub(super) fn taken_as(goal: &Goal<'_>) -> Dtype {
    let ranks = matches!(
        goal.passes,
        Passes::Values(Combine::Extreme(_) | Combine::AtEnd(_)) | Passes::Positions(_)
    );
    if ranks {
        // For integers with weights, that has 64 bits.
        goal.dtypes.read
    } else if is_weighted_variance(goal) {
        Dtype::F64
    } else {
        goal.passes.products_in(goal.wide)
    }
}

/// The flags of [`Run`] with which NaN is skipped, if it is.
pub(super) fn skipping(goal: &Goal<'_>) -> u32 {
    let needs_a_number = goal.is_mean()
        || goal.passes.is_variance()
        || matches!(goal.passes, Passes::Values(Combine::AtEnd(_)));
    flag(
        goal.skips_nan,
        Run::SKIPS_NAN | flag(needs_a_number, Run::NEEDS_A_NUMBER),
    )
}

/// Rounding its products could lose all of a small spread.
fn is_weighted_variance(goal: &Goal<'_>) -> bool {
    goal.is_weighted && goal.passes.is_variance()
}

pub(super) fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}
