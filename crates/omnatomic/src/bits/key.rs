//! Floats as unsigned keys, so that an integer maximum finds the one that should win.

use core::ops::{BitAnd, BitXor};

/// An integer that rises with the float that has these `bits`, and puts -0 below +0. `sign` is its
/// sign bit, and `ones` all of its bits.
#[inline(always)]
pub fn rank<W: Copy + Default + PartialOrd + BitXor<Output = W>>(bits: W, sign: W, ones: W) -> W {
    let reversal = if bits >= sign {
        ones ^ sign
    } else {
        W::default()
    };
    bits ^ sign ^ reversal
}

/// One float type under one of min, max, minimum and maximum. No key is 0, so a cell that is still
/// 0 shows an empty bin.
#[derive(Clone, Copy)]
pub struct FloatKeys<W> {
    /// The sign bit.
    pub sign: W,
    /// All of the type's bits.
    pub ones: W,
    /// The bits of +∞.
    pub infinity: W,
    /// The bits of the quiet NaN with no payload.
    pub quiet_nan: W,
    /// `ones` for a minimum, which reverses the order, and 0 for a maximum.
    pub flip: W,
    /// The key of every NaN: below that of any number if it loses, and `ones` if it wins.
    pub nan: W,
}

impl<W: Copy + Default + PartialOrd + BitAnd<Output = W> + BitXor<Output = W>> FloatKeys<W> {
    /// The key of the float that has these `bits`.
    #[inline(always)]
    pub fn key(self, bits: W) -> W {
        let ranked = rank(bits, self.sign, self.ones) ^ self.flip;
        let is_nan = bits & (self.ones ^ self.sign) > self.infinity;
        if is_nan { self.nan } else { ranked }
    }

    /// The bits of the float that has `key`.
    #[inline(always)]
    pub fn bits(self, key: W) -> W {
        let rank = key ^ self.flip;
        let order = if rank >= self.sign {
            self.sign
        } else {
            self.ones
        };
        if key == self.nan {
            self.quiet_nan
        } else {
            rank ^ order
        }
    }
}
