//! One kernel's pass over the whole input.

use super::cell_kernels::CellKernels;
use super::method::Method;
use super::planner::{Planner, Workload};
use super::request::Request;
use super::split::{Input, InputPiece};
use crate::gpu::budget::Budget;
use crate::gpu::operand::Operand;
use crate::gpu::queue::{PER_GROUP, Queue};
use crate::{Dtype, Error, Strategy};
use omnatomic_launch::{Binding, Entry, Info, Kernel, Target};
use omnatomic_scatter_kernels::{
    self as kernels, Cutting, Pass, WHOLE_TILE_PTX, WHOLE_TILE_SPIRV, Window, choice, tile_slots,
};

/// The values for each workgroup that may have a tile to clear and flush.
const PER_TILE: usize = 1 << 12;
/// Enough workgroups to fill the largest GPU. Each further one only adds a tile to flush.
const MAX_TILES: usize = 1 << 11;

pub(crate) struct Sweep<'a> {
    queue: Queue<'a>,
    request: &'a Request<'a>,
    /// `None` if it reads none, and so is not bound by where their buffers end.
    values: Option<&'a Operand<'a>>,
    kernel: Kernel,
    /// It takes four items at a time, and leaves `kernel` only the last few.
    item_kernel: Option<Kernel>,
    /// All but the segment, the window and the round.
    pass: Pass,
    /// The most values, or vectors, in a launch.
    per_launch: usize,
    per_group: usize,
    kind: Kind,
}

/// What a sweep's kernel can do, and what the host told it to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Kind {
    choice: u32,
    has_tile: bool,
    /// It takes four columns at a time, and its pass counts in fours.
    vectors: bool,
}

impl Kind {
    /// The strategy that ran, given the survey's choice.
    pub(crate) fn strategy(self, surveyed: u32) -> Strategy {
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
    /// Accumulates the values with `cells`, which are among the method's.
    pub(crate) fn of_values(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        method: &Method,
        cells: CellKernels,
        planner: Planner,
        budget: Budget,
    ) -> Result<Self, Error> {
        let width = request.options.width;
        let touched = method.most_limbs().touched as usize;
        let mut workload = Workload {
            values: request.values.len,
            cells: request.output.len.saturating_mul(touched),
            tile_cells: tile_slots(cells.cell_bytes),
        };
        let mut sweep = Self::new(queue, request, cells, planner.choose(workload))?;
        sweep.pass.width = (width / cells.columns) as u32;
        sweep.per_launch =
            cells.update.most(width, &queue.info().target) / (cells.columns * touched);
        let takes_items = cells.tiled.name == CellKernels::ADD_F64.tiled.name
            && width == 1
            && request.slices == 1
            && request.output.len <= budget.window_len
            && request.values.goes_in_fours()
            && request.index.goes_in_fours();
        if let Some(entries) = ItemEntries::of(request).filter(|_| takes_items) {
            workload.tile_cells = whole_tile_cells(queue.info());
            sweep.specialise(entries, workload, planner.choose(workload))?;
        }
        Ok(sweep)
    }

    /// Makes one cell for each bin, from the index alone.
    pub(crate) fn of_index(
        queue: Queue<'a>,
        request: &'a Request<'a>,
        cells: CellKernels,
        planner: Planner,
    ) -> Result<Self, Error> {
        let choice = planner.choose(Workload {
            values: request.values.len,
            cells: request.bins * request.slices,
            tile_cells: tile_slots(cells.cell_bytes),
        });
        Ok(Self {
            values: None,
            ..Self::new(queue, request, cells, choice)?
        })
    }

    /// Finds the position of each winning value, or the value at each winning position.
    pub(crate) fn of_winners(queue: Queue<'a>, request: &'a Request<'a>) -> Result<Self, Error> {
        let mut sweep = Self::new(queue, request, CellKernels::winners(Dtype::U32), 0)?;
        sweep.pass.width = request.options.width as u32;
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
            request,
            values: Some(&request.values),
            kernel: queue.kernel(kernel)?,
            item_kernel: None,
            pass: Pass {
                index: request.index_rule(),
                period: if request.slices == 1 {
                    0
                } else {
                    request.index.len as u32
                },
                value: request.values.encoding,
                wide: request.wide.encoding(),
                keying: request.keying(),
                width: 1,
                ..Pass::default()
            },
            per_launch: cells.update.most(1, &queue.info().target),
            per_group: if may_tile { PER_TILE } else { PER_GROUP },
            kind: Kind {
                choice,
                has_tile,
                vectors: cells.columns == 4,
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

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    /// Enqueues it, and returns the invocations of its largest launch. `context` is what the kernel
    /// reads beside the input: the header, or the winning keys.
    pub(crate) fn enqueue(
        &self,
        window: Window,
        cutting: Cutting,
        cells: Binding<'_>,
        context: Binding<'_>,
    ) -> Result<usize, Error> {
        let queue = self.queue;
        let columns = self.kind.columns();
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
        let indices = self.request.index;
        let items = indices.len * self.request.slices;
        let input = Input {
            items,
            width: pass.width as usize,
            index_part_len: if pass.period == 0 {
                indices.part_len
            } else {
                items
            },
            value_part_len: self
                .values
                .map_or(usize::MAX, |values| values.part_len / columns as usize),
        };
        let mut start = 0;
        let mut threads = 0;
        while let Some(InputPiece {
            index_part,
            value_part,
            segment,
        }) = input.piece(start, self.per_launch)
        {
            let index = indices.parts[index_part];
            let values = self.values.map_or(index, |values| values.parts[value_part]);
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
            let buffers = &buffers[..kernel.entry().buffers];
            threads = queue.launch(kernel, groups, &pass, buffers)?.max(threads);
        }
        Ok(threads)
    }
}

/// The kernels that sum four items at a time.
#[derive(Clone, Copy)]
struct ItemEntries {
    any_strategy: Entry,
    in_tile: Entry,
}

impl ItemEntries {
    #[rustfmt::skip]
    fn of(request: &Request<'_>) -> Option<Self> {
        use kernels::*;
        let items = |any_strategy, in_tile| Self { any_strategy, in_tile };
        let [by_i32, by_i64] = match request.dtype {
            Dtype::F32 => [items(sum_f32_i32(), sum_f32_i32_in_tile()), items(sum_f32_i64(), sum_f32_i64_in_tile())],
            Dtype::F16 => [items(sum_f16_i32(), sum_f16_i32_in_tile()), items(sum_f16_i64(), sum_f16_i64_in_tile())],
            Dtype::Bf16 => [items(sum_bf16_i32(), sum_bf16_i32_in_tile()), items(sum_bf16_i64(), sum_bf16_i64_in_tile())],
            _ => return None,
        };
        // They read a negative `i32` as a number past 2³¹, which must name no bin.
        match request.index.encoding.bits {
            32 if request.bins <= 1 << 31 => Some(by_i32),
            64 => Some(by_i64),
            _ => None,
        }
    }
}

/// The cells of the kernels that hold the whole output, or 0 if the device has no room for them.
fn whole_tile_cells(device: &Info) -> usize {
    let cells = match device.target {
        Target::Ptx { .. } => WHOLE_TILE_PTX,
        _ => WHOLE_TILE_SPIRV,
    };
    if size_of::<f64>() * cells <= device.limits.shared_bytes as usize {
        cells
    } else {
        0
    }
}
