//! `f16` and `bf16` to and from `f32`, for devices that have no 16-bit types. A half lies in the top
//! of its word.

use super::Format;
use super::bits::SIGN;

const F16: u32 = 10;
const BF16: u32 = 7;

const INFINITY: u32 = 0x7f80_0000;
const F16_INFINITY: u32 = 0x7c00;
/// The difference of the exponent biases, 127 - 15, in an `f32`'s exponent field.
const REBIAS: u32 = 112 << 23;
/// The least normal `f16`, as an `f32`.
const F16_NORMAL: u32 = REBIAS + (1 << 23);
/// The least subnormal `f16`: 2⁻²⁴.
const F16_UNIT: f32 = 1.0 / 16_777_216.0;

#[inline(always)]
pub(super) fn widen(format: Format, word: u32) -> f32 {
    if format.fraction_bits != F16 {
        return f32::from_bits(word);
    }
    let half = (word & !SIGN) >> 16;
    let magnitude = if half >= F16_INFINITY {
        half << 13 | INFINITY
    } else if half >> F16 != 0 {
        (half << 13) + REBIAS
    } else {
        (half as f32 * F16_UNIT).to_bits()
    };
    f32::from_bits(word & SIGN | magnitude)
}

/// Rounds to nearest, ties to even.
#[inline(always)]
pub(super) fn narrow(format: Format, value: f32) -> u32 {
    let (sign, magnitude) = (value.to_bits() & SIGN, value.to_bits() & !SIGN);
    let half = if format.bits == 32 {
        return value.to_bits();
    } else if magnitude > INFINITY {
        !SIGN >> 16
    } else if format.fraction_bits == BF16 {
        shift_rounding(magnitude, 16)
    } else if magnitude >= F16_NORMAL {
        let rounded = shift_rounding(magnitude - REBIAS, 13);
        if rounded < F16_INFINITY {
            rounded
        } else {
            F16_INFINITY
        }
    } else {
        // In units of 2⁻²⁴ the significand lies this far too high.
        let shift = 126 - (magnitude >> 23);
        if shift < 25 {
            shift_rounding(magnitude & 0x7f_ffff | 1 << 23, shift)
        } else {
            0
        }
    };
    sign | half << 16
}

#[inline(always)]
fn shift_rounding(bits: u32, shift: u32) -> u32 {
    (bits + (1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}

#[cfg(test)]
mod tests {
    use super::*;
    use ::half::{bf16, f16};

    const fn format(fraction_bits: u32) -> Format {
        Format {
            bits: 16,
            signed: 0,
            fraction_bits,
        }
    }

    #[test]
    fn every_f16_widens_exactly() {
        for bits in 0..=u16::MAX {
            let (got, want) = (
                widen(format(F16), u32::from(bits) << 16),
                f16::from_bits(bits).to_f32(),
            );
            assert!(
                got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan(),
                "{bits:#x}"
            );
        }
    }

    #[test]
    fn narrowing_rounds_to_even_at_and_beside_every_tie() {
        for tie in (0..=u32::MAX).step_by(1 << 12) {
            for value in [tie.wrapping_sub(1), tie, tie + 1].map(f32::from_bits) {
                let [got_f16, got_bf16] =
                    [F16, BF16].map(|bits| (narrow(format(bits), value) >> 16) as u16);
                if value.is_nan() {
                    assert!(f16::from_bits(got_f16).is_nan() && bf16::from_bits(got_bf16).is_nan());
                } else {
                    assert_eq!(
                        (got_f16, got_bf16),
                        (
                            f16::from_f32(value).to_bits(),
                            bf16::from_f32(value).to_bits()
                        ),
                        "{value:e}"
                    );
                }
            }
        }
    }
}
