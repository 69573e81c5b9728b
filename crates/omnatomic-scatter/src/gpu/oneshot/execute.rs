//! One scatter, as a sequence of launches. None of them depends on what an earlier one found, so the
//! host never has to wait.

use super::cell_kernels::CellKernels;
use super::method::{Method, Tally};
use super::pace::Update;
use super::planner::Planner;
use super::request::Request;
use super::split::{OutputPiece, output_pieces};
use super::sweep::{Kind, Sweep};
use super::tuning::Tuning;
use crate::gpu::budget::Budget;
use crate::gpu::queue::{PER_GROUP, Queue};
use crate::gpu::workspace::Scratch;
use crate::{Error, Initial, Report};
use omnatomic_launch::{Binding, Kernel};
use omnatomic_scatter_kernels::{
    self as kernels, Bits, Clear, Cutting, Finish, Limbs, Scan, Window,
};

/// Each invocation of a scan may end in atomics on one address, so there are few.
const PER_SCAN_GROUP: usize = 16 * PER_GROUP;

/// What the host knows of a call before it has run.
#[derive(Default)]
pub(crate) struct Enqueued {
    kind: Kind,
    threads: usize,
    scratch_bytes: usize,
    passes: usize,
}

impl Enqueued {
    pub(crate) fn report(&self, surveyed: u32) -> Report {
        Report {
            strategy: self.kind.strategy(surveyed),
            threads: self.threads,
            scratch_bytes: self.scratch_bytes,
            passes: self.passes,
        }
    }
}

/// What a finishing kernel does with the results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It puts on record any that does not fit the output.
    Check,
    Write,
}

