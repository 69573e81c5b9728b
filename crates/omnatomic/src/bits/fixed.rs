//! The encoder of exact sums: a finite float as a fixed-point integer, and that as digits.

use crate::number::float::Word;

/// The bits of a finite magnitude as `significand << scale`, in units of the least subnormal.
#[inline(always)]
pub fn split<W: Word>(magnitude: W, fraction_bits: u32) -> (W, u32) {
    let scale = (magnitude >> fraction_bits).low().max(1) - 1;
    (magnitude - (W::from(scale) << fraction_bits), scale)
}

/// Bits `start..start + bits` of `significand << scale`, which may be far wider than `W`. `bits` is
/// from 1 to the width of `W`.
#[inline(always)]
pub fn digit<W: Word>(significand: W, scale: u32, start: u32, bits: u32) -> W {
    let zero = W::from(0);
    let aligned = if start.abs_diff(scale) >= W::BITS {
        zero
    } else if start <= scale {
        significand << (scale - start)
    } else {
        significand >> (start - scale)
    };
    aligned & !zero >> (W::BITS - bits)
}
