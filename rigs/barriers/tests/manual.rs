//! Each doc test of the manual fails if one of its barriers is removed.

use omnatomic_launch::{Device, Result};
use omnatomic_testing::barriers::remove_each;

/// One block launches nothing, and only defines `count_threads`. This follows it.
macro_rules! launch_it {
    ($device:ident) => {{
        omnatomic_kernel::kernel! {
            fn counts<64>(at: Invocation, count: &mut u32) {
                // SAFETY: every invocation has an element, and the kernel has no other workgroup memory.
                *count = unsafe { count_threads(at.local) };
            }
        }
        let mut out = $device.zeroed::<u32>(64)?;
        let kernel = $device.load::<counts>(omnatomic_launch::Images::NONE)?;
        kernel.run(64, (&mut out,))?;
        assert_eq!(out.to_vec()?, [64; 64]);
        Ok(())
    }};
}

/// A page, how many barriers its block has, and that block.
type Block = (&'static str, usize, fn(&Device) -> Result<()>);

#[allow(
    unused_imports,
    unreachable_pub,
    reason = "the blocks are whole programs"
)]
#[allow(clippy::undocumented_unsafe_blocks)]
const BLOCKS: &[Block] = &include!(concat!(env!("OUT_DIR"), "/manual.rs"));

/// The blocks have only a few values, so a race may be between just two invocations. Some seeds miss that.
#[test]
fn each_barrier_of_the_manual_is_missed_when_it_is_gone() {
    assert!(BLOCKS.len() >= 2);
    for &(page, count, block) in BLOCKS {
        // SAFETY: without a barrier these kernels read other bits from their cells, and any are valid.
        let removals = unsafe { remove_each(block) };
        println!("{page}: {removals:#?}");
        assert_eq!(removals.len(), count, "{page}");
        assert!(removals.iter().all(|removal| removal.caught > 0), "{page}");
    }
}
