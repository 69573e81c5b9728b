//! Functions of one number. Those of `f32` have no branch and call nothing, so the compiler puts them
//! in vectors. Those of `f64` are the C library's.

use super::super::exp::{Exp, LN_2_HIGH, LN_2_LOW, exp, mul_add, power_of_two, split};
use crate::expr::Unary;
use crate::runtime::isa::widest;
use std::f64::consts::{FRAC_1_PI, PI};
use std::ops::{Add, Div, Mul};

/// The floats in which an expression is computed.
pub(in crate::cpu::planned) trait Float:
    Exp + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn apply(function: Unary, values: &[Self], out: &mut [Self]);
    /// The bits that `apply` gives, if it `fuses` where the CPU can.
    fn exp(self, fuses: bool) -> Self;
    /// Likewise.
    fn sigmoid(self, fuses: bool) -> Self;
}

impl Float for f64 {
    fn apply(function: Unary, values: &[f64], out: &mut [f64]) {
        let function = match function {
            Unary::Neg => |x: f64| -x,
            Unary::Abs => f64::abs,
            Unary::Sign => sign,
            Unary::Exp => f64::exp,
            Unary::Log => f64::ln,
            Unary::Log1p => f64::ln_1p,
            Unary::Sqrt => f64::sqrt,
            Unary::Sin => f64::sin,
            Unary::Cos => f64::cos,
            Unary::Tanh => f64::tanh,
            Unary::Sigmoid => |x: f64| x.sigmoid(false),
            Unary::Erf => libm::erf,
        };
        for (out, &value) in out.iter_mut().zip(values) {
            *out = function(value);
        }
    }

    fn exp(self, _: bool) -> f64 {
        f64::exp(self)
    }

    fn sigmoid(self, _: bool) -> f64 {
        1.0 / (1.0 + f64::exp(-self))
    }
}

impl Float for f32 {
    #[inline(always)]
    fn exp(self, fuses: bool) -> f32 {
        exp(self, fuses)
    }

    /// Its exponential needs no care at either end, where the result is 1 or 0.
    #[inline(always)]
    fn sigmoid(self, fuses: bool) -> f32 {
        let x = if self > 30.0 { 30.0 } else { self };
        let (n, fraction) = split(-if x < -89.0 { -89.0 } else { x }, fuses);
        1.0 / mul_add(fraction + 1.0, power_of_two(n), 1.0, fuses)
    }

    fn apply(function: Unary, values: &[f32], out: &mut [f32]) {
        // A function that is passed by name is called through a shim, which need not be inlined.
        macro_rules! each {
            ($function:expr) => {
                each!(x, _ => $function(x))
            };
            ($x:ident, $fuses:pat => $result:expr) => {
                each(
                    values,
                    out,
                    #[inline(always)]
                    |$x, $fuses| $result,
                )
            };
        }
        match function {
            Unary::Neg => each!(std::ops::Neg::neg),
            Unary::Abs => each!(f32::abs),
            Unary::Sign => each!(sign),
            Unary::Exp => each!(x, fuses => exp(x, fuses)),
            Unary::Log => each!(ln),
            Unary::Log1p => each!(ln_1p),
            Unary::Sqrt => each!(f32::sqrt),
            Unary::Sin => wave(values, out, 0.0, f64::sin),
            Unary::Cos => wave(values, out, 0.5, f64::cos),
            Unary::Tanh => each!(x, fuses => tanh(x, fuses)),
            Unary::Sigmoid => each!(x, fuses => x.sigmoid(fuses)),
            Unary::Erf => each!(x, fuses => erf(x, fuses)),
        }
    }
}

/// The common exponents are computed as PyTorch does, so the root of -∞ is NaN.
pub(super) fn power<F: Float>(exponent: f64, values: &[F], out: &mut [F]) {
    let root = |x: F| F::from_double(x.as_double().sqrt());
    match exponent {
        0.5 => F::apply(Unary::Sqrt, values, out),
        -0.5 => each(values, out, |x, _| F::ONE / root(x)),
        1.0 => out.copy_from_slice(values),
        -1.0 => each(values, out, |x, _| F::ONE / x),
        -2.0 => each(values, out, |x, _| F::ONE / (x * x)),
        3.0 => each(values, out, |x, _| x * x * x),
        _ => {
            for (out, value) in out.iter_mut().zip(values) {
                *out = F::from_double(value.as_double().powf(exponent));
            }
        }
    }
}

#[inline(never)]
fn each<F: Copy>(values: &[F], out: &mut [F], function: impl Fn(F, bool) -> F) {
    widest(
        #[inline(always)]
        move |level| {
            for (out, &value) in out.iter_mut().zip(values) {
                *out = function(value, level.has_fma());
            }
        },
    );
}

/// That of NaN is 0, as in PyTorch.
#[inline(always)]
fn sign<F: Float>(x: F) -> F {
    let is = |test| if test { F::ONE } else { F::ZERO };
    is(x > F::ZERO) - is(x < F::ZERO)
}

/// The highest coefficient comes first.
#[inline(always)]
fn polynomial<F: Float, const N: usize>(x: F, coefficients: [F; N]) -> F {
    let mut sum = coefficients[0];
    let mut nth = 1;
    while nth < N {
        sum = sum * x + coefficients[nth];
        nth += 1;
    }
    sum
}

/// `t / (t + 2)`, where `t = exp(2|x|) - 1` is made without cancellation.
#[inline(always)]
fn tanh(x: f32, fuses: bool) -> f32 {
    let magnitude = if x.abs() > 10.0 { 10.0 } else { x.abs() };
    let (n, fraction) = split(2.0 * magnitude, fuses);
    let t = fraction * power_of_two(n) + (power_of_two(n) - 1.0);
    (t / (t + 2.0)).copysign(x)
}

