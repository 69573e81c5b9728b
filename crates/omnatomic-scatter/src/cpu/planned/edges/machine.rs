//! One thread's interpreter: the memory of a program's values, and the loop over its instructions.
//!
//! The loops check nothing. They rely on three things: [`Code`] gives each instruction inputs of the
//! lengths that its kernel expects, this file gives each place its rows and padding, and
//! [`Machine::run`] checks that each operand has the rows that the plan names.

use super::super::gather::{IN_TURN, MOST_ITEMS, segment_numbers};
use super::super::supply::Segments;
use super::arithmetic;
use super::copies::{self, Move};
use super::functions::{self, Float};
use super::lines::{self, Lines, Operands, PADDING, PANEL, Piece, Vector, each_stretch};
use super::sums::{self, Stretch};
use crate::array::Rows;
use crate::expr::{Access, Code, Home, Instruction, Kernel, LANES, Runs, Stage};
use crate::runtime::parallel::pieces;
use crate::{Dtype, Plan};
use smallvec::SmallVec;
use std::ops::Range;
use std::{ptr, slice};

/// Values whose rows follow each other are taken as rows of this many numbers.
const DENSE_ROW: usize = PANEL * LANES;
/// An array of this size stays near enough to the core that prefetching only costs time.
const NEAR_BYTES: usize = 256 << 10;
/// Rows are asked for a tile and this many edges ahead.
const AHEAD: usize = 16;

/// The picks of each [`Access`], for one tile.
type Picks = [*const u32; 6];

/// An operand's rows, for one block.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub(super) rows: Rows<'a>,
    /// Whether an edge operand has just a row for each slot of the block.
    pub(super) is_in_order: bool,
}

pub(super) struct Machine<'a, F> {
    code: &'a Code,
    plan: &'a Plan,
    /// The rows of each place, but for their picks.
    places: Vec<(Lines<F>, Access)>,
    /// For the place of each step that scales or folds.
    pieces: Vec<(Vec<Piece>, Vec<Vector<F>>)>,
    /// Registers and constants. Only `places` reach it.
    _fixed: Vec<F>,
    /// The places that have rows for a block, which grow with it.
    grown: Vec<Vec<F>>,
    bin_numbers: Vec<u32>,
    /// For each place, its picks from the block on if it is worth prefetching, and none if not.
    far: Vec<&'a [u32]>,
}

impl<'a, F: Float> Machine<'a, F> {
    pub(super) fn new(code: &'a Code, plan: &'a Plan) -> Self {
        let mut len = 0;
        let mut reserve = |values: usize| {
            let start = len;
            len += values.next_multiple_of(LANES) + PADDING;
            start
        };
        let most_rows = plan.items().max(plan.bins()).max(1);
        let registers = code.registers.iter();
        let registers = registers.map(|&[rows, len]| reserve(rows.min(most_rows) * len));
        let registers: Vec<_> = registers.collect();
        let starts = code.places.iter().map(|place| match place.home {
            Home::Register(register) => registers[register],
            Home::Constant(_) => reserve(place.len),
            _ => 0,
        });
        let starts: Vec<_> = starts.collect();
        let mut fixed = Vec::new();
        let first = aligned::<F>(&mut fixed, len);
        let places = code.places.iter().zip(starts).map(|(place, start)| {
            let start = first.wrapping_add(start);
            if let Home::Constant(value) = place.home {
                // SAFETY: it was reserved above, with more than `DENSE_ROW` of padding.
                unsafe { slice::from_raw_parts_mut(start, place.len.max(DENSE_ROW)) }
                    .fill(F::from_double(value));
            }
            let stride = match place.access {
                Access::Shared => 0,
                _ => (place.len * size_of::<F>()) as isize,
            };
            let picks = ptr::null();
            (
                Lines {
                    start,
                    stride,
                    picks,
                },
                place.access,
            )
        });
        Self {
            code,
            plan,
            places: places.collect(),
            pieces: pieces_of(code),
            _fixed: fixed,
            grown: vec![Vec::new(); code.places.len()],
            bin_numbers: Vec::new(),
            far: vec![&[]; code.places.len()],
        }
    }

