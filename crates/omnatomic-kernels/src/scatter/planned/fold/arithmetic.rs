//! Products of floats, sums and means of `f64`, and all three of integers.

use super::{Fold, Own, read, scales_as, write};
use crate::scatter::Bits;
use crate::scatter::integer::{Outcome, wrapping_product};
use crate::scatter::memory::{Output, Word};
use crate::scatter::planned::real::Real;
use crate::scatter::planned::{INTEGER_WORDS, Run};
use crate::scatter::quad::Quad;

/// A sum, a product, or a mean of floats.
pub(in crate::scatter::planned) struct Total<T>(T);

impl<T: Real> Total<T> {
    #[inline(always)]
    fn add(&mut self, run: &Run, other: T) {
        self.0 = if run.has(Run::PRODUCT) {
            self.0 * other
        } else {
            self.0 + other
        };
    }
}

impl<T: Real> Fold for Total<T> {
    scales_as!(T);

    /// A sum starts from -0, as +0 would turn a -0 into +0.
    #[inline(always)]
    fn identity(run: &Run) -> Self {
        Self(T::of(if run.has(Run::PRODUCT) { 1.0 } else { -0.0 }))
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        self.add(run, T::widen(run.wide, value));
    }

    #[inline(always)]
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32) {
        self.add(run, read(partials, n));
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        write(partials, n, self.0);
    }

    #[inline(always)]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        _: &[u32],
        _: &[Output],
        _: u32,
    ) -> Outcome {
        // A sum with no initial value starts from +0, as a loop over a zeroed output does.
        if own.takes_part || !run.has(Run::PRODUCT) {
            self.push(run, own.value, 0);
        }
        if run.has(Run::MEAN) {
            self.0 = self.0 / T::of_count(count);
        }
        Outcome::of(self.0.narrow(run.wide))
    }
}

/// A sum, a product, or a mean of integers. The values have 64 bits, and their sum never wraps.
pub(in crate::scatter::planned) struct Integers(Quad);

impl Integers {
    #[inline(always)]
    fn add(&mut self, run: &Run, other: Quad) {
        self.0 = if run.has(Run::PRODUCT) {
            Quad::extending(run.output.times(self.0.lower(), other.lower()), 0)
        } else {
            self.0.plus(other)
        };
    }
}

impl Fold for Integers {
    #[inline(always)]
    fn widen(run: &Run, value: Bits) -> Bits {
        run.value.extend(value)
    }

    #[inline(always)]
    fn scale(run: &Run, value: Bits, weight: Bits) -> Bits {
        if run.has(Run::PRODUCT) {
            run.output.times(value, weight)
        } else {
            wrapping_product(value, weight)
        }
    }

    #[inline(always)]
    fn identity(run: &Run) -> Self {
        Self(Quad::small(if run.has(Run::PRODUCT) { 1 } else { 0 }))
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        self.add(run, Quad::extending(value, run.value.sign_of(value)));
    }

    /// Under 2^31 values leave the top of three words for the sign.
    #[inline(always)]
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32) {
        let at = n * INTEGER_WORDS;
        let top = read(partials, at + 2);
        let sign = Bits::narrow(top).sign_mask();
        self.add(
            run,
            Quad([read(partials, at), read(partials, at + 1), top, sign]),
        );
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let Quad([low, high, top, _]) = self.0;
        write(partials, n * INTEGER_WORDS, low);
        write(partials, n * INTEGER_WORDS + 1, high);
        write(partials, n * INTEGER_WORDS + 2, top);
    }

    #[inline(always)]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        _: &[u32],
        _: &[Output],
        _: u32,
    ) -> Outcome {
        if !run.has(Run::PRODUCT) {
            return run.output.quotient(self.0, own.value, run.divisor(count));
        }
        if own.takes_part {
            self.add(run, run.output.quad(own.value));
        }
        run.output.of_product(self.0.lower())
    }
}
