//! Takes a machine's results to where they go: to the walk's reducers, to a map, or to a total.

use super::super::gather::{Gather, IN_TURN, SegmentBlock};
use super::super::supply::{Segments, Supplier, Supply, Visit};
use super::functions::Float;
use super::machine::{Machine, Table};
use super::maps::Map;
use crate::array::Rows;
use crate::expr::{Code, Home, Program};
use crate::runtime::isa::widest;
use crate::runtime::memory::{Buffer, at_least};
use crate::runtime::parallel::NO_PANIC;
use crate::{Dtype, Plan, Reduction};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

/// Where one output goes.
pub(super) enum Sink<'a> {
    /// To the walk's reducer with this number.
    Reducer(usize, Reduction),
    Map(Map<'a>),
    /// To these columns of a row that all totals share.
    Total(Range<usize>),
}

/// The arrays that a program reads. All but those of the edges have the dtype of the arithmetic.
#[derive(Clone, Copy)]
pub(in crate::cpu::planned) struct Inputs<'a> {
    pub(in crate::cpu::planned) operands: &'a [Rows<'a>],
    /// `F32` or `F64`.
    pub(in crate::cpu::planned) dtype: Dtype,
    /// An operand of the edges whose rows are in the plan's order, as its own weights are.
    pub(in crate::cpu::planned) by_slot: Option<usize>,
}

/// What all threads share.
pub(super) struct Evaluation<'a, F> {
    plan: &'a Plan,
    program: &'a Program,
    inputs: Inputs<'a>,
    sinks: &'a [Sink<'a>],
    may_fold: bool,
    total_len: usize,
    /// The first slot of each task, and its totals.
    totals: Mutex<Vec<(usize, Vec<f64>)>>,
    float: PhantomData<F>,
}

impl<'a, F> Evaluation<'a, F> {
    pub(super) fn new(
        plan: &'a Plan,
        program: &'a Program,
        inputs: Inputs<'a>,
        sinks: &'a [Sink<'a>],
        total_len: usize,
        may_fold: bool,
    ) -> Self {
        Self {
            plan,
            program,
            inputs,
            sinks,
            may_fold,
            total_len,
            totals: Mutex::default(),
            float: PhantomData,
        }
    }

    /// Adds up the tasks' totals in the plan's order, whichever threads made them.
    pub(super) fn into_totals(self) -> Vec<f64> {
        let mut by_task = self.totals.into_inner().expect(NO_PANIC);
        by_task.sort_by_key(|&(slot, _)| slot);
        let mut totals = vec![0.0; self.total_len];
        for (_, part) in by_task {
            add_rows(&mut totals, &part);
        }
        totals
    }
}

impl<F: Float> Supply for Evaluation<'_, F> {
    fn width(&self) -> usize {
        let lens = self.program.plain.places.iter().map(|place| place.len);
        lens.max().unwrap_or(1)
    }

    fn supplier(&self) -> Box<dyn Supplier + '_> {
        let operands = self.inputs.operands.iter().map(|_| Default::default());
        Box::new(Worker {
            evaluation: self,
            machines: [None, None],
            converted: operands.collect(),
            spare: Buffer::default(),
            means: Vec::new(),
            task: None,
        })
    }
}

struct Worker<'a, F> {
    evaluation: &'a Evaluation<'a, F>,
    /// For the folding code and the plain one, once each is needed.
    machines: [Option<Machine<'a, F>>; 2],
    /// For each operand, a block's rows before and after their dtype is changed.
    converted: Vec<[Buffer; 2]>,
    spare: Buffer,
    means: Vec<F>,
    /// The first slot of this task, and its totals so far.
    task: Option<(usize, Vec<f64>)>,
}

