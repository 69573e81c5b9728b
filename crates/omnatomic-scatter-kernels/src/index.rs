//! From an index to its bin, and the record of those that name none.

use super::memory::{Input, Word};
use super::params::{Bits, Encoding, IndexRule, IndexValue, NONE, record};
use omnatomic::order::Relaxed;

impl IndexValue {
    /// [`NONE`] if it is negative or past 32 bits.
    #[inline(always)]
    fn as_bin(self) -> u32 {
        if self.lower.high | self.upper.low | self.upper.high == 0 {
            self.lower.low
        } else {
            NONE
        }
    }
}

impl IndexRule {
    #[inline(always)]
    fn value(&self, index: &[Input], n: u32) -> IndexValue {
        let wide = Encoding::unsigned(64);
        let sign = |top: Bits| top.sign_mask() & self.signed.wrapping_neg();
        let lower = if self.bits >= 64 {
            wide.load(index, n * (self.bits / 64))
        } else {
            let narrow = Encoding::unsigned(self.bits & 63);
            let top = narrow.load(index, n);
            Bits {
                high: sign(top),
                low: (top.high ^ sign(top)) >> narrow.spare() ^ sign(top),
            }
        };
        let upper = if self.bits == 128 {
            wide.load(index, 2 * n + 1)
        } else {
            Bits {
                high: sign(lower),
                low: sign(lower),
            }
        };
        IndexValue { lower, upper }
    }

    /// The bin that is left out, or [`NONE`].
    #[inline(always)]
    pub(super) fn ignored_bin(&self) -> u32 {
        if self.ignoring != 0 {
            self.ignored.as_bin()
        } else {
            NONE
        }
    }

    /// `bin`, or [`NONE`] if it is past the last or left out.
    #[inline(always)]
    pub(super) fn admit(&self, bin: u32) -> u32 {
        if (bin < self.bins) & (bin != self.ignored_bin()) {
            bin
        } else {
            NONE
        }
    }

    /// The bin of the `n`th index, or [`NONE`] if it is bad or left out.
    #[inline(always)]
    pub(super) fn unrecorded_bin(&self, index: &[Input], n: u32) -> u32 {
        self.admit(self.value(index, n).as_bin())
    }

    /// The same, and a bad index goes on record as lying at `position`.
    #[inline(always)]
    pub(super) fn bin(&self, index: &[Input], n: u32, position: u32, record: &[Word]) -> u32 {
        let value = self.value(index, n);
        let bin = self.admit(value.as_bin());
        if bin == NONE {
            let ignored = (self.ignoring != 0)
                & (value.lower == self.ignored.lower)
                & (value.upper == self.ignored.upper);
            if !ignored {
                self.note(value, position, record);
            }
        }
        bin
    }

    #[inline(always)]
    fn note(&self, value: IndexValue, position: u32, record: &[Word]) {
        // One test of the length stands for all below. The loads spare an input of nothing but bad
        // indices from meeting on one address.
        if record.len() < record::WORDS
            || record[record::FAILED].load(Relaxed) != 0
                && record[record::FIRST].load(Relaxed) >= !position
        {
            return;
        }
        record[record::FAILED].store(1, Relaxed);
        record[record::FIRST].max(!position, Relaxed);
        if record[record::TAKEN].swap(1, Relaxed) == 0 {
            record[record::POSITION].store(position, Relaxed);
            record[record::SIGNED].store(self.signed, Relaxed);
            record[record::BINS].store(self.bins, Relaxed);
            record[record::VALUE].store(value.lower.low, Relaxed);
            record[record::VALUE + 1].store(value.lower.high, Relaxed);
            record[record::VALUE + 2].store(value.upper.low, Relaxed);
            record[record::VALUE + 3].store(value.upper.high, Relaxed);
        }
    }
}
