//! wgpu behind the launcher's interface, so that the conformance suite can judge the `wgpu` target.
//!
//! Each module is amended, as by a build for that target, and then goes through naga.

use std::collections::BTreeMap;
use std::time::Duration;

use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Device, Entry, Error, Image, Info, Result, Target};
use wgpu::naga::{self, front::spv};
use wgpu::{BufferUsages as Usage, Features};

/// Each of wgpu's features, and what it enables, by the names that Vulkan and the launcher use.
const FEATURES: [(Features, &[&str]); 5] = [
    (Features::SHADER_INT64, &["shaderInt64"]),
    (Features::SHADER_F64, &["shaderFloat64"]),
    (
        Features::SHADER_INT64_ATOMIC_ALL_OPS,
        &["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"],
    ),
    (
        Features::SHADER_FLOAT32_ATOMIC,
        &["shaderBufferFloat32Atomics", "shaderBufferFloat32AtomicAdd"],
    ),
    (
        Features::SUBGROUP,
        &["subgroupBasic", "subgroupBallot", "subgroupShuffle"],
    ),
];

/// The default adapter's device, with these features.
pub fn request(features: Features) -> (wgpu::Device, wgpu::Queue) {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let wanted = wgpu::DeviceDescriptor {
        required_features: features,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    pollster::block_on(adapter.request_device(&wanted)).unwrap()
}

/// A device that runs kernels through wgpu, with every feature that they can use.
pub fn open(amend: fn(&[u8]) -> Vec<u8>) -> Device {
    let wanted = (FEATURES.iter()).fold(Features::IMMEDIATES, |all, (one, _)| all | *one);
    let (device, queue) = request(wanted);
    let features = FEATURES.iter().flat_map(|(_, names)| *names).copied();
    let features = features.collect();
    let adapter = device.adapter_info();
    let mut info = Info::new("wgpu", adapter.name, Target::SpirV { features });
    info.limits.subgroup_size = adapter.subgroup_max_size;
    let driver = Wgpu {
        device,
        queue,
        amend,
        buffers: BTreeMap::new(),
        modules: Vec::new(),
        kernels: Vec::new(),
    };
    Device::from_driver(info, driver)
}

/// Submits the commands so far, and returns all of a buffer.
pub fn read(device: &wgpu::Device, queue: &wgpu::Queue, buffer: &wgpu::Buffer) -> Vec<u8> {
    let copy = create(device, buffer.size(), Usage::MAP_READ | Usage::COPY_DST);
    let mut commands = device.create_command_encoder(&Default::default());
    commands.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
    queue.submit([commands.finish()]);
    copy.map_async(wgpu::MapMode::Read, .., |mapped| mapped.unwrap());
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    copy.get_mapped_range(..).unwrap().to_vec()
}

fn create(device: &wgpu::Device, size: u64, usage: Usage) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    amend: fn(&[u8]) -> Vec<u8>,
    /// By a made-up address.
    buffers: BTreeMap<Handle, wgpu::Buffer>,
    modules: Vec<Module>,
    kernels: Vec<Kernel>,
}

struct Module {
    shader: wgpu::ShaderModule,
    code: naga::Module,
    uses: naga::valid::ModuleInfo,
}

struct Kernel {
    pipeline: wgpu::ComputePipeline,
    /// The layout that wgpu derives has only what the kernel uses.
    bindings: Vec<u32>,
    has_params: bool,
}

impl Wgpu {
    fn place(&self, address: Handle) -> (&wgpu::Buffer, usize) {
        let (start, buffer) = self.buffers.range(..=address).next_back().unwrap();
        (buffer, (address - start) as usize)
    }
}

impl Driver for Wgpu {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let address = self
            .buffers
            .keys()
            .last()
            .map_or(0, |last| last + (1 << 32));
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        (self.buffers).insert(address, create(&self.device, bytes as u64, usage));
        Ok(address)
    }

    fn free(&mut self, buffer: Handle) {
        self.buffers.remove(&buffer);
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        self.write(buffer, &word.to_le_bytes().repeat(words))
    }

    /// wgpu copies only whole words, so this writes the whole buffer.
    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()> {
        let (buffer, offset) = self.place(buffer);
        let mut all = read(&self.device, &self.queue, buffer);
        all[offset..][..data.len()].copy_from_slice(data);
        self.queue.write_buffer(buffer, 0, &all);
        Ok(())
    }

    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()> {
        let (buffer, offset) = self.place(buffer);
        data.copy_from_slice(&read(&self.device, &self.queue, buffer)[offset..][..data.len()]);
        Ok(())
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        let Image::SpirV(bytes) = image else {
            return Err(Error::Unsupported("wgpu takes only SPIR-V".into()));
        };
        let rejected = |why| Error::Driver(format!("naga rejects the module: {why}"));
        let bytes = (self.amend)(bytes);
        let code = spv::parse_u8_slice(&bytes, &Default::default());
        let code = code.map_err(|error| rejected(format!("{error:?}")))?;
        let mut validator =
            naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all());
        let uses = validator.validate(&code);
        let uses = uses.map_err(|error| rejected(format!("{error:?}")))?;
        let shader = (self.device).create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::util::make_spirv(&bytes),
        });
        self.modules.push(Module { shader, code, uses });
        Ok(self.modules.len() as Handle - 1)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        let Module { shader, code, uses } = &self.modules[module as usize];
        let is_named = |it: &naga::EntryPoint| it.name.rsplit("::").next() == Some(entry.name);
        let index = code.entry_points.iter().position(is_named).unwrap();
        let globals = code.global_variables.iter();
        let used = globals.filter(|&(global, _)| !uses.get_entry_point(index)[global].is_empty());
        let used = Vec::from_iter(used.map(|(_, global)| global));
        let pipeline = (self.device).create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry.name),
            layout: None,
            module: shader,
            entry_point: Some(&code.entry_points[index].name),
            compilation_options: Default::default(),
            cache: None,
        });
        self.kernels.push(Kernel {
            pipeline,
            bindings: used
                .iter()
                .filter_map(|it| Some(it.binding?.binding))
                .collect(),
            has_params: used
                .iter()
                .any(|it| it.space == naga::AddressSpace::Immediate),
        });
        Ok(self.kernels.len() as Handle - 1)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let kernel = &self.kernels[launch.kernel as usize];
        let entry = |&binding: &u32| {
            let (address, bytes) = launch.buffers[binding as usize];
            let (buffer, offset) = self.place(address);
            let part = wgpu::BufferBinding {
                buffer,
                offset: offset as u64,
                size: wgpu::BufferSize::new(bytes as u64),
            };
            let resource = wgpu::BindingResource::Buffer(part);
            wgpu::BindGroupEntry { binding, resource }
        };
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &kernel.pipeline.get_bind_group_layout(0),
            entries: &Vec::from_iter(kernel.bindings.iter().map(entry)),
        });
        let mut commands = self.device.create_command_encoder(&Default::default());
        let mut pass = commands.begin_compute_pass(&Default::default());
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        if kernel.has_params {
            pass.set_immediates(0, launch.params);
        }
        let [x, y, z] = launch.grid;
        pass.dispatch_workgroups(x, y, z);
        drop(pass);
        self.queue.submit([commands.finish()]);
        Ok(Duration::ZERO)
    }
}
