//! Variances and standard deviations.

use super::{Fold, Own, read, scales_as, write};
use crate::scatter::Bits;
use crate::scatter::memory::{Output, Word};
use crate::scatter::planned::real::Real;
use crate::scatter::planned::{MOMENTS, Run};

/// No field grows with the values' distance from zero, so nothing cancels.
pub(in crate::scatter::planned) struct Moments<T> {
    count: T,
    /// The first value.
    origin: T,
    /// Measured from `origin`.
    mean: T,
    /// The mean of the squared distances from the mean. Their sum could overflow.
    spread: T,
}

impl<T: Real> Moments<T> {
    /// The pairwise update of Chan, Golub and LeVeque.
    #[inline(always)]
    fn pool(&mut self, other: Self) {
        if self.count == T::of(0.0) {
            *self = other;
            return;
        }
        let count = self.count + other.count;
        let distance = (other.origin - self.origin) + (other.mean - self.mean);
        let (own_share, share) = (self.count / count, other.count / count);
        let step = distance * share;
        self.spread = self.spread * own_share + other.spread * share + distance * own_share * step;
        (self.count, self.mean) = (count, self.mean + step);
    }
}

impl<T: Real> Fold for Moments<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        let zero = T::of(0.0);
        Self {
            count: zero,
            origin: zero,
            mean: zero,
            spread: zero,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        let origin = T::widen(run.value, value);
        self.pool(Self {
            count: T::of(1.0),
            origin,
            mean: T::of(0.0),
            spread: if origin.is_finite() {
                T::of(0.0)
            } else {
                T::nan()
            },
        });
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        let at = n * MOMENTS;
        self.pool(Self {
            count: read(partials, at),
            origin: read(partials, at + 1),
            mean: read(partials, at + 2),
            spread: read(partials, at + 3),
        });
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let at = n * MOMENTS;
        write(partials, at, self.count);
        write(partials, at + 1, self.origin);
        write(partials, at + 2, self.mean);
        write(partials, at + 3, self.spread);
    }

    #[inline(always)]
    fn finish(&mut self, run: &Run, own: Own, _: u32, _: &[u32], output: &[Output], element: u32) {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        let correction = T::with_bits(run.correction);
        let divisor = self.count - correction;
        let mut result = if divisor > T::of(0.0) {
            self.spread * (self.count / divisor)
        } else {
            T::nan()
        };
        if run.has(Run::ROOT) {
            result = result.root();
        }
        run.output.store(output, element, result.narrow(run.value));
    }
}
