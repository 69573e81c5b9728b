//! Vulkan 1.2 compute, through `ash`.

mod addresses;
mod borrowed;
mod failure;
mod features;
mod memory;
mod physical;
mod pipeline;
mod queue;
mod timeline;

pub use borrowed::VulkanHandles;
pub(crate) use physical::{Physical, list};

use crate::backend::Backend;
use crate::device::Addresses;
use crate::driver::{Handle, Launch};
use crate::{Device, Entry, Image, Result};
use addresses::{Buffers, Place};
use ash::vk;
use features::NULL_DESCRIPTOR;
use memory::{Allocation, Staging};
use pipeline::{Pipeline, Shader};
use queue::Queue;
use std::collections::BTreeSet;
use std::time::Duration;

/// A logical device and all that was made on it. Objects start as null handles, which Vulkan lets
/// one destroy, so that `Drop` also cleans up after a failure half way.
struct Vulkan {
    device: ash::Device,
    features: BTreeSet<&'static str>,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    queue: Queue,
    staging: Staging,
    buffers: Buffers,
    is_borrowed: bool,
    shaders: Vec<Shader>,
    pipelines: Vec<Pipeline>,
}

pub(crate) fn open(physical: Physical) -> Result<Device> {
    let vulkan = Vulkan::new(physical.create_device()?, &physical);
    // SAFETY: the device was made with one queue of this family.
    let queue = unsafe { vulkan.device.get_device_queue(physical.family, 0) };
    vulkan.start(queue, physical)
}

impl Vulkan {
    fn new(device: ash::Device, physical: &Physical) -> Self {
        Self {
            device,
            features: physical.features.clone(),
            memory_types: physical.memory_types,
            queue: Queue::default(),
            staging: Staging::default(),
            buffers: Buffers::new(physical.offset_alignment),
            is_borrowed: false,
            shaders: Vec::new(),
            pipelines: Vec::new(),
        }
    }

    fn start(mut self, queue: vk::Queue, physical: Physical) -> Result<Device> {
        self.queue.create(&self.device, queue, &physical)?;
        let addresses = match self.is_borrowed {
            true => Addresses::BorrowedVulkan,
            false => Addresses::Private,
        };
        Ok(Device::from_backend(physical.info, self, addresses))
    }

    /// A range cannot be empty, and RADV rounds one byte up to a word. A null descriptor has length 0.
    fn range(&self, address: Handle, bytes: usize) -> vk::DescriptorBufferInfo {
        let (buffer, offset) = self.buffers.place(address);
        let range = vk::DescriptorBufferInfo::default();
        match bytes {
            0 if self.features.contains(NULL_DESCRIPTOR) => range.range(vk::WHOLE_SIZE),
            0 => range.buffer(buffer).range(1),
            _ => range.buffer(buffer).offset(offset).range(bytes as u64),
        }
    }

    /// The whole words that hold the bytes, or any one word if there are none. The kernel
    /// [takes the surplus off](crate::image::spirv::lengths).
    fn words(&self, address: Handle, bytes: usize) -> vk::DescriptorBufferInfo {
        match bytes {
            0 => vk::DescriptorBufferInfo::default()
                .buffer(self.buffers.place(address).0)
                .range(4),
            _ => self.range(address, bytes.next_multiple_of(4)),
        }
    }

    fn submit_copy(&mut self, from: Place, to: Place, bytes: usize) -> Result<()> {
        let region = vk::BufferCopy {
            src_offset: from.1,
            dst_offset: to.1,
            size: bytes as u64,
        };
        self.queue.submit(&self.device, |commands, _| {
            // SAFETY: both ranges lie in live buffers, and do not overlap.
            unsafe { (self.device).cmd_copy_buffer(commands, from.0, to.0, &[region]) };
            Ok(())
        })
    }
}

