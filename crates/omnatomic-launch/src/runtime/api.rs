//! The functions that CUDA's driver and HIP have in common: HIP copied them, under other names.

use crate::{Error, Result};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;

/// A stream, an event, a module, a function or a device's address. Each is 64 bits in C.
pub(super) type Object = u64;

// The two libraries also agree on these numbers.
pub(super) const OUT_OF_MEMORY: c_uint = 2;
pub(super) const NO_BINARY_FOR_GPU: c_uint = 209;
pub(super) const NOT_READY: c_uint = 600;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const CAPTURE_STATUS_NONE: c_uint = 0;
pub(super) const CAPTURE_MODE_RELAXED: c_uint = 2;

/// What differs between the libraries before a device is open.
pub(super) struct Vendor {
    /// Such as `the CUDA driver`.
    pub(super) title: &'static str,
    /// Tried in order.
    pub(super) files: &'static [&'static str],
    /// How the file's name starts, if other libraries bring copies of their own. A second copy would
    /// know neither their streams nor their memory, so one that is already loaded comes first.
    pub(super) bundled_as: Option<&'static str>,
    pub(super) when_missing: &'static str,
    pub(super) oldest_version: &'static str,
    /// Which of a function's names in [`Api`] is its own.
    pub(super) column: usize,
    /// Turns the name of a function and its code into an error.
    pub(super) error: fn(&str, c_uint) -> Error,
}

impl Vendor {
    /// The library is never unloaded: it has threads of its own.
    pub(super) fn open(&self) -> Result<&'static Library> {
        // SAFETY: a file of such a name is the vendor's library, which may be loaded at any time.
        let open = |file: PathBuf| unsafe { Library::new(file) }.ok();
        let loaded = self.bundled_as.and_then(super::loaded::library);
        let files = self.files.iter().map(PathBuf::from);
        let library = loaded.into_iter().chain(files).find_map(open);
        let library = library.ok_or_else(|| Error::Unavailable(self.when_missing.into()))?;
        Ok(Box::leak(Box::new(library)))
    }

    /// # Safety
    /// `F` is the function's type.
    pub(super) unsafe fn find<F: Copy>(&self, library: &'static Library, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        let symbol = unsafe { library.get::<F>(name.as_bytes()) };
        symbol.map(|symbol| *symbol).map_err(|_| {
            Error::Unavailable(format!(
                "{} is too old: it has no {name}, and {} is needed",
                self.title, self.oldest_version
            ))
        })
    }
}

/// What a function returned.
#[must_use]
pub(super) struct Status {
    pub(super) code: c_uint,
    pub(super) function: &'static str,
    pub(super) vendor: &'static Vendor,
}

impl Status {
    pub(super) fn check(self) -> Result<()> {
        match self.code {
            0 => Ok(()),
            code => Err((self.vendor.error)(self.function, code)),
        }
    }
}

/// Sorts a failure by its code.
pub(super) fn error(code: c_uint, message: String) -> Error {
    match code {
        OUT_OF_MEMORY => Error::OutOfMemory(message),
        NO_BINARY_FOR_GPU => Error::Unsupported(message),
        _ => Error::Driver(message),
    }
}

/// The text before the first NUL.
pub(super) fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// Declares a table of functions that return a status, with a method for each. A function has one
/// name, or one for each vendor.
macro_rules! functions {
    ($table:ident { $($method:ident($($argument:ident: $ty:ty),*) = $($name:literal)|+;)* }) => {
        pub(super) struct $table {
            vendor: &'static Vendor,
            $($method: (&'static str, unsafe extern "C" fn($($ty),*) -> c_uint),)*
        }

        #[allow(clippy::too_many_arguments, reason = "the library chose them")]
        impl $table {
            pub(super) fn load(vendor: &'static Vendor, library: &'static Library) -> Result<Self> {
                Ok(Self {
                    vendor,
                    $($method: {
                        let names = [$($name),+];
                        let name = *names.get(vendor.column).unwrap_or(&names[0]);
                        // SAFETY: the tables copy each signature from the vendor's header.
                        (name, unsafe { vendor.find(library, name) }?)
                    },)*
                })
            }

            $(pub(super) unsafe fn $method(&self, $($argument: $ty),*) -> Status {
                let (function, call) = self.$method;
                // SAFETY: the caller keeps to the vendor's documentation.
                let code = unsafe { call($($argument),*) };
                Status { code, function, vendor: self.vendor }
            })*
        }
    };
}
pub(super) use functions;

functions!(Api {
    init(flags: c_uint) = "cuInit" | "hipInit";
    version(version: *mut c_int) = "cuDriverGetVersion" | "hipRuntimeGetVersion";
    device_count(count: *mut c_int) = "cuDeviceGetCount" | "hipGetDeviceCount";

    create_stream(stream: *mut Object, flags: c_uint) = "cuStreamCreate" | "hipStreamCreateWithFlags";
    destroy_stream(stream: Object) = "cuStreamDestroy_v2" | "hipStreamDestroy";
    synchronize(stream: Object) = "cuStreamSynchronize" | "hipStreamSynchronize";
    query_stream(stream: Object) = "cuStreamQuery" | "hipStreamQuery";
    wait_for(stream: Object, event: Object, flags: c_uint) = "cuStreamWaitEvent" | "hipStreamWaitEvent";
    capture_status(stream: Object, status: *mut c_uint) = "cuStreamIsCapturing" | "hipStreamIsCapturing";
    exchange_capture_mode(mode: *mut c_uint)
        = "cuThreadExchangeStreamCaptureMode" | "hipThreadExchangeStreamCaptureMode";

    create_event(event: *mut Object, flags: c_uint) = "cuEventCreate" | "hipEventCreateWithFlags";
    destroy_event(event: Object) = "cuEventDestroy_v2" | "hipEventDestroy";
    record(event: Object, stream: Object) = "cuEventRecord" | "hipEventRecord";
    query(event: Object) = "cuEventQuery" | "hipEventQuery";
    elapsed(milliseconds: *mut f32, start: Object, end: Object) = "cuEventElapsedTime" | "hipEventElapsedTime";

    alloc(address: *mut Object, bytes: usize) = "cuMemAlloc_v2" | "hipMalloc";
    free(address: Object) = "cuMemFree_v2" | "hipFree";
    alloc_pinned(address: *mut Object, bytes: usize, flags: c_uint) = "cuMemHostAlloc" | "hipHostMalloc";
    free_pinned(address: Object) = "cuMemFreeHost" | "hipHostFree";
    fill(to: Object, word: c_uint, words: usize, stream: Object) = "cuMemsetD32Async" | "hipMemsetD32Async";
    copy(to: Object, from: Object, bytes: usize, stream: Object) = "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync";
    write(to: Object, from: *const u8, bytes: usize, stream: Object) = "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync";
    read(to: *mut u8, from: Object, bytes: usize, stream: Object) = "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync";

    unload(module: Object) = "cuModuleUnload" | "hipModuleUnload";
    function(function: *mut Object, module: Object, name: *const c_char) = "cuModuleGetFunction" | "hipModuleGetFunction";
    launch(
        function: Object,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        dynamic_shared_bytes: c_uint,
        stream: Object,
        arguments: *mut *const c_void,
        extra: *mut *const c_void
    ) = "cuLaunchKernel" | "hipModuleLaunchKernel";
});
