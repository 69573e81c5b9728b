//! The moving least squares material point method (MLS-MPM) of Hu et al., 2018.
//!
//! Particles carry the material, and meet on a grid that is rebuilt in every time step. Lengths are
//! in cells, so node `(x, y, z)` stands at that position, and y is up. A particle touches the node
//! that is nearest to it, and the 26 around that one.

#![no_std]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

use core::ops::{Add, Sub};
use glam::{Mat3A, UVec3, Vec3, Vec3A, Vec4, uvec3, vec3a};
use omnatomic::{Atomic, AtomicSum, ExactSum, order::Relaxed};
use omnatomic_kernel::kernel;
use omnatomic_kernel::math::Float;

kernel! {
    /// Puts each particle at the head of its nearest node's list.
    pub fn link_particles<128>(at: Invocation, world: World, particle: &mut Particle, heads: &[Atomic<u32>]) {
        let node = world.index(nearest_node(particle.position));
        particle.next = heads[node].swap(at.index(), Relaxed);
    }

    /// Spreads momentum and mass over the grid, with one invocation for each node's list.
    ///
    /// The particles of a list all touch the same 27 nodes. So their shares are summed here first,
    /// and a whole list takes no more atomics than one particle would.
    pub fn particles_to_grid<64>(at: Invocation, world: World, heads: &[u32], particles: &[Particle], grid: &[N])
    for<N> [particles_to_float_grid<FloatNode>, particles_to_exact_grid<ExactNode>] {
        if at.index() as usize >= heads.len() {
            return;
        }
        let mut next = heads[at.index() as usize];
        while next != END {
            let mut shares = [[[Vec4::ZERO; 3]; 3]; 3];
            loop {
                let particle = particles[next as usize];
                next = particle.next;

                // A node's share is linear in its offset from the particle.
                let stencil = Stencil::new(particle.position);
                let mass = particle.material.density;
                let slope = mass * particle.velocity_gradient - STENCIL_SCALE * world.dt * particle.stress();
                let at_centre = (mass * particle.velocity + slope * stencil.to_centre).extend(mass);
                for_27!(|x, y, z| {
                    let share = add_times_offset(at_centre, slope.z_axis.extend(0.0), z);
                    let share = add_times_offset(share, slope.y_axis.extend(0.0), y);
                    let share = add_times_offset(share, slope.x_axis.extend(0.0), x);
                    shares[z][y][x] += stencil.weight(x, y, z) * share;
                });

                // A list's order changes from run to run, and a float sum would show that.
                if next == END || N::IS_EXACT {
                    break;
                }
            }
            for_27!(|x, y, z| {
                grid[world.neighbour(at.index() as usize, x, y, z)].deposit(shares[z][y][x]);
            });
        }
    }

    /// Turns each node's momentum into a velocity, and applies gravity and the walls.
    pub fn update_grid<128>(at: Invocation, world: World, grid: &[N], velocity: &mut Vec3A)
    for<N> [update_float_grid<FloatNode>, update_exact_grid<ExactNode>] {
        let total = grid[at.index() as usize].total();
        *velocity = Vec3A::ZERO;
        if total.w > LEAST_MASS {
            let free = Vec3A::from_vec4(total) / total.w - world.dt * world.gravity * Vec3A::Y;
            let node = world.node(at.index());
            let far_wall = world.size - 1 - WALL;
            // Material may slide along a wall or leave it, but not enter it.
            let allowed = |node: u32, speed: f32| {
                let enters = (node <= WALL && speed < 0.0) || (node >= far_wall && speed > 0.0);
                if enters { 0.0 } else { speed }
            };
            *velocity = vec3a(allowed(node.x, free.x), allowed(node.y, free.y), allowed(node.z, free.z));
        }
    }

    /// Gives each particle the motion of the grid around it, and moves and deforms it.
    pub fn grid_to_particles<128>(_at: Invocation, world: World, velocities: &[Vec3A], particle: &mut Particle) {
        let stencil = Stencil::new(particle.position);
        let centre = world.index(nearest_node(particle.position));
        let mut velocity = Vec3A::ZERO;
        let mut moment = Mat3A::ZERO;
        for_27!(|x, y, z| {
            let share = stencil.weight(x, y, z) * velocities[world.neighbour(centre, x, y, z)];
            velocity += share;
            moment.x_axis = add_times_offset(moment.x_axis, share, x);
            moment.y_axis = add_times_offset(moment.y_axis, share, y);
            moment.z_axis = add_times_offset(moment.z_axis, share, z);
        });
        let gradient = STENCIL_SCALE * (moment + outer(velocity, stencil.to_centre));

        particle.velocity = velocity;
        particle.velocity_gradient = gradient;
        // Whatever happens, its 27 nodes stay on the grid.
        let moved = particle.position + world.dt * velocity;
        particle.position = moved.max(Vec3A::ONE).min(Vec3A::splat(world.size as f32 - 2.0));
        particle.deformation = (Mat3A::IDENTITY + world.dt * gradient) * particle.deformation;
        if particle.material.shear == 0.0 {
            // A fluid forgets its shape, and remembers only its volume.
            let volume = particle.deformation.determinant();
            particle.deformation = Mat3A::from_diagonal(Vec3::new(volume, 1.0, 1.0));
        }
    }
}

