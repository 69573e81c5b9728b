//! HIP reads an event's stream whenever the event is used, so that stream must be alive and not captured.

use omnatomic_launch::{Device, Stream};
use omnatomic_stand_in::hip::*;
use omnatomic_stand_in::{count, test_hip};
use std::ptr;

/// Calls the function of this name in the runtime that the launcher has loaded.
macro_rules! runtime {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {{
        #[allow(unused_assignments, reason = "the first value gives the type")]
        let mut function: unsafe extern "C" fn($(runtime!(@infer $argument)),*) -> _ = $name;
        // SAFETY: both copies of the function have one type, and each pointer is to a live local.
        unsafe {
            let library = libloading::Library::new("libamdhip64.so").unwrap();
            function = *library.get(stringify!($name).as_bytes()).unwrap();
            assert_eq!(function($($argument),*), hipSuccess);
        }
    }};
}

fn lend(device: &Device) -> (hipStream_t, Stream) {
    let mut lent = hipStream_t(0);
    runtime!(hipStreamCreateWithFlags(&mut lent, hipStreamNonBlocking));
    // SAFETY: each test drops the result before it destroys the stream.
    let stream = unsafe { device.borrow_stream(ptr::without_provenance_mut(lent.0)) };
    (lent, stream.unwrap())
}

#[test]
fn events_outlive_a_dropped_stream() {
    test_hip(&[], || {
        let device = Device::open("hip").unwrap();
        let stream = device.new_stream().unwrap();
        let words = stream.zeroed::<u32>(2).unwrap();
        let event = stream.record().unwrap();
        stream.fill(words.bind(), 7).unwrap();
        drop(stream);
        event.wait().unwrap();
        assert_eq!(words.to_vec().unwrap(), [7, 7]);
    });
}

#[test]
fn events_outlive_a_stream_that_its_lender_destroys() {
    test_hip(&[], || {
        let device = Device::open("hip").unwrap();
        let (lent, stream) = lend(&device);
        let words = stream.zeroed::<u32>(2).unwrap();
        let event = stream.record().unwrap();
        stream.fill(words.bind(), 7).unwrap();
        drop(stream);
        runtime!(hipStreamDestroy(lent));
        event.wait().unwrap();
        assert_eq!(words.to_vec().unwrap(), [7, 7]);
    });
}

#[test]
fn a_leftover_event_frees_its_buffer_and_does_not_spoil_a_capture() {
    test_hip(&[], || {
        let device = Device::open("hip").unwrap();
        let (lent, stream) = lend(&device);
        let kept = device.zeroed::<u32>(1).unwrap();
        drop(stream.zeroed::<u32>(1).unwrap());
        runtime!(hipStreamSynchronize(lent));
        runtime!(hipStreamBeginCapture(lent, hipStreamCaptureModeGlobal));
        stream.fill(kept.bind(), 7).unwrap();
        assert_eq!(count(|| drop(stream)).1.frees, 1);
        runtime!(hipStreamEndCapture(lent, &mut hipGraph_t(0)));
    });
}
