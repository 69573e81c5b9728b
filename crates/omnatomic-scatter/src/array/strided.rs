//! Arrays of any rank, strides and dtype, in the host's memory.

use super::axes::{Axes, ByAxis, Form, Formed};
use super::{IndexSlice, Indices, Rows};
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::checkpoint;
use crate::{Dtype, Error};
use std::marker::PhantomData;
use std::ptr;

/// A borrowed array whose dtype, shape and strides are known at run time.
///
/// Rows that are contiguous are read where they lie, at any distance from each other. Other layouts
/// are copied first, outside the scratch limit.
#[derive(Clone, Debug)]
pub(crate) struct Strided<'a> {
    start: *const u8,
    dtype: Dtype,
    axes: Axes,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain bytes.
unsafe impl Send for Strided<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Strided<'_> {}

impl<'a> Strided<'a> {
    /// Elements in row-major order.
    ///
    /// # Safety
    /// They can be read for `'a`, and are aligned for the dtype.
    pub(crate) unsafe fn standard(start: *const u8, form: Form) -> Self {
        Self {
            start,
            dtype: form.dtype,
            axes: Axes::standard(form.shape, form.dtype.size()),
            borrow: PhantomData,
        }
    }

    /// A zero, repeated: for an array of which only the form counts.
    pub(crate) fn blank(form: Form) -> Self {
        static ZERO: u128 = 0;
        Self {
            start: ptr::from_ref(&ZERO).cast(),
            dtype: form.dtype,
            axes: Axes::standard(form.shape, 0),
            borrow: PhantomData,
        }
    }

    /// An array whose element `[i, j, ..]` lies `i * strides[0] + j * strides[1] + ..` elements
    /// after `start`. A stride may be negative or zero.
    ///
    /// # Safety
    /// Each element can be read for `'a`.
    pub(crate) unsafe fn from_raw_parts(
        start: *const u8,
        dtype: Dtype,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        if strides.len() != shape.len() {
            let expected = format!("one axis for each of {} strides", strides.len());
            return Err(Error::shape("an array", shape, expected));
        }
        let bytes = |stride: &isize| stride.wrapping_mul(dtype.size() as isize);
        let axes = Axes {
            shape: ByAxis::from_slice(shape),
            strides: strides.iter().map(bytes).collect(),
        };
        Self::aligned(start, dtype, axes)
    }

    /// The same bytes in row-major order, as an array of `form`, which has as many.
    pub(crate) fn reshaped(&self, form: Form) -> Result<Self, Error> {
        let size = self.dtype.size() as isize;
        let stride = match self.axes.single_stride(size) {
            Some(stride) if form.dtype == self.dtype => stride as usize,
            Some(stride) if stride == size => form.dtype.size(),
            _ => {
                return Err(Error::Unsupported(
                    "only a contiguous array takes another shape",
                ));
            }
        };
        Self::aligned(self.start, form.dtype, Axes::standard(form.shape, stride))
    }

    fn aligned(start: *const u8, dtype: Dtype, axes: Axes) -> Result<Self, Error> {
        // An empty array's pointer may be anything, even null.
        let start = match axes.len() {
            0 => ptr::dangling::<u128>().cast(),
            _ => start,
        };
        if !start.addr().is_multiple_of(dtype.real().size()) {
            return Err(Error::Unsupported("an array is not aligned for its dtype"));
        }
        Ok(Self {
            start,
            dtype,
            axes,
            borrow: PhantomData,
        })
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.axes.shape
    }

    /// Whether the elements can differ along an axis.
    pub(crate) fn varies_along(&self, axis: usize) -> bool {
        self.axes.shape[axis] > 1 && self.axes.strides[axis] != 0
    }

