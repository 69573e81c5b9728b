//! Variances and standard deviations.

use super::monoid::Monoid;
use super::recipe::{Needs, Recipe};
use super::skipping::Skips;
use crate::Initial;
use crate::value::Value;
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;

/// What a variance needs to know of some values. No field grows with their distance from zero, so
/// nothing cancels.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Moments {
    pub(crate) count: f64,
    /// A power of two in which the fields below are measured, so that no square overflows or
    /// underflows.
    pub(crate) unit: f64,
    /// One of the values.
    pub(crate) origin: f64,
    /// Measured from `origin`.
    pub(crate) mean: f64,
    /// The sum of the squared distances from the mean.
    pub(crate) squares: f64,
}

// SAFETY: it is five `f64`s.
unsafe impl Zeroable for Moments {}
// SAFETY: it is five `f64`s, with no padding.
unsafe impl Pod for Moments {}

const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Moments {
    /// Of values that were all left out. Its unit tells it from those of none.
    pub(crate) const SKIPPED: Self = Self {
        count: 0.0,
        unit: 1.0,
        origin: 0.0,
        mean: 0.0,
        squares: 0.0,
    };

    /// The unit for values of `T` whose greatest magnitude this is.
    #[inline(always)]
    pub(crate) fn unit<T: Value>(greatest: f64) -> f64 {
        match greatest {
            _ if T::BITS < 64 => 1.0,
            _ if greatest > two_to(400) => two_to(600),
            _ if greatest < two_to(-400) => two_to(-600),
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn of<T: Value>(value: T) -> Self {
        let value = value.as_double();
        let unit = Self::unit::<T>(value.abs());
        Self {
            count: 1.0,
            unit,
            origin: value / unit,
            mean: 0.0,
            squares: if value.is_finite() { 0.0 } else { f64::NAN },
        }
    }

    /// The same in a unit that is no smaller. What underflows is nothing beside the values that
    /// need that unit.
    #[inline(always)]
    fn in_unit(self, unit: f64) -> Self {
        if unit == self.unit {
            return self;
        }
        let ratio = self.unit / unit;
        Self {
            count: self.count,
            unit,
            origin: self.origin * ratio,
            mean: self.mean * ratio,
            squares: self.squares * ratio * ratio,
        }
    }
}

/// The pairwise update of Chan, Golub and LeVeque.
#[derive(Default)]
pub(crate) struct Pooled;

impl Monoid for Pooled {
    type Cell = Moments;

    fn identity(&self) -> Moments {
        Moments::default()
    }

    #[inline(always)]
    fn combine(&self, a: Moments, b: Moments) -> Moments {
        if a.count == 0.0 || b.count == 0.0 {
            return if a.count == 0.0 && b.unit != 0.0 {
                b
            } else {
                a
            };
        }
        let unit = a.unit.max(b.unit);
        let a = a.in_unit(unit);
        let b = b.in_unit(unit);
        let count = a.count + b.count;
        let distance = (b.origin - a.origin) + (b.mean - a.mean);
        let step = distance * (b.count / count);
        Moments {
            count,
            unit,
            origin: a.origin,
            mean: a.mean + step,
            squares: a.squares + b.squares + distance * step * a.count,
        }
    }
}

/// The variance, or with `root` the standard deviation.
#[derive(Clone, Copy)]
pub(crate) struct Variance<T> {
    root: bool,
    correction: f64,
    value: PhantomData<T>,
}

impl<T> Variance<T> {
    pub(super) fn new(root: bool, correction: f64) -> Self {
        Self {
            root,
            correction,
            value: PhantomData,
        }
    }
}

impl<T: Value> Recipe for Variance<T> {
    type In = T;
    type Out = T;
    type Op = Pooled;
    const CHEAP: bool = false;

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [Moments]) {
        for (cell, value) in cells.iter_mut().zip(values) {
            *cell = Moments::of(*value);
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[Moments], own: Option<T>, _: u64) -> Option<T> {
        let with = |own: T| Pooled.combine(cells[0], Moments::of(own));
        let all = own.map_or(cells[0], with);
        let divisor = all.count - self.correction;
        let variance = if divisor > 0.0 && all.count > 0.0 {
            all.squares / divisor
        } else {
            f64::NAN
        };
        let result = match self.root {
            // Only rounding can take this past the greatest value.
            true if self.correction <= 0.0 => (variance.sqrt() * all.unit).clamp(0.0, f64::MAX),
            true => variance.sqrt() * all.unit,
            false => variance * all.unit * all.unit,
        };
        (cells[0].unit != 0.0).then_some(T::from_double(result))
    }
}

impl<T: Value> Skips for Variance<T> {
    #[inline(always)]
    fn skipped(&self) -> Moments {
        Moments::SKIPPED
    }
}
