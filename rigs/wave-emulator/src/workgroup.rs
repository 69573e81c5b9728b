//! Runs one workgroup: a coroutine for each lane, in waves that keep lock step.

use std::cell::Cell;
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use fastrand::Rng;
use omnatomic_launch::{Error, Result};

use crate::sites::Place;

const STACK_BYTES: usize = 256 << 10;

/// What compiled code asks. `prelude.ll` uses these numbers.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[allow(dead_code, reason = "the compiled code makes them")]
pub(crate) enum Question {
    Item = 0,
    /// The workgroup's place along an axis.
    Group = 1,
    /// The mask of the lanes below this one.
    LowerLanes = 2,
    Step = 3,
    Ballot = 4,
    Permute = 5,
    Barrier = 6,
    Trap = 7,
    Enter = 8,
    Leave = 9,
}

/// Why a lane has stopped, and where.
#[derive(Clone, Copy)]
struct Stop {
    question: Question,
    place: Place,
    value: u32,
    /// Four times the lane whose value it wants.
    address: u32,
}

#[derive(Clone, Copy)]
struct Running {
    yielder: *const Yielder<u64, Stop>,
    item: usize,
    lane: usize,
    group: [u32; 3],
    /// The calls that it is inside.
    calls: Place,
}

thread_local!(static RUNNING: Cell<Option<Running>> = const { Cell::new(None) });

pub(crate) type Ask = extern "C" fn(Question, u32, u32, u32) -> u64;

/// Called by compiled code, on a lane's own stack.
pub(crate) extern "C" fn ask(question: Question, site: u32, value: u32, address: u32) -> u64 {
    let me = RUNNING.get().expect("only a lane asks");
    match question {
        Question::Item => me.item as u64,
        Question::Group => me.group[value as usize].into(),
        Question::LowerLanes => (1 << me.lane) - 1,
        Question::Enter | Question::Leave => {
            let calls = match question {
                Question::Enter => me.calls.then(site),
                _ => me.calls.caller(),
            };
            RUNNING.set(Some(Running { calls, ..me }));
            0
        }
        _ => {
            // SAFETY: the yielder lives as long as the lane that is running.
            let answer = unsafe { &*me.yielder }.suspend(Stop {
                question,
                place: me.calls.then(site),
                value,
                address,
            });
            RUNNING.set(Some(me));
            answer
        }
    }
}

/// A kernel with its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub start: unsafe extern "C" fn(*const *const u8),
    pub arguments: *const *const u8,
}

struct Lane {
    coroutine: Coroutine<u64, Stop, ()>,
    /// `None` once it has returned.
    stop: Option<Stop>,
}

impl Lane {
    fn resume(&mut self, answer: u64) {
        self.stop = self.coroutine.resume(answer).as_yield();
    }
}

/// Where a wave goes next: the stop of its lanes at the lowest site.
fn next_stop(wave: &[Lane]) -> Option<Stop> {
    let stops = wave.iter().filter_map(|lane| lane.stop);
    stops.min_by_key(|stop| stop.place)
}

/// Answers the lanes at `place`, and runs each to its next stop.
fn advance(wave: &mut [Lane], place: Place) {
    let mut values = [0; 64];
    let mut votes = 0;
    let here = |lane: &Lane| lane.stop.filter(|stop| stop.place == place);
    for (n, lane) in wave.iter().enumerate() {
        // A lane that is not active gives zero to a permute.
        values[n] = here(lane).map_or(0, |stop| u64::from(stop.value));
        votes |= u64::from(values[n] != 0) << n;
    }
    let lanes = wave.len();
    for lane in wave {
        if let Some(stop) = here(lane) {
            lane.resume(match stop.question {
                Question::Permute => values[stop.address as usize / 4 % lanes],
                _ => votes,
            });
        }
    }
}

pub(crate) struct Scheduler {
    wave_size: usize,
    random: Rng,
    /// Kept from one workgroup to the next, as mapping them is slow.
    stacks: Vec<DefaultStack>,
}

impl Scheduler {
    pub(crate) fn new(wave_size: usize) -> Self {
        Self {
            wave_size,
            random: Rng::with_seed(0),
            stacks: Vec::new(),
        }
    }

    /// # Safety
    /// The call is sound for each of the `size` invocations of this workgroup.
    pub(crate) unsafe fn run(
        &mut self,
        call: Call,
        group: [u32; 3],
        size: usize,
        timeout: Duration,
    ) -> Result<()> {
        let start = |item| {
            let lane = item % self.wave_size;
            let new_stack = || DefaultStack::new(STACK_BYTES).expect("there is memory for a stack");
            let stack = self.stacks.pop().unwrap_or_else(new_stack);
            let coroutine = Coroutine::with_stack(stack, move |yielder, _| {
                RUNNING.set(Some(Running {
                    yielder,
                    item,
                    lane,
                    group,
                    calls: Place::default(),
                }));
                // SAFETY: the caller's promise.
                unsafe { (call.start)(call.arguments) }
            });
            // Even the code before the first site waits for its wave's turn.
            let stop = Some(Stop {
                question: Question::Step,
                place: Place::default(),
                value: 0,
                address: 0,
            });
            Lane { coroutine, stop }
        };
        let mut lanes: Vec<Lane> = (0..size).map(start).collect();
        let outcome = self.interleave(&mut lanes, timeout);
        for Lane { mut coroutine, .. } in lanes {
            // SAFETY: a lane that did not finish has nothing on its stack to drop.
            unsafe { coroutine.force_reset() };
            self.stacks.push(coroutine.into_stack());
        }
        outcome
    }

    fn interleave(&mut self, lanes: &mut [Lane], timeout: Duration) -> Result<()> {
        let started = Instant::now();
        let mut ready: Vec<&mut [Lane]> = lanes.chunks_mut(self.wave_size).collect();
        // As on the chip, a barrier counts waves, whichever of their lanes reach it.
        let mut at_barrier = Vec::new();
        while !ready.is_empty() {
            if started.elapsed() > timeout {
                return Err(Error::TimedOut(timeout));
            }
            let chosen = self.random.usize(..ready.len());
            match next_stop(ready[chosen]) {
                None => _ = ready.swap_remove(chosen),
                Some(stop) => match stop.question {
                    Question::Trap => return Err(Error::Driver("the kernel trapped".into())),
                    Question::Barrier => at_barrier.push((ready.swap_remove(chosen), stop.place)),
                    _ => advance(ready[chosen], stop.place),
                },
            }
            if ready.is_empty() {
                self.random.shuffle(&mut at_barrier);
                for (wave, place) in at_barrier.drain(..) {
                    advance(wave, place);
                    ready.push(wave);
                }
            }
        }
        Ok(())
    }
}
