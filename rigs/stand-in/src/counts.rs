//! How often the driver was asked for the things that cost the host time.

use std::sync::{LazyLock, Mutex};

/// What a piece of code asked of the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counts {
    /// Times that the host blocked on a stream or spun on an event. Blocking until one copy to or
    /// from the host has ended is part of that copy, and is not counted again.
    pub waits: u64,
    /// Allocations of device or pinned memory.
    pub allocations: u64,
    /// Frees of device or pinned memory.
    pub frees: u64,
    /// Copies from the device to the host.
    pub copies_to_host: u64,
    /// Copies from the host to the device.
    pub copies_from_host: u64,
    /// Kernels that were enqueued or captured.
    pub launches: u64,
}

static COUNTS: LazyLock<Mutex<Counts>> = LazyLock::new(Mutex::default);

pub(crate) fn tally<R>(change: impl FnOnce(&mut Counts) -> R) -> R {
    change(&mut COUNTS.lock().expect("counting does not panic"))
}

/// Returns the counts, and starts them again from zero.
#[unsafe(no_mangle)]
extern "C" fn stand_in_take_counts() -> Counts {
    tally(std::mem::take)
}
