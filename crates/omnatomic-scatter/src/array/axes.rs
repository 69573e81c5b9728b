//! Shapes and strides.

use crate::Dtype;
use smallvec::SmallVec;

/// A number for each axis. Most arrays have few, and a small call should not wait for the allocator.
pub(crate) type ByAxis<T> = SmallVec<[T; 4]>;

/// What the checks read of an array, wherever it is.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    pub(crate) dtype: Dtype,
    pub(crate) shape: &'a [usize],
}

/// An array that has a dtype and a shape.
pub(crate) trait Formed {
    fn form(&self) -> Form<'_>;
}

/// The length of each axis, and its stride in bytes.
#[derive(Clone, Debug)]
pub(super) struct Axes {
    pub(super) shape: ByAxis<usize>,
    pub(super) strides: ByAxis<isize>,
}

/// The elements of a shape, saturated.
pub(crate) fn elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |len, &axis| len.saturating_mul(axis))
}

impl Axes {
    /// Row-major, with no gaps.
    pub(super) fn standard(shape: &[usize], element_bytes: usize) -> Self {
        let stride = |axis: usize| elements(&shape[axis + 1..]).wrapping_mul(element_bytes);
        Self {
            shape: ByAxis::from_slice(shape),
            strides: (0..shape.len()).map(|axis| stride(axis) as isize).collect(),
        }
    }

    pub(super) fn len(&self) -> usize {
        elements(&self.shape)
    }

    /// The axes before `at`, and the others.
    pub(super) fn split(&self, at: usize) -> [Self; 2] {
        [0..at, at..self.shape.len()].map(|axes| Self {
            shape: ByAxis::from_slice(&self.shape[axes.clone()]),
            strides: ByAxis::from_slice(&self.strides[axes]),
        })
    }

    pub(super) fn move_to_front(&mut self, axis: usize) {
        self.shape[..=axis].rotate_right(1);
        self.strides[..=axis].rotate_right(1);
    }

    /// The one stride that steps through all elements in row-major order, if there is one. With
    /// fewer than two elements any would do, and it is `any`.
    pub(super) fn single_stride(&self, any: isize) -> Option<isize> {
        let axes = self.shape.iter().zip(&self.strides).rev();
        let mut axes = axes.filter(|(len, _)| **len > 1);
        let Some((&len, &stride)) = axes.next().filter(|_| self.len() > 0) else {
            return Some(any);
        };
        let span = |len: usize, stride: isize| stride.wrapping_mul(len as isize);
        axes.try_fold(span(len, stride), |below, (&len, &stride)| {
            (stride == below).then_some(span(len, stride))
        })?;
        Some(stride)
    }

    pub(super) fn is_standard(&self, element_bytes: usize) -> bool {
        self.single_stride(element_bytes as isize) == Some(element_bytes as isize)
    }

    /// The distance from the first element to the nth, in row-major order.
    pub(super) fn offset(&self, mut nth: usize) -> isize {
        let mut offset = 0;
        for (&len, &stride) in self.shape.iter().zip(&self.strides).rev() {
            offset += (nth % len) as isize * stride;
            nth /= len;
        }
        offset
    }

    /// Calls `copy(offset, position, bytes)` for runs that cover all elements. `position` is the
    /// run's offset in the standard layout.
    #[inline(always)]
    pub(super) fn each_run(&self, size: usize, mut copy: impl FnMut(isize, usize, usize)) {
        if self.len() == 0 {
            return;
        }
        let [lines, line] = self.split(self.shape.len().saturating_sub(1));
        let (len, stride) = (line.len(), line.strides.first().copied().unwrap_or(0));
        for nth in 0..lines.len() {
            let (offset, position) = (lines.offset(nth), nth * len * size);
            // A size that the compiler knows makes each copy one move.
            let mut elements = |size: usize| {
                (0..len).for_each(|n| copy(offset + n as isize * stride, position + n * size, size))
            };
            match size {
                _ if stride == size as isize => copy(offset, position, len * size),
                4 => elements(4),
                8 => elements(8),
                _ => elements(size),
            }
        }
    }
}
