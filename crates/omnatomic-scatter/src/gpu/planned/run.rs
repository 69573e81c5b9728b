//! One result of a planned run, as launches that wait for nothing.

use super::fold::{Fold, flag, skipping, taken_as};
use super::plan::{GpuPlan, Weighting};
use crate::array::MOST_BINS;
use crate::gpu::budget::Budget;
use crate::gpu::goal::Goal;
use crate::gpu::queue::Queue;
use crate::gpu::workspace::Scratch;
use crate::problem::shapes;
use crate::reduce::Passes;
use crate::{Dtype, Error, Initial, Report};
use omnatomic_launch::{Binding, Entry};
use omnatomic_scatter_kernels::NONE;
use omnatomic_scatter_kernels::planned::{self as kernels, Along, Cut, FAN_IN, Run};

/// The most slots that an invocation folds. It fixes the order of every sum, and so their bits.
const SEGMENT: usize = 64;
/// The loads of values in a launch, so that it ends long before a watchdog's time is up.
pub(super) const LAUNCH_VALUES: usize = 1 << 26;
/// A task makes up to [`SEGMENT`] loads, so even if long bins lie together these are not too many.
const MOST_TASKS: usize = 1 << 24;
/// Fewer columns than this in a launch would leave parts of cache lines unused.
const LEAST_COLUMNS: usize = 32;

/// A result for which the device has all that it needs, but perhaps the scratch.
pub(in crate::gpu) struct Job<'a> {
    plan: &'a GpuPlan,
    goal: &'a Goal<'a>,
    fold: Fold,
    /// For all of the columns.
    run: Run,
    values: Binding<'a>,
    weights: Binding<'a>,
    output: Binding<'a>,
    /// Whether a result of its call may not fit. The last word of the cells then says if one did not.
    may_fail: bool,
}

impl<'a> Job<'a> {
    /// The goal's arrays are some slices, each of which has the rows that the plan takes or makes.
    pub(in crate::gpu) fn new(
        queue: Queue<'_>,
        plan: &'a GpuPlan,
        goal: &'a Goal<'a>,
        weights: Option<Weighting<'a>>,
        along: Along,
        may_fail: bool,
    ) -> Result<Self, Error> {
        let dtype = goal.dtype.real();
        let width = goal.options.width;
        let weights = shapes::one_of(weights, plan.weighting())?;
        if let Some(weights) = weights {
            shapes::check_weights(
                weights.dtype,
                [plan.items(), weights.heads],
                goal.dtype,
                width,
            )?;
        }
        let values = plan.whole(&goal.values)?;
        let output = plan.whole(&goal.output)?;
        let has_parts = dtype != goal.dtype && goal.reads_values();
        let width = width.saturating_mul(1 + usize::from(has_parts));
        let heads = weights.map_or(0, |weights| weights.heads);
        let head_width = width / heads.max(1);
        let fold = Fold::of(
            goal,
            !has_parts
                && head_width.is_multiple_of(4)
                && goal.values.goes_in_fours()
                && goal.output.goes_in_fours(),
        );
        let output_rows = if goal.passes == Passes::Softmax {
            plan.items()
        } else {
            plan.bins()
        };
        let is_cut = plan.slots.longest > SEGMENT;
        let run = Run {
            cut: Cut {
                bins: plan.bins() as u32,
                segment: SEGMENT as u32,
                windows: if is_cut {
                    plan.items().div_ceil(SEGMENT) as u32
                } else {
                    0
                },
                columns: (goal.output.len.checked_div(output_rows).unwrap_or(0) / fold.lanes)
                    as u32,
                ..Cut::default()
            },
            value: goal.values.encoding,
            wide: taken_as(goal).real().encoding(),
            output: goal.output.encoding,
            items: plan.items() as u32,
            rows: plan.rows() as u32,
            width: (width / fold.lanes) as u32,
            heads: heads as u32,
            head_width: (head_width / fold.lanes) as u32,
            flags: fold.flags
                | skipping(goal)
                | flag(goal.initial == Initial::Include, Run::INCLUDE)
                | flag(goal.if_empty.is_none(), Run::KEEP)
                | flag(
                    weights.is_some_and(|weights| weights.is_by_item),
                    Run::BY_ITEM,
                )
                | flag(has_parts, Run::COMPLEX),
            empty: goal.element(goal.if_empty.unwrap_or(0)),
            keying: goal.keying(),
            correction: fold.correction,
            along,
            overflow: NONE,
        };
        let weights = weights.map_or(values.slice(0, 0)?, |weights| weights.array);
        queue.planned_kernel(fold.entry)?;
        Ok(Self {
            plan,
            goal,
            fold,
            run,
            values,
            weights,
            output,
            may_fail,
        })
    }

