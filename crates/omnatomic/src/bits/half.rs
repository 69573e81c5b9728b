//! Conversions between halves and f32, on the bits. They sit inside retry loops, where the `half`
//! crate's branches would cost a GPU some seventy instructions. NaN payloads are not kept.
//!
//! A half lies in the low bits of a `u32`, since a Vulkan device may have no 16-bit type.

/// Exact.
#[inline(always)]
pub fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// To the nearest, ties to even.
#[inline(always)]
pub fn round_bf16(x: f32) -> u32 {
    let bits = x.to_bits();
    if bits & !SIGN > INFINITY {
        0x7fc0
    } else {
        round_off(bits, 16)
    }
}

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// `bits >> count`, to the nearest, ties to even.
#[inline(always)]
fn round_off(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

pub use f16_conversions::{round_f16, widen_f16};

#[cfg(target_arch = "nvptx64")]
mod f16_conversions {
    use core::arch::asm;

    /// Exact.
    #[inline(always)]
    pub fn widen_f16(bits: u32) -> f32 {
        let wide;
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!("cvt.f32.f16 {}, {};", out(reg32) wide, in(reg16) bits as u16, options(pure, nomem, nostack))
        };
        wide
    }

    /// To the nearest, ties to even.
    #[inline(always)]
    pub fn round_f16(x: f32) -> u32 {
        let bits: u16;
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) x, options(pure, nomem, nostack))
        };
        bits.into()
    }
}

#[cfg(all(target_arch = "amdgpu", feature = "half"))]
mod f16_conversions {
    /// Exact.
    #[inline(always)]
    pub fn widen_f16(bits: u32) -> f32 {
        f16::from_bits(bits as u16) as f32
    }

    /// To the nearest, ties to even.
    #[inline(always)]
    pub fn round_f16(x: f32) -> u32 {
        (x as f16).to_bits().into()
    }
}

/// Vulkan's own conversions may round either way. No step here meets an f32 subnormal that matters.
#[cfg(not(any(target_arch = "nvptx64", all(target_arch = "amdgpu", feature = "half"))))]
mod f16_conversions {
    use super::{INFINITY, SIGN, round_off};

    /// The difference of the exponents' biases, in place.
    const REBIAS: u32 = (127 - 15) << 23;
    const LEAST_SUBNORMAL: f32 = 1.0 / (1 << 24) as f32;

    /// Exact.
    #[inline(always)]
    pub fn widen_f16(bits: u32) -> f32 {
        let magnitude = match bits & 0x7fff {
            subnormal @ ..0x400 => (subnormal as f32 * LEAST_SUBNORMAL).to_bits(),
            normal @ ..0x7c00 => (normal << 13) + REBIAS,
            special => special << 13 | INFINITY,
        };
        f32::from_bits(bits << 16 & SIGN | magnitude)
    }

    /// To the nearest, ties to even.
    #[inline(always)]
    pub fn round_f16(x: f32) -> u32 {
        const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
        const OVERFLOW: u32 = 65536.0_f32.to_bits();
        const HALF: u32 = 0.5_f32.to_bits();

        let magnitude = match x.to_bits() & !SIGN {
            // At 0.5, an f32's last place is the least f16 subnormal, so the addition rounds.
            tiny @ ..LEAST_NORMAL => (f32::from_bits(tiny) + 0.5).to_bits() - HALF,
            normal @ ..OVERFLOW => round_off(normal - REBIAS, 13),
            ..=INFINITY => 0x7c00,
            _ => 0x7e00,
        };
        (x.to_bits() & SIGN) >> 16 | magnitude
    }
}

#[cfg(all(test, feature = "half"))]
mod tests {
    use half::{bf16, f16};

    use super::*;

    #[test]
    fn every_half_and_every_tie_converts_as_the_half_crate_does() {
        let key = |x: f32| (!x.is_nan()).then_some(x.to_bits());
        for bits in 0..=u16::MAX {
            let (short, brain) = (f16::from_bits(bits), bf16::from_bits(bits));
            assert_eq!(
                [widen_f16(bits.into()), widen_bf16(bits.into())].map(key),
                [short.to_f32(), brain.to_f32()].map(key)
            );
            for low in [
                0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xefff, 0xf000,
            ] {
                let x = f32::from_bits(u32::from(bits) << 16 | low);
                assert_eq!(
                    key(f16::from_bits(round_f16(x) as u16).to_f32()),
                    key(f16::from_f32(x).to_f32()),
                    "{x:e}"
                );
                assert_eq!(
                    key(bf16::from_bits(round_bf16(x) as u16).to_f32()),
                    key(bf16::from_f32(x).to_f32()),
                    "{x:e}"
                );
            }
        }
    }
}
