//! `cargo run --release --example film [DEVICE..]`: writes `film.png`, which has the same bytes
//! whichever device made it.

mod common;

use anyhow::{Result, ensure};
use omnatomic::ExactSum;
use omnatomic_examples::IMAGES;
use omnatomic_examples::film::*;
use omnatomic_launch::Device;

/// Every colour is a multiple of this, so that the reference can add in integers.
const QUANTUM: f64 = 1.0 / (1_u64 << 50) as f64;

/// A fern, drawn by the chaos game, in light whose strength spans six orders of magnitude.
fn samples(count: usize, width: u32) -> Vec<Sample> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut x = 0.0_f32;
    let mut y = 0.0_f32;
    let mut hue = 0.5_f32;
    let steps = ((width - 1) * SUBPIXELS) as f32;
    let mut next = || {
        (x, y, hue) = match rng.u32(..100) {
            0 => (0.0, 0.16 * y, 0.5),
            1..8 => (
                0.2 * x - 0.26 * y,
                0.23 * x + 0.22 * y + 1.6,
                0.6 * hue + 0.1,
            ),
            8..15 => (
                0.28 * y - 0.15 * x,
                0.26 * x + 0.24 * y + 0.44,
                0.6 * hue + 0.36,
            ),
            _ => (0.85 * x + 0.04 * y, 0.85 * y - 0.04 * x + 1.6, hue),
        };
        let strength = 1.0 / (1 << rng.u32(..20)) as f32;
        let position = [(x + 3.0) / 6.2, (10.2 - y) / 10.4].map(|t| (t * steps) as u32);
        Sample {
            position,
            colour: [0.7 * hue, 1.0, 1.0 - hue].map(|c| strength * c.max(0.0625)),
        }
    };
    (0..count).map(|_| next()).collect()
}

/// The true sum at each channel of each pixel, rounded once.
fn reference(samples: &[Sample], width: u32) -> Vec<f32> {
    let mut sums = vec![0_u128; 3 * (width * width) as usize];
    for sample in samples {
        for (pixel, weight) in (0..4).map(|corner| sample.share(corner, width)) {
            for (sum, colour) in sums[3 * pixel..].iter_mut().zip(sample.colour) {
                *sum += (f64::from(weight * colour) / QUANTUM) as u128;
            }
        }
    }
    sums.into_iter()
        .map(|sum| sum as f32 * QUANTUM as f32)
        .collect()
}

fn encode(light: &[f32], width: u32) -> Result<Vec<u8>> {
    let pixels: Vec<_> = light
        .iter()
        .map(|x| (255.0 * (x / (x + 1.0)).sqrt()) as u8)
        .collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, width);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}

/// Returns the PNG file, which is the reference's to the bit.
fn render(device: &Device, count: usize, width: u32) -> Result<Vec<u8>> {
    let samples = samples(count, width);
    let channels = 3 * (width * width) as usize;
    let exposure = channels as f32 / (count as f32 * (SUBPIXELS * SUBPIXELS) as f32);

    let splat = device.load::<splat_samples>(IMAGES)?;
    let develop = device.load::<develop>(IMAGES)?;
    let input = device.upload(&samples)?;
    let film = device.zeroed_cells::<ExactSum<f32>>(channels)?;
    let mut light = device.zeroed::<f32>(channels)?;
    splat.run(count, (width, &input, &film))?;
    develop.run(channels, (exposure, &film, &mut light))?;

    let light = light.to_vec()?;
    for (index, (found, sum)) in light.iter().zip(reference(&samples, width)).enumerate() {
        ensure!(
            found.to_bits() == (exposure * sum).to_bits(),
            "channel {index} is {found}, not {}",
            exposure * sum
        );
    }
    encode(&light, width)
}

fn main() -> Result<()> {
    common::on_devices(|device| {
        let file = render(device, 2_000_000, 512)?;
        std::fs::write("film.png", &file)?;
        Ok(format!(
            "every pixel is the true sum, rounded once; wrote film.png, {} bytes",
            file.len()
        ))
    })
}

#[test]
fn the_png_has_the_same_bytes_on_every_device() {
    let files: Vec<_> = common::test_devices()
        .map(|device| render(&device, 2000, 12).unwrap())
        .collect();
    assert!(files.iter().all(|file| *file == files[0]));
}
