//! Cuts a call into jobs that each fit the scratch limit.
//!
//! Usually there is one. Where the cells of all bins would not fit, the output is made a window of
//! bins at a time, and very long rows some columns at a time.

use super::choice;
use super::feed::BUFFER_BYTES;
use super::job::Job;
use super::received::Record;
use super::shape::{Shape, Storage};
use super::window::Window;
use crate::array::{Indices, MOST_BINS};
use crate::runtime::caches::Caches;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::scratch::{ALIGN, padded};
use crate::{Error, Strategy};
use std::ops::Range;

/// The most bytes in a row of cells that has to be encoded.
const ROW_BYTES: usize = 32 << 10;
/// The work that is worth one more thread, in items of up to 16 bytes.
const GRAIN: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub(super) index: &'a dyn Indices,
    pub(super) bins: usize,
    /// The scratch that may be used.
    pub(super) limit: usize,
    pub(super) forced: Option<Strategy>,
}

impl<'a> Budget<'a> {
    /// The columns of each job, where a value's cells take `cell_bytes`.
    pub(super) fn columns(
        &self,
        width: usize,
        cell_bytes: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let at_once = (ROW_BYTES.min(self.limit / 8) / cell_bytes).max(1);
        // With no bins there is only the index to check, however long a row may be.
        pieces(0..if self.bins == 0 { 1 } else { width }, at_once)
    }

    /// The most rows in a window, such that their record takes at most half of the scratch.
    pub(super) fn rows_with(&self, record: Record) -> usize {
        let rows = record.rows_in(self.limit / 2).max(1);
        rows.min(self.bins).min(MOST_BINS)
    }

    /// The most rows of `job`'s window whose cells fit in scratch, beside their record.
    pub(super) fn rows_in_scratch<A: Copy>(
        &self,
        job: &Job<A>,
        record: Record,
    ) -> Result<usize, Error> {
        let window = &job.window;
        let shape = self.shape(job, Storage::Scratch, record.bytes(window.rows));
        // A partition never holds the whole table.
        let partition_fits = || {
            matches!(self.forced, None | Some(Strategy::Partition))
                && choice::choose(shape, window, Some(Strategy::Partition)).is_some()
        };
        if padded(shape.table_bytes()) <= shape.budget || partition_fits() {
            return Ok(window.rows);
        }
        let room = shape.budget - shape.budget / 8;
        match room / ALIGN * ALIGN / shape.row_bytes {
            0 => Err(too_small(shape.row_bytes)),
            rows => Ok(rows),
        }
    }

    /// Equal windows of at most `rows` bins. One that skips some items cannot check them, so the
    /// index is then checked here.
    pub(super) fn windows(
        &self,
        rows: usize,
    ) -> Result<impl Iterator<Item = Window<'a>> + use<'a>, Error> {
        let (budget, count) = (*self, self.bins.div_ceil(rows.max(1)));
        if count != 1 || self.index.ignored().is_some() {
            self.index.check(self.bins)?;
        }
        let rows = self.bins.div_ceil(count.max(1)).max(1);
        Ok(pieces(0..self.bins, rows).map(move |bins| budget.window(bins)))
    }

    pub(super) fn window(&self, bins: Range<usize>) -> Window<'a> {
        Window {
            index: self.index,
            first_bin: bins.start,
            rows: bins.len(),
            partial: bins.len() < self.bins || self.index.ignored().is_some(),
        }
    }

    /// `held` is the scratch that is in use already.
    pub(super) fn shape<A: Copy>(&self, job: &Job<A>, storage: Storage, held: usize) -> Shape {
        let (items, rows, lanes) = (job.items(), job.window.rows, job.lanes());
        let row_bytes = lanes.saturating_mul(size_of::<A>());
        let swept = match storage.sweeps() {
            0 => 0,
            _ => rows.saturating_mul(row_bytes) / 16,
        };
        let work = items
            .saturating_mul(row_bytes.div_ceil(16))
            .saturating_add(swept);
        let threads = match self.forced {
            None => parallel::threads_for(work, GRAIN),
            Some(_) => crate::runtime::parallel::available(),
        };
        let left = self.limit.saturating_sub(held);
        Shape {
            items,
            rows,
            lanes,
            row_bytes,
            value_bytes: job.source.stream().item_bytes.min(row_bytes),
            storage,
            skips_losers: job.kernels.skips_losers(rows, lanes),
            has_keeper: job.keeper.is_some(),
            has_atomics: job.keeper.is_none() && job.kernels.share(&mut [], lanes).is_some(),
            budget: left.saturating_sub(threads * BUFFER_BYTES).max(left / 2),
            threads,
            caches: if work < GRAIN {
                Caches::TYPICAL
            } else {
                Caches::get()
            },
        }
    }
}

/// The error for a limit that cannot spare `bytes` for one part of a job.
pub(super) fn too_small(bytes: usize) -> Error {
    Error::ScratchLimit {
        needed: padded(bytes).saturating_mul(8),
    }
}
