//! The pinned host memory that has been allocated. Allocating it is slow and freeing it waits for the
//! whole device, so each block is used again until the device is closed.

use super::api::Object;
use std::collections::HashMap;

const SMALLEST: usize = 4096;

#[derive(Default)]
pub(super) struct Pinned {
    /// The size of every block, by its address.
    sizes: HashMap<Object, usize>,
    /// The blocks that nothing uses, by their size.
    spare: HashMap<usize, Vec<Object>>,
}

impl Pinned {
    /// The size of the block that holds this many bytes.
    pub(super) fn size_for(bytes: usize) -> usize {
        bytes.max(SMALLEST).next_power_of_two()
    }

    pub(super) fn add(&mut self, block: Object, size: usize) {
        self.sizes.insert(block, size);
    }

    pub(super) fn take_spare(&mut self, size: usize) -> Option<Object> {
        self.spare.get_mut(&size)?.pop()
    }

    /// The host and the device share one space of addresses, so no buffer has a block's.
    pub(super) fn holds(&self, address: Object) -> bool {
        self.sizes.contains_key(&address)
    }

    pub(super) fn give_back(&mut self, block: Object) {
        self.spare
            .entry(self.sizes[&block])
            .or_default()
            .push(block);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Object> {
        self.sizes.keys().copied()
    }
}
