//! A copy of an array that the host cannot read where it lies.

use super::axes::{ByAxis, Form, elements};
use super::strided::Strided;
use crate::runtime::memory::Buffer;
use crate::{Dtype, Error};

/// An array in the standard layout that owns its elements.
pub(crate) struct Owned {
    pub(crate) bytes: Buffer,
    dtype: Dtype,
    shape: ByAxis<usize>,
}

impl Owned {
    pub(crate) fn zeroed(form: Form) -> Result<Self, Error> {
        Ok(Self {
            bytes: Buffer::zeroed(elements(form.shape).saturating_mul(form.dtype.size()))?,
            dtype: form.dtype,
            shape: ByAxis::from_slice(form.shape),
        })
    }

    pub(crate) fn view(&self) -> Strided<'_> {
        self.at(self.bytes.as_ref::<u8>().as_ptr())
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn view_mut(&mut self) -> super::StridedMut<'_> {
        let start = self.bytes.as_mut::<u8>().as_mut_ptr();
        // SAFETY: the buffer is borrowed exclusively.
        unsafe { super::StridedMut::new(self.at(start)) }
    }

    /// `start` is the buffer's.
    fn at(&self, start: *const u8) -> Strided<'_> {
        let form = Form {
            dtype: self.dtype,
            shape: &self.shape,
        };
        // SAFETY: the buffer holds these elements, and is aligned for any.
        unsafe { Strided::standard(start, form) }
    }
}
