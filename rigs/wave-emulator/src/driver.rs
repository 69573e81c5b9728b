//! A machine with one module, behind the interface that real devices have.

use std::time::{Duration, Instant};

use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Entry, Error, Image, Result};

use crate::Machine;

pub(crate) struct Emulator {
    pub machine: Machine,
    pub module: usize,
}

impl Emulator {
    fn range(&mut self, buffer: Handle, bytes: usize) -> &mut [u8] {
        let range = self.machine.memory(buffer, bytes);
        range.expect("the launcher stays inside its buffers")
    }
}

impl Driver for Emulator {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        Ok(self.machine.allocate(bytes))
    }

    fn free(&mut self, buffer: Handle) {
        self.machine.release(buffer);
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        self.write(buffer, &word.to_ne_bytes().repeat(words))
    }

    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()> {
        self.range(buffer, data.len()).copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(self.range(buffer, data.len()));
        Ok(())
    }

    /// The image is only the launcher's list of names, and a launch finds its kernel by name.
    fn load(&mut self, _: Image) -> Result<Handle> {
        Ok(0)
    }

    fn kernel(&mut self, _: Handle, entry: &Entry) -> Result<Handle> {
        let found = self.machine.parameters(self.module, entry.name).map(|_| 0);
        found.ok_or_else(|| Error::Driver(format!("the IR has no {}", entry.name)))
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let entry = launch.entry;
        let grid = launch.grid;
        let started = Instant::now();
        let mut arguments = vec![launch.params.to_vec()];
        arguments[0].resize(launch.params.len().next_power_of_two(), 0);
        for &(buffer, bytes) in launch.buffers {
            arguments.extend([buffer, bytes as u64].map(|word| word.to_ne_bytes().to_vec()));
        }
        let axes = if entry.shape.is_some() { 3 } else { 1 };
        arguments.extend(
            grid[..axes]
                .iter()
                .map(|groups| groups.to_ne_bytes().to_vec()),
        );
        let name = entry.name;
        let size = entry.workgroup_size;
        // SAFETY: these are the arguments of a `kernel!`, and the caller vouches for the launch.
        unsafe { (self.machine).run(self.module, name, grid, size, &arguments, launch.timeout) }?;
        Ok(started.elapsed())
    }
}
