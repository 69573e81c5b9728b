//! The steps that make a plan, but for the sort. They check all that a run later trusts.

use super::{Along, Narrow, Permute, Size, Span, Spread};
use crate::memory::{Input, Output, Word};
use crate::{NONE, record};
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

/// Writes a word for each number below `len`. rust-gpu would refuse a closure that holds a buffer.
macro_rules! tabulate {
    ($at:ident, $len:expr, $words:ident, |$n:ident| $word:expr) => {{
        let mut $n = $at.index();
        while $n < $len {
            $words[$n as usize].store($word, Relaxed);
            $n += $at.count();
        }
    }};
}

/// The first number below `end` for which the test fails, or `end`.
macro_rules! partition_point {
    ($end:expr, |$n:ident| $is_before:expr) => {{
        let (mut start, mut end) = (0, $end);
        while start < end {
            let $n: u32 = start + (end - start) / 2;
            if $is_before {
                start = $n + 1;
            } else {
                end = $n;
            }
        }
        start
    }};
}

/// A bad index goes on record. It becomes [`NONE`], as does one that is left out.
#[inline(always)]
pub(super) fn narrow(
    at: Invocation,
    params: &Narrow,
    given: &[Input],
    bins: &[u32],
    narrowed: &[Word],
    record: &[Word],
) {
    let mut n = at.index();
    while n < params.len {
        let position = params.first + n;
        let index = if params.are_sources != 0 && bins[position as usize] == NONE {
            0
        } else {
            params.rule.bin(given, n, position, record)
        };
        narrowed[position as usize].store(index, Relaxed);
        n += at.count();
    }
}

#[inline(always)]
pub(super) fn spread(
    at: Invocation,
    params: &Spread,
    given: &[Input],
    flat: &[Word],
    record: &[Word],
) {
    let Along { items, inner } = params.along;
    let (a, b, c, d) = (
        params.spans[0],
        params.spans[1],
        params.spans[2],
        params.spans[3],
    );
    tabulate!(at, params.len, flat, |n| {
        let within = |outer: u32, span: Span| outer * span.len + n / span.step % span.len;
        let position = within(within(within(within(0, a), b), c), d);
        let bin = params.rule.bin(given, position, position, record);
        if bin == NONE {
            NONE
        } else {
            (n / inner / items * params.rule.bins + bin) * inner + n % inner
        }
    });
}

#[inline(always)]
pub(super) fn number(at: Invocation, size: Size, order: &[Word]) {
    tabulate!(at, size.items, order, |slot| slot);
}

/// Finds where each bin starts among the sorted items.
#[inline(always)]
pub(super) fn offsets(at: Invocation, size: Size, bins: &[u32], order: &[u32], offsets: &[Word]) {
    tabulate!(at, size.bins + 1, offsets, |bin| {
        partition_point!(size.items, |slot| bins[order[slot as usize] as usize] < bin)
    });
}

/// Names each item's bin by its first slot, which leaves their order as it is.
#[inline(always)]
pub(super) fn rename(at: Invocation, size: Size, bins: &[u32], order: &[u32], renamed: &[Word]) {
    tabulate!(at, size.items, renamed, |item| {
        let bin = bins[item as usize];
        if bin == NONE {
            NONE
        } else {
            partition_point!(size.items, |slot| bins[order[slot as usize] as usize] < bin)
        }
    });
}

/// Finds each item's bin, where items are slots.
#[inline(always)]
pub(super) fn bins(at: Invocation, size: Size, offsets: &[u32], bins: &[Word]) {
    tabulate!(at, size.items, bins, |item| {
        let started = partition_point!(size.bins + 1, |bin| offsets[bin as usize] <= item);
        if started == 0 || started > size.bins {
            NONE
        } else {
            started - 1
        }
    });
}

/// Finds the longest bin, and the first offset that is below the one before it.
#[inline(always)]
pub(super) fn measure(at: Invocation, size: Size, offsets: &[u32], record: &[Word]) {
    let (mut bin, mut longest) = (at.index(), 0);
    while bin < size.bins {
        let (start, end) = (offsets[bin as usize], offsets[bin as usize + 1]);
        if end < start {
            record[record::FIRST].max(!(bin + 1), Relaxed);
        } else {
            longest = longest.max(end - start);
        }
        bin += at.count();
    }
    if longest > record[record::LONGEST].load(Relaxed) {
        record[record::LONGEST].max(longest, Relaxed);
    }
}

#[inline(always)]
pub(super) fn permute(
    at: Invocation,
    params: &Permute,
    order: &[u32],
    from: &[Input],
    to: &[Output],
) {
    let mut by_slot = at.index();
    while by_slot < params.items * params.width {
        let by_item =
            order[(by_slot / params.width) as usize] * params.width + by_slot % params.width;
        let (source, target) = if params.to_items == 0 {
            (by_item, by_slot)
        } else {
            (by_slot, by_item)
        };
        params
            .value
            .store(to, target, params.value.load(from, source));
        by_slot += at.count();
    }
}

/// The index and the sources of the transpose, by item.
#[inline(always)]
pub(super) fn transpose(
    at: Invocation,
    size: Size,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    index: &[Word],
    sources: &[Word],
) {
    let mut slot = at.index();
    while slot < size.items {
        let item = order[slot as usize] as usize;
        let (bin, source) = if bins[item] == NONE {
            (NONE, 0)
        } else {
            (rows[slot as usize], bins[item])
        };
        index[item].store(bin, Relaxed);
        sources[item].store(source, Relaxed);
        slot += at.count();
    }
}
