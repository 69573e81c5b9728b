//! The loader, and the physical devices that it finds.

use super::failure::failed;
use super::features::{EXTENSIONS, Features, MEMORY_MODEL};
use crate::{Error, Info, Limits, Result, Target};
use ash::vk;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::OnceLock;

/// A device that can run our kernels.
pub(crate) struct Physical {
    pub(crate) info: Info,
    pub(super) memory_types: vk::PhysicalDeviceMemoryProperties,
    pub(super) family: u32,
    /// 0 where the queue has no clock.
    pub(super) timestamp_bits: u32,
    pub(super) nanoseconds_per_tick: f32,
    /// What the start of a bound range must be a multiple of.
    pub(super) offset_alignment: u64,
    handle: vk::PhysicalDevice,
    kind: vk::PhysicalDeviceType,
    extensions: Vec<&'static CStr>,
    pub(super) features: BTreeSet<&'static str>,
}

/// What the owner of a borrowed device chose, and the launcher would otherwise choose.
pub(super) struct Owner {
    pub(super) family: u32,
    pub(super) features: BTreeSet<&'static str>,
}

/// The process's one instance. It is never destroyed: drivers do not all survive being unloaded.
fn instance() -> Result<&'static ash::Instance> {
    static INSTANCE: OnceLock<Result<(ash::Entry, ash::Instance)>> = OnceLock::new();
    INSTANCE
        .get_or_init(create_instance)
        .as_ref()
        .map(|(_, instance)| instance)
        .map_err(Error::clone)
}

fn create_instance() -> Result<(ash::Entry, ash::Instance)> {
    // SAFETY: the library is the system's Vulkan loader, and `entry` outlives the instance.
    let entry = unsafe { ash::Entry::load() }
        .map_err(|error| Error::Unavailable(format!("no Vulkan loader is installed ({error})")))?;
    let application = vk::ApplicationInfo::default()
        .engine_name(c"omnatomic")
        .api_version(vk::API_VERSION_1_2);
    let mut create = vk::InstanceCreateInfo::default().application_info(&application);
    // MoltenVK shows itself only to those who ask.
    let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
    // SAFETY: a query with no preconditions.
    let offered =
        unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
    if offers(&offered, ash::khr::portability_enumeration::NAME) {
        create = create
            .enabled_extension_names(&portability)
            .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }
    // SAFETY: `create` points at locals that outlive the call.
    let instance = unsafe { entry.create_instance(&create, None) }.map_err(no_driver)?;
    Ok((entry, instance))
}

fn no_driver(code: vk::Result) -> Error {
    Error::Unavailable(format!("no usable Vulkan driver is installed ({code:?})"))
}

fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions
        .iter()
        .any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// The usable devices, real GPUs first, and why each of the others is not.
pub(crate) fn list() -> (Vec<Physical>, Vec<Error>) {
    // SAFETY: the instance is live.
    let handles = instance()
        .and_then(|instance| unsafe { instance.enumerate_physical_devices() }.map_err(no_driver));
    let mut usable = Vec::new();
    let mut unusable = Vec::new();
    match handles {
        Err(error) => unusable.push(error),
        Ok(handles) if handles.is_empty() => {
            unusable.push(Error::Unavailable("no Vulkan driver found a device".into()))
        }
        Ok(handles) => handles.into_iter().for_each(|handle| {
            match instance().and_then(|it| describe(it, handle, None)) {
                Ok(physical) => usable.push(physical),
                Err(error) => unusable.push(error),
            }
        }),
    }
    usable.sort_by_key(|physical| match physical.kind {
        vk::PhysicalDeviceType::DISCRETE_GPU => 0,
        vk::PhysicalDeviceType::INTEGRATED_GPU => 1,
        vk::PhysicalDeviceType::CPU => 3,
        _ => 2,
    });
    for (n, physical) in usable.iter_mut().enumerate() {
        physical.info.id = format!("vulkan:{n}");
    }
    (usable, unusable)
}

