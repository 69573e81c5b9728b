//! A plan's arrays, in a device's memory.

use crate::array::Rows;
use crate::gpu::operand::Operand;
use crate::gpu::view::DeviceView;
use crate::problem::shapes::{self, Extent, Planned};
use crate::runtime::memory;
use crate::{Dtype, Error, Plan};
use omnatomic_launch::{Binding, Buffer, Device};
use omnatomic_scatter_kernels::NONE;
use std::sync::Arc;

/// A [`Plan`] in a GPU's memory. Clones share that, and any stream of the device may run it.
#[derive(Clone, Debug)]
pub(crate) struct GpuPlan {
    pub(super) slots: Arc<Slots>,
    pub(super) sources: Option<Arc<Sources>>,
    pub(super) weights: Option<Arc<Weights>>,
    pub(super) ignored: Option<i128>,
}

/// Items in order of bin. Kernels trust these arrays, so nothing writes them once they are made.
#[derive(Debug)]
pub(super) struct Slots {
    /// Bin `b` has the slots from `offsets[b]` up to `offsets[b + 1]`.
    pub(super) offsets: Buffer<u32>,
    /// The bin of each item, or [`NONE`].
    pub(super) bins: Buffer<u32>,
    /// The item in each slot. Those that take no part have slots outside the bins.
    pub(super) order: Buffer<u32>,
    /// The items of the longest bin.
    pub(super) longest: usize,
}

#[derive(Debug)]
pub(super) struct Sources {
    pub(super) rows: usize,
    pub(super) by_slot: Buffer<u32>,
}

#[derive(Debug)]
pub(super) struct Weights {
    pub(super) dtype: Dtype,
    pub(super) heads: usize,
    pub(super) by_slot: Buffer<u32>,
}

impl GpuPlan {
    /// The number of items, with those that take no part.
    pub(crate) fn items(&self) -> usize {
        self.slots.order.len()
    }

    /// The number of bins.
    pub(crate) fn bins(&self) -> usize {
        self.slots.offsets.len() - 1
    }

    /// The rows of values that a run takes: one for each item, unless the plan has sources.
    pub(crate) fn rows(&self) -> usize {
        self.sources
            .as_ref()
            .map_or(self.items(), |sources| sources.rows)
    }

    /// The device's memory that it holds, in bytes.
    pub(crate) fn bytes(&self) -> usize {
        let words = self.bins() + 1 + (2 + usize::from(self.sources.is_some())) * self.items();
        4 * words
            + self
                .weights
                .as_ref()
                .map_or(0, |weights| 4 * weights.by_slot.len())
    }

    pub(crate) fn is_on(&self, device: &Device) -> bool {
        self.slots.offsets.bind().device().is_same(device)
    }

    /// Waits, and copies it to the host.
    pub(crate) fn download(&self) -> Result<Plan, Error> {
        let order = self.slots.order.to_vec()?;
        let by_item = |by_slot: &Buffer<u32>, row_bytes: usize| {
            let by_slot = by_slot.to_vec()?;
            let mut by_item = memory::Buffer::zeroed(order.len() * row_bytes)?;
            let rows = bytemuck::cast_slice(&by_slot).chunks(row_bytes);
            for (&item, row) in order.iter().zip(rows) {
                by_item.as_mut::<u8>()[item as usize * row_bytes..][..row_bytes]
                    .copy_from_slice(row);
            }
            Ok::<_, Error>(by_item)
        };
        let mut plan = Plan::ignoring(&self.slots.bins.to_vec()?, self.bins(), NONE)?;
        if let Some(sources) = &self.sources {
            plan =
                plan.with_sources::<u32>(by_item(&sources.by_slot, 4)?.as_ref(), sources.rows)?;
        }
        if let Some(weights) = &self.weights {
            let bytes = by_item(&weights.by_slot, weights.heads * weights.dtype.size())?;
            let shape = [order.len(), weights.heads];
            plan = plan.with_any_weights(Rows::from_bytes(bytes.as_ref(), weights.dtype, shape))?;
        }
        Ok(plan.having_ignored(self.ignored))
    }

    pub(in crate::gpu) fn check_ignored(&self, asked: Option<i128>) -> Result<(), Error> {
        shapes::check_ignored(asked, self.ignored)
    }

    /// The row of values that each slot takes.
    pub(super) fn rows_by_slot(&self) -> Binding<'_> {
        self.sources
            .as_ref()
            .map_or(&self.slots.order, |sources| &sources.by_slot)
            .bind()
    }

    /// Its fixed weights.
    pub(super) fn weighting(&self) -> Option<Weighting<'_>> {
        self.weights.as_ref().map(|weights| Weighting {
            array: weights.by_slot.bind(),
            dtype: weights.dtype,
            heads: weights.heads,
            is_by_item: false,
        })
    }

    /// All of an array, for one of this plan's kernels.
    pub(super) fn whole<'a>(&'a self, array: &Operand<'a>) -> Result<Binding<'a>, Error> {
        array.whole(self.slots.offsets.bind())
    }
}

impl Planned for GpuPlan {
    fn extent(&self) -> Extent {
        Extent {
            items: self.items(),
            bins: self.bins(),
            rows: self.rows(),
            has_weights: self.weights.is_some(),
        }
    }
}

/// A row of weights for each item, or for each slot.
#[derive(Clone, Copy)]
pub(in crate::gpu) struct Weighting<'a> {
    pub(super) array: Binding<'a>,
    pub(super) dtype: Dtype,
    pub(super) heads: usize,
    pub(super) is_by_item: bool,
}

impl<'a> Weighting<'a> {
    pub(in crate::gpu) fn by_item(
        weights: &DeviceView<'a>,
        plan: &'a GpuPlan,
    ) -> Result<Self, Error> {
        let dtype = weights.dtype();
        if dtype != dtype.real() {
            return Err(Error::dtype("the weights", dtype, "a real type"));
        }
        Ok(Self {
            heads: shapes::heads(weights.shape(), plan.items())?,
            array: plan.whole(&weights.operand()?)?,
            dtype,
            is_by_item: true,
        })
    }
}
