//! The GPU engine, on Vulkan and on the PTX interpreter.

mod accuracy;
mod cases;
mod differential;
#[cfg(target_os = "linux")]
mod enqueued;
mod errors;
mod exact;
mod planned;
mod planner;
mod properties;
mod range;
mod specialised;
#[cfg(target_os = "linux")]
mod streams;

use crate::Value;
use omnatomic_launch::{Checks, Target};
use omnatomic_ptx_interpreter::{Interpreter, Schedule};
use omnatomic_scatter::gpu::{Device, GpuScatter};
use omnatomic_scatter::{Error, Index, Options, Reduction, Report, Scatter, Strategy};
use std::sync::LazyLock;

const PLAIN: Options = Options::new();
const EXACT: Options = PLAIN.exact(true);

/// Opened once, so that each kernel is compiled once.
fn vulkan() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(omnatomic_testing::vulkan);
    DEVICE.clone()
}

/// For the cases that are too large for a device that checks them.
fn fast_cpu() -> Device {
    Device::open("cpu").unwrap().with_checks(Checks::Off)
}

/// Between them they run every image that this machine can.
pub(crate) fn devices() -> Vec<Device> {
    static INTERPRETED: LazyLock<[Device; 2]> = LazyLock::new(|| {
        let old = Interpreter {
            sm: 60,
            schedule: Schedule::LockStep,
            ..Interpreter::default()
        };
        [old.device(), Interpreter::default().device()]
    });
    INTERPRETED.iter().cloned().chain(vulkan()).collect()
}

/// What runs when vectors are asked for.
fn vector_or_not(device: &Device) -> Strategy {
    match device.info().target {
        Target::Ptx { sm: 90.., .. } => Strategy::Vector,
        _ => Strategy::Atomics,
    }
}

pub(crate) fn with_small_limits(device: &Device, buffer_bytes: u64) -> Device {
    let mut limits = device.info().limits;
    (limits.buffer_bytes, limits.groups) = (buffer_bytes, 1);
    device.clone().with_limits(limits)
}

fn try_reduce<I: Index, T: Value>(
    gpu: &mut GpuScatter,
    reduction: Reduction,
    index: &[I],
    values: &[T],
    initial: &[T],
    options: Options,
) -> Result<(Vec<T>, Report), Error> {
    let mut out = gpu.upload(initial)?;
    let report = gpu.reduce(
        reduction,
        &gpu.upload(index)?,
        &gpu.upload(values)?,
        &mut out,
        &options,
    )?;
    Ok((out.to_vec()?, report))
}

/// What the CPU engine makes of the same call.
fn on_cpu<I: Index, T: Value>(
    reduction: Reduction,
    index: &[I],
    values: &[T],
    initial: &[T],
    options: Options,
) -> Vec<T> {
    let mut out = initial.to_vec();
    Scatter::new()
        .reduce(reduction, index, values, &mut out, &options.strategy(None))
        .unwrap();
    out
}

/// Whole numbers that every float type holds, and whose sums in `f32` do not round.
fn whole_numbers<T: Value>(rng: &mut fastrand::Rng, len: usize) -> Vec<T> {
    Vec::from_iter((0..len).map(|_| T::from_double(rng.i8(..).into())))
}
