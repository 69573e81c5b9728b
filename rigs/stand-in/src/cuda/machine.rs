//! An NVIDIA chip over the PTX interpreter.

use std::time::Duration;

use omnatomic_launch::Error;
use omnatomic_ptx_interpreter::{self as interpreter, Interpreter, Schedule};

use super::jit;
use crate::chip::Machine;
use crate::refusal::{Refusal, Result, require};
use crate::settings::SETTINGS;

pub(super) const SHARED_BYTES: u32 = 48 << 10;

pub(super) struct Warps(interpreter::Machine);

impl Warps {
    pub(super) fn new() -> Self {
        Self(interpreter::Machine::new(Interpreter {
            sm: SETTINGS.sm,
            schedule: match SETTINGS.sm {
                ..70 => Schedule::LockStep,
                _ => Schedule::Independent,
            },
            step_budget: SETTINGS.steps,
            ..Interpreter::default()
        }))
    }
}

fn bad_code(error: Error) -> Refusal {
    Refusal::BadCode(error.to_string())
}

impl Machine for Warps {
    fn allocate(&mut self, bytes: usize) -> u64 {
        self.0.allocate(bytes)
    }

    fn release(&mut self, address: u64) -> Option<usize> {
        self.0.release(address)
    }

    fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.0.memory(address, bytes)
    }

    fn load(&mut self, code: &[u8]) -> Result<usize> {
        let ptx = jit::accept(&String::from_utf8_lossy(code))?;
        self.0.parse(ptx).map_err(bad_code)
    }

    fn find(&mut self, module: usize, name: &str) -> Result<usize> {
        let kernel = match self.0.decode(module, name) {
            Err(Error::Invalid(_)) => return Err(Refusal::NotFound),
            decoded => decoded.map_err(bad_code)?,
        };
        let fits = self.0.shared_bytes(kernel) <= SHARED_BYTES as usize;
        require(fits, Refusal::BadCode("too much shared data".into())).map(|()| kernel)
    }

    fn parameter_sizes(&self, kernel: usize) -> Vec<usize> {
        self.0.parameter_sizes(kernel)
    }

    fn run(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        threads: u32,
        dynamic_shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> omnatomic_launch::Result<()> {
        let ran = self.0.run(
            kernel,
            grid,
            threads,
            dynamic_shared_bytes,
            arguments,
            Duration::MAX,
        );
        ran.map(drop)
    }
}
