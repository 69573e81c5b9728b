//! One invocation as a coroutine, and the calls by which its kernel stops it.

use super::random::Random;
use crate::Result;
use crate::checks::{Site, Trial};
use crate::cpu::coroutine::{Coroutine, CoroutineResult, Yielder};
use crate::cpu::job::{Job, Share};
use crate::cpu::stacks::Loan;
use crate::cpu::workgroup::Workgroup;
use omnatomic::workgroup::{Call, Checker, Exchange, Region, Seat, Touch};
use omnatomic_kernel::{Invocation, Locals};
use std::alloc::Layout;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::thread;

static CHECKER: Checker = Checker {
    seat: || running(|me| me.seat.get()),
    gather: |call| {
        running(|me| {
            let members = me.stop(Stop::Gather(call));
            me.seat.update(|seat| Seat { members, ..seat });
        });
    },
    exchange: |members, exchange| running(|me| me.stop(Stop::Exchange(members, exchange))),
    access: |address, region, touch| _ = running(|me| me.access(address, region, touch)),
};

/// The turns for which a store is held back, at least. Others may be interrupted meanwhile.
const HOLD: usize = 3;
/// The most workgroup memory that an entry point can declare on NVIDIA.
const MOST_DECLARED: usize = 48 << 10;

/// Why an invocation has stopped.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Barrier(Site),
    /// It polls.
    Pause,
    /// It was about to access a cell.
    Interrupted,
    Gather(Call),
    Exchange(u64, Exchange),
    Returned,
    /// It did this, which ends the launch.
    Fault(&'static str),
}

/// What all the invocations of a launch have in common.
pub(super) struct Stage<'a> {
    share: Share<'a>,
    pub(super) trial: &'a Trial,
    pub(super) subgroup_size: u32,
    pub(super) random: Random,
    /// The accesses to cells that are left before the next interruption.
    countdown: Cell<usize>,
    interruptions: Cell<usize>,
}

impl<'a> Stage<'a> {
    /// # Safety
    /// The launch is sound, and its buffers outlive the stage.
    pub(super) unsafe fn new(share: Share<'a>, trial: &'a Trial, seed: u64) -> Self {
        CHECKER.install();
        let random = Random::new(seed);
        Self {
            share,
            trial,
            subgroup_size: trial.subgroup_size(),
            countdown: Cell::new(random.below(4)),
            interruptions: Cell::new(0),
            random,
        }
    }

    pub(super) fn job(&self) -> &'a Job {
        self.share.job
    }

    /// Whether to stop an invocation before an access. The gaps widen, so that a small launch is
    /// interrupted all over and a large one stays quick: `n` accesses see about `√(32 n)` stops.
    fn interrupts(&self) -> bool {
        let left = self.countdown.get();
        if left > 0 {
            self.countdown.set(left - 1);
            return false;
        }
        self.interruptions.update(|count| count + 1);
        let longest = 4 + self.interruptions.get() / 8;
        self.countdown.set(self.random.below(longest));
        true
    }
}

/// What a coroutine keeps on its own stack.
struct Running<'a> {
    stage: &'a Stage<'a>,
    workgroup: &'a Workgroup,
    yielder: &'a Yielder<u64, Stop>,
    seat: Cell<Seat>,
    /// Whether it has used its workgroup's memory since it started, or last passed a barrier.
    has_shared: Cell<bool>,
}

