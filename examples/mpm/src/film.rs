//! Draws the particles as a smooth surface, into a GIF.

use anyhow::Result;
use glam::{Mat3A, Vec3A, vec3a};
use omnatomic_mpm::{Particle, WALL};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

const WIDTH: usize = 350;
const HEIGHT: usize = 360;
/// Pixels along the box's edge.
const EDGE: f32 = 230.0;
/// The bodies' colours, and then the box's. Each has shades from dark, through itself, to white.
const COLOURS: [[u8; 3]; 5] = [
    [30, 130, 220],
    [240, 70, 80],
    [250, 180, 40],
    [70, 200, 120],
    [48, 56, 72],
];
const BOX: u8 = 4;
const SHADES: u8 = 24;

pub(crate) struct Film {
    gif: gif::Encoder<BufWriter<File>>,
    /// Turns a direction of the world into one of the picture: right, down, and away from the eye.
    view: Mat3A,
    /// Cells along the box's edge.
    cells: f32,
}

/// The nearest particle that covers a pixel.
#[derive(Clone, Copy)]
struct Hit {
    colour: u8,
    depth: f32,
    /// In widths of the box a second.
    speed: f32,
}

impl Film {
    pub(crate) fn create(path: &Path, grid_size: u32) -> Result<Self> {
        let file = BufWriter::new(File::create(path)?);
        let mut gif = gif::Encoder::new(file, WIDTH as u16, HEIGHT as u16, &palette())?;
        gif.set_repeat(gif::Repeat::Infinite)?;
        let upright = Mat3A::from_diagonal(glam::vec3(1.0, -1.0, -1.0));
        let view = upright * Mat3A::from_rotation_x(0.45) * Mat3A::from_rotation_y(0.45);
        let cells = (grid_size - 1 - 2 * WALL) as f32;
        Ok(Self { gif, view, cells })
    }

    pub(crate) fn add(&mut self, particles: &[Particle], colours: &[u8]) -> Result<()> {
        let mut hits = self.spheres(particles, colours);
        for stride in [1, WIDTH].repeat(8) {
            hits = self.smoothed(&hits, stride);
        }
        let pixels = Vec::from_iter((0..hits.len()).map(|pixel| match hits[pixel] {
            Some(hit) => shade(hit.colour, self.light(&hits, pixel, hit)),
            None => shade(BOX, self.backdrop(pixel)),
        }));
        let mut frame = gif::Frame::from_indexed_pixels(WIDTH as u16, HEIGHT as u16, pixels, None);
        // In hundredths of a second, which is slow motion.
        frame.delay = 5;
        Ok(self.gif.write_frame(&frame)?)
    }

    pub(crate) fn finish(self) -> Result<()> {
        Ok(self.gif.into_inner()?.flush()?)
    }

    /// A particle's radius, in pixels.
    fn radius(&self) -> f32 {
        0.6 * EDGE / self.cells
    }

    fn spheres(&self, particles: &[Particle], colours: &[u8]) -> Vec<Option<Hit>> {
        let mut hits = vec![None::<Hit>; WIDTH * HEIGHT];
        let radius = self.radius();
        let span = |middle: f32, end: usize| {
            (middle - radius) as usize..end.min((middle + radius) as usize + 1)
        };
        for (particle, &colour) in particles.iter().zip(colours) {
            let in_box = (particle.position - WALL as f32) / self.cells - 0.5;
            let centre = self.view * in_box * EDGE + MIDDLE;
            let speed = particle.velocity.length() / self.cells;
            for y in span(centre.y, HEIGHT) {
                for x in span(centre.x, WIDTH) {
                    let inside = radius * radius
                        - (x as f32 - centre.x).powi(2)
                        - (y as f32 - centre.y).powi(2);
                    let depth = centre.z - inside.max(0.0).sqrt();
                    let hit = &mut hits[y * WIDTH + x];
                    if inside > 0.0 && hit.is_none_or(|old| depth < old.depth) {
                        *hit = Some(Hit {
                            colour,
                            depth,
                            speed,
                        });
                    }
                }
            }
        }
        hits
    }

    /// What lies `step` pixels further on, if it is of the same surface, and otherwise `hit` itself.
    fn beside(&self, hits: &[Option<Hit>], pixel: usize, step: isize, hit: Hit) -> Hit {
        let other = hits.get(pixel.wrapping_add_signed(step)).copied().flatten();
        let joins = |other: &Hit| {
            other.colour == hit.colour && (other.depth - hit.depth).abs() < 4.0 * self.radius()
        };
        other.filter(joins).unwrap_or(hit)
    }

    /// Blurs each surface along one axis, so that its spheres merge.
    fn smoothed(&self, hits: &[Option<Hit>], stride: usize) -> Vec<Option<Hit>> {
        let blur = |pixel: usize| {
            let hit = hits[pixel]?;
            let row = [-2, -1, 0, 1, 2].map(|n| self.beside(hits, pixel, n * stride as isize, hit));
            let depth = row.iter().map(|hit| hit.depth).sum::<f32>() / 5.0;
            let speed = row.iter().map(|hit| hit.speed).sum::<f32>() / 5.0;
            Some(Hit {
                depth,
                speed,
                ..hit
            })
        };
        (0..hits.len()).map(blur).collect()
    }

    /// Matt light, a highlight, and foam on fast water.
    fn light(&self, hits: &[Option<Hit>], pixel: usize, hit: Hit) -> f32 {
        let slope = |step: isize| {
            self.beside(hits, pixel, step, hit).depth - self.beside(hits, pixel, -step, hit).depth
        };
        let normal = vec3a(slope(1), slope(WIDTH as isize), -2.0).normalize();
        let sun = vec3a(-0.3, -0.8, -0.5).normalize();
        let gloss = normal.dot((sun - Vec3A::Z).normalize()).max(0.0).powi(40);
        let foam = if hit.colour == 0 {
            0.07 * hit.speed
        } else {
            0.0
        };
        0.2 + 0.35 * normal.dot(sun).max(0.0) + 0.25 * gloss + foam
    }

    /// The light on the side through which a pixel's ray leaves the box.
    fn backdrop(&self, pixel: usize) -> f32 {
        let on_screen = vec3a((pixel % WIDTH) as f32, (pixel / WIDTH) as f32, 0.0);
        let start = self.view.transpose() * (on_screen - MIDDLE) / EDGE;
        let ray = self.view.transpose().z_axis;
        let enters = (-0.5 * ray.signum() - start) / ray;
        let leaves = (0.5 * ray.signum() - start) / ray;
        if enters.max_element() < leaves.min_element() {
            [0.36, 0.53, 0.45][leaves.min_position()]
        } else {
            0.17
        }
    }
}

/// Where the middle of the box is drawn.
const MIDDLE: Vec3A = vec3a(WIDTH as f32 / 2.0, HEIGHT as f32 / 2.0, 0.0);

/// The palette's index for a colour, in light from 0 to 1.
fn shade(colour: u8, light: f32) -> u8 {
    colour * SHADES + ((light * f32::from(SHADES)) as u8).min(SHADES - 1)
}

fn palette() -> Vec<u8> {
    let mix = |colour: [u8; 3], shade: u8| {
        let light = 2.0 * f32::from(shade) / f32::from(SHADES - 1);
        let white = (light - 1.0).max(0.0);
        colour.map(|channel| (f32::from(channel) * (light - 2.0 * white) + 255.0 * white) as u8)
    };
    let shades = |colour| (0..SHADES).flat_map(move |shade| mix(colour, shade));
    COLOURS.into_iter().flat_map(shades).collect()
}
