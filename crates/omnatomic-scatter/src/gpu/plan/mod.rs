//! Plans in a device's memory.

mod build;
mod dot;
mod fold;
mod run;
mod spread;

pub(super) use run::{Job, Weighting};
pub(super) use spread::Spread;

use super::GpuScatter;
use super::operand::Operand;
use super::view::DeviceView;
use crate::problem::shapes::{self, Extent};
use crate::{Dtype, Error, Index, Plan};
use build::{Builder, Numbering};
use omnatomic_kernels::scatter::NONE;
use omnatomic_launch::{Binding, Buffer};
use std::sync::Arc;

/// A [`Plan`] on a device, for [`DeviceProblem::by_plan`](super::DeviceProblem::by_plan).
///
/// Its runs combine nothing by atomics, and give the same bits every time. Making one allocates, and waits to
/// hear whether the index was good. After that, any stream of the device may run it. Clones share its memory.
///
/// ```
/// use omnatomic_scatter::gpu::{Device, DevicePlan, DeviceProblem, DeviceView, DeviceViewMut, GpuScatter};
/// use omnatomic_scatter::{Options, Reduction};
///
/// let mut gpu = GpuScatter::new(&Device::open("cpu")?)?;
/// let graph = DevicePlan::new(&gpu, &gpu.upload(&[1, 0, 1])?, 2)?
///     .with_sources(&gpu, &gpu.upload(&[0, 1, 1])?, 2)?
///     .with_weights(&gpu, &gpu.upload(&[0.5_f32, 2.0, 1.0])?)?;
///
/// let (features, mut out) = (gpu.upload(&[2.0_f32, 4.0, 1.0, 3.0])?, gpu.zeroed::<f32>(4)?);
/// let layer = DeviceProblem::by_plan(&graph, DeviceView::new(&features, &[2, 2])?);
/// let sums = (Reduction::Sum.into(), DeviceViewMut::new(&mut out, &[2, 2])?);
/// gpu.run(&layer, &mut [sums], &Options::new())?;
/// assert_eq!(out.to_vec()?, [2.0, 6.0, 2.0, 5.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DevicePlan {
    slots: Arc<Slots>,
    sources: Option<Arc<Sources>>,
    weights: Option<Arc<Weights>>,
    ignored: Option<i128>,
}

/// Items in order of bin. Kernels trust these arrays, so nothing writes them once they are made.
#[derive(Debug)]
struct Slots {
    /// Bin `b` has the slots from `offsets[b]` up to `offsets[b + 1]`.
    offsets: Buffer<u32>,
    /// The bin of each item, or [`NONE`].
    bins: Buffer<u32>,
    /// The item in each slot. Those that take no part have slots outside the bins.
    order: Buffer<u32>,
    /// The items of the longest bin.
    longest: usize,
}

#[derive(Debug)]
struct Sources {
    rows: usize,
    by_slot: Buffer<u32>,
}

#[derive(Debug)]
struct Weights {
    dtype: Dtype,
    heads: usize,
    by_slot: Buffer<u32>,
}

