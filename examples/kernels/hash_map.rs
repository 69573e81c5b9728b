//! A lock-free map from 64-bit keys to 64-bit values, by open addressing. The first value offered for
//! a key stays.
//!
//! A key and its value take one exchange each, so Vulkan runs it too. Whoever finds a key with no value
//! yet offers its own, so nobody waits.

use omnatomic::Atomic;
use omnatomic::order::Relaxed;
use omnatomic_kernel::{cells, kernel};

/// Stands for no key and for no value, and so can be neither. A table starts as zeros.
pub const NONE: u64 = 0;

cells! {
    /// A key and its value. Each is written once.
    pub struct Bucket {
        key: Atomic<u64>,
        value: Atomic<u64>,
    }
}

/// Writes `new` if the cell is free, and returns what it held.
fn offer(cell: &Atomic<u64>, new: u64) -> u64 {
    match cell.compare_exchange(NONE, new, Relaxed, Relaxed) {
        Ok(_) => NONE,
        Err(held) => held,
    }
}

impl Bucket {
    /// Fills it if it is free, and returns the key and the value that it held.
    fn fill(&self, key: u64, value: u64) -> (u64, u64) {
        let held = offer(&self.key, key);
        if held == NONE || held == key {
            (held, offer(&self.value, value))
        } else {
            (held, NONE)
        }
    }

    fn read(&self) -> (u64, u64) {
        (self.key.load(Relaxed), self.value.load(Relaxed))
    }
}

/// Goes through the buckets of a table whose size is a power of two, from the home of `key`.
fn probe(key: u64, step: usize, buckets: usize) -> usize {
    let home = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
    home.wrapping_add(step) & (buckets - 1)
}

kernel! {
    /// Offers each value for its key. `held` gets the value that the key had already, or [`NONE`].
    /// `refused[0]` counts the offers for which the table had no room.
    pub fn map_insert<64>(
        at: Invocation, keys: &[u64], values: &[u64], table: &[Bucket], held: &mut u64, refused: &[Atomic<u32>]
    ) {
        let (key, value) = (keys[at.index() as usize], values[at.index() as usize]);
        let mut step = 0;
        while step < table.len() {
            let (its_key, its_value) = table[probe(key, step, table.len())].fill(key, value);
            if its_key == NONE || its_key == key {
                *held = its_value;
                return;
            }
            step += 1;
        }
        *held = NONE;
        refused[0].add(1, Relaxed);
    }

    /// `found` gets the value of each key, or [`NONE`].
    pub fn map_find<64>(at: Invocation, keys: &[u64], table: &[Bucket], found: &mut u64) {
        let key = keys[at.index() as usize];
        *found = NONE;
        let mut step = 0;
        while step < table.len() {
            let (its_key, its_value) = table[probe(key, step, table.len())].read();
            if its_key == key {
                *found = its_value;
            }
            if its_key == key || its_key == NONE {
                return;
            }
            step += 1;
        }
    }
}
