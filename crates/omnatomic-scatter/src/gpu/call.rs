//! A call's results, made by atomics or from a plan.
//!
//! An error leaves every output as it was. So all that the host can refuse is settled before anything is
//! enqueued, results that may not fit are made once only to check them, and each kernel that writes an
//! output first looks whether the device has met an error.

use super::budget::Budget;
use super::engine::Gpu;
use super::goal::Goal;
use super::oneshot::execute::{Stage, Steps};
use super::oneshot::method::Method;
use super::oneshot::request::{Indexed, Request};
use super::planned::{GpuPlan, Job, Weighting};
use crate::problem::Waiting;
use crate::reduce::Passes;
use crate::{Error, Report};
use omnatomic_scatter_kernels::planned::Along;

/// Which items go to which bin.
#[derive(Clone, Copy)]
pub(super) enum Sorting<'a> {
    Index(Indexed<'a>),
    Plan {
        plan: &'a GpuPlan,
        weights: Option<Weighting<'a>>,
    },
}

pub(super) struct Call<'a> {
    pub(super) sorting: Sorting<'a>,
    pub(super) goals: &'a [Goal<'a>],
    /// If each value is an item, what turns its number into a position.
    pub(super) along: Along,
}

impl Call<'_> {
    /// Enqueues it, and waits if that is allowed. If not, the report may name the wrong strategy.
    pub(super) fn make(&self, gpu: &mut Gpu, waiting: Waiting) -> Result<Report, Error> {
        let indexed = match self.sorting {
            Sorting::Plan { plan, weights } => return self.by_plan(gpu, plan, weights, waiting),
            Sorting::Index(indexed) => indexed,
        };
        // With no result to make, only a plan would look at the index.
        let mut needs_plan = self.goals.is_empty() && waiting == Waiting::Allowed;
        // Atomics read an index for several slices from one part.
        needs_plan |= indexed.slices > 1 && indexed.index.parts.len() > 1;
        for goal in self.goals {
            needs_plan |= goal.needs_plan(gpu.queue(waiting).0)?
                || self.along.inner != 0 && goal.passes.gives_positions();
        }
        if !needs_plan {
            return self.by_atomics(gpu, indexed, waiting);
        }
        waiting.allow_planning()?;
        let Indexed {
            index,
            bins,
            ignored,
            ..
        } = indexed;
        let plan = match self.goals.iter().all(|goal| goal.passes == Passes::Softmax) {
            true => GpuPlan::of_groups(gpu, index, bins, ignored)?,
            false => GpuPlan::of_index(gpu, index, bins, ignored)?,
        };
        self.by_plan(gpu, &plan, None, waiting)
    }

    fn by_plan(
        &self,
        gpu: &mut Gpu,
        plan: &GpuPlan,
        weights: Option<Weighting<'_>>,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let may_fail = self.goals.iter().any(Goal::may_overflow);
        let (queue, workspace) = gpu.queue(waiting);
        let job = |goal| Job::new(queue, plan, goal, weights, self.along, may_fail);
        let jobs = self.goals.iter().map(job).collect::<Result<Vec<_>, _>>()?;
        let budgets = workspace.budgets(self.asked_limit(), |cap| {
            jobs.iter().map(|job| job.budget(queue, cap)).collect()
        })?;
        let limit = jobs.iter().map(Job::limit).max().unwrap_or(0);
        let scratch = workspace.reserve(queue.stream, limit, Budget::covering(&budgets))?;
        let jobs = jobs.iter().zip(budgets);
        if may_fail {
            queue.start()?;
            Job::check(queue, scratch, jobs.clone())?;
        }
        let reports = jobs.map(|(job, budget)| job.enqueue(queue, scratch, budget, 0));
        let report = whole(reports.collect::<Result<_, _>>()?);
        if !may_fail {
            queue.wait_if_allowed()?;
        } else if let Some(findings) = queue.end()? {
            findings.check_overflow()?;
        }
        Ok(report)
    }

    fn by_atomics(
        &self,
        gpu: &mut Gpu,
        indexed: Indexed<'_>,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let tuning = gpu.tuning;
        let (queue, workspace) = gpu.queue(waiting);
        let mut requests = Vec::new();
        for goal in self.goals {
            let request = Request::new(goal, indexed)?;
            requests.push((Method::of(&request, queue)?, request));
        }
        let budgets = workspace.budgets(self.asked_limit(), |cap| {
            let budget = |(method, request): &(Method, Request<'_>)| {
                Budget::new(
                    method,
                    request,
                    request.limit().min(cap),
                    queue.part_bytes(),
                )
            };
            requests.iter().map(budget).collect()
        })?;
        let limit = self.goals.iter().map(Goal::limit).max().unwrap_or(0);
        let scratch = workspace.reserve(queue.stream, limit, Budget::covering(&budgets))?;
        let mut results = Vec::new();
        for ((method, request), budget) in requests.iter().zip(budgets) {
            results.push(Steps::new(queue, tuning, request, method, scratch, budget)?);
        }

        queue.start()?;
        let mut enqueued = Vec::new();
        match &results[..] {
            [only] if only.may_overflow() && only.has_one_window() => {
                enqueued.push(only.enqueue(&[Stage::Check, Stage::Write])?);
            }
            all => {
                for steps in all.iter().filter(|steps| steps.may_overflow()) {
                    steps.enqueue(&[Stage::Check])?;
                }
                for steps in all {
                    enqueued.push(steps.enqueue(&[Stage::Write])?);
                }
            }
        }
        let mut surveyed = 0;
        if let Some(findings) = queue.end()? {
            findings.check(queue.stream, indexed.index, indexed.bins)?;
            findings.check_overflow()?;
            surveyed = findings.choice();
        }
        Ok(whole(
            enqueued.iter().map(|each| each.report(surveyed)).collect(),
        ))
    }

    fn asked_limit(&self) -> Option<usize> {
        self.goals.first()?.options.scratch_limit
    }
}

fn whole(reports: Vec<Report>) -> Report {
    let both = |whole: Report, next: Report| Report {
        threads: whole.threads.max(next.threads),
        scratch_bytes: whole.scratch_bytes.max(next.scratch_bytes),
        passes: whole.passes.max(next.passes),
        ..whole
    };
    reports.into_iter().reduce(both).unwrap_or(Report::PLANNED)
}
