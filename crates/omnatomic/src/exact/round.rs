//! Rounds the limbs, once, in 32-bit arithmetic.

use super::limb::Addend;
use super::sealed::{Array, Exact};
use crate::number::float::Word;

/// `digit + x`, and the carry of -1, 0 or 1.
#[inline(always)]
fn add_signed(digit: u32, x: i32) -> (u32, i32) {
    let sum = digit.wrapping_add(x as u32);
    (sum, (sum < digit) as i32 + (x >> 31))
}

/// The float nearest to the sum of `limb(i) * 2^(32 i)` least subnormals.
#[inline(always)]
pub(super) fn nearest<T: Exact>(limb: impl Fn(usize) -> Addend) -> T {
    let count = T::Digits::LEN;
    let mut digits = T::NO_DIGITS;
    let (mut below, mut carry, mut i) = (0, 0, 0);
    while i < count {
        let Addend { low, high } = if i + 1 < count {
            limb(i)
        } else {
            Addend { low: 0, high: 0 }
        };
        let (digit, first) = add_signed(low, below);
        let (digit, second) = add_signed(digit, carry);
        digits.set(i, digit);
        (below, carry, i) = (high, first + second, i + 1);
    }

    let negative = *digits.at(count - 1) >> 31 != 0;
    // In bits: the magnitude's length, and the place of its lowest one.
    let (mut length, mut lowest) = (0, 0);
    i = 0;
    while i < count {
        let mut digit = *digits.at(i);
        if negative {
            digit = if length == 0 {
                digit.wrapping_neg()
            } else {
                !digit
            };
            digits.set(i, digit);
        }
        if digit != 0 {
            if length == 0 {
                lowest = 32 * i as u32 + digit.trailing_zeros();
            }
            length = 32 * (i as u32 + 1) - digit.leading_zeros();
        }
        i += 1;
    }

    let dropped = if length > T::FRACTION_BITS {
        length - T::FRACTION_BITS - 1
    } else {
        0
    };
    let mut significand = T::Word::from(bits_from(&digits, dropped));
    if const { T::Word::BITS > 32 } {
        significand = significand | T::Word::from(bits_from(&digits, dropped + 32)) << 32;
    }
    let half = dropped > 0 && bits_from(&digits, dropped - 1) & 1 != 0;
    let up = half && (lowest + 1 < dropped || significand.low() & 1 != 0);

    // The leading one, and any carry from rounding, run on into the exponent.
    let word =
        (T::Word::from(dropped) << T::FRACTION_BITS) + significand + T::Word::from(up as u32);
    let word = if word < T::INFINITY_BITS {
        word
    } else {
        T::INFINITY_BITS
    };
    T::of_word(if negative { word | T::SIGN_WORD } else { word })
}

/// The 32 bits that start at bit `start`.
#[inline(always)]
fn bits_from<D: Array<u32>>(digits: &D, start: u32) -> u32 {
    let (index, shift) = (start as usize / 32, start % 32);
    let above = if index + 1 < D::LEN {
        *digits.at(index + 1)
    } else {
        0
    };
    *digits.at(index) >> shift | above << 1 << (31 - shift)
}
