//! Vulkan 1.2 compute, through `ash`.

mod features;
mod memory;
mod physical;
mod pipeline;
mod queue;

pub(crate) use physical::{Physical, list};

use crate::driver::{Driver, Handle, Launch};
use crate::{Device, Entry, Error, Image, Result};
use ash::vk::{self, Handle as _};
use features::NULL_DESCRIPTOR;
use memory::{Allocation, Staging};
use pipeline::{Pipeline, Shader};
use queue::Queue;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// Names the call in a Vulkan error.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => {
            Error::OutOfMemory(format!("{call} returned {code:?}"))
        }
        vk::Result::ERROR_DEVICE_LOST => Error::Driver(format!(
            "{call} returned {code:?}: a kernel faulted, or ran past the system's time limit"
        )),
        _ => Error::Driver(format!("{call} returned {code:?}")),
    }
}

/// A logical device and all that was made on it. Objects start as null handles, which Vulkan lets
/// one destroy, so that `Drop` also cleans up after a failure half way.
struct Vulkan {
    device: ash::Device,
    features: BTreeSet<&'static str>,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    queue: Queue,
    staging: Staging,
    /// By the raw `VkBuffer`.
    buffers: HashMap<Handle, Allocation>,
    shaders: Vec<Shader>,
    pipelines: Vec<Pipeline>,
}

pub(crate) fn open(physical: Physical) -> Result<Device> {
    let mut vulkan = Vulkan {
        device: physical.create_device()?,
        features: physical.features.clone(),
        memory_types: physical.memory_types,
        queue: Queue::default(),
        staging: Staging::default(),
        buffers: HashMap::new(),
        shaders: Vec::new(),
        pipelines: Vec::new(),
    };
    vulkan.queue.create(&vulkan.device, &physical)?;
    Ok(Device::from_driver(physical.info, vulkan))
}

impl Vulkan {
    /// A range cannot be empty, and RADV rounds one byte up to a word. A null descriptor has length 0.
    fn range(&self, buffer: Handle, bytes: usize) -> vk::DescriptorBufferInfo {
        let range = vk::DescriptorBufferInfo::default();
        if bytes == 0 && self.features.contains(NULL_DESCRIPTOR) {
            range.range(vk::WHOLE_SIZE)
        } else {
            range
                .buffer(vk::Buffer::from_raw(buffer))
                .range(bytes.max(1) as u64)
        }
    }

    fn copy(
        &self,
        from: vk::Buffer,
        from_offset: usize,
        to: vk::Buffer,
        to_offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let region = vk::BufferCopy {
            src_offset: from_offset as u64,
            dst_offset: to_offset as u64,
            size: bytes as u64,
        };
        // SAFETY: both ranges lie in live buffers.
        self.queue.transfer(&self.device, |commands| unsafe {
            self.device.cmd_copy_buffer(commands, from, to, &[region])
        })
    }
}

impl Driver for Vulkan {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let allocation = Allocation::on_device(&self.device, &self.memory_types, bytes)?;
        let handle = allocation.buffer.as_raw();
        self.buffers.insert(handle, allocation);
        Ok(handle)
    }

    fn free(&mut self, buffer: Handle) {
        if let Some(allocation) = self.buffers.remove(&buffer) {
            allocation.destroy(&self.device);
        }
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        // SAFETY: the words lie in a live buffer.
        self.queue.transfer(&self.device, |commands| unsafe {
            self.device.cmd_fill_buffer(
                commands,
                vk::Buffer::from_raw(buffer),
                0,
                words as u64 * 4,
                word,
            );
        })
    }

    fn write(&mut self, buffer: Handle, offset: usize, data: &[u8]) -> Result<()> {
        self.staging.prepare(&self.device, &self.memory_types)?;
        for (n, piece) in data.chunks(Staging::BYTES).enumerate() {
            self.staging.put(piece);
            self.copy(
                self.staging.buffer(),
                0,
                vk::Buffer::from_raw(buffer),
                offset + n * Staging::BYTES,
                piece.len(),
            )?;
        }
        Ok(())
    }

    fn read(&mut self, buffer: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        self.staging.prepare(&self.device, &self.memory_types)?;
        for (n, piece) in data.chunks_mut(Staging::BYTES).enumerate() {
            self.copy(
                vk::Buffer::from_raw(buffer),
                offset + n * Staging::BYTES,
                self.staging.buffer(),
                0,
                piece.len(),
            )?;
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

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let pipeline = &self.pipelines[launch.kernel as usize];
        let ranges: Vec<_> = launch
            .buffers
            .iter()
            .map(|&(buffer, bytes)| self.range(buffer, bytes))
            .collect();
        // SAFETY: the queue is idle, and the rest is the caller's promise.
        self.queue
            .timed(&self.device, launch.timeout, |commands| unsafe {
                pipeline.record(&self.device, commands, launch, &ranges)
            })
    }

    fn is_lost(&mut self) -> bool {
        self.queue.is_lost()
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        let device = &self.device;
        self.pipelines
            .drain(..)
            .for_each(|pipeline| pipeline.destroy(device));
        self.shaders
            .drain(..)
            .for_each(|shader| shader.destroy(device));
        self.buffers
            .drain()
            .for_each(|(_, allocation)| allocation.destroy(device));
        std::mem::take(&mut self.staging).destroy(device);
        std::mem::take(&mut self.queue).destroy(device);
        // SAFETY: every submission was waited for, and all the device's objects are gone.
        unsafe { device.destroy_device(None) };
    }
}
