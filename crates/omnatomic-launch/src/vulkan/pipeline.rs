//! Shader modules, and a compute pipeline for each kernel.

use super::failure::failed;
use super::features::{MEMORY_MODEL, NULL_DESCRIPTOR};
use super::queue::SLOTS;
use crate::driver::Launch;
use crate::image::spirv::{self, Usage, float_controls, lengths, memory_model, room};
use crate::{Entry, Error, Image, Result};
use ash::vk;
use std::collections::{BTreeSet, HashMap};
use std::ffi::CString;

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct Shader {
    module: vk::ShaderModule,
    usages: HashMap<String, Usage>,
}

impl Shader {
    pub(super) fn new(
        device: &ash::Device,
        image: Image,
        features: &BTreeSet<&str>,
    ) -> Result<Self> {
        let Image::SpirV(bytes) = image else {
            return Err(Error::Unsupported("Vulkan runs only SPIR-V".into()));
        };
        let mut code = spirv::Module::parse(bytes)?;
        let rounded = match features.contains(NULL_DESCRIPTOR) {
            true => lengths::Rounded::Narrow,
            false => lengths::Rounded::NarrowAndWords,
        };
        let usages = spirv::usages(&code, rounded);
        if !features.contains(MEMORY_MODEL) {
            memory_model::use_glsl450(&mut code);
        }
        float_controls::preserve_specials(&mut code, features);
        lengths::subtract_surpluses(&mut code, rounded);
        room::specialise_lengths(&mut code);
        let words = code.assemble();
        // SAFETY: an image holds valid code, and the device has the features that it needs.
        let module = unsafe {
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
        };
        Ok(Self {
            module: module.map_err(failed("vkCreateShaderModule"))?,
            usages,
        })
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        // SAFETY: it is this device's, and no pipeline is being made from it.
        unsafe { device.destroy_shader_module(self.module, None) }
    }
}

#[derive(Default)]
pub(super) struct Pipeline {
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    /// A set cannot change while work uses it, so each of the queue's slots gets its own.
    sets: Vec<vk::DescriptorSet>,
    module: vk::ShaderModule,
    name: CString,
    pub(super) usage: Usage,
    /// By the [surplus](lengths) of each narrow array, and then the length of the [`room`].
    variants: HashMap<Vec<u32>, vk::Pipeline>,
}

impl Pipeline {
    pub(super) fn new(device: &ash::Device, shader: &Shader, entry: &Entry) -> Result<Self> {
        let mut pipeline = Self::default();
        match pipeline.create(device, shader, entry) {
            Ok(()) => Ok(pipeline),
            Err(error) => {
                pipeline.destroy(device);
                Err(error)
            }
        }
    }

