//! The functions that the library exports.

use std::ffi::{c_char, c_void};

use super::context::library;
use super::machine::SHARED_BYTES;
use super::types::{self, *};
use crate::c::{self, CType, Named, exports, not_null, put, put_text, text};
use crate::card::{MAX_BLOCKS, MAX_THREADS, RELAXED};
use crate::refusal::Refusal::{self, BadValue, NotModelled};
use crate::refusal::require;
use crate::settings::{MEMORY_BYTES, SETTINGS};
use crate::stream::Work;

exports! {
    CUresult;

    fn cuInit(flags: u32) {
        require(flags == 0, BadValue("the flags must be 0"))?;
        library().start()
    }
    fn cuDriverGetVersion(version: *mut i32) {
        put(version, SETTINGS.cuda as i32)
    }
    fn cuGetErrorName(error: CUresult, name: *mut *const c_char) {
        put(name, error.name().ok_or(BadValue("no such error"))?)
    }
    fn cuGetErrorString(_error: CUresult, description: *mut *const c_char) {
        put(description, types::DESCRIPTION.as_ptr())
    }

    fn cuDeviceGetCount(count: *mut i32) {
        library().started()?;
        put(count, SETTINGS.devices as i32)
    }
    fn cuDeviceGet(device: *mut CUdevice, ordinal: i32) {
        library().has(CUdevice(ordinal))?;
        put(device, CUdevice(ordinal))
    }
    fn cuDeviceGetName(name: *mut c_char, room: i32, device: CUdevice) {
        library().has(device)?;
        put_text(name, room.max(0) as usize, "PTX interpreter behind a stand-in driver")
    }
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice) {
        library().has(device)?;
        put(bytes, MEMORY_BYTES)
    }
    fn cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice) {
        library().has(device)?;
        let answer = match attribute {
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_BLOCKS,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => SHARED_BYTES,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => SETTINGS.sm / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => SETTINGS.sm % 10,
            _ => return Err(NotModelled("this attribute")),
        };
        put(value, answer as i32)
    }

    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice) {
        put(context, library().retain(device)?)
    }
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) {
        library().release(device)
    }
    fn cuCtxPushCurrent_v2(context: CUcontext) {
        library().push(context)
    }
    fn cuCtxPopCurrent_v2(context: *mut CUcontext) {
        let popped = library().pop()?;
        if context.is_null() { Ok(()) } else { put(context, popped) }
    }
    fn cuCtxGetDevice(device: *mut CUdevice) {
        library().card()?;
        put(device, CUdevice(0))
    }

    fn cuStreamCreate(stream: *mut CUstream, flags: u32) {
        require(flags == CU_STREAM_NON_BLOCKING.0, NotModelled("a blocking stream"))?;
        put(stream, CUstream(library().card()?.create_stream()))
    }
    fn cuStreamSynchronize(stream: CUstream) {
        library().card()?.wait(stream.0)
    }
    fn cuStreamQuery(stream: CUstream) {
        library().card()?.poll_stream(stream.0)
    }
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32) {
        require(flags == 0, NotModelled("a wait with flags"))?;
        library().card()?.wait_for(stream.0, event.0)
    }
    fn cuStreamDestroy_v2(stream: CUstream) {
        library().card()?.streams.destroy(stream.0)
    }

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode) {
        require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, NotModelled("a laxer capture"))?;
        library().card()?.streams.begin_capture(stream.0)
    }
    fn cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus) {
        put(status, CUstreamCaptureStatus(library().card()?.streams.is_capturing(stream.0)?.into()))
    }
    fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode) {
        let was_relaxed = RELAXED.replace(*not_null(mode)? == CU_STREAM_CAPTURE_MODE_RELAXED);
        put(mode, if was_relaxed { CU_STREAM_CAPTURE_MODE_RELAXED } else { CU_STREAM_CAPTURE_MODE_GLOBAL })
    }
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph) {
        put(graph, CUgraph(library().card()?.end_capture(stream.0)?))
    }
    fn cuGraphInstantiateWithFlags(ready: *mut CUgraphExec, graph: CUgraph, flags: u64) {
        require(flags == 0, NotModelled("a graph with flags"))?;
        put(ready, CUgraphExec(library().card()?.instantiate(graph.0)?))
    }
    fn cuGraphLaunch(graph: CUgraphExec, stream: CUstream) {
        library().card()?.launch_graph(graph.0, stream.0)
    }
    fn cuGraphDestroy(graph: CUgraph) {
        library().card()?.destroy_graph(graph.0)
    }
    fn cuGraphExecDestroy(graph: CUgraphExec) {
        library().card()?.destroy_graph(graph.0)
    }

    fn cuEventCreate(event: *mut CUevent, flags: u32) {
        require(flags == CU_EVENT_DEFAULT.0, NotModelled("an event with flags"))?;
        put(event, CUevent(library().card()?.create_event()))
    }
    fn cuEventRecord(event: CUevent, stream: CUstream) {
        library().card()?.record(event.0, stream.0)
    }
    fn cuEventQuery(event: CUevent) {
        library().card()?.poll(event.0)
    }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent) {
        put(milliseconds, library().card()?.elapsed(start.0, end.0)?)
    }
    fn cuEventDestroy_v2(event: CUevent) {
        library().card()?.destroy_event(event.0)
    }

    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize) {
        put(address, CUdeviceptr(library().card()?.allocate(bytes)?))
    }
    fn cuMemFree_v2(address: CUdeviceptr) {
        library().card()?.free(address.0)
    }
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32) {
        put(address, library().card()?.pin(bytes, flags)?)
    }
    fn cuMemFreeHost(address: *mut c_void) {
        library().card()?.unpin(address)
    }
    fn cuMemsetD32Async(to: CUdeviceptr, word: u32, words: usize, stream: CUstream) {
        library().card()?.submit(stream.0, Work::Fill { to: to.0, words, word })
    }
    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream) {
        library().card()?.submit(stream.0, Work::Copy { from: from.0, to: to.0, bytes })
    }
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream) {
        let from = not_null(from)?.expose_provenance();
        library().card()?.submit(stream.0, Work::FromHost { from, to: to.0, bytes })
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream) {
        let to = not_null(to)?.expose_provenance();
        library().card()?.submit(stream.0, Work::ToHost { from: from.0, to, bytes })
    }

    fn cuModuleLoadDataEx(
        module: *mut CUmodule,
        image: *const c_void,
        count: u32,
        options: *mut CUjit_option,
        values: *mut *mut c_void,
    ) {
        let (mut log, mut room) = (std::ptr::null_mut(), 0);
        for n in 0..count as usize {
            let value = *not_null(values)?.add(n);
            match *not_null(options)?.add(n) {
                CU_JIT_ERROR_LOG_BUFFER => log = value,
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => room = value.addr(),
                _ => return Err(NotModelled("this compiler option")),
            }
        }
        let loaded = library().card()?.load(text(image.cast())?.as_bytes());
        if let (Err(Refusal::BadCode(why)), 1..) = (&loaded, room) {
            put_text(log.cast(), room, why)?;
        }
        put(module, CUmodule(loaded?))
    }
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char) {
        let found = library().card()?.function(module.0, text(name)?);
        // This call has no log.
        if let Err(Refusal::BadCode(why)) = &found {
            eprintln!("stand-in: {why}");
        }
        put(function, CUfunction(found?))
    }
    fn cuModuleUnload(module: CUmodule) {
        library().card()?.unload(module.0)
    }

    fn cuLaunchKernel(
        function: CUfunction,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared_bytes: u32,
        stream: CUstream,
        arguments: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        c::plain_launch([block_y, block_z], extra)?;
        let grid = [grid_x, grid_y, grid_z];
        library().card()?.launch(stream.0, function.0, grid, block_x, dynamic_shared_bytes, |n, size| c::argument(arguments, n, size))
    }
}
