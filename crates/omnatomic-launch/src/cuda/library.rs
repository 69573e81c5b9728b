//! The CUDA driver library, its error codes, and the devices that it finds.

use crate::{Error, Info, Limits, Result, Target};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

/// Every function called. `cudarc` panics at the first use of one that the library lacks.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "cuInit", "cuDriverGetVersion", "cuGetErrorString",
    "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetName", "cuDeviceGetAttribute", "cuDeviceTotalMem_v2",
    "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2", "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2",
    "cuStreamCreate", "cuStreamSynchronize", "cuStreamDestroy_v2",
    "cuEventCreate", "cuEventRecord", "cuEventQuery", "cuEventElapsedTime", "cuEventDestroy_v2",
    "cuMemAlloc_v2", "cuMemFree_v2", "cuMemsetD32Async", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2",
    "cuModuleLoadDataEx", "cuModuleGetFunction", "cuModuleUnload", "cuLaunchKernel",
];

/// Calls a driver function, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::cuda::library::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(super) use call;

pub(super) fn check(function: &str, code: CUresult) -> Result<()> {
    if code == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut message = format!("{function} returned {code:?}");
    let mut text = ptr::null();
    // SAFETY: on success the driver stores a pointer to a static C string.
    unsafe {
        if sys::cuGetErrorString(code, &mut text) == CUresult::CUDA_SUCCESS && !text.is_null() {
            message += &format!(" ({})", CStr::from_ptr(text).to_string_lossy());
        }
    }
    Err(match code {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory(message),
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            Error::Unsupported(message)
        }
        _ => Error::Driver(message),
    })
}

/// Loads and starts the driver, once. Returns its CUDA version: 12040 is 12.4.
fn start() -> Result<u32> {
    static STARTED: OnceLock<Result<u32>> = OnceLock::new();
    // SAFETY: the library is NVIDIA's, and no function is called before all are known to exist.
    let start = || unsafe {
        if !sys::is_culib_present() {
            return Err(Error::Unavailable(
                "no CUDA driver is installed (libcuda was not found)".into(),
            ));
        }
        if let Some(missing) = SYMBOLS.iter().find(|name| {
            sys::culib()
                .get::<unsafe extern "C" fn()>(name.as_bytes())
                .is_err()
        }) {
            return Err(Error::Unavailable(format!(
                "the CUDA driver is too old: it has no {missing}, and CUDA 11.0 is needed"
            )));
        }
        call!(cuInit(0)).map_err(|error| {
            Error::Unavailable(format!("the CUDA driver did not start: {error}"))
        })?;
        let mut version = 0;
        call!(cuDriverGetVersion(&mut version))?;
        Ok(version as u32)
    };
    STARTED.get_or_init(start).clone()
}

/// The newest PTX that a driver reads, from the release history in the PTX ISA.
fn ptx_version(cuda: u32) -> u32 {
    match (cuda / 1000, (cuda % 1000 / 10).min(9)) {
        // 12.6 brought no new PTX, so the rest of that series is one behind.
        (12, minor @ 6..) => 80 + minor - 1,
        (major, minor) => major.saturating_sub(4) * 10 + minor,
    }
}

pub(crate) struct Card {
    pub(crate) info: Info,
    pub(super) device: sys::CUdevice,
}

/// The devices in the driver's order, which `CUDA_VISIBLE_DEVICES` sets.
pub(crate) fn list() -> Result<Vec<Card>> {
    let version = start()?;
    let mut count = 0;
    // SAFETY: the driver has started.
    unsafe { call!(cuDeviceGetCount(&mut count)) }?;
    if count == 0 {
        return Err(Error::Unavailable("the CUDA driver found no device".into()));
    }
    (0..count)
        .map(|ordinal| describe(ordinal, version))
        .collect()
}

fn describe(ordinal: i32, version: u32) -> Result<Card> {
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    // SAFETY: the driver has started, and writes at most the given length of the name.
    unsafe {
        call!(cuDeviceGet(&mut device, ordinal))?;
        call!(cuDeviceGetName(
            name.as_mut_ptr().cast(),
            name.len() as i32 - 1,
            device
        ))?;
        call!(cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    let ask = |attribute| {
        let mut value = 0;
        // SAFETY: the device exists.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
    };
    let sm = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy();
    let info = Info {
        driver: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
        emulated: false,
        limits: Limits {
            buffer_bytes: memory as u64,
            memory_bytes: memory as u64,
            groups: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            workgroup_size: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
            subgroup_size: ask(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        },
        ..Info::new(
            format!("cuda:{ordinal}"),
            name,
            Target::Ptx {
                sm,
                version: ptx_version(version),
            },
        )
    };
    Ok(Card { info, device })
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