pub(super) fn describe(
    instance: &ash::Instance,
    handle: vk::PhysicalDevice,
    owner: Option<&Owner>,
) -> Result<Physical> {
    // SAFETY: Vulkan 1.0 queries of a device that the instance listed.
    let (properties, memory_types, families, offered) = unsafe {
        (
            instance.get_physical_device_properties(handle),
            instance.get_physical_device_memory_properties(handle),
            instance.get_physical_device_queue_family_properties(handle),
            instance
                .enumerate_device_extension_properties(handle)
                .map_err(failed("vkEnumerateDeviceExtensionProperties"))?,
        )
    };
    let text = |text: std::result::Result<&CStr, _>| {
        text.unwrap_or_default().to_string_lossy().into_owned()
    };
    let name = text(properties.device_name_as_c_str());
    let lacks = |what| Error::Unavailable(format!("the Vulkan device {name} lacks {what}"));
    if properties.api_version < vk::API_VERSION_1_2 {
        return Err(lacks("Vulkan 1.2"));
    }
    let family = match owner {
        Some(owner) => owner.family_among(&families)?,
        None => compute_family(&families).ok_or_else(|| lacks("a compute queue"))?,
    };

    let extensions: Vec<_> = EXTENSIONS
        .into_iter()
        .filter(|name| offers(&offered, name))
        .collect();
    let mut features = Features::default();
    let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
    // SAFETY: the device has Vulkan 1.2, and the extension of each structure in the chains.
    unsafe {
        features.chained(&extensions, |chain| {
            instance.get_physical_device_features2(handle, chain)
        });
        instance.get_physical_device_properties2(
            handle,
            &mut vk::PhysicalDeviceProperties2::default()
                .push_next(&mut v11)
                .push_next(&mut v12),
        );
    }
    let mut features = features.names(&v11, &v12);
    match owner {
        Some(owner) => {
            if let Some(missing) = owner.features.difference(&features).next() {
                return Err(Error::Invalid(format!(
                    "{missing} cannot have been enabled, since the Vulkan device {name} lacks it"
                )));
            }
            features = Features::from_names(&owner.features).names(&v11, &v12);
        }
        None if !features.contains(MEMORY_MODEL) => return Err(lacks(MEMORY_MODEL)),
        None => {}
    }
    let drops_orderings = if v12.driver_id == vk::DriverId::MOLTENVK {
        Some("MoltenVK makes every atomic `Relaxed`")
    } else if !features.contains(MEMORY_MODEL) {
        Some("the device's owner did not enable vulkanMemoryModel")
    } else {
        None
    };

    let heaps = memory_types
        .memory_heaps_as_slice()
        .iter()
        .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let memory_bytes = heaps.map(|heap| heap.size).max().unwrap_or(0);
    let limits = &properties.limits;
    let info = Info {
        driver: format!(
            "{} {}",
            text(v12.driver_name_as_c_str()),
            text(v12.driver_info_as_c_str())
        ),
        emulated: properties.device_type == vk::PhysicalDeviceType::CPU,
        drops_orderings,
        limits: Limits {
            buffer_bytes: v11
                .max_memory_allocation_size
                .min(limits.max_storage_buffer_range.into())
                .min(memory_bytes),
            memory_bytes,
            groups: limits.max_compute_work_group_count[0],
            workgroup_size: limits.max_compute_work_group_size[0]
                .min(limits.max_compute_work_group_invocations),
            shared_bytes: limits.max_compute_shared_memory_size,
            subgroup_size: v11.subgroup_size,
        },
        ..Info::new(
            "vulkan",
            &name,
            Target::SpirV {
                features: features.clone(),
            },
        )
    };
    Ok(Physical {
        info,
        memory_types,
        family: family as u32,
        timestamp_bits: families[family].timestamp_valid_bits,
        nanoseconds_per_tick: limits.timestamp_period,
        offset_alignment: limits.min_storage_buffer_offset_alignment,
        handle,
        kind: properties.device_type,
        extensions,
        features,
    })
}

/// A family without graphics if there is one: it does not hold up the display, and systems let its
/// work run longer. amdgpu resets its graphics queue after ten seconds.
fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<usize> {
    let has = |family: usize, flag| families[family].queue_flags.contains(flag);
    (0..families.len())
        .filter(|&family| has(family, vk::QueueFlags::COMPUTE))
        .min_by_key(|&family| has(family, vk::QueueFlags::GRAPHICS))
}

impl Owner {
    fn family_among(&self, families: &[vk::QueueFamilyProperties]) -> Result<usize> {
        let index = self.family as usize;
        match families.get(index) {
            Some(family) if family.queue_flags.contains(vk::QueueFlags::COMPUTE) => Ok(index),
            _ => Err(Error::Invalid(format!(
                "the Vulkan device has no queue family {index} with compute"
            ))),
        }
    }
}

impl Physical {
    pub(super) fn create_device(&self) -> Result<ash::Device> {
        let instance = instance()?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(self.family)
            .queue_priorities(&[1.0])];
        let extensions: Vec<_> = self.extensions.iter().map(|name| name.as_ptr()).collect();
        Features::from_names(&self.features).chained(&self.extensions, |chain| {
            let create = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(chain);
            // SAFETY: it asks only for what `describe` found.
            unsafe { instance.create_device(self.handle, &create, None) }
                .map_err(failed("vkCreateDevice"))
        })
    }
}

#[cfg(test)]
mod tests {
    use ash::vk::{self, QueueFlags as Flags};

    #[test]
    fn a_queue_without_graphics_is_preferred() {
        let choose = |flags: &[Flags]| {
            let family = |&flags| vk::QueueFamilyProperties::default().queue_flags(flags);
            super::compute_family(&Vec::from_iter(flags.iter().map(family)))
        };
        let general = Flags::GRAPHICS | Flags::COMPUTE;
        let compute = Flags::COMPUTE;
        assert_eq!(
            choose(&[general, Flags::TRANSFER, compute, compute]),
            Some(2)
        );
        assert_eq!(choose(&[Flags::TRANSFER, general]), Some(1));
        assert_eq!(choose(&[Flags::GRAPHICS]), None);
    }
}
