//! The caller's arrays, with their types erased, wherever they are.

use crate::array::{Form, Formed, Stored, Strided, StridedMut, elements};
#[cfg(feature = "gpu")]
use crate::gpu::view::DeviceView;
use crate::{Dtype, Element, Error};
use std::marker::PhantomData;

/// An array that a call can read.
///
/// It is a slice, an array, a `Vec`, a `DeviceArray`, or a pointer to one of those. With the features of
/// those names it can also be an `ndarray` array or view, or an `arrow` array of numbers or booleans.
pub trait AsView: Sealed {
    /// The type of its elements.
    type Element: Stored;

    #[doc(hidden)]
    fn as_view(&self) -> View<'_>;

    /// Its elements, if it is no more than a slice.
    #[doc(hidden)]
    #[inline]
    fn as_plain(&self) -> Option<&[Self::Element]> {
        None
    }
}

/// An array that a call can write.
pub trait AsViewMut: AsView {
    #[doc(hidden)]
    fn as_view_mut(&mut self) -> ViewMut<'_>;

    #[doc(hidden)]
    #[inline]
    fn as_plain_mut(&mut self) -> Option<&mut [Self::Element]> {
        None
    }
}

pub trait Sealed {}

/// A borrowed array on any device, whose dtype and shape are known at run time.
///
/// `From` makes one of any [`AsView`]. On the CPU, rows that are contiguous are read where they lie, at
/// any distance from each other. Other layouts are copied first, outside the scratch limit.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(super) place: Place<'a>,
    /// Which elements are not null. Only an array of one axis has it.
    pub(super) validity: Option<Bitmap<'a>>,
}

/// Where an array's elements are.
#[derive(Clone, Debug)]
pub(super) enum Place<'a> {
    Host(Strided<'a>),
    /// Booleans, eight to a byte, and their number.
    #[cfg(feature = "arrow")]
    Packed(Bitmap<'a>, usize),
    #[cfg(feature = "gpu")]
    Device(DeviceView<'a>),
}

/// Arrow's layout of bits: the least of each byte comes first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bitmap<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) offset: usize,
}

impl Bitmap<'_> {
    #[inline]
    pub(super) fn get(self, position: usize) -> bool {
        let bit = self.offset + position;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }
}

impl<'a> View<'a> {
    /// An array as one of `shape`, in row-major order.
    ///
    /// # Errors
    /// The shape has another number of elements.
    pub fn new<T: Element>(
        array: &'a (impl AsView<Element = T> + ?Sized),
        shape: &[usize],
    ) -> Result<Self, Error> {
        array.as_view().reshaped(Dtype::of::<T>(), shape)
    }

    /// Like [`new`](Self::new), from the elements' bytes, in this machine's order.
    ///
    /// # Errors
    /// Also, the bytes are not aligned for the dtype.
    pub fn from_bytes(
        bytes: &'a (impl AsView<Element = u8> + ?Sized),
        dtype: Dtype,
        shape: &[usize],
    ) -> Result<Self, Error> {
        bytes.as_view().reshaped(dtype, shape)
    }

