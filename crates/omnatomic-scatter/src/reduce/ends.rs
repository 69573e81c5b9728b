//! The first and last item of a bin, as the maximum of keys that are made of positions.

use super::extreme::Halves;
use super::monoid::Greatest;
use super::recipe::{Needs, Recipe};
use super::skipping::{Skips, is_nan};
use crate::value::{Value, Word};
use crate::{Dtype, Initial};
use std::hint::select_unpredictable;
use std::marker::PhantomData;

/// Which of a bin's items wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    First,
    Last,
}

impl End {
    /// The bits that a key has inverted.
    #[inline(always)]
    fn flip(self) -> u64 {
        match self {
            Self::First => u64::MAX,
            Self::Last => 0,
        }
    }

    /// The winner has the greatest. It is never 0, even when cut to 32 bits, if those hold one more
    /// than the number of items.
    #[inline(always)]
    pub(crate) fn key(self, position: usize) -> u64 {
        (position as u64 + 1) ^ self.flip()
    }
}

/// The first or last value, whose bits it keeps. Half of `K` must hold a value, and a key.
#[derive(Clone, Copy)]
pub(crate) struct EndValue<T, K> {
    end: End,
    /// The greatest byte: 1 for `bool`, so that any other counts as true and is never written.
    ceiling: u8,
    types: PhantomData<(T, K)>,
}

impl<T: Value, K> EndValue<T, K> {
    /// For values of `dtype`, which `T` stores.
    pub(crate) fn new(end: End, dtype: Dtype) -> Self {
        Self {
            end,
            ceiling: if dtype == Dtype::Bool { 1 } else { u8::MAX },
            types: PhantomData,
        }
    }
}

impl<T: Value, K: Halves> Recipe for EndValue<T, K> {
    type In = T;
    type Out = T;
    type Op = Greatest<K>;
    const POSITIONAL: bool = true;

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [K]) {
        for (nth, (cell, value)) in cells.iter_mut().zip(values).enumerate() {
            *cell = K::join(self.end.key(position(nth)), value.to_word().into());
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[K], own: Option<T>, _: u64) -> Option<T> {
        // The old value comes before all items.
        let all_were_skipped = cells[0] < K::join(1, 0);
        let mut bits = match own {
            Some(own) if self.end == End::First || all_were_skipped => own.to_word().into(),
            Some(_) | None => cells[0].lower(),
        };
        if T::BITS == 8 {
            bits = bits.min(self.ceiling.into());
        }
        (cells[0] != K::default()).then_some(T::from_word(Word::truncate(bits)))
    }
}

impl<T: Value, K: Halves> Skips for EndValue<T, K> {
    /// A NaN with no key, which loses to every item.
    #[inline(always)]
    fn skipped(&self) -> K {
        K::join(0, T::from_double(f64::NAN).to_word().into())
    }

    #[inline(always)]
    fn encode_numbers(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [K]) {
        let skipped = self.skipped();
        for (nth, (cell, &value)) in cells.iter_mut().zip(values).enumerate() {
            let number = K::join(self.end.key(position(nth)), value.to_word().into());
            *cell = select_unpredictable(is_nan(value), skipped, number);
        }
    }
}

/// The position of the first or last item. It does not look at the values.
#[derive(Clone, Copy)]
pub(crate) struct EndPosition<T> {
    end: End,
    values: PhantomData<T>,
}

impl<T> EndPosition<T> {
    pub(crate) fn new(end: End) -> Self {
        Self {
            end,
            values: PhantomData,
        }
    }
}

impl<T: Value> Recipe for EndPosition<T> {
    type In = T;
    type Out = i64;
    type Op = Greatest<u64>;
    const POSITIONAL: bool = true;

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, _: &[T], position: impl Fn(usize) -> usize, cells: &mut [u64]) {
        for (nth, cell) in cells.iter_mut().enumerate() {
            *cell = self.end.key(position(nth));
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], _: Option<i64>, _: u64) -> Option<i64> {
        (cells[0] != 0).then(|| ((cells[0] ^ self.end.flip()) - 1) as i64)
    }

    #[inline(always)]
    fn empty(&self) -> i64 {
        -1
    }
}
