//! The general kernels for each way to update a cell.

use super::pace::Update;
use crate::gpu::queue::Queue;
use crate::{Dtype, Error};
use omnatomic_launch::Entry;
use omnatomic_scatter_kernels as kernels;

#[derive(Clone, Copy)]
pub(crate) struct CellKernels {
    /// It can follow any strategy.
    pub(crate) tiled: Entry,
    /// For a device that has 64-bit atomics in buffers only.
    pub(crate) untiled: Option<Entry>,
    pub(crate) cell_bytes: usize,
    /// The neighbouring columns that one atomic reaches.
    pub(crate) columns: usize,
    /// The bits with which each cell starts.
    pub(crate) start: u64,
    pub(crate) update: Update,
}

#[rustfmt::skip]
impl CellKernels {
    pub(crate) const COUNT: Self = Self::new(kernels::count(), 4);
    pub(crate) const ADD_U64: Self = Self::wide(kernels::add_u64_tiled(), kernels::add_u64());
    pub(crate) const ADD_WORDS: Self = Self::new(kernels::add_words(), 16);
    pub(crate) const ADD_F64: Self = Self::new(kernels::add_f64(), 8);
    pub(crate) const ADD_F64_APART: Self = Self::new(kernels::add_f64_apart(), 16);
    pub(crate) const FIND_SCALES: Self = Self::new(kernels::find_scales(), 16);
    pub(crate) const ADD_FIXED_POINT: Self = Self::new(kernels::add_fixed_point(), 16);
    pub(crate) const ADD_EXACT: Self = Self::wide(kernels::add_exact_tiled(), kernels::add_exact());
    pub(crate) const MULTIPLY_NARROW: Self = Self::wide(kernels::multiply_narrow_tiled(), kernels::multiply_narrow()).product_from(1);
    pub(crate) const MULTIPLY_U64: Self = Self::wide(kernels::multiply_u64_tiled(), kernels::multiply_u64()).product_from(1);
    pub(crate) const MULTIPLY_F32: Self = Self::new(kernels::multiply_f32(), 12).product_from(0);
    pub(crate) const MULTIPLY_F64: Self = Self { cell_bytes: 16, ..Self::wide(kernels::multiply_f64_tiled(), kernels::multiply_f64()) }.product_from(0);
    pub(crate) const GREATEST_U32: Self = Self::new(kernels::greatest_u32(), 4);
    pub(crate) const GREATEST_U64: Self = Self::wide(kernels::greatest_u64_tiled(), kernels::greatest_u64());
}

impl CellKernels {
    /// An element has an `f32` and an `f64`.
    pub(crate) fn add_vectors(values: Dtype) -> Option<Self> {
        let entry = match values {
            Dtype::F32 => kernels::add_f32_vectors(),
            Dtype::F16 => kernels::add_f16_vectors(),
            Dtype::Bf16 => kernels::add_bf16_vectors(),
            _ => return None,
        };
        Some(Self {
            columns: 4,
            ..Self::new(entry, 12)
        })
    }

    /// The second pass of a ranking, which finds something of this dtype for each element.
    pub(crate) fn winners(found: Dtype) -> Self {
        Self::new(kernels::find_winners(), found.size().max(4))
    }

    /// Whether the device has what one of them needs.
    pub(crate) fn runs_on(self, queue: Queue<'_>) -> Result<bool, Error> {
        for entry in std::iter::once(self.tiled).chain(self.untiled) {
            if queue.optional_kernel(entry)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    const fn new(tiled: Entry, cell_bytes: usize) -> Self {
        Self {
            tiled,
            untiled: None,
            cell_bytes,
            columns: 1,
            start: 0,
            update: Update::Instruction,
        }
    }

    const fn wide(tiled: Entry, untiled: Entry) -> Self {
        Self {
            untiled: Some(untiled),
            ..Self::new(tiled, 8)
        }
    }

    /// `one` is the bits that stand for 1 in its cells.
    const fn product_from(self, one: u64) -> Self {
        Self {
            start: one,
            update: Update::Loop,
            ..self
        }
    }
}
