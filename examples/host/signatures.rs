//! `cargo run --release --example signatures [DEVICE..]`

mod common;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use omnatomic::{Atomic, Locked, Value};
use omnatomic_examples::IMAGES;
use omnatomic_examples::signatures::*;
use omnatomic_launch::{Device, Grid, SharedLen, Takes};

/// Code that is generic over a kernel's instances says what they all take.
fn transposes<T>(device: &Device, element: fn(u32) -> T) -> Result<()>
where
    T: transpose::Instance + Value + Pod + PartialEq,
    transpose::Of<T>: Takes<(Size, &'static [T], &'static [Atomic<T>])>,
{
    // Neither side is a whole number of tiles.
    let width = 37;
    let height = 21;
    let from = device.upload(&Vec::from_iter((0..width * height).map(element)))?;
    let to = device.zeroed_cells::<Atomic<T>>(from.len())?;
    let kernel = device.load::<transpose::Of<T>>(IMAGES)?;
    kernel.run([width, height], (Size { width, height }, &from, &to))?;

    let columns = (0..width).flat_map(|x| (0..height).map(move |y| element(y * width + x)));
    ensure!(
        to.to_vec()? == Vec::from_iter(columns),
        "the transpose is wrong"
    );
    Ok(())
}

fn numbers_points(device: &Device) -> Result<()> {
    let [width, height, depth] = [8, 9, 10];
    let mut points = device.zeroed::<[u32; 3]>((width * height * depth) as usize)?;
    let kernel = device.load::<positions>(IMAGES)?;
    kernel.run([width, height, depth], (&mut points,))?;

    let expected =
        (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])));
    ensure!(
        points.to_vec()? == Vec::from_iter(expected),
        "a point is out of place"
    );
    Ok(())
}

fn squares(device: &Device, len: u32) -> Result<()> {
    let values = device.upload(&Vec::from_iter(1..=len))?;
    let mut squares = device.zeroed::<u32>(values.len())?;
    let kernel = device.load::<square>(IMAGES)?;
    kernel.run(Grid::groups(3), (&values, &mut squares))?;
    ensure!(
        squares.to_vec()? == Vec::from_iter((1..=len).map(|x| x * x)),
        "a square is wrong"
    );
    Ok(())
}

fn tallies(device: &Device) -> Result<()> {
    let mut expected = [1, 2, 3].map(|count| Slot {
        count,
        sum: 10 * count,
    });
    let slots = device.upload_cells::<Locked<Slot>>(&expected)?;
    let values = device.upload(&Vec::from_iter(0..200_u32))?;
    let kernel = device.load::<tally>(IMAGES)?;
    kernel.run(values.len(), (&values, &slots))?;

    for value in 0..200 {
        let slot = &mut expected[value as usize % 3];
        (slot.count, slot.sum) = (slot.count + 1, slot.sum + value);
    }
    ensure!(slots.to_vec()? == expected, "a tally is wrong");
    Ok(())
}

fn counts_remainders(device: &Device, bins: usize) -> Result<()> {
    let values = Vec::from_iter((0..300_u32).map(|n| n * n));
    let input = device.upload(&values)?;
    let mut counts = device.zeroed::<u32>(bins + 1)?;
    let kernel = device.load::<remainders>(IMAGES)?;
    kernel.run(values.len(), (50, &input, &mut counts, SharedLen(bins)))?;

    let mut expected = vec![0; bins + 1];
    for value in values {
        expected[if value < 50 {
            bins
        } else {
            value as usize % bins
        }] += 1;
    }
    ensure!(counts.to_vec()? == expected, "a count is wrong");
    Ok(())
}

fn run(device: &Device) -> Result<String> {
    transposes(device, |n| -(n as i32))?;
    transposes(device, |n| n as f32 + 0.5)?;
    numbers_points(device)?;
    // Fewer items than invocations, one each, and runs that end short.
    for len in [5, 96, 1000] {
        squares(device, len)?;
    }
    tallies(device)?;
    for bins in [1, 4000, 100] {
        counts_remainders(device, bins)?;
    }
    Ok("each kernel equals its serial loop".into())
}

fn main() -> Result<()> {
    common::on_devices(run)
}

#[test]
fn each_form_of_kernel_equals_its_serial_loop() {
    common::test_devices().for_each(|device| _ = run(&device).unwrap());
}

#[test]
fn the_cpu_device_notices_a_missing_barrier() {
    // SAFETY: the kernels' only `unsafe` code is their barriers.
    unsafe {
        omnatomic_testing::barriers::assert_all_are_needed(3, |device| {
            transposes(device, |n| n as f32)?;
            counts_remainders(device, 100)
        });
        omnatomic_testing::barriers::assert_all_are_needed(2, |device| {
            counts_remainders(device, 100)
        });
    };
}

#[test]
fn launch_bounds_reach_the_ptx() {
    let is_bounded = |image: &_| matches!(image, omnatomic_launch::Image::Ptx(text) if text.contains(".reqntid 64, 1, 1\n.minnctapersm 2"));
    assert!(IMAGES.iter().any(is_bounded));
}

/// The declaration of `square` is `fn square<32>(at: Invocation, values: &[u32], squares: &mut [u32])`.
#[test]
fn an_image_of_another_signature_is_refused() {
    macro_rules! loads {
        ($device:ident, $($size:tt),+; $($arguments:tt)*) => {{
            omnatomic_kernel::kernel! { fn square<$($size),+>(_at: Invocation, $($arguments)*) {} }
            match $device.load::<square>(IMAGES) {
                Ok(_) => true,
                Err(omnatomic_launch::Error::Invalid(why)) if why.contains("another signature") => false,
                Err(other) => panic!("{other}"),
            }
        }};
    }
    for device in common::test_devices().filter(|device| !device.is_cpu()) {
        assert!(loads!(device, 32; _a: &[u32], _b: &mut [u32]));
        let others = [
            loads!(device, 64; _a: &[u32], _b: &mut [u32]),
            loads!(device, 32, 1; _a: &[u32], _b: &mut [u32]),
            loads!(device, 32; _a: &[f32], _b: &mut [u32]),
            loads!(device, 32; _a: &[u32], _b: &[u32]),
            loads!(device, 32; _a: &[u32], _b: &mut u32),
            loads!(device, 32; _a: &[u32]),
            loads!(device, 32; _p: u32, _a: &[u32], _b: &mut [u32]),
            {
                #[allow(non_camel_case_types)]
                type u32 = i32;
                loads!(device, 32; _a: &[u32], _b: &mut [u32])
            },
        ];
        assert_eq!(others, [false; 8], "{device:?}");
    }
}
