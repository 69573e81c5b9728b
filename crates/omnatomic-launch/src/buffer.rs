//! Memory on a device.

use crate::driver::Handle;
use crate::ledger::Id;
use crate::{Binding, Device, Error, Result, Stream};
use bytemuck::Pod;
use std::any::Any;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;

/// An array in a device's own memory. Once dropped, it is freed when the work that uses it has ended.
///
/// Its methods block. Each comes after all the work on this buffer that any stream has been given.
///
/// A kernel may view it as any element type. It sees exactly the buffer's bytes, but one that takes
/// narrow elements as whole words, as with `Packed`, also gets the word that they end in.
#[derive(Debug)]
pub struct Buffer<T> {
    raw: Raw,
    len: usize,
    element: PhantomData<T>,
}

#[derive(Debug)]
pub(crate) struct Raw {
    pub(crate) device: Device,
    pub(crate) id: Id,
    pub(crate) address: Handle,
    bytes: usize,
    borrowed: bool,
    /// It is only ever dropped, so no panic can leave it half changed.
    keeper: Option<AssertUnwindSafe<Box<dyn Any + Send + Sync>>>,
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
        // Only bytes that `data` does not cover need zeroing.
        let buffer = if size_of_val(data) > 0 && size_of_val(data).is_multiple_of(4) {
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
    /// both are on one [stream](Self::borrow_stream).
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
        Ok(Buffer::new(self, address, len, bytes, Owner::Caller))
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

    fn alloc(&self, bytes: usize) -> Result<Handle> {
        let state = &mut *self.state();
        state.ledger.reclaim();
        match state.call(|backend| backend.alloc(bytes)) {
            Err(Error::OutOfMemory(_)) if state.ledger.holds_memory() => {
                state.ledger.drain()?;
                state.call(|backend| backend.alloc(bytes))
            }
            other => other,
        }
    }
}

#[derive(PartialEq)]
enum Owner {
    Launcher,
    Caller,
}

impl<T: Pod> Buffer<T> {
    fn new(device: &Device, address: Handle, len: usize, bytes: usize, owner: Owner) -> Self {
        let raw = Raw {
            device: device.clone(),
            id: device.state().ledger.new_id(),
            address,
            bytes,
            borrowed: owner == Owner::Caller,
            keeper: None,
        };
        Self {
            raw,
            len,
            element: PhantomData,
        }
    }

    /// The caller writes all of [`bind_allocation`](Self::bind_allocation) before anything reads it.
    pub(crate) fn allocate(device: &Device, len: usize) -> Result<Self> {
        let bytes = (len as u128 * size_of::<T>() as u128).next_multiple_of(4);
        let bytes = device.within_limit(bytes)?;
        let address = device.alloc(bytes.max(4))?;
        Ok(Self::new(device, address, len, bytes, Owner::Launcher))
    }

    /// Even an empty buffer has a word.
    pub(crate) fn bind_allocation(&self) -> Binding<'_> {
        Binding::new(&self.raw, self.raw.bytes.max(4), 0)
    }

    /// Has the buffer hold `owner` until it is dropped, such as the handle of [borrowed](Device::borrow_buffer)
    /// memory. The work that uses the buffer may not have ended by then.
    #[must_use]
    pub fn keeping(mut self, owner: impl Any + Send + Sync) -> Self {
        self.raw.keeper = Some(AssertUnwindSafe(Box::new((self.raw.keeper.take(), owner))));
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
        let padding = self.raw.bytes - self.len * size_of::<T>();
        Binding::new(&self.raw, self.raw.bytes, padding)
    }

    /// Its device pointer, on CUDA and HIP. The launcher cannot see work that uses it.
    pub fn address(&self) -> Option<u64> {
        self.raw.device.can_borrow.then_some(self.raw.address)
    }

    /// Sets every 32-bit word to `word`.
    pub fn fill_words(&self, word: u32) -> Result<()> {
        let stream = self.stream();
        stream.fill(self.bind(), word)?;
        stream.wait_for_fill()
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
        self.raw.device.stream()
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

impl Drop for Raw {
    fn drop(&mut self) {
        let ledger = &mut self.device.state().ledger;
        if self.borrowed {
            ledger.return_buffer(self.id);
        } else {
            ledger.drop_buffer(self.id, self.address);
        }
    }
}
