//! What is HIP's alone: its devices, the thread's current one, and its code objects.

use super::api::{self, Api, Object, Status, Vendor, functions};
use super::{Card, Context};
use crate::{Device, Error, Image, Info, Limits, Result, Target};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::OnceLock;

static VENDOR: Vendor = Vendor {
    title: "the HIP runtime",
    files: &[
        "libamdhip64.so",
        "libamdhip64.so.7",
        "libamdhip64.so.6",
        "libamdhip64.so.5",
        "/opt/rocm/lib/libamdhip64.so",
        "amdhip64_7.dll",
        "amdhip64_6.dll",
    ],
    bundled_as: Some("libamdhip64"),
    when_missing: "no HIP runtime is installed (libamdhip64 was not found)",
    oldest_version: "ROCm 5.7",
    column: 1,
    error,
};

functions!(Own {
    properties(properties: *mut Properties, device: c_int) = "hipGetDeviceProperties";
    current_device(device: *mut c_int) = "hipGetDevice";
    make_current(device: c_int) = "hipSetDevice";
    load_module(module: *mut Object, code: *const u8) = "hipModuleLoadData";
});

/// ROCm 5's `hipDeviceProp_t`. Later headers give the name to another layout, but later libraries
/// keep this one under the old symbol. No attribute names the chip.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    name: [u8; 256],
    memory_bytes: usize,
    shared_bytes: usize,
    registers: c_uint,
    wave_size: c_uint,
    workgroup_size: c_uint,
    workgroup_shape: [c_uint; 3],
    grid: [c_uint; 3],
    unused: [u8; 88],
    /// Such as `gfx90a:sramecc+:xnack-`.
    chip: [u8; 256],
    /// More than the rest of the fields need.
    room: [u8; 1024],
}

struct Hip {
    api: Api,
    own: Own,
    error_name: unsafe extern "C" fn(c_uint) -> *const c_char,
}

fn library() -> Result<&'static Hip> {
    static LOADED: OnceLock<Result<Hip>> = OnceLock::new();
    let load = || {
        let library = VENDOR.open()?;
        Ok(Hip {
            api: Api::load(&VENDOR, library)?,
            own: Own::load(&VENDOR, library)?,
            // SAFETY: the field's type is copied from HIP's header.
            error_name: unsafe { VENDOR.find(library, "hipGetErrorName") }?,
        })
    };
    LOADED.get_or_init(load).as_ref().map_err(Error::clone)
}

fn error(function: &str, code: c_uint) -> Error {
    // SAFETY: it returns a static C string for any code.
    let name = |hip: &Hip| unsafe { CStr::from_ptr((hip.error_name)(code)) }.to_string_lossy();
    let name = library().map(name).unwrap_or_default();
    api::error(code, format!("{function} returned {name} ({code})"))
}

/// The release of ROCm: 60342134 is 6.3.
fn release(version: u32) -> (u32, u32) {
    (version / 10_000_000, version / 100_000 % 100)
}

/// The devices in the runtime's order, which `HIP_VISIBLE_DEVICES` sets.
pub(crate) fn list() -> Result<Vec<Card>> {
    let hip = library()?;
    let (version, count) = super::start(&VENDOR, &hip.api)?;
    (0..count)
        .map(|device| describe(&hip.own, device, release(version)))
        .collect()
}

fn describe(own: &Own, device: c_int, (major, minor): (u32, u32)) -> Result<Card> {
    // SAFETY: the fields are integers.
    let mut card: Properties = unsafe { std::mem::zeroed() };
    // SAFETY: the runtime has started, and the structure is larger than what it writes.
    unsafe { own.properties(&mut card, device) }.check()?;
    let chip = api::text(&card.chip);
    let target = Target::AmdGpu {
        chip: chip.split(':').next().unwrap_or_default().into(),
        version: if (major, minor) >= (6, 3) { 6 } else { 5 },
    };
    let info = Info {
        driver: format!("HIP {major}.{minor}"),
        emulated: false,
        limits: Limits {
            buffer_bytes: card.memory_bytes as u64,
            memory_bytes: card.memory_bytes as u64,
            groups: card.grid[0],
            workgroup_size: card.workgroup_size,
            shared_bytes: card.shared_bytes as u32,
            subgroup_size: card.wave_size,
        },
        ..Info::new(format!("hip:{device}"), api::text(&card.name), target)
    };
    Ok(Card { info, device })
}

pub(crate) fn open(Card { info, device }: Card) -> Result<Device> {
    let Hip { api, own, .. } = library()?;
    super::open(info, api, HipContext { own, device })
}

/// HIP has one context for each device, which all code in the process shares.
struct HipContext {
    own: &'static Own,
    device: c_int,
}

impl Context for HipContext {
    const EVENTS_NEED_THEIR_STREAM: bool = true;

    fn within<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut before = 0;
        // SAFETY: the pointer is to a local.
        unsafe { self.own.current_device(&mut before) }.check()?;
        if before == self.device {
            return work();
        }
        // SAFETY: the runtime listed the device.
        unsafe { self.own.make_current(self.device) }.check()?;
        let result = work();
        // SAFETY: it was current.
        let _ = unsafe { self.own.make_current(before) };
        result
    }

    fn load(&self, image: Image) -> Result<Object> {
        let Image::AmdGpu(code) = image else {
            return Err(Error::Unsupported("HIP runs only code objects".into()));
        };
        let mut module = 0;
        // SAFETY: the code is a whole ELF file, which says how long it is, and is never freed.
        unsafe { self.own.load_module(&mut module, code.as_ptr()) }.check()?;
        Ok(module)
    }
}
