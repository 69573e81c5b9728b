//! An index of several dimensions, in which each element names its own bin along `dim`.
//!
//! Each value becomes an item, whose bin is its element of the flat output.

use super::build::Builder;
use crate::Error;
use crate::array::{MOST_BINS, elements};
use crate::gpu::engine::Gpu;
use crate::gpu::operand::TOO_LARGE;
use crate::gpu::view::DeviceView;
use crate::problem::shapes::Shapes;
use omnatomic_launch::Buffer;
use omnatomic_scatter_kernels::planned::{self as kernels, Along, SPANS, Span};

pub(in crate::gpu) struct Spread {
    /// An ignored element has [`NONE`](omnatomic_scatter_kernels::NONE).
    pub(in crate::gpu) index: Buffer<u32>,
    pub(in crate::gpu) bins: usize,
    pub(in crate::gpu) along: Along,
}

impl Spread {
    /// `index` broadcasts to the values. This waits to hear whether it is good.
    pub(in crate::gpu) fn new(
        gpu: &Gpu,
        shapes: &Shapes<'_>,
        index: &DeviceView<'_>,
        bins: usize,
        ignored: Option<i128>,
    ) -> Result<Self, Error> {
        let shape = shapes.values.shape;
        let dim = shapes.dim;
        let len = elements(shape);
        let inner = elements(&shape[dim + 1..]);
        let flat_bins = elements(&[elements(&shape[..dim]), bins, inner]);
        if len.max(flat_bins) >= MOST_BINS {
            return Err(TOO_LARGE);
        }
        let builder = Builder::new(gpu)?;
        let given = index.indices("the index")?;
        let along = Along {
            items: shape[dim] as u32,
            inner: inner as u32,
        };
        let params = kernels::Spread {
            rule: given.rule(bins, ignored),
            along,
            len: len as u32,
            spans: spans(index.shape(), shape)?,
        };
        let queue = builder.queue();
        let flat = builder.zeroed(len)?;
        let buffers = [given.whole(queue.record)?, flat.bind(), queue.record];
        queue.launch_planned(kernels::spread_index(), len, &params, &buffers)?;
        builder.findings()?.check(queue.stream, &given, bins)?;
        Ok(Self {
            index: flat,
            bins: flat_bins,
            along,
        })
    }
}

fn spans(index: &[usize], values: &[usize]) -> Result<[Span; SPANS], Error> {
    let mut spans = Vec::<Span>::new();
    for (axis, &len) in index.iter().enumerate().filter(|(_, len)| **len > 1) {
        let step = elements(&values[axis + 1..]) as u32;
        let len = len as u32;
        match spans.last_mut() {
            Some(outer) if outer.step == step.wrapping_mul(len) => {
                *outer = Span {
                    step,
                    len: outer.len.wrapping_mul(len),
                }
            }
            _ => spans.push(Span { step, len }),
        }
    }
    spans.resize(spans.len().max(SPANS), Span { step: 1, len: 1 });
    spans.try_into().map_err(|_| {
        Error::Unsupported("on a GPU, an index may change along at most four separate runs of axes")
    })
}
