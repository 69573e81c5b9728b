//! What is CUDA's alone: its devices, its contexts and its compiler.

use super::api::{self, Api, Object, Status, Vendor, functions};
use super::{Card, Context, c_string};
use crate::{Device, Error, Image, Info, Limits, Result, Target};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

static VENDOR: Vendor = Vendor {
    title: "the CUDA driver",
    // The driver is `.so.1`. The name without a number may be the toolkit's stub, for linking only.
    files: &["libcuda.so.1", "libcuda.so", "nvcuda.dll"],
    bundled_as: None,
    when_missing: "no CUDA driver is installed (libcuda was not found)",
    oldest_version: "CUDA 11.0",
    column: 0,
    error,
};

functions!(Own {
    error_name(code: c_uint, name: *mut *const c_char) = "cuGetErrorName";
    error_string(code: c_uint, text: *mut *const c_char) = "cuGetErrorString";
    device(device: *mut c_int, ordinal: c_int) = "cuDeviceGet";
    name(name: *mut u8, room: c_int, device: c_int) = "cuDeviceGetName";
    memory(bytes: *mut usize, device: c_int) = "cuDeviceTotalMem_v2";
    attribute(value: *mut c_int, attribute: c_uint, device: c_int) = "cuDeviceGetAttribute";
    retain(context: *mut Object, device: c_int) = "cuDevicePrimaryCtxRetain";
    release(device: c_int) = "cuDevicePrimaryCtxRelease_v2";
    push(context: Object) = "cuCtxPushCurrent_v2";
    pop(context: *mut Object) = "cuCtxPopCurrent_v2";
    current_device(device: *mut c_int) = "cuCtxGetDevice";
    compile(module: *mut Object, ptx: *const c_char, count: c_uint, options: *mut c_uint, values: *mut *mut c_void)
        = "cuModuleLoadDataEx";
});

const UNSUPPORTED_PTX_VERSION: c_uint = 222;
const JIT_ERROR_LOG_BUFFER: c_uint = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
const MAX_THREADS_PER_BLOCK: c_uint = 1;
const MAX_GRID_DIM_X: c_uint = 5;
const MAX_SHARED_MEMORY_PER_BLOCK: c_uint = 8;
const WARP_SIZE: c_uint = 10;
const COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
const COMPUTE_CAPABILITY_MINOR: c_uint = 76;

struct Cuda {
    api: Api,
    own: Own,
}

fn library() -> Result<&'static Cuda> {
    static LOADED: OnceLock<Result<Cuda>> = OnceLock::new();
    let load = || {
        let library = VENDOR.open()?;
        Ok(Cuda {
            api: Api::load(&VENDOR, library)?,
            own: Own::load(&VENDOR, library)?,
        })
    };
    LOADED.get_or_init(load).as_ref().map_err(Error::clone)
}

fn error(function: &str, code: c_uint) -> Error {
    let mut name = ptr::null();
    let mut meaning = ptr::null();
    // SAFETY: on success the driver stores a pointer to a static C string.
    let message = unsafe {
        let known = library().is_ok_and(|Cuda { own, .. }| {
            own.error_name(code, &mut name).code == 0
                && own.error_string(code, &mut meaning).code == 0
        });
        if known {
            let [name, meaning] =
                [name, meaning].map(|text| CStr::from_ptr(text).to_string_lossy());
            format!("{function} returned {name} ({meaning})")
        } else {
            format!("{function} returned {code}")
        }
    };
    match code {
        UNSUPPORTED_PTX_VERSION => Error::Unsupported(message),
        _ => api::error(code, message),
    }
}

/// The newest PTX that a driver reads, from the release history in the PTX ISA.
fn ptx_version(cuda: u32) -> u32 {
    match (cuda / 1000, (cuda % 1000 / 10).min(9)) {
        // 12.6 brought no new PTX, so the rest of that series is one behind.
        (12, minor @ 6..) => 80 + minor - 1,
        (major, minor) => major.saturating_sub(4) * 10 + minor,
    }
}

/// The devices in the driver's order, which `CUDA_VISIBLE_DEVICES` sets.
pub(crate) fn list() -> Result<Vec<Card>> {
    let cuda = library()?;
    let (version, count) = super::start(&VENDOR, &cuda.api)?;
    (0..count)
        .map(|ordinal| describe(&cuda.own, ordinal, version))
        .collect()
}

