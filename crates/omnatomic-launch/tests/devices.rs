//! The device interface, on the CPU and on Vulkan.

use omnatomic::{Atomic, Packed, order::Relaxed};
use omnatomic_kernel::kernel;
use omnatomic_launch::{Checks, Device, Error, Image, Target};
use omnatomic_scatter_kernels::{self as scatter, Clear, IMAGES};
use omnatomic_testing::vulkan;
use std::time::Duration;

kernel! {
    fn count<64>(at: Invocation, step: u32, total: &[Atomic<u32>], own: &mut u32) {
        total[0].add(step, Relaxed);
        *own = at.index();
    }

    fn lengths<1>(_at: Invocation, bytes: &[u8], halves: &[u16], words: &[Packed<u8>], seen: &mut [usize; 3]) {
        *seen = [bytes.len(), halves.len(), words.len()];
    }

    fn wait<1>(_at: Invocation, milliseconds: u32, unused: &[u32]) {
        std::thread::sleep(Duration::from_millis((milliseconds + unused[0]).into()));
    }

    fn dawdle<64>(_at: Invocation, milliseconds: u32, _unused: &[u32]) {
        UNDER_WAY.add(1, Relaxed);
        std::thread::sleep(Duration::from_millis(milliseconds.into()));
        UNDER_WAY.sub(1, Relaxed);
    }
}

static UNDER_WAY: Atomic<u32> = Atomic::<u32>::new(0);

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

fn devices() -> impl Iterator<Item = Device> {
    [cpu()].into_iter().chain(vulkan())
}

fn prepare(
    device: &Device,
    entry: omnatomic_launch::Entry,
) -> Result<omnatomic_launch::Kernel, Error> {
    // SAFETY: an entry is one of the images' own, or runs only on the CPU.
    unsafe { device.kernel(IMAGES, entry) }
}

#[test]
fn a_name_that_is_no_device_says_what_would_be() {
    for name in ["", "gpu", "cpu:1", "vulkan:", "cuda:-1", "vulkan:x"] {
        assert_eq!(
            Device::open(name).unwrap_err(),
            Error::UnknownDevice(name.into())
        );
    }
    for name in ["vulkan:99", "cuda:99", "hip:99"] {
        assert!(matches!(Device::open(name), Err(Error::Unavailable(_))));
    }
}

#[test]
fn bytes_survive_a_round_trip_at_any_offset_and_past_the_staging_buffer() {
    let pattern: Vec<u8> = (0..=250).collect();
    for device in devices() {
        for len in [0, 1, 7, (16 << 20) + 1001] {
            let mut data = pattern.repeat(len / pattern.len() + 1);
            data.truncate(len);
            let buffer = device.upload(&data).unwrap();
            if len > 5 {
                buffer.write(3, &[9, 9]).unwrap();
                data[3..5].fill(9);
            }
            assert!(
                buffer.to_vec().unwrap() == data,
                "{len} bytes on {device:?}"
            );
            assert!(matches!(buffer.write(len, &[0]), Err(Error::Invalid(_))));
        }
    }
}

#[test]
fn a_kernel_gets_its_parameters_and_buffers() {
    for device in devices() {
        let kernel = prepare(&device, scatter::clear()).unwrap();
        let words = device.zeroed::<u32>(1000).unwrap();
        // SAFETY: the kernel's own parameter type, and plain words.
        let time = unsafe {
            kernel.launch(
                2,
                &Clear {
                    words: 998,
                    leading: 0,
                    even: 4,
                    odd: 5,
                },
                &[words.bind()],
            )
        };
        assert!(time.unwrap() > Duration::ZERO);
        assert_eq!(
            words.to_vec().unwrap(),
            [[4, 5].repeat(499), vec![0, 0]].concat()
        );
    }
}

#[test]
fn only_invocations_with_an_element_of_their_own_run() {
    let device = cpu();
    let total = device.zeroed::<u32>(1).unwrap();
    let own = device.zeroed::<u32>(100).unwrap();
    let kernel = prepare(&device, count()).unwrap();
    // SAFETY: the kernel's own parameter type, and plain words.
    unsafe { kernel.launch(kernel.groups_for(100), &3_u32, &[total.bind(), own.bind()]) }.unwrap();
    assert_eq!(total.to_vec().unwrap(), [300]);
    assert_eq!(own.to_vec().unwrap(), Vec::from_iter(0..100));
}

#[test]
fn padding_is_no_element_but_a_view_as_words_has_every_byte() {
    let device = cpu();
    let text = device.upload(b"hello").unwrap();
    let halves = device.upload(&[7_u16, 9, 8]).unwrap();
    let seen = device.zeroed::<usize>(3).unwrap();
    let buffers = [text.bind(), halves.bind(), text.bind(), seen.bind()];
    // SAFETY: plain numbers, and the kernel reads neither view of the text.
    unsafe {
        prepare(&device, lengths())
            .unwrap()
            .launch(1, &(), &buffers)
    }
    .unwrap();
    assert_eq!(seen.to_vec().unwrap(), [5, 3, 2]);
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    for device in devices() {
        let mut limits = device.info().limits;
        (limits.groups, limits.buffer_bytes) = (4, 64);
        let device = device.with_limits(limits);
        assert!(matches!(
            device.zeroed::<u32>(17),
            Err(Error::Unsupported(_))
        ));
        assert!(matches!(
            device.zeroed::<u64>(usize::MAX),
            Err(Error::Unsupported(_))
        ));

        let kernel = prepare(&device, scatter::clear()).unwrap();
        let own = device.zeroed::<u32>(1).unwrap();
        let foreign = cpu().zeroed::<u32>(1).unwrap();
        let params = Clear {
            words: 1,
            leading: 0,
            even: 1,
            odd: 1,
        };
        // SAFETY: none of them gets as far as the device.
        unsafe {
            assert!(matches!(
                kernel.launch(5, &params, &[own.bind()]),
                Err(Error::Unsupported(_))
            ));
            assert!(matches!(
                kernel.launch(1, &params, &[]),
                Err(Error::Invalid(_))
            ));
            assert!(matches!(
                kernel.launch(1, &0_u32, &[own.bind()]),
                Err(Error::Invalid(_))
            ));
            assert!(matches!(
                kernel.launch(1, &params, &[foreign.bind()]),
                Err(Error::Invalid(_))
            ));
        }
    }
}

