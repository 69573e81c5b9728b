//! The types and constants of `cuda.h`.

use std::ffi::CStr;

use crate::c::{CType, Named, spell, types};
use crate::refusal::{Fault, Refusal};

types! {
    CUdevice(i32) {}
    CUdeviceptr(u64) {}
    CUcontext(usize) {}
    CUstream(usize) {}
    CUevent(usize) {}
    CUmodule(usize) {}
    CUfunction(usize) {}
    CUgraph(usize) {}
    CUgraphExec(usize) {}
    CUresult(u32) {
        CUDA_SUCCESS = 0,
        CUDA_ERROR_INVALID_VALUE = 1,
        CUDA_ERROR_OUT_OF_MEMORY = 2,
        CUDA_ERROR_NOT_INITIALIZED = 3,
        CUDA_ERROR_NO_DEVICE = 100,
        CUDA_ERROR_INVALID_DEVICE = 101,
        CUDA_ERROR_INVALID_CONTEXT = 201,
        CUDA_ERROR_INVALID_PTX = 218,
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
        CUDA_ERROR_INVALID_HANDLE = 400,
        CUDA_ERROR_NOT_FOUND = 500,
        CUDA_ERROR_NOT_READY = 600,
        CUDA_ERROR_ILLEGAL_ADDRESS = 700,
        CUDA_ERROR_LAUNCH_TIMEOUT = 702,
        CUDA_ERROR_MISALIGNED_ADDRESS = 716,
        CUDA_ERROR_LAUNCH_FAILED = 719,
        CUDA_ERROR_NOT_SUPPORTED = 801,
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    }
    CUdevice_attribute(u32) {
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    }
    CUjit_option(u32) {
        CU_JIT_ERROR_LOG_BUFFER = 5,
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    }
    CUstream_flags(u32) {
        CU_STREAM_NON_BLOCKING = 1,
    }
    CUstreamCaptureMode(u32) {
        CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
        CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    }
    CUstreamCaptureStatus(u32) {
        CU_STREAM_CAPTURE_STATUS_NONE = 0,
        CU_STREAM_CAPTURE_STATUS_ACTIVE = 1,
    }
    CUevent_flags(u32) {
        CU_EVENT_DEFAULT = 0,
    }
}

impl From<&Refusal> for CUresult {
    fn from(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::NotStarted => CUDA_ERROR_NOT_INITIALIZED,
            Refusal::NoSuchDevice => CUDA_ERROR_INVALID_DEVICE,
            Refusal::NoContext => CUDA_ERROR_INVALID_CONTEXT,
            Refusal::DeadHandle => CUDA_ERROR_INVALID_HANDLE,
            Refusal::BadValue(_) => CUDA_ERROR_INVALID_VALUE,
            Refusal::Capturing => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            Refusal::NotModelled(_) => CUDA_ERROR_NOT_SUPPORTED,
            Refusal::NoDevice => CUDA_ERROR_NO_DEVICE,
            Refusal::OutOfMemory => CUDA_ERROR_OUT_OF_MEMORY,
            Refusal::NotReady => CUDA_ERROR_NOT_READY,
            Refusal::NotFound => CUDA_ERROR_NOT_FOUND,
            Refusal::WrongChip | Refusal::BadCode(_) => CUDA_ERROR_INVALID_PTX,
            Refusal::CodeTooNew => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            Refusal::Fault(Fault::IllegalAddress) => CUDA_ERROR_ILLEGAL_ADDRESS,
            Refusal::Fault(Fault::Misaligned) => CUDA_ERROR_MISALIGNED_ADDRESS,
            Refusal::Fault(Fault::Other) => CUDA_ERROR_LAUNCH_FAILED,
            Refusal::Fault(Fault::Watchdog) => CUDA_ERROR_LAUNCH_TIMEOUT,
        }
    }
}

/// Stands for every error's description.
pub(super) const DESCRIPTION: &CStr = c"from the stand-in driver";
