//! Integer results, which are true unless they have 64 bits, and the widening of any value.

use super::operation::Number;
use super::params::{Bits, Encoding};
use super::quad::Quad;
use super::soft::Soft;

/// Stands for any product that is too large for 32 bits.
const SATURATED: Bits = Bits { high: 1, low: 0 };

/// A result, which may not fit its type. rust-gpu refuses an `Option` of two words.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) bits: Bits,
    overflows: u32,
}

impl Outcome {
    /// One that fits.
    #[inline(always)]
    pub(super) fn of(bits: Bits) -> Self {
        Self { bits, overflows: 0 }
    }

    /// The same, but a float of the `output` does not fit if it is not finite, and `own` was. Only
    /// results of integers are checked.
    #[inline(always)]
    pub(super) fn checked(mut self, output: Encoding, own: Bits) -> Self {
        if output.fraction_bits != 0 && output.is_finite(own) && !output.is_finite(self.bits) {
            self.overflows = 1;
        }
        self
    }

    #[inline(always)]
    pub(super) fn fits(self) -> bool {
        self.overflows == 0
    }
}

impl Encoding {
    /// An integer or a `bool`, in 64 bits.
    #[inline(always)]
    pub(super) fn extend(self, value: Bits) -> Bits {
        if self.bits == 64 {
            return value;
        }
        let high = self.sign_of(value);
        Bits {
            high,
            low: (self.canonical(value).high ^ high) >> self.spare() ^ high,
        }
    }

    /// All ones if this integer is negative.
    #[inline(always)]
    pub(super) fn sign_of(self, value: Bits) -> u32 {
        if self.kind == Self::SIGNED {
            value.sign_mask()
        } else {
            0
        }
    }

    /// An integer or a `bool`, in 128 bits.
    #[inline(always)]
    pub(super) fn quad(self, value: Bits) -> Quad {
        Quad::extending(self.extend(value), self.sign_of(value))
    }

    /// The low bits of an integer of 64.
    #[inline(always)]
    pub(super) fn truncate(self, value: Bits) -> Bits {
        if self.bits == 64 {
            value
        } else {
            Bits::narrow(value.low << self.spare())
        }
    }

    /// A true `bool` as 1, and anything else as it is.
    #[inline(always)]
    pub(super) fn canonical(self, value: Bits) -> Bits {
        if self.kind == Self::BOOL {
            Bits::narrow(value.high.min(1 << 24))
        } else {
            value
        }
    }

    /// One of these as one of `wide`, which must hold it.
    #[inline(always)]
    pub(super) fn widen_to(self, wide: Self, value: Bits) -> Bits {
        let is_float = self.fraction_bits != 0;
        if is_float && self.bits == wide.bits {
            value
        } else if wide.fraction_bits == 0 {
            wide.truncate(self.extend(value))
        } else if is_float && wide.bits == 32 {
            Bits::narrow(f32::widen(self, value).to_bits())
        } else {
            widen_to_float(
                self.bits,
                self.kind,
                self.fraction_bits,
                wide.bits,
                wide.fraction_bits,
                value,
            )
        }
    }

    /// The sum of `total` and `own`, over `divisor`. `own` and the result are of this type.
    /// A float is rounded once, and an integer down.
    #[inline(always)]
    pub(super) fn quotient(self, total: Quad, own: Bits, divisor: u32) -> Outcome {
        if self.fraction_bits != 0 {
            let sum = Soft::of_integer(total, 0).plus(Soft::of_float(self, own));
            return Outcome::of(sum.over(divisor).nearest(self));
        }
        let mut result = total.plus(self.quad(own));
        if divisor != 1 {
            // The floor of a negative quotient is that of the complement, complemented.
            let sign = result.sign_mask();
            result = result.flipped(sign).divided(divisor).0.flipped(sign);
        }
        self.fitted(result)
    }

    /// A product of 64 bits, as one of these.
    #[inline(always)]
    pub(super) fn of_product(self, product: Bits) -> Outcome {
        self.fitted(Quad::extending(product, product.sign_mask()))
    }

    #[inline(always)]
    fn fitted(self, integer: Quad) -> Outcome {
        let bits = self.truncate(integer.lower());
        let fits = self.bits == 64 || self.quad(bits).equals(integer);
        Outcome {
            bits,
            overflows: if fits { 0 } else { 1 },
        }
    }

    /// The product of two integers of 64 bits, for a result of this type. It wraps if that has 64 too.
    /// Otherwise it saturates, so that a product which has grown too large stays so, until a factor of 0.
    #[inline(always)]
    pub(super) fn times(self, a: Bits, b: Bits) -> Bits {
        let product = wrapping_product(a, b);
        if self.bits == 64 || a.high | a.low == 0 || b.high | b.low == 0 {
            return product;
        }
        let a = magnitude(a);
        let b = magnitude(b);
        if a.high | b.high | full_product(a.low, b.low).high == 0 {
            product
        } else {
            SATURATED
        }
    }
}

/// It is long and seldom runs, so each image has it once. Words go to a function in registers.
#[inline(never)]
fn widen_to_float(
    bits: u32,
    kind: u32,
    fraction_bits: u32,
    wide_bits: u32,
    wide_fraction_bits: u32,
    value: Bits,
) -> Bits {
    let given = Encoding {
        bits,
        kind,
        fraction_bits,
    };
    let number = if fraction_bits != 0 {
        Soft::of_float(given, value)
    } else {
        Soft::of_integer(given.quad(value), 0)
    };
    number.nearest(Encoding {
        fraction_bits: wide_fraction_bits,
        ..Encoding::unsigned(wide_bits)
    })
}

#[inline(always)]
fn magnitude(value: Bits) -> Bits {
    Quad::extending(value, 0).negated(value.sign_mask()).lower()
}

#[inline(always)]
pub(super) fn wrapping_product(a: Bits, b: Bits) -> Bits {
    let lower = full_product(a.low, b.low);
    let crossed = a
        .high
        .wrapping_mul(b.low)
        .wrapping_add(a.low.wrapping_mul(b.high));
    Bits {
        high: lower.high.wrapping_add(crossed),
        ..lower
    }
}

/// By halves, whose products fit in a word.
#[inline(always)]
fn full_product(a: u32, b: u32) -> Bits {
    let first = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
    Bits {
        high: (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16),
        low: a.wrapping_mul(b),
    }
}
