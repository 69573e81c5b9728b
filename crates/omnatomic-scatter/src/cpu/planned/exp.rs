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

    #[inline(always)]
    fn exponential(self) -> f32 {
        exp(self, false)
    }
}

/// It is quicker if it `fuses` its steps, on a CPU that can, and may then differ in the last bit.
#[inline(always)]
pub(super) fn exp(x: f32, fuses: bool) -> f32 {
    // Subnormal arithmetic is slow on some CPUs, and masks of -∞ are common. NaN passes both tests.
    let vanishes = x < -104.0;
    let x = if vanishes { 0.0 } else { x };
    let (n, fraction) = split(if x > 89.0 { 89.0 } else { x }, fuses);
    // In two steps, since 2^n itself may be no `f32`.
    let result = (fraction + 1.0) * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1));
    if vanishes { 0.0 } else { result }
}

#[inline(always)]
pub(super) fn mul_add(a: f32, b: f32, c: f32, fuses: bool) -> f32 {
    if fuses { a.mul_add(b, c) } else { a * b + c }
}

/// `n` and `exp(r) - 1`, where `x = n ln 2 + r` and `r` is within `ln 2 / 2`: a Taylor series.
#[inline(always)]
pub(super) fn split(x: f32, fuses: bool) -> (i32, f32) {
    /// Adding this rounds to a whole number, which is left in the low bits.
    const ROUND: f32 = 1.5 * (1 << 23) as f32;

    let rounded = mul_add(x, std::f32::consts::LOG2_E, ROUND, fuses);
    let n = rounded - ROUND;
    let r = mul_add(n, -LN_2_LOW, mul_add(n, -LN_2_HIGH, x, fuses), fuses);
    // In pairs, since one long chain of steps would leave the CPU waiting.
    let square = r * r;
    let low = mul_add(r, 1.0 / 6.0, 0.5, fuses);
    let middle = mul_add(r, 1.0 / 120.0, 1.0 / 24.0, fuses);
    let high = mul_add(r, 1.0 / 5040.0, 1.0 / 720.0, fuses);
    let series = mul_add(mul_add(high, square, middle, fuses), square, low, fuses);
    let n = rounded.to_bits().wrapping_sub(ROUND.to_bits()) as i32;
    (n, mul_add(series, square, r, fuses))
}

/// Short enough for its multiples to be exact.
pub(super) const LN_2_HIGH: f32 = 355.0 / 512.0;
pub(super) const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

#[inline(always)]
pub(super) fn power_of_two(n: i32) -> f32 {
    f32::from_bits((n.wrapping_add(127) as u32) << 23)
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
