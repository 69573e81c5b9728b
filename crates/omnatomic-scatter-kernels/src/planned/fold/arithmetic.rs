//! Products of floats, sums and means of `f64`, and all three of integers.

use super::{Fold, Own, read, read_bits, scales_as, write, write_bits};
use crate::Bits;
use crate::integer::{Outcome, wrapping_product};
use crate::mean::SplitSum;
use crate::memory::{Output, Word};
use crate::planned::{INTEGER_WORDS, Run};
use crate::quad::Quad;
use crate::real::Real;
use crate::scaled::Scaled;

/// A sum of `f64`.
pub(in crate::planned) struct DoubleSum(f64);

// A sum starts from -0, as +0 would turn a -0 into +0. With no initial value `own` is +0, as in a loop
// over a zeroed output.
impl Fold for DoubleSum {
    scales_as!(f64);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self(-0.0)
    }

    #[inline(always)]
    fn push(&mut self, _: &Run, value: Bits, _: u32) {
        self.0 += f64::with_bits(value);
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        self.0 += read::<f64>(partials, n);
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        write(partials, n, self.0);
    }

    #[inline(always)]
    fn finish(&mut self, run: &Run, own: Own, _: u32, _: &[u32], _: &[Output], _: u32) -> Outcome {
        self.push(run, own.value, 0);
        Outcome::of(self.0.bits())
    }
}

/// A mean of `f64`.
impl Fold for SplitSum {
    scales_as!(f64);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            ordinary: -0.0,
            huge: 0.0,
        }
    }

    #[inline(always)]
    fn push(&mut self, _: &Run, value: Bits, _: u32) {
        self.add(f64::with_bits(value));
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        self.ordinary += read::<f64>(partials, 2 * n);
        self.huge += read::<f64>(partials, 2 * n + 1);
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        write(partials, 2 * n, self.ordinary);
        write(partials, 2 * n + 1, self.huge);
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
        self.push(run, own.value, 0);
        Outcome::of(self.over(count))
    }
}

/// A product of floats.
impl<T: Real> Fold for Scaled<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self::of(T::of(1.0))
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        *self = self.times(Self::of(T::widen(run.wide, value)));
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        let significand = read_bits(partials, 2 * n);
        let exponent = read_bits(partials, 2 * n + 1);
        *self = self.times(Self::of_stored(significand, exponent));
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        write_bits(partials, 2 * n, self.stored());
        write_bits(partials, 2 * n + 1, self.exponent);
    }

    #[inline(always)]
    fn finish(&mut self, run: &Run, own: Own, _: u32, _: &[u32], _: &[Output], _: u32) -> Outcome {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        Outcome::of(self.nearest(run.output))
    }
}

/// A sum, a product, or a mean of integers. The values have 64 bits, and their sum never wraps.
pub(in crate::planned) struct Integers(Quad);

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
