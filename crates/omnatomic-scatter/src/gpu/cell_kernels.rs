//! The general kernels for each way to update a cell.

use super::pace::Update;
use omnatomic_kernels::scatter as kernels;
use omnatomic_launch::Entry;

#[derive(Clone, Copy)]
pub(super) struct CellKernels {
    /// It can follow any strategy.
    pub(super) tiled: Entry,
    /// For a device that has 64-bit atomics in buffers only.
    pub(super) untiled: Option<Entry>,
    pub(super) cell_bytes: usize,
    /// The bits with which each cell starts.
    pub(super) start: u64,
    /// At best: a device may lack a float add.
    pub(super) update: Update,
}

#[rustfmt::skip]
impl CellKernels {
    pub(super) const COUNT: Self = Self::narrow(kernels::count());
    pub(super) const ADD_U32: Self = Self::narrow(kernels::add_u32());
    pub(super) const ADD_U64: Self = Self::wide(kernels::add_u64_tiled(), kernels::add_u64());
    pub(super) const ADD_F32: Self = Self::narrow(kernels::add_f32());
    pub(super) const ADD_F64: Self = Self::wide(kernels::add_f64_tiled(), kernels::add_f64());
    pub(super) const ADD_EXACT: Self = Self::wide(kernels::add_exact_tiled(), kernels::add_exact());
    pub(super) const MULTIPLY_U32: Self = Self::narrow(kernels::multiply_u32()).product_from(1);
    pub(super) const MULTIPLY_U64: Self = Self::wide(kernels::multiply_u64_tiled(), kernels::multiply_u64()).product_from(1);
    pub(super) const MULTIPLY_F32: Self = Self::narrow(kernels::multiply_f32()).product_from(1f32.to_bits() as u64);
    pub(super) const MULTIPLY_F64: Self = Self::wide(kernels::multiply_f64_tiled(), kernels::multiply_f64()).product_from(1f64.to_bits());
    pub(super) const GREATEST_U32: Self = Self::narrow(kernels::greatest_u32());
    pub(super) const GREATEST_U64: Self = Self::wide(kernels::greatest_u64_tiled(), kernels::greatest_u64());
}

impl CellKernels {
    const fn narrow(tiled: Entry) -> Self {
        Self {
            tiled,
            untiled: None,
            cell_bytes: 4,
            start: 0,
            update: Update::Instruction,
        }
    }

    const fn wide(tiled: Entry, untiled: Entry) -> Self {
        Self {
            untiled: Some(untiled),
            cell_bytes: 8,
            ..Self::narrow(tiled)
        }
    }

    const fn product_from(self, one: u64) -> Self {
        Self {
            start: one,
            update: Update::Loop,
            ..self
        }
    }
}
