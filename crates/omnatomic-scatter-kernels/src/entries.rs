//! The entry points. A Vulkan device must have all that an image uses, so those that need the same of
//! it make one part.

use super::fours::{Four, FourHalves};
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
use super::items::{self, FourWide, TileCell};
use super::mean::SplitSum;
use super::memory::{Input, Output, Word};
use super::operation::{self, CellOp};
use super::params::{Clear, Finish, Pass, Scan, Survey, record, tile_slots};
use super::product::Product;
use super::tile::{SharedWord, Slot};
#[cfg(not(without = "scatter-vectors"))]
use super::vectors::AddVectors;
use super::{accumulate, finish, survey, words};
use omnatomic::order::Relaxed;

macro_rules! accumulators {
    ($($O:ty: $name:ident if $part:literal $(, else $direct:ident if $direct_part:literal)?;)*) => {$(
        #[cfg(not(without = $part))]
        kernel! {
            /// Accumulates by any strategy.
            pub fn $name<256>(at: Invocation, pass: Pass, index: &[Input], values: &[<$O as CellOp>::Input], cells: &[<$O as CellOp>::Global], record: &[Word], header: &[u32])
            shared(tile: [Slot<<$O as CellOp>::Shared>; tile_slots(size_of::<<$O as CellOp>::Value>())]) {
                // SAFETY: every invocation gets here.
                unsafe { accumulate::segment::<$O>(at, &pass, index, values, cells, record, header, tile) }
            }
        }

        $(#[cfg(all(not(without = $direct_part), not(target_arch = "nvptx64")))]
        kernel! {
            /// Accumulates on a device that has 64-bit atomics in buffers only.
            pub fn $direct<256>(at: Invocation, pass: Pass, index: &[Input], values: &[Input], cells: &[<$O as CellOp>::Global], record: &[Word], header: &[u32]) {
                // SAFETY: every invocation gets here.
                unsafe { accumulate::segment::<$O>(at, &pass, index, values, cells, record, header, &super::tile::NoTile) }
            }
        })?
    )*};
}

accumulators! {
    operation::Count: count if "scatter-common";
    operation::GreatestU32: greatest_u32 if "scatter-32";
    Product<f32, 3>: multiply_f32 if "scatter-product-f32";
    words::AddWords<false>: add_words if "scatter-32";
    words::FindScales: find_scales if "scatter-fixed-point";
    words::AddWords<true>: add_fixed_point if "scatter-fixed-point";
    operation::AddF64: add_f64 if "scatter-add-f64";
    SplitSum: add_f64_apart if "scatter-mean-f64";
    AddVectors<Four<f32>>: add_f32_vectors if "scatter-vectors";
    AddVectors<FourHalves<10>>: add_f16_vectors if "scatter-vectors";
    AddVectors<FourHalves<7>>: add_bf16_vectors if "scatter-vectors";
    operation::AddU64: add_u64_tiled if "scatter-tiles-64", else add_u64 if "scatter-i64";
    operation::MultiplyU64: multiply_u64_tiled if "scatter-tiles-64", else multiply_u64 if "scatter-i64";
    operation::MultiplyNarrow: multiply_narrow_tiled if "scatter-tiles-64", else multiply_narrow if "scatter-i64";
    operation::GreatestU64: greatest_u64_tiled if "scatter-tiles-64", else greatest_u64 if "scatter-i64";
    super::exact::Exact: add_exact_tiled if "scatter-tiles-64", else add_exact if "scatter-i64";
    Product<f64, 4>: multiply_f64_tiled if "scatter-tiles-64", else multiply_f64 if "scatter-f64";
}

#[cfg(target_arch = "nvptx64")]
use super::params::WHOLE_TILE_PTX as WHOLE_TILE;
#[cfg(not(target_arch = "nvptx64"))]
use super::params::WHOLE_TILE_SPIRV as WHOLE_TILE;

macro_rules! item_sums {
    ($($I:ty, $V:ty: $name:ident, $in_tile:ident;)*) => {$(
        #[cfg(not(without = "scatter-items"))]
        kernel! {
            /// Sums one value an item. `fours` is the index again.
            pub fn $name<256>(at: Invocation, pass: Pass, index: &[Input], values: &[$V], cells: &[items::Sum], record: &[Word], header: &[u32], fours: &[$I])
            shared(tile: [Slot<TileCell>; tile_slots(8)]) {
                // SAFETY: every invocation gets here.
                unsafe { items::sum(at, &pass, index, values, cells, record, header, fours, tile) }
            }
        }

        #[cfg(not(without = "scatter-whole-tile"))]
        kernel! {
            /// The same, with the whole output in workgroup memory.
            pub fn $in_tile<256>(at: Invocation, pass: Pass, index: &[Input], values: &[$V], cells: &[items::Sum], record: &[Word], header: &[u32], fours: &[$I])
            shared(tile: [TileCell; WHOLE_TILE]) {
                // SAFETY: every invocation gets here.
                unsafe { items::sum(at, &pass, index, values, cells, record, header, fours, tile) }
            }
        }
    )*};
}

