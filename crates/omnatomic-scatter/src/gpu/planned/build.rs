//! The launches that make a plan's arrays, and check all that a run will trust.

use super::plan::{Slots, Sources, Weighting, Weights};
use crate::gpu::engine::Gpu;
use crate::gpu::operand::Operand;
use crate::gpu::queue::Queue;
use crate::gpu::record::{Findings, Record};
use crate::gpu::workspace::Workspace;
use crate::problem::Waiting;
use crate::problem::shapes::{bins_of_offsets, check_count, check_sources};
use crate::{Dtype, Error};
use omnatomic_launch::{Binding, Buffer, Stream};
use omnatomic_scatter_kernels::IndexRule;
use omnatomic_scatter_kernels::planned::{
    self as kernels, DIGIT_BITS, Digit, Level, Narrow, Permute, SCAN_RUN, SORT_RUN, Size,
};

/// Whether the bins keep their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbering {
    Kept,
    /// They may get others, so that there are no more bins than items.
    Free,
}

/// What it makes for a plan to keep is finished by the time that it is returned.
pub(super) struct Builder<'a> {
    stream: &'a Stream,
    workspace: &'a Workspace,
    record: Record,
}

impl<'a> Builder<'a> {
    pub(super) fn new(gpu: &'a Gpu) -> Result<Self, Error> {
        Ok(Self {
            stream: &gpu.stream,
            workspace: &gpu.workspace,
            record: Record::new(&gpu.stream, &gpu.workspace)?,
        })
    }

