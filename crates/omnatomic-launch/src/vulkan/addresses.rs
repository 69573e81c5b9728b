//! An address made up for each buffer, so that a part of one is named as on other devices.

use super::memory::Allocation;
use crate::driver::Handle;
use crate::{Binding, Error, Result};
use ash::vk::{self, Handle as _};
use std::collections::{BTreeMap, HashMap};

/// A buffer, and an offset in it.
pub(super) type Place = (vk::Buffer, u64);

#[derive(Default)]
pub(super) struct Buffers {
    by_address: BTreeMap<Handle, Allocation>,
    next: Handle,
    loans: HashMap<vk::Buffer, Loan>,
    offset_alignment: u64,
}

/// All borrowed parts of one `VkBuffer` share its address, so that their overlaps are seen.
struct Loan {
    start: Handle,
    parts: usize,
}

impl Buffers {
    pub(super) fn new(offset_alignment: u64) -> Self {
        Self {
            // A fill starts at a whole word.
            offset_alignment: offset_alignment.max(4),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, allocation: Allocation, bytes: u64) -> Handle {
        let address = self.next;
        // With a gap, so that the end of one buffer is not the start of the next.
        self.next += (bytes + 1).next_multiple_of(Binding::ALIGN as u64);
        self.by_address.insert(address, allocation);
        address
    }

    pub(super) fn remove(&mut self, address: Handle) -> Option<Allocation> {
        self.by_address.remove(&address)
    }

    pub(super) fn place(&self, address: Handle) -> Place {
        let holder = self.by_address.range(..=address).next_back();
        let (start, allocation) = holder.expect("the address is in a live buffer");
        (allocation.buffer, address - start)
    }

    /// The address of some bytes of another library's buffer.
    pub(super) fn borrow(
        &mut self,
        device: &ash::Device,
        buffer: u64,
        offset: u64,
        bytes: usize,
    ) -> Result<Handle> {
        let buffer = vk::Buffer::from_raw(buffer);
        if !offset.is_multiple_of(self.offset_alignment) {
            return Err(Error::Invalid(format!(
                "on this device the offset in a buffer must be a multiple of {}, and {offset} is not",
                self.offset_alignment
            )));
        }
        // Vulkan does not tell a buffer's size, but it is no more than this.
        // SAFETY: the caller of `borrow_vulkan_buffer` promises that it is this device's.
        let size = unsafe { device.get_buffer_memory_requirements(buffer) }.size;
        if offset.saturating_add(bytes as u64) > size {
            return Err(Error::Invalid(format!(
                "{bytes} bytes from {offset} do not fit a buffer of at most {size}"
            )));
        }
        let mut loan = self.loans.remove(&buffer).unwrap_or_else(|| Loan {
            start: self.add(buffer.into(), size),
            parts: 0,
        });
        loan.parts += 1;
        let address = loan.start + offset;
        self.loans.insert(buffer, loan);
        Ok(address)
    }

    /// After its last part, the owner may destroy the buffer, and Vulkan give its handle to another.
    pub(super) fn give_back(&mut self, address: Handle) {
        let (buffer, _) = self.place(address);
        let loan = self.loans.get_mut(&buffer).expect("the buffer is borrowed");
        loan.parts -= 1;
        if loan.parts == 0 {
            self.by_address.remove(&loan.start);
            self.loans.remove(&buffer);
        }
    }

    /// A borrowed buffer holds its device open, so none is left by now.
    pub(super) fn destroy(self, device: &ash::Device) {
        for allocation in self.by_address.into_values() {
            allocation.destroy(device);
        }
    }
}