/// A `version` of 12040 is CUDA 12.4.
fn describe(own: &Own, ordinal: c_int, version: u32) -> Result<Card> {
    let mut device = 0;
    let mut name = [0u8; 256];
    let mut memory = 0;
    // SAFETY: the driver has started, and writes at most the given length of the name.
    unsafe {
        own.device(&mut device, ordinal).check()?;
        let room = name.len() as c_int - 1;
        own.name(name.as_mut_ptr(), room, device).check()?;
        own.memory(&mut memory, device).check()?;
    }
    let ask = |attribute| {
        let mut value = 0;
        // SAFETY: the device exists.
        unsafe { own.attribute(&mut value, attribute, device) }.check()?;
        Ok(value as u32)
    };
    let target = Target::Ptx {
        sm: ask(COMPUTE_CAPABILITY_MAJOR)? * 10 + ask(COMPUTE_CAPABILITY_MINOR)?,
        version: ptx_version(version),
    };
    let info = Info {
        driver: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
        emulated: false,
        limits: Limits {
            buffer_bytes: memory as u64,
            memory_bytes: memory as u64,
            groups: ask(MAX_GRID_DIM_X)?,
            workgroup_size: ask(MAX_THREADS_PER_BLOCK)?,
            shared_bytes: ask(MAX_SHARED_MEMORY_PER_BLOCK)?,
            subgroup_size: ask(WARP_SIZE)?,
        },
        ..Info::new(format!("cuda:{ordinal}"), api::text(&name), target)
    };
    Ok(Card { info, device })
}

/// Opens the card in its primary context, which other CUDA code in the process shares.
pub(crate) fn open(card: Card) -> Result<Device> {
    let cuda = library()?;
    let mut handle = 0;
    // SAFETY: the driver listed the device.
    unsafe { cuda.own.retain(&mut handle, card.device) }.check()?;
    let context = CudaContext {
        own: &cuda.own,
        handle,
        retained: Some(card.device),
    };
    super::open(card.info, &cuda.api, context)
}

impl Device {
    /// Opens the card of another library's `CUcontext`, and never destroys that context.
    ///
    /// PyTorch, CuPy and whatever else uses CUDA's runtime are in the card's primary context, which
    /// [`open`](Self::open) shares already.
    ///
    /// # Safety
    /// The context outlives the device, and all that is made from it.
    pub unsafe fn borrow_cuda_context(context: *mut c_void) -> Result<Self> {
        if context.is_null() {
            return Err(Error::Invalid("the CUDA context is null".into()));
        }
        let cuda = library()?;
        let cards = list()?;
        let mut device = 0;
        let context = CudaContext {
            own: &cuda.own,
            handle: context.expose_provenance() as Object,
            retained: None,
        };
        // SAFETY: the context is current.
        context.within(|| unsafe { cuda.own.current_device(&mut device) }.check())?;
        let card = cards.into_iter().find(|card| card.device == device);
        let card = card.ok_or_else(|| Error::Invalid("the context's card is not listed".into()))?;
        super::open(card.info, &cuda.api, context)
    }
}

struct CudaContext {
    own: &'static Own,
    handle: Object,
    /// The device whose primary context this is, unless it is borrowed.
    retained: Option<c_int>,
}

impl Context for CudaContext {
    const EVENTS_NEED_THEIR_STREAM: bool = false;

    fn within<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // SAFETY: the context is live.
        unsafe { self.own.push(self.handle) }.check()?;
        let result = work();
        // SAFETY: it was pushed on this thread.
        let _ = unsafe { self.own.pop(&mut 0) };
        result
    }

    fn load(&self, image: Image) -> Result<Object> {
        let Image::Ptx(text) = image else {
            return Err(Error::Unsupported("CUDA runs only PTX".into()));
        };
        let text = c_string(text)?;
        let mut module = 0;
        let mut log = [0u8; 4096];
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len() - 1),
        ];
        let options = options.as_mut_ptr();
        let values = values.as_mut_ptr();
        // SAFETY: the text ends in a NUL, and the log has the size given.
        let status = unsafe { (self.own).compile(&mut module, text.as_ptr(), 2, options, values) };
        match (status.check(), api::text(&log).trim_end()) {
            (Err(Error::Driver(why)), log) if !log.is_empty() => {
                Err(Error::Driver(format!("{why}: {log}")))
            }
            (loaded, _) => loaded.map(|()| module),
        }
    }
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        if let Some(device) = self.retained {
            // SAFETY: `open` retained it.
            let _ = unsafe { self.own.release(device) };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_driver_reads_the_ptx_of_its_release() {
        let releases = [
            (11000, 70),
            (11080, 78),
            (12000, 80),
            (12050, 85),
            (12060, 85),
            (12080, 87),
            (12090, 88),
            (13020, 92),
        ];
        for (cuda, ptx) in releases {
            assert_eq!(super::ptx_version(cuda), ptx, "CUDA {cuda}");
        }
    }
}
