//! One thread of a launch, which gives its workgroups turns until all have ended.

use super::job::{Job, Share};
use super::team::{Progress, Team};
use crate::Result;
use std::thread;
use std::time::{Duration, Instant};

/// A thread whose workgroups have waited this long starts another, which may be the one they wait for.
const PATIENCE: Duration = Duration::from_millis(1);

/// Runs the share of the `thread`th thread, and returns how long that took.
///
/// # Safety
/// As for [`Kernel::launch`](crate::Kernel::launch), and the buffers outlive the call.
pub(super) unsafe fn run(job: &Job, thread: u32) -> Result<Duration> {
    let share = job.share(thread);
    let start = Instant::now();
    // SAFETY: the caller's promise.
    unsafe { take_turns(&share) }?;
    Ok(start.elapsed())
}

/// # Safety
/// As for [`run`].
unsafe fn take_turns(share: &Share<'_>) -> Result<()> {
    let job = share.job;
    let room = job.room();
    let mut teams = Vec::new();
    let mut stacks = job.stacks.borrow();
    let mut waiting_since = None::<Instant>;
    while !job.is_cancelled() {
        let is_stuck = waiting_since.is_some_and(|since| since.elapsed() > PATIENCE);
        if teams.is_empty() || is_stuck && teams.len() < room {
            waiting_since = None;
            match share.take_group() {
                Some(at) => {
                    let workgroup = job.workgroup(at.group);
                    // SAFETY: the caller's promise.
                    teams.push(unsafe { Team::new(share, at, workgroup) });
                }
                None if teams.is_empty() => break,
                None => {}
            }
        }
        let mut all_wait = true;
        let mut next = 0;
        while let Some(team) = teams.get_mut(next) {
            let progress = team.turn(&mut stacks)?;
            all_wait &= progress == Progress::Waiting;
            if progress == Progress::Done {
                teams.remove(next);
            } else {
                next += 1;
            }
        }
        // Passing a barrier does not end the wait, since a loop that polls may hold one.
        if all_wait {
            waiting_since.get_or_insert_with(Instant::now);
            thread::yield_now();
        }
    }
    Ok(())
}
