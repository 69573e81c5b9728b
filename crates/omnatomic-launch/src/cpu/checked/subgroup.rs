//! A subgroup of a checked launch: which lanes run, which of them meet, and what they exchange.
//!
//! Its lanes are independent, as NVIDIA's are from sm_70. A subgroup function first *gathers* the
//! lanes that take part, and those members then run its algorithm, an *exchange* at a time.

use super::lane::{Lane, Stage, Stop};
use crate::checks::Site;
use crate::cpu::stacks::Loan;
use crate::cpu::workgroup::{GARBAGE, Workgroup};
use crate::{Error, Result};
use omnatomic::workgroup::{Call, Exchange};
use omnatomic_kernel::Invocation;
use std::mem;
use std::rc::Rc;

/// One gathering in this many leaves some lanes for later, since a GPU's may have drifted apart.
const DRIFT: usize = 4;

/// What happened in a workgroup's turn.
#[derive(Default)]
pub(super) struct Events {
    /// For each lane that has reached a barrier, which one.
    pub(super) arrivals: Vec<Site>,
    pub(super) returned: u32,
    pub(super) polled: bool,
}

pub(super) struct Subgroup<'a> {
    stage: &'a Stage<'a>,
    /// Its first invocation.
    at: Invocation,
    workgroup: Rc<Workgroup>,
    lanes: Vec<Lane<'a>>,
    /// The lanes that can run now.
    ready: Vec<usize>,
    /// The rest are sets of lanes. These have not returned.
    live: u64,
    /// These two run in the next turn.
    paused: u64,
    interrupted: u64,
    at_barrier: u64,
    /// These wait for every live lane.
    gathering_whole: u64,
    /// These wait for whichever lanes come to the same call.
    gathering_here: u64,
    exchanging: u64,
}

/// The lanes of a set.
fn each(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = set.trailing_zeros() as usize;
        set &= set.checked_sub(1)?;
        Some(lane)
    })
}

