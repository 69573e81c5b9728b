//! Small scenes, checked against the laws of motion and against each other.

use crate::scene::block;
use crate::simulation::{AnyGrid, Simulation, Sums};
use glam::{Mat3A, Vec3A, vec3a};
use omnatomic_launch::{Checks, Device};
use omnatomic_mpm::*;
use omnatomic_ptx_interpreter::{Interpreter, Schedule};

const WATER: Material = Material {
    density: 1.0,
    shear: 0.0,
    bulk: 1.0,
};
const JELLY: Material = Material {
    density: 2.0,
    shear: 0.75,
    bulk: 0.5,
};
/// Sound crosses a cell in one unit of time, in both materials.
const SPACE: World = World {
    size: 16,
    dt: 0.25,
    gravity: 0.0,
};

/// On every core, with no checks to slow it down.
fn cpu() -> Device {
    Device::open("cpu").unwrap().with_checks(Checks::Off)
}

/// On one thread, in an order that follows from the seed.
fn shuffled_cpu(seed: u64) -> Device {
    Device::open("cpu")
        .unwrap()
        .with_checks(Checks::Seeded(seed))
}

fn interpreter(schedule: Schedule, seed: u64) -> Device {
    Interpreter {
        sm: 60,
        schedule,
        seed,
        ..Interpreter::default()
    }
    .device()
}

fn after(
    steps: u32,
    device: &Device,
    world: World,
    particles: &[Particle],
    sums: Sums,
) -> Vec<Particle> {
    let mut simulation = Simulation::new(device, world, particles, sums).unwrap();
    simulation.advance(steps).unwrap();
    simulation.particles().unwrap()
}

/// A cube of jelly and one of water that meet off centre at `point`.
fn collision(point: Vec3A, edge: f32) -> Vec<Particle> {
    let cube = |corner: Vec3A, material, velocity| {
        let at_rest = block(
            point + corner * edge,
            point + (corner + 1.0) * edge,
            material,
        );
        at_rest.into_iter().map(move |particle| Particle {
            velocity,
            ..particle
        })
    };
    let jelly = cube(vec3a(-1.0, -0.7, -0.5), JELLY, vec3a(0.1, 0.02, -0.01));
    let water = cube(vec3a(0.0, -0.3, -0.4), WATER, vec3a(-0.15, -0.01, 0.03));
    jelly.chain(water).collect()
}

/// Small enough for an interpreter, and with gravity and walls in play.
fn cramped_collision(device: &Device, sums: Sums) -> Vec<Particle> {
    let world = World {
        size: 8,
        gravity: 0.05,
        ..SPACE
    };
    after(4, device, world, &collision(Vec3A::splat(3.5), 1.5), sums)
}

fn mass(particles: &[Particle]) -> f64 {
    particles
        .iter()
        .map(|particle| f64::from(particle.material.density))
        .sum()
}

/// Weighted by mass, and summed in `f64`.
fn mean(particles: &[Particle], of: fn(&Particle) -> Vec3A) -> Vec3A {
    let sum = |axis: usize| {
        let term = |particle: &Particle| f64::from(particle.material.density * of(particle)[axis]);
        particles.iter().map(term).sum::<f64>()
    };
    Vec3A::from_array([0, 1, 2].map(|axis| (sum(axis) / mass(particles)) as f32))
}

/// For a unit of mass. A particle also spins, with the inertia of its stencil.
fn angular_momentum(particle: &Particle) -> Vec3A {
    let spin = particle.velocity_gradient - particle.velocity_gradient.transpose();
    particle.position.cross(particle.velocity)
        + 0.25 * vec3a(spin.y_axis.z, spin.z_axis.x, spin.x_axis.y)
}

/// All that a step changes.
fn state(particles: &[Particle]) -> Vec<f32> {
    let numbers = |particle: &Particle| {
        let vectors = [particle.position, particle.velocity].map(|vector| vector.to_array());
        let matrices =
            [particle.velocity_gradient, particle.deformation].map(|matrix| matrix.to_cols_array());
        [vectors.as_flattened(), matrices.as_flattened()].concat()
    };
    particles.iter().flat_map(numbers).collect()
}

fn bits(particles: &[Particle]) -> Vec<u32> {
    state(particles).into_iter().map(f32::to_bits).collect()
}

