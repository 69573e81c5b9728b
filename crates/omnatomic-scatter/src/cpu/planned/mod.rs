//! The engine for a plan: items are taken bin by bin, and each bin is written once.

mod dot;
mod exact;
mod exp;
mod exponential;
mod fold;
mod gather;
mod lanes;
mod reducer;
mod softmax;
mod sums;
mod tasks;
mod variance;
mod walk;

pub(crate) use dot::dot;

use crate::problem::Output;
use crate::reduction::Passes;
use crate::runtime::memory::Buffer;
use crate::view::Rows;
use crate::{Error, Initial, Options, Plan, Report};
use reducer::Reducer;
use walk::Walk;

/// `values` are real and have a column, and the weights suit them.
pub(super) fn run(
    plan: &Plan,
    values: Rows,
    weights: Option<Rows>,
    outputs: &mut [Output],
    options: &Options,
) -> Result<Report, Error> {
    let reducers = outputs
        .iter()
        .filter_map(|output| Reducer::new(output, plan));
    let reducers: Vec<_> = reducers.collect();

    // A softmax's first pass goes to scratch, and its second from there to the output.
    let elements = plan.bins().saturating_mul(values.width());
    let normalizer_bytes = outputs
        .iter()
        .filter(|output| output.passes == Passes::Softmax)
        .map(|output| elements.saturating_mul(softmax::normalizer_bytes(output.read())));
    let walk = Walk::new(plan, values, weights, &reducers);
    let scratch_bytes = normalizer_bytes
        .clone()
        .fold(tasks::scratch_bytes(&walk), usize::saturating_add);
    if options
        .scratch_limit
        .is_some_and(|limit| scratch_bytes > limit)
    {
        return Err(Error::ScratchLimit {
            needed: scratch_bytes,
        });
    }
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
            Passes::Values(_) | Passes::Positions(_) => destinations.push(&mut *output.bytes),
            Passes::Softmax => destinations.extend(unused.next().map(Buffer::as_mut)),
            Passes::Count => count(
                plan,
                output.initial(),
                bytemuck::cast_slice_mut(output.bytes),
            ),
        }
    }
    let threads = tasks::run(&walk, destinations);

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
