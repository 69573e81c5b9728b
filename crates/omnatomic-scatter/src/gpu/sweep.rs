//! One kernel's pass over the whole input.

use super::cell_kernels::CellKernels;
use super::method::Method;
use super::operand::Operand;
use super::pace::{Pace, Update};
use super::planner::{Planner, Workload};
use super::queue::{PER_GROUP, Queue, Waiting};
use super::request::Request;
use super::split::{Input, InputPiece};
use crate::{Dtype, Error, Strategy};
use omnatomic_kernels::scatter::{
    self as kernels, Cutting, Pass, WHOLE_TILE_PTX, WHOLE_TILE_SPIRV, Window, choice, tile_slots,
};
use omnatomic_launch::{Binding, Entry, Info, Kernel, Target};

/// The values for each workgroup that may have a tile to clear and flush.
const PER_TILE: usize = 1 << 12;
/// Enough workgroups to fill the largest GPU. Each further one only adds a tile to flush.
const MAX_TILES: usize = 1 << 11;

pub(super) struct Sweep<'a> {
    queue: Queue<'a>,
    index: &'a Operand<'a>,
    values: &'a Operand<'a>,
    kernel: Kernel,
    /// It takes four items at a time, and leaves `kernel` only the last few.
    item_kernel: Option<Kernel>,
    /// All but the segment, the window and the round.
    pass: Pass,
    pace: Pace,
    per_group: usize,
    kind: Kind,
}

/// What a sweep's kernel can do, and what the host told it to.
#[derive(Clone, Copy, Default)]
pub(super) struct Kind {
    choice: u32,
    has_tile: bool,
    /// It takes four columns at a time, and its pass counts in fours.
    vectors: bool,
}

impl Kind {
    /// The strategy that ran, given the survey's choice.
    pub(super) fn strategy(self, surveyed: u32) -> Strategy {
        let chosen = self.choice | surveyed;
        if self.has_tile && chosen & choice::TILE != 0 {
            Strategy::Tiles
        } else if chosen & choice::COMBINE != 0 {
            Strategy::Subgroup
        } else if self.vectors {
            Strategy::Vector
        } else {
            Strategy::Atomics
        }
    }

    fn columns(self) -> u32 {
        if self.vectors { 4 } else { 1 }
    }
}

impl<'a> Sweep<'a> {
    /// Accumulates the values, into windows of at most `window_len` elements.
    pub(super) fn of_values(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        method: &Method,
        planner: Planner,
        window_len: usize,
    ) -> Result<Self, Error> {
        let (width, touched) = (request.options.width, method.layout.most().touched as usize);
        let in_fours = method.adds_f32 && request.values.goes_in_fours();
        let whole_output = request.output.len <= window_len && request.output.parts.len() == 1;
        let vectors = in_fours
            && width.is_multiple_of(4)
            && (whole_output
                || window_len.is_multiple_of(4) && request.output.part_len.is_multiple_of(4))
            && (method.finisher.is_some() || request.output.goes_in_fours())
            && planner
                .forced
                .map_or(has_vector_add(queue.info()), |forced| {
                    forced == Strategy::Vector
                });
        let mut workload = Workload {
            values: request.values.len,
            cells: request.output.len.saturating_mul(touched),
            tile_cells: tile_slots(method.cells.cell_bytes),
        };

        let mut cells = method.cells;
        let mut sweep = if let Some(entries) = SumEntries::of(request).filter(|_| vectors) {
            cells.tiled = entries.vectors;
            Self::new(queue, request, cells, planner.choose(workload))?
        } else {
            let mut sweep = Self::new(queue, request, cells, planner.choose(workload))?;
            let takes_items =
                in_fours && width == 1 && whole_output && request.index.goes_in_fours();
            if let Some(items) = SumEntries::of(request)
                .and_then(|sum| sum.items)
                .filter(|_| takes_items)
            {
                workload.tile_cells = whole_tile_cells(queue.info());
                sweep.specialise(items, workload, planner.choose(workload))?;
            }
            sweep
        };
        sweep.kind.vectors = vectors;
        let columns = sweep.kind.columns() as usize;
        sweep.pass.width = (width / columns) as u32;
        sweep.pass.keying = method.keying;
        sweep.pace = Pace::new(cells.update, columns * touched, &queue.info().target);
        Ok(sweep)
    }

    /// Counts the items of each bin.
    pub(super) fn of_counts(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        planner: Planner,
    ) -> Result<Self, Error> {
        let choice = planner.choose(Workload {
            values: request.values.len,
            cells: request.bins,
            tile_cells: tile_slots(CellKernels::COUNT.cell_bytes),
        });
        Ok(Self {
            // It reads no values, so it is not bound by where their buffers end.
            values: request.index,
            ..Self::new(queue, request, CellKernels::COUNT, choice)?
        })
    }

    /// Finds the first position of each winning key.
    pub(super) fn of_winners(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        method: &Method,
    ) -> Result<Self, Error> {
        let positions = CellKernels {
            tiled: kernels::find_winners(),
            ..CellKernels::COUNT
        };
        let mut sweep = Self::new(queue, request, positions, 0)?;
        sweep.pass.width = request.options.width as u32;
        sweep.pass.keying = method.keying;
        Ok(sweep)
    }

