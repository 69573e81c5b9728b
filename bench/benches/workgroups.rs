//! What the CPU device's workgroups cost, beside plain threads that call a function for each element.

use anyhow::Result;
use omnatomic::workgroup;
use omnatomic_benches::report::{Row, Suite};
use omnatomic_benches::timing::{Method, timed};
use omnatomic_kernel::kernel;
use omnatomic_launch::Device;
use std::hint::black_box;
use std::thread;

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

fn plain_threads(values: &mut [u32], threads: usize) {
    // Through a pointer, as the device calls a kernel's body.
    let body: fn(u32, &mut u32) = black_box(|factor, value| *value = value.wrapping_mul(factor));
    thread::scope(|scope| {
        for share in values.chunks_mut(values.len().div_ceil(threads)) {
            scope.spawn(move || share.iter_mut().for_each(|value| body(3, value)));
        }
    });
}

fn main() -> Result<()> {
    let mut suite = Suite::from_args();
    let device = Device::open("cpu")?;
    let threads = thread::available_parallelism()?.get();
    let groups = suite.count(4000) as u32;
    for (name, entry) in [
        ("no barrier", triple()),
        ("one barrier", triple_after_a_barrier()),
    ] {
        let mut values = vec![0; (groups * entry.workgroup_size) as usize];
        let buffer = device.zeroed::<u32>(values.len())?;
        // SAFETY: the CPU needs no image.
        let kernel = unsafe { device.kernel(&[], entry) }?;
        let samples = Method::turns(suite.count(20)).race(&[true, false], |&is_ours| {
            let (launched, ms) = timed(|| match is_ours {
                // SAFETY: the kernel's own types.
                true => unsafe { kernel.launch(groups, &3_u32, &[buffer.bind()]) }.map(drop),
                false => {
                    plain_threads(&mut values, threads);
                    Ok(())
                }
            });
            launched?;
            Ok(ms * 1e6 / values.len() as f64)
        })?;
        suite.report(Row {
            table: "One invocation on the CPU device, in nanoseconds",
            workload: name.into(),
            ours: samples[0].median(),
            peers: [("plain threads", samples[1].median())].into(),
            ..Row::default()
        });
    }
    Ok(())
}
