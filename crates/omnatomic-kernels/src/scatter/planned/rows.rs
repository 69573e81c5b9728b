//! Gather, scale and sum for `f32`: the SpMM of a graph layer, with nothing else in its loop.

use super::Run;
use super::run::Column;
use crate::Invocation;
use crate::scatter::NONE;
use crate::scatter::memory::Word;
use crate::scatter::vectors::Four;
use omnatomic::order::Relaxed;

/// The neighbouring columns that one invocation takes. The launch counts columns in these.
pub(super) trait Lanes: Copy {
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

    #[inline(always)]
    fn plus_scaled(self, other: Self, weight: f32) -> Self {
        Self::from_fn(|lane| multiply_add(other.lane(lane), weight, self.lane(lane)))
    }
}

impl Lanes for f32 {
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
        self.0[lane as usize]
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
        let (mut $slot, mut $sum) = ($task.start, L::from_fn(|_| -0.0));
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
/// The partial results and the output are aligned for `L`.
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
    let mut n = at.index();
    while n < run.cut.invocations() {
        let task = run.cut.task(n, offsets, bins, order);
        if task.bin != NONE {
            let column = Column::new(run, task.column);
            let (first, width, heads, head) = (
                column.element(run, run.rows, 0),
                run.width,
                run.heads,
                column.head,
            );
            let sum = if run.cut.stride != 0 {
                let mut sum = if task.head == NONE {
                    L::from_fn(|_| -0.0)
                } else {
                    L::load(partials, task.head)
                };
                let mut partial = task.start;
                while partial < task.end {
                    sum = sum.plus(L::load(partials, partial));
                    partial += task.step;
                }
                sum
            } else {
                // SAFETY: a task's slots are the plan's, and their rows have been checked. There is a
                // row of weights for each slot, and so for each item.
                unsafe {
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
                }
            };
            let element = column.element(run, run.cut.bins, task.bin);
            // SAFETY: each task has a partial result or an element of its own.
            unsafe {
                if task.partial != NONE {
                    sum.store(partials, task.partial);
                } else if task.count != 0 {
                    finished(run, sum, task.count, output, element).store(output, element);
                } else if !run.has(Run::KEEP) {
                    L::from_fn(|_| f32::from_bits(run.empty.high)).store(output, element);
                }
            }
        }
        n += at.count();
    }
}

#[inline(always)]
fn finished<L: Lanes>(run: &Run, sum: L, count: u32, output: &[Word], element: u32) -> L {
    let own = if run.has(Run::INCLUDE) {
        L::load(output, element)
    } else {
        L::from_fn(|_| 0.0)
    };
    let (total, count) = (own.plus(sum), (count + (run.flags & Run::INCLUDE)) as f32);
    if run.has(Run::MEAN) {
        L::from_fn(|lane| total.lane(lane) / count)
    } else {
        total
    }
}
