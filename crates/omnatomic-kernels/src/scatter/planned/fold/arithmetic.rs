//! Sums, products and means.

use super::{Fold, Own, read, scales_as, write};
use crate::scatter::Bits;
use crate::scatter::memory::{Output, Word};
use crate::scatter::operation::Number;
use crate::scatter::planned::{Run, WIDE_SUM_WORDS};
use core::marker::PhantomData;

/// The types in which sums and products accumulate.
pub(in crate::scatter::planned) trait Accumulator: Number {
    /// What changes no sum: for floats -0, as +0 would turn a -0 into +0.
    const NOTHING: Self;
    const ONE: Self;

    /// Adds +0, by its bits: a Vulkan compiler may drop that addition.
    #[inline(always)]
    fn plus_zero(self) -> Self {
        self
    }

    /// Divides a sum of floats. Integers have [`WideSum`] for that.
    #[inline(always)]
    fn over(self, _count: u32) -> Self {
        self
    }
}

macro_rules! accumulators {
    ($($integer:ty, $float:ty;)*) => {$(
        impl Accumulator for $integer {
            const NOTHING: Self = 0;
            const ONE: Self = 1;
        }

        impl Accumulator for $float {
            const NOTHING: Self = -0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn plus_zero(self) -> Self {
                Self::from_bits(if self.to_bits() << 1 == 0 { 0 } else { self.to_bits() })
            }

            #[inline(always)]
            fn over(self, count: u32) -> Self {
                self / count as Self
            }
        }
    )*};
}
accumulators!(u32, f32; u64, f64;);

/// A sum, a product, or a mean of floats.
pub(in crate::scatter::planned) struct Total<T>(T);

impl<T: Accumulator> Total<T> {
    #[inline(always)]
    fn add(&mut self, run: &Run, other: T) {
        self.0 = if run.has(Run::PRODUCT) {
            self.0.times(other)
        } else {
            self.0.plus(other)
        };
    }
}

impl<T: Accumulator> Fold for Total<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(run: &Run) -> Self {
        Self(if run.has(Run::PRODUCT) {
            T::ONE
        } else {
            T::NOTHING
        })
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        self.add(run, T::widen(run.value, value));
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
        output: &[Output],
        element: u32,
    ) {
        if own.takes_part {
            self.push(run, own.value, 0);
        } else if !run.has(Run::PRODUCT) {
            // A sum with no initial value starts from +0, as a loop over a zeroed output does.
            self.0 = self.0.plus_zero();
        }
        let result = if run.has(Run::MEAN) {
            self.0.over(count)
        } else {
            self.0
        };
        run.output.store(output, element, result.narrow(run.value));
    }
}

/// The true mean of integers, rounded down. A signed value is moved up by half its range, and each
/// lies at the top of 64 bits, so one sum of 96 bits serves every type and never wraps.
pub(in crate::scatter::planned) struct WideSum<T> {
    carries: u32,
    sum: Bits,
    value: PhantomData<T>,
}

impl<T> WideSum<T> {
    #[inline(always)]
    fn add(&mut self, other: Bits) {
        let low = self.sum.low.wrapping_add(other.low);
        let high = self.sum.high.wrapping_add(other.high);
        self.sum = Bits {
            high: high.wrapping_add(if low < other.low { 1 } else { 0 }),
            low,
        };
        self.carries += if other.exceeds(self.sum) { 1 } else { 0 };
    }
}

impl<T: Number> Fold for WideSum<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            carries: 0,
            sum: Bits::narrow(0),
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        self.add(run.value.flip_sign(value));
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        let at = n * WIDE_SUM_WORDS;
        self.add(Bits {
            low: read(partials, at),
            high: read(partials, at + 1),
        });
        self.carries += read::<u32>(partials, at + 2);
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let at = n * WIDE_SUM_WORDS;
        write(partials, at, self.sum.low);
        write(partials, at + 1, self.sum.high);
        write(partials, at + 2, self.carries);
    }

    /// Long division, a bit at a time. The quotient comes in below as the dividend leaves above.
    #[inline(always)]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        _: &[u32],
        output: &[Output],
        element: u32,
    ) {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        let (mut remainder, mut sum, mut bits) = (self.carries, self.sum, 0);
        while bits < run.value.bits {
            // The count is at most 2^31, so twice the remainder fits.
            remainder = remainder << 1 | sum.high >> 31;
            sum = Bits {
                high: sum.high << 1 | sum.low >> 31,
                low: sum.low << 1,
            };
            if remainder >= count {
                remainder -= count;
                sum.low |= 1;
            }
            bits += 1;
        }
        if run.value.bits < 64 {
            sum = Bits::narrow(sum.low << run.value.spare());
        }
        run.output.store(output, element, run.value.flip_sign(sum));
    }
}
