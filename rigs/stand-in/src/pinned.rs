//! Pinned host memory. A block is kept after it is freed, so that a copy that comes too late is a
//! fault of the device and not of the test.

use crate::refusal::Refusal::BadValue;
use crate::refusal::{Result, require};

const GARBAGE: u8 = 0xcd;

struct Block {
    start: usize,
    bytes: usize,
    freed: bool,
}

#[derive(Default)]
pub(crate) struct Pinned(Vec<Block>);

impl Pinned {
    pub(crate) fn allocate(&mut self, bytes: usize) -> Result<*mut u8> {
        require(bytes > 0, BadValue("an allocation of no bytes"))?;
        let memory = vec![GARBAGE; bytes].leak().as_mut_ptr();
        self.0.push(Block {
            start: memory.expose_provenance(),
            bytes,
            freed: false,
        });
        Ok(memory)
    }

    pub(crate) fn free(&mut self, start: usize) -> Result {
        let block = (self.0.iter_mut()).find(|block| block.start == start && !block.freed);
        block
            .ok_or(BadValue("not the start of pinned memory"))?
            .freed = true;
        Ok(())
    }

    pub(crate) fn live(&self) -> usize {
        self.0.iter().filter(|block| !block.freed).count()
    }

    /// Whether the range starts in a block, and that block is freed or too short.
    pub(crate) fn is_misused(&self, start: usize, bytes: usize) -> bool {
        self.0.iter().any(|block| {
            let end = block.start + block.bytes;
            (block.start..end).contains(&start) && (block.freed || start + bytes > end)
        })
    }
}
