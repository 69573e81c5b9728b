//! The engine for a plan: items are taken bin by bin, and each bin is written once.

mod dot;
mod edges;
mod exact;
mod exp;
mod exponential;
mod fold;
mod gather;
mod lanes;
mod reducer;
mod skipping;
mod softmax;
mod sums;
mod supply;
mod tasks;
mod variance;
mod walk;

pub(crate) use dot::dot;
pub(crate) use edges::Rowwise;

use crate::array::Rows;
use crate::cpu::flat::Output;
use crate::expr::Program;
use crate::reduce::{End, Passes};
use crate::runtime::memory::Buffer;
use crate::{Dtype, Error, Initial, Options, Plan, Report};
use edges::Inputs;
use reducer::Reducer;
use supply::Stored;
use walk::Walk;

/// `values` are real and have a column, and the weights suit them.
pub(super) fn run(
    plan: &Plan,
    values: Rows,
    weights: Option<Rows>,
    outputs: &mut [Output],
    options: &Options,
) -> Result<Report, Error> {
    if let Some(own) = weights.or(plan.weights())
        && let Some(program) = edges::for_heads(values, own, outputs)
    {
        let inputs = Inputs {
            operands: &[values, own],
            dtype: values.dtype(),
            by_slot: weights.is_none().then_some(1),
        };
        return edges::run(plan, &program, inputs, outputs, Vec::new(), options);
    }
    let reducers = outputs
        .iter()
        .filter_map(|output| Reducer::new(output, values.width(), plan, weights));
    let reducers: Vec<_> = reducers.collect();

    // A softmax's first pass goes to scratch, and its second from there to the output.
    let elements = plan.bins().saturating_mul(values.width());
    let normalizer_bytes = outputs
        .iter()
        .filter(|output| output.passes == Passes::Softmax)
        .map(|output| elements.saturating_mul(softmax::normalizer_bytes(output.read())));
    let stored = Stored::new(plan, values, weights, reducers.len());
    let walk = Walk::new(plan.csr(), &stored, &reducers);
    let more = normalizer_bytes.clone().fold(0, usize::saturating_add);
    let scratch_bytes = tasks::check_scratch(&walk, more, options)?;
    let normalizers = normalizer_bytes.map(Buffer::zeroed);
    let mut normalizers = normalizers.collect::<Result<Vec<_>, _>>()?;
    // All that can fail comes before anything is written.
    let second_pass = (!normalizers.is_empty())
        .then(|| softmax::Pass::new(plan, values, weights))
        .transpose()?;

    let (mut destinations, mut unused) = (Vec::new(), normalizers.iter_mut());
    for output in outputs.iter_mut() {
        if let Some(fill) = output.fill {
            fill.write(output.bytes);
        }
        match output.passes {
            Passes::Values(_)
            | Passes::Numbers(_)
            | Passes::Positions(_)
            | Passes::CountNumbers => destinations.push(&mut *output.bytes),
            Passes::Softmax => destinations.extend(unused.next().map(Buffer::as_mut)),
            Passes::Ends(end) => ends(
                plan,
                end,
                output.initial(),
                bytemuck::cast_slice_mut(output.bytes),
            ),
            Passes::Count => count(
                plan,
                output.initial(),
                bytemuck::cast_slice_mut(output.bytes),
            ),
        }
    }
    let threads = match destinations.is_empty() {
        true => 1,
        false => tasks::run(&walk, destinations),
    };

    if let Some(pass) = second_pass {
        let softmaxes = outputs
            .iter_mut()
            .filter(|output| output.passes == Passes::Softmax);
        for (output, normalizers) in softmaxes.zip(&normalizers) {
            pass.normalize(output.read(), normalizers, output.bytes);
        }
    }
    Ok(Report {
        threads,
        scratch_bytes,
        ..Report::PLANNED
    })
}

/// Runs an expression: as [`edges::run`], in the arithmetic of `dtype`, which is `F32` or `F64`.
pub(crate) fn evaluate(
    plan: &Plan,
    program: &Program,
    dtype: Dtype,
    operands: &[Rows],
    by_bin: &mut [Output],
    others: Vec<Rowwise>,
    options: &Options,
) -> Result<Report, Error> {
    let is_direct = |weights: usize| operands[weights].dtype() == dtype;
    if let Some((values, weights)) = program.weighted
        && plan.bins() > 0
        && weights.is_none_or(is_direct)
    {
        let weights = weights.map(|weights| operands[weights]);
        return run(plan, operands[values], weights, by_bin, options);
    }
    let inputs = Inputs {
        operands,
        dtype,
        by_slot: None,
    };
    edges::run(plan, program, inputs, by_bin, others, options)
}

/// A bin's slots are in the order of its items.
fn ends(plan: &Plan, end: End, initial: Initial, out: &mut [i64]) {
    let csr = plan.csr();
    let width = out.len().checked_div(plan.bins()).unwrap_or(1);
    for (row, bounds) in out.chunks_mut(width).zip(csr.offsets.windows(2)) {
        let mut slots = bounds[0]..bounds[1];
        let slot = match end {
            End::First => slots.next(),
            End::Last => slots.next_back(),
        };
        match (slot, &csr.order) {
            (Some(slot), Some(order)) => row.fill(order[slot as usize].into()),
            (Some(slot), None) => row.fill(slot.into()),
            (None, _) if initial == Initial::Ignore => row.fill(-1),
            (None, _) => {}
        }
    }
}

fn count(plan: &Plan, initial: Initial, out: &mut [i64]) {
    let width = out.len().checked_div(plan.bins()).unwrap_or(1);
    for (row, count) in out.chunks_mut(width).zip(plan.counts()) {
        match initial {
            Initial::Include => row
                .iter_mut()
                .for_each(|out| *out = out.wrapping_add(count as i64)),
            Initial::Exclude if count == 0 => {}
            Initial::Ignore | Initial::Exclude => row.fill(count as i64),
        }
    }
}
