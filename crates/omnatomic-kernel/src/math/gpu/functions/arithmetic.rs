//! The functions whose results are exact, or rounded once.

use super::super::chip;
use super::real::{DIGITS, INFINITY, NAN, Raw, Real, VULKAN, select, two_to, within_reach};

macro_rules! roundings {
    ($($name:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $name(x: Raw) -> Raw {
            let whole = Real(chip::$name(x));
            // Vulkan's need not keep the sign of a zero.
            if VULKAN { whole.with_sign_of(Real(x)).0 } else { whole.0 }
        }
    )*};
}
roundings!(floor, ceil, trunc, round_ties_even);

#[inline(always)]
pub(crate) fn round(x: Raw) -> Raw {
    // With a whole half, the float just below 0.5 would round up.
    const NEARLY_HALF: Raw = 0.5 - Raw::EPSILON / 4.0;
    trunc((Real(NEARLY_HALF).with_sign_of(Real(x)) + x).0)
}

#[inline(always)]
pub(crate) fn fract(x: Raw) -> Raw {
    (Real(x) - trunc(x)).0
}

#[inline(always)]
pub(crate) fn mul_add(a: Raw, b: Raw, c: Raw) -> Raw {
    if VULKAN {
        fused(Real(a), Real(b), Real(c)).0
    } else {
        chip::mad(a, b, c)
    }
}

/// Boldo and Melquiond's method, on operands that are scaled so that nothing overflows or underflows.
#[inline]
fn fused(a: Real, b: Real, c: Real) -> Real {
    if !(a.abs().is_ordinary() & b.abs().is_ordinary()) {
        return a * b + c;
    }
    if !c.abs().is_ordinary() {
        return select(c == 0.0, a * b, c);
    }
    let (x, x_exponent) = a.abs().split(1.0);
    let (y, y_exponent) = b.abs().split(1.0);
    let (z, z_exponent) = c.abs().split(1.0);
    let gap = z_exponent - x_exponent - y_exponent;
    if gap > DIGITS + 3 {
        return c;
    }
    // Far below the product, only the sign of the addend matters.
    let z = z.with_sign_of(c) * two_to(if gap < -3 * DIGITS { -3 * DIGITS } else { gap });
    let x = x.flipped_by(a.high() ^ b.high());
    let product = x * y;
    let (sum, sum_error) = exact_sum(product, z);
    let (rest, lost) = exact_sum(sum_error, x.residual(y, -product));
    // Rounding the rest to an odd number keeps it from making a false tie.
    let neighbour = rest.abs().mad(Raw::EPSILON * 0.625, 0.0).with_sign_of(lost) + rest;
    let rest = select((lost != 0.0) & (rest.low() & 1 == 0), neighbour, rest);
    (sum + rest).scaled(within_reach(x_exponent + y_exponent))
}

/// A sum and its rounding error.
#[inline(always)]
fn exact_sum(a: Real, b: Real) -> (Real, Real) {
    let ordered = a.abs() >= b.abs();
    select(ordered, a, b).plus_smaller(select(ordered, b, a))
}

/// Long division, with nearly a float's worth of digits in each step. The operator `%` will not do,
/// since it is inexact on NVIDIA and Vulkan.
#[inline]
pub(crate) fn rem_euclid(x: Raw, y: Raw) -> Raw {
    const STEP: i32 = DIGITS - 5;
    let x = Real(x);
    let y = Real(y).abs();
    if !((x.abs() >= y) & (x.abs() < INFINITY) & (y > 0.0)) {
        return select(x.abs() < y, select(x < 0.0, x + y, x), NAN).0;
    }
    let (rest, x_exponent) = x.abs().split(0.5);
    let (divisor, y_exponent) = y.split(0.5);
    let recip = divisor.recip();
    let mut rest = rest.with_sign_of(x);
    let mut digits = x_exponent - y_exponent;
    loop {
        let step = if digits < STEP { digits } else { STEP };
        rest = rest * two_to(step);
        let quotient = Real(chip::round_ties_even((rest * recip).0));
        rest = (-quotient).residual(divisor, rest);
        digits -= step;
        if digits == 0 {
            break;
        }
    }
    let positive = select(rest < 0.0, rest + divisor, rest).scaled(y_exponent);
    select(rest == 0.0, x * 0.0, positive).0
}

#[inline(always)]
pub(crate) fn div_euclid(x: Raw, y: Raw) -> Raw {
    let quotient = Real(trunc(Real(x).over(Real(y)).0));
    let moved = quotient - Real(1.0).with_sign_of(Real(y));
    select(x < 0.0 && rem_euclid(x, y) > 0.0, moved, quotient).0
}
