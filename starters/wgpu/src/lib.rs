//! The kernel. It adds floats and takes their maximum atomically, which standard WGSL cannot.

#![no_std]

use omnatomic::{Atomic, AtomicSum, order::Relaxed};
use omnatomic_kernel::math::Float;

/// As `move.wgsl` declares it. It lies in the unit square.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 2],
    pub velocity: [f32; 2],
}

omnatomic_kernel::cells! {
    /// What is known of the particles in one square of the grid.
    pub struct Square {
        pub count: Atomic<u32>,
        pub total_speed: AtomicSum<f32>,
        pub top_speed: Atomic<f32>,
    }
}

omnatomic_kernel::kernel! {
    /// Adds each particle to its square, in a grid with `side` squares along each edge.
    pub fn tally<64>(at: Invocation, side: u32, particles: &[Particle], grid: &[Square]) {
        let n = at.index() as usize;
        if n < particles.len() {
            let Particle { position, velocity } = particles[n];
            let column = (position[0] * side as f32) as u32;
            let row = (position[1] * side as f32) as u32;
            let speed = velocity[0].hypot(velocity[1]);

            let square = &grid[(row * side + column) as usize];
            square.count.add(1, Relaxed);
            square.total_speed.add(speed, Relaxed);
            square.top_speed.max(speed, Relaxed);
        }
    }
}
