//! Streams, events and parts of buffers, on the CPU and on Vulkan.

use omnatomic_launch::{Binding, Device, Error, Result, Stream};
use omnatomic_scatter_kernels::{self as scatter, Clear, IMAGES};
use std::time::Duration;

fn devices() -> impl Iterator<Item = Device> {
    let cpu = Device::open("cpu").unwrap();
    [cpu].into_iter().chain(omnatomic_testing::vulkan())
}

/// Enqueues a kernel that sets every word of `to`.
fn set(stream: &Stream, to: Binding<'_>, word: u32) -> Result<()> {
    let params = Clear {
        words: to.bytes() as u32 / 4,
        leading: 0,
        even: word,
        odd: word,
    };
    // SAFETY: the images' own kernel, its parameter type, and plain words that no other stream uses.
    unsafe {
        let kernel = stream.device().kernel(IMAGES, scatter::clear())?;
        stream.launch(&kernel, 1, &params, &[to])
    }
}

/// More work than Vulkan's queue has slots, each piece through a buffer that is dropped at once.
#[test]
fn work_runs_in_order_on_buffers_that_were_dropped() {
    for device in devices() {
        let stream = device.new_stream().unwrap();
        let out = stream.zeroed::<u32>(50).unwrap();
        let start = stream.record().unwrap();
        for n in 0..50 {
            let scratch = stream.zeroed::<u32>(1).unwrap();
            set(&stream, scratch.bind(), 100 + n).unwrap();
            let place = out.bind().slice(4 * n as usize, 4).unwrap();
            stream.copy(scratch.bind(), place).unwrap();
        }
        let end = stream.record().unwrap();
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter(100..150));
        assert_eq!(end.is_done(), Ok(true));
        assert!(end.since(&start).unwrap() > Duration::ZERO);
        assert_eq!(start.since(&end), Ok(Duration::ZERO));
    }
}

#[test]
fn a_download_has_what_the_buffer_held_at_its_place_in_the_stream() {
    for device in devices() {
        let stream = device.new_stream().unwrap();
        let bytes = stream.upload(&[1_u8, 2, 3]).unwrap();
        let before = stream.download(&bytes).unwrap();
        stream.upload_to(&bytes, 1, &[8, 9]).unwrap();
        assert!(matches!(
            stream.upload_to(&bytes, 2, &[0, 0]),
            Err(Error::Invalid(_))
        ));
        assert_eq!(stream.download(&bytes).unwrap().wait().unwrap(), [1, 8, 9]);
        assert_eq!(before.wait().unwrap(), [1, 2, 3]);
        let nothing = stream.upload::<u32>(&[]).unwrap();
        assert_eq!(stream.download(&nothing).unwrap().wait().unwrap(), []);
    }
}

#[test]
fn a_kernel_sees_only_the_part_that_is_bound() {
    for device in devices() {
        let stream = device.stream();
        let words = device.zeroed::<u32>(200).unwrap();
        set(&stream, words.bind().slice(Binding::ALIGN, 12).unwrap(), 7).unwrap();
        stream.fill(words.bind().slice(4, 8).unwrap(), 9).unwrap();
        let mut expected = [0; 200];
        expected[64..67].fill(7);
        expected[1..3].fill(9);
        assert_eq!(words.to_vec().unwrap(), expected);
    }
}

#[test]
fn work_that_does_not_fit_is_refused() {
    for device in devices() {
        let stream = device.stream();
        let words = device.zeroed::<u32>(8).unwrap();
        let part = |offset, bytes| words.bind().slice(offset, bytes).unwrap();
        let other = Device::open("cpu").unwrap().stream();
        let refusals = [
            words.bind().slice(4, usize::MAX).map(drop),
            set(&stream, part(4, 4), 1),
            stream.fill(part(2, 4), 1),
            stream.copy(part(0, 8), part(4, 8)),
            stream.copy(part(0, 4), part(8, 8)),
            stream.read(part(0, 4), &mut [0_u64]),
            other.fill(words.bind(), 1),
            stream.wait_for(&other.record().unwrap()),
        ];
        for (n, refusal) in refusals.iter().enumerate() {
            assert!(
                matches!(refusal, Err(Error::Invalid(_))),
                "{n}: {refusal:?}"
            );
        }
        // SAFETY: it is refused.
        let borrowed = unsafe { device.borrow_buffer::<u32>(256, 1) };
        assert!(matches!(borrowed, Err(Error::Unsupported(_))) && words.address().is_none());
        assert_eq!(words.to_vec().unwrap(), [0; 8]);
    }
}
