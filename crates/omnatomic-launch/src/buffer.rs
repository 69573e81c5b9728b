//! Memory on a device.

use crate::allocation::Allocation;
use crate::device::Addresses;
use crate::{Binding, Device, Download, Error, Result, Stream};
use bytemuck::Pod;
use std::any::Any;
use std::marker::PhantomData;

/// An array in a device's own memory. Once dropped, it is freed when the work that uses it has ended.
///
/// Its methods block. Each comes after all the work on this buffer that any stream has been given.
///
/// With the `unsafe` launch a kernel may view it as any element type. It sees exactly the buffer's bytes, but one that takes
/// narrow elements as whole words, as with `Packed`, also gets the word that they end in.
#[derive(Debug)]
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
}

impl Device {
    /// Allocates `len` zeroed elements.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let stream = self.stream();
        let buffer = stream.zeroed(len)?;
        stream.wait_for_fill()?;
        Ok(buffer)
    }

    /// Allocates a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = if covers_its_words(data) {
            Buffer::allocate(self, data.len())?
        } else {
            self.zeroed(data.len())?
        };
        buffer.write(0, data)?;
        Ok(buffer)
    }

    /// Uses `len` elements of another library's CUDA or HIP memory, and never frees them. This makes
    /// no call to the driver. A kernel is given exactly their length, and their
    /// [alignment](Binding::alignment) may be no more than that of `T`.
    ///
    /// # Errors
    /// [`Error::Unsupported`] on any other device, and [`Error::Invalid`] if `address` is null or
    /// not aligned for `T`. With no elements, any address will do.
    ///
    /// # Safety
    /// This device's context can reach the elements until the buffer has been dropped and the work
    /// that uses it has ended. The owner's work on them is ordered with that work, as it is when
    /// both are on one [stream](Self::borrow_stream). So is the work on any other buffer that
    /// overlaps them. A kernel takes them as cells of `Global` space only if they lie in that space.
    pub unsafe fn borrow_buffer<T: Pod>(&self, address: u64, len: usize) -> Result<Buffer<T>> {
        self.require_borrowing()?;
        let bytes = self.within_limit(len as u128 * size_of::<T>() as u128)?;
        let aligned = address.is_multiple_of(align_of::<T>() as u64);
        if bytes > 0 && (address == 0 || !aligned || address.checked_add(bytes as u64).is_none()) {
            return Err(Error::Invalid(format!(
                "{address:#x} cannot be the address of {len} elements aligned to {}",
                align_of::<T>()
            )));
        }
        Ok(Buffer::new(Allocation::borrowed(self, address, bytes), len))
    }

    /// Uses `len` elements, from `offset` bytes into a `VkBuffer` of the [device's owner](Self::borrow_vulkan),
    /// and never destroys it. Like any buffer here, it reaches to the end of its last 32-bit word.
    ///
    /// # Errors
    /// [`Error::Unsupported`] on any other device. [`Error::Invalid`] if `buffer` is null or seen to be
    /// too short, or if `offset` is not a multiple of 4, of `T`'s alignment and of the device's
    /// `minStorageBufferOffsetAlignment`, which is at most 256. With no elements, any buffer will do.
    ///
    /// # Safety
    /// The buffer was made on this device, with the usages `STORAGE_BUFFER`, `TRANSFER_SRC` and
    /// `TRANSFER_DST`. It holds those words, is bound to memory, and may be used by the queue's family.
    /// All that stays so until the result has been dropped and the work that uses it has ended. The
    /// owner's work on it is ordered with that work, as it is when both are on the one queue.
    pub unsafe fn borrow_vulkan_buffer<T: Pod>(
        &self,
        buffer: u64,
        offset: u64,
        len: usize,
    ) -> Result<Buffer<T>> {
        if self.addresses != Addresses::BorrowedVulkan {
            let id = &self.info.id;
            return Err(Error::Unsupported(format!(
                "{id} cannot borrow a `VkBuffer`: only a device from `borrow_vulkan` can"
            )));
        }
        let bytes = self.whole_words::<T>(len)?;
        if bytes == 0 {
            return Buffer::allocate(self, len);
        }
        if buffer == 0 || !offset.is_multiple_of(align_of::<T>() as u64) {
            return Err(Error::Invalid(format!(
                "offset {offset} in the buffer {buffer:#x} cannot hold elements aligned to {}",
                align_of::<T>()
            )));
        }
        let address = (self.state()).call(|backend| backend.borrow(buffer, offset, bytes))?;
        Ok(Buffer::new(Allocation::borrowed(self, address, bytes), len))
    }

    /// The bytes of the words that hold `len` elements.
    fn whole_words<T>(&self, len: usize) -> Result<usize> {
        self.within_limit((len as u128 * size_of::<T>() as u128).next_multiple_of(4))
    }

    fn within_limit(&self, bytes: u128) -> Result<usize> {
        let info = self.info();
        let limit = info.limits.buffer_bytes.min(isize::MAX as u64);
        if bytes > limit.into() {
            let id = &info.id;
            return Err(Error::Unsupported(format!(
                "a buffer of {bytes} bytes is past the limit of {limit} on {id}"
            )));
        }
        Ok(bytes as usize)
    }
}

