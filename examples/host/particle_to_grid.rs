//! `cargo run --release --example particle_to_grid [DEVICE..]`

mod common;

use anyhow::{Result, ensure};
use omnatomic_examples::IMAGES;
use omnatomic_examples::particle_to_grid::*;
use omnatomic_launch::{Device, Grid};

const COURANT: f32 = 0.4;

fn first_node(particle: &Particle) -> [usize; 3] {
    particle.position.map(|x| (x - 0.5) as usize)
}

/// A spinning cloud, densest in the middle, and the index at which each block starts.
fn cloud(count: usize, blocks: usize) -> (Vec<Particle>, Vec<u32>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let edge = (blocks * BLOCK) as f32;
    let mut particles: Vec<_> = (0..count)
        .map(|_| {
            let [x, y, z] = [(); 3].map(|()| 0.49 * (rng.f32() + rng.f32() - 1.0));
            Particle {
                position: [x, y, z].map(|t| (t + 0.5) * edge + 0.5),
                velocity: [-y, x, 0.1],
                mass: 0.5 + rng.f32(),
            }
        })
        .collect();
    let block = |particle: &Particle| flat(first_node(particle).map(|node| node / BLOCK), blocks);
    particles.sort_by_key(block);
    let starts = (0..=blocks.pow(3))
        .map(|b| particles.partition_point(|p| block(p) < b) as u32)
        .collect();
    (particles, starts)
}

/// Mass and momentum at each node, by a serial loop in f64.
fn reference(particles: &[Particle], edge: usize) -> Vec<[f64; 4]> {
    let mut grid = vec![[0.0; 4]; edge.pow(3)];
    for particle in particles {
        for offset in (0..27).map(|neighbour| coordinates(neighbour, 3)) {
            let node = [0, 1, 2].map(|axis| first_node(particle)[axis] + offset[axis]);
            let share: f32 = (0..3)
                .map(|axis| weight(particle.position[axis] - node[axis] as f32))
                .product();
            let [vx, vy, vz] = particle.velocity;
            for (total, v) in grid[flat(node, edge)].iter_mut().zip([1.0, vx, vy, vz]) {
                *total += f64::from(share * particle.mass * v);
            }
        }
    }
    grid
}

fn run(device: &Device, count: usize, blocks: usize) -> Result<String> {
    let (particles, starts) = cloud(count, blocks);
    let edge = nodes_along(blocks);
    let splat = device.load::<splat_particles>(IMAGES)?;
    let update = device.load::<update_grid>(IMAGES)?;
    let starts = device.upload(&starts)?;
    let sorted = device.upload(&particles)?;
    let mut grid = device.zeroed::<Node>(edge.pow(3))?;
    let mut step = device.upload(&[f32::INFINITY])?;
    let each_block = Grid::groups(blocks.pow(3) as u32);
    let time = splat.run(each_block, (blocks as u32, &starts, &sorted, &mut grid))?
        + update.run(grid.len(), (COURANT, &mut grid, &mut step))?;

    let nodes = grid.to_vec()?;
    let step = step.to_vec()?[0];
    for (index, (node, expected)) in nodes.iter().zip(reference(&particles, edge)).enumerate() {
        let [vx, vy, vz] = node.momentum;
        let found = [1.0, vx, vy, vz].map(|v| f64::from(node.mass * v));
        let close = found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= 1e-4 * expected[0] + 1e-6);
        ensure!(close, "node {index} holds {found:?}, not {expected:?}");
    }
    let speed = nodes
        .iter()
        .flat_map(|node| node.momentum)
        .map(f32::abs)
        .fold(0.0, f32::max);
    ensure!(
        (step * speed / COURANT - 1.0).abs() < 1e-5,
        "a step of {step} for a speed of {speed}"
    );
    Ok(format!(
        "{count} particles onto {edge}³ nodes in {time:.1?}; the time step is {step:.4}"
    ))
}

fn main() -> Result<()> {
    common::on_devices(|device| run(device, 500_000, 12))
}

#[test]
fn the_grid_and_the_time_step_equal_a_serial_loop_s() {
    common::test_devices().for_each(|device| _ = run(&device, 1000, 3).unwrap());
}

#[test]
fn the_cpu_device_notices_a_missing_barrier() {
    // SAFETY: the kernels' only `unsafe` code is their barriers.
    unsafe { omnatomic_testing::barriers::assert_all_are_needed(2, |device| run(device, 200, 2)) };
}
