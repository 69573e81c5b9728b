//! The CPU device with its checks on: orders, seeds, and what it refuses.

#![cfg_attr(
    not(debug_assertions),
    allow(dead_code, reason = "some kernels are for a debug build's checks")
)]

use omnatomic::order::Relaxed;
use omnatomic::scope::{self, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, workgroup};
use omnatomic_kernel::kernel;
use omnatomic_launch::{Checks, Device, Entry, Error, Images, Result};
use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

type Local = Atomic<u32, Workgroup, Shared>;

#[repr(C)]
struct Wrapped<C>(C);

kernel! {
    /// Numbers the invocations in the order in which they start, or with `barriers`, resume.
    fn order<96>(at: Invocation, barriers: u32, out: &[Atomic<u32>]) {
        for _ in 0..barriers {
            // SAFETY: all reach it.
            unsafe { workgroup::barrier() };
        }
        out[1 + at.index() as usize].store(out[0].fetch_inc(Relaxed), Relaxed);
    }

    fn counts<16>(_at: Invocation, is_racy: u32, out: &[Atomic<u32>]) {
        if is_racy == 1 {
            out[0].store(out[0].load(Relaxed) + 1, Relaxed);
        } else {
            out[0].update(Relaxed, Relaxed, |count| count + 1);
        }
    }

    /// Only the last invocation's value counts, and only if it comes after the first one's store.
    fn lacks_its_first_barrier<64>(at: Invocation, _unused: u32, out: &[Atomic<u32>])
    shared(largest: [Local; 1]) {
        if at.local == 0 {
            largest[0].store(0, Relaxed);
        }
        largest[0].max(at.local, Relaxed);
        // SAFETY: all reach it.
        unsafe { workgroup::barrier() };
        out[0].store(largest[0].load(Relaxed), Relaxed);
    }

    /// Panics in whichever invocation comes fifth.
    fn panics<96>(_at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        assert_ne!(out[0].fetch_inc(Relaxed), 4);
    }

    fn hangs<2>(_at: Invocation, _unused: u32, out: &[Atomic<u32>]) {
        out[0].wait(0, Relaxed);
    }

    fn shared_in_a_struct<1>(_at: Invocation, _unused: u32, out: &[Wrapped<Local>]) {
        out[0].0.store(1, Relaxed);
    }

    fn global_in_a_struct<1>(_at: Invocation, _unused: u32, _out: &[u32])
    shared(tile: [Wrapped<Atomic<u32, scope::Device, Global>>; 1]) {
        tile[0].0.store(1, Relaxed);
    }
}

fn seeded(seed: u64) -> Device {
    Device::open("cpu")
        .unwrap()
        .with_checks(Checks::Seeded(seed))
}

/// Launches a kernel with one word, and one more for each invocation, and returns the words.
fn run(device: &Device, entry: Entry, groups: u32, param: u32) -> Result<Vec<u32>> {
    let out = device.zeroed(1 + (groups * entry.workgroup_size) as usize)?;
    // SAFETY: each kernel here takes a `u32` and a buffer for which zeros are valid. On the CPU a
    // cell in the wrong space does no harm.
    unsafe {
        let kernel = device.kernel(&[], entry)?;
        kernel.launch(groups, &param, &[out.bind()])?
    };
    out.to_vec()
}

#[test]
fn the_order_changes_with_the_seed_and_the_launch_and_nothing_else() {
    let twice = |seed| {
        let device = seeded(seed);
        [(); 2].map(|()| run(&device, order(), 5, 1).unwrap())
    };
    assert_eq!(twice(1), twice(1));
    let orders = BTreeSet::from_iter((0..4).flat_map(twice));
    assert_eq!(orders.len(), 8);
}

#[test]
fn of_any_two_invocations_either_may_start_or_resume_first() {
    for barriers in [0, 1] {
        let places = |seed| run(&seeded(seed), order(), 5, barriers).unwrap();
        let orders = Vec::from_iter((0..24).map(places));
        // Neighbouring lanes, subgroups and workgroups, and the first and the last of each.
        for (a, b) in [(0, 1), (0, 31), (0, 64), (0, 95), (0, 96), (0, 479)] {
            let is_first = |order: &Vec<u32>| order[1 + a] < order[1 + b];
            assert!(orders.iter().any(is_first), "{a} never precedes {b}");
            assert!(!orders.iter().all(is_first), "{b} never precedes {a}");
        }
    }
}

