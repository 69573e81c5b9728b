//! How items and bins are dealt to threads.

mod atomics;
mod copies;
mod ownership;
pub(super) mod partition;

use super::Checked;
use super::job::Job;
use super::plan::{Method, Plan};
use super::scratch::Room;
use super::table::Target;

/// Carries out a plan, given the room that it asked for.
pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    plan: &Plan,
    target: Target<A>,
    room: Room,
) -> Checked {
    let threads = plan.threads;
    match &plan.method {
        Method::Copies { interleaved } => copies::run(job, threads, *interleaved, target, room),
        Method::Owners { cuts, homes } => ownership::run(job, cuts, *homes, target, room),
        Method::Partition(layout) => partition::run(job, threads, layout, target, room),
        Method::Atomics => atomics::run(job, threads, target, room),
    }
}