    /// The same elements, repeated along each axis of length 1 and each new last axis. `None` if
    /// another length differs.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Option<Self> {
        let mut view = self.clone();
        view.axes.strides.resize(shape.len(), 0);
        for (axis, &len) in self.shape().iter().enumerate() {
            match len {
                _ if len == *shape.get(axis)? => {}
                1 => view.axes.strides[axis] = 0,
                _ => return None,
            }
        }
        view.axes.shape = ByAxis::from_slice(shape);
        Some(view)
    }

    /// Only the first element along each axis that `keep` refuses, and without those axes.
    pub(crate) fn keep_axes(&self, keep: impl Fn(usize) -> bool) -> Self {
        let kept = || (0..self.shape().len()).filter(|&axis| keep(axis));
        let mut axes = Axes {
            shape: kept().map(|axis| self.axes.shape[axis]).collect(),
            strides: kept().map(|axis| self.axes.strides[axis]).collect(),
        };
        if self.axes.len() == 0 && axes.len() > 0 {
            // There is no first element.
            axes = Axes::standard(&[0], self.dtype.size());
        }
        Self { axes, ..*self }
    }

    /// Undoes [`broadcast`](Self::broadcast): each axis but `kept` that only repeats gets a length of 1.
    #[cfg(feature = "gpu")]
    pub(crate) fn without_repeats(mut self, kept: usize) -> Self {
        for axis in (0..self.shape().len()).filter(|&axis| axis != kept) {
            if self.axes.strides[axis] == 0 {
                self.axes.shape[axis] = self.axes.shape[axis].min(1);
            }
        }
        self
    }

    pub(crate) fn move_axis_to_front(mut self, axis: usize) -> Self {
        self.axes.move_to_front(axis);
        self
    }

    /// The nth of the arrays that the axes from `axis` on make.
    pub(crate) fn nth_slice(&self, axis: usize, nth: usize) -> Self {
        let [outer, axes] = self.axes.split(axis);
        assert!(nth < outer.len());
        Self {
            start: self.start.wrapping_offset(outer.offset(nth)),
            axes,
            ..*self
        }
    }

    /// As a matrix whose columns are the axes from `axis` on, if that takes no copy.
    pub(crate) fn as_rows(&self, axis: usize) -> Option<Rows<'a>> {
        let ([rows, row], size) = (self.axes.split(axis), self.dtype.size());
        let standard = row.len().wrapping_mul(size) as isize;
        let stride = match self.axes.len() {
            0 => standard,
            _ => rows
                .single_stride(standard)
                .filter(|_| row.is_standard(size))?,
        };
        // SAFETY: the rows are this view's elements.
        Some(unsafe {
            Rows::from_raw_parts(self.start, self.dtype, [rows.len(), row.len()], stride)
        })
    }

    /// Like [`as_rows`](Self::as_rows), through `copy` if need be. Single elements that lie apart
    /// are copied too, so one column is always a slice.
    pub(crate) fn to_rows<'b>(&self, axis: usize, copy: &'b mut Buffer) -> Result<Rows<'b>, Error>
    where
        'a: 'b,
    {
        let direct = |rows: &Rows| rows.width() > 1 || rows.as_slice::<u8>().is_some();
        if let Some(rows) = self.as_rows(axis).filter(direct) {
            return Ok(rows);
        }
        *copy = self.to_buffer()?;
        let shape = self.axes.split(axis).map(|axes| axes.len());
        Ok(Rows::from_bytes(copy.as_ref(), self.dtype, shape))
    }

    /// All elements in row-major order, as an index. `what` names the array in an error.
    pub(crate) fn to_indices<'b>(
        &self,
        what: &'static str,
        ignored: Option<i128>,
        copy: &'b mut Buffer,
    ) -> Result<Box<dyn Indices + 'b>, Error>
    where
        'a: 'b,
    {
        let column = self.to_rows(self.shape().len(), copy)?;
        macro_rules! by_dtype {
            ($($dtype:ident $int:ty),*) => {
                match self.dtype {
                    $(Dtype::$dtype => Ok(Box::new(IndexSlice::<$int>::new(column.contiguous(), ignored))),)*
                    other => Err(Error::dtype(what, other, "an integer type")),
                }
            };
        }
        by_dtype!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    }

    /// A copy in the standard layout.
    pub(crate) fn to_buffer(&self) -> Result<Buffer, Error> {
        let mut buffer = Buffer::zeroed(self.axes.len().saturating_mul(self.dtype.size()))?;
        self.copy_to(buffer.as_mut());
        Ok(buffer)
    }

    /// Writes the elements in the standard layout.
    pub(crate) fn copy_to(&self, copy: &mut [u8]) {
        self.axes
            .each_run(self.dtype.size(), |offset, position, bytes| {
                if position % (1 << 20) < bytes {
                    checkpoint();
                }
                let to = copy[position..][..bytes].as_mut_ptr();
                // SAFETY: a run is of this view's elements, and the copy is borrowed exclusively.
                unsafe { ptr::copy_nonoverlapping(self.start.offset(offset), to, bytes) };
            });
    }
}

impl Formed for Strided<'_> {
    fn form(&self) -> Form<'_> {
        Form {
            dtype: self.dtype,
            shape: self.shape(),
        }
    }
}

/// An output whose dtype, shape and strides are known at run time.
///
/// One that is not contiguous and row-major is made in a copy, outside the scratch limit.
#[derive(Debug)]
pub(crate) struct StridedMut<'a> {
    view: Strided<'a>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> StridedMut<'a> {
    /// # Safety
    /// The view's elements can be written for `'a`, and nothing else uses them meanwhile.
    pub(crate) unsafe fn new(view: Strided<'a>) -> Self {
        Self::of(view)
    }

    fn of(view: Strided<'a>) -> Self {
        let borrow = PhantomData;
        Self { view, borrow }
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.view.dtype
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    pub(crate) fn reborrow(&mut self) -> StridedMut<'_> {
        StridedMut::of(self.view.clone())
    }

    /// The elements with `axis` first, as bytes in the standard layout.
    pub(crate) fn standard(&mut self, axis: usize) -> Result<Standard<'_>, Error> {
        let view = self.view.clone().move_axis_to_front(axis);
        let in_place = view.axes.is_standard(view.dtype.size());
        let copy = (!in_place).then(|| view.to_buffer()).transpose()?;
        Ok(Standard { view, copy })
    }
}

/// An output in the standard layout: itself, or a copy that is written back when this is dropped.
pub(crate) struct Standard<'a> {
    /// Of a [`StridedMut`] that is borrowed for `'a`.
    view: Strided<'a>,
    copy: Option<Buffer>,
}

impl Standard<'_> {
    pub(crate) fn dtype(&self) -> Dtype {
        self.view.dtype
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        let Strided {
            start, dtype, axes, ..
        } = &self.view;
        match &mut self.copy {
            Some(copy) => copy.as_mut(),
            // SAFETY: the elements are contiguous, and this has sole use of them.
            None => unsafe {
                std::slice::from_raw_parts_mut(start.cast_mut(), axes.len() * dtype.size())
            },
        }
    }
}

impl Drop for Standard<'_> {
    fn drop(&mut self) {
        let Some(copy) = &self.copy else { return };
        let Strided {
            start, dtype, axes, ..
        } = &self.view;
        let copy = copy.as_ref::<u8>();
        axes.each_run(dtype.size(), |offset, position, bytes| {
            let from = copy[position..][..bytes].as_ptr();
            // SAFETY: a run is of the output's elements, of which this has sole use.
            unsafe { ptr::copy_nonoverlapping(from, start.cast_mut().offset(offset), bytes) };
        });
    }
}
