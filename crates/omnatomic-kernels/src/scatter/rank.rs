//! Values as keys, and back. Only a 64-bit value uses the low word of its key.

use super::bits::SIGN;
use super::params::{Bits, Encoding, Keying};
use omnatomic::bits::FloatKeys;

impl Keying {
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
