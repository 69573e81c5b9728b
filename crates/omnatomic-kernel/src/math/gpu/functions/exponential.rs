//! `e^x = 2^n × e^r`, where `n` is the integer nearest to `x / ln 2`.

use super::super::chip;
use super::super::constants::{self, LOG2_E, SHORT_LN_2};
use super::real::{
    BIAS, INFINITY, ROUNDER, Raw, Real, SHIFT, SINGLE, VULKAN, consts, select, two_to,
};

/// Whether the chip's own `2^x` is accurate enough.
pub(super) const NATIVE: bool = SINGLE && !VULKAN;
/// Past this, both `e^x` and `2^x` have overflowed or underflowed.
const LIMIT: Raw = BIAS as Raw + if SINGLE { 25.0 } else { 65.0 };

#[inline(always)]
pub(super) fn native_exp2(x: Real) -> Real {
    Real(chip::exp2_estimate(x.0 as f32) as Raw)
}

/// `value`, unless `x` is so large that it is garbage.
#[inline(always)]
fn saturate(x: Real, value: Real) -> Real {
    select(x.abs() > LIMIT, select(x < 0.0, 0.0, INFINITY), value)
}

/// `x - n ln 2`.
#[inline(always)]
fn reduce(x: Real, n: Real) -> Real {
    n.mad(const { -SHORT_LN_2[1] }, n.mad(const { -SHORT_LN_2[0] }, x))
}

#[inline(always)]
fn series(r: Real) -> Real {
    Real(constants::exp(r.0)).mad(r, 1.0).mad(r, 1.0)
}

/// `e^x × 2^shift`, for a small `shift`.
#[inline(always)]
pub(super) fn shifted_exp(x: Real, shift: i32) -> Real {
    if NATIVE {
        // Whatever of `n` does not fit in an exponent is left to the instruction, which also deals
        // with infinities and NaN. The rounded sum ends in the exponent's field.
        let offset = ROUNDER + (BIAS + shift) as Raw;
        let field = x.mad(consts::LOG2_E, offset).0;
        let field = Real(field.max(ROUNDER + 1.0).min(ROUNDER + (2 * BIAS) as Raw));
        let r = x.mad(
            const { LOG2_E[1] },
            x.mad(const { LOG2_E[0] }, Real(offset) - field),
        );
        return native_exp2(r) * field.with_high(field.high() << SHIFT);
    }
    let (whole, n) = x.nearest(consts::LOG2_E);
    saturate(x, series(reduce(x, whole)).scaled(n.wrapping_add(shift)))
}

/// `e^(x + rest)`, where `rest` is small, or garbage if `x` is huge.
#[inline(always)]
pub(super) fn exp_of_sum(x: Real, rest: Real) -> Real {
    let (whole, n) = x.nearest(consts::LOG2_E);
    let r = whole.mad(const { -SHORT_LN_2[0] }, x) + whole.mad(const { -SHORT_LN_2[1] }, rest);
    saturate(x, series(r).scaled(n))
}

#[inline]
pub(crate) fn exp(x: Raw) -> Raw {
    shifted_exp(Real(x), 0).0
}

#[inline]
pub(crate) fn exp2(x: Raw) -> Raw {
    let x = Real(x);
    if NATIVE {
        // The instruction gives no subnormals.
        let tiny = x < (1 - BIAS) as Raw;
        let power = native_exp2(select(tiny, x + 32.0, x));
        return select(tiny, power * two_to(-32), power).0;
    }
    let (whole, n) = x.nearest(1.0);
    let r = x - whole;
    saturate(x, Real(constants::exp2(r.0)).mad(r, 1.0).scaled(n)).0
}

#[inline]
pub(crate) fn exp_m1(x: Raw) -> Raw {
    const OVERFLOWS: Raw = (BIAS as Raw + 1.25) * consts::LN_2;
    let x = Real(x);
    // Up to ln 1.5, an `n` of 1 would double the error of the series.
    let (whole, n) = select(x.abs() < 0.41, 0.0, x).nearest(consts::LOG2_E);
    let r = reduce(x, whole);
    let series = (r * r).mad(constants::exp_m1(r.0), r);
    // Halved, since `2^n` may overflow where the result does not.
    let half = two_to(n.wrapping_sub(1));
    let value = select(n == 0, series, series.mad(half, half - 0.5) * 2.0);
    let value = select(x > OVERFLOWS, INFINITY, select(x < -64.0, -1.0, value));
    value.with_sign_of(x).0
}
