//! Arrays whose element type is known only at run time.

use crate::memory::Memory;
use anyhow::Context;
use bytemuck::Pod;
use omnatomic_scatter::{Element, Kind, View, ViewMut, bf16, f16};

pub(crate) use omnatomic_scatter::Dtype;

/// Elements in row-major order and this machine's byte order.
pub(crate) struct Array {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    memory: Memory,
}

impl Array {
    /// The size of such an array, unless that overflows.
    pub(crate) fn bytes_for(dtype: Dtype, shape: &[usize]) -> Option<usize> {
        if shape.contains(&0) {
            return Some(0);
        }
        shape
            .iter()
            .try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len))
    }

    pub(crate) fn zeros(dtype: Dtype, shape: &[usize]) -> anyhow::Result<Self> {
        let memory = Memory::zeros(Self::bytes_for(dtype, shape).unwrap_or(usize::MAX))
            .with_context(|| format!("cannot allocate {shape:?} values of {dtype}"))?;
        Ok(Self::new(dtype, shape, memory))
    }

    /// `memory` has the size of such an array.
    pub(crate) fn new(dtype: Dtype, shape: &[usize], memory: Memory) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
            memory,
        }
    }

    /// An array of the first of `elements`, in order.
    pub(crate) fn collect<T: Element + Pod>(
        shape: &[usize],
        elements: impl Iterator<Item = T>,
    ) -> anyhow::Result<Self> {
        let mut array = Self::zeros(Dtype::of::<T>(), shape)?;
        for (place, element) in array.as_mut().iter_mut().zip(elements) {
            *place = element;
        }
        Ok(array)
    }

    /// The elements as `T`, which is the dtype's own type, or bytes.
    pub(crate) fn as_ref<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }

    pub(crate) fn as_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.memory.as_mut())
    }

    /// The elements of a row along the first axis.
    pub(crate) fn width(&self) -> usize {
        self.shape
            .iter()
            .skip(1)
            .fold(1, |width, &len| width.saturating_mul(len))
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::from_bytes(&self.memory[..], self.dtype, &self.shape).expect(WHOLE)
    }

    /// One column of a matrix, where it lies.
    pub(crate) fn column(&self, nth: usize) -> View<'_> {
        let (rows, width) = (self.shape[0], self.width());
        assert!(nth < width);
        let start = self.memory.as_ptr().wrapping_add(nth * self.dtype.size());
        // SAFETY: each row has that column, and the view borrows the array.
        unsafe { View::from_raw_parts(start, self.dtype, &[rows], &[width as isize]) }.expect(WHOLE)
    }

    /// What gives the element at a position, of an array that is not complex.
    pub(crate) fn numbers(&self) -> impl Fn(usize) -> f64 {
        let read: fn(&Self, usize) -> f64 = match (self.dtype.kind(), self.dtype.size()) {
            (Kind::Float, 2) if self.dtype == Dtype::Bf16 => {
                |all, at| all.as_ref::<bf16>()[at].into()
            }
            (Kind::Float, 2) => |all, at| all.as_ref::<f16>()[at].into(),
            (Kind::Float, 4) => |all, at| all.as_ref::<f32>()[at].into(),
            (Kind::Float, _) => |all, at| all.as_ref::<f64>()[at],
            (Kind::Signed, 1) => |all, at| all.as_ref::<i8>()[at].into(),
            (Kind::Signed, 2) => |all, at| all.as_ref::<i16>()[at].into(),
            (Kind::Signed, 4) => |all, at| all.as_ref::<i32>()[at].into(),
            (Kind::Signed, _) => |all, at| all.as_ref::<i64>()[at] as f64,
            (Kind::Bool, _) | (Kind::Unsigned, 1) => |all, at| all.as_ref::<u8>()[at].into(),
            (Kind::Unsigned, 2) => |all, at| all.as_ref::<u16>()[at].into(),
            (Kind::Unsigned, 4) => |all, at| all.as_ref::<u32>()[at].into(),
            (Kind::Unsigned, _) => |all, at| all.as_ref::<u64>()[at] as f64,
            (Kind::Complex, _) => unreachable!("complex numbers have no order"),
        };
        move |at| read(self, at)
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::from_bytes(self.memory.as_mut(), self.dtype, &self.shape).expect(WHOLE)
    }
}

const WHOLE: &str = "an array's memory is aligned, and has the size of its shape";
