//! Each starter's kernel gives a wrong histogram if one of its barriers is removed.

use omnatomic::scope::Device as Everyone;
use omnatomic::{Atomic, space::Global};
use omnatomic_kernel::kernel;
use omnatomic_launch::{Device, Images, Result};
use omnatomic_testing::barriers::{assert_all_are_needed, remove_each};
use std::cell::Cell;

const BINS: usize = 16;
const EACH: u32 = 60;
const LEN: usize = BINS * EACH as usize;

type Count = Atomic<u32, Everyone, Global>;
type Sum = Atomic<f32, Everyone, Global>;

thread_local! {
    /// In place of a GPU's registers. The kernels read it before anything can stop them.
    static PLACE: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

fn group() -> u32 {
    PLACE.get().0
}

fn local() -> u32 {
    PLACE.get().1
}

#[allow(unreachable_pub)]
mod amd {
    use super::{group as workgroup_id_x, local as workitem_id_x};
    include!(concat!(env!("OUT_DIR"), "/amd.rs"));
}

#[allow(unreachable_pub)]
mod nvidia {
    use super::{group as _block_idx_x, local as _thread_idx_x};
    include!(concat!(env!("OUT_DIR"), "/nvidia.rs"));
}

#[allow(unreachable_pub)]
mod portable {
    include!(concat!(env!("OUT_DIR"), "/portable.rs"));
}

kernel! {
    fn vendors<256>(at: Invocation, is_amd: u32, values: &[f32], counts: &[Count], sums: &[Sum]) {
        let histogram = if is_amd == 1 { amd::histogram } else { nvidia::histogram };
        PLACE.set((at.group, at.local));
        // SAFETY: workgroups have 256 threads, and there is a count and a sum for each bin.
        unsafe { histogram(values.as_ptr(), values.len(), counts.as_ptr().cast(), sums.as_ptr().cast()) };
    }

    /// The control: no result depends on its barrier.
    fn idles<64>(_at: Invocation, count: &[Count]) {
        // SAFETY: every invocation reaches it.
        unsafe { omnatomic::workgroup::barrier() };
        count[0].inc(omnatomic::order::Relaxed);
    }
}

fn portable(device: &Device) -> Result<()> {
    let values = device.upload(&Vec::from_iter(0..LEN as u32))?;
    let counts = device.zeroed_cells::<Count>(BINS)?;
    let kernel = device.load::<portable::count_bins>(Images::NONE)?;
    kernel.run(LEN, (EACH, &values, &counts))?;
    assert_eq!(counts.to_vec()?, [EACH; BINS]);
    Ok(())
}

fn of_vendor(device: &Device, is_amd: u32) -> Result<()> {
    let values = device.upload(&[1.0; LEN])?;
    let counts = device.zeroed_cells::<Count>(BINS)?;
    let sums = device.zeroed_cells::<Sum>(BINS)?;
    let kernel = device.load::<vendors>(Images::NONE)?;
    kernel.run(LEN, (is_amd, &values, &counts, &sums))?;
    assert_eq!(counts.to_vec()?, [EACH; BINS]);
    Ok(())
}

#[test]
fn each_barrier_of_each_starter_is_missed_when_it_is_gone() {
    // SAFETY: without a barrier these kernels read other bits from their cells, and any are valid.
    unsafe {
        assert_all_are_needed(2, portable);
        assert_all_are_needed(2, |device| of_vendor(device, 0));
        assert_all_are_needed(2, |device| of_vendor(device, 1));
    }
}

#[test]
fn a_barrier_that_does_nothing_survives() {
    let test = |device: &Device| -> Result<()> {
        let count = device.zeroed_cells::<Count>(1)?;
        device.load::<idles>(Images::NONE)?.run(64, (&count,))?;
        assert_eq!(count.to_vec()?, [64]);
        Ok(())
    };
    // SAFETY: the kernel has no other `unsafe` code.
    let removals = unsafe { remove_each(test) };
    assert!(
        matches!(&removals[..], [only] if only.caught == 0),
        "{removals:?}"
    );
}
