//! Arrays of any length on a device.

use crate::Error;
use bytemuck::Pod;
use omnatomic_launch::{Binding, Buffer, Device};
use std::sync::{PoisonError, RwLock};

/// The most bytes in one buffer, so that a kernel counts them in 32 bits with room to spare.
const MAX_PART_BYTES: u64 = 1 << 30;

/// The most bytes to put in one buffer: a power of two, so that no element or vector straddles two.
pub(super) fn part_bytes(device: &Device) -> usize {
    1 << device
        .info()
        .limits
        .buffer_bytes
        .clamp(16, MAX_PART_BYTES)
        .ilog2()
}

fn part_len<T>(device: &Device) -> usize {
    (part_bytes(device) / size_of::<T>().max(1)).max(1)
}

/// An array in a device's memory. One that is past the device's limit for a buffer takes several.
#[derive(Debug)]
pub struct DeviceArray<T> {
    buffers: Vec<Buffer<T>>,
    /// The most elements that a kernel is given at once. Each buffer but the last has this many.
    part_len: usize,
    len: usize,
    /// Whether safe code may hold one of the buffers, and so write to it at any time. If none can, the
    /// CPU engine reads the array where it lies, under this lock.
    is_lent: RwLock<bool>,
}

impl<T: Pod> DeviceArray<T> {
    pub(crate) fn zeroed(device: &Device, len: usize) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes as u64 > device.info().limits.memory_bytes {
            return Err(Error::OutOfMemory { bytes });
        }
        let part_len = part_len::<T>(device);
        let step = match bytes.next_multiple_of(4) as u64 <= device.info().limits.buffer_bytes {
            true => len.max(1),
            false => part_len,
        };
        let buffers = (0..len)
            .step_by(step)
            .map(|start| device.zeroed(step.min(len - start)));
        Ok(Self {
            buffers: buffers.collect::<Result<_, _>>()?,
            part_len,
            len,
            is_lent: RwLock::new(false),
        })
    }

    pub(crate) fn upload(device: &Device, data: &[T]) -> Result<Self, Error> {
        let mut array = Self::zeroed(device, data.len())?;
        array.copy_from(data)?;
        Ok(array)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffers that hold it, in order, for kernels of your own to fill or read. After this the CPU
    /// copies the array for each call that reads it, since a kernel might be writing it.
    pub fn buffers(&self) -> &[Buffer<T>] {
        if !*self.is_lent.read().unwrap_or_else(PoisonError::into_inner) {
            *self.is_lent.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
        &self.buffers
    }

    pub(super) fn is_lent(&self) -> &RwLock<bool> {
        &self.is_lent
    }

    pub(super) fn bindings(&self) -> Vec<Binding<'_>> {
        self.buffers.iter().map(Buffer::bind).collect()
    }

    pub(super) fn part_bytes(&self) -> usize {
        self.part_len * size_of::<T>()
    }

    /// Overwrites it with `data`.
    ///
    /// # Panics
    /// If the lengths differ.
    pub fn copy_from(&mut self, data: &[T]) -> Result<(), Error> {
        assert_eq!(
            data.len(),
            self.len,
            "the slice and the device array differ in length"
        );
        for (buffer, start) in self.buffers.iter().zip((0..).step_by(self.part_len)) {
            buffer.write(0, &data[start..][..buffer.len()])?;
        }
        Ok(())
    }

    /// Copies it into `data`.
    ///
    /// # Panics
    /// If the lengths differ.
    pub fn copy_to(&self, data: &mut [T]) -> Result<(), Error> {
        assert_eq!(
            data.len(),
            self.len,
            "the slice and the device array differ in length"
        );
        for (buffer, start) in self.buffers.iter().zip((0..).step_by(self.part_len)) {
            buffer.read(0, &mut data[start..][..buffer.len()])?;
        }
        Ok(())
    }

    /// Copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut data = vec![T::zeroed(); self.len];
        self.copy_to(&mut data)?;
        Ok(data)
    }
}

/// An array in a buffer of your own, which may be [borrowed](Device::borrow_buffer) memory.
impl<T: Pod> From<Buffer<T>> for DeviceArray<T> {
    fn from(buffer: Buffer<T>) -> Self {
        Self {
            part_len: part_len::<T>(buffer.bind().device()),
            len: buffer.len(),
            buffers: vec![buffer],
            is_lent: RwLock::new(false),
        }
    }
}
