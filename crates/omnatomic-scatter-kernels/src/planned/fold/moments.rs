//! Variances and standard deviations.

use super::{Fold, Own, read, scales_as, write};
use crate::bits::SIGN;
use crate::integer::Outcome;
use crate::memory::{Output, Word};
use crate::planned::{MOMENTS, Run};
use crate::real::Real;
use crate::soft::Soft;
use crate::{Bits, Encoding};

/// No field grows with the values' distance from zero, so nothing cancels. All count in units of the
/// greatest value's power of two, so no square overflows, and none that matters underflows.
#[derive(Clone, Copy)]
pub(in crate::planned) struct Moments<T> {
    count: T,
    /// The exponent field of the unit.
    scale: u32,
    /// One of the values, near their mean.
    origin: T,
    /// Measured from `origin`.
    mean: T,
    /// The mean of the squared distances from the mean.
    spread: T,
}

impl<T: Real> Moments<T> {
    /// A float as one of the wide type, which is `f64` for any that has weights.
    #[inline(always)]
    fn taken(run: &Run, encoding: Encoding, value: Bits) -> Bits {
        if T::BITS == 64 {
            T::widen(encoding, value).bits()
        } else {
            encoding.widen_to(run.wide, value)
        }
    }

    /// In a unit that is no smaller.
    #[inline(always)]
    fn rescaled(self, scale: u32) -> Self {
        let down = (scale - self.scale) as i32;
        let factor = if down < T::BIAS {
            T::power(-down)
        } else {
            T::of(0.0)
        };
        Self {
            count: self.count,
            scale,
            origin: self.origin * factor,
            mean: self.mean * factor,
            spread: self.spread * factor * factor,
        }
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    #[inline(always)]
    fn pool(&mut self, run: &Run, other: Self) {
        if self.count == T::of(0.0) {
            *self = other;
            return;
        }
        let scale = self.scale.max(other.scale);
        let own = self.rescaled(scale);
        let other = other.rescaled(scale);
        let count = own.count + other.count;
        let distance = run.settled(other.origin - own.origin) + (other.mean - own.mean);
        let own_share = own.count / count;
        let share = other.count / count;
        let from_own = own.mean + distance * share;
        let from_other = other.mean - distance * own_share;
        let stays = from_own * from_own <= from_other * from_other;
        *self = Self {
            count,
            scale,
            origin: if stays { own.origin } else { other.origin },
            mean: if stays { from_own } else { from_other },
            spread: own.spread * own_share
                + other.spread * share
                + distance * own_share * (distance * share),
        };
    }
}

impl<T: Real> Fold for Moments<T> {
    scales_as!(T);

    #[inline(always)]
    fn widen(run: &Run, value: Bits) -> Bits {
        Self::taken(run, run.value, value)
    }

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        let zero = T::of(0.0);
        Self {
            count: zero,
            scale: 0,
            origin: zero,
            mean: zero,
            spread: zero,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, _: u32) {
        let value = T::widen(run.wide, value);
        let bits = value.bits();
        // By the bits, since a device may flush a subnormal.
        let one = T::of(1.0).bits().high | bits.high & SIGN;
        let mut origin = T::with_bits(Bits {
            high: bits.high & !T::ENCODING.infinity() | one,
            ..bits
        });
        if bits.high & T::ENCODING.infinity() == 0 {
            origin = origin - T::with_bits(Bits::narrow(one));
        }
        let single = Self {
            count: T::of(1.0),
            scale: T::ENCODING.scale(bits),
            origin,
            mean: T::of(0.0),
            spread: T::of(0.0),
        };
        self.pool(run, single);
    }

    #[inline(always)]
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32) {
        let at = n * MOMENTS;
        let other = Self {
            count: read(partials, at),
            scale: read::<T>(partials, at + 1).whole() as u32,
            origin: read(partials, at + 2),
            mean: read(partials, at + 3),
            spread: read(partials, at + 4),
        };
        self.pool(run, other);
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let at = n * MOMENTS;
        write(partials, at, self.count);
        write(partials, at + 1, T::of_count(self.scale));
        write(partials, at + 2, self.origin);
        write(partials, at + 3, self.mean);
        write(partials, at + 4, self.spread);
    }

    #[inline(always)]
    fn finish(&mut self, run: &Run, own: Own, _: u32, _: &[u32], _: &[Output], _: u32) -> Outcome {
        if own.takes_part {
            self.push(run, Self::taken(run, run.output, own.value), 0);
        }
        let unit = self.scale as i32 - T::BIAS;
        let divisor = self.count - T::with_bits(run.correction);
        // Only an infinity or a NaN has an exponent past the bias.
        if unit > T::BIAS || divisor <= T::of(0.0) {
            return Outcome::of(run.output.quiet_nan());
        }
        let mut result = self.spread * (self.count / divisor);
        let mut exponent = 2 * unit;
        if run.has(Run::ROOT) {
            result = result.root();
            exponent = unit;
        }
        let result = Soft::of_float(T::ENCODING, result.bits());
        Outcome::of(result.scaled(exponent).nearest(run.output))
    }
}
