//! The choices of a checked launch. The generator, SplitMix64, is here so that no update of a
//! dependency changes what a seed means.

use std::cell::Cell;

pub(super) struct Random(Cell<u64>);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(Cell::new(seed))
    }

    pub(super) fn bits(&self) -> u64 {
        let mut bits = self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.0.set(bits);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    pub(super) fn below(&self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    /// Removes any one of `items`.
    pub(super) fn take<T>(&self, items: &mut Vec<T>) -> Option<T> {
        match items.len() {
            0 => None,
            len => Some(items.swap_remove(self.below(len))),
        }
    }
}
