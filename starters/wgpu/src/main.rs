//! An ordinary wgpu program. Its own shader moves some particles, and in the same pass an omnatomic kernel
//! tallies them, from the same buffer.

use std::error::Error;
use wgpu::BufferUsages as Usage;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

/// What `build.rs` built.
const KERNELS: &[u8] = include_bytes!(env!("OMNATOMIC_IMAGE"));

const PARTICLES: u32 = 10_000;
const SIDE: u32 = 4;
const SQUARES: usize = (SIDE * SIDE) as usize;

fn main() -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    // A kernel takes its parameters as immediates.
    let wanted = wgpu::DeviceDescriptor {
        required_features: wgpu::Features::IMMEDIATES,
        required_limits: wgpu::Limits {
            max_immediate_size: 128,
            ..Default::default()
        },
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;

    let buffer = |contents: &[u8], usage| {
        device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    };
    let start = Vec::from_iter((0..PARTICLES).map(particle));
    let zeros = [0; SQUARES * size_of::<particles::Square>()];
    let particles = buffer(bytemuck::cast_slice(&start), Usage::STORAGE);
    let grid = buffer(&zeros, Usage::STORAGE | Usage::COPY_SRC);
    let results = buffer(&zeros, Usage::MAP_READ | Usage::COPY_DST);

    let own = device.create_shader_module(wgpu::include_wgsl!("move.wgsl"));
    let kernels = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::util::make_spirv(KERNELS),
    });
    let advance = Step::new(&device, &own, "advance", &[&particles]);
    let tally = Step::new(&device, &kernels, "tally", &[&particles, &grid]);

    let mut commands = device.create_command_encoder(&Default::default());
    let mut pass = commands.begin_compute_pass(&Default::default());
    advance.select(&mut pass);
    pass.dispatch_workgroups(PARTICLES.div_ceil(64), 1, 1);
    tally.select(&mut pass);
    pass.set_immediates(0, bytemuck::bytes_of(&SIDE));
    pass.dispatch_workgroups(PARTICLES.div_ceil(64), 1, 1);
    drop(pass);
    commands.copy_buffer_to_buffer(&grid, 0, &results, 0, None);
    queue.submit([commands.finish()]);

    results.map_async(wgpu::MapMode::Read, .., |mapped| {
        mapped.expect("the results can be mapped")
    });
    device.poll(wgpu::PollType::wait_indefinitely())?;
    check(&start, bytemuck::cast_slice(&results.get_mapped_range(..)?));
    println!("{} agrees with a serial loop", adapter.get_info().name);
    Ok(())
}

/// A pipeline and its buffers, which are the bindings of group 0 in their order.
struct Step {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

impl Step {
    fn new(
        device: &wgpu::Device,
        module: &wgpu::ShaderModule,
        name: &str,
        buffers: &[&wgpu::Buffer],
    ) -> Self {
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: None,
            module,
            entry_point: Some(name),
            compilation_options: Default::default(),
            cache: None,
        });
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(name),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &Vec::from_iter((0..).zip(buffers.iter().copied()).map(entry)),
        });
        Self { pipeline, bindings }
    }

    fn select(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
    }
}

/// A position and a velocity, in 1024ths, so that every device moves it to the very same place.
fn particle(n: u32) -> [f32; 4] {
    [n * n % 1021, n * 7 % 1019, n % 89, n / 40].map(|steps| steps as f32 / 1024.0)
}

/// Prints each square, and compares it with a serial loop.
fn check(start: &[[f32; 4]], grid: &[[u32; 3]]) {
    let mut speeds = [const { Vec::new() }; SQUARES];
    for [x, y, vx, vy] in start {
        let [column, row] = [x + vx, y + vy].map(|it| (it.fract() * SIDE as f32) as u32);
        speeds[(row * SIDE + column) as usize].push(vx.hypot(*vy));
    }
    let is_near = |found: f32, expected: f32| (found - expected).abs() <= 1e-4 * expected;
    for (&[count, total, top], speeds) in grid.iter().zip(speeds) {
        let [total, top] = [total, top].map(f32::from_bits);
        let mean = total / count as f32;
        println!("{count:5} particles, with a mean speed of {mean:.3} and a top speed of {top:.3}");
        assert_eq!(count as usize, speeds.len(), "the count is wrong");
        assert!(is_near(total, speeds.iter().sum()), "the sum is wrong");
        let fastest = speeds.into_iter().fold(0.0, f32::max);
        assert!(is_near(top, fastest), "the maximum is wrong");
    }
}
