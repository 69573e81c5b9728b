//! Threads that sleep until an address is notified.
//!
//! Cells have no room for a queue, and the systems' futexes take only some widths. So sleepers queue
//! in a table that is indexed by a hash of the address, on `std`'s locks, which are futexes.

mod bucket;

use super::workgroup::yield_to_group;
use crate::backend::Wake;
use bucket::Bucket;

/// What [`bucket`] is built from. The tests build it again from loom's.
mod parts {
    pub(super) use std::sync::atomic::{AtomicUsize, fence};
    pub(super) use std::sync::{Condvar, Mutex};
}

/// A change that comes this soon, in about a microsecond, costs neither side a system call.
const SPINS: u32 = 32;
/// Then the thread that would make it may be waiting for this core.
const YIELDS: u32 = 8;

const BUCKETS: usize = 256;
static TABLE: [Bucket; BUCKETS] = [const {
    Bucket {
        present: parts::AtomicUsize::new(0),
        queue: parts::Mutex::new(std::vec::Vec::new()),
    }
}; BUCKETS];

#[inline]
fn bucket(address: usize) -> &'static Bucket {
    // Fibonacci hashing, since addresses often differ by a large power of two.
    let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &TABLE[(hash >> (u64::BITS - BUCKETS.ilog2())) as usize]
}

#[inline]
pub(super) fn wait_until(address: usize, mut done: impl FnMut() -> bool) {
    let mut turns = 0;
    while !done() {
        // An invocation of a kernel shares its thread with those that it may be waiting for.
        if yield_to_group() {
            continue;
        }
        if turns < SPINS {
            core::hint::spin_loop();
        } else if turns < SPINS + YIELDS {
            std::thread::yield_now();
        } else {
            return bucket(address).sleep_until(address, &mut done);
        }
        turns += 1;
    }
}

#[inline]
pub(super) fn notify(address: usize, wake: Wake) {
    bucket(address).notify(address, wake.0);
}