    fn create(&mut self, device: &ash::Device, shader: &Shader, entry: &Entry) -> Result<()> {
        let missing = || Error::Invalid(format!("the image has no {}", entry.name));
        self.usage = shader.usages.get(entry.name).ok_or_else(missing)?.clone();
        self.name = CString::new(self.usage.path.as_str()).map_err(|_| missing())?;
        self.module = shader.module;
        let binding = |n| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(n)
                .descriptor_type(STORAGE)
                .descriptor_count(1)
                .stage_flags(COMPUTE)
        };
        let bindings: Vec<_> = (0..entry.buffers as u32).map(binding).collect();
        let constants = [vk::PushConstantRange {
            stage_flags: COMPUTE,
            offset: 0,
            size: entry.params_bytes as u32,
        }];
        let sizes = [vk::DescriptorPoolSize {
            ty: STORAGE,
            descriptor_count: (entry.buffers.max(1) * SLOTS) as u32,
        }];
        // SAFETY: each call takes locals that outlive it, and objects made just before.
        unsafe {
            let create = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            self.set_layout = device
                .create_descriptor_set_layout(&create, None)
                .map_err(failed("vkCreateDescriptorSetLayout"))?;
            let set_layouts = [self.set_layout];
            let create = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&set_layouts)
                .push_constant_ranges(&constants);
            self.layout = device
                .create_pipeline_layout(&create, None)
                .map_err(failed("vkCreatePipelineLayout"))?;
            let create = vk::DescriptorPoolCreateInfo::default()
                .max_sets(SLOTS as u32)
                .pool_sizes(&sizes);
            self.pool = device
                .create_descriptor_pool(&create, None)
                .map_err(failed("vkCreateDescriptorPool"))?;
        }
        self.variant(device, vec![0; self.usage.narrow_arrays.len()], 0)
            .map(drop)
    }

    fn variant(
        &mut self,
        device: &ash::Device,
        surpluses: Vec<u32>,
        room_len: u32,
    ) -> Result<vk::Pipeline> {
        let mut values = surpluses;
        // An array cannot be empty.
        values.push(room_len.max(1));
        if let Some(&variant) = self.variants.get(&values) {
            return Ok(variant);
        }
        let place = |(constant_id, n): (u32, u32)| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * n,
            size: 4,
        };
        let ids = self.usage.narrow_arrays.iter().map(|array| array.constant);
        let places = Vec::from_iter(ids.chain([room::CONSTANT]).zip(0..).map(place));
        let constants = vk::SpecializationInfo::default()
            .map_entries(&places)
            .data(bytemuck::cast_slice(&values));
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(COMPUTE)
            .module(self.module)
            .name(&self.name)
            .specialization_info(&constants);
        let create = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(self.layout);
        // SAFETY: it takes locals that outlive it, and a module that lasts as long as the device.
        let made =
            unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[create], None) };
        let variant = made.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))?[0];
        self.variants.insert(values, variant);
        Ok(variant)
    }

    /// # Safety
    /// `commands` is recording, no submission from `slot` is pending, and the launch is sound.
    pub(super) unsafe fn record(
        &mut self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        slot: usize,
        launch: &Launch<'_>,
        ranges: &[vk::DescriptorBufferInfo],
    ) -> Result<()> {
        let surplus = |array: &lengths::NarrowArray| {
            let (_, bytes) = launch.buffers[array.buffer];
            array.surplus(bytes, ranges[array.buffer].range as usize)
        };
        let surpluses = self.usage.narrow_arrays.iter().map(surplus).collect();
        let element_bytes = launch.entry.room.map_or(1, |room| room.element_bytes);
        let room_len = launch.dynamic_shared_bytes / element_bytes as u32;
        let variant = self.variant(device, surpluses, room_len)?;
        while self.sets.len() <= slot {
            let allocate = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.pool)
                .set_layouts(std::slice::from_ref(&self.set_layout));
            // SAFETY: the pool has room for a set for each slot.
            let made = unsafe { device.allocate_descriptor_sets(&allocate) };
            self.sets
                .extend(made.map_err(failed("vkAllocateDescriptorSets"))?);
        }
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.sets[slot])
            .descriptor_type(STORAGE);
        let writes: Vec<_> = (0..)
            .zip(ranges.chunks(1))
            .map(|(n, range)| write.dst_binding(n).buffer_info(range))
            .collect();
        // SAFETY: the caller's promise.
        unsafe {
            device.update_descriptor_sets(&writes, &[]);
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, variant);
            device.cmd_bind_descriptor_sets(
                commands,
                vk::PipelineBindPoint::COMPUTE,
                self.layout,
                0,
                &[self.sets[slot]],
                &[],
            );
            device.cmd_push_constants(commands, self.layout, COMPUTE, 0, launch.params);
            let [x, y, z] = launch.grid;
            device.cmd_dispatch(commands, x, y, z);
        }
        Ok(())
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        // SAFETY: each is this device's or null, and the queue is idle.
        unsafe {
            for &variant in self.variants.values() {
                device.destroy_pipeline(variant, None);
            }
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
