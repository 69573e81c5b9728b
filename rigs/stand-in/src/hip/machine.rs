//! An AMD chip over the wave emulator. The code object says which kernels there are and what they
//! take, and the IR from which it was made is what runs.

use std::fmt::Display;
use std::fs;
use std::time::Duration;

use omnatomic_wave_emulator::{self as emulator, only_kernel};

use super::metadata::{self, Metadata};
use crate::chip::Machine;
use crate::refusal::{Refusal, Result, require};
use crate::settings::{SETTINGS, miscompile, trace};

/// After this long, a workgroup counts as running for ever.
const PATIENCE: Duration = Duration::from_secs(20);

/// Before gfx10, a wave has 64 lanes.
pub(super) fn lanes(chip: &str) -> u32 {
    if chip.starts_with("gfx1") { 32 } else { 64 }
}

pub(super) struct Waves {
    chip: &'static str,
    emulator: emulator::Machine,
    modules: Vec<(Metadata, String)>,
    kernels: Vec<Kernel>,
}

struct Kernel {
    name: String,
    /// The emulator's number for its code.
    code: usize,
    sizes: Vec<usize>,
}

impl Waves {
    pub(super) fn new(chip: &'static str) -> Self {
        Self {
            chip,
            emulator: emulator::Machine::new(lanes(chip)),
            modules: Vec::new(),
            kernels: Vec::new(),
        }
    }
}

fn bad_code(why: impl Display) -> Refusal {
    // HIP has no log to put it in.
    eprintln!("stand-in: {why}");
    Refusal::BadCode(why.to_string())
}

impl Machine for Waves {
    fn allocate(&mut self, bytes: usize) -> u64 {
        self.emulator.allocate(bytes)
    }

    fn release(&mut self, address: u64) -> Option<usize> {
        self.emulator.release(address)
    }

    fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.emulator.memory(address, bytes)
    }

    fn load(&mut self, code: &[u8]) -> Result<usize> {
        let metadata = metadata::read(code).map_err(bad_code)?;
        require(metadata.chip == self.chip, Refusal::WrongChip)?;
        // LLVM's release notes say that version 6 needs ROCm 6.3.
        let newest = if SETTINGS.hip >= 60_300_000 { 6 } else { 5 };
        require(metadata.version <= newest, Refusal::CodeTooNew)?;
        let path = SETTINGS.ir.join(format!("{}.ll", self.chip));
        let ir = fs::read_to_string(&path);
        let ir = ir.map_err(|error| bad_code(format_args!("{}: {error}", path.display())))?;
        trace(format_args!("loaded {}", self.chip));
        self.modules.push((metadata, miscompile(&ir)));
        Ok(self.modules.len() - 1)
    }

    fn find(&mut self, module: usize, name: &str) -> Result<usize> {
        let (metadata, ir) = &self.modules[module];
        let sizes = metadata.kernels.get(name).ok_or(Refusal::NotFound)?.clone();
        // SAFETY: whoever loads a module trusts its code, as with a real runtime.
        let code = unsafe { self.emulator.compile(&only_kernel(ir, name)) }.map_err(bad_code)?;
        let name = name.into();
        self.kernels.push(Kernel { name, code, sizes });
        Ok(self.kernels.len() - 1)
    }

    fn parameter_sizes(&self, kernel: usize) -> Vec<usize> {
        self.kernels[kernel].sizes.clone()
    }

    fn run(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        threads: u32,
        // The emulator gives every workgroup all the memory that a chip has.
        _dynamic_shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> omnatomic_launch::Result<()> {
        let Kernel { name, code, .. } = &self.kernels[kernel];
        // SAFETY: whoever launches a kernel vouches for its arguments, as with a real runtime.
        unsafe { (self.emulator).run(*code, name, grid, threads, arguments, PATIENCE) }
    }
}