impl DevicePlan {
    /// Item `i` goes to bin `index[i]`. The device sorts them.
    ///
    /// # Errors
    /// As for [`Plan::new`].
    pub fn new<'a>(
        gpu: &GpuScatter,
        index: impl Into<DeviceView<'a>>,
        bins: usize,
    ) -> Result<Self, Error> {
        Self::of_index(gpu, &vector("the index", &index.into())?, bins, None)
    }

    /// Like [`new`](Self::new), but items whose index is `ignored` take no part.
    pub fn ignoring<'a>(
        gpu: &GpuScatter,
        index: impl Into<DeviceView<'a>>,
        bins: usize,
        ignored: impl Index,
    ) -> Result<Self, Error> {
        Self::of_index(
            gpu,
            &vector("the index", &index.into())?,
            bins,
            Some(ignored.value()),
        )
    }

    /// As [`Plan::from_offsets`].
    pub fn from_offsets<'a>(
        gpu: &GpuScatter,
        offsets: impl Into<DeviceView<'a>>,
        items: usize,
    ) -> Result<Self, Error> {
        let offsets = vector("the offsets", &offsets.into())?;
        Ok(Self::of(
            Builder::new(gpu)?.segments(&offsets, items)?,
            None,
        ))
    }

    /// Copies a plan from the host, with its sources and weights.
    pub fn upload(gpu: &GpuScatter, plan: &Plan) -> Result<Self, Error> {
        let (device, csr) = (gpu.device(), plan.csr());
        let (by_item, mut order) = (csr.by_item()?, Vec::from_iter(0..csr.items as u32));
        if let Some(sorted) = &csr.order {
            order = [&sorted[..], &by_item.skipped].concat();
        }
        let mut bins = by_item.bins.clone();
        for &item in &by_item.skipped {
            bins[item as usize] = NONE;
        }
        let sources = plan.rows_by_item().map(|rows| {
            let by_slot = Vec::from_iter(order.iter().map(|&item| rows[item as usize]));
            let by_slot = device.upload(&by_slot)?;
            Ok::<_, Error>(Arc::new(Sources {
                rows: plan.rows(),
                by_slot,
            }))
        });
        let slots = Slots {
            offsets: device.upload(&csr.offsets)?,
            bins: device.upload(&bins)?,
            order: device.upload(&order)?,
            longest: plan.counts().max().unwrap_or(0),
        };
        let uploaded = Self {
            sources: sources.transpose()?,
            ..Self::of(slots, plan.ignored())
        };
        let Some(weights) = plan.weights_by_item()? else {
            return Ok(uploaded);
        };
        let mut bytes = vec![0; weights.len() * weights.row_bytes()];
        weights.copy_to(&mut bytes);
        let (bytes, shape) = (gpu.upload(&bytes)?, [weights.len(), weights.width()]);
        uploaded.with_weights(
            gpu,
            DeviceView::from_bytes(&bytes, weights.dtype(), &shape)?,
        )
    }

    /// As [`Plan::with_sources`].
    pub fn with_sources<'a>(
        &self,
        gpu: &GpuScatter,
        sources: impl Into<DeviceView<'a>>,
        rows: usize,
    ) -> Result<Self, Error> {
        let sources = vector("the sources", &sources.into())?;
        let sources = Builder::new(gpu)?.sources(&self.slots, &sources, rows)?;
        Ok(Self {
            sources: Some(Arc::new(sources)),
            ..self.clone()
        })
    }

    /// As [`Plan::with_weights`], for weights of the shape `[items]` or `[items, heads]`.
    pub fn with_weights<'a>(
        &self,
        gpu: &GpuScatter,
        weights: impl Into<DeviceView<'a>>,
    ) -> Result<Self, Error> {
        let given = Weighting::by_item(&weights.into(), self)?;
        let weights = Builder::new(gpu)?.weights(&self.slots, given)?;
        Ok(Self {
            weights: Some(Arc::new(weights)),
            ..self.clone()
        })
    }

    /// As [`Plan::transposed`].
    pub fn transposed(&self, gpu: &GpuScatter) -> Result<Self, Error> {
        let sources = self.sources.as_ref().ok_or(shapes::NO_TRANSPOSE)?;
        let builder = Builder::new(gpu)?;
        let [index, rows] = builder.swapped(&self.slots, sources)?;
        let slots = builder.sorted(
            &Operand::of_words(&index)?,
            sources.rows,
            Some(NONE.into()),
            Numbering::Kept,
        )?;
        let sources = builder.sources(&slots, &Operand::of_words(&rows)?, self.bins())?;
        let weights = self.weighting().map(|fixed| {
            let by_item = builder.permuted(&self.slots, fixed)?;
            let by_item = Weighting {
                array: by_item.bind(),
                is_by_item: true,
                ..fixed
            };
            builder.weights(&slots, by_item).map(Arc::new)
        });
        Ok(Self {
            sources: Some(Arc::new(sources)),
            weights: weights.transpose()?,
            ..Self::of(slots, self.ignored)
        })
    }

    /// The number of items, with those that take no part.
    pub fn items(&self) -> usize {
        self.slots.order.len()
    }

    /// The number of bins.
    pub fn bins(&self) -> usize {
        self.slots.offsets.len() - 1
    }

    /// The rows of values that a run takes: one for each item, unless the plan has sources.
    pub fn rows(&self) -> usize {
        self.sources
            .as_ref()
            .map_or(self.items(), |sources| sources.rows)
    }

    /// The device's memory that it holds, in bytes.
    pub fn bytes(&self) -> usize {
        let words = self.bins() + 1 + (2 + usize::from(self.sources.is_some())) * self.items();
        4 * words
            + self
                .weights
                .as_ref()
                .map_or(0, |weights| 4 * weights.by_slot.len())
    }
}

impl DevicePlan {
    fn of(slots: Slots, ignored: Option<i128>) -> Self {
        Self {
            slots: Arc::new(slots),
            sources: None,
            weights: None,
            ignored,
        }
    }

    pub(super) fn of_index(
        gpu: &GpuScatter,
        index: &Operand<'_>,
        bins: usize,
        ignored: Option<i128>,
    ) -> Result<Self, Error> {
        Ok(Self::of(
            Builder::new(gpu)?.sorted(index, bins, ignored, Numbering::Kept)?,
            ignored,
        ))
    }

    /// As [`of_index`](Self::of_index), for results that only ask which items share a bin. It takes memory
    /// by the items, however many bins there are.
    pub(super) fn of_groups(
        gpu: &GpuScatter,
        index: &Operand<'_>,
        bins: usize,
        ignored: Option<i128>,
    ) -> Result<Self, Error> {
        let slots = Builder::new(gpu)?.sorted(index, bins, ignored, Numbering::Free)?;
        Ok(Self::of(slots, ignored))
    }

    pub(super) fn has_weights(&self) -> bool {
        self.weights.is_some()
    }

    pub(super) fn extent(&self) -> Extent {
        Extent {
            items: self.items(),
            bins: self.bins(),
            rows: self.rows(),
        }
    }

    pub(super) fn check_ignored(&self, asked: Option<i128>) -> Result<(), Error> {
        shapes::check_ignored(asked, self.ignored)
    }

    /// The row of values that each slot takes.
    fn rows_by_slot(&self) -> Binding<'_> {
        self.sources
            .as_ref()
            .map_or(&self.slots.order, |sources| &sources.by_slot)
            .bind()
    }

    /// Its fixed weights.
    fn weighting(&self) -> Option<Weighting<'_>> {
        self.weights.as_ref().map(|weights| Weighting {
            array: weights.by_slot.bind(),
            dtype: weights.dtype,
            heads: weights.heads,
            is_by_item: false,
        })
    }

    /// All of an array, for one of this plan's kernels.
    fn whole<'a>(&'a self, array: &Operand<'a>) -> Result<Binding<'a>, Error> {
        array.whole(self.slots.offsets.bind())
    }
}

fn vector<'a>(what: &'static str, view: &DeviceView<'a>) -> Result<Operand<'a>, Error> {
    shapes::length(what, view.shape())?;
    view.indices(what)
}
