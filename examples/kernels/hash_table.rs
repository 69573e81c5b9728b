//! Inserts signed 64-bit keys into an open-addressing table, and numbers the distinct ones densely.

use omnatomic::order::Relaxed;
use omnatomic::{Atomic, aggregate};
use omnatomic_kernel::kernel;

/// Marks a free bucket, and so cannot be a key.
pub const EMPTY: i64 = i64::MIN;

/// The first bucket to try in a table of `1 << bits`.
pub const fn home(key: i64, bits: u32) -> usize {
    ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

kernel! {
    /// Inserts `keys` into `table`, which has `1 << bits` buckets and room for all. Each new key takes
    /// a slot from `count[0]`, which goes beside it in `slots`.
    pub fn insert_keys<64>(
        at: Invocation, bits: u32, keys: &[i64], table: &[Atomic<i64>], slots: &[Atomic<u32>], count: &[Atomic<u32>]
    ) {
        if at.index() as usize >= keys.len() {
            return;
        }
        let key = keys[at.index() as usize];
        let mut bucket = home(key, bits);
        loop {
            // The exchange is strong, so a failure means that the bucket really holds a key.
            match table[bucket].compare_exchange(EMPTY, key, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(held) if held == key => return,
                Err(_) => bucket = (bucket + 1) % table.len(),
            }
        }
        slots[bucket].store(aggregate::ticket(count, 0), Relaxed);
    }
}
