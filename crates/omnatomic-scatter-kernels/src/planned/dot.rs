//! The dot product of each item's two rows: an SDDMM, and the gradient of a plan's weights.
//!
//! Items are taken in the plan's order, so neighbours share their bin's row. A long row is summed in
//! blocks, which are joined in software.

use super::Dot;
use super::rows::{Fours, Lanes, element, multiply_add};
use crate::NONE;
use crate::memory::{Input, Output};
use crate::operation::Number;
use crate::real::Real;
use crate::soft::Soft;
use omnatomic_kernel::Invocation;

/// The products in one chain of roundings.
const BLOCK: u32 = 128;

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

/// A pair's result, from the sum that `$block` makes of the columns from `$n` up to `$end`. rust-gpu would
/// refuse a closure that holds buffers.
macro_rules! in_blocks {
    ($dot:ident, $pair:ident, |$n:ident, $end:ident| $block:expr) => {{
        let mut total = Soft::MINUS_ZERO;
        let mut $n = 0;
        loop {
            let $end = $pair.len.min($n + BLOCK);
            let sum = $block;
            if $pair.len <= BLOCK {
                break sum.narrow($dot.value);
            }
            total = total.plus(soft(sum));
            if $end == $pair.len {
                break total.nearest($dot.value);
            }
        }
    }};
}

#[inline(always)]
fn soft<T: Real>(value: T) -> Soft {
    Soft::of_float(T::ENCODING, value.bits())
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
        let pair = Pair::nth(nth, dot, bins, order, rows);
        let result = in_blocks!(dot, pair, |n, end| {
            let mut sum = T::of(0.0);
            while n < end {
                let a = dot.value.load(by_bin, pair.by_bin + n);
                let b = dot.value.load(by_row, pair.by_row + n);
                sum = sum + T::widen(dot.value, a) * T::widen(dot.value, b);
                n += 1;
            }
            sum
        });
        dot.value.store(output, pair.result, result);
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
        let pair = Pair::nth(nth, dot, bins, order, rows);
        let result = in_blocks!(dot, pair, |n, end| {
            let mut sums = Fours::from_fn(|_| 0.0);
            while n < end {
                // SAFETY: the caller's promise.
                let a = unsafe { element(by_bin, pair.by_bin + n) };
                // SAFETY: the caller's promise.
                let b = unsafe { element(by_row, pair.by_row + n) };
                sums = Fours::from_fn(|lane| {
                    multiply_add(a.lane(lane), b.lane(lane), sums.lane(lane))
                });
                n += 1;
            }
            (sums.lane(0) + sums.lane(1)) + (sums.lane(2) + sums.lane(3))
        });
        dot.value.store(output, pair.result, result);
        nth += at.count();
    }
}