#[test]
#[cfg(debug_assertions)]
fn an_update_that_is_not_atomic_loses_counts() {
    for seed in 0..16 {
        assert_eq!(run(&seeded(seed), counts(), 1, 0).unwrap()[0], 16);
        assert!(run(&seeded(seed), counts(), 1, 1).unwrap()[0] < 16);
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_store_that_no_barrier_follows_comes_too_late_with_every_seed() {
    for seed in 0..32 {
        assert_ne!(
            run(&seeded(seed), lacks_its_first_barrier(), 1, 0).unwrap()[0],
            63
        );
    }
}

#[test]
fn a_panic_names_its_invocation_and_the_seed_that_replays_it() {
    let error = |seed| run(&seeded(seed), panics(), 9, 0).unwrap_err().to_string();
    let first = error(12);
    assert!(
        first.starts_with("panics panicked, in invocation "),
        "{first}"
    );
    assert!(first.contains("OMNATOMIC_CPU_CHECKS=seed=12 "), "{first}");
    assert_eq!(error(12), first);
    assert_ne!(error(14).replace("=14", "=12"), first);
}

#[test]
#[cfg(debug_assertions)]
fn a_cell_in_the_wrong_space_is_found_inside_a_struct() {
    for (entry, space) in [
        (shared_in_a_struct(), "`Shared`"),
        (global_in_a_struct(), "`Global`"),
    ] {
        let error = run(&seeded(0), entry, 1, 0).unwrap_err().to_string();
        assert!(error.contains(space), "{error}");
    }
}

#[test]
fn a_kernel_that_a_gpu_would_refuse_is_refused_in_both_modes() {
    kernel! {
        fn fits<1024>(_at: Invocation, _out: &[Atomic<u32, Workgroup>]) shared(_tile: [Local; 8 << 10]) {}
        fn large_tile<1>(_at: Invocation) shared(_tile: [Local; 64 << 10]) {}
        fn two_tiles<1>(_at: Invocation) shared(_tile: [Local; 8 << 10], _more: [Local; 1]) {}
        fn wide<1025>(_at: Invocation) {}
        fn deep<1, 1, 65>(_at: Invocation) {}
        fn shared_buffer<1>(_at: Invocation, _plain: &[u32], _cells: &[[Local; 2]]) {}
        fn global_tile<1>(_at: Invocation) shared(_tile: [Atomic<u32, scope::Device, Global>; 1]) {}
    }
    for device in [seeded(0), seeded(0).with_checks(Checks::Off)] {
        // SAFETY: the CPU needs no image.
        let prepare = |entry| unsafe { device.kernel(&[], entry) };
        prepare(fits()).unwrap();
        for (entry, reason) in [
            (large_tile(), "262144 bytes of workgroup memory"),
            (two_tiles(), "32772 bytes of workgroup memory"),
            (wide(), "workgroups of 1025"),
            (deep(), "more than 64 deep"),
            (shared_buffer(), "`_cells` has cells of `Shared` space"),
            (global_tile(), "`_tile` has cells of `Global` space"),
        ] {
            let error = prepare(entry).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}

#[test]
fn workgroup_memory_that_is_declared_by_hand_has_a_limit_too() {
    kernel! {
        fn declares<1>(_at: Invocation, is_large: u32, _out: &[u32]) {
            // SAFETY: the kernel's only declaration, of cells that take any bytes.
            unsafe {
                match is_large {
                    0 => workgroup::with_memory(|_: &[Local; 12 << 10]| {}),
                    _ => workgroup::with_memory(|_: &[Local; 64 << 10]| {}),
                }
            }
        }
    }
    run(&seeded(0), declares(), 1, 0).unwrap();
    let error = run(&seeded(0), declares(), 1, 1).unwrap_err().to_string();
    assert!(error.contains("more than 48 KiB"), "{error}");
}

#[test]
fn a_grid_that_vulkan_may_refuse_is_refused_until_the_checks_are_off() {
    let error = run(&seeded(0), counts(), 65_536, 0).unwrap_err();
    assert!(
        matches!(&error, Error::Unsupported(why) if why.contains("65535")),
        "{error}"
    );
    let unchecked = seeded(0).with_checks(Checks::Off);
    assert_eq!(
        run(&unchecked, counts(), 65_536, 0).unwrap()[0],
        16 * 65_536
    );

    let mut limits = unchecked.info().limits;
    limits.groups = 7;
    let small = unchecked.with_limits(limits).with_checks(Checks::Seeded(0));
    assert_eq!(small.with_checks(Checks::Off).info().limits.groups, 7);
}

#[test]
fn a_launch_that_is_only_slow_does_not_time_out() {
    kernel! {
        fn naps<1>(_at: Invocation) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    let limit = Duration::from_secs(1);
    let device = Device::open("cpu").unwrap().with_checks(Checks::Seeded(0));
    let kernel = device.with_timeout(limit).load::<naps>(Images::NONE);
    assert!(kernel.unwrap().run(120, ()).unwrap() > limit);
}

/// A user's tests, which the next one runs in a process of their own.
mod failing {
    use super::*;

    #[test]
    #[ignore = "it fails on purpose"]
    fn assertion() {
        let places = run(&Device::open("cpu").unwrap(), order(), 2, 0).unwrap();
        assert!(places.is_empty(), "places: {places:?}");
    }

    #[test]
    #[ignore = "it fails on purpose"]
    fn time_out() {
        let device = Device::open("cpu").unwrap().with_checks(Checks::Seeded(77));
        run(
            &device.with_timeout(Duration::from_millis(10)),
            hangs(),
            1,
            0,
        )
        .unwrap();
    }
}

#[test]
fn a_test_that_fails_shows_a_setting_that_replays_it() {
    let output = |test: &str, checks: &str| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", test])
            .env("OMNATOMIC_CPU_CHECKS", checks)
            .env_remove("RUST_TEST_NOCAPTURE")
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let after = |output: &str, start: &str, end: char| {
        let (_, rest) = output.split_once(start).expect(output);
        rest.split(end).next().unwrap().to_owned()
    };
    let first = output("failing::assertion", "on");
    let setting = after(&first, "OMNATOMIC_CPU_CHECKS=", ' ');
    let places = |output: &str| after(output, "places: ", ']');
    assert_eq!(
        places(&output("failing::assertion", &setting)),
        places(&first)
    );
    assert_ne!(
        places(&output("failing::assertion", "seed=99999999")),
        places(&first)
    );

    let by_default = output("failing::assertion", "");
    assert_eq!(by_default.contains("seed="), cfg!(debug_assertions));
    assert!(!output("failing::assertion", "off").contains("seed="));
    assert!(output("failing::assertion", "1").contains("expected on, off or seed=NUMBER"));
    assert!(output("failing::time_out", "off").contains("OMNATOMIC_CPU_CHECKS=seed=77 "));
}
