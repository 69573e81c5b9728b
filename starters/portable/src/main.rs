//! Launches the kernel on each device named, or on all that are found, and checks the result.

use histogram::{BINS, Count};
use omnatomic_launch::{Device, Error, Grid, Images, Result};

/// What `build.rs` built.
const IMAGES: &Images = omnatomic_launch::include_images!();

fn count(device: &Device, values: &[u32], width: u32) -> Result<Vec<u32>> {
    let kernel = device.load::<histogram::count_bins>(IMAGES)?;
    let values = device.upload(values)?;
    let counts = device.zeroed_cells::<Count>(BINS)?;
    kernel.run(Grid::strided(values.len()), (width, &values, &counts))?;
    counts.to_vec()
}

/// Compares the device with a serial loop, and returns the counts.
fn check(device: &Device) -> Result<Vec<u32>> {
    let values = Vec::from_iter((0..10_000).map(|n| n * n % 1700));
    let width = 100;
    let mut expected = [0; BINS];
    for value in &values {
        expected[(BINS - 1).min((value / width) as usize)] += 1;
    }
    let counts = count(device, &values, width)?;
    assert_eq!(counts, expected, "on {}", device.info().id);
    Ok(counts)
}

fn main() -> Result<()> {
    let mut names = Vec::from_iter(std::env::args().skip(1));
    let are_chosen = !names.is_empty();
    if !are_chosen {
        let found = omnatomic_launch::find().devices;
        names.extend(found.into_iter().map(|info| info.id));
    }
    for name in names {
        match check(&Device::open(&name)?) {
            Err(Error::Unsupported(why)) if !are_chosen => println!("{name}: skipped, as {why}"),
            counts => println!("{name}: {:?}", counts?),
        }
    }
    Ok(())
}

#[test]
fn the_histogram_equals_a_serial_loop() -> Result<()> {
    check(&Device::open("cpu")?).map(drop)
}
