//! Memory on a device.

use crate::{Device, Error, Result, driver::Handle};
use bytemuck::Pod;
use std::marker::PhantomData;

/// An array in a device's own memory, freed when dropped.
///
/// A kernel may view it as any element type. It sees the length rounded up to whole 32-bit words.
///
/// Vulkan can bind an empty buffer only with the `nullDescriptor` feature, which MoltenVK lacks.
/// Without it one byte is bound, in which a kernel finds no element of two bytes or more.
#[derive(Debug)]
pub struct Buffer<T> {
    raw: Raw,
    len: usize,
    element: PhantomData<T>,
}

/// A buffer of any element type, as an argument of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a>(pub(crate) &'a Raw);

#[derive(Debug)]
pub(crate) struct Raw {
    pub(crate) device: Device,
    pub(crate) handle: Handle,
    pub(crate) bytes: usize,
}

impl Device {
    /// Allocates `len` zeroed elements.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let raw = Raw::zeroed(self, len as u128 * size_of::<T>() as u128)?;
        Ok(Buffer {
            raw,
            len,
            element: PhantomData,
        })
    }

    /// Allocates a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.zeroed(data.len())?;
        buffer.write(0, data)?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffer as an argument of [`Kernel::launch`](crate::Kernel::launch).
    pub fn bind(&self) -> Binding<'_> {
        Binding(&self.raw)
    }

    /// Sets every 32-bit word to `word`.
    pub fn fill_words(&self, word: u32) -> Result<()> {
        self.raw.fill(word)
    }

    /// Copies `data` over the elements from `start` on.
    pub fn write(&self, start: usize, data: &[T]) -> Result<()> {
        let Some(offset) = self.offset(start, data.len())? else {
            return Ok(());
        };
        self.raw
            .device
            .state()
            .call(|driver| driver.write(self.raw.handle, offset, bytemuck::cast_slice(data)))
    }

    /// Fills `data` with the elements from `start` on.
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<()> {
        let Some(offset) = self.offset(start, data.len())? else {
            return Ok(());
        };
        self.raw
            .device
            .state()
            .call(|driver| driver.read(self.raw.handle, offset, bytemuck::cast_slice_mut(data)))
    }

    /// Copies all the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len];
        self.read(0, &mut data)?;
        Ok(data)
    }

    /// The byte offset of a range, or `None` if it is empty, which drivers refuse to copy.
    fn offset(&self, start: usize, count: usize) -> Result<Option<usize>> {
        if start > self.len || count > self.len - start {
            let len = self.len;
            return Err(Error::Invalid(format!(
                "{count} elements from {start} do not fit a buffer of {len}"
            )));
        }
        Ok((count * size_of::<T>() > 0).then_some(start * size_of::<T>()))
    }
}

impl Raw {
    fn zeroed(device: &Device, bytes: u128) -> Result<Self> {
        let info = device.info();
        let limit = info.limits.buffer_bytes.min(isize::MAX as u64);
        let bytes = bytes.next_multiple_of(4);
        if bytes > limit.into() {
            let id = &info.id;
            return Err(Error::Unsupported(format!(
                "a buffer of {bytes} bytes is past the limit of {limit} on {id}"
            )));
        }
        let bytes = bytes as usize;
        let handle = device.state().call(|driver| driver.alloc(bytes.max(4)))?;
        let raw = Self {
            device: device.clone(),
            handle,
            bytes,
        };
        raw.fill(0)?;
        Ok(raw)
    }

    fn fill(&self, word: u32) -> Result<()> {
        self.device
            .state()
            .call(|driver| driver.fill(self.handle, (self.bytes / 4).max(1), word))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.device.state().free(self.handle);
    }
}
