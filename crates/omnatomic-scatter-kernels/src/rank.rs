//! Values and positions as keys, and back. Only a 64-bit value uses the low word of its key.

use super::bits::SIGN;
use super::params::{Bits, Encoding, Keying};
use omnatomic::bits::FloatKeys;

impl Keying {
    /// Whether the first or the last item wins, whatever its value.
    #[inline(always)]
    pub(super) fn is_by_position(self) -> bool {
        self.nan == 0
    }

    /// Neither 0 nor all ones, but for [`NONE`](super::NONE), which comes before all positions.
    #[inline(always)]
    pub(super) fn position_key(self, position: u32) -> u32 {
        position.wrapping_add(1) ^ self.flip
    }

    /// The position that has `key`.
    #[inline(always)]
    pub(super) fn position(self, key: u32) -> u32 {
        (key ^ self.flip) - 1
    }

    /// Whether the earlier of two items wins, where that goes by position.
    #[inline(always)]
    pub(super) fn takes_first(self) -> bool {
        self.flip != 0
    }

    /// A float's key never has a high word of 0.
    #[inline(always)]
    pub(super) fn key(self, encoding: Encoding, value: Bits) -> Bits {
        if encoding.fraction_bits != 0 {
            self.float_keys(encoding).key(value)
        } else {
            encoding.flip_sign(value) ^ each_word(encoding, self.flip)
        }
    }

    /// The value that has `key`; for NaN, the quiet one with no payload.
    #[inline(always)]
    pub(super) fn value(self, encoding: Encoding, key: Bits) -> Bits {
        if encoding.fraction_bits != 0 {
            self.float_keys(encoding).bits(key)
        } else {
            encoding.flip_sign(key ^ each_word(encoding, self.flip))
        }
    }

    #[inline(always)]
    fn float_keys(self, encoding: Encoding) -> FloatKeys<Bits> {
        FloatKeys {
            sign: Bits::narrow(SIGN),
            ones: each_word(encoding, u32::MAX),
            infinity: Bits::narrow(encoding.infinity()),
            quiet_nan: encoding.quiet_nan(),
            flip: each_word(encoding, self.flip),
            nan: each_word(encoding, self.nan),
        }
    }
}

#[inline(always)]
fn each_word(encoding: Encoding, word: u32) -> Bits {
    Bits {
        high: word,
        low: if encoding.bits == 64 { word } else { 0 },
    }
}