impl Backend for Vulkan {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let allocation = Allocation::on_device(&self.device, &self.memory_types, bytes)?;
        Ok(self.buffers.add(allocation, bytes as u64))
    }

    fn free(&mut self, address: Handle) {
        if let Some(allocation) = self.buffers.remove(address) {
            allocation.destroy(&self.device);
        }
    }

    fn borrow(&mut self, buffer: u64, offset: u64, bytes: usize) -> Result<Handle> {
        self.buffers.borrow(&self.device, buffer, offset, bytes)
    }

    fn give_back(&mut self, address: Handle) {
        self.buffers.give_back(address);
    }

    fn fill(&mut self, _: Handle, to: Handle, words: usize, word: u32) -> Result<()> {
        let (buffer, offset) = self.buffers.place(to);
        let bytes = words as u64 * 4;
        self.queue.submit(&self.device, |commands, _| {
            // SAFETY: the words lie in a live buffer.
            unsafe { (self.device).cmd_fill_buffer(commands, buffer, offset, bytes, word) };
            Ok(())
        })
    }

    fn copy(&mut self, _: Handle, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        self.submit_copy(self.buffers.place(from), self.buffers.place(to), bytes)
    }

    fn write(&mut self, _: Handle, to: Handle, data: &[u8]) -> Result<()> {
        self.staging.prepare(&self.device, &self.memory_types)?;
        let addresses = (to..).step_by(Staging::BYTES);
        for (to, piece) in addresses.zip(data.chunks(Staging::BYTES)) {
            self.staging.put(piece);
            self.submit_copy(
                (self.staging.buffer(), 0),
                self.buffers.place(to),
                piece.len(),
            )?;
            self.queue.drain(&self.device)?;
        }
        Ok(())
    }

    fn read(&mut self, _: Handle, from: Handle, data: &mut [u8]) -> Result<()> {
        self.staging.prepare(&self.device, &self.memory_types)?;
        let addresses = (from..).step_by(Staging::BYTES);
        for (from, piece) in addresses.zip(data.chunks_mut(Staging::BYTES)) {
            self.submit_copy(
                self.buffers.place(from),
                (self.staging.buffer(), 0),
                piece.len(),
            )?;
            self.queue.drain(&self.device)?;
            self.staging.take(piece);
        }
        Ok(())
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        self.shaders
            .push(Shader::new(&self.device, image, &self.features)?);
        Ok(self.shaders.len() as Handle - 1)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        self.pipelines.push(Pipeline::new(
            &self.device,
            &self.shaders[module as usize],
            entry,
        )?);
        Ok(self.pipelines.len() as Handle - 1)
    }

    unsafe fn launch(&mut self, _: Handle, launch: &Launch<'_>) -> Result<()> {
        let usage = &self.pipelines[launch.kernel as usize].usage;
        let range = |(n, &(address, bytes)): (usize, &(Handle, usize))| match usage.is_narrow(n) {
            true => self.words(address, bytes),
            false => self.range(address, bytes),
        };
        let ranges = Vec::from_iter(launch.buffers.iter().enumerate().map(range));
        let pipeline = &mut self.pipelines[launch.kernel as usize];
        // SAFETY: the slot's last submission has ended, and the rest is the caller's promise.
        self.queue.submit(&self.device, |commands, slot| unsafe {
            pipeline.record(&self.device, commands, slot, launch, &ranges)
        })
    }

    fn record(&mut self, _: Handle) -> Result<Handle> {
        Ok(self.queue.timeline.record())
    }

    fn destroy_event(&mut self, event: Handle) {
        self.queue.timeline.forget(event);
    }

    fn is_done(&mut self, event: Handle) -> Result<bool> {
        self.queue.reach(&self.device, event, Duration::ZERO)
    }

    fn wait_briefly(&mut self, event: Handle) -> Result<bool> {
        (self.queue).reach(&self.device, event, Duration::from_millis(1))
    }

    fn elapsed(&mut self, start: Handle, end: Handle) -> Result<Duration> {
        Ok(self.queue.timeline.between(start, end))
    }

    fn is_lost(&mut self) -> bool {
        self.queue.is_lost()
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        let device = &self.device;
        // Work is left only if the device is lost. RADV crashes in this call when it has no card.
        if self.queue.is_busy() {
            self.queue.wait_idle(device);
        }
        self.pipelines
            .drain(..)
            .for_each(|pipeline| pipeline.destroy(device));
        self.shaders
            .drain(..)
            .for_each(|shader| shader.destroy(device));
        std::mem::take(&mut self.buffers).destroy(device);
        std::mem::take(&mut self.staging).destroy(device);
        std::mem::take(&mut self.queue).destroy(device);
        if !self.is_borrowed {
            // SAFETY: every submission was waited for, and all the device's objects are gone.
            unsafe { device.destroy_device(None) };
        }
    }
}
