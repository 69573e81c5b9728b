//! Sums of exponentials, for logsumexp and softmax.

use super::{Fold, Own, read, scales_as, write};
use crate::Invocation;
use crate::scatter::Bits;
use crate::scatter::NONE;
use crate::scatter::memory::{Input, Output, Word};
use crate::scatter::planned::real::Real;
use crate::scatter::planned::run::Column;
use crate::scatter::planned::{EXPONENTIALS, Run};

/// `Σ exp(x)`, as `sum × exp(shift)`.
pub(in crate::scatter::planned) struct Exponentials<T> {
    /// The greatest finite value.
    shift: T,
    /// 0 while there is only -∞.
    sum: T,
}

impl<T: Real> Exponentials<T> {
    /// Adds at the greater of the two shifts.
    #[inline(always)]
    fn add(&mut self, shift: T, sum: T) {
        let (high, low, lesser) = if shift > self.shift {
            (sum, self.sum, self.shift)
        } else {
            (self.sum, sum, shift)
        };
        if shift > self.shift {
            self.shift = shift;
        }
        let scale = if low.is_finite() {
            (lesser - self.shift).exponential()
        } else {
            T::of(1.0)
        };
        self.sum = high + low * scale;
    }
}

impl<T: Real> Fold for Exponentials<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            shift: T::LEAST,
            sum: T::of(0.0),
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        let value = T::widen(run.value, value);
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
        write(partials, n * EXPONENTIALS + 1, self.sum);
    }

    #[inline(always)]
    fn finish(&mut self, run: &Run, own: Own, _: u32, _: &[u32], output: &[Output], element: u32) {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        let (is_finite, is_zero) = (self.sum.is_finite(), self.sum.bits().high << 1 == 0);
        if run.has(Run::NORMALIZER) {
            let factor = if !is_finite {
                T::nan()
            } else if is_zero {
                self.sum
            } else {
                T::of(1.0) / self.sum
            };
            run.output.store(output, 2 * element, self.shift.bits());
            run.output.store(output, 2 * element + 1, factor.bits());
        } else {
            let result = if !is_finite {
                self.sum
            } else if is_zero {
                T::minus_infinity()
            } else {
                self.shift + self.sum.logarithm()
            };
            run.output.store(output, element, result.narrow(run.value));
        }
    }
}

/// A softmax's second pass. `normalizers` has a shift and a factor for each bin and column.
#[inline(always)]
pub(in crate::scatter::planned) fn softmax<T: Real>(
    at: Invocation,
    run: &Run,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    values: &[Input],
    weights: &[Input],
    normalizers: &[Word],
    output: &[Output],
) {
    let mut n = at.index();
    while n < run.items * run.cut.columns {
        let (slot, column) = (n / run.cut.columns, Column::new(run, n % run.cut.columns));
        let item = order[slot as usize];
        let (bin, mut share) = (bins[item as usize], T::of(0.0));
        if bin != NONE {
            let value = column.value::<Exponentials<T>>(run, slot, order, rows, values, weights);
            let (value, pair) = (
                T::widen(run.value, value),
                2 * column.element(run, run.cut.bins, bin),
            );
            if value.is_finite() {
                share = (value - read(normalizers, pair)).exponential();
            }
            let factor: T = read(normalizers, pair + 1);
            share = if factor.is_finite() {
                share * factor
            } else {
                factor
            };
        }
        run.value.store(
            output,
            column.element(run, run.items, item),
            share.narrow(run.value),
        );
        n += at.count();
    }
}
