//! Streams on a driver that runs nothing until it is waited for.

use omnatomic_launch::{Binding, Buffer, Device, Error, Kernel, Stream};
use omnatomic_scatter_kernels::{self as scatter, Clear, IMAGES};
use omnatomic_stand_in::{Counts, Lender, count, test};

fn open() -> (Device, Kernel) {
    let device = Device::open("cuda").unwrap();
    let kernel = prepare(&device);
    (device, kernel)
}

fn prepare(device: &Device) -> Kernel {
    // SAFETY: the images are built from this kernel.
    unsafe { device.kernel(IMAGES, scatter::clear()) }.unwrap()
}

/// Enqueues a kernel that writes `first`, `first + 1`, `first`, ... over all of `to`.
fn stripe(stream: &Stream, kernel: &Kernel, to: Binding<'_>, first: u32) {
    let params = Clear {
        words: to.bytes() as u32 / 4,
        leading: 0,
        even: first,
        odd: first + 1,
    };
    // SAFETY: the kernel's own parameter type, and plain words. The stand-in runs one kernel at a time.
    unsafe { stream.launch(kernel, 1, &params, &[to]) }.unwrap();
}

fn read(stream: &Stream, from: &Buffer<u32>) -> Vec<u32> {
    let mut words = vec![0; from.len()];
    stream.read(from.bind(), &mut words).unwrap();
    words
}

/// The same memory, under a name that the launcher does not connect with its owner.
fn alias(device: &Device, owner: &Buffer<u32>) -> Buffer<u32> {
    // SAFETY: the controls break the promise on purpose, and the stand-in checks every address.
    unsafe { device.borrow_buffer(owner.address().unwrap(), owner.len()) }.unwrap()
}

#[test]
fn enqueueing_neither_waits_nor_allocates_and_a_read_waits_once() {
    test(&[], || {
        let (device, kernel) = open();
        let stream = device.new_stream().unwrap();
        let [a, b] = [(); 2].map(|()| device.zeroed::<u32>(3).unwrap());
        let ((), counts) = count(|| {
            stripe(&stream, &kernel, a.bind(), 4);
            stream.fill(a.bind().slice(8, 4).unwrap(), 9).unwrap();
            stream.copy(a.bind(), b.bind()).unwrap();
            assert_eq!(stream.record().unwrap().is_done(), Ok(false));
        });
        assert_eq!(
            counts,
            Counts {
                launches: 1,
                ..Counts::default()
            }
        );
        let (words, counts) = count(|| read(&stream, &b));
        assert_eq!(words, [4, 5, 9]);
        assert_eq!(
            counts,
            Counts {
                waits: 1,
                copies_to_host: 1,
                ..Counts::default()
            }
        );
        let (_, counts) = count(|| device.upload(&[1_u32]).unwrap());
        assert_eq!(
            counts,
            Counts {
                allocations: 1,
                copies_from_host: 1,
                ..Counts::default()
            }
        );
    });
}

#[test]
fn nothing_is_read_early() {
    test(&[], || {
        let (device, kernel) = open();
        let [writer, reader] = [(); 2].map(|()| device.new_stream().unwrap());
        let words = device.upload(&[1_u32, 1]).unwrap();
        stripe(&writer, &kernel, words.bind(), 4);
        // The control: with nothing to order it, a read comes first.
        let unknown = alias(&device, &words);
        assert_eq!(read(&reader, &unknown), [1, 1]);

        reader.wait_for(&writer.record().unwrap()).unwrap();
        assert_eq!(read(&reader, &unknown), [4, 5]);

        // The blocking calls follow every stream, even one that has been dropped.
        stripe(&writer, &kernel, words.bind(), 6);
        assert_eq!(words.to_vec().unwrap(), [6, 7]);
        stripe(&writer, &kernel, words.bind(), 8);
        words.write(0, &[2]).unwrap();
        assert_eq!(read(&writer, &words), [2, 9]);
        stripe(&writer, &kernel, words.bind(), 10);
        drop(writer);
        let first = Clear {
            words: 1,
            leading: 0,
            even: 3,
            odd: 3,
        };
        // SAFETY: the kernel's own parameter type, and plain words.
        unsafe { kernel.launch(1, &first, &[words.bind()]) }.unwrap();
        assert_eq!(words.to_vec().unwrap(), [3, 11]);
    });
}

