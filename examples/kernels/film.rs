//! Splats light samples onto a film whose pixels do not depend on the order of arrival.

use omnatomic::ExactSum;
use omnatomic_kernel::kernel;

/// Steps of a sample's position in one pixel.
pub const SUBPIXELS: u32 = 256;

/// Light that lands between four pixels.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Sample {
    /// Its place, in steps of [`SUBPIXELS`].
    pub position: [u32; 2],
    /// Red, green and blue.
    pub colour: [f32; 3],
}

impl Sample {
    /// The pixel at `corner`, from 0 to 3, and its bilinear weight. The weight is a small integer, so
    /// every device rounds the product with a colour alike, and has no add to fuse it with.
    pub const fn share(self, corner: u32, width: u32) -> (usize, f32) {
        let ([x, y], dx, dy) = (self.position, corner % 2, corner / 2);
        let across = if dx == 1 {
            x % SUBPIXELS
        } else {
            SUBPIXELS - x % SUBPIXELS
        };
        let down = if dy == 1 {
            y % SUBPIXELS
        } else {
            SUBPIXELS - y % SUBPIXELS
        };
        (
            ((y / SUBPIXELS + dy) * width + x / SUBPIXELS + dx) as usize,
            (across * down) as f32,
        )
    }
}

kernel! {
    /// Adds each sample to `film`, which has three sums for each pixel.
    pub fn splat_samples<64>(at: Invocation, width: u32, samples: &[Sample], film: &[ExactSum<f32>]) {
        if (at.index() as usize) < samples.len() {
            let sample = samples[at.index() as usize];
            for corner in 0..4 {
                let (pixel, weight) = sample.share(corner, width);
                for channel in 0..3 {
                    film[3 * pixel + channel].add(weight * sample.colour[channel]);
                }
            }
        }
    }

    /// Rounds each sum, once, and scales it by `exposure`.
    pub fn develop<64>(at: Invocation, exposure: f32, film: &[ExactSum<f32>], light: &mut f32) {
        *light = exposure * film[at.index() as usize].value();
    }
}
