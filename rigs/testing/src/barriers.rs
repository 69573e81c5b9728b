//! Removes each barrier of a kernel in turn, to show that its test notices on the CPU device.

use omnatomic_launch::{Checks, Device};
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

/// Half have subgroups of 32 lanes, and half of 64.
const SEEDS: u64 = 8;
/// A kernel that lacks a barrier may wait for ever.
const TIMEOUT: Duration = Duration::from_secs(20);

/// How a test fared without one barrier.
#[derive(Debug)]
pub struct Removal {
    /// The barrier's place in the source.
    pub site: String,
    /// The seeds with which the test failed.
    pub caught: u64,
    /// Those with which it passed.
    pub missed: u64,
}

/// Runs `test` without each of the barriers that its kernels pass, with several seeds.
///
/// # Panics
/// If the test fails with all its barriers.
///
/// # Safety
/// The kernels are sound without their barriers, as they are if they have no other `unsafe` code.
pub unsafe fn remove_each<T, E: Debug>(test: impl Fn(&Device) -> Result<T, E>) -> Vec<Removal> {
    let cpu = || Device::open("cpu").unwrap().with_timeout(TIMEOUT);
    let mut sites = Vec::new();
    for seed in 0..SEEDS {
        let whole = cpu().with_checks(Checks::Seeded(seed));
        test(&whole).unwrap();
        sites.extend(whole.barriers_passed());
    }
    sites.sort();
    sites.dedup();
    let removal = |site| {
        let fails = |&seed: &u64| {
            // SAFETY: the caller's promise.
            let device = unsafe { cpu().without_barrier(site, seed) };
            !panic::catch_unwind(AssertUnwindSafe(|| test(&device).is_ok())).unwrap_or(false)
        };
        let caught = (0..SEEDS).filter(fails).count() as u64;
        Removal {
            site: site.to_string(),
            caught,
            missed: SEEDS - caught,
        }
    };
    sites.into_iter().map(removal).collect()
}

/// Asserts that the kernels of `test` pass `count` barriers, and that with any one of them removed it
/// fails with every seed.
///
/// # Safety
/// As for [`remove_each`].
#[track_caller]
pub unsafe fn assert_all_are_needed<T, E: Debug>(
    count: usize,
    test: impl Fn(&Device) -> Result<T, E>,
) {
    // SAFETY: the caller's promise.
    let removals = unsafe { remove_each(test) };
    assert_eq!(removals.len(), count, "{removals:#?}");
    assert!(
        removals.iter().all(|removal| removal.missed == 0),
        "{removals:#?}"
    );
}
