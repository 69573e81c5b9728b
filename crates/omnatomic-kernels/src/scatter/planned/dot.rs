//! The dot product of each item's two rows: an SDDMM, and the gradient of a plan's weights.
//!
//! Items are taken in the plan's order, so neighbours share their bin's row.

use super::Dot;
use super::real::Real;
use super::rows::{Fours, Lanes, element, multiply_add};
use crate::Invocation;
use crate::scatter::memory::{Input, Output};
use crate::scatter::{Bits, NONE};

/// The two runs of columns behind one result.
#[derive(Clone, Copy)]
struct Pair {
    by_bin: u32,
    by_row: u32,
    /// 0 for an item that takes no part.
    len: u32,
    result: u32,
}

impl Pair {
    #[inline(always)]
    fn nth(n: u32, dot: &Dot, bins: &[u32], order: &[u32], rows: &[u32]) -> Self {
        let (slot, head) = ((n / dot.heads) as usize, n % dot.heads);
        let item = order[slot];
        let (bin, row) = (bins[item as usize], rows[slot]);
        let (bin, row, len) = if bin == NONE {
            (0, 0, 0)
        } else {
            (bin, row, dot.head_width)
        };
        Self {
            by_bin: (bin * dot.heads + head) * len,
            by_row: (row * dot.heads + head) * len,
            len,
            result: item * dot.heads + head,
        }
    }
}

#[inline(always)]
pub(super) fn any<T: Real>(
    at: Invocation,
    dot: &Dot,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    by_bin: &[Input],
    by_row: &[Input],
    output: &[Output],
) {
    let mut nth = dot.first + at.index();
    while nth < dot.end {
        let (pair, mut sum, mut n) = (Pair::nth(nth, dot, bins, order, rows), T::of(0.0), 0);
        while n < pair.len {
            let (a, b) = (
                dot.value.load(by_bin, pair.by_bin + n),
                dot.value.load(by_row, pair.by_row + n),
            );
            sum = sum + T::widen(dot.value, a) * T::widen(dot.value, b);
            n += 1;
        }
        dot.value.store(output, pair.result, sum.narrow(dot.value));
        nth += at.count();
    }
}

/// The launch counts columns in fours.
///
/// # Safety
/// The plan's arrays are of one checked plan, and there is a row for each of its bins and sources.
#[inline(always)]
pub(super) unsafe fn fours(
    at: Invocation,
    dot: &Dot,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    by_bin: &[Fours],
    by_row: &[Fours],
    output: &[Output],
) {
    let mut nth = dot.first + at.index();
    while nth < dot.end {
        let (pair, mut sums, mut n) = (
            Pair::nth(nth, dot, bins, order, rows),
            Fours::from_fn(|_| 0.0),
            0,
        );
        while n < pair.len {
            // SAFETY: the caller's promise.
            let (a, b) = unsafe {
                (
                    element(by_bin, pair.by_bin + n),
                    element(by_row, pair.by_row + n),
                )
            };
            sums = Fours::from_fn(|lane| multiply_add(a.lane(lane), b.lane(lane), sums.lane(lane)));
            n += 1;
        }
        let sum = (sums.lane(0) + sums.lane(1)) + (sums.lane(2) + sums.lane(3));
        dot.value
            .store(output, pair.result, Bits::narrow(sum.to_bits()));
        nth += at.count();
    }
}
