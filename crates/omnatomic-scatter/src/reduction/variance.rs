//! Variances and standard deviations.

use super::monoid::Monoid;
use super::recipe::{Needs, Recipe};
use crate::{Initial, Value};
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;

/// What a variance needs to know of some values. No field grows with their distance from zero, so
/// nothing cancels.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Moments {
    pub(crate) count: f64,
    /// One of the values.
    pub(crate) origin: f64,
    /// Measured from `origin`.
    pub(crate) mean: f64,
    /// The sum of the squared distances from the mean.
    pub(crate) squares: f64,
}

// SAFETY: it is four `f64`s.
unsafe impl Zeroable for Moments {}
// SAFETY: it is four `f64`s, with no padding.
unsafe impl Pod for Moments {}

impl Moments {
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self {
            count: 1.0,
            origin: value,
            mean: 0.0,
            squares: if value.is_finite() { 0.0 } else { f64::NAN },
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
            return if a.count == 0.0 { b } else { a };
        }
        let count = a.count + b.count;
        let distance = (b.origin - a.origin) + (b.mean - a.mean);
        let step = distance * (b.count / count);
        Moments {
            count,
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
            *cell = Moments::of(value.as_double());
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[Moments], own: Option<T>, _: u64) -> Option<T> {
        let with = |own: T| Pooled.combine(cells[0], Moments::of(own.as_double()));
        let all = own.map_or(cells[0], with);
        let divisor = all.count - self.correction;
        let variance = if divisor > 0.0 {
            all.squares / divisor
        } else {
            f64::NAN
        };
        let result = if self.root { variance.sqrt() } else { variance };
        (cells[0].count > 0.0).then_some(T::from_double(result))
    }
}
