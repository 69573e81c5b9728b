//! The ways to make a plan.

use super::build::{Builder, Numbering};
use super::plan::{GpuPlan, Slots, Sources, Weighting};
use crate::array::Form;
use crate::gpu::array::DeviceArray;
use crate::gpu::engine::Gpu;
use crate::gpu::operand::Operand;
use crate::gpu::view::DeviceView;
use crate::problem::shapes;
use crate::{Dtype, Error, Plan};
use omnatomic_scatter_kernels::NONE;
use std::sync::Arc;

impl GpuPlan {
    /// As [`Plan::from_offsets`].
    pub(in crate::gpu) fn from_offsets(
        gpu: &Gpu,
        offsets: &DeviceView<'_>,
        items: usize,
    ) -> Result<Self, Error> {
        let offsets = vector("the offsets", offsets)?;
        Ok(Self::of(
            Builder::new(gpu)?.segments(&offsets, items)?,
            None,
        ))
    }

    /// Copies a plan from the host, with its sources and weights.
    pub(crate) fn upload(gpu: &Gpu, plan: &Plan) -> Result<Self, Error> {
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
        let bytes = DeviceArray::upload(device, &bytes)?;
        let form = Form {
            dtype: weights.dtype(),
            shape: &[weights.len(), weights.width()],
        };
        uploaded.with_weights(gpu, &DeviceView::new(&bytes, Dtype::U8).reshaped(form)?)
    }

    /// As [`Plan::with_sources`].
    pub(in crate::gpu) fn with_sources(
        &self,
        gpu: &Gpu,
        sources: &DeviceView<'_>,
        rows: usize,
    ) -> Result<Self, Error> {
        let sources = vector("the sources", sources)?;
        let sources = Builder::new(gpu)?.sources(&self.slots, &sources, rows)?;
        Ok(Self {
            sources: Some(Arc::new(sources)),
            ..self.clone()
        })
    }

    /// As [`Plan::with_weights`], for weights of the shape `[items]` or `[items, heads]`.
    pub(in crate::gpu) fn with_weights(
        &self,
        gpu: &Gpu,
        weights: &DeviceView<'_>,
    ) -> Result<Self, Error> {
        let given = Weighting::by_item(weights, self)?;
        let weights = Builder::new(gpu)?.weights(&self.slots, given)?;
        Ok(Self {
            weights: Some(Arc::new(weights)),
            ..self.clone()
        })
    }

    /// As [`Plan::transposed`].
    pub(crate) fn transposed(&self, gpu: &Gpu) -> Result<Self, Error> {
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

    fn of(slots: Slots, ignored: Option<i128>) -> Self {
        Self {
            slots: Arc::new(slots),
            sources: None,
            weights: None,
            ignored,
        }
    }

    pub(in crate::gpu) fn of_index(
        gpu: &Gpu,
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
    pub(in crate::gpu) fn of_groups(
        gpu: &Gpu,
        index: &Operand<'_>,
        bins: usize,
        ignored: Option<i128>,
    ) -> Result<Self, Error> {
        let slots = Builder::new(gpu)?.sorted(index, bins, ignored, Numbering::Free)?;
        Ok(Self::of(slots, ignored))
    }
}

fn vector<'a>(what: &'static str, view: &DeviceView<'a>) -> Result<Operand<'a>, Error> {
    shapes::length(what, view.shape())?;
    view.indices(what)
}
