//! Device arrays whose dtype and shape are known at run time.

use super::array::DeviceArray;
use super::operand::Operand;
use crate::problem::shapes::Form;
use crate::view::elements;
use crate::{Dtype, Element, Error};
use bytemuck::Pod;
use omnatomic_launch::Binding;

/// A borrowed [`DeviceArray`], with a shape in row-major order. `From` gives it one axis.
#[derive(Clone, Debug)]
pub struct DeviceView<'a> {
    buffers: Vec<Binding<'a>>,
    part_bytes: usize,
    dtype: Dtype,
    shape: Vec<usize>,
}

impl<'a> DeviceView<'a> {
    /// The array as one of `shape`.
    ///
    /// # Errors
    /// The shape has another number of elements.
    pub fn new<T: Element + Pod>(
        array: &'a DeviceArray<T>,
        shape: &[usize],
    ) -> Result<Self, Error> {
        Self::from(array).reshaped(Dtype::of::<T>(), shape)
    }

    /// Like [`new`](Self::new), from the elements' bytes.
    ///
    /// # Errors
    /// Also, they are borrowed memory that is not aligned for the dtype.
    pub fn from_bytes(
        bytes: &'a DeviceArray<u8>,
        dtype: Dtype,
        shape: &[usize],
    ) -> Result<Self, Error> {
        Self::from(bytes).reshaped(dtype, shape)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn reshaped(self, dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        let bytes = self.len() * self.dtype.size();
        if elements(shape).checked_mul(dtype.size()) != Some(bytes) {
            return Err(Error::shape(
                "an array",
                shape,
                format_args!("{bytes} bytes of {dtype}"),
            ));
        }
        let is_askew = |buffer: &Binding| buffer.alignment() < dtype.real().size();
        if bytes > 0 && self.buffers.iter().any(is_askew) {
            return Err(Error::Unsupported("an array is not aligned for its dtype"));
        }
        Ok(Self {
            dtype,
            shape: shape.to_vec(),
            ..self
        })
    }

    pub(super) fn len(&self) -> usize {
        elements(&self.shape)
    }

    pub(super) fn form(&self) -> Form<'_> {
        Form {
            dtype: self.dtype,
            shape: &self.shape,
        }
    }

    /// A complex number counts as two elements.
    pub(super) fn operand(&self) -> Result<Operand<'a>, Error> {
        let real = self.dtype.real();
        let len = self.len() * (self.dtype.size() / real.size());
        Operand::new(&self.buffers, self.part_bytes, len, real.encoding())
    }

    /// `what` names it in an error.
    pub(super) fn indices(&self, what: &'static str) -> Result<Operand<'a>, Error> {
        match self.dtype.is_integer() {
            true => self.operand(),
            false => Err(Error::dtype(what, self.dtype, "an integer type")),
        }
    }
}

impl<'a, T: Element + Pod> From<&'a DeviceArray<T>> for DeviceView<'a> {
    fn from(array: &'a DeviceArray<T>) -> Self {
        Self {
            buffers: array.bindings(),
            part_bytes: array.part_bytes(),
            dtype: Dtype::of::<T>(),
            shape: vec![array.len()],
        }
    }
}

/// A [`DeviceView`] of an array that a call may write.
#[derive(Debug)]
pub struct DeviceViewMut<'a>(pub(super) DeviceView<'a>);

impl<'a> DeviceViewMut<'a> {
    /// As [`DeviceView::new`].
    pub fn new<T: Element + Pod>(
        array: &'a mut DeviceArray<T>,
        shape: &[usize],
    ) -> Result<Self, Error> {
        DeviceView::new(array, shape).map(Self)
    }

    /// As [`DeviceView::from_bytes`].
    pub fn from_bytes(
        bytes: &'a mut DeviceArray<u8>,
        dtype: Dtype,
        shape: &[usize],
    ) -> Result<Self, Error> {
        DeviceView::from_bytes(bytes, dtype, shape).map(Self)
    }
}

impl<'a, T: Element + Pod> From<&'a mut DeviceArray<T>> for DeviceViewMut<'a> {
    fn from(array: &'a mut DeviceArray<T>) -> Self {
        Self(DeviceView::from(&*array))
    }
}
