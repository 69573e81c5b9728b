//! Memory by address and kernels by name: what a driver is built on.

use std::time::{Duration, Instant};

use fastrand::Rng;
use omnatomic_launch::{Error, Result};

use crate::memory::{GARBAGE, Global};
use crate::program::Kernel;
use crate::run::Grid;
use crate::{Interpreter, decode, syntax};

/// An interpreted device with no launcher around it. Modules and kernels are numbered from 0.
pub struct Machine {
    settings: Interpreter,
    random: Rng,
    global: Global,
    modules: Vec<syntax::File<'static>>,
    kernels: Vec<Kernel>,
}

impl Machine {
    /// A device with nothing allocated or loaded.
    pub fn new(settings: Interpreter) -> Self {
        Self {
            settings,
            random: Rng::with_seed(settings.seed),
            global: Global::default(),
            modules: Vec::new(),
            kernels: Vec::new(),
        }
    }

    /// Allocates garbage, at an address that is never used again.
    pub fn allocate(&mut self, bytes: usize) -> u64 {
        self.global.allocate(vec![GARBAGE as u8; bytes])
    }

    /// Frees the allocation that starts at `address`, if there is one, and returns its size.
    pub fn release(&mut self, address: u64) -> Option<usize> {
        self.global.release(address)
    }

    /// The bytes at an address, if they all lie in one allocation.
    pub fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.global.find(address, bytes)
    }

    /// Parses a module.
    pub fn parse(&mut self, ptx: &'static str) -> Result<usize> {
        self.modules.push(syntax::parse(ptx)?);
        Ok(self.modules.len() - 1)
    }

    /// Decodes an entry point. It is [`Error::Invalid`] if the module has none of that name.
    pub fn decode(&mut self, module: usize, name: &str) -> Result<usize> {
        let file = &self.modules[module];
        let function = file
            .functions
            .iter()
            .find(|function| function.is_entry && function.name == name)
            .ok_or_else(|| Error::Invalid(format!("the module has no entry {name}")))?;
        self.kernels.push(decode::kernel(file, function)?);
        Ok(self.kernels.len() - 1)
    }

    /// The bytes that each of a kernel's parameters takes.
    pub fn parameter_sizes(&self, kernel: usize) -> Vec<usize> {
        let parameters = self.kernels[kernel].parameters.iter();
        parameters.map(|bytes| bytes.len()).collect()
    }

    /// The bytes of shared memory that a kernel declares.
    pub fn shared_bytes(&self, kernel: usize) -> usize {
        self.kernels[kernel].shared.size()
    }

    /// Runs a kernel on the bytes of its arguments, and returns how long that took.
    pub fn run(
        &mut self,
        kernel: usize,
        blocks: [u32; 3],
        threads: u32,
        dynamic_shared_bytes: u32,
        arguments: &[Vec<u8>],
        timeout: Duration,
    ) -> Result<Duration> {
        let kernel = &mut self.kernels[kernel];
        if kernel.has_dynamic_shared {
            kernel.shared.resize_last(dynamic_shared_bytes as usize);
        }
        let grid = Grid {
            kernel,
            blocks,
            threads,
            arguments,
            settings: self.settings,
            started: Instant::now(),
            timeout,
        };
        grid.run(&mut self.global, &mut self.random)?;
        Ok(grid.started.elapsed())
    }
}
