//! A stand-in for NVIDIA's driver library, over the PTX interpreter, and for AMD's HIP runtime, over the
//! wave emulator. A program that finds it as `libcuda.so.1` or `libamdhip64.so` sees a device, so the real
//! launcher runs with no card.
//!
//! It is written from the vendors' documentation, and refuses what that forbids: a call with no
//! current context, a dead handle, a copy outside an allocation, code that does not suit the driver or the
//! chip, and on HIP an event whose stream has been destroyed or is being captured.
//! A kernel's fault shows at the next wait, and in every call after that. Callers may ignore
//! an error code, so each misuse is also printed on standard error, after [`MISUSE`].
//!
//! Work runs only when the host waits for it, so what is read or freed early is always wrong. A test
//! puts its body in [`test()`], can [`count`] waits, allocations and copies, and can have a [`Lender`]
//! lend it a stream and memory, or capture a graph.
//!
//! | Variable | Sets | Default |
//! |---|---|---|
//! | `STAND_IN_SM` | the compute capability; below 70, warps run in lock step | 90 |
//! | `STAND_IN_CUDA` | the driver's version: 12040 is 12.4 | 13020 |
//! | `STAND_IN_GFX` | the chip of each HIP device, with commas between | gfx942 |
//! | `STAND_IN_HIP` | the runtime's version: 60300000 is 6.3 | 60400000 |
//! | `STAND_IN_IR` | the folder that has `CHIP.ll`, the IR from which the code object was made | `.` |
//! | `STAND_IN_DEVICES` | 0 for a driver with no card | 1 |
//! | `STAND_IN_FREE` | the bytes that other programs have left of its 4 GiB | all |
//! | `STAND_IN_STEPS` | the instructions after which a PTX kernel counts as running for ever | 2³² |
//! | `STAND_IN_MISCOMPILE` | `OLD=NEW`: text to replace in all PTX and IR, for controls | |
//! | `STAND_IN_TRACE` | 1 to print each load, launch and release | 0 |
//!
//! `card`, `stream` and `chip` model the device and name no vendor's API; [`cuda`] and [`hip`] are the C
//! interfaces.

mod c;
mod card;
mod chip;
mod counts;
pub mod cuda;
mod handle;
#[cfg(target_os = "linux")]
mod harness;
pub mod hip;
#[cfg(target_os = "linux")]
mod lender;
mod pinned;
mod refusal;
mod settings;
mod stream;

pub use card::POLLS_IN_A_WAIT;
pub use counts::Counts;
#[cfg(target_os = "linux")]
pub use {
    harness::{count, folder, hip_folder, test, test_hip, test_with_libraries},
    lender::Lender,
};

/// Starts each line that reports a call that the caller should never have made.
pub const MISUSE: &str = "stand-in: misuse";
