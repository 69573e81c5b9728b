//! A variance of values that come one at a time, in any order, with no division for each.
//!
//! A cell adds up the values' distances from an origin, and their squares. That cancels when the
//! origin lies far from the mean, so the origin moves to the mean each time the count reaches a power
//! of 16. While a count grows by a factor of 16, the mean cannot stray from where it was by more than
//! four standard deviations. So about four bits cancel at most, wherever the data lies and in
//! whatever order it comes.

use super::monoid::Monoid;
use super::recipe::{Needs, Recipe};
use super::skipping::{Skips, addend, is_nan};
use super::variance::{Moments, Pooled, Variance};
use crate::Initial;
use crate::runtime::filler::Filler;
use crate::value::Value;
use bytemuck::{Pod, Zeroable};

/// [`Moments`], in a form that is cheap to add one value to.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Running {
    origin: f64,
    /// The count, with [`LARGE`] or [`SMALL`] where the unit is not 1.
    tag: u64,
    /// Of the distances from `origin`.
    sum: f64,
    /// With a count of 0, it is positive if values were left out.
    squares: f64,
}

// SAFETY: it is four numbers of 64 bits.
unsafe impl Zeroable for Running {}
// SAFETY: it is four numbers of 64 bits, with no padding.
unsafe impl Pod for Running {}

const LARGE: u64 = 0b10 << 62;
const SMALL: u64 = 0b11 << 62;

impl Running {
    #[inline(always)]
    fn tag_of(unit: f64) -> u64 {
        (u64::from(unit > 1.0) * LARGE) | (u64::from(unit < 1.0) * SMALL)
    }

    #[inline(always)]
    fn of<T: Value>(value: f64) -> Self {
        // Zeros are common, and the same in any unit.
        let unit = Moments::unit::<T>(if value == 0.0 { 1.0 } else { value.abs() });
        Self {
            origin: value / unit,
            tag: 1 | Self::tag_of(unit),
            ..Self::default()
        }
    }

    /// Whether its unit is 1, and its count neither 0 nor 16, 256, 4096 and so on.
    #[inline(always)]
    fn can_stay(self) -> bool {
        const OTHER_POWERS: u64 = 0xeeee_eeee_eeee_eeef;
        (self.tag & (self.tag.wrapping_sub(1) | OTHER_POWERS)).cast_signed() > 0
    }

    #[inline(always)]
    fn moments(self) -> Moments {
        if self.tag == 0 {
            return match self.squares > 0.0 {
                true => Moments::SKIPPED,
                false => Moments::default(),
            };
        }
        let count = (self.tag & !SMALL) as f64;
        let mean = self.sum / count;
        let is_zero = self.origin == 0.0 && self.squares == 0.0;
        let greatest = match self.tag & SMALL {
            LARGE => f64::MAX,
            0 if !is_zero => 1.0,
            _ => 0.0,
        };
        Moments {
            count,
            unit: Moments::unit::<f64>(greatest),
            origin: self.origin,
            mean,
            squares: match self.origin.is_finite() {
                true => (self.squares - self.sum * mean).abs(),
                false => f64::NAN,
            },
        }
    }

    /// With the origin as near to the mean as a float can be. There is at least one value.
    fn centred(moments: Moments) -> Self {
        let origin = moments.origin + moments.mean;
        let mean = moments.mean - (origin - moments.origin);
        let sum = mean * moments.count;
        let squares = moments.squares + sum * mean;
        let is_zero = origin == 0.0 && squares == 0.0;
        Self {
            origin,
            tag: moments.count as u64
                | if is_zero {
                    0
                } else {
                    Self::tag_of(moments.unit)
                },
            sum,
            squares,
        }
    }

    /// The general case. Its arguments are numbers so that the loops keep a cell in registers.
    #[cold]
    #[inline(never)]
    fn pooled(
        origins: (f64, f64),
        tags: (u64, u64),
        sums: (f64, f64),
        squares: (f64, f64),
    ) -> Self {
        let a = Self {
            origin: origins.0,
            tag: tags.0,
            sum: sums.0,
            squares: squares.0,
        };
        let b = Self {
            origin: origins.1,
            tag: tags.1,
            sum: sums.1,
            squares: squares.1,
        };
        match (a.tag, b.tag) {
            (0, 0) if a.squares > 0.0 => a,
            (0, _) => b,
            (_, 0) => a,
            _ => Self::centred(Pooled.combine(a.moments(), b.moments())),
        }
    }
}

/// Adds a single value at little cost, and leaves all else to [`Pooled`].
#[derive(Default)]
pub(crate) struct Recentred;

impl Monoid for Recentred {
    type Cell = Running;

    #[inline(always)]
    fn identity(&self) -> Running {
        Running::default()
    }

    fn filler(&self) -> Filler<Running> {
        Filler::plain(self.identity())
    }

    #[inline(always)]
    fn combine(&self, a: Running, b: Running) -> Running {
        if b.tag <= 1 && a.can_stay() {
            // With no branch, since values may be left out anywhere.
            let distance = (b.origin - a.origin) * b.tag.cast_signed() as f64;
            Running {
                origin: a.origin,
                tag: a.tag + b.tag,
                sum: a.sum + distance,
                squares: a.squares + distance * distance,
            }
        } else {
            Running::pooled(
                (a.origin, b.origin),
                (a.tag, b.tag),
                (a.sum, b.sum),
                (a.squares, b.squares),
            )
        }
    }
}

/// [`Variance`], for an engine that takes the items in their own order.
#[derive(Clone, Copy)]
pub(crate) struct RunningVariance<T>(Variance<T>);

impl<T> RunningVariance<T> {
    pub(crate) fn new(root: bool, correction: f64) -> Self {
        Self(Variance::new(root, correction))
    }
}

impl<T: Value> Recipe for RunningVariance<T> {
    type In = T;
    type Out = T;
    type Op = Recentred;
    const WIDEST: bool = T::BITS >= 32;

    fn needs(&self, _: Initial) -> Needs {
        Needs::Nothing
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [Running]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            *cell = Running::of::<T>(value.as_double());
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[Running], own: Option<T>, count: u64) -> Option<T> {
        self.0.decode(&[cells[0].moments()], own, count)
    }
}

impl<T: Value> Skips for RunningVariance<T> {
    #[inline(always)]
    fn encode_numbers(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [Running]) {
        for (cell, &value) in cells.iter_mut().zip(values) {
            let number = Running::of::<T>(addend(value));
            *cell = Running {
                tag: number.tag - u64::from(is_nan(value)),
                squares: if is_nan(value) { 1.0 } else { 0.0 },
                ..number
            };
        }
    }
}
