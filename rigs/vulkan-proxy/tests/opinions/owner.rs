//! A program that has a Vulkan device of its own, made with ash.

use std::sync::{Arc, Mutex};

use ash::vk::{self, BufferUsageFlags as Usage, Handle, MemoryPropertyFlags as Memory};
use bytemuck::Pod;
use omnatomic_launch::{Buffer, Device, VulkanHandles};

pub(crate) const MEMORY_MODEL: &str = "vulkanMemoryModel";
pub(crate) const INT64: [&str; 2] = ["shaderInt64", "shaderBufferInt64Atomics"];

/// As it ends it destroys all that it made. The layers then object to an object that is gone already,
/// or to one that the launcher has left.
pub(crate) struct Owner {
    entry: ash::Entry,
    instance: ash::Instance,
    card: vk::PhysicalDevice,
    device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    features: Vec<&'static str>,
    buffers: Vec<(vk::Buffer, vk::DeviceMemory)>,
    pub(crate) lock: Arc<Mutex<()>>,
}

/// One of its buffers, which is mapped.
#[derive(Clone, Copy)]
pub(crate) struct Owned {
    pub(crate) buffer: vk::Buffer,
    mapped: *const [u8],
}

impl Owner {
    /// It knows the features that the constants above name.
    pub(crate) fn with(features: &[&'static str]) -> Self {
        let has = |name| features.contains(&name);
        let core = vk::PhysicalDeviceFeatures::default().shader_int64(has(INT64[0]));
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
            .vulkan_memory_model(has(MEMORY_MODEL))
            .shader_buffer_int64_atomics(has(INT64[1]));
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // SAFETY: lavapipe has these features, and one family of queues.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let create = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&create, None).unwrap();
            let card = instance.enumerate_physical_devices().unwrap()[0];
            let create = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&core)
                .push_next(&mut v12);
            let device = instance.create_device(card, &create, None).unwrap();
            Self {
                queue: device.get_device_queue(0, 0),
                pool: (device.create_command_pool(&Default::default(), None)).unwrap(),
                features: features.to_vec(),
                buffers: Vec::new(),
                lock: Arc::default(),
                entry,
                instance,
                card,
                device,
            }
        }
    }

    pub(crate) fn handles(&self) -> VulkanHandles<'_> {
        VulkanHandles {
            get_instance_proc_addr: self.entry.static_fn().get_instance_proc_addr as _,
            instance: self.instance.handle().as_raw(),
            api_version: vk::API_VERSION_1_2,
            physical_device: self.card.as_raw(),
            device: self.device.handle().as_raw(),
            features: &self.features,
            queue_family: 0,
            queue: self.queue.as_raw(),
            queue_lock: Some(self.lock.clone()),
        }
    }

    pub(crate) fn lend(&self) -> Device {
        // SAFETY: each test declares its owner first, and so drops it last.
        unsafe { Device::borrow_vulkan(&self.handles()) }.unwrap()
    }

    pub(crate) fn buffer<T: Pod>(&mut self, data: &[T]) -> Owned {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let create = vk::BufferCreateInfo::default()
            .size(bytes.len() as u64)
            .usage(Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let device = &self.device;
        // SAFETY: the memory is made for the buffer, and the host can see it.
        unsafe {
            let types = (self.instance).get_physical_device_memory_properties(self.card);
            let coherent = |it: &vk::MemoryType| it.property_flags.contains(Memory::HOST_COHERENT);
            let buffer = device.create_buffer(&create, None).unwrap();
            let allocate = vk::MemoryAllocateInfo::default()
                .allocation_size(device.get_buffer_memory_requirements(buffer).size)
                .memory_type_index(types.memory_types.iter().position(coherent).unwrap() as u32);
            let memory = device.allocate_memory(&allocate, None).unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            self.buffers.push((buffer, memory));
            let start = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default());
            let mapped = std::ptr::slice_from_raw_parts_mut(start.unwrap().cast(), bytes.len());
            (*mapped).copy_from_slice(bytes);
            Owned { buffer, mapped }
        }
    }

    /// Submits a copy of all of `from`, with no barrier and no wait.
    pub(crate) fn copy(&self, from: Owned, to: Owned) {
        let allocate = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let region = vk::BufferCopy::default().size(from.mapped.len() as u64);
        let device = &self.device;
        // SAFETY: the layers check the ranges, and that no other thread uses the queue.
        unsafe {
            let commands = device.allocate_command_buffers(&allocate).unwrap();
            (device.begin_command_buffer(commands[0], &Default::default())).unwrap();
            device.cmd_copy_buffer(commands[0], from.buffer, to.buffer, &[region]);
            device.end_command_buffer(commands[0]).unwrap();
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            (device.queue_submit(self.queue, &[submit], vk::Fence::null())).unwrap();
        }
    }

    pub(crate) fn read<T: Pod>(&self, from: Owned) -> Vec<T> {
        // SAFETY: once the queue is idle, nothing writes the memory.
        unsafe {
            self.device.queue_wait_idle(self.queue).unwrap();
            bytemuck::cast_slice(&*from.mapped).to_vec()
        }
    }
}

impl Owned {
    pub(crate) fn lend<T: Pod>(
        self,
        to: &Device,
        offset: u64,
        len: usize,
    ) -> omnatomic_launch::Result<Buffer<T>> {
        // SAFETY: it lasts as long as its owner. A test that names too many elements expects a refusal.
        unsafe { to.borrow_vulkan_buffer(self.buffer.as_raw(), offset, len) }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: all of these are its own, and the device is idle.
        unsafe {
            self.device.device_wait_idle().unwrap();
            for &(buffer, memory) in &self.buffers {
                self.device.destroy_buffer(buffer, None);
                self.device.free_memory(memory, None);
            }
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
