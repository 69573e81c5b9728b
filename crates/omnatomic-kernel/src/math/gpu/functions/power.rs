//! Powers and roots.

use super::super::chip;
use super::exponential::exp_of_sum;
use super::logarithm::long_ln;
use super::real::{BIAS, INFINITY, NAN, Raw, Real, SHIFT, SINGLE, VULKAN, select, two_to};

#[cfg(not(target_arch = "spirv"))]
pub(crate) use chip::sqrt;

/// Vulkan's own may be several ulps out, even for a perfect square.
#[cfg(target_arch = "spirv")]
#[inline]
pub(crate) fn sqrt(x: Raw) -> Raw {
    let x = Real(x);
    let lift = if x < 1.0 { BIAS / 4 } else { -BIAS / 4 };
    let root = (x * two_to(2 * lift)).root() * two_to(-lift);
    select((x == 0.0) | (x == INFINITY), x, root).0
}

#[inline]
pub(crate) fn cbrt(x: Raw) -> Raw {
    let x = Real(x);
    // `|x| = a × 8^n`, where `a` is well within the range of an `f32`.
    let (a, n) = if SINGLE {
        // Only a product that is not fused can overflow below.
        let usual = if VULKAN { 1 } else { 0 };
        let small = x.abs() < 1.0;
        let a = select(small, x * two_to(48), x * two_to(-3 * usual));
        (a.abs(), if small { -16 } else { usual })
    } else {
        let (m, e) = x.abs().split(0.5);
        let about_a_third = e.wrapping_mul(0x5555) >> 16;
        (m * two_to(e - 3 * about_a_third), about_a_third)
    };
    let log2 = chip::log2_estimate(a.0 as f32);
    let estimate = Real(chip::exp2_estimate(log2 * (1.0 / 3.0)) as Raw);
    // Newton's method, with an estimate of the slope `-1 / 3 root²`.
    let slope = Real((chip::exp2_estimate(log2 * (-2.0 / 3.0)) * (-1.0 / 3.0)) as Raw);
    let refine = |root: Real| (root * root).residual(root, -a).mad(slope, root);
    let root = refine(if SINGLE { estimate } else { refine(estimate) }) * two_to(n);
    select(x.abs().is_ordinary(), root.with_sign_of(x), x).0
}

#[inline]
pub(crate) fn hypot(x: Raw, y: Raw) -> Raw {
    let x = Real(x).abs();
    let y = Real(y).abs();
    let ordered = x > y;
    let large = select(ordered, x, y);
    let small = select(ordered, y, x);
    // The larger's exponent, moved a little so that both it and its negative are normal.
    let e = (((large.high() >> SHIFT) as i32 & (2 * BIAS - 2)) | 1) - BIAS;
    let large = large * two_to(-e);
    let small = small * two_to(-e);
    let length = large.mad(large, small * small).root() * two_to(e);
    select((x == INFINITY) | (y == INFINITY), INFINITY, length).0
}

#[inline]
pub(crate) fn powi(x: Raw, n: i32) -> Raw {
    let mut square = Real(x);
    let mut product = Real(1.0);
    let mut bits = n.unsigned_abs();
    while bits != 0 {
        product = select(bits & 1 == 1, product * square, product);
        square = square * square;
        bits >>= 1;
    }
    if n < 0 {
        Real(1.0).over(product).0
    } else {
        product.0
    }
}

#[inline]
pub(crate) fn powf(x: Raw, y: Raw) -> Raw {
    let x = Real(x);
    let y = Real(y);
    let (ln, ln_rest) = long_ln(x.abs());
    let product = y * ln;
    let size = exp_of_sum(product, y.mad(ln_rest, y.residual(ln, -product)));
    let size = select((x == -1.0) & !y.is_nan(), 1.0, size);

    // 0 for an even `y`, 1 for an odd one, and NaN for an infinite one.
    let parity = Real(chip::trunc((y * 0.5).0)).mad(-2.0, y).abs();
    let odd = parity == 1.0;
    let fractional = (parity > 0.0) & !odd;
    let value = select(odd, size.with_sign_of(x), size);
    let value = select(fractional & (-x).is_ordinary(), NAN, value);
    select((x == 1.0) | (y == 0.0), 1.0, value).0
}
