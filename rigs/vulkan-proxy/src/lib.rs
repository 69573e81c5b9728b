//! A Vulkan driver that forwards to a real one, and makes it behave as other cards do.
//!
//! It lies below the loader, so the validation layers see the same device as the program. Like RADV,
//! it rounds the range of a storage buffer up to whole words. The constants name the environment
//! variables that set the rest.

mod features;

use ash::vk;
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::{env, mem, slice};

/// The real driver's library.
pub const DRIVER: &str = "PROXY_DRIVER";
/// Optional features to hide, with commas between.
pub const HIDE: &str = "PROXY_HIDE";
/// How many waits succeed before the device is lost.
pub const LOST_AFTER: &str = "PROXY_LOST_AFTER";
/// If set, the device is a discrete GPU, and gets the work that one would.
pub const DISCRETE: &str = "PROXY_DISCRETE";
/// If set, the driver says that it is MoltenVK.
pub const MOLTENVK: &str = "PROXY_MOLTENVK";

/// # Safety
/// `F` is the type of the real driver's export of that name.
unsafe fn export<F: Copy>(name: &CStr) -> F {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: it is a Vulkan driver, made to be loaded.
        unsafe { Library::new(env::var_os(DRIVER).expect(DRIVER)) }.expect("the real driver")
    });
    // SAFETY: the caller's promise.
    *unsafe { LIBRARY.get(name.to_bytes()) }.expect("an export of every driver")
}

/// Agrees on a version of the loader's interface that needs only these two exports.
///
/// # Safety
/// As the loader's interface says.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: &mut u32,
) -> vk::Result {
    type Negotiate = unsafe extern "system" fn(&mut u32) -> vk::Result;
    *version = (*version).min(5);
    // SAFETY: the real function has this one's type.
    unsafe { export::<Negotiate>(c"vk_icdNegotiateLoaderICDInterfaceVersion")(version) }
}

/// Finds the real driver's function, or the hook around it.
///
/// # Safety
/// As the loader's interface says.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the real function has this one's type, and the name is a C string.
    unsafe {
        let find = export::<vk::PFN_vkGetInstanceProcAddr>(c"vk_icdGetInstanceProcAddr");
        Some(hooked(CStr::from_ptr(name), find(instance, name)?))
    }
}

type Function = unsafe extern "system" fn();

/// Rows of `Vulkan's name: its type => our hook, where the real function is kept`.
macro_rules! hooks {
    ($($name:literal: $Type:ident => $hook:ident, $REAL:ident;)*) => {
        $(static $REAL: OnceLock<vk::$Type> = OnceLock::new();)*

        /// # Safety
        /// `real` is the Vulkan function of that name.
        unsafe fn hooked(name: &CStr, real: Function) -> Function {
            $(if name == $name {
                // SAFETY: the caller's promise, and Vulkan's callers cast the hook back to this type.
                return unsafe {
                    $REAL.get_or_init(|| mem::transmute::<Function, vk::$Type>(real));
                    mem::transmute::<vk::$Type, Function>($hook)
                };
            })*
            real
        }
    };
}

hooks! {
    c"vkGetDeviceProcAddr": PFN_vkGetDeviceProcAddr => find_on_device, FIND_ON_DEVICE;
    c"vkGetPhysicalDeviceProperties": PFN_vkGetPhysicalDeviceProperties => properties, PROPERTIES;
    c"vkGetPhysicalDeviceProperties2": PFN_vkGetPhysicalDeviceProperties2 => driver, DRIVER_PROPERTIES;
    c"vkGetPhysicalDeviceFeatures2": PFN_vkGetPhysicalDeviceFeatures2 => features, FEATURES;
    c"vkUpdateDescriptorSets": PFN_vkUpdateDescriptorSets => update, UPDATE;
    c"vkCreateFence": PFN_vkCreateFence => create_fence, CREATE_FENCE;
    c"vkWaitForFences": PFN_vkWaitForFences => wait, WAIT;
}

unsafe extern "system" fn find_on_device(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's own arguments.
    unsafe {
        Some(hooked(
            CStr::from_ptr(name),
            FIND_ON_DEVICE.wait()(device, name)?,
        ))
    }
}

unsafe extern "system" fn properties(
    device: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    // SAFETY: the caller's own arguments.
    unsafe {
        PROPERTIES.wait()(device, out);
        if env::var_os(DISCRETE).is_some() {
            (*out).device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
        }
    }
}

unsafe extern "system" fn driver(
    device: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    type V12 = vk::PhysicalDeviceVulkan12Properties<'static>;
    // SAFETY: the caller's own arguments.
    unsafe {
        DRIVER_PROPERTIES.wait()(device, out);
        if env::var_os(MOLTENVK).is_some() {
            features::amend::<V12>(out.cast(), |has| has.driver_id = vk::DriverId::MOLTENVK);
        }
    }
}

unsafe extern "system" fn features(
    device: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures2<'_>,
) {
    // SAFETY: the caller's own arguments.
    unsafe {
        FEATURES.wait()(device, out);
        for name in env::var(HIDE).unwrap_or_default().split_terminator(',') {
            features::hide(out.cast(), name);
        }
    }
}

unsafe extern "system" fn update(
    device: vk::Device,
    count: u32,
    writes: *const vk::WriteDescriptorSet<'_>,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet<'_>,
) {
    // SAFETY: the caller's own arguments. The launcher writes one buffer at a time, and its buffers
    // are whole words.
    unsafe {
        for write in slice::from_raw_parts(writes, count as usize) {
            let mut buffer = *write.p_buffer_info;
            if buffer.range != vk::WHOLE_SIZE {
                buffer.range = buffer.range.next_multiple_of(4);
            }
            let write = write.buffer_info(slice::from_ref(&buffer));
            UPDATE.wait()(device, 1, &write, copy_count, copies);
        }
    }
}

/// RADV with no chip has no fences. A null one lets the launcher open it, to compile kernels.
unsafe extern "system" fn create_fence(
    device: vk::Device,
    info: *const vk::FenceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Fence,
) -> vk::Result {
    // SAFETY: the caller's own arguments.
    unsafe {
        match CREATE_FENCE.wait()(device, info, allocator, out) {
            vk::Result::ERROR_INVALID_EXTERNAL_HANDLE => {
                out.write(vk::Fence::null());
                vk::Result::SUCCESS
            }
            other => other,
        }
    }
}

unsafe extern "system" fn wait(
    device: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    static WAITS: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the caller's own arguments.
    let result = unsafe { WAIT.wait()(device, count, fences, all, timeout) };
    match env::var(LOST_AFTER).map(|waits| waits.parse().expect(LOST_AFTER)) {
        // The launcher waits a little at a time, so how many waits time out is chance.
        _ if result == vk::Result::TIMEOUT => result,
        Ok(waits) if WAITS.fetch_add(1, Relaxed) >= waits => vk::Result::ERROR_DEVICE_LOST,
        _ => result,
    }
}
