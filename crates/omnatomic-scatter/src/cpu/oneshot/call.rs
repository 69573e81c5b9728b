//! Runs the jobs of one call: for each window, what its bins receive, and then the scatter.

use super::budget::{Budget, too_small};
use super::choice::{self, Choice};
use super::job::Job;
use super::received::{self, ROWS_AT_ONCE, Received, Record};
use super::shape::Storage;
use super::source::{Constant, Encoded, Source, Values};
use super::table::{Destination, Output};
use super::window::Window;
use crate::array::Indices;
use crate::cpu::cells::{Patch, finish};
use crate::cpu::kernel::{Kernels, NewKeeper};
use crate::error::BadIndex;
use crate::reduce::{Add, Cell, End, EndPosition, Filled, Greatest, Needs, NumberCount, Recipe};
use crate::runtime::filler::Filler;
use crate::runtime::scratch::{Room, Scratch};
use crate::value::Word;
use crate::{Error, Initial, Options, Report};
use bytemuck::cast_slice_mut;

/// The memory that a [`Scatter`](crate::Scatter) keeps.
#[derive(Default)]
pub(crate) struct Memory {
    tables: Scratch,
    received: Scratch,
}

/// Rows of cells that are complete, and where their results go.
pub(super) struct Complete<'a, A, O> {
    pub(super) first_bin: usize,
    pub(super) cells: &'a [A],
    pub(super) received: Option<&'a [u64]>,
    pub(super) out: Patch<'a, O>,
}

/// A reduction whose cells are the output's own elements.
pub(super) struct InPlace<'a, A> {
    pub(super) source: &'a dyn Source<A>,
    pub(super) kernels: &'a dyn Kernels<A>,
    pub(super) keeper: Option<NewKeeper<A>>,
    /// What each bin starts from, unless the options keep its contents. Combining it with a value
    /// that began from it must change nothing.
    pub(super) start: Filler<A>,
    /// Writes the fill.
    pub(super) fill: &'a dyn Fn(&mut [A]),
}

