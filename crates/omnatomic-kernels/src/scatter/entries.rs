//! The entry points. A Vulkan device must have all that an image uses, so a feature selects each
//! group that needs the same of it.

use super::accumulate::{self, Owner};
use super::bits::Word;
use super::finish::{self, Arithmetic};
use super::operation::{self, Operation};
use super::{Clear, Finish, Pass, Survey, survey, tile_slots};
use omnatomic::order::Relaxed;

macro_rules! accumulators {
    ($($O:ty: $direct:ident if $feature:literal, $tiled:ident if $tile_feature:literal;)*) => {$(
        #[cfg(feature = $feature)]
        kernel! {
            /// Accumulates straight into the cells.
            pub fn $direct<256>(at: Invocation, pass: Pass, index: &[u32], values: &[u32], cells: &[<$O as Operation>::Global], fault: &[Word]) {
                accumulate::direct::<$O>(at, &pass, index, values, cells, fault);
            }
        }

        #[cfg(feature = $tile_feature)]
        kernel! {
            /// Accumulates through a tile in workgroup memory.
            pub fn $tiled<256>(at: Invocation, pass: Pass, index: &[u32], values: &[u32], cells: &[<$O as Operation>::Global], fault: &[Word])
            shared(
                owners: [Owner; tile_slots(size_of::<<$O as Operation>::Value>())],
                tile: [<$O as Operation>::Shared; tile_slots(size_of::<<$O as Operation>::Value>())],
            ) {
                // SAFETY: every invocation gets here.
                unsafe { accumulate::tiled::<$O, _>(at, &pass, index, values, cells, fault, owners, tile) }
            }
        }
    )*};
}

accumulators! {
    operation::Count: count if "scatter-32", count_tiled if "scatter-32";
    operation::AddInteger<u32>: add_u32 if "scatter-32", add_u32_tiled if "scatter-32";
    operation::MultiplyU32: multiply_u32 if "scatter-32", multiply_u32_tiled if "scatter-32";
    operation::GreatestU32: greatest_u32 if "scatter-32", greatest_u32_tiled if "scatter-32";
    operation::AddF32: add_f32 if "scatter-add-f32", add_f32_tiled if "scatter-add-f32";
    operation::MultiplyF32: multiply_f32 if "scatter-32", multiply_f32_tiled if "scatter-32";
    operation::AddInteger<u64>: add_u64 if "scatter-i64", add_u64_tiled if "scatter-tiles-64";
    operation::MultiplyU64: multiply_u64 if "scatter-i64", multiply_u64_tiled if "scatter-tiles-64";
    operation::GreatestU64: greatest_u64 if "scatter-i64", greatest_u64_tiled if "scatter-tiles-64";
    super::exact::Exact: add_exact if "scatter-i64", add_exact_tiled if "scatter-tiles-64";
    operation::AddF64: add_f64 if "scatter-add-f64", add_f64_tiled if "scatter-add-f64-tile";
    operation::MultiplyF64: multiply_f64 if "scatter-f64", multiply_f64_tiled if "scatter-tiles-64";
}

macro_rules! finishers {
    ($($D:ty: $name:ident if $feature:literal;)*) => {$(
        #[cfg(feature = $feature)]
        kernel! {
            /// Turns a window's cells into its results.
            pub fn $name<256>(at: Invocation, params: Finish, cells: &[u32], counts: &[u32], output: &[Word]) {
                finish::window::<$D>(at, &params, cells, counts, output);
            }
        }
    )*};
}

finishers! {
    Arithmetic<u32>: finish_u32 if "scatter-32";
    Arithmetic<f32>: finish_f32 if "scatter-32";
    Arithmetic<u64>: finish_u64 if "scatter-i64";
    Arithmetic<f64>: finish_f64 if "scatter-f64";
    finish::Extreme: finish_extreme if "scatter-32";
    finish::Position: finish_position if "scatter-32";
}

#[cfg(feature = "scatter-add-f32")]
kernel! {
    /// Sums rows of `f32` whose width is a multiple of four.
    pub fn add_f32_vectors<256>(at: Invocation, pass: Pass, index: &[u32], values: &[accumulate::Aligned<[f32; 4]>], cells: &[accumulate::FourSums], fault: &[Word]) {
        accumulate::vectors(at, &pass, index, values, cells, fault);
    }
}

#[cfg(feature = "scatter-32")]
kernel! {
    /// The second pass of argmin and argmax.
    pub fn find_winners<256>(at: Invocation, pass: Pass, index: &[u32], values: &[u32], keys: &[u32], positions: &[Word], fault: &[Word]) {
        accumulate::winners(at, &pass, index, values, keys, positions, fault);
    }

    /// Sets cells to an identity of 32 or 64 bits.
    pub fn clear<256>(at: Invocation, params: Clear, words: &[Word]) {
        let mut n = at.index();
        while n < params.words {
            words[n as usize].store(if n & 1 == 0 { params.even } else { params.odd }, Relaxed);
            n += at.count();
        }
    }

    /// Fills `bins`, a whole number of runs, with a sample of the indices.
    pub fn sample<256>(at: Invocation, params: Survey, index: &[u32], bins: &[Word]) {
        let (mut n, size) = (at.index(), bins.len() as u32);
        while n < size {
            bins[n as usize].store(survey::sampled_bin(&params, index, n, size), Relaxed);
            n += at.count();
        }
    }

    /// Finds the range of exponents in some floats.
    pub fn scan_exponents<256>(at: Invocation, params: Survey, values: &[u32], found: &[Word]) {
        survey::exponents(at, &params, values, found);
    }
}
