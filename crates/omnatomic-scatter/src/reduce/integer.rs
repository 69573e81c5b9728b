//! Sums, products and means of integers.

use super::arithmetic::needs_with_identity;
use super::monoid::{Add, Multiply};
use super::recipe::{Needs, Recipe};
use crate::value::{Value, Word};
use crate::{Dtype, Initial};
use std::marker::PhantomData;

/// Reads the integers of a dtype, which `T` stores whether they are signed or not.
#[derive(Clone, Copy)]
struct Signs<T> {
    /// The sign bit of a signed type. Flipping it adds the same amount to every value.
    bit: u64,
    /// The greatest value, with its sign bit flipped.
    most: u64,
    value: PhantomData<T>,
}

impl<T: Value> Signs<T> {
    fn of(dtype: Dtype) -> Self {
        let range = dtype.integers().expect("the dtype is a whole one");
        Self {
            bit: range.start().unsigned_abs() as u64,
            most: (range.end() - range.start()) as u64,
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn unsigned(self, value: T) -> u64 {
        value.to_word().into() ^ self.bit
    }

    /// The value in 64 bits.
    #[inline(always)]
    fn extend(self, value: T) -> u64 {
        self.unsigned(value).wrapping_sub(self.bit)
    }

    fn holds(self, bits: u64) -> bool {
        bits.wrapping_add(self.bit) <= self.most
    }
}

#[inline(always)]
fn truncate<T: Value>(bits: u64) -> T {
    T::from_word(Word::truncate(bits))
}

/// A sum in 64 bits.
#[derive(Clone, Copy)]
pub(crate) struct IntegerSum<T>(Signs<T>);

impl<T: Value> IntegerSum<T> {
    pub(super) fn new(dtype: Dtype) -> Self {
        Self(Signs::of(dtype))
    }

    #[inline(always)]
    fn total(&self, cells: &[u64], own: Option<T>) -> u64 {
        cells[0].wrapping_add(own.map_or(0, |own| self.0.extend(own)))
    }
}

impl<T: Value> Recipe for IntegerSum<T> {
    type In = T;
    type Out = T;
    type Op = Add<u64>;
    const MAY_OVERFLOW: bool = T::BITS < 64;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [u64]> {
        (T::BITS == 64).then(|| bytemuck::cast_slice(values))
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = self.0.extend(value);
        }
    }

    fn fits(&self, cells: &[u64], own: Option<T>) -> bool {
        self.0.holds(self.total(cells, own))
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, _: u64) -> Option<T> {
        Some(truncate(self.total(cells, own)))
    }
}

/// A sum of 64-bit values that stops at the end of their range, where [`IntegerSum`] would wrap and
/// might seem to fit a narrower output. A bin takes under 2^31 values.
#[derive(Clone, Copy)]
pub(crate) struct SaturatingSum(IntegerMean<u64>);

impl SaturatingSum {
    pub(crate) fn new(dtype: Dtype) -> Self {
        Self(IntegerMean::new(dtype, 1 << 31))
    }
}

impl Recipe for SaturatingSum {
    type In = u64;
    type Out = u64;
    type Op = Add<u64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.0.lanes()
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn encode(&self, values: &[u64], position: impl Fn(usize) -> usize, cells: &mut [u64]) {
        self.0.encode(values, position, cells);
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<u64>, count: u64) -> Option<u64> {
        let signs = self.0.signs;
        let own = own.map_or(0, |own| signs.unsigned(own));
        let sum = self.0.unsigned_sum(cells) + u128::from(own);
        // Each value came with a bias, of which the result keeps one.
        let biased = sum.saturating_sub(u128::from(signs.bit) * u128::from(count - 1));
        Some(u64::try_from(biased).unwrap_or(u64::MAX) ^ signs.bit)
    }
}

/// A product in 64 bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct WrappingProduct<T>(PhantomData<T>);

impl<T: Value> Recipe for WrappingProduct<T> {
    type In = T;
    type Out = T;
    type Op = Multiply<u64>;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [u64]> {
        Some(bytemuck::cast_slice(values))
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        for (cell, value) in cells.iter_mut().zip(values) {
            *cell = value.to_word().into();
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, _: u64) -> Option<T> {
        let own = own.map_or(1, |own| own.to_word().into());
        Some(truncate(cells[0].wrapping_mul(own)))
    }

    fn empty(&self) -> T {
        truncate(1)
    }
}

/// A product of under 64 bits. In `f64` it is exact until it is far too large, and never wraps.
#[derive(Clone, Copy)]
pub(crate) struct NarrowProduct<T>(Signs<T>);

impl<T: Value> NarrowProduct<T> {
    pub(super) fn new(dtype: Dtype) -> Self {
        Self(Signs::of(dtype))
    }

