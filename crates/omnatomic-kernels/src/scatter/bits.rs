//! Elements of any size, in buffers of 32-bit words, with no need for any other size of integer.

use super::{Format, NONE, Ranking};
use omnatomic::{Atomic, order::Relaxed, scope::Device, space::Global};

/// A word that kernels write.
pub(super) type Word = Atomic<u32, Device, Global>;

pub(super) const SIGN: u32 = 1 << 31;

/// An element, moved to the top of 64 bits, so that every type has its sign in one place.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    pub(super) high: u32,
    pub(super) low: u32,
}

impl Bits {
    #[inline(always)]
    pub(super) const fn narrow(high: u32) -> Self {
        Self { high, low: 0 }
    }

    #[inline(always)]
    pub(super) const fn splat(word: u32) -> Self {
        Self {
            high: word,
            low: word,
        }
    }

    #[inline(always)]
    pub(super) fn wide(bits: u64) -> Self {
        Self {
            high: (bits >> 32) as u32,
            low: bits as u32,
        }
    }

    #[inline(always)]
    pub(super) fn joined(self) -> u64 {
        (self.high as u64) << 32 | self.low as u64
    }

    /// All ones if the top bit is set.
    #[inline(always)]
    pub(super) fn sign_mask(self) -> u32 {
        (self.high as i32 >> 31) as u32
    }

    #[inline(always)]
    pub(super) fn exceeds(self, other: Self) -> bool {
        self.high > other.high || (self.high == other.high && self.low > other.low)
    }
}

pub(super) trait Load {
    fn get(&self) -> u32;
}

impl Load for u32 {
    #[inline(always)]
    fn get(&self) -> u32 {
        *self
    }
}

impl Load for Word {
    #[inline(always)]
    fn get(&self) -> u32 {
        self.load(Relaxed)
    }
}

impl Format {
    /// The unsigned type that holds a key of this one.
    #[inline(always)]
    pub(super) fn key_cell(self) -> Self {
        Self::unsigned(if self.bits == 64 { 64 } else { 32 })
    }

    #[inline(always)]
    pub(super) fn unsigned(bits: u32) -> Self {
        Self {
            bits,
            signed: 0,
            fraction_bits: 0,
        }
    }

    /// Moves a signed integer up by half its range, or back down.
    #[inline(always)]
    pub(super) fn flip_sign(self, value: Bits) -> Bits {
        Bits {
            high: value.high ^ self.signed << 31,
            ..value
        }
    }

    /// The bits of a word that an element of up to 32 leaves free.
    #[inline(always)]
    pub(super) fn spare(self) -> u32 {
        32 - self.bits
    }

    /// The word that holds the `n`th element of up to 32 bits, and the bit at which it starts.
    #[inline(always)]
    fn place(self, n: u32) -> (usize, u32) {
        // The three sizes have 4, 2 and 1 elements in a word.
        (
            (n >> (2 - self.bits / 16)) as usize,
            n.wrapping_mul(self.bits) % 32,
        )
    }

    #[inline(always)]
    pub(super) fn load<W: Load>(self, words: &[W], n: u32) -> Bits {
        if self.bits == 64 {
            Bits {
                high: words[2 * n as usize + 1].get(),
                low: words[2 * n as usize].get(),
            }
        } else {
            let (word, shift) = self.place(n);
            Bits::narrow(words[word].get() >> shift << self.spare())
        }
    }

    /// Replaces `old`, which no other invocation writes, though it may write a neighbour.
    #[inline(always)]
    pub(super) fn replace(self, words: &[Word], n: u32, old: Bits, new: Bits) {
        if self.bits == 64 {
            words[2 * n as usize].store(new.low, Relaxed);
            words[2 * n as usize + 1].store(new.high, Relaxed);
        } else if self.bits == 32 {
            words[n as usize].store(new.high, Relaxed);
        } else {
            let (word, shift) = self.place(n);
            words[word].xor((old.high ^ new.high) >> self.spare() << shift, Relaxed);
        }
    }

    /// The `n`th element as a bin: [`NONE`] if it is negative or past 32 bits.
    #[inline(always)]
    pub(super) fn bin(self, words: &[u32], n: u32) -> u32 {
        let (bin, above) = if self.bits <= 32 {
            let top = self.load(words, n).high;
            (top >> self.spare(), top >> 31 & self.signed)
        } else {
            let at = (n * (self.bits / 32)) as usize;
            let rest = if self.bits == 128 {
                words[at + 2] | words[at + 3]
            } else {
                0
            };
            (words[at], words[at + 1] | rest)
        };
        if above == 0 { bin } else { NONE }
    }

    /// Where a float's exponent starts in the high word.
    #[inline(always)]
    pub(super) fn exponent_shift(self) -> u32 {
        32 + self.fraction_bits - self.bits
    }

    /// The high word of +∞.
    #[inline(always)]
    pub(super) fn infinity(self) -> u32 {
        !SIGN >> self.exponent_shift() << self.exponent_shift()
    }

    #[inline(always)]
    pub(super) fn is_nan(self, value: Bits) -> bool {
        Bits {
            high: value.high & !SIGN,
            ..value
        }
        .exceeds(Bits::narrow(self.infinity()))
    }
}

// Only a 64-bit value uses the low word of its key.
impl Ranking {
    /// A float's key never has a high word of 0, so a cell that is still 0 shows an empty bin.
    #[inline(always)]
    pub(super) fn key(self, format: Format, value: Bits) -> Bits {
        if format.fraction_bits == 0 {
            Bits {
                high: value.high ^ format.signed << 31 ^ self.flip,
                low: value.low ^ self.flip,
            }
        } else if format.is_nan(value) {
            Bits::splat(self.nan)
        } else {
            let order = value.sign_mask();
            Bits {
                high: value.high ^ (order | SIGN) ^ self.flip,
                low: value.low ^ order ^ self.flip,
            }
        }
    }

    /// The value that has `key`; for NaN, the quiet one with no payload.
    #[inline(always)]
    pub(super) fn value(self, format: Format, key: Bits) -> Bits {
        let rank = Bits {
            high: key.high ^ self.flip,
            low: key.low ^ self.flip,
        };
        if format.fraction_bits == 0 {
            format.flip_sign(rank)
        } else if key.high == self.nan {
            Bits::narrow(format.infinity() | format.infinity() >> 1)
        } else {
            let order = !rank.sign_mask();
            Bits {
                high: rank.high ^ (order | SIGN),
                low: rank.low ^ order,
            }
        }
    }
}
