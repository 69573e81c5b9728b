//! The steps of a job: sampling, clearing, and one kernel's pass over the input.

use super::job::Job;
use super::method::{Accumulator, Gather};
use super::pace::{Pace, Update};
use super::plan::{self, Plan, Shape};
use super::split;
use crate::{Error, Strategy};
use omnatomic_kernels::scatter::{self as kernels, Clear, Pass, Survey, Window, tile_slots};
use omnatomic_launch::{Binding, Buffer, Kernel};
use std::cell::Cell;

/// Enough workgroups to fill the largest GPU. Each further one only adds a tile to flush.
const MAX_TILES: usize = 1024;

/// An accumulating kernel, chosen and compiled.
pub(super) struct Stage {
    kernel: Kernel,
    pub(super) plan: Plan,
    /// The values for each workgroup, and the most workgroups.
    per_group: usize,
    max_groups: usize,
    update: Update,
    /// All but the segment and the window.
    pub(super) pass: Pass,
}

impl Job<'_> {
    pub(super) fn sample(&self) -> Result<Vec<u32>, Error> {
        if self.values.len < plan::SMALL
            || !matches!(self.options.strategy, None | Some(Strategy::Tiles))
        {
            return Ok(Vec::new());
        }
        let (part, sample) = ((self.index.parts.len() - 1) / 2, &self.scratch.sample);
        let survey = Survey {
            format: self.index.format,
            len: self.index.len_of(part) as u32,
        };
        launch(
            &self.scratch.kernel(kernels::sample())?,
            sample.len(),
            &survey,
            &[self.index.parts[part], sample.bind()],
        )?;
        Ok(sample.to_vec()?)
    }

    pub(super) fn stage(
        &self,
        gather: &Gather,
        width: usize,
        sample: &[u32],
        whole_vectors: bool,
    ) -> Result<Stage, Error> {
        let (accumulator, limbs) = (gather.accumulator, gather.limbs);
        let shape = Shape {
            bins: self.bins,
            width,
            lanes: limbs.lanes as usize,
            touched: limbs.touched as usize,
            cell_bytes: 4 * accumulator.words,
            vectors: gather.vectors && whole_vectors && width.is_multiple_of(4),
        };
        let plan = plan::choose(
            self.options.strategy,
            sample,
            shape,
            self.scratch.device.info(),
        );
        let pass = Pass {
            index: self.index.format,
            value: self.values.format,
            width: width as u32,
            bins: self.bins as u32,
            ranking: gather.ranking,
            limbs,
            aggregate: plan.aggregate.into(),
            ..Pass::default()
        };
        let plain = |entry, plan| {
            Ok(Stage {
                update: accumulator.update,
                ..Stage::plain(self.scratch.kernel(entry)?, plan, pass)
            })
        };
        match plan.strategy {
            Strategy::Vector => plain(kernels::add_f32_vectors(), plan),
            Strategy::Tiles => match plain(accumulator.tiled, plan) {
                Ok(stage) => Ok(Stage {
                    per_group: 4 * tile_slots(shape.cell_bytes),
                    max_groups: MAX_TILES,
                    ..stage
                }),
                // Some devices have 64-bit atomics in buffers only.
                Err(Error::Device(omnatomic_launch::Error::Unsupported(_))) => {
                    plain(accumulator.direct, plan.untiled())
                }
                Err(error) => Err(error),
            },
            _ => plain(accumulator.direct, plan),
        }
    }

    pub(super) fn clear(
        &self,
        buffer: Binding<'_>,
        cells: usize,
        accumulator: Accumulator,
    ) -> Result<(), Error> {
        let (words, even) = (cells * accumulator.words, accumulator.start as u32);
        let odd = if accumulator.words == 2 {
            (accumulator.start >> 32) as u32
        } else {
            even
        };
        launch(
            &self.scratch.kernel(kernels::clear())?,
            words,
            &Clear {
                words: words as u32,
                even,
                odd,
            },
            &[buffer],
        )
    }

    /// Runs a stage over the whole input, and returns the invocations of its largest launch. Every
    /// pass sees every index, so only the first needs to `check` for a bad one.
    pub(super) fn accumulate(
        &self,
        stage: &Stage,
        window: Window,
        cells: &[Binding<'_>],
        check: bool,
    ) -> Result<usize, Error> {
        let (fault, mut threads): (&Buffer<u32>, _) = (&self.scratch.answer, 0);
        if check {
            fault.fill_words(0)?;
        }
        let unit = if stage.plan.strategy == Strategy::Vector {
            4
        } else {
            1
        };
        let window = Window {
            first_column: window.first_column / unit,
            len: window.len / unit,
            ..window
        };
        let pass = Pass {
            width: stage.pass.width / unit,
            window,
            ..stage.pass
        };
        // A count reads no values, so it is not bound by where their buffers end.
        let values = if stage.pass.width as usize == self.options.width {
            &self.values
        } else {
            &self.index
        };
        let updates = (unit * pass.limbs.touched) as usize;
        let pace = Cell::new(Pace::new(
            stage.update,
            updates,
            &self.scratch.device.info().target,
        ));
        for source in split::sources(
            self.index.len,
            pass.width as usize,
            self.index.part_len,
            values.part_len / unit as usize,
            || pace.get().values,
        ) {
            let groups = (source.segment.len as usize)
                .div_ceil(stage.per_group)
                .min(stage.max_groups)
                .min(stage.kernel.max_groups() as usize);
            threads = threads.max(groups * stage.kernel.entry().workgroup_size as usize);
            let buffers = [
                &[
                    self.index.parts[source.index_part],
                    values.parts[source.value_part],
                ],
                cells,
                &[fault.bind()],
            ]
            .concat();
            // SAFETY: as in `launch`.
            let time = unsafe {
                stage.kernel.launch(
                    groups as u32,
                    &Pass {
                        segment: source.segment,
                        ..pass
                    },
                    &buffers,
                )
            }?;
            pace.set(pace.get().after(source.segment.len as usize, time));
        }
        match if check { fault.to_vec()?[0] } else { 0 } {
            0 => Ok(threads),
            complement => Err(self.bad_index(!complement as usize)?),
        }
    }
}

impl Stage {
    pub(super) fn plain(kernel: Kernel, plan: Plan, pass: Pass) -> Self {
        Self {
            per_group: per_group(&kernel),
            max_groups: usize::MAX,
            update: Update::Instruction,
            kernel,
            plan,
            pass,
        }
    }
}

/// A few elements for each invocation spread the cost of starting it.
fn per_group(kernel: &Kernel) -> usize {
    4 * kernel.entry().workgroup_size as usize
}

/// Launches a scatter kernel over `len` elements.
pub(super) fn launch<P: Copy>(
    kernel: &Kernel,
    len: usize,
    params: &P,
    buffers: &[Binding<'_>],
) -> Result<(), Error> {
    let groups = len
        .div_ceil(per_group(kernel))
        .min(kernel.max_groups() as usize);
    // SAFETY: the scatter kernels' parameters and buffers hold only numbers, for which any bits are
    // valid, and the kernels check every subscript. What one writes is bound once: it is scratch, or
    // an output that is borrowed exclusively.
    unsafe { kernel.launch(groups as u32, params, buffers) }?;
    Ok(())
}
