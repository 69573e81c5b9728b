//! The optional features that kernels can use. Those that a device has are switched on, and no others.
//! A borrowed device has only those that its owner switched on.

use crate::image::spirv::float_controls::PRESERVE_SPECIALS;
use ash::vk;
use std::collections::BTreeSet;
use std::ffi::CStr;

#[derive(Clone, Copy, Default)]
pub(super) struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    float2: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT<'static>,
    robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
}

pub(super) const MEMORY_MODEL: &str = "vulkanMemoryModel";
pub(super) const NULL_DESCRIPTOR: &str = "nullDescriptor";

/// To be enabled where offered. The last is mandatory there.
pub(super) const EXTENSIONS: [&CStr; 4] = [
    ash::ext::shader_atomic_float::NAME,
    ash::ext::shader_atomic_float2::NAME,
    ash::ext::robustness2::NAME,
    ash::khr::portability_subset::NAME,
];

const SUBGROUP: [(&str, vk::SubgroupFeatureFlags); 6] = [
    ("subgroupBasic", vk::SubgroupFeatureFlags::BASIC),
    ("subgroupVote", vk::SubgroupFeatureFlags::VOTE),
    ("subgroupArithmetic", vk::SubgroupFeatureFlags::ARITHMETIC),
    ("subgroupBallot", vk::SubgroupFeatureFlags::BALLOT),
    ("subgroupShuffle", vk::SubgroupFeatureFlags::SHUFFLE),
    (
        "subgroupShuffleRelative",
        vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE,
    ),
];

impl Features {
    #[rustfmt::skip]
    fn table(&mut self) -> impl Iterator<Item = (&'static str, &mut vk::Bool32)> {
        let Self { core, v11, v12, float, float2, robustness } = self;
        [
            (MEMORY_MODEL, &mut v12.vulkan_memory_model),
            ("vulkanMemoryModelDeviceScope", &mut v12.vulkan_memory_model_device_scope),
            (NULL_DESCRIPTOR, &mut robustness.null_descriptor),
            ("shaderInt8", &mut v12.shader_int8),
            ("shaderInt16", &mut core.shader_int16),
            ("shaderInt64", &mut core.shader_int64),
            ("shaderFloat16", &mut v12.shader_float16),
            ("shaderFloat64", &mut core.shader_float64),
            ("storageBuffer8BitAccess", &mut v12.storage_buffer8_bit_access),
            ("storageBuffer16BitAccess", &mut v11.storage_buffer16_bit_access),
            ("shaderSubgroupExtendedTypes", &mut v12.shader_subgroup_extended_types),
            ("shaderBufferInt64Atomics", &mut v12.shader_buffer_int64_atomics),
            ("shaderSharedInt64Atomics", &mut v12.shader_shared_int64_atomics),
            ("shaderBufferFloat32Atomics", &mut float.shader_buffer_float32_atomics),
            ("shaderSharedFloat32Atomics", &mut float.shader_shared_float32_atomics),
            ("shaderBufferFloat64Atomics", &mut float.shader_buffer_float64_atomics),
            ("shaderSharedFloat64Atomics", &mut float.shader_shared_float64_atomics),
            ("shaderBufferFloat32AtomicAdd", &mut float.shader_buffer_float32_atomic_add),
            ("shaderSharedFloat32AtomicAdd", &mut float.shader_shared_float32_atomic_add),
            ("shaderBufferFloat64AtomicAdd", &mut float.shader_buffer_float64_atomic_add),
            ("shaderSharedFloat64AtomicAdd", &mut float.shader_shared_float64_atomic_add),
            ("shaderBufferFloat32AtomicMinMax", &mut float2.shader_buffer_float32_atomic_min_max),
            ("shaderSharedFloat32AtomicMinMax", &mut float2.shader_shared_float32_atomic_min_max),
            ("shaderBufferFloat64AtomicMinMax", &mut float2.shader_buffer_float64_atomic_min_max),
            ("shaderSharedFloat64AtomicMinMax", &mut float2.shader_shared_float64_atomic_min_max),
        ].into_iter()
    }

    /// Links the structures for one call. An extension's may be passed only where it exists.
    pub(super) fn chained<R>(
        &mut self,
        extensions: &[&CStr],
        call: impl FnOnce(&mut vk::PhysicalDeviceFeatures2<'_>) -> R,
    ) -> R {
        let mut chain = vk::PhysicalDeviceFeatures2::default()
            .features(self.core)
            .push_next(&mut self.v11)
            .push_next(&mut self.v12);
        if extensions.contains(&ash::ext::shader_atomic_float::NAME) {
            chain = chain.push_next(&mut self.float);
        }
        if extensions.contains(&ash::ext::shader_atomic_float2::NAME) {
            chain = chain.push_next(&mut self.float2);
        }
        if extensions.contains(&ash::ext::robustness2::NAME) {
            chain = chain.push_next(&mut self.robustness);
        }
        let result = call(&mut chain);
        self.core = chain.features;
        result
    }

    pub(super) fn names(
        mut self,
        subgroup: &vk::PhysicalDeviceVulkan11Properties<'_>,
        floats: &vk::PhysicalDeviceVulkan12Properties<'_>,
    ) -> BTreeSet<&'static str> {
        let in_compute = subgroup
            .subgroup_supported_stages
            .contains(vk::ShaderStageFlags::COMPUTE);
        let operations = SUBGROUP.iter().filter(|(_, flag)| {
            in_compute && subgroup.subgroup_supported_operations.contains(*flag)
        });
        let preserves = [
            floats.shader_signed_zero_inf_nan_preserve_float16,
            floats.shader_signed_zero_inf_nan_preserve_float32,
            floats.shader_signed_zero_inf_nan_preserve_float64,
        ];
        let preserved = PRESERVE_SPECIALS
            .iter()
            .zip(preserves)
            .filter(|&(_, on)| on == vk::TRUE);
        self.table()
            .filter(|(_, on)| **on == vk::TRUE)
            .map(|(name, _)| name)
            .chain(operations.map(|&(name, _)| name))
            .chain(preserved.map(|(&(_, name), _)| name))
            .collect()
    }

    /// Those of `names` that are in the table.
    pub(super) fn known(names: &[&str]) -> BTreeSet<&'static str> {
        let mut all = Self::default();
        let table = all.table().map(|(name, _)| name);
        table.filter(|name| names.contains(name)).collect()
    }

    pub(super) fn from_names(names: &BTreeSet<&str>) -> Self {
        let mut features = Self::default();
        features
            .table()
            .for_each(|(name, on)| *on = names.contains(name).into());
        features
    }
}
