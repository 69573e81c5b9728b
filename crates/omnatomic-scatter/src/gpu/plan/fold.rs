//! The planned kernel for each row of the table of [`Passes`].

use crate::Dtype;
use crate::reduction::{Combine, Passes};
use omnatomic_kernels::scatter::Bits;
use omnatomic_kernels::scatter::planned::{
    self as kernels, BEST_WORDS, EXPONENTIALS, MOMENTS, Run, WIDE_SUM_WORDS,
};
use omnatomic_launch::Entry;

#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub(super) entry: Entry,
    /// The words of one invocation's partial result.
    pub(super) words: u32,
    /// The neighbouring columns that one invocation takes.
    pub(super) lanes: usize,
    /// Some of the constants of [`Run`].
    pub(super) flags: u32,
    pub(super) correction: Bits,
}

impl Fold {
    /// `dtype` is real. `in_fours` says that its rows and heads can be read four columns at a time.
    pub(super) fn of(passes: Passes, dtype: Dtype, in_fours: bool) -> Self {
        use kernels as k;
        let is_wide = dtype.size() == 8;
        let cell_words = 1 + u32::from(is_wide);
        let sized = |narrow, wide| if is_wide { wide } else { narrow };
        let typed = |floats: [Entry; 2], integers: [Entry; 2]| {
            (if dtype.is_float() { floats } else { integers })[usize::from(is_wide)]
        };
        let fold = |entry, words, flags| Self {
            entry,
            words,
            lanes: 1,
            flags,
            correction: Bits::default(),
        };
        let total = |flags| {
            fold(
                typed(
                    [k::total_f32(), k::total_f64()],
                    [k::total_u32(), k::total_u64()],
                ),
                cell_words,
                flags,
            )
        };
        let sum = |flags| match dtype {
            Dtype::F32 if in_fours => Self {
                lanes: 4,
                ..fold(k::sum_rows_by_four(), 4, flags)
            },
            Dtype::F32 => fold(k::sum_rows(), 1, flags),
            _ => total(flags),
        };
        let best = |flags| {
            let flags = flags | flag(dtype == Dtype::Bool, Run::BOOL);
            fold(
                typed(
                    [k::best_f32(), k::best_f64()],
                    [k::best_u32(), k::best_u64()],
                ),
                BEST_WORDS,
                flags,
            )
        };
        let exponentials = |flags| {
            fold(
                sized(k::exponentials_f32(), k::exponentials_f64()),
                EXPONENTIALS * cell_words,
                flags,
            )
        };
        match passes {
            Passes::Values(Combine::Sum) => sum(0),
            Passes::Values(Combine::FloatMean) => sum(Run::MEAN),
            Passes::Values(Combine::Product) => total(Run::PRODUCT),
            Passes::Values(Combine::IntegerMean) => {
                fold(sized(k::mean_u32(), k::mean_u64()), WIDE_SUM_WORDS, 0)
            }
            Passes::Values(Combine::Exact { mean }) => {
                let words = 2 * k::exact_limbs(dtype.encoding()).lanes;
                fold(
                    sized(k::exact_rows_f32(), k::exact_rows_f64()),
                    words,
                    flag(mean, Run::MEAN),
                )
            }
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