    /// Computes the results of a block. `tables` has the operands.
    pub(super) fn run(&mut self, segments: Segments, tables: &[Table], is_first: bool) {
        let (code, slots) = (self.code, segments.slots());
        let count = segments.bounds.len() - 1;
        let bins = segments.bin..segments.bin + if segments.are_bins { count } else { 1 };
        let all = self.plan.csr().all_slots();
        assert!(segments.bounds.is_sorted() && all.start <= slots.start && slots.end <= all.end);
        assert!(slots.len().max(count) <= MOST_ITEMS && bins.end <= self.plan.bins());
        self.bind(tables, &bins, &slots, count);

        let mut picks: Picks = [IN_TURN.as_ptr(); 6];
        if is_first {
            self.run_tile(&code.shared, &picks, 1);
        }
        if !code.by_bin.instructions.is_empty() {
            for tile in pieces(0..bins.len(), code.by_bin.tile) {
                picks[Access::Bin as usize] = IN_TURN[tile.start..].as_ptr();
                self.run_tile(&code.by_bin, &picks, tile.len());
            }
        }

        let whole = [segments.bounds[0], segments.bounds[count]];
        let bounds = if segments.are_bins {
            segments.bounds
        } else {
            &whole
        };
        let mut bin_numbers = std::mem::take(&mut self.bin_numbers);
        let by_bin = match code.places.iter().any(|place| place.access == Access::Bin) {
            true => segment_numbers(bounds, &mut bin_numbers),
            false => &IN_TURN,
        };
        let from_block =
            |picks: Option<&'a [u32]>| picks.map_or(&IN_TURN[..], |it| &it[slots.start..]);
        let sources = from_block(self.plan.rows_by_slot());
        let items = from_block(self.plan.csr().order.as_deref());
        for stage in &code.by_edge {
            self.run_stage(stage, segments, [by_bin, sources, items]);
        }
        self.bin_numbers = bin_numbers;
    }

    /// Each list has a pick for each slot of the block, which names a row that is bound.
    fn run_stage(
        &mut self,
        stage: &Stage,
        segments: Segments,
        [bins, sources, items]: [&[u32]; 3],
    ) {
        let slots = segments.slots();
        let instructions = &stage.instructions;
        let folds = instructions.iter().any(|it| it.kernel == Kernel::Fold);
        let ahead = stage.tile + AHEAD;
        let share = stage.tile.div_ceil(instructions.len());
        let mut picks: Picks = [IN_TURN.as_ptr(); 6];
        let mut stretch = Stretch {
            first: 0,
            bounds: segments.bounds,
            slots: 0..0,
        };
        // A block of empty bins has one tile too, in which their sums are written.
        for start in (0..slots.len().max(1)).step_by(stage.tile) {
            let rows = stage.tile.min(slots.len() - start);
            stretch.slots = slots.start + start..slots.start + start + rows;
            picks[Access::Block as usize] = IN_TURN[start..].as_ptr();
            picks[Access::Bin as usize] = bins[start..].as_ptr();
            picks[Access::Source as usize] = sources[start..].as_ptr();
            picks[Access::Edge as usize] = items[start..].as_ptr();
            let later = start + ahead..start + ahead + rows;
            for (nth, instruction) in instructions.iter().enumerate() {
                for &place in &stage.ahead {
                    let first = later.start + nth * share;
                    self.prefetch(place, first..later.end.min(first + share));
                }
                let far = instruction.ahead.iter();
                let mut ahead = SmallVec::<[_; 4]>::new();
                for lines in far.filter_map(|&place| self.later(place, later.clone())) {
                    ahead.push(lines);
                }
                // SAFETY: each access has a pick for each row of the tile, and so has `ahead`.
                unsafe { self.execute(instruction, &picks, rows, &ahead, &stretch) };
            }
            while folds
                && (stretch.bounds.get(1)).is_some_and(|&it| it as usize <= stretch.slots.end)
            {
                stretch.first += 1;
                stretch.bounds = &stretch.bounds[1..];
            }
        }
    }

    /// The rows of a result of the last block: one for each slot, or if it is folded, for each segment.
    pub(super) fn result(&self, nth: usize, rows: usize) -> &[F] {
        let place = self.code.results[nth];
        let memory = &self.grown[place];
        let skip = (self.places[place].0.start.addr() - memory.as_ptr().addr()) / size_of::<F>();
        &memory[skip..][..rows * self.code.places[place].len]
    }

