//! Arrays of any rank, strides and dtype.

use super::axes::{Axes, elements};
use super::{IndexSlice, Indices, Rows};
use crate::problem::shapes::Form;
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::checkpoint;
use crate::{Dtype, Element, Error};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

/// A borrowed array whose dtype, shape and strides are known at run time.
///
/// Rows that are contiguous are read where they lie, at any distance from each other. Other layouts
/// are copied first, outside the scratch limit.
#[derive(Clone, Debug)]
pub struct View<'a> {
    start: *const u8,
    dtype: Dtype,
    axes: Axes,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain bytes.
unsafe impl Send for View<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// A slice as an array of `shape`, in row-major order.
    ///
    /// # Errors
    /// The shape has another number of elements.
    pub fn new<T: Element>(elements: &'a [T], shape: &[usize]) -> Result<Self, Error> {
        let bytes = ptr::slice_from_raw_parts(elements.as_ptr().cast(), size_of_val(elements));
        Self::standard(bytes, Dtype::of::<T>(), shape)
    }

    /// Like [`new`](Self::new), from elements in this machine's byte order.
    ///
    /// # Errors
    /// Also, the bytes are not aligned for the dtype.
    pub fn from_bytes(bytes: &'a [u8], dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        Self::standard(bytes, dtype, shape)
    }

    /// An array whose element `[i, j, ..]` lies `i * strides[0] + j * strides[1] + ..` elements
    /// after `start`. A stride may be negative or zero.
    ///
    /// # Safety
    /// Each element can be read for `'a`. If something else changes one during a call, the call
    /// gives a wrong result or an error.
    ///
    /// # Errors
    /// `start` is not aligned for the dtype, or there is not one stride for each axis.
    pub unsafe fn from_raw_parts(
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
            shape: shape.to_vec(),
            strides: strides.iter().map(bytes).collect(),
        };
        Self::aligned(start, dtype, axes)
    }

    fn standard(bytes: *const [u8], dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        if elements(shape).checked_mul(dtype.size()) != Some(bytes.len()) {
            let expected = format!("{} bytes of {dtype}", bytes.len());
            return Err(Error::shape("an array", shape, expected));
        }
        Self::aligned(bytes.cast(), dtype, Axes::standard(shape, dtype.size()))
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

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.axes.shape
    }

    pub(crate) fn form(&self) -> Form<'_> {
        Form {
            dtype: self.dtype,
            shape: self.shape(),
        }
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
        view.axes.shape = shape.to_vec();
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

    /// The elements whose place along `axis` is in `range`.
    pub(crate) fn narrow(&self, axis: usize, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.shape()[axis]);
        let mut view = self.clone();
        view.axes.shape[axis] = range.len();
        if view.axes.len() > 0 {
            view.start = view
                .start
                .wrapping_offset(range.start as isize * view.axes.strides[axis]);
        }
        view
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
        let size = self.dtype.size();
        let mut buffer = Buffer::zeroed(self.axes.len().saturating_mul(size))?;
        let copy = buffer.as_mut::<u8>();
        self.axes.each_run(size, |offset, position, bytes| {
            if position % (1 << 20) < bytes {
                checkpoint();
            }
            let to = copy[position..][..bytes].as_mut_ptr();
            // SAFETY: a run is of this view's elements, and the buffer is new.
            unsafe { ptr::copy_nonoverlapping(self.start.offset(offset), to, bytes) };
        });
        Ok(buffer)
    }
}

/// An output whose dtype, shape and strides are known at run time.
///
/// One that is not contiguous and row-major is made in a copy, outside the scratch limit.
#[derive(Debug)]
pub struct ViewMut<'a> {
    view: View<'a>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> ViewMut<'a> {
    /// As [`View::new`].
    ///
    /// # Errors
    /// The shape has another number of elements.
    pub fn new<T: Element>(elements: &'a mut [T], shape: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(
            crate::dtype::output_bytes(elements),
            Dtype::of::<T>(),
            shape,
        )
    }

    /// As [`View::from_bytes`].
    ///
    /// # Errors
    /// Also, the bytes are not aligned for the dtype.
    pub fn from_bytes(bytes: &'a mut [u8], dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        View::standard(ptr::from_mut(bytes), dtype, shape).map(Self::of)
    }

    /// As [`View::from_raw_parts`].
    ///
    /// # Safety
    /// Each element can be read and written for `'a`, and nothing else uses it meanwhile: no other
    /// view in the same call either.
    ///
    /// # Errors
    /// As for [`View::from_raw_parts`].
    pub unsafe fn from_raw_parts(
        start: *mut u8,
        dtype: Dtype,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        // SAFETY: the caller promises more.
        unsafe { View::from_raw_parts(start, dtype, shape, strides) }.map(Self::of)
    }

    fn of(view: View<'a>) -> Self {
        let borrow = PhantomData;
        Self { view, borrow }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.view.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    pub(crate) fn form(&self) -> Form<'_> {
        Form {
            dtype: self.dtype(),
            shape: self.shape(),
        }
    }

    /// As [`View::narrow`].
    pub(crate) fn narrow(&mut self, axis: usize, range: Range<usize>) -> ViewMut<'_> {
        ViewMut::of(self.view.narrow(axis, range))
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
    /// Of a [`ViewMut`] that is borrowed for `'a`.
    view: View<'a>,
    copy: Option<Buffer>,
}

impl Standard<'_> {
    pub(crate) fn dtype(&self) -> Dtype {
        self.view.dtype
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        let View {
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
        let View {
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
