//! One launch, and how its workgroups are dealt out to threads.
//!
//! In a small launch a thread takes every `threads`th workgroup, so that neighbours run at once as they
//! do on a GPU. With fewer workgroups than threads, several threads take a part of each. A large launch
//! goes out in runs of neighbours, to whichever thread is free, since neighbours share cache lines.

use super::stacks::Stacks;
use super::workgroup::Workgroup;
use crate::driver::{Handle, Launch};
use crate::{Entry, Error, Result};
use omnatomic_kernel::{CpuLoop, Invocation};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{ptr, thread};

/// The most invocations that are under way at once. Each may need a stack.
const RESIDENT: u32 = 1 << 14;
/// A large launch has about this many runs for each thread, so that all end at about the same time.
const RUNS: u32 = 16;

pub(super) struct Job {
    pub(super) entry: Entry,
    pub(super) body: CpuLoop,
    pub(super) params: Vec<u8>,
    buffers: Vec<(Handle, usize)>,
    grid: [u32; 3],
    pub(super) groups: u32,
    pub(super) threads: u32,
    /// How many consecutive workgroups a thread takes at once.
    run: u32,
    /// If that is more than one, where the next run starts.
    dealt: AtomicU32,
    /// How many threads share a workgroup.
    parts: u32,
    /// The workgroups, if threads share them.
    split: Vec<Arc<Workgroup>>,
    pub(super) stacks: Stacks,
    arrived: AtomicU32,
    pub(super) cancelled: AtomicBool,
    timed_from: Mutex<Instant>,
}

/// What one thread has to do.
pub(super) struct Share<'a> {
    pub(super) job: &'a Job,
    pub(super) buffers: Vec<*mut [u8]>,
    /// Its invocations in each of its workgroups.
    pub(super) locals: Range<u32>,
    next_group: Cell<u32>,
    run_end: Cell<u32>,
}

impl Share<'_> {
    /// The first invocation of the next workgroup, which is now the caller's to run.
    #[inline]
    pub(super) fn take_group(&self) -> Option<Invocation> {
        let job = self.job;
        let mut group = self.next_group.get();
        if group == self.run_end.get() && group < job.groups {
            group = match job.run {
                1 => group - 1 + job.threads / job.parts,
                run => job.dealt.fetch_add(run, Relaxed),
            };
            self.run_end.set(group + job.run);
        }
        if group >= job.groups {
            self.next_group.set(group);
            return None;
        }
        self.next_group.set(group + 1);
        Some(job.first_invocation(group))
    }
}

impl Job {
    pub(super) fn new(launch: &Launch<'_>, cores: u32) -> Result<Self> {
        let groups = launch.grid.iter().product::<u32>();
        let size = launch.entry.workgroup_size;
        let at_once = cores.min(groups).min(RESIDENT / size);
        let parts = if at_once == groups {
            cores.div_ceil(groups).min(size)
        } else {
            1
        };
        let split = if parts > 1 { groups } else { 0 };
        let run = if groups * size > RESIDENT {
            groups.div_ceil(at_once * RUNS)
        } else {
            1
        };
        Ok(Self {
            entry: *launch.entry,
            body: body(launch.entry)?,
            params: launch.params.to_vec(),
            buffers: launch.buffers.to_vec(),
            grid: launch.grid,
            groups,
            threads: at_once * parts,
            run,
            dealt: AtomicU32::new(at_once * run),
            parts,
            split: (0..split).map(|_| Arc::new(Workgroup::new(size))).collect(),
            stacks: Stacks::new(at_once * size),
            arrived: AtomicU32::new(0),
            cancelled: AtomicBool::new(false),
            timed_from: Mutex::new(Instant::now()),
        })
    }

    #[inline]
    pub(super) fn first_invocation(&self, group: u32) -> Invocation {
        match (self.entry.shape, self.grid) {
            (None, _) => Invocation::new(0, self.entry.workgroup_size, group, self.groups),
            (Some(shape), [x, y, _]) => {
                let position = [group % x, group / x % y, group / x / y];
                Invocation::in_grid(0, shape, position, self.grid)
            }
        }
    }

    pub(super) fn would_hang(&self, at: Invocation, why: &str) -> Error {
        let name = self.entry.name;
        Error::Driver(format!(
            "{name} would hang in workgroup {}: {why}",
            at.group
        ))
    }

    /// When its time-out began to run.
    pub(super) fn timed_from(&self) -> MutexGuard<'_, Instant> {
        (self.timed_from.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// No further invocation starts, and none that has stopped goes on.
    pub(super) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// What the `thread`th thread has to do. It returns once all the threads have asked.
    pub(super) fn share(&self, thread: u32) -> Share<'_> {
        let part = thread % self.parts;
        let size = self.entry.workgroup_size;
        let bytes = |&(buffer, bytes)| ptr::slice_from_raw_parts_mut(address(buffer), bytes);
        let first = thread / self.parts * self.run;
        let share = Share {
            job: self,
            buffers: self.buffers.iter().map(bytes).collect(),
            locals: size * part / self.parts..size * (part + 1) / self.parts,
            next_group: Cell::new(first),
            run_end: Cell::new(first + self.run),
        };
        // Start together: a short kernel would otherwise end on one thread before the next wakes.
        self.arrived.fetch_add(1, Relaxed);
        while self.arrived.load(Relaxed) < self.threads && !self.is_cancelled() {
            thread::yield_now();
        }
        share
    }

    /// How many workgroups one thread may have under way.
    pub(super) fn room(&self) -> usize {
        (RESIDENT / (self.threads / self.parts) / self.entry.workgroup_size) as usize
    }

    /// The memory and the barrier of a workgroup, which other threads may share.
    pub(super) fn workgroup(&self, group: u32) -> Arc<Workgroup> {
        let shared = self.split.get(group as usize).cloned();
        shared.unwrap_or_else(|| Arc::new(Workgroup::new(self.entry.workgroup_size)))
    }
}

/// A buffer's handle is its address.
pub(super) fn address(buffer: Handle) -> *mut u8 {
    ptr::with_exposed_provenance_mut(buffer as usize)
}

pub(super) fn body(entry: &Entry) -> Result<CpuLoop> {
    let missing = || Error::Unsupported(format!("{} was not built for cpu", entry.name));
    entry.cpu_loop.ok_or_else(missing)
}