    #[inline(always)]
    fn factor(&self, value: T) -> f64 {
        self.0.extend(value).cast_signed() as f64
    }

    /// The cast saturates, and makes 0 of the NaN that is an infinity times 0.
    #[inline(always)]
    fn total(&self, cells: &[f64], own: Option<T>) -> u64 {
        let product = cells[0] * own.map_or(1.0, |own| self.factor(own));
        (product as i64).cast_unsigned()
    }
}

impl<T: Value> Recipe for NarrowProduct<T> {
    type In = T;
    type Out = T;
    type Op = Multiply<f64>;
    const MAY_OVERFLOW: bool = true;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [f64]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = self.factor(value);
        }
    }

    fn fits(&self, cells: &[f64], own: Option<T>) -> bool {
        self.0.holds(self.total(cells, own))
    }

    #[inline(always)]
    fn decode(&self, cells: &[f64], own: Option<T>, _: u64) -> Option<T> {
        Some(truncate(self.total(cells, own)))
    }

    fn empty(&self) -> T {
        truncate(1)
    }
}

/// The true mean of integers, rounded down. Each value is made unsigned, and cut into digits that
/// leave room for all carries.
#[derive(Clone, Copy)]
pub(crate) struct IntegerMean<T> {
    signs: Signs<T>,
    digit_bits: u32,
}

impl<T: Value> IntegerMean<T> {
    /// For at most `addends` values a bin, each of `dtype`, which has the size of `T`.
    pub(crate) fn new(dtype: Dtype, addends: u64) -> Self {
        Self {
            signs: Signs::of(dtype),
            digit_bits: addends.leading_zeros().clamp(1, 32),
        }
    }

    #[inline(always)]
    fn unsigned_sum(&self, cells: &[u64]) -> u128 {
        let digits = cells.iter().rev();
        digits.fold(0, |high, &low| (high << self.digit_bits) + u128::from(low))
    }
}

impl<T: Value> Recipe for IntegerMean<T> {
    type In = T;
    type Out = T;
    type Op = Add<u64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        T::BITS.div_ceil(self.digit_bits) as usize
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        if self.lanes() == 1 {
            let pairs = cells.iter_mut().zip(values);
            return pairs.for_each(|(cell, &value)| *cell = self.signs.unsigned(value));
        }
        for (cells, &value) in cells.chunks_exact_mut(self.lanes()).zip(values) {
            let mut rest = self.signs.unsigned(value);
            for cell in cells {
                *cell = rest % (1 << self.digit_bits);
                rest >>= self.digit_bits;
            }
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, count: u64) -> Option<T> {
        let own = own.map_or(0, |own| self.signs.unsigned(own));
        let mean = (self.unsigned_sum(cells) + u128::from(own)) / u128::from(count);
        Some(T::from_word(Word::truncate(mean as u64 ^ self.signs.bit)))
    }
}

/// The true mean of integers, rounded once to an `f64`. It takes no initial value.
#[derive(Clone, Copy)]
pub(crate) struct FractionalMean<T>(IntegerMean<T>);

impl<T: Value> FractionalMean<T> {
    /// As [`IntegerMean::new`].
    pub(crate) fn new(dtype: Dtype, addends: u64) -> Self {
        Self(IntegerMean::new(dtype, addends))
    }
}

impl<T: Value> Recipe for FractionalMean<T> {
    type In = T;
    type Out = f64;
    type Op = Add<u64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.0.lanes()
    }

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn encode(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [u64]) {
        self.0.encode(values, position, cells);
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], _: Option<f64>, count: u64) -> Option<f64> {
        let sum = self.0.unsigned_sum(cells);
        let bias = u128::from(self.0.signs.bit) * u128::from(count);
        let magnitude = quotient(sum.abs_diff(bias), count);
        Some(if sum < bias { -magnitude } else { magnitude })
    }
}

/// `sum / count`, rounded once.
#[inline(always)]
fn quotient(sum: u128, count: u64) -> f64 {
    const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
    if sum == 0 || sum <= EXACT.into() && count <= EXACT {
        return sum as u64 as f64 / count as f64;
    }
    // The shifted quotient has over 60 bits, so its last can stand for the remainder.
    let shift = sum.leading_zeros();
    let shifted = sum << shift;
    let count = u128::from(count);
    let sticky = u128::from(!shifted.is_multiple_of(count));
    ((shifted / count) | sticky) as f64 / (1u128 << shift) as f64
}
