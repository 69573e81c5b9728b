//! Safe code that gives a scatter the memory of another stream, on a driver that runs nothing until it
//! is waited for.

use super::PLAIN;
use omnatomic_scatter::Problem;
use omnatomic_scatter::Reduction;
use omnatomic_scatter::gpu::{Device, DeviceArray, DevicePlan, GpuScatter, Stream};
use omnatomic_stand_in::test;

fn open() -> (GpuScatter, Stream) {
    let device = Device::open("cuda").unwrap();
    (
        GpuScatter::new(&device).unwrap(),
        device.new_stream().unwrap(),
    )
}

#[test]
fn a_blocking_call_waits_for_a_copy_into_its_input() {
    test(&[], || {
        let (mut gpu, side) = open();
        let index = gpu.upload(&[0, 1, 0]).unwrap();
        let ones = gpu.device().upload(&[1_u32; 3]).unwrap();
        let values = gpu.device().zeroed::<u32>(3).unwrap();
        side.copy(ones.bind(), values.bind()).unwrap();
        let values = DeviceArray::from(values);
        let mut sums = gpu.zeroed(2).unwrap();
        gpu.reduce(Reduction::Sum, &index, &values, &mut sums, &PLAIN)
            .unwrap();
        assert_eq!(sums.to_vec().unwrap(), [2, 1]);
    });
}

#[test]
fn a_fill_on_another_stream_waits_for_the_call_that_reads_it() {
    test(&[], || {
        let (mut gpu, side) = open();
        let index = gpu.upload(&[0, 1, 0]).unwrap();
        let values = gpu.upload(&[1_u32; 3]).unwrap();
        let mut sums = gpu.zeroed(2).unwrap();
        gpu.enqueue_reduce(Reduction::Sum, &index, &values, &mut sums, &PLAIN)
            .unwrap();
        side.fill(values.buffers()[0].bind(), 9).unwrap();
        side.wait().unwrap();
        assert_eq!(sums.to_vec().unwrap(), [2, 1]);
    });
}

/// The other stream's zeroing must not fall among the scatter's own writes.
#[test]
fn scratch_from_another_stream_is_used_after_its_zeroing() {
    test(&[], || {
        for allocator in [false, true] {
            let (mut gpu, side) = open();
            let zeroing = side.clone();
            match allocator {
                true => gpu.set_allocator(move |len| Ok(zeroing.zeroed(len)?)),
                false => gpu.set_workspace(zeroing.zeroed(1 << 12).unwrap()).unwrap(),
            }
            let index = gpu.upload(&[0, 1, 1]).unwrap();
            let values = gpu.upload(&[1_u32, 1, 2]).unwrap();
            let mut sums = gpu.zeroed::<u32>(2).unwrap();
            let plan = DevicePlan::new(&gpu, &index, 2).unwrap();
            let problem = Problem::by_plan(&plan, &values);
            // Now the zeroing has run, whether or not anything waited for it.
            side.wait().unwrap();
            gpu.run(
                &problem,
                &mut [(Reduction::Sum.into(), (&mut sums).into())],
                &PLAIN,
            )
            .unwrap();
            assert_eq!(sums.to_vec().unwrap(), [1, 3]);
        }
    });
}
