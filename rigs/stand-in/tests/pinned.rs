//! The control for the launcher's uploads: the stand-in shows pinned memory that is used again or
//! freed while a copy is under way.

use std::ptr::null_mut;

use omnatomic_stand_in::cuda::*;

#[test]
fn a_copy_reads_pinned_memory_only_when_it_runs() {
    let mut context = CUcontext::default();
    let mut memory = CUdeviceptr(0);
    let mut pinned = null_mut();
    let mut arrived = 0_u32;
    let stream = CUstream::default();
    let ok = |code| assert_eq!(code, CUDA_SUCCESS);
    // SAFETY: each pointer is to a local or to the pinned word, which the stand-in never releases.
    unsafe {
        ok(cuInit(0));
        ok(cuDevicePrimaryCtxRetain(&mut context, CUdevice(0)));
        ok(cuCtxPushCurrent_v2(context));
        ok(cuMemAlloc_v2(&mut memory, 4));
        ok(cuMemHostAlloc(&mut pinned, 4, 0));

        pinned.write_bytes(1, 4);
        ok(cuMemcpyHtoDAsync_v2(memory, pinned, 4, stream));
        pinned.write_bytes(2, 4);
        ok(cuMemcpyDtoHAsync_v2(
            (&raw mut arrived).cast(),
            memory,
            4,
            stream,
        ));
        ok(cuStreamSynchronize(stream));
        assert_eq!(arrived, 0x0202_0202);

        ok(cuMemcpyHtoDAsync_v2(memory, pinned, 4, stream));
        ok(cuMemFreeHost(pinned));
        assert_eq!(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    }
}
