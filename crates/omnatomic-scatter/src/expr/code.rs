//! The steps that some results need, in order, and a place for the value of each.
//!
//! The interpreter takes a *block* of whole segments of a plan, and cuts it into *tiles* of a few edges.
//! Each instruction does its work for a whole tile, so it is chosen once for many numbers, and the rows
//! that it hands to the next are still in the first cache.
//!
//! That takes short tiles for wide rows, and long ones for narrow rows. So the instructions are grouped
//! into *stages* of one kind or the other, and each stage goes through the block by itself.

use super::lower::MOST_VALUES;
use super::node::Side;
use super::step::{Interned, Kernel, LANES, Level, Step, Steps};
use crate::Error;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// The numbers that a tile of wide rows should have in the cache. No result depends on it.
const WIDE_TILE: usize = 8 << 10;
/// The numbers of one value in a tile of narrow rows.
const NARROW_TILE: usize = 1 << 10;

/// Which row of a value an edge takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Its place in the tile.
    Tile,
    /// Its place in the block.
    Block,
    /// Its bin's place in the block.
    Bin,
    Source,
    Edge,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Home {
    Operand(usize),
    Constant(f64),
    /// Rows for a tile, which values take in turn.
    Register(usize),
    /// Rows of its own, for a value that outlives its stage.
    Kept,
    /// A row for each segment of the block.
    Segments,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) home: Home,
    pub(crate) access: Access,
    pub(crate) len: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) kernel: Kernel,
    /// Places, of which none shares memory with the output.
    pub(crate) inputs: SmallVec<[usize; 4]>,
    pub(crate) output: usize,
    /// Whether the rows of each input follow each other, or are constant.
    pub(crate) is_dense: bool,
    /// The places of the operands whose later rows it asks for as it goes.
    pub(crate) ahead: SmallVec<[usize; 4]>,
}

/// Instructions of one [`Level`] that take turns at each tile.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    pub(crate) instructions: Vec<Instruction>,
    /// The rows of a tile: a multiple of [`LANES`].
    pub(crate) tile: usize,
    /// The operands that no instruction is left to ask for.
    pub(crate) ahead: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub(crate) places: Vec<Place>,
    /// The most rows of each, and their length.
    pub(crate) registers: Vec<[usize; 2]>,
    /// It runs once.
    pub(crate) shared: Stage,
    pub(crate) by_bin: Stage,
    pub(crate) by_edge: Vec<Stage>,
    /// The place of each result.
    pub(crate) results: Vec<usize>,
}

impl Code {
    /// Each result is a step of [`Level::Edge`] that is no operand.
    pub(super) fn new(steps: &Steps, results: &[usize]) -> Result<Self, Error> {
        let steps = &steps.all;
        let mut order = in_order(steps, results);
        let stage_of = stages_of(steps, &order);
        order.sort_by_key(|&step| stage_of[step]);
        let mut last_uses = vec![0; steps.len()];
        let mut outlives = vec![false; steps.len()];
        for &user in &order {
            for &input in &steps[user].inputs {
                last_uses[input] = user;
                outlives[input] |= stage_of[input] < stage_of[user];
            }
        }
        results.iter().for_each(|&result| outlives[result] = true);

        let mut places: Vec<Place> = Vec::new();
        let mut place_of = vec![0; steps.len()];
        let count = stage_of.iter().fold(FIRST_BY_EDGE, |a, &b| a.max(b + 1));
        let mut stages = vec![Stage::default(); count];
        let mut registers: Vec<[usize; 2]> = Vec::new();
        let mut free: Vec<usize> = Vec::new();
        for &number in &order {
            let step = &steps[number];
            let (home, access) = own_home(step, outlives[number]).unwrap_or_else(|| {
                let fitting = free.iter().rposition(|&it| registers[it][1] == step.len);
                let register = fitting.map(|at| free.remove(at)).unwrap_or_else(|| {
                    registers.push([0, step.len]);
                    registers.len() - 1
                });
                (Home::Register(register), Access::Tile)
            });
            place_of[number] = places.len();
            let len = step.len;
            places.push(Place { home, access, len });
            for &input in &step.inputs {
                if let Home::Register(register) = places[place_of[input]].home
                    && last_uses[input] == number
                    && !free.contains(&register)
                {
                    free.push(register);
                }
            }
            if !step.inputs.is_empty() {
                let is_dense = |&input: &usize| match steps[input].kernel {
                    Kernel::Operand(..) => false,
                    Kernel::Constant(_) => true,
                    _ => steps[input].level == step.level,
                };
                stages[stage_of[number]].instructions.push(Instruction {
                    kernel: step.kernel,
                    inputs: step.inputs.iter().map(|&input| place_of[input]).collect(),
                    output: place_of[number],
                    is_dense: step.inputs.iter().all(is_dense),
                    ahead: SmallVec::new(),
                });
            }
        }

        let kept = |place: &&Place| matches!(place.home, Home::Kept | Home::Segments);
        let lens = places.iter().filter(kept).map(|place| place.len);
        let own = (lens.chain(registers.iter().map(|it| it[1]))).fold(0, usize::saturating_add);
        if own > MOST_VALUES {
            return Err(Error::Expression(format!(
                "an edge would hold {own} numbers at once: expected at most {MOST_VALUES}"
            )));
        }
        for stage in &mut stages {
            stage.fit(&places, &mut registers);
        }
        let mut by_edge = stages.split_off(FIRST_BY_EDGE);
        by_edge.retain(|stage| !stage.instructions.is_empty());
        Ok(Self {
            results: results.iter().map(|&result| place_of[result]).collect(),
            places,
            registers,
            shared: std::mem::take(&mut stages[Level::Shared as usize]),
            by_bin: std::mem::take(&mut stages[Level::Bin as usize]),
            by_edge,
        })
    }
}

