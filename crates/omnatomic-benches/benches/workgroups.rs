//! `cargo bench -p omnatomic-benches --bench workgroups`: what the CPU device's workgroups cost, beside
//! plain threads that call the same body. A launch has a million invocations, so ms read as ns each.

use std::thread;

use divan::Bencher;
use omnatomic::workgroup;
use omnatomic_kernel::{Invocation, kernel};
use omnatomic_launch::{Device, Entry};

const SIZE: u32 = 250;
const GROUPS: u32 = 4000;

kernel! {
    fn triple<250>(_at: Invocation, factor: u32, value: &mut u32) {
        *value = value.wrapping_mul(factor);
    }

    fn triple_after_a_barrier<250>(_at: Invocation, factor: u32, value: &mut u32) {
        // SAFETY: the buffer has an element for every invocation, so none has returned.
        unsafe { workgroup::barrier() };
        *value = value.wrapping_mul(factor);
    }
}

fn launch(bencher: Bencher, entry: Entry) {
    let device = Device::open("cpu").unwrap();
    let values = device.zeroed::<u32>((SIZE * GROUPS) as usize).unwrap();
    // SAFETY: the kernel's own types.
    unsafe {
        let kernel = device.kernel(&[], entry).unwrap();
        bencher.bench_local(|| kernel.launch(GROUPS, &3_u32, &[values.bind()]).unwrap());
    }
}

#[divan::bench]
fn no_barrier(bencher: Bencher) {
    launch(bencher, triple());
}

#[divan::bench(sample_count = 20)]
fn one_barrier(bencher: Bencher) {
    launch(bencher, triple_after_a_barrier());
}

#[divan::bench]
fn plain_threads(bencher: Bencher) {
    let threads = thread::available_parallelism().unwrap().get();
    let mut values = vec![0_u32; (SIZE * GROUPS) as usize];
    let body = divan::black_box(triple().cpu.unwrap());
    let run = move |share: &mut [u32]| {
        let (factor, len) = (3_u32, share.len() as u32);
        let buffers = [std::ptr::from_mut(bytemuck::cast_slice_mut(share))];
        for index in 0..len {
            let at = Invocation::new(0, 1, index, len);
            // SAFETY: the kernel's own types.
            unsafe { body(at, (&raw const factor).cast(), &buffers) };
        }
    };
    bencher.bench_local(|| {
        let shares = values.chunks_mut((SIZE * GROUPS) as usize / threads);
        thread::scope(|scope| shares.for_each(|share| _ = scope.spawn(move || run(share))));
    });
}

fn main() {
    divan::main();
}
