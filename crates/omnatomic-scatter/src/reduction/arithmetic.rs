//! Sums, means and products, accumulated in the value's wide type.

use super::monoid::{Add, Multiply};
use super::recipe::{Needs, Recipe};
use crate::value::{Number, Scalar, Word};
use crate::{Dtype, Initial, Value};
use std::marker::PhantomData;

/// The parts of a recipe whose cell is the widened value.
macro_rules! widening {
    ($op:ident) => {
        type In = T;
        type Out = T;
        type Op = $op<T::Wide>;

        fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [T::Wide]> {
            (size_of::<T>() == size_of::<T::Wide>()).then(|| bytemuck::cast_slice(values))
        }

        #[inline(always)]
        fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [T::Wide]) {
            T::widen_all(values, cells);
        }
    };
}

/// A sum with no initial value starts from +0, as a loop over a zeroed output does.
#[inline(always)]
fn total<T: Value>(cell: T::Wide, own: Option<T>) -> T::Wide {
    own.map_or(T::Wide::default(), T::widen).plus(cell)
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum<T>(PhantomData<T>);

impl<T: Value> Recipe for Sum<T> {
    widening!(Add);

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            Initial::Exclude => Needs::Presence,
            Initial::Ignore | Initial::Include => Needs::Nothing,
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, _: u64) -> Option<T> {
        Some(T::narrow(total(cells[0], own)))
    }
}

/// The mean of floats.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mean<T>(PhantomData<T>);

impl<T: Value> Recipe for Mean<T> {
    widening!(Add);

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, count: u64) -> Option<T> {
        let sum = total(cells[0], own);
        // An `f32` cannot hold every count above 2^24.
        Some(match count <= 1 << f32::MANTISSA_DIGITS {
            true => T::narrow(sum.over(count as i32)),
            false => T::from_double(sum.as_double() / count as f64),
        })
    }
}

/// The true mean of integers, rounded down. Each value is made unsigned, and cut into digits that
/// leave room for all carries.
#[derive(Clone, Copy)]
pub(crate) struct IntegerMean<T> {
    /// The sign bit of a signed type. Flipping it adds the same amount to every value.
    sign: u64,
    digit_bits: u32,
    value: PhantomData<T>,
}

impl<T: Value> IntegerMean<T> {
    /// For at most `addends` values a bin, each of `dtype`, which has the size of `T`.
    pub(crate) fn new(dtype: Dtype, addends: u64) -> Self {
        Self {
            sign: u64::from(dtype.is_signed_integer()) << (T::BITS - 1),
            digit_bits: addends.leading_zeros().clamp(1, 32),
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn unsigned(&self, value: T) -> u64 {
        value.to_word().into() ^ self.sign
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
            return pairs.for_each(|(cell, &value)| *cell = self.unsigned(value));
        }
        for (cells, &value) in cells.chunks_exact_mut(self.lanes()).zip(values) {
            let mut rest = self.unsigned(value);
            for cell in cells {
                *cell = rest % (1 << self.digit_bits);
                rest >>= self.digit_bits;
            }
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, count: u64) -> Option<T> {
        let digits = cells.iter().rev();
        let sum = digits.fold(0, |high, &low| (high << self.digit_bits) + u128::from(low));
        let own = own.map_or(0, |own| self.unsigned(own));
        let mean = (sum + u128::from(own)) / u128::from(count);
        Some(T::from_word(Word::truncate(mean as u64 ^ self.sign)))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Product<T>(PhantomData<T>);

impl<T: Value> Recipe for Product<T> {
    widening!(Multiply);

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            Initial::Include => Needs::Nothing,
            Initial::Ignore | Initial::Exclude => Needs::Presence,
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, _: u64) -> Option<T> {
        let own = own.map_or(T::Wide::ONE, T::widen);
        Some(T::narrow(own.times(cells[0])))
    }
}