thread_local! {
    /// Null unless this thread is in the coroutine that it points into.
    static RUNNING: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// Calls `f` if the caller is an invocation of a checked launch.
#[inline(always)]
fn running<R>(f: impl FnOnce(&Running<'_>) -> R) -> Option<R> {
    // SAFETY: see `RUNNING`.
    unsafe { RUNNING.get().cast::<Running<'_>>().as_ref() }.map(f)
}

impl Running<'_> {
    /// Suspends the invocation, and returns the answer with which it is resumed.
    fn stop(&self, why: Stop) -> u64 {
        let answer = self.yielder.suspend(why);
        RUNNING.set(ptr::from_ref(self).cast());
        answer
    }

    fn access(&self, address: usize, region: Region, touch: Touch) {
        // A lock is released as a panic unwinds, and the others must not run inside that panic.
        if thread::panicking() {
            return;
        }
        let is_shared = self.workgroup.holds(address);
        match region {
            Region::Shared if !is_shared => {
                self.stop(Stop::Fault(
                    "used a `Shared` cell outside its workgroup's memory",
                ));
            }
            Region::Global if is_shared => {
                self.stop(Stop::Fault(
                    "used a `Global` cell in its workgroup's memory",
                ));
            }
            _ => {}
        }
        // A lane that begins with a store is setting something up for the others. They go first, so
        // that only a barrier can make them see it.
        let is_first = is_shared && !self.has_shared.replace(true);
        let turns = match touch {
            Touch::Store if is_first => HOLD + self.stage.random.below(HOLD),
            _ => self.stage.interrupts().into(),
        };
        for _ in 0..turns {
            self.stop(Stop::Interrupted);
        }
    }
}

pub(in crate::cpu) fn barrier(site: Site) -> bool {
    let wait = |me: &Running<'_>| {
        if me.stage.trial.skipped != Some(site) {
            me.stop(Stop::Barrier(site));
            me.has_shared.set(false);
        }
    };
    running(wait).is_some()
}

pub(in crate::cpu) fn pause() -> bool {
    running(|me| me.stop(Stop::Pause)).is_some()
}

pub(in crate::cpu) fn memory(layout: Layout) -> Option<NonNull<u8>> {
    running(|me| {
        // The arrays that `kernel!` declares have been measured already.
        let entry = &me.stage.job().entry;
        if entry.shared_bytes == 0 && entry.room.is_none() && layout.size() > MOST_DECLARED {
            me.stop(Stop::Fault("declared more than 48 KiB of workgroup memory"));
        }
        me.workgroup.memory(layout)
    })
}

/// An invocation, which has a stack only while it is under way.
pub(super) struct Lane<'a> {
    stage: &'a Stage<'a>,
    coroutine: Option<Coroutine<u64, Stop>>,
    /// Why it last stopped.
    pub(super) stop: Stop,
    /// What its gathering or its exchange gave it.
    pub(super) answer: u64,
}

impl<'a> Lane<'a> {
    pub(super) fn new(stage: &'a Stage<'a>) -> Self {
        Self {
            stage,
            coroutine: None,
            stop: Stop::Interrupted,
            answer: 0,
        }
    }

    /// Starts or resumes the invocation `at`, until it next stops.
    pub(super) fn run(
        &mut self,
        at: Invocation,
        workgroup: &Rc<Workgroup>,
        stacks: &mut Loan<'_>,
    ) -> Result<Stop> {
        let coroutine = match &mut self.coroutine {
            Some(coroutine) => coroutine,
            none => {
                let stage = self.stage;
                let workgroup = Rc::clone(workgroup);
                let invoke = move |yielder: &_, _| invoke(stage, &workgroup, yielder, at);
                // SAFETY: it borrows only the stage, which outlives this lane.
                none.insert(unsafe { Coroutine::with_stack_unchecked(stacks.take()?, invoke) })
            }
        };
        let answer = self.answer;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| coroutine.resume(answer)));
        RUNNING.set(ptr::null());
        self.stop = match outcome {
            Ok(CoroutineResult::Yield(stop)) => stop,
            Ok(CoroutineResult::Return(())) => Stop::Returned,
            Err(_) => Stop::Fault("panicked"),
        };
        if let Stop::Returned = self.stop
            && let Some(ended) = self.coroutine.take()
        {
            stacks.put(ended.into_stack());
        }
        Ok(self.stop)
    }
}

/// After an error, an invocation that has stopped is unwound as its coroutine drops.
#[cfg(panic = "abort")]
impl Drop for Lane<'_> {
    fn drop(&mut self) {
        // Unwinding would end the process before the error is returned.
        std::mem::forget(self.coroutine.take());
    }
}

fn invoke(stage: &Stage<'_>, workgroup: &Workgroup, yielder: &Yielder<u64, Stop>, at: Invocation) {
    let job = stage.job();
    let me = Running {
        stage,
        workgroup,
        yielder,
        seat: Cell::new(Seat {
            lane: at.local % stage.subgroup_size,
            size: stage.subgroup_size,
            members: 0,
        }),
        has_shared: Cell::new(false),
    };
    RUNNING.set(ptr::from_ref(&me).cast());
    let only_this = Locals {
        next: &Cell::new(at.local),
        end: at.local + 1,
        cancelled: &job.cancelled,
    };
    // SAFETY: the promise made to `Stage::new`.
    unsafe { (job.body)(at, job.params.as_ptr(), &stage.share.buffers, only_this) };
}
