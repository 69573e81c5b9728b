//! Turns one call into jobs that each fit the scratch limit.
//!
//! Usually there is one. Where the cells of all bins would not fit, the output is made a window of
//! bins at a time, and very long rows a band of columns at a time.

use super::census::{self, Census};
use super::feed::BUFFER_BYTES;
use super::finish::finish;
use super::indices::{Indices, MOST_BINS, Window};
use super::job::Job;
use super::kernel::Kernels;
use super::machine::Caches;
use super::parallel::{self, pieces};
use super::plan::{self, Plan, Shape};
use super::scratch::{Scratch, padded};
use super::source::{Constant, Encoded, Source};
use super::strategy;
use super::table::{Output, Target};
use crate::filler::Filler;
use crate::meaning::{Add, Cell, Needs, Recipe};
use crate::value::Word;
use crate::{Error, Initial, Options, Report, Strategy};
use std::ops::Range;

/// The most bytes in a row of cells that has to be encoded.
const BAND_BYTES: usize = 32 << 10;
/// The work that is worth one more thread, in items of up to 16 bytes.
const GRAIN: usize = 1 << 16;

/// The memory that a [`Scatter`](crate::Scatter) keeps.
#[derive(Default)]
pub(crate) struct Memory {
    tables: Scratch,
    census: Scratch,
}

