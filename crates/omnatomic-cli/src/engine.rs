//! One timed scatter on any device, for `scatter`, `bench` and the demo.

use crate::array::{Array, Dtype, with_dtype, with_integer};
use anyhow::{Result, bail};
use omnatomic_launch::Device;
use omnatomic_scatter::gpu::{DeviceArray, GpuScatter};
use omnatomic_scatter::{Arg, Error, Index, Options, Reduction, Report, Scatter, Value};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Reduce(Reduction),
    Arg(Arg),
}

impl Operation {
    pub(crate) fn output_dtype(self, values: Dtype) -> Dtype {
        match self {
            Self::Reduce(_) => values,
            Self::Arg(_) => Dtype::I64,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(crate) operation: Operation,
    pub(crate) index: &'a Array,
    pub(crate) values: &'a Array,
    /// The width is taken from the values.
    pub(crate) options: Options,
}

pub(crate) enum Engine {
    Cpu,
    Gpu(Device),
}

impl Engine {
    pub(crate) fn open(name: &str) -> Result<Self> {
        match name {
            "cpu" => Ok(Self::Cpu),
            _ => Ok(Self::Gpu(Device::open(name)?)),
        }
    }

    /// Every device that can be opened, the CPU first.
    pub(crate) fn all() -> Vec<Self> {
        let found = omnatomic_launch::find().devices;
        found
            .iter()
            .filter_map(|device| Self::open(&device.id).ok())
            .collect()
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Cpu => "cpu".into(),
            Self::Gpu(device) => device.info().id.clone(),
        }
    }

    /// The runs to leave untimed: a driver compiles each kernel when it is first used.
    pub(crate) fn warm_ups(&self) -> u32 {
        matches!(self, Self::Gpu(_)).into()
    }

    /// Runs the task once. The time includes planning and scratch, but no transfers.
    pub(crate) fn run(&self, task: &Task, out: &mut Array) -> Result<(Report, Duration)> {
        let options = task.options.width(task.values.width());
        with_integer!(
            task.index.dtype,
            I => with_dtype!(task.values.dtype, T => {
                self.run_typed::<I, T>(task.operation, task.index.as_ref(), task.values.as_ref(), out, &options)
            }),
            bail!("the index holds {}, not integers", task.index.dtype)
        )
    }

    fn run_typed<I: Index, T: Value>(
        &self,
        operation: Operation,
        index: &[I],
        values: &[T],
        out: &mut Array,
        options: &Options,
    ) -> Result<(Report, Duration)> {
        match self {
            Self::Cpu => {
                let (start, mut scatter) = (Instant::now(), Scatter::new());
                let report = match operation {
                    Operation::Reduce(how) => {
                        scatter.reduce(how, index, values, out.as_mut(), options)
                    }
                    Operation::Arg(arg) => scatter.arg(arg, index, values, out.as_mut(), options),
                }?;
                Ok((report, start.elapsed()))
            }
            Self::Gpu(device) => {
                let mut gpu = GpuScatter::new(device)?;
                let (index, values) = (gpu.upload(index)?, gpu.upload(values)?);
                match operation {
                    Operation::Reduce(how) => on_device(&mut gpu, out.as_mut(), &|gpu, out| {
                        gpu.reduce(how, &index, &values, out, options)
                    }),
                    Operation::Arg(arg) => on_device(&mut gpu, out.as_mut(), &|gpu, out| {
                        gpu.arg(arg, &index, &values, out, options)
                    }),
                }
            }
        }
    }

    /// The report and the median milliseconds of a task that overwrites its output.
    pub(crate) fn measure(
        &self,
        task: &Task,
        out: &mut Array,
        repeat: usize,
    ) -> Result<(Report, f64)> {
        let (report, _) = self.run(task, out)?;
        let times = (0..repeat).map(|_| Ok(self.run(task, out)?.1));
        Ok((report, median_ms(times.collect::<Result<_>>()?)))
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

/// Whether an error says only that the device cannot do this reduction.
pub(crate) fn is_unsupported(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(Error::Device(omnatomic_launch::Error::Unsupported(_)))
    )
}

/// The median milliseconds of `repeat` calls, after one to warm up.
pub(crate) fn measure(repeat: usize, mut call: impl FnMut()) -> f64 {
    call();
    let time = |_| {
        let start = Instant::now();
        call();
        start.elapsed()
    };
    median_ms((0..repeat).map(time).collect())
}

pub(crate) fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]).as_secs_f64() * 500.0
}

/// Runs `body` in a rayon pool of `threads`, or of one a core.
pub(crate) fn in_pool<R: Send>(
    threads: Option<u16>,
    body: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from));
    builder.build()?.install(body)
}
