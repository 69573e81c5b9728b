//! Workgroups on the CPU device, with its checks and without.

use omnatomic::order::{AcqRel, Acquire, Relaxed, Release};
use omnatomic::scope::Workgroup;
use omnatomic::space::Shared;
use omnatomic::sync::{Barrier, Latch, Semaphore};
use omnatomic::{Atomic, ExactSum, Locked, workgroup};
use omnatomic_kernel::kernel;
use omnatomic_launch::{Checks, Device, Entry, Error, Result};
use std::time::Duration;

type Cell = Atomic<u32, Workgroup, Shared>;

fn barrier() {
    // SAFETY: on the CPU device a barrier that is missed is an error, and no worse.
    unsafe { workgroup::barrier() }
}

kernel! {
    /// Passes each index three places round its workgroup. `barriers` is 2, or 1 to leave one out.
    fn rotate<96>(at: Invocation, barriers: u32, out: &[Atomic<u32>]) shared(ring: [Cell; 96]) {
        let mut held = at.index();
        for _ in 0..3 {
            ring[at.local as usize].store(held, Relaxed);
            barrier();
            held = ring[(at.local as usize + 1) % 96].load(Relaxed);
            if barriers == 2 {
                barrier();
            }
        }
        out[at.index() as usize].store(held, Relaxed);
    }

    fn forgets_to_clear<8>(at: Invocation, _unused: u32, out: &[Atomic<u32>]) shared(count: [Cell; 1]) {
        out[at.index() as usize].store(count[0].load(Relaxed), Relaxed);
        barrier();
        count[0].store(0, Relaxed);
    }

    /// Each invocation waits for the one after it, so they finish backwards.
    fn relay<64>(at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        let me = at.index() as usize;
        let after = if at.local == 63 { 0 } else { out[me + 1].wait(0, Acquire) };
        out[me].store(after + 1, Release);
    }

    /// No workgroup leaves before all have come.
    fn grid_barrier<32>(at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        if at.local == 0 {
            out[0].fetch_add(1, AcqRel);
            while out[0].load(Acquire) < at.groups {
                omnatomic::backoff();
            }
        }
        barrier();
        if at.local > 0 {
            out[at.index() as usize].store(out[0].load(Relaxed), Relaxed);
        }
    }

    /// The holder of the lock gives way to those who want it.
    fn dawdles_in_a_lock<16>(_at: Invocation, _unused: u32, total: &[Locked<u32>]) {
        total[0].with(|total| {
            omnatomic::backoff();
            *total += 1;
        });
    }

    fn leaves_early<64>(at: Invocation, who: u32, _out: &[u32]) {
        if at.index() != who {
            barrier();
        }
    }

    fn parts_ways<64>(at: Invocation, who: u32, _out: &[u32]) {
        if at.index() == who {
            // SAFETY: as in `barrier`.
            unsafe { workgroup::barrier() }
        } else {
            barrier();
        }
    }

    fn panics_between_barriers<64>(at: Invocation, who: u32, _out: &[u32]) {
        barrier();
        assert_ne!(at.index(), who);
        barrier();
    }

    fn waits_for_ever<64>(_at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        out[0].wait(0, Relaxed);
    }

    fn takes_nothing<2, 2>(_at: Invocation) {}
}

/// Launches a kernel with a word for each invocation, and returns the words.
fn run(device: &Device, entry: Entry, groups: u32, param: u32) -> Result<Vec<u32>> {
    let out = device.zeroed((groups * entry.workgroup_size) as usize)?;
    // SAFETY: each kernel here takes a `u32` and a buffer for which zeros are valid.
    unsafe {
        device
            .kernel(&[], entry)?
            .launch(groups, &param, &[out.bind()])?
    };
    out.to_vec()
}

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

fn both_modes() -> [Device; 2] {
    [Checks::Off, Checks::Seeded(0)].map(|checks| cpu().with_checks(checks))
}

/// Without the checks, one workgroup is shared between threads, and many are not.
fn launches() -> impl Iterator<Item = (Device, u32)> {
    (both_modes().into_iter()).flat_map(|device| [(device.clone(), 1), (device, 131)])
}

#[test]
fn a_workgroup_shares_memory_across_barriers() {
    for (device, groups) in launches() {
        let expected = Vec::from_iter((0..groups * 96).map(|n| n / 96 * 96 + (n + 3) % 96));
        assert_eq!(run(&device, rotate(), groups, 2).unwrap(), expected);
        assert_ne!(
            run(&device, rotate(), groups, 1).unwrap(),
            expected,
            "the racy control passed"
        );
    }
}

#[test]
fn workgroup_memory_starts_as_garbage_every_time() {
    for device in both_modes() {
        assert!(
            !run(&device, forgets_to_clear(), 131, 0)
                .unwrap()
                .contains(&0)
        );
    }
}

#[test]
fn a_wait_lets_the_rest_of_the_workgroup_run() {
    for (device, groups) in launches() {
        let expected = Vec::from_iter((0..groups * 64).map(|n| 64 - n % 64));
        assert_eq!(run(&device, relay(), groups, 0).unwrap(), expected);
        assert_eq!(
            run(&device, dawdles_in_a_lock(), groups, 0).unwrap()[..2],
            [0, 16 * groups]
        );
    }
}

#[test]
fn a_wait_lets_more_workgroups_start_than_there_are_threads() {
    for device in both_modes() {
        let seen = run(&device, grid_barrier(), 131, 0).unwrap();
        assert!(seen.chunks(32).all(|group| group[1..] == [131; 31]));
    }
}

