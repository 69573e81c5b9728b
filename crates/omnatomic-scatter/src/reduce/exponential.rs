//! Sums of exponentials, for logsumexp and softmax.

use super::monoid::Monoid;
use super::recipe::{Needs, Recipe};
use crate::Initial;
use crate::dtype::Numeric;
use crate::value::Value;
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;

/// `Σ exp(x)`, as `sum × exp(shift)`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Exponentials {
    /// The greatest value, made finite so that an infinite value less the shift is never NaN.
    pub(crate) shift: f64,
    pub(crate) sum: f64,
}

// SAFETY: it is two `f64`s.
unsafe impl Zeroable for Exponentials {}
// SAFETY: it is two `f64`s, with no padding.
unsafe impl Pod for Exponentials {}

impl Exponentials {
    #[inline(always)]
    fn of(value: f64) -> Self {
        let (shift, sum) = match value {
            _ if value.is_finite() => (value, 1.0),
            f64::INFINITY => (f64::MAX, value),
            _ => (f64::MIN, value.exp()),
        };
        Self { shift, sum }
    }
}

/// Adds at the greater of two shifts.
#[derive(Default)]
pub(crate) struct Shifted;

impl Monoid for Shifted {
    type Cell = Exponentials;

    fn identity(&self) -> Exponentials {
        Exponentials::of(f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn combine(&self, a: Exponentials, b: Exponentials) -> Exponentials {
        let (high, low) = if a.shift >= b.shift { (a, b) } else { (b, a) };
        let scale = if low.sum.is_finite() {
            (low.shift - high.shift).exp()
        } else {
            1.0
        };
        Exponentials {
            shift: high.shift,
            sum: high.sum + low.sum * scale,
        }
    }
}

/// The parts of a recipe whose cells are [`Exponentials`].
macro_rules! exponential {
    () => {
        type In = T;
        type Op = Shifted;
        const CHEAP: bool = false;

        #[inline(always)]
        fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [Exponentials]) {
            for (cell, value) in cells.iter_mut().zip(values) {
                *cell = Exponentials::of(value.as_double());
            }
        }
    };
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LogSumExp<T>(PhantomData<T>);

impl<T: Value> Recipe for LogSumExp<T> {
    exponential!();
    type Out = T;

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            Initial::Ignore => Needs::Nothing,
            Initial::Include | Initial::Exclude => Needs::Presence,
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[Exponentials], own: Option<T>, _: u64) -> Option<T> {
        let with = |own: T| Shifted.combine(cells[0], Exponentials::of(own.as_double()));
        let all = own.map_or(cells[0], with);
        Some(T::from_double(all.shift + all.sum.ln()))
    }

    fn empty(&self) -> T {
        T::from_double(f64::NEG_INFINITY)
    }
}

/// A softmax's first pass. It gives each bin `[shift, factor]`, and an item then gets
/// `exp(x - shift) × factor`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Normalizer<T>(PhantomData<T>);

impl<T: Value> Recipe for Normalizer<T> {
    exponential!();
    type Out = [T::Wide; 2];

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn decode(&self, cells: &[Exponentials], _: Option<Self::Out>, _: u64) -> Option<Self::Out> {
        let Exponentials { shift, sum } = cells[0];
        let factor = match sum {
            0.0 => 0.0,
            f64::INFINITY => f64::NAN,
            _ => sum.recip(),
        };
        Some([shift, factor].map(T::Wide::from_double))
    }
}
