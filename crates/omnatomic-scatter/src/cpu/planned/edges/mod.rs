//! Runs an expression over a plan's edges.
//!
//! The walk and its reducers are those of any planned call, so bins are shared out and results are made
//! in the same way. Only the rows differ: a `machine` computes them, a block at a time.

mod arithmetic;
mod copies;
mod functions;
mod lines;
mod machine;
mod maps;
mod sums;
mod worker;

use super::reducer::Reducer;
use super::tasks;
use super::walk::Walk;
use crate::array::Rows;
use crate::cpu::flat::Output;
use crate::expr::{Binary, Destination, Node, Program, Side};
use crate::reduce::{Combine, Passes};
use crate::{Dtype, Error, Initial, Options, Plan, Reduction, Report};
use functions::Float;
use maps::Map;
pub(super) use worker::Inputs;
use worker::{Evaluation, Sink};

/// Where an output that is not for the bins goes: floats of this dtype.
pub(crate) struct Rowwise<'a> {
    pub(crate) dtype: Dtype,
    pub(crate) bytes: &'a mut [u8],
}

/// The program of a weighted reduction, if its heads are too narrow to be taken one at a time.
pub(super) fn for_heads(values: Rows, weights: Rows, outputs: &[Output]) -> Option<Program> {
    const MOST_HEAD: usize = 32;
    /// An expression's block has whole rows.
    const MOST_ROW: usize = 1 << 14;
    let heads = weights.width();
    let width = values.width() / heads;
    let is_float = matches!(values.dtype(), Dtype::F32 | Dtype::F64);
    if heads == 1 || width > MOST_HEAD || values.width() > MOST_ROW || !is_float {
        return None;
    }
    let outputs = outputs.iter().map(|output| {
        let reduction = match output.passes {
            _ if output.read() != values.dtype() => return None,
            Passes::Values(Combine::Sum) => Reduction::Sum,
            Passes::Values(Combine::Mean) => Reduction::Mean,
            // The code is the same for each extreme, and the output says which it is.
            Passes::Values(Combine::Extreme(_)) => Reduction::Max,
            _ => return None,
        };
        Some((2, Destination::Bins(reduction)))
    });
    let nodes = [
        Node::Operand(0),
        Node::Operand(1),
        Node::Binary(Binary::Mul, 0, 1),
    ];
    let operands = [(Side::Source, [heads, width]), (Side::Edge, [heads, 1])];
    Program::new(&nodes, &operands, &outputs.collect::<Option<Vec<_>>>()?).ok()
}

/// `by_bin` has the program's outputs for the bins, which have the dtype of the arithmetic, and `others`
/// the rest, each in order.
pub(super) fn run(
    plan: &Plan,
    program: &Program,
    inputs: Inputs,
    by_bin: &mut [Output],
    others: Vec<Rowwise>,
    options: &Options,
) -> Result<Report, Error> {
    let run = match inputs.dtype {
        Dtype::F32 => run_in::<f32>,
        _ => run_in::<f64>,
    };
    run(plan, program, inputs, by_bin, others, options)
}

fn run_in<F: Float>(
    plan: &Plan,
    program: &Program,
    inputs: Inputs,
    by_bin: &mut [Output],
    others: Vec<Rowwise>,
    options: &Options,
) -> Result<Report, Error> {
    let (mut reducers, mut totals, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
    let mut others = others.into_iter();
    let mut other = || others.next().expect("each output has an array");
    let mut total_len = 0;
    for &(destination, [heads, width]) in &program.outputs {
        let len = heads * width;
        sinks.push(match destination {
            Destination::Bins(reduction) => {
                let nth = reducers.len();
                let reducer = Reducer::new(&by_bin[nth], len, plan, None);
                reducers.push(reducer.expect("a reduction takes values"));
                Sink::Reducer(nth, reduction)
            }
            Destination::Edges => {
                let Rowwise { dtype, bytes } = other();
                Sink::Map(Map::new(plan, dtype, len, bytes))
            }
            Destination::Total => {
                let columns = total_len..total_len + len;
                total_len += len;
                totals.push((columns.clone(), other()));
                Sink::Total(columns)
            }
        });
    }
    // A folded segment looks like one item, and has been rounded.
    let may_fold = !options.exact && by_bin.iter().all(|it| it.initial() == Initial::Ignore);
    let evaluation = Evaluation::<F>::new(plan, program, inputs, &sinks, total_len, may_fold);
    let walk = Walk::new(plan.csr(), &evaluation, &reducers);
    let scratch_bytes = tasks::check_scratch(&walk, 0, options)?;

    for sink in &sinks {
        if let Sink::Map(map) = sink {
            map.clear_skipped();
        }
    }
    let outs = by_bin.iter_mut().map(|output| {
        if let Some(fill) = output.fill {
            fill.write(output.bytes);
        }
        &mut *output.bytes
    });
    let threads = tasks::run(&walk, outs.collect());
    let sums = evaluation.into_totals();
    for (columns, Rowwise { dtype, bytes }) in totals {
        Rows::new(&sums[columns.clone()], [1, columns.len()]).convert_to(dtype, bytes);
    }
    Ok(Report {
        threads,
        scratch_bytes,
        ..Report::PLANNED
    })
}