/// Without the checks, a large launch goes out in runs, of which the last is short.
#[test]
fn each_invocation_runs_once() {
    kernel! {
        fn counts_itself<50>(at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
            out[at.index() as usize].inc(Relaxed);
        }
    }
    for device in both_modes() {
        for groups in [1, 2, 3, 327, 328, 1009] {
            let counts = run(&device, counts_itself(), groups, 0).unwrap();
            assert!(
                counts.iter().all(|&count| count == 1),
                "{groups} workgroups"
            );
        }
    }
}

#[test]
fn a_barrier_that_only_some_reach_is_an_error_that_says_where() {
    both_modes().into_iter().for_each(misses_barriers);
}

fn misses_barriers(device: Device) {
    for (groups, who) in [(1, 0), (1, 63), (131, 64 * 100), (131, 64 * 101 + 63)] {
        for (entry, places) in [(leaves_early(), 1), (parts_ways(), 2)] {
            let error = run(&device, entry, groups, who).unwrap_err().to_string();
            let start = format!("{} would hang in workgroup {}:", entry.name, who / 64);
            assert!(error.starts_with(&start), "{error}");
            assert_eq!(error.matches(file!()).count(), places, "{error}");
        }
    }
    assert!(run(&device, leaves_early(), 2, u32::MAX).is_ok());
}

#[test]
fn a_panic_ends_those_who_wait_for_it() {
    for (device, groups) in launches() {
        let error = run(&device, panics_between_barriers(), groups, 40).unwrap_err();
        let error = error.to_string();
        assert!(
            error.starts_with("panics_between_barriers panicked"),
            "{error}"
        );
    }
}

#[test]
fn a_wait_that_nobody_ends_times_out() {
    let limit = Duration::from_millis(20);
    for device in both_modes() {
        let result = run(&device.with_timeout(limit), waits_for_ever(), 3, 0);
        assert_eq!(result, Err(Error::TimedOut(limit)));
    }
}

#[test]
fn a_grid_that_does_not_fit_is_refused() {
    let device = cpu();
    let out = device.zeroed::<u32>(1).unwrap();
    // SAFETY: the kernels' own types, and only one that does nothing gets as far as the device.
    unsafe {
        let line = device.kernel(&[], relay()).unwrap();
        let error = line
            .launch_grid([1, 2, 1], &0_u32, &[out.bind()])
            .unwrap_err();
        assert!(error.to_string().contains("`relay<64, 1>`"), "{error}");

        let plane = device.kernel(&[], takes_nothing()).unwrap();
        assert!(plane.launch_grid([2, 3, 4], &(), &[]).is_ok());
        assert_eq!(plane.launch_grid([2, 0, 4], &(), &[]), Ok(Duration::ZERO));
        for grid in [[1, 65_536, 1], [1, 1, 65_536], [1 << 10, 1 << 10, 1 << 9]] {
            assert!(matches!(
                plane.launch_grid(grid, &(), &[]),
                Err(Error::Unsupported(_))
            ));
        }
    }
}

#[test]
fn a_lock_keeps_its_value_at_the_offset_that_the_host_uses() {
    kernel! {
        fn double<4>(at: Invocation, cells: &[Locked<T>]) for<T> [double_u8<u8>, double_u64<u64>] {
            cells[at.index() as usize].with(|value| *value *= 2);
        }
    }
    fn doubled<T: double::Instance + bytemuck::Pod>(values: [T; 4]) -> Result<Vec<T>> {
        let device = cpu();
        let cells = device.upload_cells::<Locked<T>>(&values)?;
        // SAFETY: the kernel's own types.
        unsafe {
            device
                .kernel(&[], double::<T>())?
                .launch(1, &(), &[cells.bind()])?
        };
        cells.to_vec()
    }
    assert_eq!(doubled([1_u8, 2, 3, 4]).unwrap(), [2, 4, 6, 8]);
    assert_eq!(doubled([1_u64, 2, 3, 1 << 40]).unwrap(), [2, 4, 6, 1 << 41]);
}

kernel! {
    fn wide<1024>(at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        barrier();
        out[at.index() as usize].store(1, Relaxed);
    }

    fn meet<8>(at: Invocation, all: &[Barrier], done: &[Latch], permits: &[Semaphore], sum: &[ExactSum<f32>]) {
        permits[0].acquire();
        sum[0].add(at.local as f32);
        all[0].arrive_and_wait();
        done[0].count_down(1);
    }
}

/// Their stacks together would be past Linux's limit on mappings.
#[test]
fn many_devices_run_wide_workgroups_at_once() {
    let devices = Vec::from_iter((0..20).flat_map(|_| both_modes()));
    std::thread::scope(|threads| {
        for device in &devices {
            threads.spawn(move || assert_eq!(run(device, wide(), 2, 0).unwrap(), [1; 2048]));
        }
    });
}

#[test]
fn the_host_sets_up_and_reads_the_kernels_own_types() -> Result<()> {
    let device = cpu();
    let all = device.upload_cells::<Barrier>(&[8])?;
    let done = device.upload_cells::<Latch>(&[10])?;
    let permits = device.upload_cells::<Semaphore>(&[11])?;
    let sum = device.zeroed_cells::<ExactSum<f32>>(1)?;
    // SAFETY: the buffers have the kernel's types, and any bits are a sum.
    let sum = unsafe {
        device.kernel(&[], meet())?.launch(
            1,
            &(),
            &[all.bind(), done.bind(), permits.bind(), sum.bind()],
        )?;
        sum.to_cells()?
    };
    assert_eq!((done.to_vec()?, permits.to_vec()?), (vec![2], vec![3]));
    assert_eq!(sum[0].value(), 28.0);
    Ok(())
}