impl<'a> Subgroup<'a> {
    pub(super) fn new(stage: &'a Stage<'a>, at: Invocation, workgroup: Rc<Workgroup>) -> Self {
        let len = stage.subgroup_size.min(at.group_size - at.local);
        Self {
            stage,
            at,
            workgroup,
            lanes: (0..len).map(|_| Lane::new(stage)).collect(),
            ready: (0..len as usize).collect(),
            live: u64::MAX >> (u64::BITS - len),
            paused: 0,
            interrupted: 0,
            at_barrier: 0,
            gathering_whole: 0,
            gathering_here: 0,
            exchanging: 0,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.live == 0
    }

    pub(super) fn pass_barrier(&mut self) {
        self.ready.extend(each(mem::take(&mut self.at_barrier)));
    }

    /// Runs its lanes until none can go on without another subgroup's turn.
    pub(super) fn turn(&mut self, stacks: &mut Loan<'_>, events: &mut Events) -> Result<()> {
        let due = mem::take(&mut self.paused) | mem::take(&mut self.interrupted);
        self.ready.extend(each(due));
        while !self.stage.job().is_cancelled() {
            if self.ready.is_empty() {
                self.gather()?;
            }
            let Some(lane) = self.stage.random.take(&mut self.ready) else {
                break;
            };
            self.run(lane, stacks, events)?;
        }
        Ok(())
    }

    fn run(&mut self, lane: usize, stacks: &mut Loan<'_>, events: &mut Events) -> Result<()> {
        let mut at = self.at;
        at.local += lane as u32;
        let bit = 1 << lane;
        match self.lanes[lane].run(at, &self.workgroup, stacks)? {
            Stop::Barrier(site) => {
                self.at_barrier |= bit;
                events.arrivals.push(site);
            }
            Stop::Pause => {
                self.paused |= bit;
                events.polled = true;
            }
            Stop::Interrupted => self.interrupted |= bit,
            Stop::Gather(call) if call.is_whole => self.gathering_whole |= bit,
            Stop::Gather(_) => self.gathering_here |= bit,
            Stop::Exchange(members, exchange) => {
                self.exchanging |= bit;
                if self.exchanging & members == members {
                    self.exchange(members, exchange);
                }
            }
            Stop::Returned => {
                self.live &= !bit;
                events.returned += 1;
            }
            Stop::Fault(what) => {
                let name = self.stage.job().entry.name;
                return Err(Error::Driver(format!(
                    "{name} {what}, in invocation {} of workgroup {}",
                    at.local, at.group
                )));
            }
        }
        Ok(())
    }

    /// Those of a set of lanes whose stops pass a test.
    fn select(&self, set: u64, test: impl Fn(&Stop) -> bool) -> u64 {
        let mut selected = 0;
        let mut left = set;
        while left != 0 {
            let lane = left.trailing_zeros();
            selected |= u64::from(test(&self.lanes[lane as usize].stop)) << lane;
            left &= left - 1;
        }
        selected
    }

    /// The call at which a gathering lane stands, and all the lanes that stand there.
    fn at_call_of(&self, lane: usize) -> (Call, u64) {
        let Stop::Gather(call) = self.lanes[lane].stop else {
            unreachable!("the lane is gathering")
        };
        let is_there = |stop: &Stop| matches!(stop, Stop::Gather(other) if *other == call);
        let gathering = self.gathering_here | self.gathering_whole;
        (call, self.select(gathering, is_there))
    }

    /// Now that no lane can run, lets the lanes at one call go on.
    fn gather(&mut self) -> Result<()> {
        // An interrupted lane may be on its way here. One that polls may be waiting for those here.
        let members = if self.gathering_here != 0 && self.interrupted == 0 {
            self.any_that_are_together()
        } else if self.gathering_whole != 0 {
            self.all_or_none()?
        } else {
            0
        };
        self.gathering_here &= !members;
        self.gathering_whole &= !members;
        self.answer(members, members);
        Ok(())
    }

    fn any_that_are_together(&self) -> u64 {
        let random = &self.stage.random;
        let lanes = Vec::from_iter(each(self.gathering_here));
        let lane = lanes[random.below(lanes.len())];
        let (_, together) = self.at_call_of(lane);
        match random.below(DRIFT) {
            0 => together & (random.bits() | 1 << lane),
            _ => together,
        }
    }

    /// Every live lane, if all stand at one call. It is an error if they never will.
    fn all_or_none(&self) -> Result<u64> {
        let (call, there) = self.at_call_of(self.gathering_whole.trailing_zeros() as usize);
        let elsewhere = (self.gathering_whole | self.at_barrier) & !there;
        let others = match each(elsewhere).next().map(|lane| self.lanes[lane].stop) {
            Some(Stop::Gather(other)) => other.site,
            Some(Stop::Barrier(site)) => site,
            _ if there == self.live => return Ok(there),
            _ => return Ok(0),
        };
        let why = format!(
            "some lanes of a subgroup wait at the `subgroup` call at {}, and others at {others}. \
             Every lane that has not returned must make the same calls",
            call.site
        );
        Err(self.stage.job().would_hang(self.at, &why))
    }

    /// Answers the members, each of which has asked for this kind of exchange.
    fn exchange(&mut self, members: u64, kind: Exchange) {
        self.exchanging &= !members;
        if let Exchange::Ballot(_) = kind {
            let is_for = |stop: &Stop| matches!(stop, Stop::Exchange(_, Exchange::Ballot(true)));
            return self.answer(members, self.select(members, is_for));
        }
        let mut left = members;
        while left != 0 {
            let lane = left.trailing_zeros();
            let (lanes, answer) = match self.lanes[lane as usize].stop {
                Stop::Exchange(_, Exchange::Match(key)) => {
                    let peers = self.select(left, |stop| {
                        matches!(stop, Stop::Exchange(_, Exchange::Match(other)) if *other == key)
                    });
                    (peers, peers)
                }
                Stop::Exchange(_, Exchange::Shuffle(_, from)) => {
                    (1 << lane, self.word_of(from, members).into())
                }
                _ => (1 << lane, 0),
            };
            self.answer(lanes, answer);
            left &= !lanes;
        }
    }

    /// What a lane offers in a shuffle. The reader's own word would hide a read of an absent lane.
    fn word_of(&self, lane: u32, members: u64) -> u32 {
        match self.lanes.get(lane as usize).map(|lane| lane.stop) {
            Some(Stop::Exchange(_, Exchange::Shuffle(word, _))) if members >> lane & 1 == 1 => word,
            _ => u32::from_ne_bytes([GARBAGE; 4]),
        }
    }

    fn answer(&mut self, mut lanes: u64, answer: u64) {
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            self.lanes[lane].answer = answer;
            self.ready.push(lane);
            lanes &= lanes - 1;
        }
    }
}
