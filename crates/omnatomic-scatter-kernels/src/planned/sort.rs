//! A stable radix sort of the items by bin, lowest digit first.
//!
//! Each invocation takes a run of slots, and has a counter of its own for each digit. The counters lie
//! digit by digit, so their prefix sums are the places to which the runs' items go.

use super::{DIGIT_BITS, Digit, Level, SCAN_RUN, SORT_RUN};
use crate::memory::Word;
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

/// Gives `visit` each item of the invocation's runs, and its counter before that is raised.
#[inline(always)]
pub(super) fn count(
    at: Invocation,
    pass: &Digit,
    bins: &[u32],
    order: &[u32],
    counters: &[Word],
    visit: impl Fn(u32, u32),
) {
    let (mut run, runs) = (at.index(), pass.size.items.div_ceil(SORT_RUN));
    while run < runs {
        let mut slot = run * SORT_RUN;
        let end = pass.size.items.min(slot + SORT_RUN);
        while slot < end {
            let item = order[slot as usize];
            // Items that take no part go to one more bin, after the others.
            let digit =
                bins[item as usize].min(pass.size.bins) >> pass.shift & ((1 << DIGIT_BITS) - 1);
            let counter = &counters[(digit * runs + run) as usize];
            let before = counter.load(Relaxed);
            counter.store(before + 1, Relaxed);
            visit(item, before);
            slot += 1;
        }
        run += at.count();
    }
}

/// Turns each run of counts into its own prefix sums, and writes its total to the next level.
#[inline(always)]
pub(super) fn scan_runs(at: Invocation, level: &Level, counters: &[Word]) {
    let mut run = at.index();
    while run < level.len.div_ceil(SCAN_RUN) {
        let (mut n, mut total) = (run * SCAN_RUN, 0);
        let end = level.len.min(n + SCAN_RUN);
        while n < end {
            let counter = &counters[(level.start + n) as usize];
            let count = counter.load(Relaxed);
            counter.store(total, Relaxed);
            total += count;
            n += 1;
        }
        counters[(level.start + level.len + run) as usize].store(total, Relaxed);
        run += at.count();
    }
}

/// Adds to each run all that comes before it, which the next level now holds.
#[inline(always)]
pub(super) fn join_runs(at: Invocation, level: &Level, counters: &[Word]) {
    let mut n = at.index();
    while n < level.len {
        let before = counters[(level.start + level.len + n / SCAN_RUN) as usize].load(Relaxed);
        let counter = &counters[(level.start + n) as usize];
        counter.store(counter.load(Relaxed) + before, Relaxed);
        n += at.count();
    }
}