/// One result, for which the device has all that it needs.
pub(crate) struct Steps<'a> {
    queue: Queue<'a>,
    request: &'a Request<'a>,
    method: &'a Method,
    planner: Planner,
    scratch: Scratch<'a>,
    budget: Budget,
    /// The passes over the values that fill a window's cells.
    sweeps: Vec<Sweep<'a>>,
    tally: Option<Sweep<'a>>,
    finisher: Kernel,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(
        queue: Queue<'a>,
        tuning: Tuning,
        request: &'a Request<'a>,
        method: &'a Method,
        scratch: Scratch<'a>,
        budget: Budget,
    ) -> Result<Self, Error> {
        let planner = Planner {
            forced: request.options.strategy,
            tuning,
            retries: method
                .cells
                .is_some_and(|cells| cells.update == Update::Loop),
        };
        let sweep = |cells| match method.tally {
            Tally::Ends => Sweep::of_winners(queue, request),
            Tally::Nothing | Tally::Counts | Tally::Winners => {
                Sweep::of_values(queue, request, method, cells, planner, budget)
            }
        };
        let by_bin = |cells| Sweep::of_index(queue, request, cells, planner);
        let sweeps = method.scales.into_iter().chain(method.cells).map(sweep);
        Ok(Self {
            queue,
            request,
            method,
            planner,
            scratch: scratch.within(budget)?,
            budget,
            sweeps: sweeps.collect::<Result<_, _>>()?,
            tally: match method.tally {
                Tally::Nothing => None,
                Tally::Counts => Some(by_bin(CellKernels::COUNT)?),
                Tally::Ends => Some(by_bin(CellKernels::GREATEST_U32)?),
                Tally::Winners => Some(Sweep::of_winners(queue, request)?),
            },
            finisher: queue.kernel(method.finisher)?,
        })
    }

    pub(crate) fn may_overflow(&self) -> bool {
        self.request.may_overflow()
    }

    pub(crate) fn has_one_window(&self) -> bool {
        self.request.output.len <= self.budget.window_len
    }

    /// The first window's first pass reads the whole index, so a bad one is on record before any is written.
    pub(crate) fn enqueue(&self, stages: &[Stage]) -> Result<Enqueued, Error> {
        let request = self.request;
        let output = &request.output;
        // The pass that follows the strategy.
        let last = self
            .sweeps
            .last()
            .filter(|_| self.method.tally != Tally::Ends);
        let last = last.or(self.tally.as_ref());
        let mut enqueued = Enqueued {
            kind: last.map(Sweep::kind).unwrap_or_default(),
            scratch_bytes: self.budget.bytes(),
            ..Enqueued::default()
        };
        if self.planner.surveys(request.values.len) {
            self.survey()?;
        }
        if output.len == 0 {
            // There is nothing to make, but the index may be bad.
            let Scratch { header, tally, .. } = self.scratch;
            let sweep = Sweep::of_index(self.queue, request, CellKernels::COUNT, self.planner)?;
            sweep.enqueue(Window::default(), Cutting::default(), tally, header)?;
            return Ok(enqueued);
        }
        if self.method.limbs.is_some() {
            self.scan_exponents()?;
        }
        let width = request.options.width;
        for piece in output_pieces(output.len, width, output.part_len, self.budget.window_len) {
            self.make(piece, stages, &mut enqueued)?;
        }
        Ok(enqueued)
    }

    /// Leaves in the header the range of exponents from which an exact sum takes its limbs.
    fn scan_exponents(&self) -> Result<(), Error> {
        let queue = self.queue;
        let request = self.request;
        let header = self.scratch.header;
        let kernel = queue.kernel(kernels::scan_exponents())?;
        queue.stream.fill(header, 0)?;
        let own = (request.options.initial == Initial::Include).then_some(&request.output);
        for array in std::iter::once(&request.values).chain(own) {
            for (nth, &part) in array.parts.iter().enumerate() {
                let len = array.len_of(nth);
                let scan = Scan {
                    encoding: array.encoding,
                    wide: request.wide.encoding(),
                    len: len as u32,
                };
                queue.launch(
                    &kernel,
                    len.div_ceil(PER_SCAN_GROUP),
                    &scan,
                    &[part, header],
                )?;
            }
        }
        Ok(())
    }

    /// Leaves in the header the strategy that suits the middle part of the index.
    fn survey(&self) -> Result<(), Error> {
        let queue = self.queue;
        let index = &self.request.index;
        let middle = (index.parts.len() - 1) / 2;
        let survey = self
            .planner
            .survey(self.request.index_rule(), index.len_of(middle));
        let buffers = [index.parts[middle], self.scratch.header, queue.record];
        queue.launch(
            &queue.kernel(kernels::choose_strategy())?,
            1,
            &survey,
            &buffers,
        )?;
        Ok(())
    }

    fn make(
        &self,
        piece: OutputPiece,
        stages: &[Stage],
        enqueued: &mut Enqueued,
    ) -> Result<(), Error> {
        let queue = self.queue;
        let window = piece.window;
        let Scratch {
            header,
            cells,
            tally,
        } = self.scratch;
        let mut finish = self.finish(piece);
        let output = self.request.output.parts[piece.part];
        let groups = (window.len as usize).div_ceil(PER_GROUP);
        // The host cannot know the limbs of an exact sum, so it enqueues rounds enough for the most.
        // Those that are not needed end at once.
        let rounds = |most: Limbs| window.len.div_ceil(finish.cutting.room / most.lanes);
        for round in 0..self.method.limbs.map_or(1, rounds) {
            finish.cutting.round = round;
            if self.method.limbs.is_some() {
                let kernel = queue.kernel(kernels::clear_limbs())?;
                queue.launch(&kernel, groups, &finish, &[cells, header])?;
            } else if let Some(kernels) = self.method.cells {
                self.clear(cells, kernels)?;
            }
            // Ends come before the pass that reads them, and winners after the pass that they read.
            let has_winners = self.method.tally == Tally::Winners;
            if round == 0 && !has_winners {
                self.tally(window)?;
            }
            let context = if self.method.tally == Tally::Ends {
                tally
            } else {
                header
            };
            for sweep in &self.sweeps {
                enqueued.threads = sweep.enqueue(window, finish.cutting, cells, context)?;
            }
            if has_winners {
                self.tally(window)?;
            }
            let results = if has_winners { tally } else { cells };
            for &stage in stages {
                finish.only_checks = (stage == Stage::Check).into();
                let buffers = [results, tally, output, queue.record, header];
                queue.launch(&self.finisher, groups, &finish, &buffers)?;
            }
            enqueued.passes += 1;
        }
        Ok(())
    }

    fn tally(&self, window: Window) -> Result<(), Error> {
        let Some(sweep) = &self.tally else {
            return Ok(());
        };
        let Scratch {
            header,
            cells,
            tally,
        } = self.scratch;
        self.clear(tally, CellKernels::COUNT)?;
        if self.method.tally == Tally::Winners {
            sweep.enqueue(window, Cutting::default(), tally, cells)?;
        } else {
            let bins = Window {
                first_column: 0,
                len: window.bins,
                ..window
            };
            sweep.enqueue(bins, Cutting::default(), tally, header)?;
        }
        Ok(())
    }

    fn finish(&self, piece: OutputPiece) -> Finish {
        let method = self.method;
        let options = self.request.options;
        Finish {
            value: self.request.values.encoding,
            output: self.request.output.encoding,
            width: options.width as u32,
            window: piece.window,
            first_output: piece.offset as u32,
            counted: matches!(method.tally, Tally::Counts | Tally::Ends).into(),
            include: (options.initial == Initial::Include).into(),
            keep: self.request.if_empty.is_none().into(),
            empty: self.request.element(self.request.if_empty.unwrap_or(0)),
            only_checks: 0,
            cell_words: method.cell_bytes() as u32 / 4,
            reduction: method.arithmetic,
            keying: self.request.keying(),
            cutting: Cutting {
                bits: method.most_limbs().bits,
                room: (self.scratch.cells.bytes() / size_of::<u64>()) as u32,
                round: 0,
            },
        }
    }

    /// Gives all of `buffer` the value with which those cells start.
    fn clear(&self, buffer: Binding<'_>, cells: CellKernels) -> Result<(), Error> {
        let queue = self.queue;
        let start = Bits::wide(cells.start);
        if cells.cell_bytes == 4 || start.high == start.low {
            return Ok(queue.stream.fill(buffer, start.low)?);
        }
        let words = buffer.bytes() / 4;
        let clear = Clear {
            words: words as u32,
            // The `f32`s of vectors come first, and their -0 is the upper word of an `f64`'s.
            leading: if cells.columns == 1 {
                0
            } else {
                words as u32 / 3
            },
            even: start.low,
            odd: start.high,
        };
        queue.launch(
            &queue.kernel(kernels::clear())?,
            words.div_ceil(PER_GROUP),
            &clear,
            &[buffer],
        )?;
        Ok(())
    }
}