    /// With one value an item, and one instruction a value.
    fn new(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        cells: CellKernels,
        choice: u32,
    ) -> Result<Self, Error> {
        let (kernel, has_tile) = match cells.untiled {
            Some(untiled) if queue.optional_kernel(cells.tiled)?.is_none() => (untiled, false),
            Some(_) | None => (cells.tiled, true),
        };
        let may_tile = has_tile && choice & (choice::TILE | choice::SURVEYED) != 0;
        Ok(Self {
            queue,
            index: request.index,
            values: &request.values,
            kernel: queue.kernel(kernel)?,
            item_kernel: None,
            pass: Pass {
                index: request.index_rule(),
                value: request.values.encoding,
                width: 1,
                ..Pass::default()
            },
            pace: Pace::new(Update::Instruction, 1, &queue.info().target),
            per_group: if may_tile { PER_TILE } else { PER_GROUP },
            kind: Kind {
                choice,
                has_tile,
                vectors: false,
            },
        })
    }

    /// Takes a kernel for four items at a time, if the device has them. `choice` is the planner's for a
    /// tile of `workload.tile_cells`.
    fn specialise(
        &mut self,
        entries: ItemEntries,
        workload: Workload,
        choice: u32,
    ) -> Result<(), Error> {
        let in_tile = choice & choice::EVERY_BIN != 0 && workload.cells <= workload.tile_cells;
        let entry = if in_tile {
            entries.in_tile
        } else {
            entries.any_strategy
        };
        self.item_kernel = self.queue.optional_kernel(entry)?;
        if in_tile && self.item_kernel.is_some() {
            self.kind.choice = choice;
            self.per_group = PER_TILE.max(4 * workload.cells);
        }
        Ok(())
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    /// Enqueues it, and returns the invocations of its largest launch. `context` is what the kernel
    /// reads beside the input: the header, or the winning keys.
    pub(super) fn enqueue(
        &self,
        window: Window,
        cutting: Cutting,
        cells: Binding<'_>,
        context: Binding<'_>,
    ) -> Result<usize, Error> {
        let (queue, columns) = (self.queue, self.kind.columns());
        let mut pass = Pass {
            window: Window {
                first_column: window.first_column / columns,
                len: window.len / columns,
                ..window
            },
            cutting,
            choice: self.kind.choice,
            ..self.pass
        };
        let input = Input {
            items: self.index.len,
            width: pass.width as usize,
            index_part_len: self.index.part_len,
            value_part_len: self.values.part_len / columns as usize,
        };
        let timed = queue.waiting == Waiting::Allowed && self.pace.can_grow();
        let (mut pace, mut start, mut threads) = (self.pace, 0, 0);
        while let Some(InputPiece {
            index_part,
            value_part,
            segment,
        }) = input.piece(start, pace.values)
        {
            let (index, values) = (self.index.parts[index_part], self.values.parts[value_part]);
            let buffers = [index, values, cells, queue.record, context, index];
            pass.segment = segment;
            let kernel = match &self.item_kernel {
                Some(kernel) if segment.len >= 4 => {
                    pass.segment.len = segment.len / 4 * 4;
                    kernel
                }
                Some(_) | None => &self.kernel,
            };
            let len = pass.segment.len as usize;
            let groups = match self.per_group {
                PER_GROUP => len.div_ceil(PER_GROUP),
                per_group => len.div_ceil(per_group).min(MAX_TILES),
            };
            start += len;
            let is_timed = timed && input.piece(start, 1).is_some();
            let before = is_timed.then(|| queue.stream.record()).transpose()?;
            let buffers = &buffers[..kernel.entry().buffers];
            threads = queue.launch(kernel, groups, &pass, buffers)?.max(threads);
            if let Some(before) = before {
                pace = pace.after(len, queue.stream.record()?.since(&before)?);
            }
        }
        Ok(threads)
    }
}

/// The specialised kernels that sum one type of value.
#[derive(Clone, Copy)]
struct SumEntries {
    vectors: Entry,
    items: Option<ItemEntries>,
}

#[derive(Clone, Copy)]
struct ItemEntries {
    any_strategy: Entry,
    in_tile: Entry,
}

impl SumEntries {
    #[rustfmt::skip]
    fn of(request: &Request<'_>) -> Option<Self> {
        use kernels::*;
        let items = |any_strategy, in_tile| ItemEntries { any_strategy, in_tile };
        let (vectors, by_i32, by_i64) = match request.dtype {
            Dtype::F32 => (add_f32_vectors(), items(sum_f32_i32(), sum_f32_i32_in_tile()), items(sum_f32_i64(), sum_f32_i64_in_tile())),
            Dtype::F16 => (add_f16_vectors(), items(sum_f16_i32(), sum_f16_i32_in_tile()), items(sum_f16_i64(), sum_f16_i64_in_tile())),
            Dtype::Bf16 => (add_bf16_vectors(), items(sum_bf16_i32(), sum_bf16_i32_in_tile()), items(sum_bf16_i64(), sum_bf16_i64_in_tile())),
            _ => return None,
        };
        // They read a negative `i32` as a number past 2³¹, which must name no bin.
        let items = match request.index.encoding.bits {
            32 if request.bins <= 1 << 31 => Some(by_i32),
            64 => Some(by_i64),
            _ => None,
        };
        Some(Self { vectors, items })
    }
}

/// Elsewhere a vector's four atomics would each reach over the whole row.
fn has_vector_add(device: &Info) -> bool {
    matches!(
        device.target,
        Target::Ptx {
            sm: 90..,
            version: 81..
        }
    )
}

/// The cells of the kernels that hold the whole output, or 0 if the device has no room for them.
fn whole_tile_cells(device: &Info) -> usize {
    let cells = match device.target {
        Target::Ptx { .. } => WHOLE_TILE_PTX,
        _ => WHOLE_TILE_SPIRV,
    };
    if 4 * cells <= device.limits.shared_bytes as usize {
        cells
    } else {
        0
    }
}