/// One call in progress. Nothing is written until the index is known to be good, or else it is undone.
pub(super) struct Call<'a> {
    pub(super) budget: Budget<'a>,
    pub(super) initial: Initial,
    pub(super) fill: Option<Filled>,
    /// The scratch that the caller holds throughout.
    reserved: usize,
    report: Report,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        index: &'a dyn Indices,
        bins: usize,
        options: &Options,
        output_bytes: usize,
    ) -> Self {
        Self {
            budget: Budget {
                index,
                bins,
                limit: options.scratch_for(output_bytes),
                forced: options.strategy,
            },
            initial: options.initial,
            fill: None,
            reserved: 0,
            report: Report {
                passes: 0,
                ..Report::DIRECT
            },
        }
    }

    /// Takes `bytes` out of the limit.
    pub(super) fn reserve(&mut self, bytes: usize) {
        self.budget.limit -= bytes;
        self.reserved += bytes;
    }

    /// Accumulates in the output itself.
    pub(super) fn in_place<A: Copy + Send + Sync>(
        mut self,
        memory: &mut Memory,
        work: InPlace<A>,
        out: &mut [A],
    ) -> Result<Report, Error> {
        let Budget { index, bins, .. } = self.budget;
        let lanes = work.source.lanes();
        let record = match self.initial {
            Initial::Exclude => Record::Presence,
            Initial::Ignore | Initial::Include => Record::Nothing,
        };
        let start = (self.initial == Initial::Ignore).then_some(work.start);
        let storage = Storage::in_place(start.is_some());
        for window in self.budget.windows(self.budget.rows_with(record))? {
            let cells = &mut out[window.first_bin * lanes..][..window.rows * lanes];
            let job = Job {
                window,
                source: work.source,
                kernels: work.kernels,
                keeper: work.keeper,
            };
            let received =
                self.received(record, window, &mut memory.received, &mut memory.tables)?;
            let (choice, room) = self.prepare(&job, storage, record, &mut memory.tables)?;

            // The loops check each index as they write. Take the cheaper guard against a bad one.
            let is_safe =
                window.partial || received.is_none() && choice.method.checks_first(index.len());
            let backup = match is_safe {
                true => None,
                false => self.backup(cells),
            };
            if !is_safe && backup.is_none() {
                index.check(bins)?;
            }

            if let Some(received) = received {
                (work.fill)(cells);
                received.restart(cells, lanes, work.start.value);
            }
            let destination = Destination::InPlace { cells, start };
            if let Err(BadIndex) = choice.method.run(job, choice.threads, destination, room) {
                if let Some(backup) = backup {
                    cells.copy_from_slice(&backup);
                }
                return Err(index.explain(bins));
            }
        }
        Ok(self.report)
    }

    /// A copy of `cells`, if that costs less than reading the index once more, and fits the limit.
    fn backup<A: Copy>(&mut self, cells: &[A]) -> Option<Vec<A>> {
        let bytes = size_of_val(cells);
        let scratch_bytes = self.report.scratch_bytes + bytes;
        if bytes > self.budget.index.len() / 2 || scratch_bytes > self.budget.limit / 2 {
            return None;
        }
        let mut backup = Vec::new();
        backup.try_reserve_exact(cells.len()).ok()?;
        backup.extend_from_slice(cells);
        self.report.scratch_bytes = scratch_bytes;
        Some(backup)
    }

    /// Accumulates a recipe's cells in scratch, and finishes them into the output.
    pub(super) fn in_scratch<R: Recipe>(
        self,
        memory: &mut Memory,
        recipe: R,
        values: Values,
        out: &mut [u8],
    ) -> Result<Report, Error> {
        let initial = self.initial;
        self.in_scratch_with(memory, recipe, values, out, |rows| {
            finish(recipe, initial, rows.cells, rows.received, rows.out)
        })
    }

    /// Like [`in_scratch`](Self::in_scratch), with the caller's own way to finish.
    pub(super) fn in_scratch_with<R: Recipe>(
        mut self,
        memory: &mut Memory,
        recipe: R,
        values: Values,
        out: &mut [u8],
        finish: impl Fn(Complete<Cell<R>, R::Out>) + Sync,
    ) -> Result<Report, Error> {
        let width = values.rows.width();
        let needs = recipe.needs(self.initial);
        let fill = self.fill;
        for columns in self
            .budget
            .columns(width, recipe.lanes() * size_of::<Cell<R>>())
        {
            let source = Encoded {
                recipe,
                values: Values {
                    rows: values.rows.columns(columns.clone()),
                    ..values
                },
            };
            let finish =
                |first_bin, cells: &[Cell<R>], received: Option<&[u64]>, rows: &mut [u8]| {
                    if let Some(fill) = fill.filter(|_| columns.start == 0) {
                        fill.write(rows);
                    }
                    let out = Patch {
                        rows,
                        width,
                        columns: columns.clone(),
                    }
                    .cast();
                    finish(Complete {
                        first_bin,
                        cells,
                        received,
                        out,
                    });
                };
            self.each_window(memory, &source, &R::Op::default(), needs, &finish, out)?;
        }
        Ok(self.report)
    }

    /// Finds each bin's first or last item.
    pub(super) fn find_ends(
        self,
        memory: &mut Memory,
        end: End,
        out: &mut [u8],
    ) -> Result<Report, Error> {
        let (recipe, initial) = (EndPosition::<u8>::new(end), self.initial);
        let position = |cell, old| recipe.finish(&[cell], 1, initial, old);
        self.by_bin(memory, &end, &Greatest::default(), position, out)
    }

    pub(super) fn count_items(self, memory: &mut Memory, out: &mut [u8]) -> Result<Report, Error> {
        let initial = self.initial;
        let total =
            |count, old| NumberCount::<f64>::default().finish(&[count], count, initial, old);
        self.by_bin(memory, &Constant(1), &Add::default(), total, out)
    }

    /// Makes a result for which no value is read, so that one cell serves all of a bin's columns.
    fn by_bin(
        mut self,
        memory: &mut Memory,
        source: &dyn Source<u64>,
        kernels: &dyn Kernels<u64>,
        result: impl Fn(u64, i64) -> i64 + Sync,
        out: &mut [u8],
    ) -> Result<Report, Error> {
        let fill = self.fill;
        let width = out.len() / size_of::<i64>() / self.budget.bins;
        let finish = |_, cells: &[u64], _: Option<&[u64]>, rows: &mut [u8]| {
            if let Some(fill) = fill {
                fill.write(rows);
            }
            for (row, &cell) in cast_slice_mut(rows).chunks_exact_mut(width).zip(cells) {
                for out in row {
                    *out = result(cell, *out);
                }
            }
        };
        self.each_window(memory, source, kernels, Needs::Nothing, &finish, out)?;
        Ok(self.report)
    }

    fn each_window<A: Copy + Send + Sync>(
        &mut self,
        memory: &mut Memory,
        source: &dyn Source<A>,
        kernels: &dyn Kernels<A>,
        needs: Needs,
        finish: &Finish<A>,
        out: &mut [u8],
    ) -> Result<(), Error> {
        let (budget, lanes) = (self.budget, source.lanes());
        let (record, row_bytes) = (
            Record::of(needs, budget.index.len()),
            out.len() / budget.bins.max(1),
        );
        let job = |window| Job {
            window,
            source,
            kernels,
            keeper: None,
        };
        let largest = budget.window(0..budget.rows_with(record));
        for window in budget.windows(budget.rows_in_scratch(&job(largest), record)?)? {
            let received =
                self.received(record, window, &mut memory.received, &mut memory.tables)?;
            let close = &|first_row, cells: &[A], out: &mut [u8]| {
                let Some(received) = &received else {
                    return finish(window.first_bin + first_row, cells, None, out);
                };
                let mut counts = [0; ROWS_AT_ONCE];
                let parts = cells
                    .chunks(ROWS_AT_ONCE * lanes)
                    .zip(out.chunks_mut(ROWS_AT_ONCE * row_bytes));
                for (row, (cells, out)) in (first_row..).step_by(ROWS_AT_ONCE).zip(parts) {
                    let counts = &mut counts[..cells.len() / lanes];
                    received.read(row, counts);
                    finish(window.first_bin + row, cells, Some(counts), out);
                }
            };
            let bytes = &mut out[window.first_bin * row_bytes..][..window.rows * row_bytes];
            let output = Output {
                first_row: 0,
                bytes,
                row_bytes,
                close,
            };
            self.run(
                job(window),
                Destination::Scratch(output),
                record,
                &mut memory.tables,
            )?;
        }
        Ok(())
    }

    /// Finds what each bin of a window receives, and keeps that in `own`.
    fn received<'m>(
        &mut self,
        record: Record,
        window: Window,
        own: &'m mut Scratch,
        tables: &mut Scratch,
    ) -> Result<Option<Received<'m>>, Error> {
        let bytes = record.bytes(window.rows);
        if bytes > self.budget.limit {
            return Err(too_small(bytes));
        }
        let mut room = own.room(bytes, bytes)?;
        Ok(Some(match record {
            Record::Nothing => return Ok(None),
            Record::Presence => {
                let bits = room.zeroed(window.rows.div_ceil(32));
                received::mark(window, bits);
                Received::Presence(bits)
            }
            Record::Counts => {
                Received::Counts(self.count(window, room.zeroed(window.rows), record, tables)?)
            }
            Record::LongCounts => Received::LongCounts(self.count(
                window,
                room.zeroed(window.rows),
                record,
                tables,
            )?),
        }))
    }

    fn count<'m, N: Word>(
        &mut self,
        window: Window,
        cells: &'m mut [N],
        record: Record,
        scratch: &mut Scratch,
    ) -> Result<&'m [N], Error> {
        let job = Job {
            window,
            source: &Constant(N::ONE),
            kernels: &Add::<N>::default(),
            keeper: None,
        };
        self.run(
            job,
            Destination::InPlace { cells, start: None },
            record,
            scratch,
        )?;
        // It made no piece of the output.
        self.report.passes -= 1;
        Ok(cells)
    }

    fn run<A: Copy + Send + Sync>(
        &mut self,
        job: Job<A>,
        destination: Destination<A>,
        record: Record,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let (choice, room) = self.prepare(&job, destination.storage(), record, scratch)?;
        let done = choice.method.run(job, choice.threads, destination, room);
        done.map_err(|BadIndex| self.budget.index.explain(self.budget.bins))
    }

    /// Chooses a strategy, and finds its scratch.
    fn prepare<'m, A: Copy>(
        &mut self,
        job: &Job<A>,
        storage: Storage,
        record: Record,
        scratch: &'m mut Scratch,
    ) -> Result<(Choice, Room<'m>), Error> {
        let (budget, held) = (self.budget, record.bytes(job.window.rows));
        let shape = budget.shape(job, storage, held);
        let choice = choice::choose(shape, &job.window, budget.forced)
            .ok_or_else(|| too_small(shape.row_bytes))?;
        self.report = Report {
            strategy: choice.strategy,
            threads: choice.threads,
            scratch_bytes: self
                .report
                .scratch_bytes
                .max(self.reserved + held + choice.bytes),
            passes: self.report.passes + 1,
        };
        let room = scratch.room(choice.bytes, shape.budget)?;
        Ok((choice, room))
    }
}

/// [`Complete`]'s fields, with the output as bytes, so that windows are compiled once for each cell.
type Finish<'a, A> = dyn Fn(usize, &[A], Option<&[u64]>, &mut [u8]) + Sync + 'a;
