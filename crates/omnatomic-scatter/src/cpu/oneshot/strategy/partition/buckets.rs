//! How a partition is cut up.

use crate::runtime::scratch::padded;

/// The most bytes of cells that are stored with an item.
pub(crate) const MOST_CARRIED: usize = 24;
pub(crate) const MOST_BUCKETS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Buckets {
    /// A bucket has `1 << shift` rows.
    pub(crate) shift: u32,
    pub(crate) count: usize,
    /// Whether an item is stored with its cells, not with its position.
    pub(crate) carry: bool,
    pub(crate) chunk_items: usize,
    /// The chunks that are sorted before any is applied. With one round, the table exists only a
    /// bucket at a time.
    pub(crate) round_chunks: usize,
}

impl Buckets {
    pub(crate) fn round_items(&self) -> usize {
        self.round_chunks * self.chunk_items
    }

    pub(crate) fn chunk_bytes(&self, row_bytes: usize) -> usize {
        let payload = if self.carry { row_bytes } else { 4 };
        padded((self.count + 1) * 4) + padded(self.chunk_items * (4 + payload.next_multiple_of(4)))
    }
}
