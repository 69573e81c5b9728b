//! `cargo run --release --example signatures [DEVICE..]`

mod common;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use omnatomic::{Atomic, Locked, Value};
use omnatomic_examples::IMAGES;
use omnatomic_examples::signatures::*;
use omnatomic_launch::{Device, Entry, Kernel};

fn prepare(device: &Device, entry: Entry) -> Result<Kernel> {
    // SAFETY: the images are built from these kernels.
    Ok(unsafe { device.kernel(IMAGES, entry)? })
}

fn transposes<T>(device: &Device, element: fn(u32) -> T) -> Result<()>
where
    T: transpose::Instance + Value + Pod + PartialEq,
{
    // Neither side is a whole number of tiles.
    let (width, height) = (37, 21);
    let from = device.upload(&Vec::from_iter((0..width * height).map(element)))?;
    let to = device.zeroed_cells::<Atomic<T>>(from.len())?;
    let kernel = prepare(device, transpose::<T>())?;
    let grid = kernel.grid_for([width, height, 1]);
    // SAFETY: the parameters and buffers have the types that the kernel declares.
    unsafe { kernel.launch_grid(grid, &Size { width, height }, &[from.bind(), to.bind()])? };

    let columns = (0..width).flat_map(|x| (0..height).map(move |y| element(y * width + x)));
    ensure!(
        to.to_vec()? == Vec::from_iter(columns),
        "the transpose is wrong"
    );
    Ok(())
}

fn numbers_points(device: &Device) -> Result<()> {
    let [width, height, depth] = [8, 9, 10];
    let points = device.zeroed::<[u32; 3]>((width * height * depth) as usize)?;
    let kernel = prepare(device, positions())?;
    // SAFETY: the buffer has the type that the kernel declares.
    unsafe {
        kernel.launch_grid(
            kernel.grid_for([width, height, depth]),
            &(),
            &[points.bind()],
        )?
    };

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
    let squares = device.zeroed::<u32>(values.len())?;
    // SAFETY: the buffers have the types that the kernel declares.
    unsafe { prepare(device, square())?.launch(3, &(), &[values.bind(), squares.bind()])? };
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
    let kernel = prepare(device, tally())?;
    // SAFETY: the buffers have the types that the kernel declares.
    unsafe {
        kernel.launch(
            kernel.groups_for(values.len()),
            &(),
            &[values.bind(), slots.bind()],
        )?
    };

    for value in 0..200 {
        let slot = &mut expected[value as usize % 3];
        (slot.count, slot.sum) = (slot.count + 1, slot.sum + value);
    }
    ensure!(slots.to_vec()? == expected, "a tally is wrong");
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
    Ok("each kernel equals its serial loop".into())
}

fn main() -> Result<()> {
    common::on_devices(run)
}

#[test]
fn each_form_of_kernel_equals_its_serial_loop() {
    common::test_devices().for_each(|device| _ = run(&device).unwrap());
}
