//! An exponential that the compiler can put in vectors, as it cannot the C library's.

use crate::value::Number;

/// The floats in which exponentials are summed.
pub(super) trait Exp: Number + PartialOrd + std::ops::Sub<Output = Self> {
    const MAX: Self;
    fn exponential(self) -> Self;
}

impl Exp for f64 {
    const MAX: f64 = f64::MAX;

    #[inline(always)]
    fn exponential(self) -> f64 {
        self.exp()
    }
}

impl Exp for f32 {
    const MAX: f32 = f32::MAX;

    /// `2^n × exp(r)`, with `r` within `ln 2 / 2` and a Taylor series for that.
    #[inline(always)]
    fn exponential(self) -> f32 {
        /// Adding this rounds to a whole number, which is left in the low bits.
        const ROUND: f32 = 1.5 * (1 << 23) as f32;
        /// Short enough for its multiples to be exact.
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

        // Subnormal arithmetic is slow on some CPUs, and masks of -∞ are common. NaN passes both tests.
        let vanishes = self < -104.0;
        let x = if vanishes { 0.0 } else { self };
        let x = if x > 89.0 { 89.0 } else { x };
        let rounded = x * std::f32::consts::LOG2_E + ROUND;
        let n = rounded - ROUND;
        let r = (x - n * LN_2_HIGH) - n * LN_2_LOW;
        let mut series = 1.0 / 5040.0;
        for factorial in [720.0, 120.0, 24.0, 6.0, 2.0] {
            series = series * r + 1.0 / factorial;
        }
        let series = series * r * r + r + 1.0;
        // In two steps, since 2^n itself may be no `f32`.
        let n = rounded.to_bits().wrapping_sub(ROUND.to_bits()) as i32;
        let power = |n: i32| f32::from_bits((n.wrapping_add(127) as u32) << 23);
        let result = series * power(n >> 1) * power(n.wrapping_sub(n >> 1));
        if vanishes { 0.0 } else { result }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_within_one_unit_of_the_rounded_truth() {
        for step in -1_100_000..950_000 {
            let x = step as f32 * 1e-4;
            let (got, truth) = (x.exponential(), f64::from(x).exp() as f32);
            assert!(
                got.to_bits().abs_diff(truth.to_bits()) <= 1,
                "{got} for {truth} at {x}"
            );
        }
        let edges = [f32::NEG_INFINITY, f32::MIN, 0.0, f32::INFINITY];
        assert_eq!(edges.map(f32::exponential), [0.0, 0.0, 1.0, f32::INFINITY]);
        assert!(f32::NAN.exponential().is_nan());
    }
}
