//! The hyperbolic functions by `exp`, with a series where that would cancel, and their inverses by `ln_1p`.

use super::super::constants;
use super::exponential::{NATIVE, native_exp2, shifted_exp};
use super::logarithm::ln_1p;
use super::real::{DIGITS, NAN, REFINES_RECIP, Raw, Real, consts, select, two_to};

/// From here on, `e^-x` is nothing beside `e^x`.
const FLAT: Raw = 20.0;

/// `(e^|x| + sign × e^-|x|) / 2`. The first half is finite for longer than `e^|x|` is.
#[inline(always)]
fn halves(x: Real, sign: Raw) -> Real {
    let half = shifted_exp(x.abs(), -1);
    let sum = half.recip().mad(0.25 * sign, half);
    select(REFINES_RECIP & (x.abs() > FLAT), half, sum)
}

#[inline]
pub(crate) fn sinh(x: Raw) -> Raw {
    let x = Real(x);
    let z = x * x;
    let series = (x * z).mad(constants::sinh(z.0), x);
    select(x.abs() < 1.0, series, halves(x, -1.0).with_sign_of(x)).0
}

#[inline]
pub(crate) fn cosh(x: Raw) -> Raw {
    halves(Real(x), 1.0).0
}

#[inline]
pub(crate) fn tanh(x: Raw) -> Raw {
    let size = Real(x).abs();
    let z = size * size;
    let series = (size * z).mad(constants::tanh(z.0), size);
    // The larger the power, the less its error matters, so its argument needs no extra digits.
    let power = if NATIVE {
        native_exp2(size * (2.0 * consts::LOG2_E))
    } else {
        shifted_exp(select(size > FLAT, FLAT, size) * 2.0, 0)
    };
    let value = select(size < 0.625, series, (power + 1.0).recip().mad(-2.0, 1.0));
    value.with_sign_of(Real(x)).0
}

/// `ln(1 + x + excess)`, where `excess` tends to `x`, and is garbage for a huge one.
#[inline(always)]
fn area(x: Real, excess: Real) -> Real {
    let huge = x > two_to(DIGITS);
    Real(ln_1p(select(huge, x, x + excess).0)) + select(huge, consts::LN_2, 0.0)
}

#[inline]
pub(crate) fn asinh(x: Raw) -> Raw {
    let size = Real(x).abs();
    let excess = size * size * (size.mad(size, 1.0).root() + 1.0).recip();
    area(size, excess).with_sign_of(Real(x)).0
}

#[inline]
pub(crate) fn acosh(x: Raw) -> Raw {
    let t = Real(x) - 1.0;
    select(t < 0.0, NAN, area(t, t.mad(t, t + t).root())).0
}

#[inline]
pub(crate) fn atanh(x: Raw) -> Raw {
    let size = Real(x).abs();
    let gap = -size + 1.0;
    // `2x / (1 - x)`, with the division's error in the smaller term.
    let twice = size + size;
    let ratio = select(
        gap == 0.0,
        Raw::INFINITY,
        (twice * size).mad(gap.recip(), twice),
    );
    let value = Real(ln_1p(ratio.0)) * 0.5;
    select(gap < 0.0, NAN, value).with_sign_of(Real(x)).0
}
