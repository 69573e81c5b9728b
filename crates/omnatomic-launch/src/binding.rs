//! Views of a buffer's bytes.

use crate::buffer::Raw;
use crate::driver::Handle;
use crate::ledger::Id;
use crate::{Device, Error, Result};

/// A buffer of any element type, or a part of one: what a launch, a fill or a copy takes.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    raw: &'a Raw,
    offset: usize,
    bytes: usize,
    /// How many of the bytes only fill a whole buffer's last word.
    padding: usize,
}

impl<'a> Binding<'a> {
    /// A kernel's argument starts a multiple of this many bytes into its buffer. Vulkan may ask for
    /// that much, so every device does.
    pub const ALIGN: usize = 256;

    pub(crate) fn new(raw: &'a Raw, bytes: usize, padding: usize) -> Self {
        Self {
            raw,
            offset: 0,
            bytes,
            padding,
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
            raw: self.raw,
            offset: self.offset + offset,
            bytes,
            padding: 0,
        })
    }

    /// Its length. That of a whole buffer is rounded up to 32-bit words, unless it is borrowed.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The largest power of two, up to [`ALIGN`](Self::ALIGN), that divides its address. A whole
    /// buffer has at least 16, unless it is borrowed.
    pub fn alignment(self) -> usize {
        1 << (self.address() | Self::ALIGN as u64).trailing_zeros()
    }

    /// The device that holds it.
    pub fn device(self) -> &'a Device {
        &self.raw.device
    }

    pub(crate) fn bytes_without_padding(self) -> usize {
        self.bytes - self.padding
    }

    pub(crate) fn id(self) -> Id {
        self.raw.id
    }

    pub(crate) fn address(self) -> Handle {
        self.raw.address + self.offset as u64
    }

    pub(crate) fn can_be_an_argument(self) -> bool {
        self.bytes == 0 || self.offset.is_multiple_of(Self::ALIGN)
    }
}
