//! Launches the kernel on each device named, or on all that are found, and checks the result.

use kernels::{BINS, Count};
use omnatomic_launch::{Device, Error, Image, Result};

/// What `build.rs` built.
const IMAGES: &[Image] = include!(env!("OMNATOMIC_IMAGES"));

fn histogram(device: &Device, values: &[u32], width: u32) -> Result<Vec<u32>> {
    // SAFETY: the images are built from this kernel.
    let kernel = unsafe { device.kernel(IMAGES, kernels::histogram())? };
    let (values, counts) = (device.upload(values)?, device.zeroed_cells::<Count>(BINS)?);
    let groups = kernel.groups_for(values.len());
    // SAFETY: the parameter and the buffers have the types that the kernel declares.
    unsafe { kernel.launch(groups, &width, &[values.bind(), counts.bind()])? };
    counts.to_vec()
}

/// Compares the device with a serial loop, and returns the counts.
fn check(device: &Device) -> Result<Vec<u32>> {
    let (values, width) = (Vec::from_iter((0..10_000).map(|n| n * n % 1700)), 100);
    let mut expected = [0; BINS];
    for value in &values {
        expected[(BINS - 1).min((value / width) as usize)] += 1;
    }
    let counts = histogram(device, &values, width)?;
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
