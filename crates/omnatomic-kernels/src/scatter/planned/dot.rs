//! The dot product of each item's two rows: an SDDMM, and the gradient of a plan's weights.
//!
//! Items are taken in the plan's order, so neighbours share their bin's row.

use super::Dot;
use super::real::Real;
use super::rows::{Fours, Lanes, element, multiply_add};
use crate::Invocation;
use crate::scatter::NONE;
use crate::scatter::memory::{Input, Output};

/// Gives `product` where each result's two runs of columns start.
#[inline(always)]
fn each<T: Real>(
    at: Invocation,
    dot: &Dot,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    output: &[Output],
    product: impl Fn(u32, u32) -> T,
) {
    let mut n = at.index();
    while n < dot.items * dot.heads {
        let (slot, head) = ((n / dot.heads) as usize, n % dot.heads);
        let item = order[slot];
        let (bin, start) = (bins[item as usize], |row: u32| {
            (row * dot.heads + head) * dot.head_width
        });
        let sum = if bin == NONE {
            T::of(0.0)
        } else {
            product(start(bin), start(rows[slot]))
        };
        dot.value
            .store(output, item * dot.heads + head, sum.narrow(dot.value));
        n += at.count();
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
    each(at, dot, bins, order, rows, output, |a, b| {
        let (mut sum, mut n) = (T::of(0.0), 0);
        while n < dot.head_width {
            let (a, b) = (dot.value.load(by_bin, a + n), dot.value.load(by_row, b + n));
            sum = sum + T::widen(dot.value, a) * T::widen(dot.value, b);
            n += 1;
        }
        sum
    });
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
    each(at, dot, bins, order, rows, output, |a, b| {
        let (mut sums, mut n) = (Fours::from_fn(|_| 0.0), 0);
        while n < dot.head_width {
            // SAFETY: the caller's promise.
            let (a, b) = unsafe { (element(by_bin, a + n), element(by_row, b + n)) };
            sums = Fours::from_fn(|lane| multiply_add(a.lane(lane), b.lane(lane), sums.lane(lane)));
            n += 1;
        }
        (sums.lane(0) + sums.lane(1)) + (sums.lane(2) + sums.lane(3))
    });
}
