//! One timed scatter on any device, for `scatter`, `bench` and the demo.

use crate::array::{Array, Dtype, with_dtype, with_integer};
use anyhow::{Result, bail};
use omnatomic_scatter::{Arg, Index, Options, Reduction, Report, Scatter, Value};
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
}

impl Engine {
    pub(crate) fn open(name: &str) -> Result<Self> {
        match name {
            "cpu" => Ok(Self::Cpu),
            _ => bail!("there is no device {name}"),
        }
    }

    /// Every device that can be opened, the CPU first.
    pub(crate) fn all() -> Vec<Self> {
        vec![Self::Cpu]
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Cpu => "cpu".into(),
        }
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
