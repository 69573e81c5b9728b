//! Sums and means of `f32` and halves.
//!
//! A segment is short enough to be summed in an `f32`, which loses at most 2^-18 of its values' size.
//! Partial results are `f64`s, and are merged in software, so a long bin loses no more than that.

use super::{Fold, Own, read_bits, scales_as, write_bits};
use crate::bits::SIGN;
use crate::integer::Outcome;
use crate::memory::{Output, Word};
use crate::operation::Number;
use crate::planned::Run;
use crate::soft::Soft;
use crate::{Bits, Encoding};

/// The bits of 2^-96. No sum of numbers from there up is subnormal.
pub(in crate::planned) const LEAST_ORDINARY: u32 = (127 - 96) << 23;
/// The bits of 2^120. No segment of numbers below that overflows.
const PAST_ORDINARY: u32 = (127 + 120) << 23;

pub(in crate::planned) struct FloatSum {
    ordinary: f32,
    /// All the rest.
    rare: Soft,
}

impl FloatSum {
    #[inline(always)]
    pub(in crate::planned) fn add(&mut self, value: f32) {
        let magnitude = value.to_bits() & !SIGN;
        if magnitude == 0 || magnitude.wrapping_sub(LEAST_ORDINARY) < PAST_ORDINARY - LEAST_ORDINARY
        {
            self.ordinary += value;
        } else {
            self.rare = self.rare.plus(soft(value));
        }
    }

    /// `own` is +0 unless it takes part.
    #[inline(always)]
    pub(in crate::planned) fn result(&mut self, run: &Run, own: f32, count: u32) -> Bits {
        self.add(own);
        if run.cut.stride != 0 || !self.rare.is_minus_zero() {
            self.total().over(run.divisor(count)).nearest(run.output)
        } else if run.has(Run::MEAN) {
            (self.ordinary / count as f32).narrow(run.output)
        } else {
            self.ordinary.narrow(run.output)
        }
    }

    #[inline(always)]
    fn total(&self) -> Soft {
        self.rare.plus(soft(self.ordinary))
    }
}

#[inline(always)]
fn soft(value: f32) -> Soft {
    Soft::of_float(Encoding::F32, Bits::narrow(value.to_bits()))
}

/// The `f64` that equals a normal number or a zero.
#[inline(always)]
fn as_double(value: f32) -> Bits {
    const REBIAS: u32 = (1023 - 127) << 20;
    let magnitude = value.to_bits() & !SIGN;
    let high = if magnitude == 0 {
        0
    } else {
        (magnitude >> 3) + REBIAS
    };
    Bits {
        high: high | value.to_bits() & SIGN,
        low: magnitude << 29,
    }
}

impl Fold for FloatSum {
    scales_as!(f32);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            ordinary: -0.0,
            rare: Soft::MINUS_ZERO,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        self.add(f32::widen(run.wide, value));
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        let partial = Soft::of_float(Encoding::F64, read_bits(partials, n));
        self.rare = self.rare.plus(partial);
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let partial = if self.rare.is_minus_zero() {
            as_double(self.ordinary)
        } else {
            self.total().nearest(Encoding::F64)
        };
        write_bits(partials, n, partial);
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
        Outcome::of(self.result(run, f32::widen(run.output, own.value), count))
    }
}
