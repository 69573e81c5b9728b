//! One scatter, as a sequence of launches.

use super::array::{DeviceArray, View, part_bytes};
use super::method::{Accumulator, Gather, Method, Tally};
use super::scratch::Scratch;
use super::split::{self, Target};
use super::stage::{Stage, launch};
use crate::{Error, Index, Initial, Options, Report, Strategy, Value};
use omnatomic_kernels::scatter::{self as kernels, Finish, Window};

/// Kernels count in 32 bits, and keep the top number for "none".
const MAX_ROWS: usize = u32::MAX as usize - 1;
const MAX_WIDTH: usize = 1 << 30;

pub(super) struct Job<'a> {
    pub(super) scratch: &'a mut Scratch,
    pub(super) index: View<'a>,
    pub(super) values: View<'a>,
    pub(super) output: View<'a>,
    pub(super) options: &'a Options,
    pub(super) bins: usize,
    index_at: Box<dyn Fn(usize) -> Result<i128, Error> + 'a>,
}

impl<'a> Job<'a> {
    pub(super) fn new<I: Index, T: Value, O: Value>(
        scratch: &'a mut Scratch,
        index: &'a DeviceArray<I>,
        values: &'a DeviceArray<T>,
        output: &'a DeviceArray<O>,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let job = Self {
            scratch,
            index: View::of_indices(index),
            values: View::of_values(values),
            output: View::of_values(output),
            options,
            bins: options.bins(index.len(), values.len(), output.len())?,
            index_at: Box::new(|position| Ok(index.get(position)?.value())),
        };
        job.check().map(|()| job)
    }

    fn check(&self) -> Result<(), Error> {
        match self.options.strategy {
            Some(strategy) if !Strategy::GPU.contains(&strategy) => Err(Error::Strategy(strategy)),
            _ if self.options.ignored.is_some() || self.options.fill.is_some() => Err(
                Error::Unsupported("an ignored index and a fill work only on the CPU"),
            ),
            _ if self.index.len.max(self.bins) > MAX_ROWS || self.options.width > MAX_WIDTH => Err(
                Error::Unsupported("a GPU takes at most 2^32 - 2 items and bins, and 2^30 columns"),
            ),
            _ if self.bins == 0 && self.index.len > 0 && self.options.width > 0 => {
                Err(self.bad_index(0)?)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn bad_index(&self, position: usize) -> Result<Error, Error> {
        Ok(Error::IndexOutOfRange {
            position,
            value: (self.index_at)(position)?,
            bins: self.bins,
        })
    }

    pub(super) fn reduce(&mut self, method: &Method) -> Result<Report, Error> {
        let Some((finisher, reduction)) = method.finish else {
            return self.in_place(&method.gather);
        };
        let (kernel, gather, initial) = (
            self.scratch.kernel(finisher)?,
            &method.gather,
            self.options.initial,
        );
        self.by_windows(gather, &mut |job, target| {
            let finish = Finish {
                value: job.output.format,
                width: job.options.width as u32,
                window: target.window,
                first_output: target.offset as u32,
                counted: (gather.tally == Tally::Counts).into(),
                include: (initial == Initial::Include).into(),
                keep: (initial != Initial::Ignore).into(),
                reduction,
                ranking: gather.ranking,
                limbs: gather.limbs,
            };
            let Scratch { cells, tally, .. } = &*job.scratch;
            let cells = if gather.tally == Tally::Winners {
                tally
            } else {
                cells
            };
            launch(
                &kernel,
                target.window.len as usize,
                &finish,
                &[cells.bind(), tally.bind(), job.output.parts[target.part]],
            )
        })
    }

    /// Sums straight into the output, with no scratch.
    fn in_place(&self, gather: &Gather) -> Result<Report, Error> {
        let stage = self.stage(gather, self.options.width, &self.sample()?, true)?;
        let mut report = Report {
            strategy: stage.plan.strategy,
            threads: 0,
            scratch_bytes: 0,
            passes: 0,
        };
        for Target { part, window, .. } in self.targets(self.output.part_len) {
            let cells = self.output.parts[part];
            if self.options.initial == Initial::Ignore {
                self.clear(cells, window.len as usize, gather.accumulator)?;
            }
            report.threads = self.accumulate(&stage, window, &[cells], report.passes == 0)?;
            report.passes += 1;
        }
        Ok(report)
    }

    /// Fills the scratch for each window of the output in turn, and has `finish` read it.
    pub(super) fn by_windows(
        &mut self,
        gather: &Gather,
        finish: &mut dyn FnMut(&Self, Target) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        let (width, sample) = (self.options.width, self.sample()?);
        let capacity = self.reserve(gather)?;
        let stage = self.stage(gather, width, &sample, capacity.is_multiple_of(4))?;
        let tally = match gather.tally {
            Tally::Nothing => None,
            Tally::Counts => Some(self.stage(
                &Gather::new(Accumulator::COUNT, Tally::Nothing),
                1,
                &sample,
                false,
            )?),
            Tally::Winners => Some(Stage::plain(
                self.scratch.kernel(kernels::find_winners())?,
                stage.plan.untiled(),
                stage.pass,
            )),
        };
        let mut report = Report {
            strategy: stage.plan.strategy,
            threads: 0,
            scratch_bytes: self.scratch.bytes(),
            passes: 0,
        };
        for target in self.targets(capacity) {
            let (window, cells, tallies) = (
                target.window,
                self.scratch.cells.bind(),
                self.scratch.tally.bind(),
            );
            self.clear(
                cells,
                window.len as usize * gather.limbs.lanes as usize,
                gather.accumulator,
            )?;
            report.threads = self.accumulate(&stage, window, &[cells], report.passes == 0)?;
            if let Some(tally) = &tally {
                let (window, buffers) = match gather.tally {
                    Tally::Winners => (window, &[cells, tallies][..]),
                    _ => (
                        Window {
                            first_column: 0,
                            len: window.bins,
                            ..window
                        },
                        &[tallies][..],
                    ),
                };
                self.clear(tallies, window.len as usize, Accumulator::COUNT)?;
                self.accumulate(tally, window, buffers, false)?;
            }
            finish(self, target)?;
            report.passes += 1;
        }
        Ok(report)
    }

    fn targets(&self, capacity: usize) -> impl Iterator<Item = Target> + use<> {
        split::targets(
            self.output.len,
            self.options.width,
            self.output.part_len,
            capacity,
        )
    }

    /// Sizes the scratch for the largest window that the limits allow, and returns that size.
    fn reserve(&mut self, gather: &Gather) -> Result<usize, Error> {
        let limit = self
            .options
            .scratch_for(self.output.len * self.output.format.bits as usize / 8);
        let per_element = 4 * (gather.words() + usize::from(gather.tally != Tally::Nothing));
        if limit < per_element {
            return Err(Error::ScratchLimit {
                needed: per_element,
            });
        }
        let in_buffer = (part_bytes(&self.scratch.device) / (4 * gather.words())).max(1);
        let most = (limit / per_element)
            .min(in_buffer)
            .min(self.output.part_len)
            .min(self.output.len)
            .max(1);
        // Whole vectors where possible, unless that would split an output which fits.
        let capacity = if most > 4 && most < self.output.len {
            most / 4 * 4
        } else {
            most
        };
        let tally = match gather.tally {
            Tally::Nothing => 0,
            Tally::Counts => capacity.min(capacity.div_ceil(self.options.width) + 1),
            Tally::Winners => capacity,
        };
        self.scratch
            .reserve(capacity * gather.words(), tally, limit)?;
        Ok(capacity)
    }
}
