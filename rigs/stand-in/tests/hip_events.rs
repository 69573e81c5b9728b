//! The stand-in refuses the uses of an event that go wrong in HIP's runtime.

use omnatomic_stand_in::hip::*;

#[test]
fn an_event_needs_its_stream_alive_and_not_captured() {
    let mut stream = hipStream_t(0);
    let mut event = hipEvent_t(0);
    // SAFETY: every pointer is to a local of the right type.
    unsafe {
        let uses = |event| {
            [
                hipEventQuery(event),
                hipStreamWaitEvent(hipStream_t(0), event, 0),
            ]
        };
        let mut relaxed = hipStreamCaptureModeRelaxed;
        hipThreadExchangeStreamCaptureMode(&mut relaxed);
        hipStreamCreateWithFlags(&mut stream, hipStreamNonBlocking);
        hipEventCreateWithFlags(&mut event, hipEventDefault);
        hipEventRecord(event, stream);
        hipStreamSynchronize(stream);
        assert_eq!(uses(event), [hipSuccess; 2]);

        hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
        assert_eq!(uses(event), [hipErrorStreamCaptureUnsupported; 2]);
        hipStreamEndCapture(stream, &mut hipGraph_t(0));

        hipStreamDestroy(stream);
        assert_eq!(uses(event), [hipErrorInvalidHandle; 2]);
    }
}
