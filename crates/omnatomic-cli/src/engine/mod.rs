//! Timed scatters on any device, for `scatter`, `bench` and the demo.

mod gpu;
mod task;

pub(crate) use task::{Bins, Task};

use crate::array::Array;
use anyhow::{Result, anyhow};
use gpu::Resident;
use omnatomic_launch::Device;
use omnatomic_scatter::gpu::Tuning;
use omnatomic_scatter::{Error, Plan, Problem, Report, Scatter};
use std::time::{Duration, Instant};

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

    /// Puts the task's arrays where they are needed.
    pub(crate) fn prepare<'a>(&self, task: &Task<'a>) -> Result<Prepared<'a>> {
        Ok(match self {
            Self::Cpu => Prepared::Cpu(Box::new(*task), None),
            Self::Gpu(device) => Prepared::Gpu(Box::new(Resident::new(device, task)?)),
        })
    }

    /// The report and the median milliseconds of a task that overwrites its output.
    pub(crate) fn measure(
        &self,
        task: &Task,
        out: &mut Array,
        repeat: usize,
    ) -> Result<(Report, f64)> {
        let mut prepared = self.prepare(task)?;
        if task.planned {
            prepared.plan()?;
        }
        let (report, _) = prepared.run(out)?;
        let times = (0..repeat).map(|_| Ok(prepared.run(out)?.1));
        Ok((report, median_ms(times.collect::<Result<_>>()?)))
    }
}

/// A task that is ready to run.
pub(crate) enum Prepared<'a> {
    Cpu(Box<Task<'a>>, Option<Plan>),
    Gpu(Box<Resident<'a>>),
}

impl Prepared<'_> {
    /// Sets a GPU's crossovers. The CPU has none.
    pub(crate) fn tune(&mut self, tuning: Tuning) {
        if let Self::Gpu(gpu) = self {
            gpu.tune(tuning);
        }
    }

    /// Makes a plan for the runs that follow, and times that.
    pub(crate) fn plan(&mut self) -> Result<Duration> {
        let start = Instant::now();
        match self {
            Self::Cpu(task, plan) => *plan = Some(task.problem().plan(&task.options)?),
            Self::Gpu(gpu) => gpu.plan()?,
        }
        Ok(start.elapsed())
    }

    /// Runs the task once. The time has no transfers, and on the CPU includes fresh scratch.
    pub(crate) fn run(&mut self, out: &mut Array) -> Result<(Report, Duration)> {
        let (problem, task) = match self {
            Self::Cpu(task, None) => (task.problem(), &*task),
            Self::Cpu(task, Some(plan)) => (
                Problem::by_plan(plan, task.values.view()).dim(task.dim),
                &*task,
            ),
            Self::Gpu(gpu) => return gpu.run(out),
        };
        let outputs = &mut [(task.operation, out.view_mut())];
        let (start, mut scatter) = (Instant::now(), Scatter::new());
        let report = scatter.run(&problem, outputs, &task.options)?;
        Ok((report, start.elapsed()))
    }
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
    let refused = |_| {
        anyhow!(
            "the system will not start so many threads: ask for fewer, with --threads or RAYON_NUM_THREADS"
        )
    };
    builder.build().map_err(refused)?.install(body)
}