item_sums! {
    Four<u32>, Four<f32>: sum_f32_i32, sum_f32_i32_in_tile;
    FourWide, Four<f32>: sum_f32_i64, sum_f32_i64_in_tile;
    Four<u32>, FourHalves<10>: sum_f16_i32, sum_f16_i32_in_tile;
    FourWide, FourHalves<10>: sum_f16_i64, sum_f16_i64_in_tile;
    Four<u32>, FourHalves<7>: sum_bf16_i32, sum_bf16_i32_in_tile;
    FourWide, FourHalves<7>: sum_bf16_i64, sum_bf16_i64_in_tile;
}

macro_rules! finishers {
    ($($D:ty: $name:ident if $part:literal;)*) => {$(
        #[cfg(not(without = $part))]
        kernel! {
            /// Turns a window's cells into its results.
            pub fn $name<256>(at: Invocation, params: Finish, cells: &[u32], counts: &[u32], output: &[Output], record: &[Word], header: &[u32]) {
                finish::window::<$D>(at, &params, cells, counts, output, record, header);
            }
        }
    )*};
}

finishers! {
    finish::DoubleSum: finish_sum if "scatter-finish-sum";
    SplitSum: finish_mean_f64 if "scatter-mean-f64";
    finish::FixedPoint: finish_fixed_point if "scatter-fixed-point";
    finish::Integers: finish_integers if "scatter-32";
    finish::Counted: finish_count if "scatter-common";
    Product<f32, 3>: finish_product_f32 if "scatter-product-f32";
    Product<f64, 4>: finish_product_f64 if "scatter-f64";
    super::exact::Exact: finish_exact if "scatter-i64";
    finish::Extreme: finish_extreme if "scatter-32";
    finish::Position: finish_position if "scatter-32";
}

#[cfg(not(without = "scatter-i64"))]
kernel! {
    /// Zeroes the cells that one round of an exact sum takes.
    pub fn clear_limbs<256>(at: Invocation, params: Finish, words: &[Word], header: &[u32]) {
        super::exact::clear(at, &params, words, header);
    }
}

#[cfg(not(without = "scatter-32"))]
kernel! {
    /// The second pass of argmin and argmax, and of first and last.
    pub fn find_winners<256>(at: Invocation, pass: Pass, index: &[Input], values: &[Input], found: &[Word], record: &[Word], keys: &[u32]) {
        accumulate::winners(at, &pass, index, values, found, record, keys);
    }
}

#[cfg(not(without = "scatter-common"))]
kernel! {
    /// Stops the device if an error is on record. On Vulkan a panic does nothing.
    pub fn trap_on_error<1>(_at: Invocation, _unused: u32, record: &[u32]) {
        // Testing the length leaves one trap. LLVM 22 fails on several here, for RDNA 3.
        if record.len() >= record::WORDS {
            assert!(record[record::TAKEN] | record[record::OVERFLOW] == 0);
        }
    }

    /// Sets cells to an identity of 32 or 64 bits.
    pub fn clear<256>(at: Invocation, params: Clear, words: &[Word]) {
        let mut n = at.index();
        while n < params.words {
            words[n as usize].store(if n & 1 == 0 && n >= params.leading { params.even } else { params.odd }, Relaxed);
            n += at.count();
        }
    }
}

#[cfg(not(without = "scatter-survey"))]
kernel! {
    /// Chooses a strategy, in one workgroup.
    pub fn choose_strategy<256>(at: Invocation, params: Survey, index: &[Input], header: &[Word], record: &[Word])
    shared(bins: [SharedWord; survey::SLOTS], tallies: [SharedWord; survey::SLOTS], totals: [SharedWord; survey::TOTALS]) {
        if at.group == 0 {
            // SAFETY: every invocation of this workgroup gets here.
            unsafe { survey::choose(at, &params, index, header, record, bins, tallies, totals) }
        }
    }
}

#[cfg(not(without = "scatter-32"))]
kernel! {
    /// Finds the range of exponents in some floats.
    pub fn scan_exponents<256>(at: Invocation, params: Scan, values: &[Input], header: &[Word]) {
        survey::exponents(at, &params, values, header);
    }
}
