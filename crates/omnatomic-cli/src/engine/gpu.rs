//! A task on a GPU.

use super::task::{Bins, Task};
use crate::array::Array;
use anyhow::Result;
use omnatomic_launch::Device;
use omnatomic_scatter::gpu::{
    DeviceArray, DevicePlan, DeviceProblem, DeviceView, DeviceViewMut, GpuScatter, Tuning,
};
use omnatomic_scatter::{Error, Report};
use std::time::{Duration, Instant};

/// A task whose arrays are on the device. It keeps its scratch from run to run, as PyTorch's allocator does.
pub(crate) struct Resident<'a> {
    gpu: GpuScatter,
    task: Task<'a>,
    inputs: Inputs<'a>,
    plan: Option<DevicePlan>,
}

struct Inputs<'a> {
    /// The index, or the offsets.
    grouping: Copied<'a>,
    values: Copied<'a>,
    sources: Option<Copied<'a>>,
    weights: Option<Copied<'a>>,
}

struct Copied<'a> {
    original: &'a Array,
    bytes: DeviceArray<u8>,
}

impl<'a> Resident<'a> {
    pub(super) fn new(device: &Device, task: &Task<'a>) -> Result<Self> {
        let gpu = GpuScatter::new(device)?;
        let copy = |original: &'a Array| {
            gpu.upload(original.as_ref())
                .map(|bytes| Copied { original, bytes })
        };
        let (Bins::Index {
            index: grouping, ..
        }
        | Bins::Offsets(grouping)) = task.bins;
        let inputs = Inputs {
            grouping: copy(grouping)?,
            values: copy(task.values)?,
            sources: task.sources.map(copy).transpose()?,
            weights: task.weights.map(copy).transpose()?,
        };
        Ok(Self {
            gpu,
            task: *task,
            inputs,
            plan: None,
        })
    }

    pub(super) fn tune(&mut self, tuning: Tuning) {
        self.gpu.set_tuning(tuning);
    }

    pub(super) fn plan(&mut self) -> Result<()> {
        self.plan = Some(
            self.inputs
                .problem(&self.task)?
                .plan(&self.gpu, &self.task.options)?,
        );
        Ok(())
    }

    /// Runs the task once, and times it without the transfers.
    pub(super) fn run(&mut self, out: &mut Array) -> Result<(Report, Duration)> {
        let problem = match &self.plan {
            Some(plan) => {
                DeviceProblem::by_plan(plan, self.inputs.values.view()?).dim(self.task.dim)
            }
            None => self.inputs.problem(&self.task)?,
        };
        let mut bytes = self.gpu.upload(out.as_ref::<u8>())?;
        let output = (
            self.task.operation,
            DeviceViewMut::from_bytes(&mut bytes, out.dtype, &out.shape)?,
        );
        let start = Instant::now();
        let report = self.gpu.run(&problem, &mut [output], &self.task.options)?;
        let time = start.elapsed();
        bytes.copy_to(out.as_mut())?;
        Ok((report, time))
    }
}

impl Inputs<'_> {
    fn problem(&self, task: &Task) -> Result<DeviceProblem<'_>, Error> {
        let (grouping, values) = (self.grouping.view()?, self.values.view()?);
        let mut problem = match task.bins {
            Bins::Index { count, .. } => DeviceProblem::by_index(grouping, count, values),
            Bins::Offsets(_) => DeviceProblem::by_offsets(grouping, values),
        };
        if let Some(sources) = &self.sources {
            problem = problem.sources(sources.view()?);
        }
        if let Some(weights) = &self.weights {
            problem = problem.weights(weights.view()?);
        }
        Ok(problem.dim(task.dim))
    }
}

impl Copied<'_> {
    fn view(&self) -> Result<DeviceView<'_>, Error> {
        DeviceView::from_bytes(&self.bytes, self.original.dtype, &self.original.shape)
    }
}
