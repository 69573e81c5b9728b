//! Gather, scale and sum for `f32`: the SpMM of a graph layer, with nothing else in its loop.
//!
//! It folds segments as [`FloatSum`] does, and leaves their merges to that.

use super::Run;
use super::fold::{FloatSum, Fold, LEAST_ORDINARY};
use super::run::Column;
use crate::NONE;
use crate::bits::SIGN;
use crate::fours::Four;
use crate::memory::Word;
use crate::operation::MAY_FLUSH;
use crate::real::Real;
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

/// The neighbouring columns that one invocation takes. The launch counts columns in these.
pub(super) trait Lanes: Copy {
    const LEN: u32;

    fn from_fn(lane: impl Fn(u32) -> f32) -> Self;
    fn lane(self, lane: u32) -> f32;
    /// # Safety
    /// `words` is aligned for `Self`, and no other invocation uses those that are written.
    unsafe fn store(self, words: &[Word], n: u32);
    fn load(words: &[Word], n: u32) -> Self;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_fn(|lane| self.lane(lane) + other.lane(lane))
    }

    /// The least of some word of each lane.
    #[inline(always)]
    fn least(self, word: impl Fn(f32) -> u32) -> u32 {
        let of = |lane| word(self.lane(lane));
        of(0).min(of(1)).min(of(2).min(of(3)))
    }
}

/// A segment's sum so far.
#[derive(Clone, Copy)]
struct Running<L> {
    sum: L,
    /// One less than the bits of the least magnitude added, other than 0.
    least: u32,
}

impl<L: Lanes> Running<L> {
    #[inline(always)]
    fn plus(self, value: L) -> Self {
        let least = value.least(|lane| (lane.to_bits() & !SIGN).wrapping_sub(1));
        Self {
            sum: self.sum.plus(value),
            least: self.least.min(least),
        }
    }

    #[inline(always)]
    fn plus_scaled(self, value: L, weight: f32) -> Self {
        Self {
            sum: L::from_fn(|lane| multiply_add(value.lane(lane), weight, self.sum.lane(lane))),
            ..self.plus(value)
        }
    }

    /// Whether nothing has overflowed, or may have been flushed.
    #[inline(always)]
    fn is_sound(self) -> bool {
        let is_finite = self
            .sum
            .least(|lane| if Real::is_finite(lane) { 1 } else { 0 })
            != 0;
        is_finite && (!MAY_FLUSH || self.least >= LEAST_ORDINARY)
    }
}

impl Lanes for f32 {
    const LEN: u32 = 1;

    #[inline(always)]
    fn load(words: &[Word], n: u32) -> Self {
        Self::from_bits(words[n as usize].load(Relaxed))
    }

    #[inline(always)]
    fn from_fn(lane: impl Fn(u32) -> f32) -> Self {
        lane(0)
    }

    #[inline(always)]
    fn lane(self, _: u32) -> f32 {
        self
    }

    #[inline(always)]
    unsafe fn store(self, words: &[Word], n: u32) {
        words[n as usize].store(self.to_bits(), Relaxed);
    }
}

/// Four columns, which one instruction loads.
pub(super) type Fours = Four<f32>;

impl Lanes for Fours {
    const LEN: u32 = 4;

    #[inline(always)]
    fn load(words: &[Word], n: u32) -> Self {
        let load = <f32 as Lanes>::load;
        Self([
            load(words, 4 * n),
            load(words, 4 * n + 1),
            load(words, 4 * n + 2),
            load(words, 4 * n + 3),
        ])
    }

    #[inline(always)]
    fn from_fn(lane: impl Fn(u32) -> f32) -> Self {
        Self([lane(0), lane(1), lane(2), lane(3)])
    }

    #[inline(always)]
    fn lane(self, lane: u32) -> f32 {
        // A subscript would move the lanes out of registers.
        let [a, b, c, d] = self.0;
        let even = if lane & 2 == 0 { a } else { c };
        let odd = if lane & 2 == 0 { b } else { d };
        if lane & 1 == 0 { even } else { odd }
    }

    #[inline(always)]
    unsafe fn store(self, words: &[Word], n: u32) {
        // Atomic stores would be four instructions, each of a quarter of a sector.
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: in bounds, inside atomic cells, and the caller's promise.
        unsafe {
            words[4 * n as usize..][..4]
                .as_ptr()
                .cast::<Self>()
                .cast_mut()
                .write(self)
        };
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the caller's promise.
        unsafe {
            self.0[0].store(words, 4 * n);
            self.0[1].store(words, 4 * n + 1);
            self.0[2].store(words, 4 * n + 2);
            self.0[3].store(words, 4 * n + 3);
        }
    }
}

/// `a × b + c`. NVIDIA's assembler fuses them only when asked, and a Vulkan driver as it likes.
#[inline(always)]
pub(super) fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    #[cfg(target_arch = "nvptx64")]
    return core::f32::math::mul_add(a, b, c);
    #[cfg(not(target_arch = "nvptx64"))]
    return a * b + c;
}

