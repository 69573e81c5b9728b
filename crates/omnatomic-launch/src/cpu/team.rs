//! One thread's invocations of one workgroup, as coroutines.
//!
//! A coroutine runs one invocation after another in a plain loop. Only when one stops, at a barrier or
//! to wait, does a new coroutine carry that loop on. So a kernel that never stops needs one stack a
//! thread, and no switch.

use super::coroutine::{Coroutine, CoroutineResult, Yielder};
use super::job::Share;
use super::stacks::Loan;
use super::workgroup::Workgroup;
use crate::checks::Site;
use crate::{Error, Result};
use omnatomic_kernel::{Invocation, Locals};
use std::alloc::Layout;
use std::cell::Cell;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

enum Stop {
    Barrier(Site),
    Pause,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    /// It has passed a barrier, or an invocation has returned.
    Running,
    /// It polls, or needs another thread to reach its barrier.
    Waiting,
    Done,
}

/// The part of a team that its coroutines use. Every invocation writes to it, so it shares its cache
/// lines with nothing that another thread reads.
#[repr(align(128))]
struct State {
    /// The workgroup's first invocation.
    at: Cell<Invocation>,
    next_local: Cell<u32>,
    /// Whether an invocation has stopped or used the workgroup's memory. Until one does, `workgroup`
    /// is as new, and serves the next workgroup too.
    cooperates: Cell<bool>,
    workgroup: Arc<Workgroup>,
}

#[derive(Clone, Copy)]
struct Running {
    state: NonNull<State>,
    yielder: NonNull<Yielder<(), Stop>>,
}

thread_local! {
    /// Set only while this thread is in a coroutine, which keeps both pointers alive.
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
}

/// Suspends the calling invocation. False if the caller is not one.
fn stop(why: Stop) -> bool {
    let Some(me) = RUNNING.take() else {
        return false;
    };
    // SAFETY: see `RUNNING`.
    let (state, yielder) = unsafe { (me.state.as_ref(), me.yielder.as_ref()) };
    state.cooperates.set(true);
    yielder.suspend(why);
    RUNNING.set(Some(me));
    true
}

pub(super) fn barrier(site: Site) -> bool {
    stop(Stop::Barrier(site))
}

pub(super) fn pause() -> bool {
    stop(Stop::Pause)
}

pub(super) fn memory(layout: Layout) -> Option<NonNull<u8>> {
    // SAFETY: see `RUNNING`.
    let state = unsafe { RUNNING.get()?.state.as_ref() };
    state.cooperates.set(true);
    Some(state.workgroup.memory(layout))
}

/// Runs invocations until none is left to start.
///
/// # Safety
/// As for [`Team::new`].
unsafe fn run_invocations(share: &Share<'_>, state: &State) {
    let job = share.job;
    let params = job.params.as_ptr();
    let buffers = &share.buffers[..];
    loop {
        let locals = Locals {
            next: &state.next_local,
            end: share.locals.end,
            cancelled: &job.cancelled,
        };
        // SAFETY: the caller's promise.
        unsafe { (job.body)(state.at.get(), params, buffers, locals) };
        if state.cooperates.get() || job.is_cancelled() {
            return;
        }
        let Some(next) = share.take_group() else {
            return;
        };
        state.at.set(next);
        state.next_local.set(share.locals.start);
    }
}

/// An invocation that has stopped.
type Lane = Coroutine<(), Stop>;

pub(super) struct Team<'a> {
    share: &'a Share<'a>,
    state: Rc<State>,
    /// They run in the next turn.
    ready: Vec<Lane>,
    at_barrier: Vec<(Lane, Site)>,
    /// What the workgroup has been told: how many of this team have returned, and its answer.
    returned: u32,
    times_opened: u64,
}

