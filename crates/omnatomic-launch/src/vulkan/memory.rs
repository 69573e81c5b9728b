//! Buffers in the device's own memory, which the host may be unable to see, and the staging buffer
//! through which they are reached.

use super::failure::failed;
use crate::{Error, Result};
use ash::vk::{self, MemoryPropertyFlags as Flags};

#[derive(Default)]
pub(super) struct Allocation {
    pub(super) buffer: vk::Buffer,
    memory: vk::DeviceMemory,
}

/// Another library's buffer, which must not be destroyed.
impl From<vk::Buffer> for Allocation {
    fn from(buffer: vk::Buffer) -> Self {
        let memory = vk::DeviceMemory::null();
        Self { buffer, memory }
    }
}

/// The memory types among `allowed` that have `needed`, those with `liked` first. Within each group
/// the driver's order stands: it lists plainer and faster types first.
fn candidates(types: &[vk::MemoryType], allowed: u32, needed: Flags, liked: Flags) -> Vec<u32> {
    // Any other property needs a feature or a kind of resource that is not used here.
    let ordinary =
        Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let flags = |n: u32| types[n as usize].property_flags;
    let mut found: Vec<_> = (0..types.len() as u32)
        .filter(|&n| {
            allowed >> n & 1 == 1 && flags(n).contains(needed) && ordinary.contains(flags(n))
        })
        .collect();
    found.sort_by_key(|&n| !flags(n).contains(liked));
    found
}

impl Allocation {
    pub(super) fn on_device(
        device: &ash::Device,
        types: &vk::PhysicalDeviceMemoryProperties,
        bytes: usize,
    ) -> Result<Self> {
        Self::new(device, types, bytes, Flags::DEVICE_LOCAL, Flags::empty())
    }

    fn new(
        device: &ash::Device,
        types: &vk::PhysicalDeviceMemoryProperties,
        bytes: usize,
        needed: Flags,
        liked: Flags,
    ) -> Result<Self> {
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        let create = vk::BufferCreateInfo::default()
            .size(bytes as u64)
            .usage(usage);
        // SAFETY: the size is positive, and the buffer is queried only once it exists.
        let (buffer, wants) = unsafe {
            let buffer = device
                .create_buffer(&create, None)
                .map_err(failed("vkCreateBuffer"))?;
            (buffer, device.get_buffer_memory_requirements(buffer))
        };
        let mut allocation = Self {
            buffer,
            memory: vk::DeviceMemory::null(),
        };
        let mut result = Err(Error::OutOfMemory(format!(
            "no Vulkan heap holds {bytes} bytes"
        )));
        for index in candidates(
            types.memory_types_as_slice(),
            wants.memory_type_bits,
            needed,
            liked,
        ) {
            if types.memory_heaps[types.memory_types[index as usize].heap_index as usize].size
                < wants.size
            {
                continue;
            }
            let allocate = vk::MemoryAllocateInfo::default()
                .allocation_size(wants.size)
                .memory_type_index(index);
            // SAFETY: the type suits the buffer, and its heap is large enough.
            result = unsafe { device.allocate_memory(&allocate, None) }
                .map_err(failed("vkAllocateMemory"));
            if result.is_ok() {
                break;
            }
        }
        let bound = result.and_then(|memory| {
            allocation.memory = memory;
            // SAFETY: the memory was made to the buffer's requirements.
            unsafe { device.bind_buffer_memory(buffer, memory, 0) }
                .map_err(failed("vkBindBufferMemory"))
        });
        match bound {
            Ok(()) => Ok(allocation),
            Err(error) => {
                allocation.destroy(device);
                Err(error)
            }
        }
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        // SAFETY: both are this device's or null, and no work uses them.
        unsafe {
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}

/// Host memory that the device can copy to and from, mapped for good.
#[derive(Default)]
pub(super) struct Staging {
    allocation: Allocation,
    mapped: *mut u8,
}

// SAFETY: the mapping belongs to the process, and only its owner reaches it.
unsafe impl Send for Staging {}

impl Staging {
    pub(super) const BYTES: usize = 16 << 20;

    /// Allocates and maps it, at the first transfer.
    pub(super) fn prepare(
        &mut self,
        device: &ash::Device,
        types: &vk::PhysicalDeviceMemoryProperties,
    ) -> Result<()> {
        if !self.mapped.is_null() {
            return Ok(());
        }
        // What is left if mapping failed before.
        std::mem::take(&mut self.allocation).destroy(device);
        // Every device has a coherent type. Reading an uncached one is many times slower.
        self.allocation = Allocation::new(
            device,
            types,
            Self::BYTES,
            Flags::HOST_VISIBLE | Flags::HOST_COHERENT,
            Flags::HOST_CACHED,
        )?;
        // SAFETY: the memory is host-visible and not yet mapped.
        let mapped = unsafe {
            device.map_memory(
                self.allocation.memory,
                0,
                vk::WHOLE_SIZE,
                vk::MemoryMapFlags::empty(),
            )
        };
        self.mapped = mapped.map_err(failed("vkMapMemory"))?.cast();
        Ok(())
    }

    pub(super) fn buffer(&self) -> vk::Buffer {
        self.allocation.buffer
    }

    pub(super) fn put(&mut self, data: &[u8]) {
        assert!(data.len() <= Self::BYTES);
        // SAFETY: it fits the mapping, and the queue is idle.
        unsafe {
            self.mapped
                .copy_from_nonoverlapping(data.as_ptr(), data.len())
        }
    }

    pub(super) fn take(&self, data: &mut [u8]) {
        assert!(data.len() <= Self::BYTES);
        // SAFETY: it fits the mapping, and the queue is idle.
        unsafe {
            self.mapped
                .copy_to_nonoverlapping(data.as_mut_ptr(), data.len())
        }
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        self.allocation.destroy(device);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discrete_card_gets_its_own_memory_and_cached_staging() {
        let host = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let card = [
            Flags::empty(),
            Flags::DEVICE_LOCAL,
            host,
            host | Flags::HOST_CACHED,
            Flags::DEVICE_LOCAL | host,
            Flags::DEVICE_LOCAL | Flags::DEVICE_COHERENT_AMD,
        ]
        .map(|property_flags| vk::MemoryType {
            property_flags,
            heap_index: 0,
        });
        assert_eq!(
            candidates(&card, !0, Flags::DEVICE_LOCAL, Flags::empty()),
            [1, 4]
        );
        assert_eq!(
            candidates(&card, !0b10, Flags::DEVICE_LOCAL, Flags::empty()),
            [4]
        );
        assert_eq!(candidates(&card, !0, host, Flags::HOST_CACHED), [3, 2, 4]);
    }
}
