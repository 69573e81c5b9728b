//! An angle as a number of right angles, and a rest within about π/4 of zero.

use super::super::constants::{RIGHT_ANGLE, TWO_OVER_PI};
use super::super::format::{MODERATE_ANGLE, WINDOW};
use super::real::{BIAS, DIGITS, Raw, Real, SHIFT, SINGLE, VULKAN, consts, two_to};

/// Of an angle that is not negative. Only the last two bits of the number are right.
#[inline(always)]
pub(super) fn reduce(x: Real) -> (Real, u32) {
    if x > MODERATE_ANGLE {
        return reduce_huge(x);
    }
    let (whole, n) = x.nearest(consts::FRAC_2_PI);
    let rest = whole.residual(const { -RIGHT_ANGLE[0] }, x);
    let rest = whole.residual(const { -RIGHT_ANGLE[1] }, rest);
    (whole.mad(const { -RIGHT_ANGLE[2] }, rest), n as u32)
}

/// Payne and Hanek's method. `x` is an integer times a power of two, so of the bits of 2/π, the early
/// ones add only whole turns to `x × 2/π`, and the late ones next to nothing. The product of the
/// integer and the window between them is in fixed point, with two bits before the point.
#[inline]
fn reduce_huge(x: Real) -> (Real, u32) {
    let start = (x.high() >> SHIFT & (2 * BIAS + 1) as u32) as i32 - BIAS - (DIGITS - 1) + 30;
    let first = start as usize / 32;
    let top = x.high() & ((1 << SHIFT) - 1) | 1 << SHIFT;

    // The most significant word is first.
    let mut product = [0; WINDOW];
    let mut carry = 0;
    let mut top_carry = 0;
    let mut previous = 0;
    let mut at = WINDOW;
    while at > 0 {
        at -= 1;
        let word = shift_left(table(first + at), table(first + at + 1), start as u32 % 32);
        if SINGLE {
            (carry, product[at]) = multiply(top, word, carry, 0);
        } else {
            let from_top;
            (top_carry, from_top) = multiply(top, previous, top_carry, 0);
            (carry, product[at]) = multiply(x.low(), word, carry, from_top);
            previous = word;
        }
    }

    // The fraction is read as signed, in pieces that convert exactly.
    const PIECE: usize = if SINGLE { 24 } else { 32 };
    const PIECES: usize = if SINGLE { 3 } else { 4 };
    let leading = (product[0] << 2) as i32 >> (34 - PIECE);
    let mut sum = Real(leading as Raw) * two_to(2 - PIECE as i32);
    let mut rest = Real(-0.0);
    let mut piece = 1;
    while piece < PIECES {
        let from = piece * PIECE;
        let bits = shift_left(product[from / 32], product[from / 32 + 1], from as u32 % 32);
        let value = Real((bits >> (32 - PIECE)) as Raw) * two_to(2 - (from + PIECE) as i32);
        let (next, error) = sum.plus_smaller(value);
        sum = next;
        rest = rest + error;
        piece += 1;
    }
    let small = sum.mad(const { RIGHT_ANGLE[1] }, rest * consts::FRAC_PI_2);
    let angle = sum.residual(const { RIGHT_ANGLE[0] }, small);
    // The product with zero turns an infinity into NaN.
    (x.mad(0.0, angle), product[0].wrapping_add(1 << 29) >> 30)
}

#[inline(always)]
fn table(at: usize) -> u32 {
    const LAST: usize = TWO_OVER_PI.len() - 1;
    #[cfg(target_arch = "spirv")]
    return TWO_OVER_PI[if at < LAST { at } else { LAST }];
    #[cfg(not(target_arch = "spirv"))]
    {
        const _: () = assert!((BIAS + 32 - DIGITS) as usize / 32 + WINDOW <= LAST);
        const _: () = assert!(MODERATE_ANGLE >= 1.0 / Raw::EPSILON / (1 << 30) as Raw);
        // SAFETY: by these assertions, the window of any angle above a moderate one is in the table.
        unsafe { *const { &TWO_OVER_PI }.get_unchecked(at) }
    }
}

/// The high word of a pair that is shifted by less than 32.
#[inline(always)]
fn shift_left(high: u32, low: u32, by: u32) -> u32 {
    high << by | low >> 1 >> (31 - by)
}

/// The high and low words of `a * b + c + d`.
#[inline(always)]
fn multiply(a: u32, b: u32, c: u32, d: u32) -> (u32, u32) {
    if const { !VULKAN } {
        let wide = u64::from(a) * u64::from(b) + u64::from(c) + u64::from(d);
        return ((wide >> 32) as u32, wide as u32);
    }
    // A device need not have 64-bit integers. No sum of these halves overflows.
    const HALF: u32 = 0xffff;
    let low = (a & HALF) * (b & HALF) + (c & HALF) + (d & HALF);
    let cross = (a >> 16) * (b & HALF) + (c >> 16) + (low >> 16);
    let middle = (a & HALF) * (b >> 16) + (d >> 16) + (cross & HALF);
    let high = (a >> 16) * (b >> 16) + (cross >> 16) + (middle >> 16);
    (high, middle << 16 | low & HALF)
}
