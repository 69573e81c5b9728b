//! Values of `f32`, `f16` and `bf16`, four to a load.

use super::operation::{Number, double};
use super::params::{Bits, Encoding};

/// Four of something, which one instruction can reach if they are 16 bytes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Four<T>(pub(super) [T; 4]);

/// Four values, as they lie in memory.
pub(super) trait FourValues: Copy {
    fn widen(self) -> [f64; 4];
}

impl FourValues for Four<f32> {
    #[inline(always)]
    fn widen(self) -> [f64; 4] {
        let [a, b, c, d] = self.0;
        [double(a), double(b), double(c), double(d)]
    }
}

/// Four halves that have so many bits of fraction.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct FourHalves<const FRACTION_BITS: u32>([u32; 2]);

impl<const FRACTION_BITS: u32> FourValues for FourHalves<FRACTION_BITS> {
    #[inline(always)]
    fn widen(self) -> [f64; 4] {
        let encoding = Encoding {
            fraction_bits: FRACTION_BITS,
            ..Encoding::unsigned(16)
        };
        let top = |word: u32| f64::widen(encoding, Bits::narrow(word & 0xffff_0000));
        let [first, second] = self.0;
        [top(first << 16), top(first), top(second << 16), top(second)]
    }
}