#[test]
fn a_kernel_that_overruns_times_out_and_the_device_is_not_used_again() {
    let limit = Duration::from_millis(10);
    let device = cpu().with_timeout(limit);
    let buffer = device.zeroed::<u32>(1).unwrap();
    // SAFETY: the kernel's own parameter type, and plain words.
    let result = unsafe {
        prepare(&device, wait())
            .unwrap()
            .launch(1, &600_000_u32, &[buffer.bind()])
    };
    assert_eq!(result, Err(Error::TimedOut(limit)));
    assert_eq!(buffer.to_vec(), Err(Error::Lost));
}

#[test]
fn a_time_out_stops_the_threads_of_a_kernel_that_is_only_slow() {
    // With the checks on, an invocation that was interrupted would stay in the count.
    let device = cpu().with_checks(Checks::Off);
    let device = device.with_timeout(Duration::from_millis(30));
    let kernel = prepare(&device, dawdle()).unwrap();
    let buffer = device.zeroed::<u32>(1).unwrap();
    // SAFETY: the kernel's own parameter type, and plain words.
    let result = unsafe { kernel.launch(1 << 20, &20_u32, &[buffer.bind()]) };
    assert!(matches!(result, Err(Error::TimedOut(_))) && device.is_lost());
    for _ in 0..5 {
        assert_eq!(UNDER_WAY.load(Relaxed), 0);
        std::thread::sleep(Duration::from_millis(7));
    }
}

#[test]
fn a_panic_in_a_kernel_is_an_error() {
    let device = cpu();
    let empty = device.zeroed::<u32>(0).unwrap();
    // SAFETY: the kernel's own parameter type, and plain words.
    let result = unsafe {
        prepare(&device, wait())
            .unwrap()
            .launch(1, &0_u32, &[empty.bind()])
    };
    assert!(matches!(result, Err(Error::Driver(why)) if why.starts_with("wait panicked")));
    assert!(!device.is_lost());
}

#[omnatomic_testing::test_with(vulkan)]
fn an_image_is_refused_by_the_name_of_the_feature_that_is_missing() {
    let device = vulkan().unwrap();
    let Target::SpirV { features } = &device.info().target else {
        panic!("{device:?} is not Vulkan")
    };
    for (feature, entry) in [
        ("shaderFloat64", scatter::add_f64()),
        ("shaderBufferInt64Atomics", scatter::add_u64()),
        // No capability shows this one; only the instructions do.
        ("shaderSharedInt64Atomics", scatter::add_u64_tiled()),
    ] {
        if features.contains(feature) {
            let error = prepare(&device.clone().without_feature(feature), entry).unwrap_err();
            assert!(error.to_string().contains(feature), "{error}");
        }
    }
    for junk in [
        &b""[..],
        b"not SPIR-V at all, but long",
        &[3, 2, 0x23, 7, 0, 0],
    ] {
        // SAFETY: none of them gets as far as the driver.
        let refused = unsafe { device.kernel(&[Image::SpirV(junk)], scatter::clear()) };
        assert!(matches!(refused, Err(Error::Invalid(_))));
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn a_busy_vulkan_device_times_out_and_can_be_dropped() {
    let device = vulkan().unwrap();
    let device = device.with_timeout(Duration::ZERO);
    let words = 1 << 23;
    let kernel = prepare(&device, scatter::clear()).unwrap();
    let buffer = device.zeroed::<u32>(words as usize).unwrap();
    // SAFETY: the kernel's own parameter type, and plain words.
    let result = unsafe {
        kernel.launch(
            1,
            &Clear {
                words,
                leading: 0,
                even: 1,
                odd: 1,
            },
            &[buffer.bind()],
        )
    };
    assert_eq!(result, Err(Error::TimedOut(Duration::ZERO)));
    assert_eq!(device.stream().fill(buffer.bind(), 0), Err(Error::Lost));
}

#[test]
fn only_the_cpu_shows_the_host_its_buffers() {
    for device in devices() {
        assert!(device.is_same(&device.clone()) && !device.is_same(&cpu()));
        assert_eq!(device.is_cpu(), device.info().id == "cpu");
        let buffer = device.upload(&[1_u8, 2, 3]).unwrap();
        let address = buffer.bind().slice(1, 1).unwrap().host_address();
        assert_eq!(address.is_some(), device.is_cpu());
        if let Some(address) = address {
            // SAFETY: it is a byte of the buffer, which nothing else uses.
            unsafe { *address += 5 };
            assert_eq!(buffer.to_vec().unwrap(), [1, 7, 3]);
        }
    }
}
