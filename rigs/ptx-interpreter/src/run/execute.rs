//! One turn: a group of lanes runs until it does something that others could observe.

use fastrand::Rng;

use super::warp::{Warp, lanes, select};
use crate::Schedule;
use crate::memory::{Global, Space, read, write};
use crate::program::{Access, Kernel, Op};

/// Ends the turn of a loop that never touches memory.
const LONGEST_TURN: usize = 256;

pub(super) struct Turn<'a> {
    pub kernel: &'a Kernel,
    pub warp: &'a mut Warp,
    pub shared: &'a mut [u8],
    pub constants: &'a mut [u8],
    pub global: &'a mut Global,
    pub random: &'a mut Rng,
}

impl Turn<'_> {
    /// Returns the number of instructions issued, or the line, the lane and the cause of a fault.
    pub(super) fn run(
        &mut self,
        group: u32,
        schedule: Schedule,
    ) -> Result<u64, (usize, usize, String)> {
        let (mut pc, join, mut steps) = (self.warp.pc(group), self.warp.join(), 0);
        let mut observable = false;
        while steps < LONGEST_TURN && !observable && Some(pc) != join {
            steps += 1;
            let (instruction, warp) = (&self.kernel.code[pc], &mut *self.warp);
            let fault = |lane: usize, message: &str| (instruction.line, lane, message.to_owned());
            let active = instruction.guard.map_or(group, |guard| {
                select(group, |lane| warp.read(guard, lane) & 1 == 1)
            });
            match &instruction.op {
                _ if active == 0 => {}
                Op::Compute {
                    to,
                    from: [a, b, c, d],
                    function,
                } => {
                    for lane in lanes(active) {
                        let inputs = [
                            warp.read(*a, lane),
                            warp.read(*b, lane),
                            warp.read(*c, lane),
                            warp.read(*d, lane),
                        ];
                        warp.registers[*to][lane] = function(inputs);
                    }
                }
                Op::ActiveMask(to) => {
                    lanes(active).for_each(|lane| warp.registers[*to][lane] = active.into())
                }
                Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } | Op::Exchange128 { .. } => {
                    // No order among the lanes is promised.
                    let later = u32::MAX << self.random.u32(..32);
                    for lane in lanes(active & later).chain(lanes(active & !later)) {
                        observable |= self
                            .access(&instruction.op, lane)
                            .map_err(|message| fault(lane, &message))?;
                    }
                }
                Op::Yield => observable = true,
                Op::Branch { targets, .. } if active == group && targets.len() == 1 => {
                    pc = targets[0];
                    continue;
                }
                Op::Branch { index, targets } => {
                    lanes(group).for_each(|lane| warp.pcs[lane] = pc + 1);
                    for lane in lanes(active) {
                        let target = targets.get(warp.read(*index, lane) as u32 as usize);
                        warp.pcs[lane] = *target
                            .ok_or_else(|| fault(lane, "the branch index is out of range"))?;
                    }
                    if schedule == Schedule::LockStep
                        && lanes(group).any(|lane| warp.pcs[lane] != warp.pc(group))
                    {
                        warp.diverge(group, self.kernel.joins[pc], self.random);
                    }
                    return Ok(steps as u64);
                }
                Op::Trap => return Err(fault(active.trailing_zeros() as usize, "trap")),
                op @ (Op::Collective(_) | Op::Barrier { .. } | Op::Exit) => {
                    if let Op::Collective(collective) = op
                        && let Some(lane) = lanes(active)
                            .find(|&lane| warp.read(collective.members, lane) >> lane & 1 == 0)
                    {
                        return Err(fault(lane, "the lane is missing from its own member mask"));
                    }
                    if let Op::Collective(collective) = op
                        && self.kernel.must_converge
                        && let Some(lane) =
                            warp.split(self.kernel, pc, active, collective, schedule)
                    {
                        return Err(fault(
                            lane,
                            "below sm_70, the lanes of a member mask must run one instruction together",
                        ));
                    }
                    lanes(group).for_each(|lane| {
                        warp.pcs[lane] = pc + usize::from(active >> lane & 1 == 0)
                    });
                    warp.ready &= !active;
                    if matches!(op, Op::Exit) {
                        warp.live &= !active;
                    }
                    warp.meet(self.kernel);
                    return Ok(steps as u64);
                }
            }
            pc += 1;
        }
        lanes(group).for_each(|lane| self.warp.pcs[lane] = pc);
        Ok(steps as u64)
    }

    /// Returns whether other threads can reach the memory that was accessed.
    fn access(&mut self, op: &Op, lane: usize) -> Result<bool, String> {
        let (at, count): (&Access, _) = match op {
            Op::Load { at, to } => (at, to.len()),
            Op::Store { at, from } | Op::Atomic { at, from, .. } => (at, from.len()),
            Op::Exchange128 { at, .. } => (at, 2),
            _ => unreachable!("only memory instructions come here"),
        };
        let address = self.warp.read(at.base, lane).wrapping_add(at.offset);
        let (space, address) = match (at.space, Space::of(address)) {
            (Space::Generic, space) | (Space::Global, space @ Space::Constant) => {
                (space, address - space.window())
            }
            (space, _) => (space, address),
        };
        let (element, size) = (at.ty.bytes(), at.ty.bytes() * count);
        let problem = match (op, space) {
            _ if !address.is_multiple_of(size as u64) => Some("misaligned access"),
            (Op::Atomic { .. } | Op::Exchange128 { .. }, Space::Local) => {
                Some("atomic on the stack")
            }
            (Op::Atomic { .. }, Space::Shared) if count > 1 => {
                Some("vector atomic outside global memory")
            }
            (Op::Atomic { .. } | Op::Exchange128 { .. } | Op::Store { .. }, Space::Constant) => {
                Some("write to read-only memory")
            }
            _ => None,
        };
        let describe = |problem| format!("{problem}: {size} bytes at {address:#x} ({space:?})");
        if let Some(problem) = problem {
            return Err(describe(problem));
        }

        // The stack is lent out so that the registers can be reached meanwhile.
        let mut stack = std::mem::take(&mut self.warp.stacks[lane]);
        let bytes = match space {
            Space::Local => self
                .kernel
                .local
                .find(address, size)
                .map(|range| &mut stack[range]),
            Space::Shared => self
                .kernel
                .shared
                .find(address, size)
                .map(|range| &mut self.shared[range]),
            Space::Constant => self
                .kernel
                .constant
                .find(address, size)
                .map(|range| &mut self.constants[range]),
            Space::Global | Space::Generic => self.global.find(address, size),
        };
        let warp = &mut *self.warp;
        let bytes = bytes.ok_or_else(|| describe("out-of-bounds access"))?;
        let is_expected = match op {
            Op::Exchange128 {
                expected: Some(halves),
                ..
            } => bytes
                .chunks(element)
                .map(read)
                .eq(halves.map(|half| warp.read(half, lane))),
            _ => true,
        };
        for (index, bytes) in bytes.chunks_mut(element).enumerate() {
            let old = read(bytes);
            match op {
                Op::Load { to, .. } => warp.registers[to[index]][lane] = at.ty.integer(old) as u64,
                Op::Store { from, .. } => write(bytes, warp.read(from[index], lane)),
                Op::Atomic {
                    to,
                    from,
                    second,
                    function,
                    ..
                } => {
                    write(
                        bytes,
                        function([
                            old,
                            warp.read(from[index], lane),
                            warp.read(*second, lane),
                            (space == Space::Global).into(),
                        ]),
                    );
                    warp.registers[to[index]][lane] = old;
                }
                Op::Exchange128 { to, new, .. } => {
                    if is_expected {
                        write(bytes, warp.read(new[index], lane));
                    }
                    warp.registers[to[index]][lane] = old;
                }
                _ => unreachable!("only memory instructions come here"),
            }
        }
        warp.stacks[lane] = stack;
        Ok(matches!(space, Space::Global | Space::Shared))
    }
}
