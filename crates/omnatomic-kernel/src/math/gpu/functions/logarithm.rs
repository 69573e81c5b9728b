//! `ln x = e ln 2 + ln(1 + f)`, where `x = (1 + f) × 2^e`. With `s = f / (2 + f)`, the last term is
//! `2 atanh s`, whose series is short.

use super::super::chip;
use super::super::constants::{self, LN_2, LOG2_E, LOG10_2, LOG10_E, SHORT_LN_2, TWO_THIRDS};
use super::real::{INFINITY, NAN, Raw, Real, SHIFT, SINGLE, consts, select, two_to};

/// Whether the chip's own `log2` is accurate near 1.
const NATIVE: bool = SINGLE && cfg!(target_arch = "amdgpu");

#[inline(always)]
fn native_log2(x: Real) -> Real {
    let tiny = x < Raw::MIN_POSITIVE;
    let lifted = x * select(tiny, two_to(32), 1.0);
    Real(chip::log2_estimate(lifted.0 as f32) as Raw) - select(tiny, 32.0, 0.0)
}

/// `f` and `e`.
#[inline(always)]
fn reduce(x: Real) -> (Real, Real) {
    let (m, e) = x.split(consts::FRAC_1_SQRT_2);
    (m - 1.0, Real(e as Raw))
}

/// `ln(1 + f) - f + addend`. Since `2s = f - sf`, the error of `s` touches only this small part.
#[inline(always)]
fn tail(f: Real, addend: Real) -> Real {
    let s = f * (f + 2.0).recip();
    let z = s * s;
    s.mad(z.mad(constants::ln(z.0), -f), addend)
}

#[inline(always)]
fn natural(f: Real, e: Real) -> Real {
    e.mad(
        const { SHORT_LN_2[0] },
        f + tail(f, e * const { SHORT_LN_2[1] }),
    )
}

/// `value`, unless `x` is zero, negative, infinite or NaN.
#[inline(always)]
fn or_special(x: Real, value: Real) -> Real {
    let special = select(x == 0.0, -INFINITY, select(x > 0.0, INFINITY, NAN));
    select(x.is_ordinary(), value, special)
}

#[inline]
pub(crate) fn ln(x: Raw) -> Raw {
    let x = Real(x);
    if NATIVE {
        let log2 = native_log2(x);
        return log2.mad(const { LN_2[0] }, log2 * const { LN_2[1] }).0;
    }
    let (f, e) = reduce(x);
    or_special(x, natural(f, e)).0
}

#[inline]
pub(crate) fn log2(x: Raw) -> Raw {
    let x = Real(x);
    if NATIVE {
        return native_log2(x).0;
    }
    let (f, e) = reduce(x);
    let small = tail(f, Real(-0.0)).mad(consts::LOG2_E, f * const { LOG2_E[1] });
    or_special(x, f.mad(const { LOG2_E[0] }, small) + e).0
}

#[inline]
pub(crate) fn log10(x: Raw) -> Raw {
    let x = Real(x);
    if NATIVE {
        let log2 = native_log2(x);
        return log2
            .mad(const { LOG10_2[0] }, log2 * const { LOG10_2[1] })
            .0;
    }
    let (f, e) = reduce(x);
    let small = e.mad(const { LOG10_2[1] }, f * const { LOG10_E[1] });
    let small = tail(f, Real(-0.0)).mad(consts::LOG10_E, small);
    let value = e.residual(const { LOG10_2[0] }, f.mad(const { LOG10_E[0] }, small));
    or_special(x, value).0
}

#[inline(always)]
pub(crate) fn log(x: Raw, base: Raw) -> Raw {
    Real(ln(x)).over(Real(ln(base))).0
}

#[inline]
pub(crate) fn ln_1p(x: Raw) -> Raw {
    let x = Real(x);
    let sum = x + 1.0;
    // With `1 + f` from 0.75 to 1.5, `f = x / 2^e + (1 / 2^e - 1)` is exact, though the sum is not.
    let (_, e) = sum.split_normal(0.75);
    let scaled = x.with_high(x.high().wrapping_sub((e << SHIFT) as u32));
    let f = scaled + two_to(2 - e).mad(0.25, -1.0);
    or_special(sum, natural(f, Real(e as Raw)))
        .with_sign_of(x)
        .0
}

/// `ln x` as a sum of two floats, with as many more digits as an exponent has.
#[inline(always)]
pub(super) fn long_ln(x: Real) -> (Real, Real) {
    let (f, e) = reduce(x);
    let recip = (f + 2.0).recip();
    let s = f * recip;
    let s_rest = (-s).residual(f, s.mad(-2.0, f)) * recip;

    // The series after `2s` is `s³ k`.
    let z = s * s;
    let cube = z * s;
    let cube_rest = s.residual(s, -z).mad(s, z.residual(s, -cube));
    let (k, k_rest) = Real(const { TWO_THIRDS[0] }).plus_smaller(z * constants::long_ln(z.0));
    let term = cube * k;
    let term_rest = cube_rest.mad(k, cube.residual(k, -term));
    let term_rest = cube.mad(k_rest + const { TWO_THIRDS[1] }, term_rest);

    let (series, series_rest) = (s + s).plus_smaller(term);
    // The series has the slope `2 / (1 - z)`.
    let rest = (s_rest + s_rest).mad(z.mad(z, z) + 1.0, series_rest + term_rest);
    let (sum, sum_rest) = (e * const { SHORT_LN_2[0] }).plus_smaller(series);
    let special = select(x == 0.0, -INFINITY, x);
    let rest = e.mad(const { SHORT_LN_2[1] }, sum_rest + rest);
    (select(x.is_ordinary(), sum, special), rest)
}
