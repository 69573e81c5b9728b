//! The state of 32 lanes, and which of them run together next.

use fastrand::Rng;

use crate::Schedule;
use crate::memory::GARBAGE;
use crate::program::{Collective, Kernel, Meeting, Op, Operand};

/// The lanes of a mask, lowest first.
pub(super) fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes of `mask` that pass `test`.
pub(super) fn select(mask: u32, test: impl Fn(usize) -> bool) -> u32 {
    lanes(mask).map(|lane| u32::from(test(lane)) << lane).sum()
}

pub(super) struct Warp {
    pub registers: Vec<[u64; 32]>,
    pub stacks: [Vec<u8>; 32],
    pub pcs: [usize; 32],
    /// Lanes that have not exited.
    pub live: u32,
    /// Live lanes that are not waiting at a barrier or a collective instruction.
    pub ready: u32,
    /// In lock step, the sides of branches still to run, innermost last: the lanes, and where they stop.
    paths: Vec<(u32, usize)>,
}

impl Warp {
    pub(super) fn new(kernel: &Kernel) -> Self {
        Self {
            registers: vec![[GARBAGE; 32]; kernel.registers],
            stacks: Default::default(),
            pcs: [0; 32],
            live: 0,
            ready: 0,
            paths: Vec::new(),
        }
    }

    /// `position` holds the first special registers, up to those that depend on the lane alone.
    pub(super) fn start(&mut self, lane: usize, position: &[u32], stack: &[u8]) {
        let own = 1 << lane;
        let below = own - 1;
        let of_lane = [lane as u32, own, below, below | own, !(below | own), !below];
        for (register, &value) in self
            .registers
            .iter_mut()
            .zip(position.iter().chain(&of_lane))
        {
            register[lane] = value.into();
        }
        stack.clone_into(&mut self.stacks[lane]);
        self.pcs[lane] = 0;
        self.live |= own;
        self.ready |= own;
        self.paths.clear();
    }

    pub(super) fn read(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Register(register) => self.registers[register][lane],
            Operand::Not(register) => !self.registers[register][lane] & 1,
            Operand::Constant(value) => value,
        }
    }

    /// Where the first lane of `group` is.
    pub(super) fn pc(&self, group: u32) -> usize {
        self.pcs[group.trailing_zeros() as usize]
    }

    fn at(&self, mask: u32, pc: usize) -> u32 {
        select(mask, |lane| self.pcs[lane] == pc)
    }

    /// Running the lanes that are furthest behind lets them catch up with the rest.
    fn hindmost(&self, mask: u32) -> u32 {
        self.at(
            mask,
            lanes(mask).map(|lane| self.pcs[lane]).min().unwrap_or(0),
        )
    }

    /// Some ready lanes that are at the same instruction.
    pub(super) fn choose(&mut self, schedule: Schedule, random: &mut Rng) -> u32 {
        if schedule == Schedule::LockStep {
            while let Some(&(path, join)) = self.paths.last() {
                let running = path & self.live & !self.at(path, join);
                if running & self.ready != 0 {
                    return self.hindmost(running & self.ready);
                }
                // The path is done, or it waits for lanes outside it, which then have to run.
                self.paths.pop();
            }
            return self.hindmost(self.ready);
        }
        let turn = random.u32(..32);
        let lane = (self.ready.rotate_right(turn).trailing_zeros() + turn) % 32;
        let group = self.at(self.ready, self.pcs[lane as usize]);
        match random.u8(..16) {
            0 => group & (random.u32(..) | 1 << lane),
            1..8 => group,
            _ => self.hindmost(self.ready),
        }
    }

    /// Where the lanes chosen last must stop, to wait for the other side of a branch.
    pub(super) fn join(&self) -> Option<usize> {
        self.paths.last().map(|&(_, join)| join)
    }

    /// Notes that a branch has split `group`. Its sides run one after the other, in a random order.
    pub(super) fn diverge(&mut self, mut group: u32, join: usize, random: &mut Rng) {
        let first = self.paths.len();
        while group != 0 {
            let side = self.at(group, self.pc(group));
            self.paths.push((side, join));
            group &= !side;
        }
        random.shuffle(&mut self.paths[first..]);
    }

    /// Lets waiting lanes go on to their next instruction.
    pub(super) fn resume(&mut self, group: u32) {
        lanes(group).for_each(|lane| self.pcs[lane] += 1);
        self.ready |= group;
    }

    /// A lane of `active`, which has come to `collective` at `pc`, that has a member somewhere else.
    /// Independent lanes may be on their way, so only one that waits elsewhere counts. Nor does one that
    /// has nothing left to do but exit.
    pub(super) fn split(
        &self,
        kernel: &Kernel,
        pc: usize,
        active: u32,
        collective: &Collective,
        schedule: Schedule,
    ) -> Option<usize> {
        let elsewhere = match schedule {
            Schedule::LockStep => self.live & !active,
            Schedule::Independent => self.live & !self.ready & !self.at(self.live, pc),
        };
        let elsewhere = select(elsewhere, |lane| !kernel.exits_at(self.pcs[lane]));
        lanes(active).find(|&lane| self.read(collective.members, lane) as u32 & elsewhere != 0)
    }

    /// Carries out each collective instruction whose members have all arrived or exited.
    pub(super) fn meet(&mut self, kernel: &Kernel) {
        let mut waiting = self.live & !self.ready;
        let pcs = self.pcs;
        let collective = |lane: usize| match &kernel.code[pcs[lane]].op {
            Op::Collective(collective) => Some(collective),
            _ => None,
        };
        while let Some(first) = lanes(waiting).next() {
            let Some(Collective {
                opcode, members, ..
            }) = collective(first)
            else {
                waiting &= !(1 << first);
                continue;
            };
            let members = self.read(*members, first) as u32;
            let agrees = |lane| {
                collective(lane).is_some_and(|other| {
                    other.opcode == *opcode && self.read(other.members, lane) as u32 == members
                })
            };
            let arrived = select(members & waiting, agrees);
            waiting &= !arrived;
            if arrived != members & self.live {
                continue;
            }
            let present = || lanes(arrived).filter_map(|lane| Some((lane, collective(lane)?)));
            let values: Vec<_> = present()
                .map(|(lane, own)| (lane, self.read(own.from[0], lane)))
                .collect();
            for (lane, own) in present() {
                let operands = own.from.map(|operand| self.read(operand, lane));
                let (value, predicate) = (own.function)(&Meeting {
                    lane,
                    values: &values,
                    operands,
                });
                self.registers[own.to[0]][lane] = value;
                self.registers[own.to[1]][lane] = predicate.into();
            }
            self.resume(arrived);
        }
    }
}
