//! One scatter, as a sequence of launches. None of them depends on what an earlier one found, so the
//! host never has to wait.

use super::array::part_bytes;
use super::budget::Budget;
use super::cell_kernels::CellKernels;
use super::method::{Layout, Method, Tally};
use super::pace::Update;
use super::planner::Planner;
use super::queue::{PER_GROUP, Queue, Waiting};
use super::request::Request;
use super::split::{OutputPiece, output_pieces};
use super::sweep::{Kind, Sweep};
use super::tuning::Tuning;
use super::workspace::{Scratch, Workspace};
use crate::{Error, Initial, Report};
use omnatomic_kernels::scatter::{self as kernels, Bits, Clear, Cutting, Finish, Scan, Window};
use omnatomic_launch::{Binding, Kernel};

/// Each invocation of a scan may end in atomics on one address, so there are few.
const PER_SCAN_GROUP: usize = 16 * PER_GROUP;

/// What the host knows of a call before it has run.
#[derive(Default)]
pub(super) struct Enqueued {
    kind: Kind,
    threads: usize,
    scratch_bytes: usize,
    passes: usize,
}

impl Enqueued {
    pub(super) fn report(&self, surveyed: u32) -> Report {
        Report {
            strategy: self.kind.strategy(surveyed),
            threads: self.threads,
            scratch_bytes: self.scratch_bytes,
            passes: self.passes,
        }
    }
}

pub(super) fn enqueue(
    queue: Queue<'_>,
    workspace: &mut Workspace,
    tuning: Tuning,
    request: &Request<'_>,
) -> Result<Enqueued, Error> {
    let (method, options, output) = (
        &Method::of(request, queue)?,
        request.options,
        &request.output,
    );
    if options.width == 0 {
        return Ok(Enqueued::default());
    }
    let planner = Planner {
        forced: options.strategy,
        tuning,
        retries: method.cells.update == Update::Loop,
    };
    let limit = options.scratch_for(output.len * output.element_bytes());
    let budget = workspace.budget(limit, |limit| {
        Budget::new(method, request, limit, part_bytes(queue.stream.device()))
    })?;
    let scratch = workspace.reserve(queue.stream, limit, budget)?;
    // Whatever the device may lack is asked for here, before anything is written.
    let steps = Steps {
        queue,
        request,
        method,
        scratch,
        accumulate: Sweep::of_values(queue, request, method, planner, budget.window_len)?,
        tally: match method.tally {
            Tally::Nothing => None,
            Tally::Counts => Some(Sweep::of_counts(queue, request, planner)?),
            Tally::Winners => Some(Sweep::of_winners(queue, request, method)?),
        },
        finisher: method
            .finisher
            .map(|entry| queue.kernel(entry))
            .transpose()?,
    };
    let mut enqueued = Enqueued {
        kind: steps.accumulate.kind(),
        scratch_bytes: budget.cells_bytes + budget.tally_bytes,
        ..Enqueued::default()
    };

    if let Layout::Scanned(_) = method.layout {
        steps.scan_exponents()?;
    }
    if planner.surveys(request.values.len) {
        steps.survey(planner)?;
    }
    if request.bins == 0 {
        // There is nothing to make, but every index is bad.
        let (window, cutting) = (Window::default(), Cutting::default());
        Sweep::of_counts(queue, request, planner)?.enqueue(
            window,
            cutting,
            scratch.tally,
            scratch.header,
        )?;
    }
    for piece in output_pieces(
        output.len,
        options.width,
        output.part_len,
        budget.window_len,
    ) {
        match &steps.finisher {
            None => steps.sum_in_place(piece, &mut enqueued)?,
            Some(finisher) => steps.make_in_scratch(piece, finisher, &mut enqueued)?,
        }
    }
    Ok(enqueued)
}

struct Steps<'a> {
    queue: Queue<'a>,
    request: &'a Request<'a>,
    method: &'a Method,
    scratch: Scratch<'a>,
    accumulate: Sweep<'a>,
    tally: Option<Sweep<'a>>,
    finisher: Option<Kernel>,
}

