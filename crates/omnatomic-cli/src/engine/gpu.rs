//! A task on a GPU.

use super::task::{Bins, Task};
use crate::array::{Array, with_dtype, with_integer};
use anyhow::{Result, bail};
use omnatomic_scatter::gpu::{DeviceArray, GpuScatter};
use omnatomic_scatter::{Error, Index, Operation, Report, Value};
use std::time::{Duration, Instant};

/// Runs the task once, and times it without the transfers.
pub(super) fn run(
    gpu: &mut GpuScatter,
    task: &Task,
    out: &mut Array,
) -> Result<(Report, Duration)> {
    let plain = task.dim == 0 && !task.planned && task.sources.is_none() && task.weights.is_none();
    let index = match task.bins {
        Bins::Index { index, .. } if plain && index.shape.len() == 1 => index,
        _ => bail!(
            "plans, offsets, sources, weights, --dim and an index of several dimensions run only on the CPU"
        ),
    };
    with_integer!(
        index.dtype,
        I => with_dtype!(
            task.values.dtype,
            T => typed::<I, T>(gpu, task, index.as_ref(), out),
            bail!("values of {} run only on the CPU", task.values.dtype)
        ),
        bail!("the index holds {}, not integers", index.dtype)
    )
}

fn typed<I: Index, T: Value>(
    gpu: &mut GpuScatter,
    task: &Task,
    index: &[I],
    out: &mut Array,
) -> Result<(Report, Duration)> {
    let options = &task.options.width(task.values.width());
    let (index, values) = (gpu.upload(index)?, gpu.upload(task.values.as_ref::<T>())?);
    match task.operation {
        Operation::Reduce(how) => on_device(gpu, out.as_mut(), &|gpu, out| {
            gpu.reduce(how, &index, &values, out, options)
        }),
        Operation::Arg(arg) => on_device(gpu, out.as_mut(), &|gpu, out| {
            gpu.arg(arg, &index, &values, out, options)
        }),
        _ => bail!("count and softmax run only on the CPU"),
    }
}

type GpuCall<'a, T> = &'a dyn Fn(&mut GpuScatter, &mut DeviceArray<T>) -> Result<Report, Error>;

/// Times `call` on a copy of `out` in the device's memory, and copies the result back.
fn on_device<T: Value>(
    gpu: &mut GpuScatter,
    out: &mut [T],
    call: GpuCall<T>,
) -> Result<(Report, Duration)> {
    let mut resident = gpu.upload(out)?;
    let start = Instant::now();
    let report = call(gpu, &mut resident)?;
    let time = start.elapsed();
    resident.copy_to(out)?;
    Ok((report, time))
}