/// `n ln 2 + 2 artanh(s)`, where `x = 2^n (1 + f)`, `1 + f` is within a factor of √2 of 1, and
/// `s = f / (2 + f)`: a Taylor series in `s`.
#[inline(always)]
fn ln(x: f32) -> f32 {
    const LEAST: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let is_subnormal = x < f32::MIN_POSITIVE;
    let normal = if is_subnormal { x * 8_388_608.0 } else { x };
    let above = normal.to_bits().wrapping_sub(LEAST);
    let n = ((above as i32 >> 23) - if is_subnormal { 23 } else { 0 }) as f32;
    let f = f32::from_bits((above & 0x7f_ffff) + LEAST) - 1.0;
    let s = f / (2.0 + f);
    let rest = s * s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    let ordinary = n * LN_2_HIGH + (f - (s * (f - rest) - n * LN_2_LOW));
    let positive = if x < f32::INFINITY { ordinary } else { x };
    let other = if x == 0.0 {
        f32::NEG_INFINITY
    } else {
        f32::NAN
    };
    if x > 0.0 { positive } else { other }
}

/// The logarithm of the rounded sum, and the first term for what the rounding lost.
#[inline(always)]
fn ln_1p(x: f32) -> f32 {
    let sum = 1.0 + x;
    let lost = (x - (sum - 1.0)) / sum;
    (ln(sum) + if lost.is_nan() { 0.0 } else { lost }).copysign(x)
}

/// The polynomials are minimax fits for the absolute error of the result: of `erf(x) / x - 1` in `x²`
/// up to 1, and of `ln(1 - erf(x))` in `x - 1` up to 4.
#[inline(always)]
fn erf(x: f32, fuses: bool) -> f32 {
    const NEAR: [f32; 7] = [
        7.889_123e-5,
        -8.020_842e-4,
        5.189_535_7e-3,
        -0.026_854_444,
        0.112_836,
        -0.376_126_26,
        0.128_379_17,
    ];
    const FAR: [f32; 7] = [
        1.855_740_7e-4,
        -1.826_163_5e-3,
        9.890_893e-3,
        -0.041_500_688,
        -0.843_118_3,
        -2.638_966_8,
        -1.849_605_6,
    ];
    let x_abs = if x.abs() > 4.0 { 4.0 } else { x.abs() };
    let near = x_abs + x_abs * polynomial(x_abs * x_abs, NEAR);
    let (n, fraction) = split(polynomial(x_abs - 1.0, FAR), fuses);
    let far = 1.0 - (fraction + 1.0) * power_of_two(n);
    (if x_abs < 1.0 { near } else { far }).copysign(x)
}

/// `sin(x + phase × π)`, which is `exactly`. It takes a multiple of π from `x` in `f64`, and has a
/// Taylor series for the rest.
fn wave(values: &[f32], out: &mut [f32], phase: f64, exactly: fn(f64) -> f64) {
    /// Multiples of `PI_HIGH` are exact up to here.
    const LIMIT: f32 = 1e6;
    const PI_HIGH: f64 = f64::from_bits(PI.to_bits() >> 22 << 22);
    /// The last term is what `PI` lacks of π.
    const PI_LOW: f64 = PI - PI_HIGH + 1.224_646_799_147_353_2e-16;
    const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
    const SERIES: [f64; 7] = [
        1.0 / 6_227_020_800.0,
        -1.0 / 39_916_800.0,
        1.0 / 362_880.0,
        -1.0 / 5040.0,
        1.0 / 120.0,
        -1.0 / 6.0,
        1.0,
    ];
    let any_is_large = widest(
        #[inline(always)]
        |_| {
            let mut any_is_large = false;
            for (out, &value) in out.iter_mut().zip(values) {
                let x = f64::from(value);
                let rounded = (x * FRAC_1_PI + phase) + ROUND;
                let turns = (rounded - ROUND) - phase;
                let r = (x - turns * PI_HIGH) - turns * PI_LOW;
                let sine = r * polynomial(r * r, SERIES);
                *out = f64::from_bits(sine.to_bits() ^ rounded.to_bits() << 63) as f32;
                any_is_large |= value.abs() > LIMIT;
            }
            any_is_large
        },
    );
    if any_is_large {
        for (out, &value) in out.iter_mut().zip(values) {
            if value.abs() > LIMIT {
                *out = exactly(value.into()) as f32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_within_three_units_of_the_rounded_truth() {
        use Unary::*;
        let all_magnitudes = (0..=u32::MAX).step_by(99_991).map(f32::from_bits);
        let ordinary = (-20_000..20_000).map(|step| step as f32 * 5e-4);
        let special = [-0.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX];
        let values: Vec<_> = all_magnitudes.chain(ordinary).chain(special).collect();
        let doubles: Vec<_> = values.iter().map(|&x| f64::from(x)).collect();
        let (mut ours, mut truths) = (values.clone(), doubles.clone());
        for function in [
            Neg, Abs, Sign, Exp, Log, Log1p, Sqrt, Sin, Cos, Tanh, Sigmoid, Erf,
        ] {
            f32::apply(function, &values, &mut ours);
            f64::apply(function, &doubles, &mut truths);
            for ((x, got), &truth) in values.iter().zip(&ours).zip(&truths) {
                let truth = truth as f32;
                let is_lost = function == Sigmoid && truth < f32::MIN_POSITIVE && *got == 0.0;
                let is_near = got.to_bits().abs_diff(truth.to_bits()) <= 3;
                assert!(
                    is_near || is_lost || got.is_nan() && truth.is_nan(),
                    "{function:?} of {x} is {got}, not {truth}"
                );
            }
        }
    }
}
