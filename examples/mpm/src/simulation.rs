//! The buffers on a device, and the launches of one time step.

use omnatomic_launch::{Buffer, Cells, Device, Loaded, Result, Stream};
use omnatomic_mpm::*;

/// How the grid adds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sums {
    Float,
    Exact,
}

pub(crate) struct Simulation {
    world: World,
    stream: Stream,
    link: Loaded<link_particles>,
    gather: Loaded<grid_to_particles>,
    particles: Buffer<Particle>,
    heads: Buffer<u32>,
    velocities: Buffer<glam::Vec3A>,
    pub(crate) grid: AnyGrid,
}

pub(crate) enum AnyGrid {
    Float(Grid<FloatNode>),
    Exact(Grid<ExactNode>),
}

/// The nodes, and the instances of the generic kernels for their type.
pub(crate) struct Grid<N: particles_to_grid::Instance + update_grid::Instance> {
    pub(crate) nodes: Cells<N>,
    spread: Loaded<particles_to_grid::Of<N>>,
    update: Loaded<update_grid::Of<N>>,
}

impl Simulation {
    pub(crate) fn new(
        device: &Device,
        world: World,
        particles: &[Particle],
        sums: Sums,
    ) -> Result<Self> {
        let nodes = (world.size as usize).pow(3);
        Ok(Self {
            world,
            stream: device.stream(),
            link: device.load(IMAGES)?,
            gather: device.load(IMAGES)?,
            particles: device.upload(particles)?,
            heads: device.zeroed(nodes)?,
            velocities: device.zeroed(nodes)?,
            grid: match sums {
                Sums::Float => AnyGrid::Float(Grid {
                    nodes: device.zeroed_cells(nodes)?,
                    spread: device.load(IMAGES)?,
                    update: device.load(IMAGES)?,
                }),
                Sums::Exact => AnyGrid::Exact(Grid {
                    nodes: device.zeroed_cells(nodes)?,
                    spread: device.load(IMAGES)?,
                    update: device.load(IMAGES)?,
                }),
            },
        })
    }

    /// Enqueues that many time steps, and waits only at the end.
    pub(crate) fn advance(&mut self, steps: u32) -> Result<()> {
        for _ in 0..steps {
            self.step()?;
        }
        self.stream.wait()
    }

    fn step(&mut self) -> Result<()> {
        let Self {
            stream,
            particles,
            heads,
            velocities,
            ..
        } = self;
        let world = self.world;

        stream.fill(heads.bind(), END)?;
        stream.run(
            &self.link,
            particles.len(),
            (world, &mut *particles, &mut *heads),
        )?;
        match &self.grid {
            AnyGrid::Float(Grid {
                nodes,
                spread,
                update,
            }) => {
                stream.fill(nodes.bind(), 0)?;
                stream.run(spread, nodes.len(), (world, &*heads, &*particles, nodes))?;
                stream.run(update, nodes.len(), (world, nodes, &mut *velocities))?;
            }
            AnyGrid::Exact(Grid {
                nodes,
                spread,
                update,
            }) => {
                stream.fill(nodes.bind(), 0)?;
                stream.run(spread, nodes.len(), (world, &*heads, &*particles, nodes))?;
                stream.run(update, nodes.len(), (world, nodes, &mut *velocities))?;
            }
        }
        stream.run(
            &self.gather,
            particles.len(),
            (world, &*velocities, particles),
        )
    }

    pub(crate) fn particles(&self) -> Result<Vec<Particle>> {
        self.particles.to_vec()
    }
}
