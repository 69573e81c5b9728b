//! Values of several slices, `[outer, items, inner]`, which share one plan.
//!
//! A slice with long rows is a matrix that the engine reads where it lies. Any others are joined in
//! batches that fit the cache, as `[items, slices × inner]`, so that vectors run across the slices.
//! Each thread takes whole slices or batches.

use super::describe::HostProblem;
use super::transpose::transpose;
use crate::array::{Rows, elements};
use crate::cpu::Cpu;
use crate::cpu::flat::{Bins, Flat, Output};
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, NO_PANIC, Queue, pieces};
use crate::{Error, Initial, Options, Plan, Report};
use std::ops::Range;
use std::sync::Mutex;

/// The fewest values in a slice that is run by itself.
const LARGE_SLICE: usize = 1 << 11;
/// The fewest values that are worth cutting into batches.
const MANY: usize = 1 << 17;
/// The usual bytes of a batch, and the most.
const BATCH_BYTES: usize = 256 << 10;
const MOST_BATCH_BYTES: usize = 8 << 20;
/// The values of a row that fills vectors.
const LANES: usize = 16;
/// The values that are worth one more thread.
pub(super) const GRAIN: usize = 1 << 16;

/// Makes the outputs of one matrix.
type Execute<'a> = &'a dyn Fn(Rows, &mut [Output]) -> Result<Report, Error>;

/// One thread's copies.
#[derive(Default)]
struct Copies {
    gathered: Buffer,
    joined: Buffer,
    outputs: Vec<Buffer>,
}

impl HostProblem<'_> {
    /// The slices of a batch. `None` if the values are better taken as one matrix.
    pub(super) fn slices_at_once(&self, heads: usize, options: &Options) -> Option<usize> {
        let shape = self.values.shape();
        let slices = elements(&shape[..self.dim]);
        let inner = elements(&shape[self.dim + 1..]);
        if slices <= 1 || inner == 0 {
            return None;
        }
        // Heads are runs of a slice's columns, so slices cannot be joined.
        if heads > 1 {
            return Some(1);
        }
        let slice = shape[self.dim].saturating_mul(inner);
        let slice_bytes = slice.saturating_mul(self.values.dtype().size());
        let least = LANES.div_ceil(inner);
        let gains_from_vectors = inner < LANES / 2
            && slices >= 2 * least
            && slice_bytes <= MOST_BATCH_BYTES / least
            && options.scratch_limit.is_none();
        let is_direct = || self.values.nth_slice(self.dim, 0).as_rows(1).is_some();
        if self.is_one_matrix() && inner < LANES / 2 {
            None
        } else if slice >= LARGE_SLICE && is_direct() {
            Some(match gains_from_vectors {
                true => (BATCH_BYTES / slice_bytes / least).max(1) * least,
                false => 1,
            })
        } else if elements(shape) <= MANY || self.is_one_matrix() {
            None
        } else {
            let fit = BATCH_BYTES / slice_bytes;
            Some(if fit > LANES {
                fit / LANES * LANES
            } else {
                fit.max(1)
            })
        }
    }

    fn is_one_matrix(&self) -> bool {
        let items_first = self.values.clone().move_axis_to_front(self.dim);
        items_first.as_rows(1).is_some()
    }

    pub(super) fn run_slices(
        &self,
        plan: &Plan,
        weights: Option<Rows>,
        at_once: usize,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        let count = elements(&self.values.shape()[..self.dim]);
        let passes = count.div_ceil(at_once);
        let batches = Queue::new(pieces(0..count, at_once).map(|slices| {
            let part = |output: &mut _| Output::split(output, slices.len(), count - slices.start);
            (Vec::from_iter(outputs.iter_mut().map(part)), slices)
        }));
        // A limit is for one batch at a time. If any needs more, the first does, and nothing is written.
        let threads = match options.scratch_limit {
            Some(_) => 1,
            None => parallel::threads_for(elements(self.values.shape()), GRAIN).min(passes),
        };
        let whole = Mutex::new(Ok(Report {
            threads,
            passes,
            ..Report::PLANNED
        }));
        let execute = |values: Rows, outputs: &mut [Output]| {
            let flat = Flat {
                bins: Bins::Plan(plan),
                values,
                weights,
            };
            Cpu::default().execute(flat, outputs, options)
        };
        parallel::fork(threads, &|_| {
            let copies = &mut Copies::default();
            for (mut outputs, slices) in &batches {
                let result = self.run_batch(slices, &mut outputs, copies, &execute);
                let mut whole = whole.lock().expect(NO_PANIC);
                match (&mut *whole, result) {
                    (Ok(whole), Ok(batch)) => {
                        whole.threads = whole.threads.max(batch.threads);
                        whole.scratch_bytes =
                            whole.scratch_bytes.max(threads * batch.scratch_bytes);
                    }
                    (Ok(_), error) => return *whole = error,
                    (Err(_), _) => return,
                }
            }
        });
        whole.into_inner().expect(NO_PANIC)
    }

    fn run_batch(
        &self,
        slices: Range<usize>,
        outputs: &mut [Output],
        copies: &mut Copies,
        execute: Execute,
    ) -> Result<Report, Error> {
        let count = slices.len();
        if count == 1 {
            let slice = self.values.nth_slice(self.dim, slices.start);
            return execute(slice.to_rows(1, &mut copies.gathered)?, outputs);
        }
        let (shape, dtype) = (self.values.shape(), self.values.dtype());
        let inner = elements(&shape[self.dim + 1..]);
        let values = self.flat_slices(slices, &mut copies.gathered);
        let joined = copies.joined.resize_in_lines(count * values.row_bytes());
        transpose(values, inner * dtype.size(), joined);
        let values = Rows::from_bytes(joined, dtype, [shape[self.dim], count * inner]);

        let unit = |output: &Output| inner * output.dtypes.made.size();
        copies.outputs.resize_with(outputs.len(), Buffer::default);
        let join = |(output, copy): (&Output, _)| {
            let bytes = Buffer::resize_in_lines(copy, output.bytes.len());
            if output.initial != Initial::Ignore {
                let rows = Rows::new(output.bytes, [count, bytes.len() / count]);
                transpose(rows, unit(output), bytes);
            }
            Output { bytes, ..*output }
        };
        let mut joined = Vec::from_iter(outputs.iter().zip(&mut copies.outputs).map(join));
        let report = execute(values, &mut joined)?;
        for (output, joined) in outputs.iter_mut().zip(joined) {
            let row_bytes = count * unit(output);
            let rows = Rows::new(joined.bytes, [joined.bytes.len() / row_bytes, row_bytes]);
            transpose(rows, unit(output), output.bytes);
        }
        Ok(report)
    }

    /// Some slices, each as one row: in `copy`, unless they lie so already.
    fn flat_slices<'a>(&'a self, slices: Range<usize>, copy: &'a mut Buffer) -> Rows<'a> {
        if let Some(all) = self.values.as_rows(self.dim) {
            return all.slice(slices);
        }
        let dtype = self.values.dtype();
        let shape = [slices.len(), elements(&self.values.shape()[self.dim..])];
        let bytes = copy.resize(shape[0] * shape[1] * dtype.size());
        for (nth, row) in slices.zip(bytes.chunks_mut(shape[1] * dtype.size())) {
            self.values.nth_slice(self.dim, nth).copy_to(row);
        }
        Rows::from_bytes(bytes, dtype, shape)
    }
}
