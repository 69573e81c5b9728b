//! Each angle is a series `s + tail`, or a right angle less that.

use super::super::constants::{self, RIGHT_ANGLE};
use super::real::{REFINES_RECIP, Raw, Real, SIGN, consts, select, two_to};

/// `π/2 - times × (s + tail)`.
#[inline(always)]
fn complement(times: Raw, s: Real, tail: Real) -> Real {
    s.mad(-times, const { RIGHT_ANGLE[0] }) + tail.mad(-times, const { RIGHT_ANGLE[1] })
}

/// Whether `x` is near ±1, and a series. There it is for half of `acos |x|`, and elsewhere for `asin x`.
#[inline(always)]
fn arcsine(x: Real) -> (bool, Real, Real) {
    let steep = x.abs() > 0.57;
    let half = x.abs().mad(-0.5, 0.5);
    let z = select(steep, half, x * x);
    let s = select(steep, half.root(), x);
    (steep, s, s * z * constants::asin(z.0))
}

#[inline]
pub(crate) fn asin(x: Raw) -> Raw {
    let (steep, s, tail) = arcsine(Real(x));
    let size = select(steep, complement(2.0, s, tail), s + tail);
    size.with_sign_of(Real(x)).0
}

#[inline]
pub(crate) fn acos(x: Raw) -> Raw {
    let (steep, s, tail) = arcsine(Real(x));
    let angle = select(x > 0.57, s + tail, complement(1.0, s, tail));
    select(steep, angle + angle, angle).0
}

/// The arctangent of `t`, which is from 0 to 1, or of its reciprocal.
#[inline(always)]
fn arctangent(t: Real, inverted: bool) -> Real {
    let z = t * t;
    let angle = (t * z).mad(constants::atan(z.0), t);
    select(
        inverted,
        -angle + const { RIGHT_ANGLE[0] } + const { RIGHT_ANGLE[1] },
        angle,
    )
}

#[inline]
pub(crate) fn atan(x: Raw) -> Raw {
    let size = Real(x).abs();
    let inverted = size > 1.0;
    let recip = select(REFINES_RECIP & (size > two_to(64)), 0.0, size.recip());
    let angle = arctangent(select(inverted, recip, size), inverted);
    angle.with_sign_of(Real(x)).0
}

#[inline]
pub(crate) fn atan2(y: Raw, x: Raw) -> Raw {
    let rise = Real(y).abs();
    let run = Real(x).abs();
    let inverted = rise > run;
    let slope = select(inverted, run, rise).over(select(inverted, rise, run));
    // Two zeros and two infinities have no quotient, but they have an angle.
    let slope = select(rise == run, select(rise == 0.0, 0.0, 1.0), slope);
    let angle = arctangent(slope, inverted);
    let angle = select(Real(x).high() & SIGN == 0, angle, -angle + consts::PI);
    angle.with_sign_of(Real(y)).0
}
