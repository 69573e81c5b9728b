//! Sums of exponentials, for logsumexp and softmax.

use super::{Fold, Own, read, scales_as, write};
use crate::Bits;
use crate::integer::Outcome;
use crate::memory::{Output, Word};
use crate::planned::{EXPONENTIALS, Run};
use crate::real::Real;

/// How far a value may lie above the shift before that moves. Each move rounds the whole sum, and this
/// makes the earlier roundings fade.
const HEADROOM: f32 = 0.25;
/// The terms that are added up before they join the rest, which keeps each chain of roundings short.
const BATCH: u32 = 8;

/// `Σ exp(x)`, as `(sum + batch) × exp(shift)`.
pub(in crate::planned) struct Exponentials<T> {
    /// One of the finite values, and nearly the greatest.
    shift: T,
    /// Both are 0 while there is only -∞.
    sum: T,
    batch: T,
    terms: u32,
}

impl<T: Real> Exponentials<T> {
    #[inline(always)]
    fn add(&mut self, shift: T, mut term: T) {
        let rise = shift - self.shift;
        let moves = rise > T::of(HEADROOM);
        let factor = (if moves { self.shift - shift } else { rise }).exponential();
        if moves {
            self.shift = shift;
            self.sum = shrunk(self.sum, factor);
            self.batch = shrunk(self.batch, factor);
        } else {
            term = shrunk(term, factor);
        }
        self.batch = self.batch + term;
        self.terms += 1;
        if self.terms == BATCH {
            self.terms = 0;
            self.sum = self.sum + self.batch;
            self.batch = T::of(0.0);
        }
    }
}

/// An infinite sum stays so, even if the factor is 0.
#[inline(always)]
fn shrunk<T: Real>(sum: T, factor: T) -> T {
    if sum.is_finite() { sum * factor } else { sum }
}

impl<T: Real> Fold for Exponentials<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            shift: T::LEAST,
            sum: T::of(0.0),
            batch: T::of(0.0),
            terms: 0,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        let value = T::widen(run.wide, value);
        if value.is_finite() {
            self.add(value, T::of(1.0));
        } else if !value.is_minus_infinity() {
            self.sum = self.sum + value;
        }
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        self.add(
            read(partials, n * EXPONENTIALS),
            read(partials, n * EXPONENTIALS + 1),
        );
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        write(partials, n * EXPONENTIALS, self.shift);
        write(partials, n * EXPONENTIALS + 1, self.sum + self.batch);
    }

    #[inline(always)]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        _: u32,
        _: &[u32],
        output: &[Output],
        element: u32,
    ) -> Outcome {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        self.sum = self.sum + self.batch;
        let is_finite = self.sum.is_finite();
        let is_zero = self.sum.bits().high << 1 == 0;
        if run.has(Run::NORMALIZER) {
            let factor = if !is_finite {
                T::nan()
            } else if is_zero {
                self.sum
            } else {
                T::of(1.0) / self.sum
            };
            run.output.store(output, element - 1, self.shift.bits());
            Outcome::of(factor.bits())
        } else {
            let result = if !is_finite {
                self.sum
            } else if is_zero {
                T::minus_infinity()
            } else {
                self.shift + self.sum.logarithm()
            };
            Outcome::of(result.narrow(run.wide))
        }
    }
}
