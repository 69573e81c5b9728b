//! A launch with the checks on. All its invocations take turns on one thread, and every choice among
//! them comes from the seed, so the seed replays it.
//!
//! ```text
//! until every workgroup has ended:
//!     start workgroups, in any order, until a few are under way
//!     pick one, and for each of its subgroups, in any order:        (group.rs)
//!         resume its lanes, in any order, until none can go on      (subgroup.rs)
//!     if all are at the barrier, open it
//! ```
//!
//! So one lane, or one subgroup, runs as far ahead of the others as the kernel lets it, and that is
//! what shows a missing barrier.

mod group;
mod lane;
mod random;
mod subgroup;

use super::job::Job;
use super::stacks::Stacks;
use crate::Result;
use crate::checks::Trial;
use group::Group;
use lane::Stage;
pub(super) use lane::{barrier, memory, pause};
use std::time::{Duration, Instant};

/// The workgroups that are under way at once, unless they wait for others.
const AT_ONCE: usize = 3;
/// Once each has spent about this many turns polling, twice as many may be under way.
const PATIENCE: usize = 8;

/// Runs a whole job, and returns how long that took.
///
/// # Safety
/// As for [`Kernel::launch`](crate::Kernel::launch), and the buffers outlive the call.
pub(super) unsafe fn run(job: &Job, trial: &Trial, seed: u64) -> Result<Duration> {
    let start = Instant::now();
    // SAFETY: the caller's promise.
    let stage = unsafe { Stage::new(job.share(0), trial, seed) };
    let budget = Stacks::new(job.groups.min(AT_ONCE as u32) * job.entry.workgroup_size);
    let mut stacks = budget.borrow();
    let mut unstarted = Vec::from_iter(0..job.groups);
    let mut groups = Vec::new();
    let mut at_once = AT_ONCE;
    let mut idle_turns = 0;
    while !job.is_cancelled() {
        while groups.len() < at_once
            && let Some(group) = stage.random.take(&mut unstarted)
        {
            groups.push(Group::new(&stage, group));
        }
        let Some(mut group) = stage.random.take(&mut groups) else {
            break;
        };
        let events = group.turn(&mut stacks)?;
        if group.has_ended() {
            at_once = AT_ONCE;
        } else {
            groups.push(group);
        }
        if events.returned > 0 {
            // The checks make a large launch take minutes, and that is no hang.
            *job.timed_from() = Instant::now();
            idle_turns = 0;
        } else if events.polled {
            idle_turns += 1;
        }
        if idle_turns > PATIENCE * groups.len() {
            at_once = job.room().min(2 * groups.len());
            idle_turns = 0;
        }
    }
    Ok(start.elapsed())
}