impl<F: Float> Supplier for Worker<'_, F> {
    fn supply(&mut self, segments: Segments, visit: Visit) {
        let Evaluation {
            plan,
            program,
            inputs,
            sinks,
            may_fold,
            total_len,
            ..
        } = *self.evaluation;
        let (slots, count) = (segments.slots(), segments.bounds.len() - 1);
        let tables = inputs.operands.iter().zip(&mut self.converted).enumerate();
        let tables = tables.map(
            |(nth, (&rows, buffers))| match inputs.by_slot == Some(nth) {
                true => Table {
                    rows: rows.slice(slots.clone()),
                    is_in_order: true,
                },
                false => table::<F>(plan, rows, slots.clone(), buffers),
            },
        );
        let tables: smallvec::SmallVec<[_; 12]> = tables.collect();

        // A folded sum that is not finite may have overflowed on its way. The reducers mend that,
        // given the rows.
        let [folding, plain] = &mut self.machines;
        let mut code = &program.folding;
        let mut machine = may_fold.then(|| run(folding, code, plan, segments, &tables));
        let is_sound = |machine: &&Machine<F>| {
            let mut folded = (0..sinks.len()).filter(|&nth| is_folded(code, nth));
            folded.all(|nth| are_finite(machine.result(nth, count)))
        };
        machine = machine.filter(is_sound);
        let machine = machine.unwrap_or_else(|| {
            code = &program.plain;
            run(plain, code, plan, segments, &tables)
        });

        for (nth, sink) in sinks.iter().enumerate() {
            let len = code.places[code.results[nth]].len;
            let (rows, bounds) = match is_folded(code, nth) {
                true => (count, &IN_TURN[..=count]),
                false => (slots.len(), segments.bounds),
            };
            let mut values = machine.result(nth, rows);
            match sink {
                &Sink::Reducer(number, reduction) => {
                    // A long bin is divided by its count at the end, and a short one by that of its rows.
                    if reduction == Reduction::Mean && segments.are_bins && is_folded(code, nth) {
                        values = means(values, segments.bounds, &mut self.means);
                    }
                    let gather = Gather::in_turn(Rows::new(values, [rows, len]));
                    visit(
                        number..number + 1,
                        SegmentBlock { gather, bounds },
                        &(0..len),
                    );
                }
                // SAFETY: a supplier is asked for each slot once.
                Sink::Map(map) => unsafe {
                    map.write(
                        slots.clone(),
                        Rows::new(values, [rows, len]),
                        &mut self.spare,
                    );
                },
                Sink::Total(_) if slots.is_empty() => {}
                Sink::Total(columns) => {
                    let start = || (slots.start, vec![0.0; total_len]);
                    add_rows(
                        &mut self.task.get_or_insert_with(start).1[columns.clone()],
                        values,
                    );
                }
            }
        }
    }

    fn end_task(&mut self) {
        if let Some(task) = self.task.take() {
            self.evaluation.totals.lock().expect(NO_PANIC).push(task);
        }
    }
}

fn run<'a, 'b, F: Float>(
    machine: &'b mut Option<Machine<'a, F>>,
    code: &'a Code,
    plan: &'a Plan,
    segments: Segments,
    tables: &[Table],
) -> &'b Machine<'a, F> {
    let is_first = machine.is_none();
    let machine = machine.get_or_insert_with(|| Machine::new(code, plan));
    machine.run(segments, tables, is_first);
    machine
}

fn is_folded(code: &Code, result: usize) -> bool {
    code.places[code.results[result]].home == Home::Segments
}

/// An operand as `F`. Only one of the edges can be of another dtype, and is converted a block at a time.
fn table<'a, F: Float>(
    plan: &Plan,
    rows: Rows<'a>,
    slots: Range<usize>,
    [gathered, converted]: &'a mut [Buffer; 2],
) -> Table<'a> {
    let (dtype, shape) = (Dtype::of::<F>(), [slots.len(), rows.width()]);
    if rows.dtype() == dtype {
        return Table {
            rows,
            is_in_order: false,
        };
    }
    let block = Gather::new(rows, plan.csr().order.as_deref(), slots).stage(gathered);
    block.convert_to(dtype, converted.resize(shape[0] * shape[1] * dtype.size()));
    Table {
        rows: Rows::new(converted.as_ref::<F>(), shape),
        is_in_order: true,
    }
}

fn are_finite<F: Float>(values: &[F]) -> bool {
    let least = F::ZERO - F::MAX;
    widest(
        #[inline(always)]
        |_| {
            values
                .iter()
                .fold(true, |all, &x| all & (x <= F::MAX) & (x >= least))
        },
    )
}

/// Divides each segment's row by its count.
fn means<'a, F: Float>(sums: &[F], bounds: &[u32], buffer: &'a mut Vec<F>) -> &'a [F] {
    let len = sums.len() / (bounds.len() - 1);
    let means = at_least(buffer, sums.len(), F::ZERO);
    widest(
        #[inline(always)]
        |_| {
            let rows = means.chunks_exact_mut(len).zip(sums.chunks_exact(len));
            for ((means, sums), ends) in rows.zip(bounds.windows(2)) {
                for (mean, sum) in means.iter_mut().zip(sums) {
                    *mean = sum.over((ends[1] - ends[0]).max(1) as i32);
                }
            }
        },
    );
    means
}

fn add_rows<F: Float>(totals: &mut [f64], rows: &[F]) {
    widest(
        #[inline(always)]
        |_| {
            for row in rows.chunks_exact(totals.len()) {
                for (total, value) in totals.iter_mut().zip(row) {
                    *total += value.as_double();
                }
            }
        },
    );
}
