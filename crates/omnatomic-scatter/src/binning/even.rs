//! The bins of even edges, found with arithmetic alone.
//!
//! Scaling a coordinate and rounding it down is wrong for some that lie on or beside an edge. Rounding
//! to the *nearest* edge is safe, and one comparison with that edge then decides:
//!
//! ```text
//! k = round((x - low) × scale)
//! bin = k - (x < k × step + low)
//! ```
//!
//! The edge is computed as `numpy.linspace` computes it, which is faster than loading it. Each step keeps
//! order, so the formula is right for every `x` if it gives each edge its own number, and that number the edge.

use super::OUTSIDE;
use crate::runtime::isa::{vectorized, widest};
use std::ops::{Add, Div, Mul, Sub};

/// The arithmetic in which edges were made.
pub(super) trait Real:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Into<f64>
{
    /// Adding it leaves no bits for a fraction.
    const ROUNDER: Self;
    fn of(number: f64) -> Self;
    /// # Safety
    /// It is a whole number that an `i32` holds.
    unsafe fn to_i32(self) -> i32;
}

macro_rules! reals {
    ($($float:ty),*) => {$(
        impl Real for $float {
            const ROUNDER: Self = 1.5 / Self::EPSILON;
            #[inline(always)]
            fn of(number: f64) -> Self {
                number as Self
            }
            #[inline(always)]
            unsafe fn to_i32(self) -> i32 {
                // SAFETY: the caller's promise. The saturating cast does not become one vector instruction.
                unsafe { self.to_int_unchecked() }
            }
        }
    )*};
}
reals!(f32, f64);

#[derive(Clone, Copy)]
pub(super) struct Even<F> {
    low: F,
    high: F,
    step: F,
    scale: F,
    last_bin: F,
}

impl<F: Real> Even<F> {
    /// `None` unless the formula gives exactly these edges, of which there are 2 to 2^31.
    pub(super) fn of(edges: &[f64]) -> Option<Self> {
        let (&high, starts) = edges.split_last()?;
        let bins = starts.len() as f64;
        let (low, top) = (F::of(*starts.first()?), F::of(high));
        // `numpy.arange` takes its step from its first two numbers.
        let steps = [(top - low) / F::of(bins), F::of(edges[1]) - low];
        let formula = |step| Self {
            low,
            high: top,
            step,
            scale: F::of(bins) / (top - low),
            last_bin: F::of(bins - 1.0),
        };
        steps.into_iter().map(formula).find(|even| {
            let ends_well = top.into() == high && even.nearest(top).into() == bins;
            ends_well && even.last_bin.into() == bins - 1.0 && even.gives(starts)
        })
    }

    fn gives(self, starts: &[f64]) -> bool {
        vectorized(
            #[inline(always)]
            move || {
                starts.iter().enumerate().fold(true, |all, (nth, &edge)| {
                    let nearest = self.nearest(F::of(edge));
                    let has_its_number = nearest.into() == f64::from(nth as i32);
                    all & has_its_number & (self.edge(nearest).into() == edge)
                })
            },
        )
    }

    #[inline(always)]
    fn nearest(self, x: F) -> F {
        (x - self.low) * self.scale + F::ROUNDER - F::ROUNDER
    }

    #[inline(always)]
    fn edge(self, nth: F) -> F {
        nth * self.step + self.low
    }

    /// Writes the bin of each coordinate, or [`OUTSIDE`].
    pub(super) fn locate<T: Copy + Into<F>>(self, coordinates: &[T], bins: &mut [u32]) {
        let (zero, one) = (F::of(0.0), F::of(1.0));
        let outside = F::of(f64::from(OUTSIDE as i32));
        widest(
            #[inline(always)]
            move |_| {
                for (out, &x) in bins.iter_mut().zip(coordinates) {
                    let x: F = x.into();
                    let nearest = self.nearest(x);
                    let bin = nearest - if x < self.edge(nearest) { one } else { zero };
                    // The last bin has both of its edges.
                    let bin = if bin < self.last_bin {
                        bin
                    } else {
                        self.last_bin
                    };
                    let is_inside = (x >= self.low) & (x <= self.high);
                    let bin = if is_inside { bin } else { outside };
                    // SAFETY: it is `i32::MIN`, or a whole number from 0 to the last bin.
                    *out = unsafe { bin.to_i32() } as u32;
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Dtype;
    use crate::binning::Edges;

    /// Results would be right without the formula, but several times as slow.
    #[test]
    fn the_usual_even_edges_have_a_formula() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let low = f64::from(rng.f32() * 200.0 - 100.0);
            let high = f64::from(low as f32 + 1.0 + rng.f32() * 100.0);
            let count = rng.usize(1..2000);
            let edges = |dtype| Edges::even(count, [low, high], dtype).unwrap();
            assert!(Even::<f64>::of(edges(Dtype::F64).floats()).is_some());
            assert!(Even::<f32>::of(edges(Dtype::F32).floats()).is_some());
        }
        assert!(Even::<f64>::of(&[0.0, 1.0, 2.0 + 1e-15, 3.0]).is_none());
    }
}
