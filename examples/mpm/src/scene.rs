//! A wall of water collapses in a box, and three cubes of jelly fall into it.

use glam::{Mat3A, Vec3A, uvec3, vec3a};
use omnatomic_mpm::{END, Material, Particle, WALL, World};

pub(crate) const FRAMES_PER_SECOND: u32 = 40;

// In metres and seconds. The box is one metre wide.
const GRAVITY: f32 = 9.8;
/// Far below real water's, which would need tiny time steps.
const SPEED_OF_SOUND: f32 = 10.0;
const SPEED_OF_SHEAR_WAVES: f32 = 2.5;
/// The cells that sound may cross in a time step.
const COURANT: f32 = 0.4;

pub(crate) struct Scene {
    pub(crate) world: World,
    pub(crate) steps_per_frame: u32,
    pub(crate) particles: Vec<Particle>,
    /// Which body each particle belongs to. The water is body 0.
    pub(crate) bodies: Vec<u8>,
}

impl Scene {
    /// On a grid of `size` nodes along each edge.
    pub(crate) fn new(size: u32) -> Self {
        let metre = (size - 1 - 2 * WALL) as f32;
        let place = |x, y, z| vec3a(x, y, z) * metre + WALL as f32;
        let sound = SPEED_OF_SOUND * metre;
        let water = Material {
            density: 1.0,
            shear: 0.0,
            bulk: sound * sound,
        };
        let shear = 0.4 * (SPEED_OF_SHEAR_WAVES * metre).powi(2);
        let jelly = Material {
            density: 0.4,
            shear,
            bulk: 4.0 * shear,
        };

        let mut particles = block(place(0.0, 0.0, 0.0), place(0.3, 0.55, 1.0), water);
        let mut bodies = vec![0; particles.len()];
        let corners = [
            place(0.68, 0.05, 0.15),
            place(0.5, 0.4, 0.6),
            place(0.42, 0.7, 0.25),
        ];
        for (body, corner) in (1..).zip(corners) {
            particles.extend(block(corner, corner + 0.2 * metre, jelly));
            bodies.resize(particles.len(), body);
        }

        let steps_per_frame = (sound / COURANT / FRAMES_PER_SECOND as f32).ceil() as u32;
        let dt = 1.0 / (FRAMES_PER_SECOND * steps_per_frame) as f32;
        let world = World {
            size,
            dt,
            gravity: GRAVITY * metre,
        };
        Self {
            world,
            steps_per_frame,
            particles,
            bodies,
        }
    }
}

/// Material at rest between two corners, with eight particles to a cell.
pub(crate) fn block(low: Vec3A, high: Vec3A, material: Material) -> Vec<Particle> {
    let mut rng = fastrand::Rng::with_seed(1);
    let count = (2.0 * (high - low)).round().as_uvec3();
    let particle = |n: u32| {
        let site = uvec3(n % count.x, n / count.x % count.y, n / count.x / count.y);
        // A perfect lattice would flow in sheets.
        let jitter = 0.3 + 0.4 * vec3a(rng.f32(), rng.f32(), rng.f32());
        Particle {
            position: low + 0.5 * (site.as_vec3a() + jitter),
            velocity: Vec3A::ZERO,
            velocity_gradient: Mat3A::ZERO,
            deformation: Mat3A::IDENTITY,
            material,
            next: END,
        }
    };
    (0..count.element_product()).map(particle).collect()
}
