//! The functions that the library exports.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::devices::{self, CURRENT, card};
use super::metadata::whole_file;
use super::types::*;
use crate::c::{self, CType, Named, exports, not_null, put, put_text, text};
use crate::card::{MAX_BLOCKS, MAX_THREADS, RELAXED};
use crate::refusal::Refusal::{BadValue, NotModelled};
use crate::refusal::require;
use crate::settings::{MEMORY_BYTES, SETTINGS};
use crate::stream::Work;

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(error: hipError_t) -> *const c_char {
    error.name().unwrap_or(c"hipErrorUnknown".as_ptr())
}

exports! {
    hipError_t;

    fn hipInit(flags: u32) {
        require(flags == 0, BadValue("the flags must be 0"))?;
        devices::count().map(drop)
    }
    fn hipRuntimeGetVersion(version: *mut i32) {
        put(version, SETTINGS.hip as i32)
    }
    fn hipGetDeviceCount(count: *mut i32) {
        put(count, devices::count()?)
    }
    fn hipGetDeviceProperties(properties: *mut hipDeviceProp_t, device: i32) {
        let chip = devices::chip(device)?;
        not_null(properties)?;
        // A field read from the wrong place is then plainly wrong.
        properties.write_bytes(0xcd, 1);
        let card = &mut *properties;
        card.totalGlobalMem = MEMORY_BYTES;
        card.sharedMemPerBlock = 64 << 10;
        card.warpSize = super::machine::lanes(chip) as i32;
        card.maxThreadsPerBlock = MAX_THREADS as i32;
        card.maxGridSize = [MAX_BLOCKS as i32, 1 << 16, 1 << 16];
        put_text(card.name.as_mut_ptr().cast(), 256, "wave emulator behind a stand-in driver")?;
        put_text(card.gcnArchName.as_mut_ptr().cast(), 256, &format!("{chip}:xnack-"))
    }
    fn hipGetDevice(device: *mut i32) {
        put(device, CURRENT.get())
    }
    fn hipSetDevice(device: i32) {
        devices::chip(device).map(|_| CURRENT.set(device))
    }

    fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: u32) {
        require(flags == hipStreamNonBlocking, NotModelled("a blocking stream"))?;
        put(stream, hipStream_t(card()?.create_stream()))
    }
    fn hipStreamSynchronize(stream: hipStream_t) {
        card()?.wait(stream.0)
    }
    fn hipStreamQuery(stream: hipStream_t) {
        card()?.poll_stream(stream.0)
    }
    fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: u32) {
        require(flags == 0, BadValue("the flags must be 0"))?;
        card()?.check_stream_of(event.0)?;
        card()?.wait_for(stream.0, event.0)
    }
    fn hipStreamDestroy(stream: hipStream_t) {
        card()?.streams.destroy(stream.0)
    }
    fn hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode) {
        require(mode == hipStreamCaptureModeGlobal, NotModelled("a laxer capture"))?;
        card()?.streams.begin_capture(stream.0)
    }
    fn hipStreamEndCapture(stream: hipStream_t, graph: *mut hipGraph_t) {
        put(graph, hipGraph_t(card()?.end_capture(stream.0)?))
    }
    fn hipStreamIsCapturing(stream: hipStream_t, status: *mut hipStreamCaptureStatus) {
        put(status, hipStreamCaptureStatus(card()?.streams.is_capturing(stream.0)?.into()))
    }
    fn hipThreadExchangeStreamCaptureMode(mode: *mut hipStreamCaptureMode) {
        let was_relaxed = RELAXED.replace(*not_null(mode)? == hipStreamCaptureModeRelaxed);
        put(mode, if was_relaxed { hipStreamCaptureModeRelaxed } else { hipStreamCaptureModeGlobal })
    }

    fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: u32) {
        require(flags == hipEventDefault, NotModelled("an event with flags"))?;
        put(event, hipEvent_t(card()?.create_event()))
    }
    fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) {
        card()?.record(event.0, stream.0)
    }
    fn hipEventQuery(event: hipEvent_t) {
        // From ROCm 6.2, this and `hipStreamWaitEvent` read the stream that the event was recorded on.
        card()?.check_stream_of(event.0)?;
        card()?.poll(event.0)
    }
    fn hipEventElapsedTime(milliseconds: *mut f32, start: hipEvent_t, end: hipEvent_t) {
        put(milliseconds, card()?.elapsed(start.0, end.0)?)
    }
    fn hipEventDestroy(event: hipEvent_t) {
        card()?.destroy_event(event.0)
    }

    fn hipMalloc(address: *mut *mut c_void, bytes: usize) {
        put(address, ptr::without_provenance_mut(card()?.allocate(bytes)? as usize))
    }
    fn hipFree(address: *mut c_void) {
        card()?.free(address.addr() as u64)
    }
    fn hipHostMalloc(address: *mut *mut c_void, bytes: usize, flags: u32) {
        put(address, card()?.pin(bytes, flags)?)
    }
    fn hipHostFree(address: *mut c_void) {
        card()?.unpin(address)
    }
    fn hipMemsetD32Async(to: hipDeviceptr_t, word: i32, words: usize, stream: hipStream_t) {
        card()?.submit(stream.0, Work::Fill { to: to.0, words, word: word as u32 })
    }
    fn hipMemcpyDtoDAsync(to: hipDeviceptr_t, from: hipDeviceptr_t, bytes: usize, stream: hipStream_t) {
        card()?.submit(stream.0, Work::Copy { from: from.0, to: to.0, bytes })
    }
    fn hipMemcpyHtoDAsync(to: hipDeviceptr_t, from: *mut c_void, bytes: usize, stream: hipStream_t) {
        let from = not_null(from)?.expose_provenance();
        card()?.submit(stream.0, Work::FromHost { from, to: to.0, bytes })
    }
    fn hipMemcpyDtoHAsync(to: *mut c_void, from: hipDeviceptr_t, bytes: usize, stream: hipStream_t) {
        let to = not_null(to)?.expose_provenance();
        card()?.submit(stream.0, Work::ToHost { from: from.0, to, bytes })
    }

    fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) {
        put(module, hipModule_t(card()?.load(whole_file(not_null(image)?.cast()))?))
    }
    fn hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, name: *const c_char) {
        put(function, hipFunction_t(card()?.function(module.0, text(name)?)?))
    }
    fn hipModuleUnload(module: hipModule_t) {
        card()?.unload(module.0)
    }

    fn hipModuleLaunchKernel(
        function: hipFunction_t,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared_bytes: u32,
        stream: hipStream_t,
        arguments: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        c::plain_launch([block_y, block_z], extra)?;
        require(grid_x.checked_mul(block_x).is_some(), BadValue("2³² work items"))?;
        let grid = [grid_x, grid_y, grid_z];
        card()?.launch(stream.0, function.0, grid, block_x, dynamic_shared_bytes, |n, size| c::argument(arguments, n, size))
    }
}
