//! Particle-to-grid, as in a material point method solver.
//!
//! Particles come sorted into blocks of cells. A workgroup takes a block, gathers its particles in a
//! tile, and adds the tile to the grid once. A second pass then uses the same nodes as plain data.

use omnatomic::aggregate::{self, Tile};
use omnatomic::order::Relaxed;
use omnatomic::scope::Workgroup;
use omnatomic::space::Shared;
use omnatomic::{Atomic, AtomicSum, View, field, op};
use omnatomic_kernel::kernel;

/// Cells along a block's edge.
pub const BLOCK: usize = 4;
/// A particle touches three nodes along each axis, so a block's reach two further.
const SPAN: usize = BLOCK + 2;

/// A material point, in units of cells.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Particle {
    /// Where it is. Its first node is at `floor(position - 0.5)`.
    pub position: [f32; 3],
    /// How fast it moves.
    pub velocity: [f32; 3],
    /// Its mass.
    pub mass: f32,
}

/// A grid node: plain data, with no atomic in its type.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Node {
    /// The mass gathered here.
    pub mass: f32,
    /// The momentum gathered here, which [`update_grid()`] turns into a velocity.
    pub momentum: [f32; 3],
}

/// Nodes along the edge of a grid that is `blocks` blocks wide.
pub const fn nodes_along(blocks: usize) -> usize {
    blocks * BLOCK + 2
}

/// The quadratic B-spline, at `distance` cells from a node.
pub fn weight(distance: f32) -> f32 {
    let d = distance.abs();
    if d < 0.5 {
        0.75 - d * d
    } else {
        0.5 * (1.5 - d) * (1.5 - d)
    }
}

/// The coordinates of element `index` of a cube.
pub const fn coordinates(index: usize, edge: usize) -> [usize; 3] {
    [index % edge, index / edge % edge, index / (edge * edge)]
}

/// The inverse of [`coordinates`].
pub const fn flat([x, y, z]: [usize; 3], edge: usize) -> usize {
    (z * edge + y) * edge + x
}

kernel! {
    /// Adds each particle to its 27 nodes. Block `b` holds the particles `starts[b]..starts[b + 1]`.
    pub fn splat_particles<64>(at: Invocation, blocks: u32, starts: &[u32], particles: &[Particle], grid: &[View<Node>])
    shared(cells: [AtomicSum<[f32; 4], Workgroup, Shared>; SPAN * SPAN * SPAN]) {
        let (thread, threads, blocks) = (at.local as usize, at.group_size as usize, blocks as usize);
        let mut block = at.group as usize;
        while block < blocks * blocks * blocks {
            let [bx, by, bz] = coordinates(block, blocks);
            let (x0, y0, z0) = (bx * BLOCK, by * BLOCK, bz * BLOCK);

            // SAFETY: the loop depends on the workgroup alone, so all of it gets here.
            let tile = unsafe { Tile::open(op::Add, cells, thread, threads) };
            let mut i = starts[block] as usize + thread;
            while i < starts[block + 1] as usize {
                let Particle { position: [px, py, pz], velocity: [vx, vy, vz], mass } = particles[i];
                for neighbour in 0..27 {
                    let [dx, dy, dz] = coordinates(neighbour, 3);
                    let (x, y, z) = ((px - 0.5) as usize + dx, (py - 0.5) as usize + dy, (pz - 0.5) as usize + dz);
                    let m = mass * weight(px - x as f32) * weight(py - y as f32) * weight(pz - z as f32);
                    tile.update(flat([x - x0, y - y0, z - z0], SPAN), [m, m * vx, m * vy, m * vz]);
                }
                i += threads;
            }

            // SAFETY: as above.
            for cell in unsafe { tile.close() } {
                if tile.changed(cell) {
                    let [x, y, z] = coordinates(cell, SPAN);
                    let [mass, mx, my, mz] = tile.total(cell);
                    let node = &grid[flat([x0 + x, y0 + y, z0 + z], nodes_along(blocks))];
                    field!(node, Node, mass).add(mass, Relaxed);
                    field!(node, Node, momentum).add([mx, my, mz], Relaxed);
                }
            }
            block += at.groups as usize;
        }
    }

    /// Turns each node's momentum into a velocity, and lowers `step[0]` to the longest time step in
    /// which no node moves more than `courant` cells along an axis.
    pub fn update_grid<64>(_at: Invocation, courant: f32, node: &mut Node, step: &[Atomic<f32>]) {
        if node.mass > 0.0 {
            let mut speed = f32::MIN_POSITIVE;
            for axis in 0..3 {
                node.momentum[axis] /= node.mass;
                speed = speed.max(node.momentum[axis].abs());
            }
            aggregate::min(step, 0, courant / speed);
        }
    }
}