/// An element, with no check on NVIDIA, where a branch would keep loads from overlapping.
///
/// # Safety
/// `n` is in bounds.
#[inline(always)]
pub(super) unsafe fn element<T: Copy>(array: &[T], n: u32) -> T {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's promise.
    return unsafe { *array.get_unchecked(n as usize) };
    #[cfg(not(target_arch = "nvptx64"))]
    return array[n as usize];
}

/// A slot's value in the column that starts at `first`.
///
/// # Safety
/// The slot and its row are in bounds.
#[inline(always)]
unsafe fn gathered<L: Lanes>(values: &[L], rows: &[u32], slot: u32, first: u32, width: u32) -> L {
    // SAFETY: the caller's promise.
    unsafe { element(values, first + element(rows, slot) * width) }
}

/// Sums a task's slots, four at a time so that their loads overlap. rust-gpu would refuse a closure
/// that holds buffers.
macro_rules! fold {
    ($task:ident, |$sum:ident, $slot:ident| $add:expr) => {{
        let mut $slot = $task.start;
        let mut $sum = Running {
            sum: L::from_fn(|_| -0.0),
            least: u32::MAX,
        };
        while $slot + 4 <= $task.end {
            ($sum, $slot) = ($add, $slot + 1);
            ($sum, $slot) = ($add, $slot + 1);
            ($sum, $slot) = ($add, $slot + 1);
            ($sum, $slot) = ($add, $slot + 1);
        }
        while $slot < $task.end {
            ($sum, $slot) = ($add, $slot + 1);
        }
        $sum
    }};
}

/// # Safety
/// The plan's arrays are of one checked plan, and the values and weights have the lengths that `run` implies.
/// The output is aligned for `L`.
#[inline(always)]
pub(super) unsafe fn sum<L: Lanes>(
    at: Invocation,
    run: &Run,
    offsets: &[u32],
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    values: &[L],
    weights: &[f32],
    partials: &[Word],
    output: &[Word],
) {
    if run.has_failed(partials) {
        return;
    }
    let mut n = run.cut.first + at.index();
    while n < run.cut.end {
        let task = run.cut.task(n, offsets, bins, order);
        n += at.count();
        if task.bin == NONE {
            continue;
        }
        let column = Column::new(run, task.column);
        let element_out = column.element(run, run.cut.bins, task.bin);
        if task.count == 0 {
            if !run.has(Run::KEEP) {
                // SAFETY: each task has an element of its own.
                unsafe {
                    L::from_fn(|_| f32::from_bits(run.empty_in(task.column).high))
                        .store(output, element_out)
                };
            }
            continue;
        }
        let first = column.element(run, run.rows, 0);
        let width = run.width;
        let heads = run.heads;
        let head = column.head;
        // SAFETY: a task's slots are the plan's, and their rows have been checked. There is a row of
        // weights for each slot, and so for each item.
        let segment = unsafe {
            if heads == 0 {
                fold!(task, |sum, slot| sum
                    .plus(gathered(values, rows, slot, first, width)))
            } else if run.has(Run::BY_ITEM) {
                fold!(task, |sum, slot| {
                    let weight = element(weights, element(order, slot) * heads + head);
                    sum.plus_scaled(gathered(values, rows, slot, first, width), weight)
                })
            } else {
                fold!(task, |sum, slot| {
                    let weight = element(weights, slot * heads + head);
                    sum.plus_scaled(gathered(values, rows, slot, first, width), weight)
                })
            }
        };
        let is_whole = task.partial == NONE;
        let mut own = L::from_fn(|_| 0.0);
        if is_whole && run.has(Run::INCLUDE) {
            own = L::load(output, element_out);
        }
        let count = task.count + (run.flags & Run::INCLUDE);
        let total = segment.plus(own);
        if is_whole && total.is_sound() {
            let mut result = total.sum;
            if run.has(Run::MEAN) {
                result = L::from_fn(|lane| total.sum.lane(lane) / count as f32);
            }
            // SAFETY: each task has an element of its own.
            unsafe { result.store(output, element_out) };
            continue;
        }
        let mut lane = 0;
        while lane < L::LEN {
            let mut cell = FloatSum::identity(run);
            // A sound segment is one value. Any other is read again.
            let end = if segment.is_sound() {
                task.start + 1
            } else {
                task.end
            };
            let mut slot = task.start;
            while slot < end {
                let mut value = segment.sum.lane(lane);
                if !segment.is_sound() {
                    value = values[(first + rows[slot as usize] * width) as usize].lane(lane);
                    if heads != 0 {
                        let row = if run.has(Run::BY_ITEM) {
                            order[slot as usize]
                        } else {
                            slot
                        };
                        value *= weights[(row * heads + head) as usize];
                    }
                }
                cell.add(value);
                slot += 1;
            }
            if is_whole {
                let result = cell.result(run, own.lane(lane), count);
                output[(element_out * L::LEN + lane) as usize].store(result.high, Relaxed);
            } else {
                cell.store(run, partials, task.partial * L::LEN + lane);
            }
            lane += 1;
        }
    }
}
