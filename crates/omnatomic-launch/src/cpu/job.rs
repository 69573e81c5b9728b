//! One launch, and how its workgroups are dealt out to threads.
//!
//! A thread takes every `threads`th workgroup, so that neighbours run at once as they do on a GPU.
//! With fewer workgroups than threads, several threads take a part of each.

use super::team::{Progress, Team};
use super::workgroup::Workgroup;
use super::{Stacks, address, body};
use crate::driver::{Handle, Launch};
use crate::{Entry, Result};
use omnatomic_kernel::{CpuBody, Invocation};
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{ptr, thread};

/// The most invocations that are under way at once. Each may need a stack.
const RESIDENT: u32 = 1 << 14;
/// A thread whose workgroups have waited this long starts another, which may be the one they wait for.
const PATIENCE: Duration = Duration::from_millis(1);

pub(super) struct Job {
    pub(super) entry: Entry,
    pub(super) body: CpuBody,
    pub(super) params: Vec<u8>,
    buffers: Vec<(Handle, usize)>,
    grid: [u32; 3],
    groups: u32,
    pub(super) threads: u32,
    /// How many threads share a workgroup.
    parts: u32,
    /// The workgroups, if threads share them.
    split: Vec<Arc<Workgroup>>,
    stacks: Stacks,
    arrived: AtomicU32,
    pub(super) cancelled: AtomicBool,
}

/// What one thread has to do.
pub(super) struct Share<'a> {
    pub(super) job: &'a Job,
    pub(super) buffers: Vec<*mut [u8]>,
    /// Its invocations in each of its workgroups.
    pub(super) locals: Range<u32>,
    next_group: Cell<u32>,
}

impl Share<'_> {
    /// The first invocation of the next workgroup, which is now the caller's to run.
    #[inline]
    pub(super) fn take_group(&self) -> Option<Invocation> {
        let (job, group) = (self.job, self.next_group.get());
        if group >= job.groups {
            return None;
        }
        self.next_group.set(group + job.threads / job.parts);
        Some(match (job.entry.shape, job.grid) {
            (None, _) => Invocation::new(0, job.entry.workgroup_size, group, job.groups),
            (Some(shape), [x, y, _]) => Invocation::in_grid(
                0,
                shape,
                [group % x, group / x % y, group / x / y],
                job.grid,
            ),
        })
    }
}

impl Job {
    pub(super) fn new(launch: &Launch<'_>, cores: u32) -> Result<Self> {
        let (groups, size) = (
            launch.grid.iter().product::<u32>(),
            launch.entry.workgroup_size,
        );
        let at_once = cores.min(groups).min(RESIDENT / size);
        let parts = if at_once == groups {
            cores.div_ceil(groups).min(size)
        } else {
            1
        };
        let split = if parts > 1 { groups } else { 0 };
        Ok(Self {
            entry: *launch.entry,
            body: body(launch.entry)?,
            params: launch.params.to_vec(),
            buffers: launch.buffers.to_vec(),
            grid: launch.grid,
            groups,
            threads: at_once * parts,
            parts,
            split: (0..split).map(|_| Arc::new(Workgroup::new(size))).collect(),
            stacks: Stacks::new(at_once * size),
            arrived: AtomicU32::new(0),
            cancelled: AtomicBool::new(false),
        })
    }

    /// No further invocation starts, and none that has stopped goes on.
    pub(super) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Runs the share of the `thread`th thread, and returns how long that took.
    ///
    /// # Safety
    /// As for [`Kernel::launch`](crate::Kernel::launch), and the buffers outlive the call.
    pub(super) unsafe fn run(&self, thread: u32) -> Result<Duration> {
        let (part, size) = (thread % self.parts, self.entry.workgroup_size);
        let bytes = |&(buffer, bytes)| ptr::slice_from_raw_parts_mut(address(buffer), bytes);
        let share = Share {
            job: self,
            buffers: self.buffers.iter().map(bytes).collect(),
            locals: size * part / self.parts..size * (part + 1) / self.parts,
            next_group: Cell::new(thread / self.parts),
        };
        // Start together: a short kernel would otherwise end on one thread before the next exists.
        self.arrived.fetch_add(1, Relaxed);
        while self.arrived.load(Relaxed) < self.threads && !self.is_cancelled() {
            thread::yield_now();
        }
        let start = Instant::now();
        // SAFETY: the caller's promise.
        unsafe { self.take_turns(&share) }.inspect_err(|_| self.cancel())?;
        Ok(start.elapsed())
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn take_turns(&self, share: &Share<'_>) -> Result<()> {
        let size = self.entry.workgroup_size;
        let room = (RESIDENT / (self.threads / self.parts) / size) as usize;
        let (mut teams, mut stacks) = (Vec::new(), self.stacks.borrow());
        let mut waiting_since = None::<Instant>;
        while !self.is_cancelled() {
            let is_stuck = waiting_since.is_some_and(|since| since.elapsed() > PATIENCE);
            if teams.is_empty() || is_stuck && teams.len() < room {
                waiting_since = None;
                match share.take_group() {
                    Some(at) => {
                        let shared = self.split.get(at.group as usize).cloned();
                        let workgroup = shared.unwrap_or_else(|| Arc::new(Workgroup::new(size)));
                        // SAFETY: the caller's promise.
                        teams.push(unsafe { Team::new(share, at, workgroup) });
                    }
                    None if teams.is_empty() => break,
                    None => {}
                }
            }
            let (mut all_wait, mut next) = (true, 0);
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
}
