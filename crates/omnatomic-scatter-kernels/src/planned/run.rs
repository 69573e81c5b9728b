//! A planned reduction of any type: one column an invocation.

use super::Run;
use super::fold::{Fold, Own};
use super::task::Task;
use crate::Bits;
use crate::NONE;
use crate::memory::{Input, Output, Word};
use crate::operation::Number;
use crate::quad::Quad;
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

/// Where a column's values and weights lie.
#[derive(Clone, Copy)]
pub(super) struct Column {
    slice: u32,
    /// Within its slice.
    column: u32,
    pub(super) head: u32,
}

impl Column {
    #[inline(always)]
    pub(super) fn new(run: &Run, column: u32) -> Self {
        let (slice, column) = (column / run.width, column % run.width);
        Self {
            slice,
            column,
            head: column / run.head_width,
        }
    }

    /// Its element in `row` of an array whose slices have `rows`.
    #[inline(always)]
    pub(super) fn element(self, run: &Run, rows: u32, row: u32) -> u32 {
        (self.slice * rows + row) * run.width + self.column
    }

    /// Its value in a slot, scaled by the slot's weight.
    #[inline(always)]
    pub(super) fn value<F: Fold>(
        self,
        run: &Run,
        slot: u32,
        order: &[u32],
        rows: &[u32],
        values: &[Input],
        weights: &[Input],
    ) -> Bits {
        let element = self.element(run, run.rows, rows[slot as usize]);
        let value = F::widen(run, run.value.load(values, element));
        if run.heads == 0 {
            return value;
        }
        let row = if run.has(Run::BY_ITEM) {
            order[slot as usize]
        } else {
            slot
        };
        let weight = run.value.load(weights, row * run.heads + self.head);
        F::scale(run, value, F::widen(run, weight))
    }
}

impl Run {
    /// What an empty bin holds in a column, unless it keeps its value.
    #[inline(always)]
    pub(super) fn empty_in(&self, column: u32) -> Bits {
        if self.has(Self::COMPLEX) && column & 1 == 1 {
            Bits::narrow(0)
        } else {
            self.empty
        }
    }

    /// The product of two values of the wide type, rounded to it.
    #[inline(always)]
    pub(super) fn product<T: Number>(&self, a: Bits, b: Bits) -> Bits {
        T::widen(self.wide, a)
            .times(T::widen(self.wide, b))
            .narrow(self.wide)
    }
}

#[inline(always)]
pub(super) fn reduce<F: Fold>(
    at: Invocation,
    run: &Run,
    offsets: &[u32],
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    values: &[Input],
    weights: &[Input],
    partials: &[Word],
    output: &[Output],
) {
    if run.has_failed(partials) {
        return;
    }
    let mut n = run.cut.first + at.index();
    while n < run.cut.end {
        let task = run.cut.task(n, offsets, bins, order);
        if task.bin != NONE {
            let (column, mut cell) = (Column::new(run, task.column), F::identity(run));
            let mut numbers = 0;
            if run.cut.stride == 0 {
                let mut slot = task.start;
                while slot < task.end {
                    let value = column.value::<F>(run, slot, order, rows, values, weights);
                    // Integers may be on their way to a float output, and not yet of the wide type.
                    if run.value.fraction_bits == 0 || !run.skips(run.wide, value) {
                        cell.push(run, value, slot);
                        numbers += 1;
                    }
                    slot += 1;
                }
            } else {
                // The head goes through the same loop, so that a merge is compiled once.
                let (mut head, mut tail) = (task.head, task.start);
                while tail < task.end {
                    let partial = if head == NONE { tail } else { head };
                    let mut more = 1;
                    if run.has(Run::SKIPS_NAN) {
                        more = partials[run.numbers_at(partials, partial)].load(Relaxed);
                    }
                    if more != 0 {
                        cell.merge(run, partials, partial);
                        numbers += more;
                    }
                    tail += if head == NONE { task.step } else { 0 };
                    head = NONE;
                }
            }
            if task.partial == NONE {
                finish(
                    run,
                    task,
                    if run.has(Run::SKIPS_NAN) {
                        numbers
                    } else {
                        task.count
                    },
                    column.element(run, run.cut.bins, task.bin),
                    &mut cell,
                    order,
                    partials,
                    output,
                );
            } else {
                cell.store(run, partials, task.partial);
                if run.has(Run::SKIPS_NAN) {
                    partials[run.numbers_at(partials, task.partial)].store(numbers, Relaxed);
                }
            }
        }
        n += at.count();
    }
}

/// `numbers` of the bin's items took part.
#[inline(always)]
fn finish<F: Fold>(
    run: &Run,
    task: Task,
    numbers: u32,
    element: u32,
    cell: &mut F,
    order: &[u32],
    partials: &[Word],
    output: &[Output],
) {
    if task.count == 0 {
        if !run.has(Run::KEEP | Run::ONLY_CHECKS) {
            run.output.store(output, element, run.empty_in(task.column));
        }
        return;
    }
    let mut own = Own {
        takes_part: run.has(Run::INCLUDE),
        value: Bits::narrow(0),
    };
    if own.takes_part {
        own.value = run.output.load_output(output, element);
    }
    if run.skips(run.output, own.value) {
        own.takes_part = false;
        own.value = Bits::narrow(0);
    }
    let count = numbers + if own.takes_part { 1 } else { 0 };
    if run.has(Run::COUNTS) || count == 0 && run.has(Run::NEEDS_A_NUMBER) {
        let result = if run.has(Run::COUNTS) {
            Quad::small(numbers)
                .plus(Quad::extending(own.value, 0))
                .lower()
        } else {
            run.output.quiet_nan()
        };
        if !run.has(Run::ONLY_CHECKS) {
            run.output.store(output, element, result);
        }
        return;
    }
    let element = if run.has(Run::NORMALIZER) {
        2 * element + 1
    } else {
        element
    };
    let mut outcome = cell.finish(run, own, count, order, output, element);
    if run.has(Run::ONLY_CHECKS) {
        outcome = outcome.checked(run.output, own.value);
    }
    if !outcome.fits() {
        partials[run.overflow as usize].store(run.output.code(), Relaxed);
    } else if !run.has(Run::ONLY_CHECKS) {
        run.output.store(output, element, outcome.bits);
    }
}

/// Writes in every column each bin's count, or the position of its first or last item.
#[inline(always)]
pub(super) fn count(
    at: Invocation,
    run: &Run,
    offsets: &[u32],
    order: &[u32],
    partials: &[Word],
    output: &[Output],
) {
    if run.has_failed(partials) {
        return;
    }
    let mut n = at.index();
    while n < run.cut.bins * run.cut.columns {
        let bin = (n / run.width % run.cut.bins) as usize;
        let count = offsets[bin + 1] - offsets[bin];
        if count != 0 && run.has(Run::POSITION) {
            let skipped = if run.keying.takes_first() {
                0
            } else {
                count - 1
            };
            let item = order[(offsets[bin] + skipped) as usize];
            run.output.store(output, n, run.along.position(item));
        } else if count != 0 {
            let mut total = Quad::small(count);
            if run.has(Run::INCLUDE) {
                total = total.plus(Quad::extending(run.output.load_output(output, n), 0));
            }
            run.output.store(output, n, total.lower());
        } else if !run.has(Run::KEEP) {
            run.output.store(output, n, run.empty_in(0));
        }
        n += at.count();
    }
}
