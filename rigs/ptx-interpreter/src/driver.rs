//! The interpreter behind the interface that real devices have. A buffer's handle is its address.

use std::time::Duration;

use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Entry, Error, Image, Result};

use crate::Machine;

impl Machine {
    fn range(&mut self, buffer: Handle, bytes: usize) -> &mut [u8] {
        self.memory(buffer, bytes)
            .expect("the launcher stays inside its buffers")
    }
}

impl Driver for Machine {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        Ok(self.allocate(bytes))
    }

    fn free(&mut self, buffer: Handle) {
        self.release(buffer);
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        let (words, _) = self.range(buffer, 4 * words).as_chunks_mut();
        words.fill(word.to_le_bytes());
        Ok(())
    }

    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()> {
        self.range(buffer, data.len()).copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(self.range(buffer, data.len()));
        Ok(())
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        let Image::Ptx(text) = image else {
            return Err(Error::Unsupported("the interpreter runs only PTX".into()));
        };
        Ok(self.parse(text)? as Handle)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        Ok(self.decode(module as usize, entry.name)? as Handle)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let buffers = launch
            .buffers
            .iter()
            .flat_map(|&(address, bytes)| [address, bytes as u64]);
        let mut arguments = vec![launch.params.to_vec()];
        arguments.extend(buffers.map(|word| word.to_le_bytes().to_vec()));
        self.run(
            launch.kernel as usize,
            launch.grid,
            launch.entry.workgroup_size,
            launch.dynamic_shared_bytes,
            &arguments,
            launch.timeout,
        )
    }
}
