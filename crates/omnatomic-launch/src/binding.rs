//! Views of a buffer's bytes.

use crate::allocation::Allocation;
use crate::driver::Handle;
use crate::ledger::Access;
use crate::{Device, Error, Result};

/// A buffer of any element type, or a part of one: what a launch, a fill or a copy takes.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    allocation: &'a Allocation,
    offset: usize,
    bytes: usize,
    /// How many of the bytes only fill a whole buffer's last word.
    padding: usize,
    only_read: bool,
}

impl<'a> Binding<'a> {
    /// A kernel's argument starts a multiple of this many bytes into its buffer. Vulkan may ask for
    /// that much, so every device does.
    pub const ALIGN: usize = 256;

    pub(crate) fn new(allocation: &'a Allocation, bytes: usize, padding: usize) -> Self {
        Self {
            allocation,
            offset: 0,
            bytes,
            padding,
            only_read: false,
        }
    }

    /// The part that starts `offset` bytes in and is `bytes` long. A kernel sees exactly that length.
    pub fn slice(self, offset: usize, bytes: usize) -> Result<Self> {
        if offset > self.bytes || bytes > self.bytes - offset {
            return Err(Error::Invalid(format!(
                "{bytes} bytes from {offset} do not fit a buffer of {} bytes",
                self.bytes
            )));
        }
        Ok(Self {
            offset: self.offset + offset,
            bytes,
            padding: 0,
            ..self
        })
    }

    /// Its length. That of a whole buffer is rounded up to 32-bit words, unless it is borrowed from
    /// CUDA or HIP.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The largest power of two, up to [`ALIGN`](Self::ALIGN), that divides its address. A whole
    /// buffer has at least 16, unless it is borrowed.
    pub fn alignment(self) -> usize {
        1 << (self.address() | Self::ALIGN as u64).trailing_zeros()
    }

    /// The device that holds it.
    #[doc(hidden)]
    pub fn device(self) -> &'a Device {
        &self.allocation.device
    }

    /// Where its bytes lie in this program's memory, if its device [is the CPU](Device::is_cpu).
    /// Whoever uses the pointer must keep out the buffer's `write`, and every fill, copy and launch:
    /// those need only a shared reference.
    #[doc(hidden)]
    pub fn host_address(self) -> Option<*mut u8> {
        let pointer = std::ptr::with_exposed_provenance_mut(self.address() as usize);
        self.device().is_cpu().then_some(pointer)
    }

    pub(crate) fn bytes_without_padding(self) -> usize {
        self.bytes - self.padding
    }

    /// For work that cannot change it, and so may overlap other such work.
    pub(crate) fn only_read(self) -> Self {
        Self {
            only_read: true,
            ..self
        }
    }

    pub(crate) fn access(self) -> Access {
        Access {
            buffer: self.allocation.id,
            only_read: self.only_read,
        }
    }

    pub(crate) fn address(self) -> Handle {
        self.allocation.address + self.offset as u64
    }

    /// Whether it is another buffer over some of the same memory, as a borrowed one can be.
    pub(crate) fn is_an_alias_of(self, other: Binding<'_>) -> bool {
        let end = |part: Binding<'_>| part.address() + part.bytes as u64;
        self.device().is_same(other.device())
            && self.allocation.id != other.allocation.id
            && self.address().max(other.address()) < end(self).min(end(other))
    }

    pub(crate) fn can_be_an_argument(self) -> bool {
        self.bytes == 0 || self.offset.is_multiple_of(Self::ALIGN)
    }
}
