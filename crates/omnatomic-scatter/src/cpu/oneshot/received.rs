//! What each bin received, for the recipes whose cells do not say.

use super::feed::BLOCK;
use super::window::Window;
use crate::reduce::Needs;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::runtime::scratch::padded;
use omnatomic::Atomic;
use omnatomic::order::Relaxed;

/// The rows that are read at once.
pub(super) const ROWS_AT_ONCE: usize = 256;

/// How much is kept for each bin. The number is its bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Record {
    Nothing = 0,
    Presence = 1,
    Counts = 32,
    /// For 2^32 items or more.
    LongCounts = 64,
}

impl Record {
    pub(super) fn of(needs: Needs, items: usize) -> Self {
        match needs {
            Needs::Nothing => Self::Nothing,
            Needs::Presence => Self::Presence,
            Needs::Count if u32::try_from(items).is_ok() => Self::Counts,
            Needs::Count => Self::LongCounts,
        }
    }

    pub(super) fn bytes(self, rows: usize) -> usize {
        padded(rows.div_ceil(32) * 4 * self as usize)
    }

    /// The most rows that fit in `bytes`.
    pub(super) fn rows_in(self, bytes: usize) -> usize {
        let rows = bytes.saturating_mul(8).checked_div(self as usize);
        rows.unwrap_or(usize::MAX)
    }
}

pub(super) enum Received<'a> {
    Presence(&'a [u32]),
    Counts(&'a [u32]),
    LongCounts(&'a [u64]),
}

impl Received<'_> {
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

    /// Sets the rows that receive something to `start`.
    pub(super) fn restart<A: Copy>(&self, cells: &mut [A], lanes: usize, start: A) {
        let mut received = [0; ROWS_AT_ONCE];
        for (nth, cells) in cells.chunks_mut(ROWS_AT_ONCE * lanes).enumerate() {
            self.read(ROWS_AT_ONCE * nth, &mut received[..cells.len() / lanes]);
            let rows = cells.chunks_exact_mut(lanes).zip(received);
            rows.filter(|&(_, count)| count > 0)
                .for_each(|(row, _)| row.fill(start));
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
