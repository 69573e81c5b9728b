//! Sine, cosine and tangent: a series for the reduced angle, and the symmetries of the quadrants.

use super::super::constants;
use super::angle::reduce;
use super::real::{Raw, Real, select};

/// The sine of `r` plus `n` right angles.
#[inline(always)]
fn sine(r: Real, n: u32) -> Real {
    let z = r * r;
    let sin = (r * z).mad(constants::sin(z.0), r);
    let cos = z.mad(constants::cos(z.0), -0.5).mad(z, 1.0);
    select(n & 1 == 0, sin, cos).flipped_by(n << 30)
}

#[inline]
pub(crate) fn sin(x: Raw) -> Raw {
    let (r, n) = reduce(Real(x).abs());
    sine(r, n).flipped_by(Real(x).high()).0
}

#[inline]
pub(crate) fn cos(x: Raw) -> Raw {
    let (r, n) = reduce(Real(x).abs());
    sine(r, n.wrapping_add(1)).0
}

#[inline]
pub(crate) fn sin_cos(x: Raw) -> (Raw, Raw) {
    let (r, n) = reduce(Real(x).abs());
    let sin = sine(r, n).flipped_by(Real(x).high());
    (sin.0, sine(r, n.wrapping_add(1)).0)
}

#[inline]
pub(crate) fn tan(x: Raw) -> Raw {
    let (r, n) = reduce(Real(x).abs());
    let z = r * r;
    let tan = (r * z).mad(constants::tan(z.0), r);
    let tan = select(n & 1 == 0, tan, -tan.recip());
    tan.flipped_by(Real(x).high()).0
}
