//! The entry points. A Vulkan device must have all that an image uses, so those that need the same of
//! it make one part.

use super::rows::{self, Fours};
use super::{
    Digit, Dot, Level, Narrow, Permute, Run, Size, Spread, build, dot, fold, run, softmax, sort,
};
use crate::finish::note_overflow;
use crate::mean::SplitSum;
use crate::memory::{Input, Output, Word};
use crate::record;
use crate::scaled::Scaled;
use omnatomic::order::Relaxed;

macro_rules! reductions {
    ($($F:ty: $name:ident if $part:literal;)*) => {$(
        #[cfg(not(without = $part))]
        kernel! {
            /// Folds segments or merges partial results, and finishes the bins that are then whole.
            pub fn $name<128>(at: Invocation, params: Run, offsets: &[u32], bins: &[u32], order: &[u32], rows: &[u32], values: &[Input], weights: &[Input], partials: &[Word], output: &[Output]) {
                run::reduce::<$F>(at, &params, offsets, bins, order, rows, values, weights, partials, output);
            }
        }
    )*};
}

reductions! {
    fold::FloatSum: sum_floats if "planned-sums";
    fold::Integers: total_integers if "planned-32";
    fold::DoubleSum: total_f64 if "planned-f64";
    SplitSum: mean_f64 if "planned-f64";
    Scaled<f32>: product_f32 if "planned-32";
    Scaled<f64>: product_f64 if "planned-f64";
    fold::Best<f32>: best if "planned-32";
    fold::Best<f64>: best_f64 if "planned-f64";
    fold::Moments<f32>: moments_f32 if "planned-32";
    fold::Moments<f64>: moments_f64 if "planned-f64";
    fold::Exponentials<f32>: exponentials_f32 if "planned-32";
    fold::Exponentials<f64>: exponentials_f64 if "planned-f64";
    fold::Exact<f32, 11>: exact_rows_f32 if "planned-i64";
    fold::Exact<f64, 70>: exact_rows_f64 if "planned-f64";
}

macro_rules! by_item {
    ($($T:ty: $softmax:ident, $dot:ident if $part:literal;)*) => {$(
        #[cfg(not(without = $part))]
        kernel! {
            /// A softmax's second pass.
            pub fn $softmax<128>(at: Invocation, params: Run, bins: &[u32], order: &[u32], rows: &[u32], values: &[Input], weights: &[Input], normalizers: &[Word], output: &[Output], partials: &[Word]) {
                softmax::normalize::<$T>(at, &params, bins, order, rows, values, weights, normalizers, output, partials);
            }

            /// The dot product of each item's two rows.
            pub fn $dot<128>(at: Invocation, params: Dot, bins: &[u32], order: &[u32], rows: &[u32], by_bin: &[Input], by_row: &[Input], output: &[Output]) {
                dot::any::<$T>(at, &params, bins, order, rows, by_bin, by_row, output);
            }
        }
    )*};
}

by_item! {
    f32: softmax_f32, dot_f32 if "planned-32";
    f64: softmax_f64, dot_f64 if "planned-f64";
}

macro_rules! sums {
    ($($L:ty: $name:ident;)*) => {$(
        #[cfg(not(without = "planned-sums"))]
        kernel! {
            /// Folds segments, for sums and means of `f32`. It trusts the plan and the lengths.
            pub fn $name<128>(at: Invocation, params: Run, offsets: &[u32], bins: &[u32], order: &[u32], rows: &[u32], values: &[$L], weights: &[f32], partials: &[Word], output: &[Word]) {
                // SAFETY: the launch's promise.
                unsafe { rows::sum(at, &params, offsets, bins, order, rows, values, weights, partials, output) }
            }
        }
    )*};
}

sums! {
    f32: sum_rows;
    Fours: sum_rows_by_four;
}

