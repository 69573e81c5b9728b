//! Minima, maxima and their positions, all as the maximum of unsigned keys.

use super::monoid::Greatest;
use super::recipe::{Needs, Recipe};
use crate::shared::Shared;
use crate::value::{Value, Word};
use crate::{Dtype, Initial};
use bytemuck::Pod;
use omnatomic::bits::FloatKeys;
use std::marker::PhantomData;
use std::ops::Not;

/// Which value wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ranking {
    pub(crate) least_wins: bool,
    pub(crate) nan_wins: bool,
}

impl Ranking {
    pub(crate) const GREATEST: Self = Self {
        least_wins: false,
        nan_wins: false,
    };
    pub(crate) const LEAST: Self = Self {
        least_wins: true,
        ..Self::GREATEST
    };

    pub(super) const fn or_nan(self) -> Self {
        Self {
            nan_wins: true,
            ..self
        }
    }
}

/// Min, max, minimum or maximum. The value that should win has the greatest key.
///
/// A float's key is never 0, so a cell that is still 0 shows an empty bin.
#[derive(Clone, Copy)]
pub(crate) struct Extreme<T: Value> {
    /// The bits that a key has inverted: all for a minimum, which reverses the order, and besides
    /// that the sign of a signed integer.
    flip: T::Word,
    /// The key of every NaN: 1 if it loses to numbers, all ones if it wins.
    nan: T::Word,
    /// The greatest byte: 1 for `bool`, so that any other counts as true and is never written.
    ceiling: u8,
}

impl<T: Value> Extreme<T> {
    const ONES: u64 = u64::MAX >> (64 - T::BITS);
    const SIGN: u64 = 1 << (T::BITS - 1);
    const IS_FLOAT: bool = Dtype::of::<T>().is_float();
    const FRACTION_BITS: u32 = Dtype::of::<T>().fraction_bits();
    const INFINITY: u64 = (Self::SIGN - 1) >> Self::FRACTION_BITS << Self::FRACTION_BITS;

    /// For values of `dtype`, which `T` stores.
    #[inline]
    pub(crate) fn new(ranking: Ranking, dtype: Dtype) -> Self {
        let ones = if dtype == Dtype::Bool { 1 } else { Self::ONES };
        let sign = u64::from(dtype.is_signed_integer()) * Self::SIGN;
        Self {
            flip: Word::truncate((u64::from(ranking.least_wins) * ones) ^ sign),
            nan: Word::truncate(if ranking.nan_wins { Self::ONES } else { 1 }),
            ceiling: ones as u8,
        }
    }

    #[inline(always)]
    pub(crate) fn key(&self, value: T) -> T::Word {
        let word = T::Word::truncate;
        let bits = value.to_word();
        if Self::IS_FLOAT {
            self.float_keys().key(bits)
        } else if T::BITS == 8 {
            bits.min(word(self.ceiling.into())) ^ self.flip
        } else {
            bits ^ self.flip
        }
    }

    /// The value that every other beats or equals.
    #[inline]
    pub(crate) fn loser(&self) -> T {
        let word = T::Word::truncate;
        self.value(match Self::IS_FLOAT {
            true if self.nan == word(1) => self.nan,
            true => word((1 << Self::FRACTION_BITS) - 1),
            false => word(0),
        })
    }

    /// The value that has `key`; for NaN, the quiet one with no payload.
    #[inline(always)]
    pub(crate) fn value(&self, key: T::Word) -> T {
        T::from_word(match Self::IS_FLOAT {
            true => self.float_keys().bits(key),
            false => key ^ self.flip,
        })
    }

    #[inline(always)]
    fn float_keys(&self) -> FloatKeys<T::Word> {
        let word = T::Word::truncate;
        FloatKeys {
            sign: word(Self::SIGN),
            ones: word(Self::ONES),
            infinity: word(Self::INFINITY),
            quiet_nan: word(Self::INFINITY | (1 << Self::FRACTION_BITS) >> 1),
            flip: self.flip,
            nan: self.nan,
        }
    }
}

impl<T: Value> Recipe for Extreme<T> {
    type In = T;
    type Out = T;
    type Op = Greatest<T::Word>;

    fn needs(&self, initial: Initial) -> Needs {
        // Integers use every key, so 0 does not tell an empty bin from one that holds the loser.
        if Self::IS_FLOAT || initial == Initial::Include {
            Needs::Nothing
        } else {
            Needs::Presence
        }
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [T::Word]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = self.key(value);
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Word], own: Option<T>, _: u64) -> Option<T> {
        let empty = Self::IS_FLOAT && cells[0] == T::Word::default();
        let key = own.map_or(cells[0], |own| self.key(own).max(cells[0]));
        (!empty).then_some(self.value(key))
    }

    /// Zero, but for the minimum of `bool`: all of no values are true.
    #[inline(always)]
    fn empty(&self) -> T {
        match self.ceiling {
            1 => self.loser(),
            _ => T::default(),
        }
    }
}

/// A cell of two numbers, which is ordered by the upper one first.
pub(crate) trait Halves:
    Shared + Pod + Default + Ord + Not<Output = Self> + Send + Sync
{
    /// Each is cut to half of the bits.
    fn join(upper: u64, lower: u64) -> Self;
    fn lower(self) -> u64;
}

macro_rules! halves {
    ($($whole:ty: $half:ty),*) => {$(
        impl Halves for $whole {
            #[inline(always)]
            fn join(upper: u64, lower: u64) -> Self {
                Self::from(upper) << <$half>::BITS | Self::from(lower as $half)
            }
            #[inline(always)]
            fn lower(self) -> u64 {
                (self as $half).into()
            }
        }
    )*};
}
halves!(u64: u32, u128: u64);

/// Argmin or argmax. Half of `K` must hold a key, and the number of items.
///
/// A cell is a key and a position's complement, so that the greatest is the earliest of the best. It
/// is never 0, as the position is below the half's largest number.
#[derive(Clone, Copy)]
pub(crate) struct Position<T: Value, K> {
    extreme: Extreme<T>,
    cell: PhantomData<K>,
}

impl<T: Value, K> Position<T, K> {
    pub(crate) fn new(ranking: Ranking, dtype: Dtype) -> Self {
        Self {
            extreme: Extreme::new(ranking, dtype),
            cell: PhantomData,
        }
    }
}

impl<T: Value, K: Halves> Recipe for Position<T, K> {
    type In = T;
    type Out = i64;
    type Op = Greatest<K>;
    const POSITIONAL: bool = true;

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, values: &[T], position: impl Fn(usize) -> usize, cells: &mut [K]) {
        for (nth, (cell, &value)) in cells.iter_mut().zip(values).enumerate() {
            *cell = K::join(self.extreme.key(value).into(), !(position(nth) as u64));
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[K], _: Option<i64>, _: u64) -> Option<i64> {
        (cells[0] != K::default()).then_some((!cells[0]).lower() as i64)
    }

    #[inline(always)]
    fn empty(&self) -> i64 {
        -1
    }
}
