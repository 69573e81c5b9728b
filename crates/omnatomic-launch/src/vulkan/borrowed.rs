//! A device and a queue that another library has made.

use super::Vulkan;
use super::features::Features;
use super::physical::{self, Owner};
use crate::{Device, Error, Result};
use ash::vk::{self, Handle as _};
use std::ffi::c_void;
use std::mem;
use std::sync::{Arc, Mutex};

/// Another library's Vulkan device, for [`Device::borrow_vulkan`].
///
/// Each handle is a number, as `as_raw` gives it in ash, so that any bindings will do.
#[derive(Clone, Debug)]
pub struct VulkanHandles<'a> {
    /// The `vkGetInstanceProcAddr` of the loader that made the instance.
    pub get_instance_proc_addr: *const c_void,
    /// The `VkInstance`.
    pub instance: u64,
    /// The `apiVersion` with which the instance was made. It must be 1.2 or later.
    pub api_version: u32,
    /// The `VkPhysicalDevice`.
    pub physical_device: u64,
    /// The `VkDevice`.
    pub device: u64,
    /// The features that were enabled when the device was made, by their Vulkan names, such as
    /// `shaderInt64`. No other is used, whatever the card offers. Names that no kernel needs are ignored.
    pub features: &'a [&'a str],
    /// The index of the queue's family, which must have compute.
    pub queue_family: u32,
    /// The `VkQueue`.
    pub queue: u64,
    /// Held around each use of the queue, for an owner that uses it from other threads too.
    pub queue_lock: Option<Arc<Mutex<()>>>,
}

impl Device {
    /// Runs on another library's Vulkan device and queue, and never destroys them.
    ///
    /// The launcher's work follows all that was submitted to the queue before it, and comes before all
    /// that is submitted later. Without `vulkanMemoryModel` among the features, kernels that acquire or
    /// release are refused, and the others run.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a handle is null, the family has no compute, or the card lacks a feature that
    /// is listed. [`Error::Unavailable`] if the instance or the card is older than Vulkan 1.2.
    ///
    /// # Safety
    /// The fields are true, and the handles outlive the result, its clones, and all that is made from them.
    ///
    /// Vulkan lets only one thread use a queue at a time, and any call or drop of those may use it. So
    /// the owner holds [`queue_lock`](VulkanHandles::queue_lock) when it uses the queue, which
    /// `vkDeviceWaitIdle` does too, or else never uses it during such a call.
    pub unsafe fn borrow_vulkan(handles: &VulkanHandles<'_>) -> Result<Self> {
        let required = [
            (
                "get_instance_proc_addr",
                handles.get_instance_proc_addr.addr() as u64,
            ),
            ("instance", handles.instance),
            ("physical_device", handles.physical_device),
            ("device", handles.device),
            ("queue", handles.queue),
        ];
        if let Some((name, _)) = required.iter().find(|&&(_, handle)| handle == 0) {
            return Err(Error::Invalid(format!("the Vulkan `{name}` is null")));
        }
        if handles.api_version < vk::API_VERSION_1_2 {
            return Err(Error::Unavailable(
                "the Vulkan instance must be made with an `apiVersion` of 1.2 or later".into(),
            ));
        }
        // SAFETY: the caller promises the function's type, and that the instance is its own.
        let instance = unsafe {
            let get_instance_proc_addr = mem::transmute::<
                *const c_void,
                vk::PFN_vkGetInstanceProcAddr,
            >(handles.get_instance_proc_addr);
            let loader = ash::StaticFn {
                get_instance_proc_addr,
            };
            ash::Instance::load(&loader, vk::Instance::from_raw(handles.instance))
        };
        let owner = Owner {
            family: handles.queue_family,
            features: Features::known(handles.features),
        };
        let card = vk::PhysicalDevice::from_raw(handles.physical_device);
        let mut physical = physical::describe(&instance, card, Some(&owner))?;
        physical.info.id = "vulkan:borrowed".into();
        // SAFETY: the caller promises that the device is the instance's.
        let device =
            unsafe { ash::Device::load(instance.fp_v1_0(), vk::Device::from_raw(handles.device)) };
        let mut vulkan = Vulkan::new(device, &physical);
        vulkan.is_borrowed = true;
        vulkan
            .queue
            .share(handles.queue_lock.clone().unwrap_or_default());
        vulkan.start(vk::Queue::from_raw(handles.queue), physical)
    }
}
