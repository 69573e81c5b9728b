//! What each bin received, for the recipes whose cells do not say.

use super::feed::BLOCK;
use super::indices::Window;
use super::parallel::{self, Queue, pieces};
use omnatomic::Atomic;
use omnatomic::order::Relaxed;

pub(super) enum Census<'a> {
    Presence(&'a [u32]),
    Counts(&'a [u32]),
    /// For 2^32 items or more.
    LongCounts(&'a [u64]),
}

impl Census<'_> {
    /// Writes the count, or 0 or 1, of each row from `first` on.
    pub(super) fn read(&self, first: usize, received: &mut [u64]) {
        let rows = (first..).zip(received);
        match self {
            Self::Presence(bits) => {
                rows.for_each(|(row, n)| *n = (bits[row / 32] >> (row % 32) & 1).into())
            }
            Self::Counts(counts) => rows.for_each(|(row, n)| *n = counts[row].into()),
            Self::LongCounts(counts) => rows.for_each(|(row, n)| *n = counts[row]),
        }
    }
}

/// Sets the bit of each row that an item names, and stops early once all are set. Indices outside
/// the window are left for the scatter itself to report.
pub(super) fn mark(window: Window, bits: &mut [u32]) {
    let items = window.index.len();
    let (bits, marked) = (Atomic::from_mut_slice(bits), Atomic::new(0usize));
    let stretches = Queue::new(pieces(0..items, 16 * BLOCK));
    parallel::fork(parallel::threads_for(items, 1 << 16), &|_| {
        let mut buffer = Vec::new();
        for stretch in (&stretches).take_while(|_| marked.load(Relaxed) < window.rows) {
            let mut new = 0;
            for block in pieces(stretch, BLOCK) {
                let rows = window.read(block, &mut buffer).iter();
                for &row in rows.filter(|&&row| (row as usize) < window.rows) {
                    let (word, bit) = (&bits[row as usize / 32], 1 << (row % 32));
                    // Reading first keeps the line shared once the popular rows are marked.
                    if word.load(Relaxed) & bit == 0 {
                        new += usize::from(word.fetch_or(bit, Relaxed) & bit == 0);
                    }
                }
            }
            marked.add(new, Relaxed);
        }
    });
}