/// One call in progress.
pub(crate) struct Call<'a> {
    index: &'a dyn Indices,
    bins: usize,
    options: &'a Options,
    limit: usize,
    report: Report,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        index: &'a dyn Indices,
        bins: usize,
        options: &'a Options,
        output_bytes: usize,
    ) -> Self {
        Self {
            index,
            bins,
            options,
            limit: options.scratch_for(output_bytes),
            report: Report {
                passes: 0,
                ..Report::DIRECT
            },
        }
    }

    /// Accumulates in the output itself, each of whose bins starts from `start` unless the options
    /// keep its contents. Combining `start` with a value that began from it must change nothing.
    pub(crate) fn in_place<A: Copy + Send + Sync>(
        mut self,
        memory: &mut Memory,
        (source, kernels): (&dyn Source<A>, &dyn Kernels<A>),
        start: Filler<A>,
        out: &mut [A],
    ) -> Result<Report, Error> {
        let (lanes, initial) = (source.lanes(), self.options.initial);
        let needs = if initial == Initial::Exclude {
            Needs::Presence
        } else {
            Needs::Nothing
        };
        for bins in self.windows(self.rows_for_census(needs))? {
            let cells = &mut out[bins.start * lanes..bins.end * lanes];
            let window = self.window(bins);
            let (census, held) =
                self.census(needs, window, &mut memory.census, &mut memory.tables)?;
            if let Some(census) = census {
                restart(&census, cells, lanes, start.value);
            }
            let job = Job {
                window,
                source,
                kernels,
            };
            let start = (initial == Initial::Ignore).then_some(start);
            self.run(
                job,
                Target::InPlace { cells, start },
                held,
                &mut memory.tables,
            )?;
        }
        Ok(self.report)
    }

    /// Accumulates cells in scratch, and finishes them into the output.
    pub(crate) fn apart<R: Recipe>(
        mut self,
        memory: &mut Memory,
        recipe: R,
        values: &[R::In],
        out: &mut [R::Out],
    ) -> Result<Report, Error> {
        let (width, initial) = (self.options.width, self.options.initial);
        let band =
            (BAND_BYTES.min(self.limit / 8) / (recipe.lanes() * size_of::<Cell<R>>())).max(1);
        // With no bins there is only the index to check, however long a row may be.
        for columns in pieces(0..if out.is_empty() { 1 } else { width }, band) {
            let finish = |cells: &[Cell<R>], received: Option<&[u64]>, out: &mut [u8]| {
                let out = bytemuck::cast_slice_mut(out);
                finish(
                    recipe,
                    initial,
                    cells,
                    received,
                    (width, columns.clone()),
                    out,
                );
            };
            let source = Encoded {
                recipe,
                values,
                width,
                columns: columns.clone(),
            };
            let out = (
                bytemuck::cast_slice_mut(out),
                width.saturating_mul(size_of::<R::Out>()),
            );
            self.band(
                memory,
                (&source, &R::Op::default()),
                recipe.needs(initial),
                &finish,
                out,
            )?;
        }
        Ok(self.report)
    }

    fn band<A: Copy + Send + Sync>(
        &mut self,
        memory: &mut Memory,
        (source, kernels): (&dyn Source<A>, &dyn Kernels<A>),
        needs: Needs,
        finish: &Finish<A>,
        (out, row_bytes): (&mut [u8], usize),
    ) -> Result<(), Error> {
        let job = |window| Job {
            window,
            source,
            kernels,
        };
        let mut rows = self.rows_for_census(needs);
        let held = self.census_bytes(needs, rows);
        let shape = self.shape(&job(self.window(0..rows)), true, true, held);
        if padded(shape.table_bytes()) > shape.budget {
            // A partition may still fit, as it never holds the whole table.
            let tiled = matches!(self.options.strategy, None | Some(Strategy::Partition))
                && plan::choose(shape, &self.window(0..rows), Some(Strategy::Partition)).is_some();
            if !tiled {
                let room = shape.budget - shape.budget / 8;
                rows = (room & !(padded(1) - 1)) / shape.row_bytes;
            }
            if rows == 0 {
                return Err(Error::ScratchLimit {
                    needed: 8 * padded(shape.row_bytes),
                });
            }
        }
        for bins in self.windows(rows)? {
            let bytes = &mut out[bins.start * row_bytes..bins.end * row_bytes];
            let window = self.window(bins);
            let (census, held) =
                self.census(needs, window, &mut memory.census, &mut memory.tables)?;
            let close = &|first_row, cells: &[A], out: &mut [u8]| {
                let Some(census) = &census else {
                    return finish(cells, None, out);
                };
                let mut received = [0; 256];
                let parts = cells
                    .chunks(256 * shape.lanes)
                    .zip(out.chunks_mut(256 * row_bytes));
                for (nth, (cells, out)) in parts.enumerate() {
                    let received = &mut received[..cells.len() / shape.lanes];
                    census.read(first_row + 256 * nth, received);
                    finish(cells, Some(received), out);
                }
            };
            let target = Target::Apart(Output {
                first_row: 0,
                bytes,
                row_bytes,
                close,
            });
            self.run(job(window), target, held, &mut memory.tables)?;
        }
        Ok(())
    }

    /// Equal windows of at most `rows` bins. Several skip what is not theirs, so cannot check it.
    fn windows(&self, rows: usize) -> Result<impl Iterator<Item = Range<usize>> + use<>, Error> {
        let count = self.bins.div_ceil(rows.max(1));
        if count != 1 {
            self.index.check(self.bins)?;
        }
        Ok(pieces(
            0..self.bins,
            self.bins.div_ceil(count.max(1)).max(1),
        ))
    }

    fn window(&self, bins: Range<usize>) -> Window<'a> {
        Window {
            index: self.index,
            first_bin: bins.start,
            rows: bins.len(),
            partial: bins.len() < self.bins,
        }
    }

    fn census_bits(&self, needs: Needs) -> usize {
        match needs {
            Needs::Nothing => 0,
            Needs::Presence => 1,
            Needs::Count if u32::try_from(self.index.len()).is_ok() => 32,
            Needs::Count => 64,
        }
    }

    fn census_bytes(&self, needs: Needs, rows: usize) -> usize {
        padded(rows.div_ceil(32) * 4 * self.census_bits(needs))
    }

    /// The most rows in a window, such that its census takes at most half of the scratch.
    fn rows_for_census(&self, needs: Needs) -> usize {
        let fit = self
            .limit
            .saturating_mul(4)
            .checked_div(self.census_bits(needs));
        fit.unwrap_or(usize::MAX)
            .max(1)
            .min(self.bins)
            .min(MOST_BINS)
    }

    /// Also returns the bytes that the census holds.
    fn census<'m>(
        &mut self,
        needs: Needs,
        window: Window,
        own: &'m mut Scratch,
        tables: &mut Scratch,
    ) -> Result<(Option<Census<'m>>, usize), Error> {
        let held = self.census_bytes(needs, window.rows);
        if held > self.limit {
            return Err(Error::ScratchLimit { needed: 8 * held });
        }
        let mut room = own.room(held, held)?;
        let census = match self.census_bits(needs) {
            0 => None,
            1 => {
                let bits = room.zeroed(window.rows.div_ceil(32));
                census::mark(window, bits);
                Some(Census::Presence(bits))
            }
            32 => Some(Census::Counts(self.count(
                window,
                room.zeroed(window.rows),
                held,
                tables,
            )?)),
            _ => Some(Census::LongCounts(self.count(
                window,
                room.zeroed(window.rows),
                held,
                tables,
            )?)),
        };
        Ok((census, held))
    }

    fn count<'m, N: Word>(
        &mut self,
        window: Window,
        cells: &'m mut [N],
        held: usize,
        scratch: &mut Scratch,
    ) -> Result<&'m [N], Error> {
        let job = Job {
            window,
            source: &Constant(N::ONE),
            kernels: &Add::<N>::default(),
        };
        self.run(job, Target::InPlace { cells, start: None }, held, scratch)?;
        self.report.passes -= 1;
        Ok(cells)
    }

    fn shape<A: Copy>(&self, job: &Job<A>, apart: bool, sweeps: bool, held: usize) -> Shape {
        let (items, rows, lanes) = (job.items(), job.window.rows, job.lanes());
        let row_bytes = lanes.saturating_mul(size_of::<A>());
        let swept = if sweeps {
            rows.saturating_mul(row_bytes) / 16
        } else {
            0
        };
        let work = items
            .saturating_mul(row_bytes.div_ceil(16))
            .saturating_add(swept);
        let threads = match self.options.strategy {
            None => parallel::threads_for(work, GRAIN),
            Some(_) => rayon::current_num_threads(),
        };
        let left = self.limit.saturating_sub(held);
        Shape {
            items,
            rows,
            lanes,
            row_bytes,
            value_bytes: job.source.stream().item_bytes.min(row_bytes),
            apart,
            sweeps,
            skips_losers: job.kernels.skips_losers(rows, lanes),
            has_atomics: job.kernels.share(&mut [], lanes).is_some(),
            budget: left.saturating_sub(threads * BUFFER_BYTES).max(left / 2),
            threads,
            caches: if work < GRAIN {
                Caches::TYPICAL
            } else {
                Caches::get()
            },
        }
    }

    fn run<A: Copy + Send + Sync>(
        &mut self,
        job: Job<A>,
        target: Target<A>,
        held: usize,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let apart = matches!(target, Target::Apart(_));
        let sweeps = !matches!(target, Target::InPlace { start: None, .. });
        let shape = self.shape(&job, apart, sweeps, held);
        let plan = plan::choose(shape, &job.window, self.options.strategy);
        let plan: Plan = plan.ok_or(Error::ScratchLimit {
            needed: 8 * padded(shape.row_bytes),
        })?;
        self.report = Report {
            strategy: plan.strategy,
            threads: plan.threads,
            scratch_bytes: self.report.scratch_bytes.max(held + plan.bytes),
            passes: self.report.passes + 1,
        };
        strategy::run(job, &plan, target, scratch.room(plan.bytes, shape.budget)?).map_err(|_| {
            self.index
                .check(self.bins)
                .expect_err("a stray is a bad index")
        })
    }
}

/// Finishes whole rows of cells, given what each received, into rows of the output.
type Finish<'a, A> = dyn Fn(&[A], Option<&[u64]>, &mut [u8]) + Sync + 'a;

/// Sets the rows that will receive something to `start`.
fn restart<A: Copy>(census: &Census, cells: &mut [A], lanes: usize, start: A) {
    let mut received = [0; 256];
    for (nth, cells) in cells.chunks_mut(256 * lanes).enumerate() {
        census.read(256 * nth, &mut received[..cells.len() / lanes]);
        let rows = cells.chunks_exact_mut(lanes).zip(received);
        rows.filter(|row| row.1 > 0)
            .for_each(|row| row.0.fill(start));
    }
}
