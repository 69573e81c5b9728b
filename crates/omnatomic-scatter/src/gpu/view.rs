//! Device arrays whose dtype and shape are known at run time.

use super::array::DeviceArray;
use super::operand::Operand;
use crate::array::{ByAxis, Form, Formed, Owned, Strided, elements};
use crate::{Dtype, Error};
use bytemuck::Pod;
use omnatomic_launch::{Binding, Device};
use omnatomic_scatter_kernels::Encoding;
use std::sync::{RwLock, RwLockReadGuard};

/// A borrowed [`DeviceArray`], with a shape in row-major order.
#[derive(Clone, Debug)]
pub(crate) struct DeviceView<'a> {
    buffers: Vec<Binding<'a>>,
    part_bytes: usize,
    is_lent: &'a RwLock<bool>,
    dtype: Dtype,
    shape: ByAxis<usize>,
    /// That of an index of 128 bits, for which `dtype` gives only the size.
    wide_index: Option<Encoding>,
}

impl<'a> DeviceView<'a> {
    /// With one axis. `dtype` has the size of `T`.
    pub(crate) fn new<T: Pod>(array: &'a DeviceArray<T>, dtype: Dtype) -> Self {
        assert_eq!(size_of::<T>(), dtype.size());
        Self {
            buffers: array.bindings(),
            part_bytes: array.part_bytes(),
            is_lent: array.is_lent(),
            dtype,
            shape: ByAxis::from_slice(&[array.len()]),
            wide_index: None,
        }
    }

    /// With no buffer: for an array of which only the form counts.
    pub(crate) fn blank(form: Form) -> Self {
        static NEVER: RwLock<bool> = RwLock::new(false);
        Self {
            buffers: Vec::new(),
            part_bytes: form.dtype.size(),
            is_lent: &NEVER,
            dtype: form.dtype,
            shape: ByAxis::from_slice(form.shape),
            wide_index: None,
        }
    }

    /// The same bytes as an array of `form`, which has as many.
    pub(crate) fn reshaped(self, form: Form) -> Result<Self, Error> {
        let is_askew = |buffer: &Binding| buffer.alignment() < form.dtype.real().size();
        if self.len() > 0 && self.buffers.iter().any(is_askew) {
            return Err(Error::Unsupported("an array is not aligned for its dtype"));
        }
        Ok(Self {
            dtype: form.dtype,
            shape: ByAxis::from_slice(form.shape),
            ..self
        })
    }

    /// Has the kernels read it as integers of 128 bits.
    pub(crate) fn read_as_wide_indices(&mut self, is_signed: bool) {
        self.wide_index = Some(Encoding {
            bits: 128,
            kind: u32::from(is_signed) * Encoding::SIGNED,
            fraction_bits: 0,
        });
    }

    pub(crate) fn is_on(&self, device: &Device) -> bool {
        self.buffers
            .iter()
            .all(|buffer| buffer.device().is_same(device))
    }

    /// Its elements where they lie, if that is the host's memory.
    ///
    /// # Safety
    /// Nothing else writes them while the result is used: the array is borrowed exclusively, or
    /// [`hold`](Self::hold) has succeeded.
    pub(crate) unsafe fn in_host_memory(&self) -> Option<Strided<'a>> {
        let [buffer] = self.buffers[..] else {
            return None;
        };
        // After a time-out, a kernel may still be running.
        let start = buffer
            .host_address()
            .filter(|_| !buffer.device().is_lost())?;
        // SAFETY: the buffer holds these elements for `'a`, and the launcher aligns it for any dtype.
        Some(unsafe { Strided::standard(start, self.form()) })
    }

    /// Keeps safe code from writing the array. `None` if that cannot be done.
    pub(crate) fn hold(&self) -> Option<RwLockReadGuard<'a, bool>> {
        self.is_lent.try_read().ok().filter(|is_lent| !**is_lent)
    }

    /// Waits, and copies it to the host.
    pub(crate) fn download(&self) -> Result<Owned, Error> {
        let mut copy = Owned::zeroed(self.form())?;
        self.read(copy.bytes.as_mut())?;
        Ok(copy)
    }

    /// Waits, and copies all of it into `bytes`.
    pub(crate) fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        for (buffer, part) in self
            .buffers
            .iter()
            .zip(bytes.chunks_mut(self.buffer_bytes()))
        {
            buffer.device().stream().read(*buffer, part)?;
        }
        Ok(())
    }

    /// Waits, and overwrites all of it.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        for (buffer, part) in self.buffers.iter().zip(bytes.chunks(self.buffer_bytes())) {
            buffer.device().stream().write(*buffer, part)?;
        }
        Ok(())
    }

    /// The most bytes that one of the buffers holds.
    fn buffer_bytes(&self) -> usize {
        match self.buffers.len() {
            1 => usize::MAX,
            _ => self.part_bytes,
        }
    }

    pub(super) fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(super) fn len(&self) -> usize {
        elements(&self.shape)
    }

    /// A complex number counts as two elements.
    pub(super) fn operand(&self) -> Result<Operand<'a>, Error> {
        let real = self.dtype.real();
        let len = self.len() * (self.dtype.size() / real.size());
        Operand::new(&self.buffers, self.part_bytes, len, real.encoding())
    }

    /// `what` names it in an error.
    pub(super) fn indices(&self, what: &'static str) -> Result<Operand<'a>, Error> {
        if let Some(encoding) = self.wide_index {
            return Operand::new(&self.buffers, self.part_bytes, self.len(), encoding);
        }
        match self.dtype.is_integer() {
            true => self.operand(),
            false => Err(Error::dtype(what, self.dtype, "an integer type")),
        }
    }
}

impl Formed for DeviceView<'_> {
    fn form(&self) -> Form<'_> {
        Form {
            dtype: self.dtype,
            shape: &self.shape,
        }
    }
}