/// The end of a list.
pub const END: u32 = u32::MAX;
/// How many cells each wall stands inside the grid.
pub const WALL: u32 = 2;
/// The inverse of the weights' variance, which turns their moments into gradients.
const STENCIL_SCALE: f32 = 4.0;
/// A lighter node counts as empty, since a division by its mass could overflow.
const LEAST_MASS: f32 = 1e-20;

/// What all the kernels need to know.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct World {
    /// Nodes along each edge of the grid.
    pub size: u32,
    /// The time step.
    pub dt: f32,
    /// The acceleration downwards.
    pub gravity: f32,
}

impl World {
    fn index(self, node: UVec3) -> usize {
        ((node.z * self.size + node.y) * self.size + node.x) as usize
    }

    fn node(self, index: u32) -> UVec3 {
        let row = index / self.size;
        uvec3(index % self.size, row % self.size, row / self.size)
    }

    /// The index of one of the 27 nodes around `centre`, which is itself `(1, 1, 1)`.
    fn neighbour(self, centre: usize, x: usize, y: usize, z: usize) -> usize {
        let size = self.size as usize;
        centre - self.index(UVec3::ONE) + (z * size + y) * size + x
    }
}

/// A piece of material. All start with the same volume, so its density serves as its mass.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Particle {
    /// Where it is.
    pub position: Vec3A,
    /// How fast it moves.
    pub velocity: Vec3A,
    /// How the velocity varies around it: C in the paper.
    pub velocity_gradient: Mat3A,
    /// How it has been stretched and turned since the start: F in the paper.
    pub deformation: Mat3A,
    /// What it is made of.
    pub material: Material,
    /// The particle after it in its list.
    pub next: u32,
}

/// An elastic solid, or a fluid.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Material {
    /// Its mass for a unit of volume.
    pub density: f32,
    /// How it resists a change of shape: Lamé's μ. It is zero for a fluid.
    pub shear: f32,
    /// How it resists a change of volume: Lamé's λ.
    pub bulk: f32,
}

impl Particle {
    /// Kirchhoff's stress in a neo-Hookean material.
    #[inline(always)]
    fn stress(&self) -> Mat3A {
        let stretch = self.deformation * self.deformation.transpose() - Mat3A::IDENTITY;
        // A hard blow can turn a particle inside out, and then its volume has no logarithm.
        let volume = self.deformation.determinant().max(0.01);
        self.material.shear * stretch + self.material.bulk * volume.ln() * Mat3A::IDENTITY
    }
}

