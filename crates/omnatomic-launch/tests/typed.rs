//! What the safe launch checks as it runs. `misuse.rs` has what the compiler checks.

use omnatomic::order::Relaxed;
use omnatomic::scope::Workgroup;
use omnatomic::space::Shared;
use omnatomic::{Atomic, Packed, PackedSlice};
use omnatomic_launch::{Checks, Device, Entry, Error, Grid, Images, Limits, SharedLen};

omnatomic_kernel::kernel! {
    fn extent<4, 2>(at: Invocation, along: &[Atomic<u32>]) {
        for (cell, invocations) in along.iter().zip(at.extent()) {
            cell.store(invocations, Relaxed);
        }
    }

    fn count_bytes<8>(at: Invocation, step: u32, counts: &[Packed<u8>]) {
        counts.at(at.index() as usize % 3).add(step as u8, Relaxed);
    }

    fn tiled<8>(_at: Invocation) shared(_tile: [Atomic<u32, Workgroup, Shared>; 1024]) {}

    fn roomy<8>(_at: Invocation, len: &mut u64)
    shared(_tile: [Atomic<u32, Workgroup, Shared>; 2])
    dynamic_shared(room: [Atomic<u64, Workgroup, Shared>]) {
        *len = room.len() as u64;
    }
}

fn cpu(change: impl FnOnce(&mut Limits)) -> Device {
    let mut limits = Limits::default();
    change(&mut limits);
    Device::open("cpu").unwrap().with_limits(limits)
}

#[test]
fn a_grid_is_whole_workgroups_and_is_cut_short_only_if_strided() {
    let device = cpu(|limits| limits.groups = 10);
    let kernel = device.load::<extent>(Images::NONE).unwrap();
    let run = |grid: Grid| {
        let along = device.zeroed_cells::<Atomic<u32>>(3)?;
        device.new_stream()?.run(&kernel, grid, (&along,))?;
        along.to_vec()
    };
    for (grid, expected) in [
        (0.into(), [0, 0, 0]),
        (40.into(), [40, 2, 1]),
        ([5, 3].into(), [8, 4, 1]),
        ([1, 1, 3].into(), [4, 2, 3]),
        (Grid::strided(usize::MAX), [40, 2, 1]),
        (Grid::groups(3), [12, 2, 1]),
        (Grid::groups_xyz([1, 2, 3]), [4, 4, 3]),
    ] {
        assert_eq!(run(grid).unwrap(), expected, "{grid:?}");
    }
    for grid in [
        41.into(),
        usize::MAX.into(),
        [1, 21].into(),
        Grid::groups(11),
    ] {
        assert!(matches!(run(grid), Err(Error::Unsupported(_))), "{grid:?}");
    }
}

#[test]
fn a_grid_that_is_too_long_is_told_a_cure_that_its_kernel_can_take() {
    let device = cpu(|limits| limits.groups = 1).with_checks(Checks::Seeded(0));
    let shares = device.load::<tiled>(Images::NONE).unwrap();
    let error = shares.run(9, ()).unwrap_err().to_string();
    assert!(error.contains("grid-stride loop"), "{error}");

    let owns = device.load::<roomy>(Images::NONE).unwrap();
    let refused = owns.run(9, (&mut device.zeroed(9).unwrap(), SharedLen(0)));
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("`&mut [T]`"), "{error}");
    assert!(error.contains("OMNATOMIC_CPU_CHECKS=off"), "{error}");
}

#[test]
fn plain_bytes_are_lent_as_cells_up_to_their_last() {
    let device = cpu(|_| ());
    let mut counts = device.upload(&[1_u8, 1, 1]).unwrap();
    let kernel = device.load::<count_bytes>(Images::NONE).unwrap();
    kernel.run(8, (10, &mut counts)).unwrap();
    assert_eq!(counts.to_vec().unwrap(), [31, 31, 21]);
}

#[test]
fn workgroup_memory_must_fit_the_device() {
    let load = |bytes| cpu(|limits| limits.shared_bytes = bytes).load::<tiled>(Images::NONE);
    load(4096).unwrap().run(8, ()).unwrap();
    let error = load(4095).unwrap_err().to_string();
    assert!(error.contains("4096 bytes of workgroup memory"), "{error}");
}

#[test]
fn memory_sized_at_launch_must_fit_beside_the_rest() {
    let device = cpu(|limits| limits.shared_bytes = 88);
    let kernel = device.load::<roomy>(Images::NONE).unwrap();
    let mut seen = device.zeroed(1).unwrap();
    for len in [10, 0] {
        kernel.run(1, (&mut seen, SharedLen(len))).unwrap();
        assert_eq!(seen.to_vec().unwrap(), [len as u64]);
    }
    for len in [11, usize::MAX] {
        let refused = kernel.run(1, (&mut seen, SharedLen(len)));
        assert!(matches!(refused, Err(Error::Unsupported(_))), "{len}");
    }
}

#[test]
fn the_name_is_still_a_constant_function_and_free_for_a_variable() {
    const ENTRY: Entry = tiled();
    let tiled: fn() -> Entry = tiled;
    assert_eq!([ENTRY.name, tiled().name], ["tiled"; 2]);
}
