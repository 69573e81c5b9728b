//! The interpreter behind the interface that real devices have.

use std::time::{Duration, Instant};

use fastrand::Rng;
use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Entry, Error, Image, Result};

use crate::memory::Global;
use crate::program::Kernel;
use crate::run::{GARBAGE, Grid};
use crate::{Interpreter, decode, syntax};

/// Each handle is an index.
pub(crate) struct Machine {
    settings: Interpreter,
    random: Rng,
    global: Global,
    modules: Vec<syntax::File<'static>>,
    kernels: Vec<Kernel>,
}

impl Machine {
    pub(crate) fn new(settings: Interpreter) -> Self {
        Self {
            settings,
            random: Rng::with_seed(settings.seed),
            global: Global::default(),
            modules: Vec::new(),
            kernels: Vec::new(),
        }
    }

    fn buffer(&mut self, buffer: Handle) -> &mut Vec<u8> {
        &mut self.global.buffers[buffer as usize]
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> Handle {
    items.push(item);
    items.len() as Handle - 1
}

impl Driver for Machine {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        Ok(push(&mut self.global.buffers, vec![GARBAGE as u8; bytes]))
    }

    fn free(&mut self, buffer: Handle) {
        *self.buffer(buffer) = Vec::new();
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        self.buffer(buffer).as_chunks_mut().0[..words].fill(word.to_le_bytes());
        Ok(())
    }

    fn write(&mut self, buffer: Handle, offset: usize, data: &[u8]) -> Result<()> {
        self.buffer(buffer)[offset..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, buffer: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(&self.buffer(buffer)[offset..][..data.len()]);
        Ok(())
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        let Image::Ptx(text) = image else {
            return Err(Error::Unsupported("the interpreter runs only PTX".into()));
        };
        Ok(push(&mut self.modules, syntax::parse(text)?))
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        let file = &self.modules[module as usize];
        let function = file
            .functions
            .iter()
            .find(|function| function.is_entry && function.name == entry.name);
        let function = function
            .ok_or_else(|| Error::Invalid(format!("the module has no entry {}", entry.name)))?;
        Ok(push(&mut self.kernels, decode::kernel(file, function)?))
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let buffers = launch
            .buffers
            .iter()
            .flat_map(|&(buffer, bytes)| [Global::address(buffer), bytes as u64]);
        let mut arguments = vec![launch.params.to_vec()];
        arguments.extend(buffers.map(|word| word.to_le_bytes().to_vec()));
        let grid = Grid {
            kernel: &self.kernels[launch.kernel as usize],
            blocks: launch.groups,
            threads: launch.entry.workgroup_size,
            arguments: &arguments,
            settings: self.settings,
            started: Instant::now(),
            timeout: launch.timeout,
        };
        grid.run(&mut self.global, &mut self.random)?;
        Ok(grid.started.elapsed())
    }
}
