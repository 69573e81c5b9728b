//! The first or last value of each bin, from its position. No other value is read.

use super::describe::HostProblem;
use super::slices::GRAIN;
use crate::array::{Indices, MOST_BINS, Rows, elements};
use crate::cpu::Cpu;
use crate::cpu::flat::{Bins, Flat, Output};
use crate::error::{BadIndex, Checked};
use crate::reduce::{Asked, End};
use crate::runtime::memory::zeroed_vec;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::progress;
use crate::{Arg, Dtype, Error, Initial, Operation, Options, Reduction, Report, Strategy};
use bytemuck::cast_slice_mut;
use std::ops::Range;

/// The fewest values that repay the allocations.
const MANY: usize = 1 << 12;
/// The bins that a thread copies at a time, at most.
const BINS_AT_ONCE: usize = 1 << 10;
/// The fewest items a bin, for each thread, with which most items are not their bin's end.
const LONG_BIN: usize = 16;
/// The indices that are read at once.
const BLOCK: usize = 4096;
/// In place of a position.
const UNSEEN: u32 = u32::MAX;

impl HostProblem<'_> {
    /// The end whose rows can just be copied to an output of `dtype` with so many `bins`.
    pub(super) fn copied_end(
        &self,
        operation: Operation,
        dtype: Dtype,
        bins: usize,
        options: &Options,
    ) -> Option<End> {
        let end = [(Reduction::First, End::First), (Reduction::Last, End::Last)];
        let (_, end) = end.into_iter().find(|end| operation == end.0.into())?;
        let shape = self.values.shape();
        // A copy of `bool` would keep bytes other than 0 and 1.
        let suits = dtype == self.values.dtype()
            && dtype != Dtype::Bool
            && options.initial == Initial::Ignore
            && elements(shape) >= MANY
            && shape[self.dim] < MOST_BINS
            && bins <= options.scratch_for(0) / 2 / size_of::<i64>()
            && self.values.nth_slice(self.dim, 0).as_rows(1).is_some();
        suits.then_some(end)
    }

    pub(super) fn copy_ends(
        &self,
        engine: &mut Cpu,
        end: End,
        (index, bins): (&dyn Indices, usize),
        output: &mut Output,
        options: &Options,
    ) -> Result<Report, Error> {
        let mut positions = zeroed_vec::<i64>(bins)?;
        let report = find(engine, end, index, &mut positions, options)?;

        let shape = self.values.shape();
        let row_bytes = elements(&shape[self.dim + 1..]) * self.values.dtype().size();
        let step = (GRAIN / row_bytes).clamp(1, BINS_AT_ONCE);
        let threads = parallel::threads_for(output.bytes.len(), GRAIN);
        let fill = output.fill;
        let slices_at_once = (step / bins).max(1);
        let groups = output.bytes.chunks_mut(slices_at_once * bins * row_bytes);
        let parts = groups.enumerate().flat_map(|(group, out)| {
            let first_bins = (0..).step_by(step);
            let parts = out.chunks_mut(step * row_bytes).zip(first_bins);
            parts.map(move |(out, first_bin)| (group * slices_at_once, first_bin, out))
        });
        parallel::each(threads, parts, |(first_slice, first_bin, out)| {
            let positions = &positions[first_bin..bins.min(first_bin + step)];
            let picks = Vec::from_iter(positions.iter().map(|&item| item.max(0) as u32));
            let empty = Vec::from_iter((0..picks.len()).filter(|&bin| positions[bin] < 0));
            for (slice, out) in (first_slice..).zip(out.chunks_mut(picks.len() * row_bytes)) {
                let rows = self.values.nth_slice(self.dim, slice).as_rows(1);
                rows.expect("all slices lie alike").gather(&picks, out);
                for bin in &empty {
                    let row = &mut out[bin * row_bytes..][..row_bytes];
                    match fill {
                        Some(fill) => fill.write(row),
                        None => row.fill(0),
                    }
                }
            }
        });
        Ok(report)
    }
}

/// Writes the position of each bin's end, or -1.
fn find(
    engine: &mut Cpu,
    end: End,
    index: &dyn Indices,
    positions: &mut [i64],
    options: &Options,
) -> Result<Report, Error> {
    let (bins, held) = (positions.len(), size_of_val(positions));
    let limit = options.scratch_for(0) - held;
    let threads = parallel::threads_for(index.len(), GRAIN);
    let tables = threads * bins * size_of::<u32>();
    if options.strategy.is_none() && index.len() / LONG_BIN >= threads * bins && tables <= limit {
        let stretches = pieces(0..index.len(), index.len().div_ceil(threads));
        let found = parallel::map(threads, stretches, |items| scan(end, index, items, bins));
        let mut found = found.map_err(|BadIndex| index.explain(bins))?;
        if end == End::Last {
            found.reverse();
        }
        for (bin, position) in positions.iter_mut().enumerate() {
            let mut each = found.iter().map(|found| found[bin]);
            *position = each.find(|&item| item != UNSEEN).map_or(-1, i64::from);
        }
        return Ok(Report {
            strategy: [Strategy::Serial, Strategy::Private][usize::from(threads > 1)],
            threads,
            scratch_bytes: held + tables,
            passes: 1,
        });
    }

    let options = &Options {
        fill: None,
        ..options.scratch_limit(limit)
    };
    let operation = Operation::Arg(match end {
        End::First => Arg::First,
        End::Last => Arg::Last,
    });
    let asked = Asked {
        operations: &[operation],
        values: Dtype::U8,
        weighted: false,
        options,
    };
    let flat = Flat {
        bins: Bins::Index { index, count: bins },
        values: Rows::repeated(&[0_u8], index.len()),
        weights: None,
    };
    let output = asked.output(operation, Dtype::I64, cast_slice_mut(positions))?;
    let mut report = engine.execute(flat, &mut [output], options)?;
    report.scratch_bytes += held;
    Ok(report)
}

/// Each bin's end among some items, which it reads from that end. Once every bin has one, the rest
/// are only checked.
fn scan(end: End, index: &dyn Indices, mut items: Range<usize>, bins: usize) -> Checked<Vec<u32>> {
    let mut found = vec![UNSEEN; bins];
    let mut unseen = bins;
    let mut buffer = [0; BLOCK];
    while !items.is_empty() {
        let len = items.len().min(BLOCK);
        let block;
        (block, items) = match end {
            End::Last if unseen > 0 => (items.end - len..items.end, items.start..items.end - len),
            _ => (items.start..items.start + len, items.start + len..items.end),
        };
        parallel::checkpoint();
        progress::advance(len);
        let mut is_checked = unseen > 0;
        if unseen > 0 {
            index.narrow(block.clone(), 0, &mut buffer[..len]);
            let visit = |(item, &bin): (usize, &u32)| match found.get_mut(bin as usize) {
                Some(position @ &mut UNSEEN) => {
                    *position = item as u32;
                    unseen -= 1;
                }
                Some(_) => {}
                // It may only be ignored.
                None => is_checked = false,
            };
            let each = block.clone().zip(&buffer[..len]);
            match end {
                End::First => each.for_each(visit),
                End::Last => each.rev().for_each(visit),
            }
        }
        if !is_checked && index.first_bad(block, bins).is_some() {
            return Err(BadIndex);
        }
    }
    Ok(found)
}