impl Stage {
    /// Chooses its tile, makes its registers that long, and deals out the prefetching.
    fn fit(&mut self, places: &[Place], registers: &mut [[usize; 2]]) {
        let mut used = Interned::default();
        for instruction in &self.instructions {
            for &place in instruction.inputs.iter().chain([&instruction.output]) {
                used.add(place);
            }
        }
        let mut own_registers = Interned::default();
        let mut in_tile = 0;
        let mut widest = 1;
        for &number in &used.all {
            let Place { home, access, len } = places[number];
            widest = widest.max(len);
            match (home, access) {
                (Home::Register(register), _) => _ = own_registers.add(register),
                (_, Access::Block) => in_tile += len,
                // The next tile's rows are on their way too.
                (_, Access::Source | Access::Edge) => in_tile += 2 * len,
                _ => {}
            }
            if matches!(access, Access::Source | Access::Edge) && len >= LANES {
                let is_free = |it: &&mut Instruction| {
                    it.ahead.len() < it.kernel.prefetches() && places[it.inputs[0]].len == len
                };
                let free = self.instructions.iter_mut().filter(is_free);
                match free.min_by_key(|it| Reverse(it.kernel.prefetches())) {
                    Some(instruction) => instruction.ahead.push(number),
                    None => self.ahead.push(number),
                }
            }
        }
        in_tile += (own_registers.all.iter())
            .map(|&it| registers[it][1])
            .sum::<usize>();
        let rows = match widest < LANES {
            true => NARROW_TILE / widest,
            false => WIDE_TILE / in_tile.max(LANES),
        };
        self.tile = (rows / LANES).max(1) * LANES;
        for register in own_registers.all {
            registers[register][0] = registers[register][0].max(self.tile);
        }
    }
}

/// The stages before it are those of the other levels. From it on, narrow and wide ones alternate.
const FIRST_BY_EDGE: usize = Level::Edge as usize;

/// The stage of each step in `order`. There are as few as can be, and within that each step is as late
/// as its users allow, so that few values outlive theirs.
fn stages_of(steps: &[Step], order: &[usize]) -> Vec<usize> {
    let by_edge =
        |&&step: &&usize| steps[step].level == Level::Edge && !steps[step].inputs.is_empty();
    let mut stages = vec![0; steps.len()];
    for &number in order {
        let step = &steps[number];
        stages[number] = step.level as usize;
        if by_edge(&&number) {
            let is_wide = (step.inputs.iter().chain([&number])).any(|&it| steps[it].len >= LANES);
            let first = step
                .inputs
                .iter()
                .fold(FIRST_BY_EDGE, |a, &b| a.max(stages[b]));
            stages[number] = first + (first - FIRST_BY_EDGE + usize::from(is_wide)) % 2;
        }
    }
    let mut first_uses = vec![None::<usize>; steps.len()];
    for &number in order.iter().rev().filter(by_edge) {
        if let Some(first_use) = first_uses[number] {
            stages[number] = first_use - (first_use - stages[number]) % 2;
        }
        for &input in &steps[number].inputs {
            let stage = stages[number];
            first_uses[input] = Some(first_uses[input].map_or(stage, |it| it.min(stage)));
        }
    }
    stages
}

/// The steps that the results need, depth first, which keeps few values alive.
fn in_order(steps: &[Step], results: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; steps.len()];
    let mut stack: Vec<_> = results.iter().rev().map(|&it| (it, false)).collect();
    while let Some((step, is_ready)) = stack.pop() {
        if is_ready {
            order.push(step);
        } else if !std::mem::replace(&mut seen[step], true) {
            stack.push((step, true));
            stack.extend(steps[step].inputs.iter().rev().map(|&it| (it, false)));
        }
    }
    order
}

/// `None` for a value that a register can hold.
fn own_home(step: &Step, outlives_stage: bool) -> Option<(Home, Access)> {
    Some(match step.kernel {
        Kernel::Operand(number, side) => {
            let access = match side {
                Side::Source => Access::Source,
                Side::Target => Access::Bin,
                Side::Edge => Access::Edge,
                Side::Shared => Access::Shared,
            };
            (Home::Operand(number), access)
        }
        Kernel::Constant(real) => (Home::Constant(real.get()), Access::Shared),
        Kernel::Fold => (Home::Segments, Access::Tile),
        _ if !outlives_stage => return None,
        _ => match step.level {
            Level::Shared => (Home::Kept, Access::Shared),
            Level::Bin => (Home::Kept, Access::Bin),
            Level::Edge => (Home::Kept, Access::Block),
        },
    })
}