#[test]
fn work_on_one_buffer_keeps_its_order_across_streams() {
    test(&[], || {
        let (device, kernel) = open();
        let [first, second] = [(); 2].map(|()| device.new_stream().unwrap());
        let [words, copy] = [(); 2].map(|()| device.upload(&[1_u32, 1]).unwrap());
        let ((), counts) = count(|| {
            first.fill(words.bind(), 2).unwrap();
            stripe(&second, &kernel, words.bind().slice(0, 4).unwrap(), 4);
            first.copy(words.bind(), copy.bind()).unwrap();
            stripe(&device.stream(), &kernel, words.bind(), 6);
        });
        assert_eq!(counts.waits, 0);
        assert_eq!(read(&second, &words), [6, 7]);
        assert_eq!(read(&second, &copy), [4, 2]);

        first.fill(words.bind(), 8).unwrap();
        second.write(words.bind(), &[9_u32]).unwrap();
        assert_eq!(read(&first, &words), [9, 8]);
    });
}

#[test]
fn launches_on_two_streams_may_share_a_buffer_and_overlap() {
    test(&[], || {
        let (device, kernel) = open();
        let [first, second] = [(); 2].map(|()| device.new_stream().unwrap());
        let words = device.upload(&[1_u32; 65]).unwrap();
        stripe(&first, &kernel, words.bind().slice(0, 4).unwrap(), 4);
        stripe(&second, &kernel, words.bind().slice(256, 4).unwrap(), 6);
        let seen = read(&second, &alias(&device, &words));
        assert_eq!([seen[0], seen[64]], [1, 6]);
    });
}

#[test]
fn work_and_events_from_before_a_capture_do_not_spoil_it() {
    test(&[], || {
        let mut lender = Lender::start();
        let (device, kernel) = open();
        let handle = lender.stream();
        // SAFETY: the lender outlives the streams, and the graph runs after all else has ended.
        let borrow = || unsafe { device.borrow_stream(handle) }.unwrap();
        let scratch = borrow().zeroed::<u32>(1).unwrap();
        let side = device.new_stream().unwrap();
        let words = side.zeroed::<u32>(2).unwrap();
        let graph = lender.capture(|| {
            stripe(&borrow(), &kernel, words.bind(), 4);
            drop(scratch);
        });
        side.wait().unwrap();
        lender.replay(graph);
        assert_eq!(read(&borrow(), &words), [4, 5]);
    });
}

#[test]
fn a_buffer_is_freed_only_after_the_last_stream_that_uses_it() {
    test(&[], || {
        let (device, kernel) = open();
        let [first, second] = [(); 2].map(|()| device.new_stream().unwrap());
        let scratch = first.zeroed::<u32>(2).unwrap();
        let out = device.zeroed::<u32>(2).unwrap();
        stripe(&first, &kernel, scratch.bind(), 4);
        second.wait_for(&first.record().unwrap()).unwrap();
        second.copy(scratch.bind(), out.bind()).unwrap();
        assert_eq!(count(|| drop((scratch, kernel))).1, Counts::default());
        assert_eq!(count(|| first.wait().unwrap()).1.frees, 0);
        let (words, counts) = count(|| read(&second, &out));
        assert_eq!((words, counts.frees), (vec![4, 5], 1));
    });
}

#[test]
fn an_early_free_would_be_noticed() {
    test(&[], || {
        let (device, kernel) = open();
        let stream = device.new_stream().unwrap();
        let owner = device.zeroed::<u32>(2).unwrap();
        stripe(&stream, &kernel, alias(&device, &owner).bind(), 4);
        assert_eq!(count(|| drop(owner)).1.frees, 1);
        let error = stream.wait().unwrap_err().to_string();
        assert!(
            error.contains("ILLEGAL_ADDRESS") && device.is_lost(),
            "{error}"
        );
        assert_eq!(stream.wait(), Err(Error::Lost));
    });
}