#[test]
fn a_collision_conserves_mass_and_momentum() {
    let start = collision(Vec3A::splat(7.5), 2.5);
    let mut simulation = Simulation::new(&cpu(), SPACE, &start, Sums::Float).unwrap();
    simulation.advance(40).unwrap();
    let end = simulation.particles().unwrap();

    let AnyGrid::Float(grid) = &simulation.grid else {
        unreachable!()
    };
    let on_grid = grid
        .nodes
        .to_vec()
        .unwrap()
        .iter()
        .map(|node| f64::from(node[3]))
        .sum::<f64>();
    assert!(
        (on_grid / mass(&start) - 1.0).abs() < 1e-6,
        "the grid has a mass of {on_grid}"
    );

    let change = |of: fn(&Particle) -> Vec3A| mean(&end, of).distance(mean(&start, of));
    let momentum = change(|particle| particle.velocity);
    let angular = change(angular_momentum);
    assert!(momentum < 1e-7, "the mean velocity changed by {momentum}");
    assert!(
        angular < 1e-6,
        "the mean angular momentum changed by {angular}"
    );
    let speeds = change(|particle| particle.velocity.abs());
    assert!(
        speeds > 0.03,
        "the cubes must collide, and slowed by only {speeds}"
    );
}

/// A layer that is let go under gravity sinks until sound has crossed it twice. Its centre of mass has
/// then dropped by 2 g h² / 3 c², where c² is (λ + 2 μ) / ρ. The grid blurs the floor over about
/// a cell, which adds some 6% at this height.
#[test]
fn a_layer_sinks_under_its_weight_as_theory_says() {
    let height = 7.0;
    let world = World {
        size: 12,
        gravity: 0.001,
        ..SPACE
    };
    let corner = Vec3A::splat(WALL as f32);
    for material in [WATER, JELLY] {
        let start = block(corner, corner + height, material);
        let steps = (2.0 * height / world.dt) as u32;
        let end = after(steps, &cpu(), world, &start, Sums::Float);
        let level = |particles| mean(particles, |particle| particle.position).y;
        let ratio = (level(&start) - level(&end)) / (2.0 * world.gravity * height * height / 3.0);
        assert!(
            (ratio - 1.0).abs() < 0.1,
            "{material:?} sank {ratio} times as far"
        );
    }
}

/// Turning is no strain, so a solid must not resist it.
#[test]
fn spinning_jelly_turns_as_a_whole() {
    let middle = Vec3A::splat(7.5);
    let rate = 0.05;
    let spin = Mat3A::from_cols(rate * Vec3A::Y, -rate * Vec3A::X, Vec3A::ZERO);
    let mut start = block(middle - 2.0, middle + 2.0, JELLY);
    for particle in &mut start {
        particle.velocity = spin * (particle.position - middle);
        particle.velocity_gradient = spin;
    }
    let steps = 120;
    let end = after(steps, &cpu(), SPACE, &start, Sums::Float);
    let turn = Mat3A::from_rotation_z(rate * SPACE.dt * steps as f32);
    for (before, after) in start.iter().zip(&end) {
        let error = after
            .position
            .distance(middle + turn * (before.position - middle));
        assert!(error < 0.1, "a particle is {error} cells out of place");
        assert!(after.deformation.abs_diff_eq(turn, 0.05), "{after:?}");
    }
}

#[test]
fn every_device_agrees_with_the_cpu() {
    let expected = state(&cramped_collision(&cpu(), Sums::Float));
    let mut devices = vec![shuffled_cpu(1), interpreter(Schedule::LockStep, 1)];
    if let Some(vulkan) = omnatomic_testing::vulkan() {
        devices.push(
            vulkan
                .clone()
                .without_feature("shaderBufferFloat32AtomicAdd"),
        );
        devices.push(vulkan);
    }
    for device in devices {
        for sums in [Sums::Float, Sums::Exact] {
            let found = state(&cramped_collision(&device, sums));
            for (found, expected) in found.iter().zip(&expected) {
                let name = &device.info().name;
                assert!(
                    (found - expected).abs() < 1e-5,
                    "{name}, {sums:?}: {found}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn exact_sums_give_the_same_bits_in_any_order_and_float_sums_do_not() {
    let random = |seed| interpreter(Schedule::Independent, seed);
    for devices in [
        vec![cpu(), cpu(), shuffled_cpu(1), shuffled_cpu(2)],
        vec![random(1), random(2)],
    ] {
        let repeats = |sums| {
            let runs = Vec::from_iter(
                devices
                    .iter()
                    .map(|device| bits(&cramped_collision(device, sums))),
            );
            runs.iter().all(|run| *run == runs[0])
        };
        let name = &devices[0].info().name;
        assert!(repeats(Sums::Exact), "exact sums differ on {name}");
        assert!(!repeats(Sums::Float), "the order never changed on {name}");
    }
    if let Some(vulkan) = omnatomic_testing::vulkan() {
        // The driver chooses the order there, so the particles change theirs.
        let mut particles = collision(Vec3A::splat(7.5), 2.5);
        let forwards = after(4, &vulkan, SPACE, &particles, Sums::Exact);
        particles.reverse();
        let mut backwards = after(4, &vulkan, SPACE, &particles, Sums::Exact);
        backwards.reverse();
        assert!(bits(&forwards) == bits(&backwards));
    }
}