/// A node of the grid, which sums momentum in x, y and z, and mass in w.
pub trait Node {
    /// Whether the total has the same bits for any order of the shares.
    const IS_EXACT: bool;
    /// Adds a share, while other invocations do too.
    fn deposit(&self, share: Vec4);
    /// The sum of the shares.
    fn total(&self) -> Vec4;
}

/// The fast kind of node.
pub type FloatNode = AtomicSum<[f32; 4]>;
/// The kind that makes a run repeatable.
pub type ExactNode = [ExactSum<f32>; 4];

impl Node for FloatNode {
    const IS_EXACT: bool = false;

    #[inline(always)]
    fn deposit(&self, share: Vec4) {
        self.add([share.x, share.y, share.z, share.w], Relaxed);
    }

    fn total(&self) -> Vec4 {
        Vec4::from_array(self.load(Relaxed))
    }
}

impl Node for ExactNode {
    const IS_EXACT: bool = true;

    // It is long, and is called from 27 places.
    #[inline(never)]
    fn deposit(&self, share: Vec4) {
        let lanes = [share.x, share.y, share.z, share.w];
        for lane in 0..4 {
            self[lane].add(lanes[lane]);
        }
    }

    fn total(&self) -> Vec4 {
        let mut lanes = [0.0; 4];
        for lane in 0..4 {
            lanes[lane] = self[lane].value();
        }
        Vec4::from_array(lanes)
    }
}

/// How a particle is shared among its 27 nodes: by a quadratic B-spline along each axis.
struct Stencil {
    /// From the particle to its nearest node.
    to_centre: Vec3A,
    weights: [Vec3A; 3],
}

impl Stencil {
    #[inline(always)]
    fn new(position: Vec3A) -> Self {
        let to_centre = nearest_node(position).as_vec3a() - position;
        let below = 0.5 + to_centre;
        let above = 0.5 - to_centre;
        let weights = [
            0.5 * below * below,
            0.75 - to_centre * to_centre,
            0.5 * above * above,
        ];
        Self { to_centre, weights }
    }

    #[inline(always)]
    fn weight(&self, x: usize, y: usize, z: usize) -> f32 {
        self.weights[x].x * (self.weights[y].y * self.weights[z].z)
    }
}

#[inline(always)]
fn nearest_node(position: Vec3A) -> UVec3 {
    (position + 0.5).as_uvec3()
}

/// `sum + term * (i - 1)`, for the `i`th of three nodes along an axis. The compiler may not drop a
/// product with zero by itself, since `term` could be infinite.
#[inline(always)]
fn add_times_offset<V: Add<Output = V> + Sub<Output = V>>(sum: V, term: V, i: usize) -> V {
    match i {
        0 => sum - term,
        1 => sum,
        _ => sum + term,
    }
}

#[inline(always)]
fn outer(column: Vec3A, row: Vec3A) -> Mat3A {
    Mat3A::from_cols(column * row.x, column * row.y, column * row.z)
}

/// Three loops over `0..3`, written out. Every index is then a constant, so arrays stay in registers.
macro_rules! for_27 {
    (|$x:ident, $y:ident, $z:ident| $body:block) => {
        for_27!($z { for_27!($y { for_27!($x $body) }) })
    };
    ($i:ident $body:block) => {{
        { let $i = 0; $body }
        { let $i = 1; $body }
        { let $i = 2; $body }
    }};
}
use for_27;

omnatomic_kernel::on_host! {
    use omnatomic_kernel::{Image, Images};

    /// These kernels, compiled for GPUs by `cargo xtask kernels mpm`. A device takes the first that it can run.
    // SAFETY: CI checks that each is what this source builds.
    pub const IMAGES: &Images = unsafe { Images::new(&[
        Image::Ptx(include_str!("../images/mpm.sm_60.ptx")),
        Image::SpirV(include_bytes!("../images/mpm.float_add.spv")),
        Image::SpirV(include_bytes!("../images/mpm.spv")),
    ]) };
}
