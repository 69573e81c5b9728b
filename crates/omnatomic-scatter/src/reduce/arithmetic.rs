//! Sums and means of floats, which accumulate in `f64`.

use super::monoid::Add;
use super::recipe::{Needs, Recipe};
use crate::Initial;
use crate::value::Value;
use std::marker::PhantomData;

/// The most values that an engine may add up in `f32`. Each addition loses at most 2^-24 × Σ|x|,
/// which comes to 0.77 × 10^-5 of it. The rest of the promised 10^-5 is for merging such sums.
pub(crate) const MOST_IN_F32: usize = 128;

/// Whether [`MOST_IN_F32`] values like these could make an `f32` overflow, whatever it starts from.
#[inline(always)]
pub(crate) fn too_large_for_f32(values: &[f32]) -> bool {
    const LEAST: f32 = (1u128 << 95) as f32;
    values
        .iter()
        .fold(false, |any, value| any | (value.abs() > LEAST))
}

/// The parts of a recipe whose cell is the value as an `f64`.
macro_rules! in_f64 {
    () => {
        type In = T;
        type Out = T;
        type Op = Add<f64>;
        const WIDEST: bool = true;

        fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [f64]> {
            (T::BITS == 64).then(|| bytemuck::cast_slice(values))
        }

        fn as_singles<'a>(&self, values: &'a [T]) -> Option<&'a [f32]> {
            (T::BITS == 32).then(|| bytemuck::cast_slice(values))
        }

        #[inline(always)]
        fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [f64]) {
            T::as_doubles(values, cells);
        }
    };
}

/// A sum with no initial value starts from +0, as a loop over a zeroed output does.
#[inline(always)]
fn total<T: Value>(cell: f64, own: Option<T>) -> f64 {
    own.map_or(0.0, T::as_double) + cell
}

/// What a sum or product must know: its empty result is its identity, so only whether to write.
pub(super) fn needs_with_identity(initial: Initial) -> Needs {
    match initial {
        Initial::Exclude => Needs::Presence,
        Initial::Ignore | Initial::Include => Needs::Nothing,
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum<T>(PhantomData<T>);

impl<T: Value> Recipe for Sum<T> {
    in_f64!();

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    #[inline(always)]
    fn decode(&self, cells: &[f64], own: Option<T>, _: u64) -> Option<T> {
        Some(T::from_double(total(cells[0], own)))
    }

    #[inline(always)]
    fn decode_all(&self, cells: &[f64], out: &mut [T]) -> bool {
        for (out, &cell) in out.iter_mut().zip(cells) {
            *out = T::from_double(total::<T>(cell, None));
        }
        true
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mean<T>(PhantomData<T>);

impl<T: Value> Recipe for Mean<T> {
    in_f64!();

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn decode(&self, cells: &[f64], own: Option<T>, count: u64) -> Option<T> {
        Some(T::from_double(total(cells[0], own) / count as f64))
    }
}

/// A mean of `f64` whose sum cannot overflow, for where [`Mean`]'s might.
///
/// The first cell adds the ordinary values, and the second the [large](Self::is_large) ones, scaled
/// down. With none of those, the result is that of [`Mean`].
#[derive(Clone, Copy)]
pub(crate) struct SplitMean;

impl SplitMean {
    /// 2^900. Any number of values up to this add to less than half the last bit of `f64::MAX`.
    const MOST_ORDINARY: f64 = f64::from_bits((1023 + 900) << 52);
    const SCALE: f64 = (1u128 << 64) as f64;

    /// Whether a finite value goes to the second cell.
    #[inline(always)]
    pub(crate) fn is_large(value: f64) -> bool {
        (value.abs() > Self::MOST_ORDINARY) & value.is_finite()
    }

    /// Whether a plain sum is known not to have overflowed, and can take any initial value.
    #[inline(always)]
    pub(crate) fn is_ordinary(sum: f64) -> bool {
        sum.abs() <= Self::MOST_ORDINARY
    }

    /// The cells of a plain sum of values that are not large.
    #[inline(always)]
    pub(crate) const fn cells(sum: f64) -> [f64; 2] {
        [sum, -0.0]
    }

    #[inline(always)]
    pub(crate) fn add([ordinary, large]: [f64; 2], value: f64) -> [f64; 2] {
        match Self::is_large(value) {
            true => [ordinary, large + value / Self::SCALE],
            false => [ordinary + value, large],
        }
    }

    #[inline(always)]
    pub(crate) fn mean([ordinary, large]: [f64; 2], count: u64) -> f64 {
        if large == 0.0 || !ordinary.is_finite() {
            return ordinary / count as f64;
        }
        let scaled = (large + ordinary / Self::SCALE) / count as f64;
        // Only rounding can take a mean of finite values out of range.
        (scaled * Self::SCALE).clamp(f64::MIN, f64::MAX)
    }
}

impl Recipe for SplitMean {
    type In = f64;
    type Out = f64;
    type Op = Add<f64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        2
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn encode(&self, values: &[f64], _: impl Fn(usize) -> usize, cells: &mut [f64]) {
        for (cells, &value) in cells.as_chunks_mut().0.iter_mut().zip(values) {
            *cells = Self::add(Self::cells(-0.0), value);
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[f64], own: Option<f64>, count: u64) -> Option<f64> {
        let sums = Self::add([cells[0], cells[1]], own.unwrap_or(0.0));
        Some(Self::mean(sums, count))
    }
}
