//! The stand-in refuses each thing that a driver refuses. A process has one driver, and a fault is
//! for good, so this is one test.

use std::ffi::CStr;
use std::ptr::null_mut;

use omnatomic_stand_in::{POLLS_IN_A_WAIT, cuda::*};

const STORE: &CStr = c"
.version 8.0
.target sm_70
.address_size 64
.visible .entry store(.param .u64 to) {
    .reg .b64 %rd<1>;
    ld.param.u64 %rd0, [to];
    st.global.u32 [%rd0], 7;
    ret;
}";

macro_rules! expect {
    ($($call:expr => $code:expr;)*) => {$(
        // SAFETY: every host pointer is to a local of the right type.
        assert_eq!(unsafe { $call }, $code, stringify!($call));
    )*};
}

fn load(module: &mut CUmodule, ptx: &CStr) -> CUresult {
    // SAFETY: the text ends in a NUL, and there are no options.
    unsafe { cuModuleLoadDataEx(module, ptx.as_ptr().cast(), 0, null_mut(), null_mut()) }
}

fn launch(function: CUfunction, threads: u32, stream: CUstream, mut to: u64) -> CUresult {
    let mut arguments = [(&raw mut to).cast()];
    let arguments = arguments.as_mut_ptr();
    // SAFETY: the kernel takes one address.
    unsafe {
        cuLaunchKernel(
            function,
            1,
            1,
            1,
            threads,
            1,
            1,
            0,
            stream,
            arguments,
            null_mut(),
        )
    }
}

#[test]
#[allow(unused_unsafe, reason = "the table mixes safe and unsafe calls")]
fn each_misuse_gets_the_drivers_error() {
    let (mut context, mut stream, mut event, mut module, mut function) = Default::default();
    let (mut memory, mut freed) = (CUdeviceptr(0), CUdeviceptr(0));
    let (mut words, mut time) = ([0_u32; 3], 0.0);
    let host = words.as_mut_ptr().cast();
    expect! {
        cuDeviceGetCount(&mut 0) => CUDA_ERROR_NOT_INITIALIZED;
        cuInit(0) => CUDA_SUCCESS;
        cuDevicePrimaryCtxRetain(&mut context, CUdevice(1)) => CUDA_ERROR_INVALID_DEVICE;
        cuDevicePrimaryCtxRetain(&mut context, CUdevice(0)) => CUDA_SUCCESS;
        cuMemAlloc_v2(&mut memory, 8) => CUDA_ERROR_INVALID_CONTEXT;
        cuCtxPushCurrent_v2(context) => CUDA_SUCCESS;
        std::thread::spawn(|| cuMemAlloc_v2(&mut CUdeviceptr(0), 8)).join().unwrap() => CUDA_ERROR_INVALID_CONTEXT;

        cuMemAlloc_v2(&mut memory, 0) => CUDA_ERROR_INVALID_VALUE;
        cuMemAlloc_v2(&mut memory, 1 << 40) => CUDA_ERROR_OUT_OF_MEMORY;
        cuMemAlloc_v2(&mut memory, 8) => CUDA_SUCCESS;
        cuMemAlloc_v2(&mut freed, 8) => CUDA_SUCCESS;
        cuMemFree_v2(CUdeviceptr(freed.0 + 4)) => CUDA_ERROR_INVALID_VALUE;
        cuMemFree_v2(freed) => CUDA_SUCCESS;
        cuMemFree_v2(freed) => CUDA_ERROR_INVALID_VALUE;
        cuStreamCreate(&mut stream, 1) => CUDA_SUCCESS;
        cuMemcpyDtoHAsync_v2(host, memory, 9, stream) => CUDA_ERROR_INVALID_VALUE;
        cuMemcpyHtoDAsync_v2(freed, host, 4, stream) => CUDA_ERROR_INVALID_VALUE;
        cuMemsetD32Async(memory, 5, 3, stream) => CUDA_ERROR_INVALID_VALUE;
        cuMemsetD32Async(CUdeviceptr(memory.0 + 2), 5, 1, stream) => CUDA_ERROR_INVALID_VALUE;
        cuMemsetD32Async(memory, 5, 2, stream) => CUDA_SUCCESS;

        load(&mut module, c".version 9.9\n.target sm_70") => CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        load(&mut module, c".version 8.7\n.target sm_120") => CUDA_ERROR_INVALID_PTX;
        load(&mut module, STORE) => CUDA_SUCCESS;
        cuModuleGetFunction(&mut function, module, c"stor".as_ptr()) => CUDA_ERROR_NOT_FOUND;
        cuModuleGetFunction(&mut function, module, c"store".as_ptr()) => CUDA_SUCCESS;
        cuModuleUnload(module) => CUDA_SUCCESS;
        launch(function, 1, stream, memory.0) => CUDA_ERROR_INVALID_HANDLE;
        load(&mut module, STORE) => CUDA_SUCCESS;
        cuModuleGetFunction(&mut function, module, c"store".as_ptr()) => CUDA_SUCCESS;
        launch(function, 1025, stream, memory.0) => CUDA_ERROR_INVALID_VALUE;
        launch(function, 1, stream, memory.0 + 4) => CUDA_SUCCESS;

        cuEventCreate(&mut event, 0) => CUDA_SUCCESS;
        cuStreamSynchronize(CUstream(event.0)) => CUDA_ERROR_INVALID_HANDLE;
        cuEventElapsedTime(&mut time, event, event) => CUDA_ERROR_INVALID_HANDLE;
        cuEventRecord(event, stream) => CUDA_SUCCESS;
        cuEventElapsedTime(&mut time, event, event) => CUDA_ERROR_NOT_READY;
        (1..POLLS_IN_A_WAIT).fold(CUDA_SUCCESS, |_, _| cuEventQuery(event)) => CUDA_ERROR_NOT_READY;
        cuEventQuery(event) => CUDA_SUCCESS;
        cuMemcpyDtoHAsync_v2(host, memory, 8, stream) => CUDA_SUCCESS;
        cuStreamSynchronize(stream) => CUDA_SUCCESS;

        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) => CUDA_SUCCESS;
        cuMemAlloc_v2(&mut freed, 8) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        cuMemFree_v2(memory) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        cuEventQuery(event) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        cuStreamSynchronize(stream) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        cuMemcpyDtoHAsync_v2(host, memory, 8, stream) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        cuStreamEndCapture(stream, &mut CUgraph(0)) => CUDA_SUCCESS;

        launch(function, 1, stream, memory.0 + 8) => CUDA_SUCCESS;
        cuStreamSynchronize(stream) => CUDA_ERROR_ILLEGAL_ADDRESS;
        cuMemAlloc_v2(&mut freed, 8) => CUDA_ERROR_ILLEGAL_ADDRESS;
        cuCtxPopCurrent_v2(null_mut()) => CUDA_SUCCESS;
        cuCtxPopCurrent_v2(null_mut()) => CUDA_ERROR_INVALID_CONTEXT;
    }
    assert_eq!(words, [5, 7, 0]);
}
