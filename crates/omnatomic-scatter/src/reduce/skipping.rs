//! Skipping NaN, for any recipe.
//!
//! A NaN becomes cells that change no result, so an engine needs to know nothing of it. A bin that got
//! only NaN is not empty, though. Where its result differs from an empty bin's, those cells also
//! leave a mark, which spares the engine a pass to find what each bin received.

use super::arithmetic::{Mean, SplitMean, Sum, needs_with_identity};
use super::exact::Exact;
use super::monoid::{Add, Monoid};
use super::product::Product;
use super::recipe::{Cell, Needs, Recipe};
use crate::Initial;
use crate::value::Value;
use std::marker::PhantomData;

#[inline(always)]
pub(crate) fn is_nan<T: Value>(value: T) -> bool {
    value.as_double().is_nan()
}

/// The value, or -0 for a NaN, since that changes no sum.
#[inline(always)]
pub(super) fn addend<T: Value>(value: T) -> f64 {
    match is_nan(value) {
        true => -0.0,
        false => value.as_double(),
    }
}

/// A recipe that can leave a value out.
pub(crate) trait Skips: Recipe<In: Value> {
    /// What each cell of a NaN is.
    #[inline(always)]
    fn skipped(&self) -> Cell<Self> {
        Self::Op::default().identity()
    }

    /// [`Recipe::encode`], with each NaN left out. NaN may lie anywhere, so a recipe that is
    /// cheaper than a missed branch has a loop of its own.
    #[inline(always)]
    fn encode_numbers(
        &self,
        values: &[Self::In],
        position: impl Fn(usize) -> usize,
        cells: &mut [Cell<Self>],
    ) {
        self.encode(values, position, cells);
        for (nth, &value) in values.iter().enumerate() {
            if is_nan(value) {
                cells[nth * self.lanes()..][..self.lanes()].fill(self.skipped());
            }
        }
    }
}

impl<T: Value> Skips for Product<T> {}
impl<T: Value> Skips for Exact<T> {}
impl<T: Value> Skips for ExactMean<T> {}

impl<T: Value> Skips for Sum<T> {
    #[inline(always)]
    fn encode_numbers(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [f64]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = addend(value);
        }
    }
}

/// `R` of the values that are not NaN, the output's old one among them.
#[derive(Clone, Copy)]
pub(crate) struct SkipNan<R>(pub(crate) R);

impl<T: Value, R: Skips<In = T, Out = T>> Recipe for SkipNan<R> {
    type In = T;
    type Out = T;
    type Op = R::Op;
    const POSITIONAL: bool = R::POSITIONAL;
    const CHEAP: bool = R::CHEAP;
    const WIDEST: bool = R::WIDEST && T::BITS >= 32;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.0.lanes()
    }

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            // Only an empty bin keeps an old NaN.
            Initial::Include => Needs::Presence,
            Initial::Ignore | Initial::Exclude => self.0.needs(initial),
        }
    }

    #[inline(always)]
    fn encode(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [Cell<R>]) {
        self.0.encode_numbers(values, position, cells);
    }

    #[inline(always)]
    fn decode(&self, cells: &[Cell<R>], own: Option<T>, count: u64) -> Option<T> {
        self.0.decode(cells, own.filter(|&own| !is_nan(own)), count)
    }

    #[inline(always)]
    fn decode_all(&self, cells: &[Cell<R>], out: &mut [T]) -> bool {
        self.0.decode_all(cells, out)
    }

    #[inline(always)]
    fn empty(&self) -> T {
        self.0.empty()
    }
}

/// `mean` of how many numbers there are, or NaN if there are none.
#[inline(always)]
fn of_count<T: Value>(
    numbers: u64,
    own: Option<T>,
    mean: impl FnOnce(u64) -> Option<T>,
) -> Option<T> {
    match numbers + u64::from(own.is_some()) {
        0 => Some(T::from_double(f64::NAN)),
        count => mean(count),
    }
}

/// A mean whose count is its last cell, since with values left out it differs from column to column.
///
/// The others are those of [`SplitMean`] for `f64`, and otherwise of [`Mean`]. The count starts from
/// -0, and a NaN adds +0, which is its mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct CountedMean<T>(Mean<T>);

impl<T: Value> Recipe for CountedMean<T> {
    type In = T;
    type Out = T;
    type Op = Add<f64>;
    const WIDEST: bool = true;

    #[inline(always)]
    fn lanes(&self) -> usize {
        2 + usize::from(T::BITS == 64)
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [f64]) {
        let count = |value| if is_nan(value) { 0.0 } else { 1.0 };
        if T::BITS == 64 {
            for (cells, &value) in cells.as_chunks_mut().0.iter_mut().zip(values) {
                let [ordinary, large] = SplitMean::add(SplitMean::cells(-0.0), addend(value));
                *cells = [ordinary, large, count(value)];
            }
        } else {
            for (cells, &value) in cells.as_chunks_mut().0.iter_mut().zip(values) {
                *cells = [addend(value), count(value)];
            }
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[f64], own: Option<T>, _: u64) -> Option<T> {
        let numbers = Some(cells[self.lanes() - 1]).filter(|count| count.is_sign_positive())?;
        of_count(numbers as u64, own, |count| match T::BITS {
            64 => (SplitMean.decode(cells, own.map(T::as_double), count)).map(T::from_double),
            _ => self.0.decode(cells, own, count),
        })
    }
}

impl<T: Value> Skips for CountedMean<T> {
    #[inline(always)]
    fn encode_numbers(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [f64]) {
        self.encode(values, position, cells);
    }
}

/// An exact mean whose count is one more cell.
#[derive(Clone, Copy)]
pub(crate) struct ExactMean<T>(pub(crate) Exact<T>);

impl<T: Value> Recipe for ExactMean<T> {
    type In = T;
    type Out = T;
    type Op = Add<u64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.0.lanes() + 1
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Presence
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        for (cells, &value) in cells.chunks_exact_mut(self.lanes()).zip(values) {
            let (sum, count) = cells.split_at_mut(self.0.lanes());
            self.0.encode(&[value], |_| 0, sum);
            count[0] = 1;
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, _: u64) -> Option<T> {
        let (sum, numbers) = cells.split_at(self.0.lanes());
        of_count(numbers[0], own, |count| self.0.decode(sum, own, count))
    }
}

/// The number of values that are not NaN.
#[derive(Clone, Copy, Default)]
pub(crate) struct NumberCount<T>(PhantomData<T>);

impl<T: Value> Recipe for NumberCount<T> {
    type In = T;
    type Out = i64;
    type Op = Add<u64>;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = u64::from(!is_nan(value));
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<i64>, _: u64) -> Option<i64> {
        Some(own.unwrap_or(0).wrapping_add_unsigned(cells[0]))
    }
}