    /// An array in the host's memory whose element `[i, j, ..]` lies `i * strides[0] + j * strides[1] + ..`
    /// elements after `start`. A stride may be negative or zero.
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
        // SAFETY: the caller's promise.
        let strided = unsafe { Strided::from_raw_parts(start, dtype, shape, strides) };
        strided.map(|strided| Self::at(Place::Host(strided)))
    }

    /// Marks elements as null, as Arrow does: element `i` is null if bit `offset + i` of `bitmap` is 0,
    /// counting from the least bit of each byte. An item takes no part if its index, value, source or
    /// weight is null.
    ///
    /// # Errors
    /// The array has not one axis, or the bitmap is too short.
    pub fn with_validity(mut self, bitmap: &'a [u8], offset: usize) -> Result<Self, Error> {
        let &[len] = self.shape() else {
            return Err(NULLS_NEED_A_VECTOR);
        };
        if offset.saturating_add(len).div_ceil(8) > bitmap.len() {
            let expected = format_args!("a bit for each of {len} elements, after {offset}");
            return Err(Error::shape("the bitmap", &[bitmap.len()], expected));
        }
        self.validity = Some(Bitmap {
            bytes: bitmap,
            offset,
        });
        Ok(self)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.form().dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.form().shape
    }

    pub(super) fn at(place: Place<'a>) -> Self {
        Self {
            place,
            validity: None,
        }
    }

    /// Stands for the values of a problem that is only planned, of which only the length counts.
    pub(super) fn rows(len: usize) -> Self {
        Self::at(Place::Host(Strided::blank(Form {
            dtype: Dtype::U8,
            shape: &[len],
        })))
    }

    /// No elements, of the same dtype.
    pub(super) fn emptied(&self) -> Self {
        Self::at(Place::Host(Strided::blank(Form {
            dtype: self.dtype(),
            shape: &[0],
        })))
    }

    pub(super) fn reshaped(self, dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        let form = Form { dtype, shape };
        let bytes = elements(self.shape()).saturating_mul(self.dtype().size());
        if dtype == self.dtype() && shape == self.shape() {
            return Ok(self);
        } else if elements(shape).checked_mul(dtype.size()) != Some(bytes) {
            let expected = format_args!("{bytes} bytes of {dtype}");
            return Err(Error::shape("an array", shape, expected));
        } else if self.validity.is_some() {
            return Err(NULLS_NEED_A_VECTOR);
        }
        Ok(Self::at(match self.place {
            Place::Host(strided) => Place::Host(strided.reshaped(form)?),
            #[cfg(feature = "arrow")]
            Place::Packed(..) => return Err(Error::Unsupported("packed booleans have one axis")),
            #[cfg(feature = "gpu")]
            Place::Device(view) => Place::Device(view.reshaped(form)?),
        }))
    }

    /// For code that works only on plain arrays in the host's memory.
    pub(crate) fn in_host_memory(&self) -> Result<&Strided<'a>, Error> {
        match (&self.place, self.validity) {
            (Place::Host(strided), None) => Ok(strided),
            _ => Err(Error::Unsupported(
                "this takes only arrays in the host's memory, with no nulls",
            )),
        }
    }
}

const NULLS_NEED_A_VECTOR: Error =
    Error::Unsupported("an array with nulls has one axis, so its items cannot be rows");

impl Formed for View<'_> {
    fn form(&self) -> Form<'_> {
        match &self.place {
            Place::Host(strided) => strided.form(),
            #[cfg(feature = "arrow")]
            Place::Packed(_, len) => Form {
                dtype: Dtype::Bool,
                shape: std::slice::from_ref(len),
            },
            #[cfg(feature = "gpu")]
            Place::Device(view) => view.form(),
        }
    }
}

impl<'a, A: AsView<Element: Element> + ?Sized> From<&'a A> for View<'a> {
    fn from(array: &'a A) -> Self {
        array.as_view()
    }
}

/// An output on any device, whose dtype and shape are known at run time.
///
/// `From` makes one of any [`AsViewMut`]. One that is not contiguous and row-major is made in a copy,
/// outside the scratch limit.
#[derive(Debug)]
pub struct ViewMut<'a> {
    /// Its elements may be written, and nothing else uses them.
    view: View<'a>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> ViewMut<'a> {
    /// As [`View::new`].
    ///
    /// # Errors
    /// The shape has another number of elements.
    pub fn new<T: Element>(
        array: &'a mut (impl AsViewMut<Element = T> + ?Sized),
        shape: &[usize],
    ) -> Result<Self, Error> {
        array.as_view_mut().reshaped(Dtype::of::<T>(), shape)
    }

    /// As [`View::from_bytes`].
    ///
    /// # Errors
    /// Also, the bytes are not aligned for the dtype.
    pub fn from_bytes(
        bytes: &'a mut (impl AsViewMut<Element = u8> + ?Sized),
        dtype: Dtype,
        shape: &[usize],
    ) -> Result<Self, Error> {
        bytes.as_view_mut().reshaped(dtype, shape)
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
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self::of(View::from_raw_parts(
                start, dtype, shape, strides,
            )?))
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.view.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// # Safety
    /// The view's elements can be written for `'a`, and nothing else uses them meanwhile.
    pub(super) unsafe fn of(view: View<'a>) -> Self {
        let borrow = PhantomData;
        Self { view, borrow }
    }

    pub(super) fn reshaped(self, dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        let view = self.view.reshaped(dtype, shape)?;
        Ok(Self { view, ..self })
    }

    /// What it holds now.
    pub(super) fn contents(&self) -> &View<'_> {
        &self.view
    }

    /// As [`View::in_host_memory`].
    pub(crate) fn in_host_memory(&mut self) -> Result<StridedMut<'_>, Error> {
        let strided = self.view.in_host_memory()?.clone();
        // SAFETY: this has sole use of the elements, and is borrowed meanwhile.
        Ok(unsafe { StridedMut::new(strided) })
    }
}

impl<'a, A: AsViewMut<Element: Element> + ?Sized> From<&'a mut A> for ViewMut<'a> {
    fn from(array: &'a mut A) -> Self {
        array.as_view_mut()
    }
}
