//! `cargo run --release --example scan [DEVICE..]`

mod common;
#[cfg(test)]
mod control;

use anyhow::{Result, bail};
use omnatomic_examples::IMAGES;
use omnatomic_examples::scan::*;
use omnatomic_launch::{Device, Grid, Images};

fn run(device: &Device, images: &Images, len: usize) -> Result<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..len).map(|_| rng.u32(..)));

    let scan = device.load::<prefix_sums>(images)?;
    let input = device.upload(&values)?;
    let mut sums = device.zeroed::<u32>(len)?;
    let tiles = device.zeroed_cells::<Tile>(len.div_ceil(TILE))?;
    let mut started = device.zeroed::<u32>(1)?;
    let each_tile = Grid::groups(tiles.len() as u32);
    let time = scan.run(each_tile, (&input, &mut sums, &tiles, &mut started))?;

    let mut expected = 0_u32;
    for (n, (value, sum)) in values.into_iter().zip(sums.to_vec()?).enumerate() {
        expected = expected.wrapping_add(value);
        if sum != expected {
            bail!("sum {n} is {sum}, not {expected}");
        }
    }
    Ok(format!("{len} prefix sums in {time:.1?}"))
}

fn main() -> Result<()> {
    common::on_devices(|device| run(device, IMAGES, 1 << 22))
}

/// More tiles than a warp reads at once, and a last run that ends short.
#[cfg(test)]
const MANY: usize = 70 * TILE + 6;

#[test]
fn each_sum_equals_the_serial_loop() {
    for device in common::test_devices() {
        for len in [0, 1, TILE, TILE + 1, MANY] {
            run(&device, IMAGES, len).unwrap();
        }
    }
}

/// A launch seldom has so many tiles under way, so here they are given.
#[test]
fn a_look_back_goes_as_far_as_the_nearest_prefix() {
    const OWN: u32 = 75;
    for (device, prefixes) in common::test_devices().flat_map(|device| {
        [&[][..], &[1, 4], &[42], &[43, 73]].map(|prefixes| (device.clone(), prefixes))
    }) {
        let tile = |n| match n {
            OWN => [NOTHING, 0, 0],
            _ if prefixes.contains(&n) => [HAS_PREFIX, n + 1, 100_000 * n],
            _ => [HAS_SUM, n + 1, 7],
        };
        // A `Tile` is three words.
        let mut words = Vec::from_iter((0..=OWN).map(tile));
        let tiles = device.zeroed_cells::<Tile>(words.len()).unwrap();
        device.stream().write(tiles.bind(), &words).unwrap();
        let values = device.upload(&vec![1_u32; tiles.len() * TILE]).unwrap();
        let mut sums = device.zeroed::<u32>(values.len()).unwrap();
        let mut started = device.upload(&[OWN]).unwrap();
        let scan = device.load::<prefix_sums>(IMAGES).unwrap();
        let arguments = (&values, &mut sums, &tiles, &mut started);
        scan.run(Grid::groups(1), arguments).unwrap();
        device.stream().read(tiles.bind(), &mut words).unwrap();
        let (from, prefix) = prefixes.last().map_or((0, 0), |n| (n + 1, 100_000 * n));
        let before = prefix + (from + 1..=OWN).sum::<u32>();
        let own = [HAS_PREFIX, TILE as u32, before + TILE as u32];
        assert_eq!(words[OWN as usize], own, "{device:?}");
    }
}

#[test]
fn a_scan_that_does_not_wait_for_its_look_back_is_caught() {
    let (device, images) = control::miscompiled(|ptx| {
        let (before, scan) = ptx.split_once(".entry prefix_sums").unwrap();
        let [a, b, c, rest] = Vec::from_iter(scan.splitn(4, "bar.sync 0;"))[..] else {
            panic!("the scan has three barriers")
        };
        format!("{before}.entry prefix_sums{a}bar.sync 0;{b}bar.sync 0;{c}{rest}")
    });
    let error = run(&device, images, MANY).unwrap_err().to_string();
    assert!(error.starts_with("sum "), "{error}");
}

#[test]
fn the_cpu_device_notices_a_missing_barrier() {
    // SAFETY: the kernels' only `unsafe` code is their barriers.
    unsafe {
        omnatomic_testing::barriers::assert_all_are_needed(3, |device| {
            run(device, IMAGES, 8 * TILE)
        })
    };
}