#[cfg(not(without = "planned-sums"))]
kernel! {
    /// As [`dot_f32`], four columns at a time. It trusts the plan and the lengths.
    pub fn dot_by_four<128>(at: Invocation, params: Dot, bins: &[u32], order: &[u32], rows: &[u32], by_bin: &[Fours], by_row: &[Fours], output: &[Output]) {
        // SAFETY: the launch's promise.
        unsafe { dot::fours(at, &params, bins, order, rows, by_bin, by_row, output) }
    }

    /// Writes in every column each bin's count, or the position of its first or last item.
    pub fn count_items<128>(at: Invocation, params: Run, offsets: &[u32], order: &[u32], partials: &[Word], output: &[Output]) {
        run::count(at, &params, offsets, order, partials, output);
    }

    /// Puts on record what the word at `overflow` says.
    pub fn record_overflow<1>(_at: Invocation, overflow: u32, partials: &[u32], record: &[Word]) {
        // One test stands for every subscript: LLVM 22 fails on this kernel's several traps for RDNA 3.
        let is_within = (overflow as usize) < partials.len() && record.len() >= record::WORDS;
        if is_within && partials[overflow as usize] != 0 {
            note_overflow(partials[overflow as usize], record);
        }
    }

    /// Copies indices to `u32`s, and finds the first bad one.
    pub fn narrow_indices<128>(at: Invocation, params: Narrow, given: &[Input], bins: &[u32], narrowed: &[Word], record: &[Word]) {
        build::narrow(at, &params, given, bins, narrowed, record);
    }

    /// Broadcasts an index against the values, and finds the first bad one.
    pub fn spread_index<128>(at: Invocation, params: Spread, given: &[Input], flat: &[Word], record: &[Word]) {
        build::spread(at, &params, given, flat, record);
    }

    /// Gives each slot the item of its own number.
    pub fn number_slots<128>(at: Invocation, size: Size, order: &[Word]) {
        build::number(at, size, order);
    }

    /// Counts each run's digits, onto zeros.
    pub fn count_digits<128>(at: Invocation, pass: Digit, bins: &[u32], order: &[u32], counters: &[Word]) {
        sort::count(at, &pass, bins, order, counters, |_, _| {});
    }

    /// Moves each item to the place that its counter names.
    pub fn place_digits<128>(at: Invocation, pass: Digit, bins: &[u32], order: &[u32], counters: &[Word], sorted: &[Word]) {
        sort::count(at, &pass, bins, order, counters, |item, slot| sorted[slot as usize].store(item, Relaxed));
    }

    /// The way up a prefix sum.
    pub fn scan_runs<128>(at: Invocation, level: Level, counters: &[Word]) {
        sort::scan_runs(at, &level, counters);
    }

    /// The way down a prefix sum.
    pub fn join_runs<128>(at: Invocation, level: Level, counters: &[Word]) {
        sort::join_runs(at, &level, counters);
    }

    /// Finds where each bin starts among the sorted items.
    pub fn find_offsets<128>(at: Invocation, size: Size, bins: &[u32], order: &[u32], offsets: &[Word]) {
        build::offsets(at, size, bins, order, offsets);
    }

    /// Names each item's bin by its first slot.
    pub fn rename_bins<128>(at: Invocation, size: Size, bins: &[u32], order: &[u32], renamed: &[Word]) {
        build::rename(at, size, bins, order, renamed);
    }

    /// Finds each item's bin from the offsets.
    pub fn find_bins<128>(at: Invocation, size: Size, offsets: &[u32], bins: &[Word]) {
        build::bins(at, size, offsets, bins);
    }

    /// Checks that the offsets are in order, and finds the longest bin.
    pub fn measure_bins<128>(at: Invocation, size: Size, offsets: &[u32], record: &[Word]) {
        build::measure(at, size, offsets, record);
    }

    /// Moves rows between the items' order and the slots'.
    pub fn permute_rows<128>(at: Invocation, params: Permute, order: &[u32], from: &[Input], to: &[Output]) {
        build::permute(at, &params, order, from, to);
    }

    /// Swaps each item's bin and source.
    pub fn swap_ends<128>(at: Invocation, size: Size, bins: &[u32], order: &[u32], rows: &[u32], index: &[Word], sources: &[Word]) {
        build::transpose(at, size, bins, order, rows, index, sources);
    }
}