impl Steps<'_> {
    /// Leaves in the header the range of exponents from which an exact sum takes its limbs.
    fn scan_exponents(&self) -> Result<(), Error> {
        let (queue, request, header) = (self.queue, self.request, self.scratch.header);
        let kernel = queue.kernel(kernels::scan_exponents())?;
        queue.stream.fill(header, 0)?;
        let own = (request.options.initial == Initial::Include).then_some(&request.output);
        for array in std::iter::once(&request.values).chain(own) {
            for (nth, &part) in array.parts.iter().enumerate() {
                let len = array.len_of(nth);
                let scan = Scan {
                    encoding: array.encoding,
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
    fn survey(&self, planner: Planner) -> Result<(), Error> {
        let (queue, index) = (self.queue, &self.request.index);
        let middle = (index.parts.len() - 1) / 2;
        let survey = planner.survey(self.request.index_rule(), index.len_of(middle));
        let buffers = [index.parts[middle], self.scratch.header, queue.record];
        queue.launch(
            &queue.kernel(kernels::choose_strategy())?,
            1,
            &survey,
            &buffers,
        )?;
        Ok(())
    }

    fn sum_in_place(&self, piece: OutputPiece, enqueued: &mut Enqueued) -> Result<(), Error> {
        let cells = self.request.output.parts[piece.part];
        if self.request.options.initial == Initial::Ignore {
            self.clear(cells, self.method.cells)?;
        }
        let header = self.scratch.header;
        enqueued.threads =
            self.accumulate
                .enqueue(piece.window, Cutting::default(), cells, header)?;
        enqueued.passes += 1;
        Ok(())
    }

    fn make_in_scratch(
        &self,
        piece: OutputPiece,
        finisher: &Kernel,
        enqueued: &mut Enqueued,
    ) -> Result<(), Error> {
        let (queue, method, window) = (self.queue, self.method, piece.window);
        let Scratch {
            header,
            cells,
            tally,
        } = self.scratch;
        let mut finish = self.finish(piece);
        let output = self.request.output.parts[piece.part];
        // The host cannot know the limbs of an exact sum, so it enqueues rounds enough for the most.
        // Those that are not needed end at once.
        let rounds = window
            .len
            .div_ceil(finish.cutting.room / method.layout.most().lanes);
        for round in 0..rounds {
            finish.cutting.round = round;
            let groups = (window.len as usize).div_ceil(PER_GROUP);
            match method.layout {
                Layout::Fixed(_) => self.clear(cells, method.cells)?,
                Layout::Scanned(_) => {
                    let kernel = queue.kernel(kernels::clear_limbs())?;
                    queue.launch(&kernel, groups, &finish, &[cells, header])?;
                }
            }
            enqueued.threads = self
                .accumulate
                .enqueue(window, finish.cutting, cells, header)?;
            if round == 0 {
                self.tally(window)?;
            }
            let results = if method.tally == Tally::Winners {
                tally
            } else {
                cells
            };
            queue.launch(
                finisher,
                groups,
                &finish,
                &[results, tally, output, queue.record, header],
            )?;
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
        let (method, options, value) = (
            self.method,
            self.request.options,
            self.request.output.encoding,
        );
        Finish {
            value,
            width: options.width as u32,
            window: piece.window,
            first_output: piece.offset as u32,
            counted: (method.tally == Tally::Counts).into(),
            include: (options.initial == Initial::Include).into(),
            keep: method.if_empty.is_none().into(),
            empty: self.request.element(method.if_empty.unwrap_or(0)),
            only_if_valid: (self.queue.waiting == Waiting::Allowed).into(),
            reduction: method.arithmetic,
            keying: method.keying,
            cutting: Cutting {
                bits: method.layout.most().bits,
                room: (self.scratch.cells.bytes() / method.cells.cell_bytes) as u32,
                round: 0,
            },
        }
    }

    /// Gives all of `buffer` the value with which those cells start.
    fn clear(&self, buffer: Binding<'_>, cells: CellKernels) -> Result<(), Error> {
        let (queue, start) = (self.queue, Bits::wide(cells.start));
        if cells.cell_bytes == 4 || start.high == start.low {
            return Ok(queue.stream.fill(buffer, start.low)?);
        }
        let words = buffer.bytes() / 4;
        let clear = Clear {
            words: words as u32,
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
