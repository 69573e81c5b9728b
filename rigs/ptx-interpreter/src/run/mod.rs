//! Runs a grid: blocks come and go, and a seeded choice decides whose turn it is.

mod execute;
mod warp;

use std::time::{Duration, Instant};

use fastrand::Rng;
use omnatomic_launch::Error;

use crate::memory::{GARBAGE, Global};
use crate::program::{Kernel, Op};
use crate::settings::Interpreter;
use crate::syntax::error_at;
use execute::Turn;
use warp::{Warp, lanes};

/// How many blocks run at once.
const RESIDENT_BLOCKS: usize = 4;

pub(crate) struct Grid<'a> {
    pub kernel: &'a Kernel,
    /// Along x, y and z.
    pub blocks: [u32; 3],
    pub threads: u32,
    /// The bytes of each parameter.
    pub arguments: &'a [Vec<u8>],
    pub settings: Interpreter,
    pub started: Instant,
    pub timeout: Duration,
}

struct Block {
    index: u32,
    warps: Vec<Warp>,
    shared: Vec<u8>,
}

impl Grid<'_> {
    pub(crate) fn run(&self, global: &mut Global, random: &mut Rng) -> Result<(), Error> {
        let stack = self.first_stack()?;
        let mut constants = self.kernel.constants.clone();
        let Interpreter {
            schedule,
            step_budget,
            ..
        } = self.settings;
        let mut waiting = 0..self.blocks.iter().product();
        let mut resident: Vec<Block> = Vec::new();
        for index in waiting.by_ref().take(RESIDENT_BLOCKS) {
            let warps = (0..self.threads.div_ceil(32))
                .map(|_| Warp::new(self.kernel))
                .collect();
            let mut block = Block {
                index,
                warps,
                shared: Vec::new(),
            };
            self.start(&mut block, index, &stack);
            resident.push(block);
        }

        let (mut steps, mut next_look_at_clock) = (0, 0);
        while !resident.is_empty() {
            if steps >= next_look_at_clock {
                if steps >= step_budget || self.started.elapsed() > self.timeout {
                    return Err(Error::TimedOut(self.started.elapsed()));
                }
                next_look_at_clock = step_budget.min(steps + (1 << 16));
            }
            let slot = random.usize(..resident.len());
            let block = &mut resident[slot];
            let count = block.warps.len();
            let first = random.usize(..count);
            let Some(chosen) = (first..count)
                .chain(0..first)
                .find(|&warp| block.warps[warp].ready != 0)
            else {
                if block.warps.iter().any(|warp| warp.live != 0) {
                    self.pass_barrier(block)?;
                } else if let Some(index) = waiting.next() {
                    self.start(block, index, &stack);
                } else {
                    resident.swap_remove(slot);
                }
                continue;
            };
            let warp = &mut block.warps[chosen];
            let group = warp.choose(schedule, random);
            let mut turn = Turn {
                kernel: self.kernel,
                warp,
                shared: &mut block.shared,
                constants: &mut constants,
                global,
                random,
            };
            steps += turn.run(group, schedule).map_err(|(line, lane, message)| {
                fault(line, block.index, chosen * 32 + lane, &message)
            })?;
        }
        Ok(())
    }

    /// A thread's local memory as it starts: the parameters, then garbage.
    fn first_stack(&self) -> Result<Vec<u8>, Error> {
        let expected: Vec<usize> = self
            .kernel
            .parameters
            .iter()
            .map(|bytes| bytes.len())
            .collect();
        let given: Vec<usize> = self.arguments.iter().map(Vec::len).collect();
        if expected != given {
            return Err(Error::Invalid(format!(
                "the kernel's parameters take {expected:?} bytes, but the arguments have {given:?}"
            )));
        }
        let mut stack = self.arguments.concat();
        stack.resize(self.kernel.local.size(), GARBAGE as u8);
        Ok(stack)
    }

    fn start(&self, block: &mut Block, index: u32, stack: &[u8]) {
        block.index = index;
        block.shared = vec![GARBAGE as u8; self.kernel.shared.size()];
        let [width, height, depth] = self.blocks;
        let (x, y, z) = (
            index % width,
            index / width % height,
            index / width / height,
        );
        for thread in 0..self.threads {
            let position = [thread, self.threads, x, y, z, width, height, depth];
            block.warps[thread as usize / 32].start(thread as usize % 32, &position, stack);
        }
    }

    /// With no lane ready, every live one must be at a barrier.
    fn pass_barrier(&self, block: &mut Block) -> Result<(), Error> {
        for (number, warp) in block.warps.iter_mut().enumerate() {
            for lane in lanes(warp.live) {
                let instruction = &self.kernel.code[warp.pcs[lane]];
                let message = match instruction.op {
                    Op::Barrier { aligned } if !aligned || warp.pcs[lane] == warp.pc(warp.live) => {
                        continue;
                    }
                    Op::Barrier { .. } => "lanes of one warp wait at different aligned barriers",
                    _ => "deadlock: the lanes named in the member mask never arrive",
                };
                return Err(fault(
                    instruction.line,
                    block.index,
                    number * 32 + lane,
                    message,
                ));
            }
            warp.resume(warp.live);
        }
        Ok(())
    }
}

fn fault(line: usize, block: u32, thread: usize, message: &str) -> Error {
    error_at(
        line,
        format_args!("{message}, in thread {thread} of block {block}"),
    )
}
