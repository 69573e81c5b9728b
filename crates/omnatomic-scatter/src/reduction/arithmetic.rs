//! Sums and means of floats, which accumulate in `f64`, and products.

use super::monoid::{Add, Multiply};
use super::recipe::{Needs, Recipe};
use crate::value::Number;
use crate::{Initial, Value};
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

/// The product of floats, or of 64-bit integers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Product<T>(PhantomData<T>);

impl<T: Value> Recipe for Product<T> {
    type In = T;
    type Out = T;
    type Op = Multiply<T::Wide>;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [T::Wide]> {
        (size_of::<T>() == size_of::<T::Wide>()).then(|| bytemuck::cast_slice(values))
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [T::Wide]) {
        T::widen_all(values, cells);
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, _: u64) -> Option<T> {
        let own = own.map_or(T::Wide::ONE, T::widen);
        Some(T::narrow(own.times(cells[0])))
    }

    fn empty(&self) -> T {
        T::narrow(T::Wide::ONE)
    }
}
