//! Minima, maxima and their positions, all as the maximum of unsigned keys.

use super::{Greatest, Needs, Recipe};
use crate::shared::Shared;
use crate::value::{Format, Word};
use crate::{Arg, Initial, Reduction, Value};
use bytemuck::Pod;
use std::marker::PhantomData;

/// Min, max, minimum or maximum. The value that should win has the greatest key.
///
/// A float's key is never 0, so a cell that is still 0 shows an empty bin.
#[derive(Clone, Copy)]
pub(crate) struct Extreme<T: Value> {
    /// All of the value's bits for a minimum, which reverses the order; none for a maximum.
    pub(crate) flip: T::Word,
    /// The key of every NaN: 1 if it loses to numbers, all ones if it wins.
    pub(crate) nan: T::Word,
}

impl<T: Value> Extreme<T> {
    const ONES: u64 = u64::MAX >> (64 - T::BITS);
    const SIGN: u64 = 1 << (T::BITS - 1);

    /// `None` for a reduction that is not an extreme.
    #[inline]
    pub(crate) fn of(reduction: Reduction) -> Option<Self> {
        match reduction {
            Reduction::Max => Some(Self::new(0, 1)),
            Reduction::Min => Some(Self::new(Self::ONES, 1)),
            Reduction::Maximum => Some(Self::new(0, Self::ONES)),
            Reduction::Minimum => Some(Self::new(Self::ONES, Self::ONES)),
            Reduction::Sum | Reduction::Prod | Reduction::Mean => None,
        }
    }

    #[inline]
    fn new(flip: u64, nan: u64) -> Self {
        Self {
            flip: Word::truncate(flip),
            nan: Word::truncate(nan),
        }
    }

    #[inline(always)]
    fn infinity(fraction_bits: u32) -> u64 {
        (Self::SIGN - 1) >> fraction_bits << fraction_bits
    }

    #[inline(always)]
    pub(crate) fn key(&self, value: T) -> T::Word {
        let word = T::Word::truncate;
        let (bits, sign) = (value.to_word(), word(Self::SIGN));
        match T::FORMAT {
            Format::Unsigned => bits ^ self.flip,
            Format::Signed => bits ^ sign ^ self.flip,
            Format::Float { fraction_bits } => {
                let order = if bits >= sign { word(Self::ONES) } else { sign };
                let is_nan = bits & word(Self::SIGN - 1) > word(Self::infinity(fraction_bits));
                if is_nan {
                    self.nan
                } else {
                    bits ^ order ^ self.flip
                }
            }
        }
    }

    /// The value that every other beats or equals.
    pub(crate) fn loser(&self) -> T {
        let word = T::Word::truncate;
        self.value(match T::FORMAT {
            Format::Float { .. } if self.nan == word(1) => self.nan,
            Format::Float { fraction_bits } => word((1 << fraction_bits) - 1),
            Format::Signed | Format::Unsigned => word(0),
        })
    }

    /// The value that has `key`; for NaN, the quiet one with no payload.
    #[inline(always)]
    pub(crate) fn value(&self, key: T::Word) -> T {
        let word = T::Word::truncate;
        let (rank, sign) = (key ^ self.flip, word(Self::SIGN));
        T::from_word(match T::FORMAT {
            Format::Unsigned => rank,
            Format::Signed => rank ^ sign,
            Format::Float { fraction_bits } if key == self.nan => {
                word(Self::infinity(fraction_bits) | 1 << (fraction_bits - 1))
            }
            Format::Float { .. } => rank ^ if rank >= sign { sign } else { word(Self::ONES) },
        })
    }
}

impl<T: Value> Recipe for Extreme<T> {
    type In = T;
    type Out = T;
    type Op = Greatest<T::Word>;

    fn needs(&self, initial: Initial) -> Needs {
        // Integers use every key, so 0 does not tell an empty bin from one that holds the loser.
        if matches!(T::FORMAT, Format::Float { .. }) || initial == Initial::Include {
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
        let empty = matches!(T::FORMAT, Format::Float { .. }) && cells[0] == T::Word::default();
        let key = own.map_or(cells[0], |own| self.key(own).max(cells[0]));
        (!empty).then_some(self.value(key))
    }
}

/// A key in the upper half and a position's complement in the lower, so that the greatest is the
/// earliest of the best. It is never 0, as the position is below the half's largest number.
pub(crate) trait Ranked: Shared + Pod + Default + Ord + Send + Sync {
    fn pack(key: u64, position: usize) -> Self;
    fn position(self) -> i64;
}

macro_rules! ranked {
    ($($whole:ty: $half:ty),*) => {$(
        impl Ranked for $whole {
            #[inline(always)]
            fn pack(key: u64, position: usize) -> Self {
                Self::from(key) << <$half>::BITS | Self::from(!(position as $half))
            }
            #[inline(always)]
            fn position(self) -> i64 {
                !(self as $half) as i64
            }
        }
    )*};
}
ranked!(u64: u32, u128: u64);

/// Argmin or argmax. Half of `K` must hold a key, and the number of items.
#[derive(Clone, Copy)]
pub(crate) struct Position<T: Value, K> {
    pub(crate) extreme: Extreme<T>,
    cell: PhantomData<K>,
}

impl<T: Value, K> Position<T, K> {
    pub(crate) fn new(arg: Arg) -> Self {
        let flip = match arg {
            Arg::Min => Extreme::<T>::ONES,
            Arg::Max => 0,
        };
        Self {
            extreme: Extreme::new(flip, 1),
            cell: PhantomData,
        }
    }
}

impl<T: Value, K: Ranked> Recipe for Position<T, K> {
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
            *cell = K::pack(self.extreme.key(value).into(), position(nth));
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[K], _: Option<i64>, _: u64) -> Option<i64> {
        (cells[0] != K::default()).then_some(cells[0].position())
    }

    #[inline(always)]
    fn empty(&self) -> i64 {
        -1
    }
}