/// Whether a buffer of `data` has no other byte, which would need zeroing.
fn covers_its_words<T>(data: &[T]) -> bool {
    size_of_val(data) > 0 && size_of_val(data).is_multiple_of(4)
}

impl Stream {
    /// Allocates `len` elements, and enqueues their zeroing.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(self.device(), len)?;
        // Even an empty buffer has a word.
        let words = Binding::new(&buffer.allocation, buffer.allocation.bytes.max(4), 0);
        self.fill(words, 0)?;
        Ok(buffer)
    }

    /// Allocates a buffer, and enqueues a copy of `data` to it as [`upload_to`](Self::upload_to) does.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = match covers_its_words(data) {
            true => Buffer::allocate(self.device(), data.len())?,
            false => self.zeroed(data.len())?,
        };
        self.enqueue_write(buffer.part(0, data.len())?, data)?;
        Ok(buffer)
    }

    /// Enqueues a copy of `data` over the elements of `to` from `start` on. `data` is read at once.
    ///
    /// CUDA and HIP do not wait for the stream. Vulkan does.
    pub fn upload_to<T: Pod>(&self, to: &Buffer<T>, start: usize, data: &[T]) -> Result<()> {
        self.enqueue_write(to.part(start, data.len())?, data)
    }

    /// Enqueues a copy to the host of what `from` holds after the work so far.
    ///
    /// CUDA and HIP do not wait for the stream. Vulkan does.
    pub fn download<T: Pod>(&self, from: &Buffer<T>) -> Result<Download<T>> {
        self.enqueue_read(from.part(0, from.len())?, from.len())
    }
}

impl<T: Pod> Buffer<T> {
    fn new(allocation: Allocation, len: usize) -> Self {
        Self {
            allocation,
            len,
            element: PhantomData,
        }
    }

    /// The caller writes all of its words before anything reads them.
    fn allocate(device: &Device, len: usize) -> Result<Self> {
        let bytes = device.whole_words::<T>(len)?;
        Ok(Self::new(Allocation::new(device, bytes)?, len))
    }

    /// Has the buffer hold `owner` until it is dropped, such as the handle of [borrowed](Device::borrow_buffer)
    /// memory. The work that uses the buffer may not have ended by then.
    #[must_use]
    pub fn keeping(mut self, owner: impl Any + Send + Sync) -> Self {
        self.allocation.keep(owner);
        self
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffer as an argument of a launch, a fill or a copy.
    pub fn bind(&self) -> Binding<'_> {
        let padding = self.allocation.bytes - self.len * size_of::<T>();
        Binding::new(&self.allocation, self.allocation.bytes, padding)
    }

    /// Its device pointer, on CUDA and HIP. The launcher cannot see work that uses it.
    pub fn address(&self) -> Option<u64> {
        (self.allocation.device.addresses == Addresses::Runtime).then_some(self.allocation.address)
    }

    /// Copies `data` over the elements from `start` on.
    pub fn write(&self, start: usize, data: &[T]) -> Result<()> {
        let part = self.part(start, data.len())?;
        self.stream().write(part, data)
    }

    /// Fills `data` with the elements from `start` on.
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<()> {
        let part = self.part(start, data.len())?;
        self.stream().read(part, data)
    }

    /// Copies all the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len];
        self.read(0, &mut data)?;
        Ok(data)
    }

    fn stream(&self) -> Stream {
        self.allocation.device.stream()
    }

    fn part(&self, start: usize, count: usize) -> Result<Binding<'_>> {
        if start > self.len || count > self.len - start {
            let len = self.len;
            return Err(Error::Invalid(format!(
                "{count} elements from {start} do not fit a buffer of {len}"
            )));
        }
        (self.bind()).slice(start * size_of::<T>(), count * size_of::<T>())
    }
}
