//! Shader modules, and a compute pipeline for each kernel.

use super::failed;
use super::queue::SLOTS;
use crate::driver::Launch;
use crate::image::{Manifest, float_controls, spirv};
use crate::{Entry, Error, Image, Result};
use ash::vk;
use std::collections::BTreeSet;
use std::ffi::CString;

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct Shader {
    module: vk::ShaderModule,
    manifest: Manifest,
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
        let manifest = Manifest::read(image)?;
        let words = float_controls::preserve_specials(spirv::words(bytes), features);
        // SAFETY: an image holds valid code, and the device has the features that it needs.
        let module = unsafe {
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
        };
        Ok(Self {
            module: module.map_err(failed("vkCreateShaderModule"))?,
            manifest,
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
    pipeline: vk::Pipeline,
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
        let name = shader
            .manifest
            .entries
            .get(entry.name)
            .and_then(|path| CString::new(path.as_str()).ok());
        let name =
            name.ok_or_else(|| Error::Invalid(format!("the image has no {}", entry.name)))?;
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
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(COMPUTE)
                .module(shader.module)
                .name(&name);
            let create = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[create], None);
            self.pipeline = made.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))?[0];
        }
        Ok(())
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
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, self.pipeline);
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
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
