//! Sends a flat problem to the one-shot engine or to the planned one.

use super::flat::{Bins, Flat, Output};
use super::{oneshot, planned};
use crate::array::{Indices, Rows};
use crate::reduce::Passes;
use crate::runtime::float_mode;
use crate::runtime::memory::Buffer;
use crate::{Error, Initial, Options, Plan, Report, Strategy};

/// The fewest values in a row beside which its index costs next to nothing to sort.
const WIDE: usize = 32;
/// The bytes that sorting takes for each item and each bin, at most.
const SORTING_BYTES: usize = 16;

/// Executes on the current rayon pool.
#[derive(Default)]
pub(crate) struct Cpu {
    pub(crate) memory: oneshot::Memory,
}

impl Cpu {
    /// Makes outputs of the dtypes that an engine makes. After an error they are as they were.
    pub(super) fn execute(
        &mut self,
        flat: Flat,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        options.check_cpu()?;
        flat.check_weights()?;
        let (values, weights) = (flat.values.real(), flat.weights);
        let has_work = outputs.iter().any(|output| !output.bytes.is_empty());
        float_mode::standard(|| match flat.bins {
            Bins::Index { index, count } if !has_work => {
                index.check(count).map(|()| Report::DIRECT)
            }
            Bins::Plan(_) if !has_work => Ok(Report::PLANNED),
            Bins::Index { index, count } => {
                if weights.is_none() && !is_better_planned(values, count, outputs, options) {
                    match self.one_by_one(index, count, values, outputs, options) {
                        // A plan is not counted as scratch.
                        Err(Error::ScratchLimit { .. }) if gains_from_a_plan(outputs) => {}
                        result => return result,
                    }
                }
                let by_item = outputs.iter().all(|out| out.passes == Passes::Softmax);
                let plan = Plan::of_index_for(index, count, by_item)?;
                planned::run(&plan, values, weights, outputs, options)
            }
            Bins::Plan(plan) => planned::run(plan, values, weights, outputs, options),
        })
    }

    /// Reads the items once for each output. All but the last are made in copies, since a later one
    /// may yet be refused its memory.
    fn one_by_one(
        &mut self,
        index: &dyn Indices,
        bins: usize,
        values: Rows,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        let (last, others) = outputs.split_last_mut().expect("there is work");
        if others.is_empty() {
            return oneshot::run(&mut self.memory, index, bins, values, last, options);
        }
        let held: usize = others.iter().map(|output| output.bytes.len()).sum();
        let limit = options.scratch_for(held + last.bytes.len());
        if limit / 2 < held {
            return Err(Error::ScratchLimit { needed: 2 * held });
        }
        let options = &options.scratch_limit(limit - held);
        let mut run = |output: &mut Output| {
            oneshot::run(&mut self.memory, index, bins, values, output, options)
        };
        let mut made = Vec::new();
        for output in &*others {
            let mut copy = Buffer::zeroed(output.bytes.len())?;
            let bytes = copy.as_mut();
            if output.initial != Initial::Ignore {
                bytes.copy_from_slice(output.bytes);
            }
            let report = run(&mut Output { bytes, ..*output })?;
            made.push((copy, report));
        }
        let mut whole = run(last)?;
        for (output, (copy, report)) in others.iter_mut().zip(made) {
            output.bytes.copy_from_slice(copy.as_ref());
            whole.threads = whole.threads.max(report.threads);
            whole.scratch_bytes = whole.scratch_bytes.max(report.scratch_bytes);
            whole.passes = whole.passes.max(report.passes);
        }
        whole.scratch_bytes += held;
        Ok(whole)
    }
}

#[inline]
fn is_better_planned(values: Rows, bins: usize, outputs: &[Output], options: &Options) -> bool {
    let plan_fits = || {
        let output_bytes = outputs.iter().map(|output| output.bytes.len()).sum();
        values.len().saturating_add(bins) <= options.scratch_for(output_bytes) / SORTING_BYTES
    };
    let can_make = |output| oneshot::can_make(output, &values);
    match options.strategy {
        _ if !outputs.iter().all(can_make) => true,
        Some(forced) => forced == Strategy::Planned,
        None => values.width() >= WIDE && gains_from_a_plan(outputs) && plan_fits(),
    }
}

/// Whether a plan would spare passes over the values, or tables of large cells.
fn gains_from_a_plan(outputs: &[Output]) -> bool {
    outputs.len() > 1 || outputs[0].passes.have_large_cells()
}