#[test]
fn an_allocation_waits_for_dropped_buffers_before_it_gives_up() {
    test(&[("STAND_IN_FREE", "1000")], || {
        let stream = Device::open("cuda").unwrap().stream();
        for waits in [0, 1, 1] {
            assert_eq!(
                count(|| drop(stream.zeroed::<u8>(600).unwrap())).1.waits,
                waits
            );
        }
        assert!(matches!(
            stream.zeroed::<u8>(1004),
            Err(Error::OutOfMemory(_))
        ));
    });
}

#[test]
fn closing_a_device_finishes_its_work_first() {
    test(&[], || {
        let mut lender = Lender::start();
        let address = lender.allocate(8);
        for first in [4, 6] {
            let (device, kernel) = open();
            // SAFETY: the lender outlives the device.
            let words = unsafe { device.borrow_buffer::<u32>(address, 2) }.unwrap();
            assert!(first == 4 || words.to_vec().unwrap() == [4, 5]);
            stripe(&device.new_stream().unwrap(), &kernel, words.bind(), first);
        }
    });
}

#[test]
fn a_borrowed_context_stream_and_memory_stay_the_lenders() {
    test(&[], || {
        let mut lender = Lender::start();
        let address = lender.allocate(14);
        // SAFETY: the lender outlives all three, and works only on that stream.
        let (device, stream, words, odd) = unsafe {
            let device = Device::borrow_cuda_context(lender.context()).unwrap();
            for bad in [0, address + 2, u64::MAX - 3] {
                assert!(matches!(
                    device.borrow_buffer::<u32>(bad, 2),
                    Err(Error::Invalid(_))
                ));
            }
            let stream = device.borrow_stream(lender.stream()).unwrap();
            let words = device.borrow_buffer::<u32>(address + 4, 2).unwrap();
            let odd = device.borrow_buffer::<u8>(address + 1, 13).unwrap();
            (device, stream, words, odd)
        };
        assert_eq!(
            (
                words.bind().alignment(),
                odd.bind().alignment(),
                odd.bind().bytes()
            ),
            (4, 1, 13)
        );
        assert!(matches!(stream.fill(odd.bind(), 0), Err(Error::Invalid(_))));

        // Each side's work follows the other's.
        lender.fill(address, 1, 3);
        assert_eq!(read(&stream, &words), [1, 1]);
        stripe(&stream, &prepare(&device), words.bind(), 4);
        lender.fill(address + 8, 2, 1);
        assert_eq!(read(&stream, &words), [4, 2]);
        assert_eq!(count(|| drop((device, stream, words, odd))).1.frees, 0);
        lender.fill(address, 0, 3);
        lender.wait();
    });
}

#[test]
fn memory_comes_back_to_a_program_that_waits_only_through_the_lender() {
    test(&[], || {
        let lender = Lender::start();
        let device = Device::open("cuda").unwrap();
        let call = || {
            // SAFETY: the lender outlives the stream.
            let stream = unsafe { device.borrow_stream(lender.stream()) }.unwrap();
            stream.zeroed::<u32>(1).unwrap();
        };
        call();
        assert_eq!(count(call).1.frees, 0);
        lender.wait();
        let ((), counts) = count(call);
        assert_eq!((counts.frees, counts.waits), (2, 0));
        lender.wait();
    });
}

#[test]
fn a_graph_captures_launches_fills_and_copies() {
    test(&[], || {
        let mut lender = Lender::start();
        let (device, kernel) = open();
        // SAFETY: the lender outlives the stream, and the buffers outlive the graph's runs.
        let stream = unsafe { device.borrow_stream(lender.stream()) }.unwrap();
        let [a, b, idle] = [1_u32, 2, 3].map(|word| device.upload(&[word; 3]).unwrap());
        let graph = lender.capture(|| {
            stripe(&stream, &kernel, a.bind().slice(0, 8).unwrap(), 4);
            stream.copy(a.bind(), b.bind()).unwrap();
            stream.fill(a.bind(), 7).unwrap();
            // As a garbage collector might.
            drop(idle);
        });
        assert_eq!(read(&stream, &b), [2, 2, 2]);
        for last in [1, 7] {
            lender.replay(graph);
            assert_eq!(read(&stream, &b), [4, 5, last]);
        }
    });
}
