//! Safe launches, uploads and downloads, on a driver that runs nothing until it is waited for.

use omnatomic_launch::{Device, Error, Image, Images};
use omnatomic_stand_in::{Counts, Lender, count, test, test_hip};

fn transfers_do_not_wait(device: &Device) {
    let stream = device.new_stream().unwrap();
    let round = || {
        let mut data = vec![1_u32, 2, 3];
        let words = stream.upload(&data).unwrap();
        let before = stream.download(&words).unwrap();
        // None of this may disturb the copies that have yet to run.
        data.fill(9);
        stream.upload_to(&words, 1, &data[..2]).unwrap();
        drop(stream.download(&words));
        stream.upload_to(&words, 2, &[7]).unwrap();
        let after = device.stream().download(&words).unwrap();
        drop(words);
        assert_eq!(before.is_done(), Ok(false));
        [before, after]
    };
    for _ in 0..2 {
        let (downloads, counts) = count(round);
        assert_eq!(counts.waits, 0);
        let values = downloads.map(|download| download.wait().unwrap());
        assert_eq!(values, [[1, 2, 3], [1, 9, 7]]);
    }
    // The pinned memory is used again.
    let (_, Counts { allocations, .. }) = count(round);
    assert_eq!(allocations, 1);
}

#[test]
fn cudas_transfers_do_not_wait() {
    test(&[], || {
        transfers_do_not_wait(&Device::open("cuda").unwrap())
    });
}

#[test]
fn hips_transfers_do_not_wait() {
    test_hip(&[], || transfers_do_not_wait(&Device::open("hip").unwrap()));
}

#[test]
fn a_graph_cannot_capture_a_transfer() {
    test(&[], || {
        let mut lender = Lender::start();
        let device = Device::open("cuda").unwrap();
        let words = device.zeroed::<u32>(1).unwrap();
        // SAFETY: the lender outlives it.
        let stream = unsafe { device.borrow_stream(lender.stream()) }.unwrap();
        lender.capture(|| {
            assert!(matches!(
                stream.upload_to(&words, 0, &[1]),
                Err(Error::Unsupported(_))
            ));
            assert!(matches!(
                stream.download(&words),
                Err(Error::Unsupported(_))
            ));
        });
    });
}

omnatomic_kernel::kernel! {
    fn square<32>(at: Invocation, values: &[u32], squares: &mut [u32]) {
        for (square, value) in squares.iter_mut().zip(&values[at.part(values.len())]) {
            *square = value * value;
        }
    }
}

const PTX: &str = include_str!("../../../../examples/images/examples.sm_60.ptx");
// SAFETY: the examples have the same kernel.
const IMAGES: &Images = unsafe { Images::new(&[Image::Ptx(PTX)]) };

#[test]
fn safe_launches_on_two_streams_take_turns_and_hold_their_buffers() {
    test(&[], || {
        let device = Device::open("cuda").unwrap();
        let kernel = device.load::<square>(IMAGES).unwrap();
        let [first, second] = [(); 2].map(|()| device.new_stream().unwrap());
        for safely in [true, false] {
            let [a, mut b, mut c] = [3_u32, 0, 0].map(|n| device.upload(&[n]).unwrap());
            if safely {
                first.run(&kernel, 1, (&a, &mut b)).unwrap();
                second.run(&kernel, 1, (&b, &mut c)).unwrap();
            } else {
                // SAFETY: the control leaves out the event on purpose, and the stand-in runs one kernel at a time.
                unsafe {
                    first
                        .launch(kernel.untyped(), 1, &(), &[a.bind(), b.bind()])
                        .unwrap();
                    second
                        .launch(kernel.untyped(), 1, &(), &[b.bind(), c.bind()])
                        .unwrap();
                }
            }
            drop((a, b));
            assert_eq!(c.to_vec().unwrap(), [if safely { 81 } else { 0 }]);
        }
    });
}

#[test]
fn readers_overlap_and_a_writer_waits_for_them() {
    test(&[], || {
        let device = Device::open("cuda").unwrap();
        let kernel = device.load::<square>(IMAGES).unwrap();
        let [first, second] = [(); 2].map(|()| device.new_stream().unwrap());
        let [mut a, mut b, mut c] = [3_u32, 0, 0].map(|n| device.upload(&[n]).unwrap());
        first.run(&kernel, 1, (&a, &mut b)).unwrap();
        let first_has_read = first.record().unwrap();
        second.run(&kernel, 1, (&a, &mut c)).unwrap();
        second.wait().unwrap();
        assert_eq!(first_has_read.is_done(), Ok(false));
        second.run(&kernel, 1, (&c, &mut a)).unwrap();
        assert_eq!([a, b].map(|buffer| buffer.to_vec().unwrap()), [[81], [9]]);
    });
}

#[test]
fn borrowed_memory_is_not_written_under_another_name() {
    test(&[], || {
        let device = Device::open("cuda").unwrap();
        let kernel = device.load::<square>(IMAGES).unwrap();
        let owner = device.upload(&[2_u32, 3, 5]).unwrap();
        // SAFETY: the owner outlives them, and all the work is on one stream.
        let [front, mut back, mut last] = [(0, 2), (4, 2), (8, 1)].map(|(offset, len)| unsafe {
            device
                .borrow_buffer::<u32>(owner.address().unwrap() + offset, len)
                .unwrap()
        });
        let error = kernel.run(1, (&front, &mut back)).unwrap_err().to_string();
        assert!(error.contains("buffers 0 and 1 overlap"), "{error}");
        kernel.run(1, (&front, &mut last)).unwrap();
        assert_eq!(owner.to_vec().unwrap(), [2, 3, 4]);
    });
}

#[test]
fn an_image_with_no_signature_has_only_the_unsafe_launch() {
    test(&[], || {
        let device = Device::open("cuda").unwrap();
        let unsigned = [Image::Ptx(PTX.replace("__signature", "__other").leak())];
        // SAFETY: the code is unchanged.
        let images = unsafe { Images::new(&unsigned) };
        let error = device.load::<square>(images).unwrap_err().to_string();
        assert!(error.contains("records no signature"), "{error}");
        // SAFETY: as above.
        unsafe { device.kernel(images, square()) }.unwrap();
    });
}