impl<'a> Team<'a> {
    /// # Safety
    /// The launch is sound, and its buffers outlive the team. The team is dropped, not forgotten.
    pub(super) unsafe fn new(
        share: &'a Share<'a>,
        at: Invocation,
        workgroup: Arc<Workgroup>,
    ) -> Self {
        let state = State {
            at: Cell::new(at),
            next_local: Cell::new(share.locals.start),
            cooperates: Cell::new(false),
            workgroup,
        };
        Self {
            share,
            state: Rc::new(state),
            ready: Vec::new(),
            at_barrier: Vec::new(),
            returned: 0,
            times_opened: 0,
        }
    }

    /// Runs each invocation that is not at the barrier until it stops or returns.
    pub(super) fn turn(&mut self, stacks: &mut Loan<'_>) -> Result<Progress> {
        let job = self.share.job;
        let reported = self.at_barrier.len();
        let mut ready = mem::take(&mut self.ready).into_iter();
        while !job.is_cancelled() {
            let lane = match ready.next() {
                Some(lane) => lane,
                None if self.state.next_local.get() < self.share.locals.end => {
                    self.new_lane(stacks)?
                }
                None => return self.meet(reported),
            };
            if let Err(error) = self.resume(lane, stacks) {
                self.ready.extend(ready);
                return Err(error);
            }
        }
        self.ready.extend(ready);
        Ok(Progress::Done)
    }

    fn new_lane(&self, stacks: &mut Loan<'_>) -> Result<Lane> {
        let share = self.share;
        let state = Rc::clone(&self.state);
        let run = move |yielder: &Yielder<(), Stop>, ()| {
            RUNNING.set(Some(Running {
                state: NonNull::from(&*state),
                yielder: yielder.into(),
            }));
            // SAFETY: the promise made to `new`.
            unsafe { run_invocations(share, &state) }
        };
        let stack = stacks.take()?;
        // SAFETY: it borrows only the share, which outlives the team that ends it.
        Ok(unsafe { Coroutine::with_stack_unchecked(stack, run) })
    }

    fn resume(&mut self, mut lane: Lane, stacks: &mut Loan<'_>) -> Result<()> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| lane.resume(())));
        RUNNING.set(None);
        match outcome {
            Ok(CoroutineResult::Yield(Stop::Barrier(site))) => self.at_barrier.push((lane, site)),
            Ok(CoroutineResult::Yield(Stop::Pause)) => self.ready.push(lane),
            Ok(CoroutineResult::Return(())) => stacks.put(lane.into_stack()),
            Err(_) => {
                return Err(Error::Driver(format!(
                    "{} panicked",
                    self.share.job.entry.name
                )));
            }
        }
        Ok(())
    }

    /// Tells the workgroup what this turn did. It knows of the first `reported` at the barrier.
    fn meet(&mut self, reported: usize) -> Result<Progress> {
        let live = self.ready.len() + self.at_barrier.len();
        let returned = (self.share.locals.len() - live) as u32;
        let arrivals = self.at_barrier[reported..].iter().map(|&(_, site)| site);
        let times_opened = self
            .state
            .workgroup
            .report(arrivals, returned - self.returned)
            .map_err(|why| self.share.job.would_hang(self.state.at.get(), &why))?;
        let some_returned = mem::replace(&mut self.returned, returned) < returned;
        if live == 0 {
            return Ok(Progress::Done);
        }
        if mem::replace(&mut self.times_opened, times_opened) == times_opened {
            return Ok(if some_returned {
                Progress::Running
            } else {
                Progress::Waiting
            });
        }
        // Last in, first out, so that a missing barrier is not always hidden by the same order.
        self.ready
            .extend(self.at_barrier.drain(..).rev().map(|(lane, _)| lane));
        Ok(Progress::Running)
    }
}

/// After an error, invocations that have stopped are unwound as their coroutines drop.
#[cfg(panic = "abort")]
impl Drop for Team<'_> {
    fn drop(&mut self) {
        // Unwinding would end the process before the error is returned.
        mem::forget((mem::take(&mut self.ready), mem::take(&mut self.at_barrier)));
    }
}
