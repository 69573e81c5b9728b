//! The types and constants of `hip_runtime_api.h`.

use std::mem::offset_of;

use crate::c::{CType, Named, spell, types};
use crate::refusal::{Fault, Refusal};

types! {
    hipDeviceptr_t(u64) {}
    hipStream_t(usize) {}
    hipEvent_t(usize) {}
    hipGraph_t(usize) {}
    hipModule_t(usize) {}
    hipFunction_t(usize) {}
    hipError_t(u32) {
        hipSuccess = 0,
        hipErrorInvalidValue = 1,
        hipErrorOutOfMemory = 2,
        hipErrorNotInitialized = 3,
        hipErrorNoDevice = 100,
        hipErrorInvalidDevice = 101,
        hipErrorInvalidImage = 200,
        hipErrorNoBinaryForGpu = 209,
        hipErrorInvalidHandle = 400,
        hipErrorNotFound = 500,
        hipErrorNotReady = 600,
        hipErrorIllegalAddress = 700,
        hipErrorLaunchTimeOut = 702,
        hipErrorLaunchFailure = 719,
        hipErrorNotSupported = 801,
        hipErrorStreamCaptureUnsupported = 900,
    }
    hipStreamCaptureMode(u32) {
        hipStreamCaptureModeGlobal = 0,
        hipStreamCaptureModeRelaxed = 2,
    }
    hipStreamCaptureStatus(u32) {
        hipStreamCaptureStatusNone = 0,
        hipStreamCaptureStatusActive = 1,
    }
}

pub const hipStreamNonBlocking: u32 = 1;
pub const hipEventDefault: u32 = 0;

/// As ROCm 5 lays it out. The gaps are fields that nobody here reads.
#[repr(C)]
pub struct hipDeviceProp_t {
    pub name: [u8; 256],
    pub totalGlobalMem: usize,
    pub sharedMemPerBlock: usize,
    pub regsPerBlock: i32,
    pub warpSize: i32,
    pub maxThreadsPerBlock: i32,
    pub maxThreadsDim: [i32; 3],
    pub maxGridSize: [i32; 3],
    pub first_gap: [u8; 88],
    pub gcnArchName: [u8; 256],
    pub last_gap: [u8; 140],
}
spell!(hipDeviceProp_t: "hipDeviceProp_t");

impl hipDeviceProp_t {
    /// Also of the two constants that are macros in C.
    pub(super) fn claims() -> Vec<String> {
        macro_rules! offsets {
            ($($field:ident)*) => {
                [$(format!("offsetof(hipDeviceProp_t, {}) == {}", stringify!($field), offset_of!(Self, $field))),*]
            };
        }
        let offsets = offsets!(name totalGlobalMem sharedMemPerBlock warpSize maxThreadsPerBlock maxGridSize gcnArchName);
        let others = [
            format!("sizeof(hipDeviceProp_t) == {}", size_of::<Self>()),
            format!("hipStreamNonBlocking == {hipStreamNonBlocking}"),
            format!("hipEventDefault == {hipEventDefault}"),
        ];
        offsets.into_iter().chain(others).collect()
    }
}

impl From<&Refusal> for hipError_t {
    fn from(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::NotStarted | Refusal::NoContext => hipErrorNotInitialized,
            Refusal::NoSuchDevice => hipErrorInvalidDevice,
            Refusal::DeadHandle => hipErrorInvalidHandle,
            Refusal::BadValue(_) => hipErrorInvalidValue,
            Refusal::Capturing => hipErrorStreamCaptureUnsupported,
            Refusal::NotModelled(_) => hipErrorNotSupported,
            Refusal::NoDevice => hipErrorNoDevice,
            Refusal::OutOfMemory => hipErrorOutOfMemory,
            Refusal::NotReady => hipErrorNotReady,
            Refusal::NotFound => hipErrorNotFound,
            Refusal::BadCode(_) | Refusal::CodeTooNew => hipErrorInvalidImage,
            Refusal::WrongChip => hipErrorNoBinaryForGpu,
            Refusal::Fault(Fault::IllegalAddress | Fault::Misaligned) => hipErrorIllegalAddress,
            Refusal::Fault(Fault::Other) => hipErrorLaunchFailure,
            Refusal::Fault(Fault::Watchdog) => hipErrorLaunchTimeOut,
        }
    }
}
