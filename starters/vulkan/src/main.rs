//! Launches the kernel through wgpu, and checks the result.

use std::error::Error;
use wgpu::BufferUsages as Usage;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

/// What `build.rs` built.
const SPIRV: &[u8] = include_bytes!(env!("OMNATOMIC_IMAGE"));

const VALUES: usize = 1 << 14;
const BINS: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::util::make_spirv(SPIRV),
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: Some("histogram"),
        compilation_options: Default::default(),
        cache: None,
    });

    let upload = |contents: &[u8], usage| {
        device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    };
    let storage = Usage::STORAGE | Usage::COPY_SRC;
    let values = upload(bytemuck::cast_slice(&[0.5_f32; VALUES]), storage);
    let counts = upload(&[0; 4 * BINS], storage);
    let sums = upload(&[0; 4 * BINS], storage);
    let results = upload(&[0; 8 * BINS], Usage::MAP_READ | Usage::COPY_DST);
    let entries: Vec<_> = (0..)
        .zip([&values, &counts, &sums])
        .map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        })
        .collect();
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &entries,
    });

    let mut commands = device.create_command_encoder(&Default::default());
    let mut pass = commands.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.dispatch_workgroups(VALUES.div_ceil(64) as u32, 1, 1);
    drop(pass);
    commands.copy_buffer_to_buffer(&counts, 0, &results, 0, counts.size());
    commands.copy_buffer_to_buffer(&sums, 0, &results, counts.size(), sums.size());
    queue.submit([commands.finish()]);

    results.map_async(wgpu::MapMode::Read, .., |mapped| {
        mapped.expect("the results can be mapped")
    });
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let bytes = results.get_mapped_range(..)?;
    let counts: &[u32] = bytemuck::cast_slice(&bytes[..4 * BINS]);
    let sums: &[f32] = bytemuck::cast_slice(&bytes[4 * BINS..]);

    println!(
        "{}\ncounts {counts:?}\nsums {sums:?}",
        adapter.get_info().name
    );
    assert_eq!(counts, [(VALUES / BINS) as u32; BINS]);
    assert_eq!(sums, [0.5 * (VALUES / BINS) as f32; BINS]);
    Ok(())
}
