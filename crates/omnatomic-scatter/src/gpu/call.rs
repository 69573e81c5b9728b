//! A call's results, each made by atomics or from a plan.

use super::operand::Operand;
use super::plan::{DevicePlan, Job, Weighting};
use super::queue::Waiting;
use super::request::{Goal, Request};
use super::{GpuScatter, execute};
use crate::reduction::Passes;
use crate::{Error, Report};
use omnatomic_kernels::scatter::planned::Along;

/// Which items go to which bin.
#[derive(Clone, Copy)]
pub(super) enum Sorting<'a> {
    Index {
        index: &'a Operand<'a>,
        bins: usize,
        ignored: Option<i128>,
    },
    Plan {
        plan: &'a DevicePlan,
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
    pub(super) fn make(&self, gpu: &mut GpuScatter, waiting: Waiting) -> Result<Report, Error> {
        let (index, bins, ignored) = match self.sorting {
            Sorting::Plan { plan, weights } => return self.by_plan(gpu, plan, weights, waiting),
            Sorting::Index {
                index,
                bins,
                ignored,
            } => (index, bins, ignored),
        };
        let needs_plan = |goal: &Goal| {
            goal.needs_plan()
                || self.along.inner != 0 && matches!(goal.passes, Passes::Positions(_))
        };
        // With no column to make, only a plan would look at the index.
        let only_checks =
            waiting == Waiting::Allowed && self.goals.iter().all(|goal| goal.options.width == 0);
        if only_checks || self.goals.iter().any(needs_plan) {
            waiting.allow_planning()?;
            let plan = DevicePlan::of_index(gpu, index, bins, ignored)?;
            return self.by_plan(gpu, &plan, None, waiting);
        }
        let reports = self
            .goals
            .iter()
            .map(|goal| by_atomics(gpu, &Request::new(goal, index, bins)?, waiting));
        Ok(whole(reports.collect::<Result<_, _>>()?))
    }

    fn by_plan(
        &self,
        gpu: &mut GpuScatter,
        plan: &DevicePlan,
        weights: Option<Weighting<'_>>,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let (queue, workspace) = gpu.queue(waiting);
        let jobs = self
            .goals
            .iter()
            .map(|goal| Job::new(queue, plan, goal, weights, self.along));
        let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
        let budgets = jobs.iter().map(|job| job.budget(queue, workspace));
        let budgets = budgets.collect::<Result<Vec<_>, _>>()?;
        let reports = jobs
            .iter()
            .zip(budgets)
            .map(|(job, budget)| job.enqueue(queue, workspace, budget));
        let report = whole(reports.collect::<Result<_, _>>()?);
        queue.wait_if_allowed().map(|()| report)
    }
}

fn by_atomics(
    gpu: &mut GpuScatter,
    request: &Request<'_>,
    waiting: Waiting,
) -> Result<Report, Error> {
    if waiting == Waiting::Allowed {
        gpu.blocking_record.clear(&gpu.stream)?;
    }
    let tuning = gpu.tuning;
    let (queue, workspace) = gpu.queue(waiting);
    let enqueued = execute::enqueue(queue, workspace, tuning, request)?;
    if waiting == Waiting::Forbidden {
        return Ok(enqueued.report(0));
    }
    let findings = gpu.blocking_record.read(&gpu.stream)?;
    findings.check(&gpu.stream, request.index, request.bins)?;
    Ok(enqueued.report(findings.choice()))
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