    pub(super) fn queue(&self) -> Queue<'_> {
        Queue {
            stream: self.stream,
            record: self.record.bind(),
            waiting: Waiting::Allowed,
            traps: false,
        }
    }

    pub(super) fn zeroed(&self, len: usize) -> Result<Buffer<u32>, Error> {
        self.workspace.zeroed(self.stream, len)
    }

    /// Waits.
    pub(super) fn findings(&self) -> Result<Findings, Error> {
        self.record.read(self.stream)
    }

    pub(super) fn sorted(
        &self,
        index: &Operand<'_>,
        bins: usize,
        ignored: Option<i128>,
        numbering: Numbering,
    ) -> Result<Slots, Error> {
        let queue = self.queue();
        let mut size = size(index.len, bins)?;
        let mut by_item = self.narrowed(index, index.rule(bins, ignored), None)?;
        let order = self.sort(size, by_item.bind())?;
        if numbering == Numbering::Free && size.bins > size.items {
            let renamed = self.zeroed(index.len)?;
            let buffers = [by_item.bind(), order.bind(), renamed.bind()];
            queue.launch_planned(kernels::rename_bins(), index.len, &size, &buffers)?;
            by_item = renamed;
            size.bins = size.items;
        }
        let offsets = self.zeroed(size.bins as usize + 1)?;
        let buffers = [by_item.bind(), order.bind(), offsets.bind()];
        queue.launch_planned(kernels::find_offsets(), offsets.len(), &size, &buffers)?;
        let findings = self.measure(size, &offsets)?;
        findings.check(self.stream, index, bins)?;
        Ok(Slots {
            offsets,
            bins: by_item,
            order,
            longest: findings.longest_bin(),
        })
    }

    pub(super) fn segments(&self, given: &Operand<'_>, items: usize) -> Result<Slots, Error> {
        let size = size(items, bins_of_offsets(given.len)?)?;
        let offsets = self.narrowed(given, given.rule(items + 1, None), None)?;
        let (bins, order) = (self.zeroed(items)?, self.numbered(size)?);
        self.queue().launch_planned(
            kernels::find_bins(),
            items,
            &size,
            &[offsets.bind(), bins.bind()],
        )?;
        let findings = self.measure(size, &offsets)?;
        let Some(position) = findings.first_bad_position() else {
            return Ok(Slots {
                offsets,
                bins,
                order,
                longest: findings.longest_bin(),
            });
        };
        let at = |position| given.integer_at(self.stream, position);
        let least = position.checked_sub(1).map_or(Ok(0), at)? as usize;
        Err(Error::BadOffset {
            position,
            value: at(position)?,
            least,
            items,
        })
    }

    pub(super) fn sources(
        &self,
        slots: &Slots,
        given: &Operand<'_>,
        rows: usize,
    ) -> Result<Sources, Error> {
        let items = slots.order.len();
        check_sources(given.len, items, rows)?;
        let by_item = self.narrowed(given, given.rule(rows, None), Some(slots))?;
        let by_slot = self.zeroed(items)?;
        let words = Weighting {
            array: by_item.bind(),
            dtype: Dtype::U32,
            heads: 1,
            is_by_item: true,
        };
        self.permute(slots, words, by_slot.bind())?;
        match self.findings()?.first_bad_position() {
            None => Ok(Sources { rows, by_slot }),
            Some(position) => {
                let value = given.integer_at(self.stream, position)?;
                Err(Error::SourceOutOfRange {
                    position,
                    value,
                    rows,
                })
            }
        }
    }

    pub(super) fn weights(&self, slots: &Slots, by_item: Weighting<'_>) -> Result<Weights, Error> {
        let by_slot = self.permuted(slots, by_item)?;
        self.stream.wait()?;
        Ok(Weights {
            dtype: by_item.dtype,
            heads: by_item.heads,
            by_slot,
        })
    }

    /// The index and the sources of the transpose.
    pub(super) fn swapped(
        &self,
        slots: &Slots,
        sources: &Sources,
    ) -> Result<[Buffer<u32>; 2], Error> {
        let items = slots.order.len();
        let ends = [self.zeroed(items)?, self.zeroed(items)?];
        let buffers = [
            &slots.bins,
            &slots.order,
            &sources.by_slot,
            &ends[0],
            &ends[1],
        ]
        .map(Buffer::bind);
        self.queue()
            .launch_planned(kernels::swap_ends(), items, &size(items, 0)?, &buffers)?;
        Ok(ends)
    }

    /// The same weights in the other order.
    pub(super) fn permuted(
        &self,
        slots: &Slots,
        weights: Weighting<'_>,
    ) -> Result<Buffer<u32>, Error> {
        let permuted =
            self.zeroed((slots.order.len() * weights.heads * weights.dtype.size()).div_ceil(4))?;
        self.permute(slots, weights, permuted.bind())
            .map(|()| permuted)
    }

    fn permute(&self, slots: &Slots, from: Weighting<'_>, to: Binding<'_>) -> Result<(), Error> {
        let items = slots.order.len();
        let params = Permute {
            value: from.dtype.encoding(),
            items: items as u32,
            width: from.heads as u32,
            to_items: (!from.is_by_item).into(),
        };
        let buffers = [slots.order.bind(), from.array, to];
        self.queue()
            .launch_planned(
                kernels::permute_rows(),
                items * from.heads,
                &params,
                &buffers,
            )
            .map(drop)
    }

    /// A checked copy, which nothing else can change. With `sources_of`, it is the sources of those items.
    fn narrowed(
        &self,
        given: &Operand<'_>,
        rule: IndexRule,
        sources_of: Option<&Slots>,
    ) -> Result<Buffer<u32>, Error> {
        let (queue, narrowed) = (self.queue(), self.zeroed(given.len)?);
        for (nth, &part) in given.parts.iter().enumerate() {
            let len = given.len_of(nth);
            let params = Narrow {
                rule,
                len: len as u32,
                first: (nth * given.part_len) as u32,
                are_sources: sources_of.is_some().into(),
            };
            let bins = sources_of.map_or(part.slice(0, 0)?, |slots| slots.bins.bind());
            queue.launch_planned(
                kernels::narrow_indices(),
                len,
                &params,
                &[part, bins, narrowed.bind(), queue.record],
            )?;
        }
        Ok(narrowed)
    }

    fn numbered(&self, size: Size) -> Result<Buffer<u32>, Error> {
        let order = self.zeroed(size.items as usize)?;
        self.queue().launch_planned(
            kernels::number_slots(),
            order.len(),
            &size,
            &[order.bind()],
        )?;
        Ok(order)
    }

    /// The items in order of bin.
    fn sort(&self, size: Size, bins: Binding<'_>) -> Result<Buffer<u32>, Error> {
        let (queue, runs) = (self.queue(), size.items.div_ceil(SORT_RUN));
        let (levels, words) = levels(runs << DIGIT_BITS);
        let (mut order, mut sorted) = (self.numbered(size)?, self.zeroed(size.items as usize)?);
        let counters = self.zeroed(words)?;
        let counters = counters.bind();
        for shift in (0..u32::BITS - size.bins.leading_zeros()).step_by(DIGIT_BITS as usize) {
            let (pass, buffers) = (
                Digit { size, shift },
                [bins, order.bind(), counters, sorted.bind()],
            );
            self.stream.fill(counters, 0)?;
            queue.launch_planned(kernels::count_digits(), runs as usize, &pass, &buffers[..3])?;
            for level in &levels {
                queue.launch_planned(
                    kernels::scan_runs(),
                    level.len.div_ceil(SCAN_RUN) as usize,
                    level,
                    &[counters],
                )?;
            }
            for level in levels.iter().rev().skip(1) {
                queue.launch_planned(
                    kernels::join_runs(),
                    level.len as usize,
                    level,
                    &[counters],
                )?;
            }
            queue.launch_planned(kernels::place_digits(), runs as usize, &pass, &buffers)?;
            (order, sorted) = (sorted, order);
        }
        Ok(order)
    }

    /// Waits.
    fn measure(&self, size: Size, offsets: &Buffer<u32>) -> Result<Findings, Error> {
        let queue = self.queue();
        queue.launch_planned(
            kernels::measure_bins(),
            size.bins as usize,
            &size,
            &[offsets.bind(), queue.record],
        )?;
        self.findings()
    }
}

fn size(items: usize, bins: usize) -> Result<Size, Error> {
    check_count("items", items)?;
    check_count("bins", bins)?;
    Ok(Size {
        items: items as u32,
        bins: bins as u32,
    })
}

/// The levels of a prefix sum of `len` counts, and the words that they take with the last one's total.
fn levels(len: u32) -> (Vec<Level>, usize) {
    let next = |level: &Level| {
        (level.len > SCAN_RUN).then(|| Level {
            start: level.start + level.len,
            len: level.len.div_ceil(SCAN_RUN),
        })
    };
    let levels = Vec::from_iter(std::iter::successors(Some(Level { start: 0, len }), next));
    let words = levels.iter().map(|level| level.len as usize).sum::<usize>() + 1;
    (levels, words)
}