    /// Gives each place that has rows for a block its memory.
    fn bind(
        &mut self,
        tables: &[Table],
        bins: &Range<usize>,
        slots: &Range<usize>,
        segments: usize,
    ) {
        let plan = self.plan;
        for (nth, place) in self.code.places.iter().enumerate() {
            let (lines, access) = &mut self.places[nth];
            let rows = match (place.home, place.access) {
                (Home::Register(_) | Home::Constant(_), _) => continue,
                (Home::Segments, _) => segments,
                (Home::Kept, Access::Shared) => 1,
                (Home::Kept, Access::Bin) => bins.len(),
                (Home::Kept, _) => slots.len(),
                (Home::Operand(operand), _) => {
                    let Table { rows, is_in_order } = tables[operand];
                    let (expected, first, picks) = match (place.access, &plan.csr().order) {
                        (Access::Shared, _) => (1, 0, None),
                        (Access::Bin, _) => (plan.bins(), bins.start, None),
                        (Access::Source, _) => match plan.rows_by_slot() {
                            None => (plan.rows(), slots.start, None),
                            sources => (plan.rows(), 0, sources),
                        },
                        _ if is_in_order => (slots.len(), 0, None),
                        (_, Some(order)) => (plan.items(), 0, Some(&order[..])),
                        (_, None) => (plan.items(), slots.start, None),
                    };
                    assert!(rows.len() == expected && rows.width() == place.len);
                    assert!(rows.dtype() == Dtype::of::<F>());
                    lines.start = rows.address(first).cast();
                    if place.access != Access::Shared {
                        lines.stride = rows.stride();
                    }
                    *access = if is_in_order {
                        Access::Block
                    } else {
                        place.access
                    };
                    let picks = picks.filter(|_| expected * rows.row_bytes() > NEAR_BYTES);
                    self.far[nth] = picks.map_or(&[], |picks| &picks[slots.start..]);
                    continue;
                }
            };
            lines.start = aligned(&mut self.grown[nth], rows * place.len + PADDING);
        }
    }

    /// The rows of some edges, which are counted from the start of the block, if they are worth asking for.
    #[inline]
    fn later(&self, place: usize, edges: Range<usize>) -> Option<Lines<F>> {
        Some(Lines {
            picks: self.far[place].get(edges)?.as_ptr(),
            ..self.places[place].0
        })
    }

    fn prefetch(&self, place: usize, edges: Range<usize>) {
        let Some(lines) = self.later(place, edges.clone()) else {
            return;
        };
        each_stretch!(K from column in self.code.places[place].len => for row in 0..edges.len() {
            // SAFETY: there is a pick for each of the edges.
            unsafe { lines.after(column).prefetch::<K>(row) };
        });
    }

    /// For a stage that has no edges.
    fn run_tile(&mut self, stage: &Stage, picks: &Picks, rows: usize) {
        let stretch = Stretch {
            first: 0,
            bounds: &[],
            slots: 0..0,
        };
        for instruction in &stage.instructions {
            // SAFETY: it reads only shared rows and those of the block's bins, which are bound.
            unsafe { self.execute(instruction, picks, rows, &[], &stretch) };
        }
    }