    /// Makes the results that may not fit, only to find out whether they do.
    pub(in crate::gpu) fn check(
        queue: Queue<'_>,
        scratch: Scratch<'_>,
        jobs: impl Iterator<Item = (&'a Self, Budget)>,
    ) -> Result<(), Error> {
        queue.stream.fill(scratch.cells, 0)?;
        for (job, budget) in jobs.filter(|(job, _)| job.goal.may_overflow()) {
            job.enqueue(queue, scratch, budget, Run::ONLY_CHECKS)?;
        }
        let buffers = [scratch.cells, queue.record];
        queue.launch_planned(
            kernels::record_overflow(),
            1,
            &last_word(scratch.cells),
            &buffers,
        )?;
        Ok(())
    }

    /// `flags` are more of those of [`Run`].
    pub(in crate::gpu) fn enqueue(
        &self,
        queue: Queue<'_>,
        scratch: Scratch<'_>,
        budget: Budget,
        flags: u32,
    ) -> Result<Report, Error> {
        let offsets = self.plan.slots.offsets.bind();
        let bins = self.plan.slots.bins.bind();
        let order = self.plan.slots.order.bind();
        let rows = self.plan.rows_by_slot();
        let len = self.goal.output.len;
        let mut whole = self.run;
        whole.flags |= flags;
        if self.may_fail {
            whole.overflow = last_word(scratch.cells);
        }
        let mut report = Report::PLANNED;
        if len == 0 || !self.goal.reads_values() {
            let buffers = [offsets, order, scratch.cells, self.output];
            report.threads = queue.launch_planned(self.fold.entry, len, &whole, &buffers)?;
            return Ok(report);
        }
        report.scratch_bytes = budget.bytes();
        report.passes = 0;

        // A softmax's first pass goes to scratch, and its second from there to the output.
        let mut run = whole;
        let mut results = self.output;
        if let Some((_, dtype)) = self.softmax() {
            run.output = dtype.encoding();
            results = scratch.tally;
        }
        let buffers = [
            offsets,
            bins,
            order,
            rows,
            self.values,
            self.weights,
            scratch.cells,
            results,
        ];
        for first in (0..whole.cut.columns).step_by(budget.window_len) {
            run.cut.first_column = first;
            run.cut.columns = (whole.cut.columns - first).min(budget.window_len as u32);
            for stride in self.strides() {
                report.threads = report
                    .threads
                    .max(self.launch(queue, run, stride, &buffers)?);
            }
            report.passes += 1;
        }
        if let Some((entry, _)) = self.softmax() {
            let buffers = [
                bins,
                order,
                rows,
                self.values,
                self.weights,
                results,
                self.output,
                scratch.cells,
            ];
            queue.launch_planned(entry, len, &whole, &buffers)?;
        }
        Ok(report)
    }

    /// Enqueues the tasks of one stride, and returns the invocations of its largest launch.
    fn launch(
        &self,
        queue: Queue<'_>,
        mut run: Run,
        stride: u32,
        buffers: &[Binding<'_>],
    ) -> Result<usize, Error> {
        let mut entry = self.fold.entry;
        let mut loads = self.plan.items() * run.cut.columns as usize;
        if stride != 0 {
            let lanes = self.fold.lanes as u32;
            entry = self.fold.merger;
            loads = 0;
            run.cut.stride = stride;
            run.cut.first_column *= lanes;
            run.cut.columns *= lanes;
            run.width *= lanes;
        }
        let tasks = run.cut.tasks() as usize;
        let launches = loads.div_ceil(LAUNCH_VALUES).max(1);
        let step = tasks
            .div_ceil(launches)
            .clamp(LAUNCH_VALUES / SEGMENT, MOST_TASKS);
        let mut threads = 0;
        for first in (0..tasks).step_by(step) {
            let len = step.min(tasks - first);
            run.cut.first = first as u32;
            run.cut.end = (first + len) as u32;
            threads = queue
                .launch_planned(entry, len, &run, buffers)?
                .max(threads);
        }
        Ok(threads)
    }

    /// One for the launch that folds values, and one for each level of the longest bin's merges.
    fn strides(&self) -> impl Iterator<Item = u32> {
        let tails = (self.plan.slots.longest.saturating_sub(1) / SEGMENT) as u32;
        let next = move |&stride: &u32| match stride {
            0 => (tails > 0).then_some(1),
            _ => Some(stride * FAN_IN).filter(|&next| tails > next),
        };
        std::iter::successors(Some(0), next)
    }

    /// A softmax's second kernel, and the type of the shift and the factor that it takes.
    fn softmax(&self) -> Option<(Entry, Dtype)> {
        (self.goal.passes == Passes::Softmax).then(|| match self.goal.wide {
            Dtype::F64 => (kernels::softmax_f64(), Dtype::F64),
            _ => (kernels::softmax_f32(), Dtype::F32),
        })
    }

    /// The bytes of one column's partial results, and of all of a softmax's shifts and factors.
    fn least_scratch(&self) -> (usize, usize) {
        let Cut {
            bins,
            windows,
            columns,
            ..
        } = self.run.cut;
        let words = self.fold.words + u32::from(self.goal.skips_nan);
        let pair = self.softmax().map_or(0, |(_, dtype)| 2 * dtype.size());
        (
            2 * (windows * columns.min(1)) as usize * 4 * words as usize,
            (pair * bins as usize).saturating_mul(columns as usize),
        )
    }

    /// As on the CPU, only a limit that was asked for can refuse a planned run.
    pub(in crate::gpu) fn limit(&self) -> usize {
        let (column, pairs) = self.least_scratch();
        let ample = self
            .goal
            .limit()
            .max(column)
            .saturating_add(pairs + self.flag_bytes());
        self.goal.options.scratch_limit.unwrap_or(ample)
    }

    fn flag_bytes(&self) -> usize {
        4 * usize::from(self.may_fail)
    }

    /// Within its limit and `cap`. Its window is a number of columns.
    pub(in crate::gpu) fn budget(&self, queue: Queue<'_>, cap: usize) -> Result<Budget, Error> {
        let limit = self.limit().min(cap);
        let flag = self.flag_bytes();
        let cut = self.run.cut;
        let (column, pairs) = self.least_scratch();
        // Kernels count words in 32 bits.
        let most = queue.info().limits.buffer_bytes.min(4 * MOST_BINS as u64) as usize - flag;
        if column.max(pairs) > most {
            return Err(Error::Unsupported(
                "the scratch of this planned run would not fit in one of the device's buffers",
            ));
        } else if column + pairs + flag > limit {
            return Err(Error::ScratchLimit {
                needed: column + pairs + flag,
            });
        }
        let window_len = (cut.columns as usize)
            .min(
                (limit - pairs - flag)
                    .min(most)
                    .checked_div(column)
                    .unwrap_or(usize::MAX),
            )
            .min(MOST_BINS / (cut.windows + cut.bins + 1) as usize)
            .min((LAUNCH_VALUES / self.plan.items().max(1)).max(LEAST_COLUMNS))
            .max(1);
        Ok(Budget {
            window_len,
            cells_bytes: window_len * column + flag,
            tally_bytes: pairs,
        })
    }
}

fn last_word(words: Binding<'_>) -> u32 {
    (words.bytes() / 4 - 1) as u32
}
