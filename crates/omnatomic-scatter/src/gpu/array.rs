//! Arrays of any length on a device.

use crate::{Dtype, Error, Index, Value};
use bytemuck::Pod;
use omnatomic_kernels::scatter::Format;
use omnatomic_launch::{Binding, Buffer, Device};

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

/// An array in a device's memory. One that is past the device's limit for a buffer takes several.
#[derive(Debug)]
pub struct DeviceArray<T> {
    parts: Vec<Buffer<T>>,
    part_len: usize,
    len: usize,
}

impl<T: Pod> DeviceArray<T> {
    pub(super) fn zeroed(device: &Device, len: usize) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes as u64 > device.info().limits.memory_bytes {
            return Err(Error::OutOfMemory { bytes });
        }
        let part_len = (part_bytes(device) / size_of::<T>().max(1)).max(1);
        let parts = (0..len)
            .step_by(part_len)
            .map(|start| device.zeroed(part_len.min(len - start)));
        Ok(Self {
            parts: parts.collect::<Result<_, _>>()?,
            part_len,
            len,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffers that hold it, in order, for kernels of your own to fill or read.
    pub fn buffers(&self) -> &[Buffer<T>] {
        &self.parts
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
        Ok(self
            .parts
            .iter()
            .zip(data.chunks(self.part_len))
            .try_for_each(|(part, data)| part.write(0, data))?)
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
        Ok(self
            .parts
            .iter()
            .zip(data.chunks_mut(self.part_len))
            .try_for_each(|(part, data)| part.read(0, data))?)
    }

    /// Copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut data = vec![T::zeroed(); self.len];
        self.copy_to(&mut data)?;
        Ok(data)
    }

    pub(super) fn get(&self, at: usize) -> Result<T, Error> {
        let mut element = [T::zeroed()];
        self.parts[at / self.part_len].read(at % self.part_len, &mut element)?;
        Ok(element[0])
    }

    fn view(&self, signed: bool, fraction_bits: u32) -> View<'_> {
        View {
            parts: self.parts.iter().map(Buffer::bind).collect(),
            part_len: self.part_len,
            len: self.len,
            format: Format {
                bits: 8 * size_of::<T>() as u32,
                signed: signed.into(),
                fraction_bits,
            },
        }
    }
}

/// An array whose type is known only at run time, so that the engine is compiled once.
pub(super) struct View<'a> {
    pub(super) parts: Vec<Binding<'a>>,
    pub(super) part_len: usize,
    pub(super) len: usize,
    pub(super) format: Format,
}

impl<'a> View<'a> {
    pub(super) fn of_values<T: Value>(array: &'a DeviceArray<T>) -> Self {
        let dtype = Dtype::of::<T>();
        array.view(dtype.is_signed_integer(), dtype.fraction_bits())
    }

    pub(super) fn of_indices<I: Index>(array: &'a DeviceArray<I>) -> Self {
        let all_ones: I = bytemuck::pod_read_unaligned(&[0xff; 16][..size_of::<I>()]);
        array.view(all_ones.value() < 0, 0)
    }

    /// The elements in one of the parts.
    pub(super) fn len_of(&self, part: usize) -> usize {
        self.part_len.min(self.len - part * self.part_len)
    }
}