    /// # Safety
    /// The picks of each place that it uses name `rows` rows of that place, and `ahead` has as many.
    unsafe fn execute(
        &mut self,
        instruction: &Instruction,
        picks: &Picks,
        rows: usize,
        ahead: &[Lines<F>],
        stretch: &Stretch,
    ) {
        let lines = |place: usize| {
            let (lines, access) = self.places[place];
            Lines {
                picks: picks[access as usize],
                ..lines
            }
        };
        let len_of = |place: usize| self.code.places[place].len;
        let (inputs, output) = (&instruction.inputs[..], instruction.output);
        // The inputs that a loop ignores need rows too.
        let place_of = |nth: usize| inputs[nth.min(inputs.len() - 1)];
        let input = |nth: usize| lines(place_of(nth));
        let (len, input_len) = (len_of(output), len_of(inputs[0]));
        // SAFETY: see the top of this file. A place of the interpreter's own has its rows one after
        // another, and may be written.
        unsafe {
            let out = lines(output).row(0).cast_mut();
            let mut operands = Operands {
                inputs: [input(0), input(1), input(2), input(3)],
                out,
                rows,
                len,
                ahead,
            };
            let padded = (rows * len).next_multiple_of(LANES);
            let dense = |len| slice::from_raw_parts(input(0).row(0), len);
            let dense_out = || slice::from_raw_parts_mut(out, padded);
            let moving = |from, runs: Runs, run_len, to| Move {
                from,
                rows,
                runs,
                len: run_len,
                to,
                step: len / runs.count,
            };
            match instruction.kernel {
                Kernel::Operand(..) | Kernel::Constant(_) => unreachable!("it is no instruction"),
                Kernel::Function(function) => F::apply(function, dense(padded), dense_out()),
                Kernel::Power(power) => functions::power(power.get(), dense(padded), dense_out()),
                Kernel::Collapse => sums::collapse(dense(padded * (input_len / len)), dense_out()),
                Kernel::Arithmetic(arithmetic) => {
                    if instruction.is_dense
                        && ahead.is_empty()
                        && (len < DENSE_ROW || len % LANES != 0)
                        && padded <= MOST_ITEMS * DENSE_ROW
                    {
                        operands.len = padded.clamp(LANES, DENSE_ROW);
                        operands.rows = padded.div_ceil(DENSE_ROW);
                        for (nth, input) in operands.inputs.iter_mut().enumerate() {
                            let place = place_of(nth);
                            let moves = !matches!(self.code.places[place].home, Home::Constant(_));
                            *input = Lines {
                                start: input.row(0),
                                stride: isize::from(moves) * size_of::<[F; DENSE_ROW]>() as isize,
                                picks: IN_TURN.as_ptr(),
                            };
                        }
                    }
                    arithmetic::combine(arithmetic, &operands);
                }
                Kernel::Scale | Kernel::ScaleAdd => {
                    arithmetic::scale(&operands, inputs.len() == 3, &self.pieces[output].0)
                }
                Kernel::Products => sums::products(&operands, input_len / (len / LANES)),
                Kernel::Repeat => {
                    copies::repeat(input(0).row(0), rows * input_len, len / input_len, out)
                }
                Kernel::Pick(runs) => copies::copy(&moving(input(0), runs, len / runs.count, out)),
                Kernel::Interleave { runs: count } => {
                    let mut to = out;
                    for &part in inputs {
                        let step = len_of(part) / count;
                        let runs = Runs {
                            count,
                            start: 0,
                            step,
                        };
                        copies::copy(&moving(lines(part), runs, step, to));
                        to = to.add(step);
                    }
                }
                Kernel::Fold => {
                    let scales = len_of(inputs[1]) != len;
                    let (pieces, carried) = &mut self.pieces[output];
                    operands.out = out.add(stretch.first * len);
                    sums::fold(&operands, scales, stretch, pieces, carried);
                }
            }
        }
    }
}

/// Makes room for `len` numbers from the start of a cache line, and returns that.
fn aligned<F: Float>(memory: &mut Vec<F>, len: usize) -> *mut F {
    if memory.len() < len + LANES {
        *memory = vec![F::ZERO; len + len / 4 + LANES];
    }
    let skip = memory.as_ptr().addr().wrapping_neg() % 64;
    memory.as_mut_ptr().wrapping_byte_add(skip)
}

fn pieces_of<F: Float>(code: &Code) -> Vec<(Vec<Piece>, Vec<Vector<F>>)> {
    let mut all = vec![(Vec::new(), Vec::new()); code.places.len()];
    let stages = [&code.shared, &code.by_bin]
        .into_iter()
        .chain(&code.by_edge);
    for instruction in stages.flat_map(|stage| &stage.instructions) {
        if !matches!(
            instruction.kernel,
            Kernel::Scale | Kernel::ScaleAdd | Kernel::Fold
        ) {
            continue;
        }
        let [len, weights] = [0, 1].map(|nth| code.places[instruction.inputs[nth]].len);
        let heads = if weights == len { 1 } else { weights };
        let (pieces, carried) = &mut all[instruction.output];
        *pieces = lines::pieces::<F>(heads, len / heads);
        carried.resize(pieces.len(), [F::ZERO; LANES]);
    }
    all
}
