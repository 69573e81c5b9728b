//! Where each feature that can be hidden lies in a chain of Vulkan's structures.

use ash::vk::{
    self, PhysicalDeviceFeatures2 as Core, PhysicalDeviceRobustness2FeaturesEXT as Robustness,
    PhysicalDeviceShaderAtomicFloatFeaturesEXT as Float, PhysicalDeviceVulkan12Features as V12,
};

type Chain<'a> = *mut vk::BaseOutStructure<'a>;

/// # Safety
/// The chain is valid.
pub(crate) unsafe fn hide(chain: Chain<'_>, name: &str) {
    // SAFETY: the caller's promise.
    unsafe {
        match name {
            "shaderInt8" => amend::<V12>(chain, |has| has.shader_int8 = 0),
            "shaderInt16" => amend::<Core>(chain, |has| has.features.shader_int16 = 0),
            "shaderInt64" => amend::<Core>(chain, |has| has.features.shader_int64 = 0),
            "shaderFloat64" => amend::<Core>(chain, |has| has.features.shader_float64 = 0),
            "shaderBufferInt64Atomics" => {
                amend::<V12>(chain, |has| has.shader_buffer_int64_atomics = 0)
            }
            "shaderSharedInt64Atomics" => {
                amend::<V12>(chain, |has| has.shader_shared_int64_atomics = 0)
            }
            "shaderBufferFloat32AtomicAdd" => {
                amend::<Float>(chain, |has| has.shader_buffer_float32_atomic_add = 0)
            }
            "shaderSharedFloat32AtomicAdd" => {
                amend::<Float>(chain, |has| has.shader_shared_float32_atomic_add = 0)
            }
            "nullDescriptor" => amend::<Robustness>(chain, |has| has.null_descriptor = 0),
            _ => panic!("the proxy cannot hide {name}"),
        }
    }
}

/// # Safety
/// The chain is valid.
pub(crate) unsafe fn amend<T: vk::TaggedStructure>(mut link: Chain<'_>, change: fn(&mut T)) {
    // SAFETY: each link starts with its type and the next link.
    unsafe {
        while !link.is_null() {
            if (*link).s_type == T::STRUCTURE_TYPE {
                change(&mut *link.cast());
            }
            link = (*link).p_next;
        }
    }
}
