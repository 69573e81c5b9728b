//! One timed scatter of arrays in memory, for `scatter`, `bench` and the demo.

use crate::array::Array;
use anyhow::Result;
use omnatomic_benches::timing::{Method, timed};
use omnatomic_scatter::gpu::Tuning;
use omnatomic_scatter::{
    Device, DeviceArray, Error, Operation, Options, Problem, Report, Scatter, View, ViewMut,
};

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(crate) operation: Operation,
    /// The bin of each item, or where each bin's items start.
    pub(crate) grouping: &'a Array,
    pub(crate) by_offsets: bool,
    pub(crate) bins: usize,
    pub(crate) values: &'a Array,
    pub(crate) sources: Option<&'a Array>,
    pub(crate) weights: Option<&'a Array>,
    /// What the output holds before each run.
    pub(crate) initial: Option<&'a Array>,
    pub(crate) dim: usize,
    /// Whether to make a plan first, and time that apart.
    pub(crate) planned: bool,
    pub(crate) options: Options,
    pub(crate) tuning: Tuning,
}

/// The last run's report, and the median times.
pub(crate) struct Measured {
    pub(crate) report: Report,
    pub(crate) ms: f64,
    pub(crate) plan_ms: Option<f64>,
}

impl<'a> Task<'a> {
    /// Rows of `values` into `bins` bins, and no more.
    pub(crate) fn plain(
        operation: impl Into<Operation>,
        index: &'a Array,
        bins: usize,
        values: &'a Array,
    ) -> Self {
        Self {
            operation: operation.into(),
            grouping: index,
            by_offsets: false,
            bins,
            values,
            sources: None,
            weights: None,
            initial: None,
            dim: 0,
            planned: false,
            options: Options::new(),
            tuning: Tuning::default(),
        }
    }

    /// The shape of an operation's result.
    pub(crate) fn shape(&self, operation: Operation) -> Result<Vec<usize>, Error> {
        self.problem(&Copies::default())?.shape(operation)
    }

    /// Runs it as often as `method` says, and calls `progress` after each run.
    ///
    /// No time includes a transfer. On the CPU, each includes allocating fresh scratch memory. A GPU
    /// keeps its scratch from run to run, as PyTorch's allocator does.
    pub(crate) fn run(
        &self,
        device: &Device,
        out: &mut Array,
        method: Method,
        progress: impl Fn(),
    ) -> Result<Measured> {
        let mut scatter = Scatter::on(device)?;
        scatter.set_tuning(self.tuning);
        let inputs = [
            Some(self.grouping),
            Some(self.values),
            self.sources,
            self.weights,
        ];
        let copies = Copies::new(&scatter, inputs.into_iter().flatten())?;
        let mut problem = self.problem(&copies)?;

        let mut plan = None;
        let make_plan = || {
            let (made, ms) = timed(|| scatter.plan(&problem, &self.options));
            plan = Some(made?);
            Ok(ms)
        };
        let plan_ms = self.planned.then(|| method.median(make_plan)).transpose()?;
        if let Some(plan) = &plan {
            problem = Problem::by_plan(plan, copies.view(self.values)?).dim(self.dim);
        }

        let mut last = None;
        let ms = method.median(|| {
            if device.is_cpu() {
                scatter = Scatter::on(device)?;
            }
            let (report, ms) = self.run_once(&mut scatter, &problem, out)?;
            last = Some(report);
            progress();
            Ok(ms)
        })?;
        let report = last.expect("a method has a turn");
        Ok(Measured {
            report,
            ms,
            plan_ms,
        })
    }

    fn run_once(
        &self,
        scatter: &mut Scatter,
        problem: &Problem,
        out: &mut Array,
    ) -> Result<(Report, f64)> {
        if let Some(initial) = self.initial {
            out.as_mut::<u8>().copy_from_slice(initial.as_ref());
        }
        let mut copy = copy_for(scatter, out)?;
        let view = match &mut copy {
            Some(bytes) => ViewMut::from_bytes(bytes, out.dtype, &out.shape)?,
            None => out.view_mut(),
        };
        let (report, ms) =
            timed(|| scatter.run(problem, &mut [(self.operation, view)], &self.options));
        let report = report?;
        if let Some(bytes) = copy {
            bytes.copy_to(out.as_mut())?;
        }
        Ok((report, ms))
    }

    fn problem<'v>(&'v self, copies: &'v Copies) -> Result<Problem<'v>, Error> {
        let grouping = copies.view(self.grouping)?;
        let values = copies.view(self.values)?;
        let mut problem = match self.by_offsets {
            true => Problem::by_offsets(grouping, values),
            false => Problem::by_index(grouping, self.bins, values),
        };
        if let Some(sources) = self.sources {
            problem = problem.sources(copies.view(sources)?);
        }
        if let Some(weights) = self.weights {
            problem = problem.weights(copies.view(weights)?);
        }
        Ok(problem.dim(self.dim))
    }
}

/// An array's bytes on the device, unless that is the CPU, which uses them where they are.
/// `Scatter::run` would copy them itself, but inside the time.
fn copy_for(scatter: &Scatter, array: &Array) -> Result<Option<DeviceArray<u8>>, Error> {
    let is_elsewhere = !scatter.device().is_cpu();
    is_elsewhere
        .then(|| scatter.upload(array.as_ref()))
        .transpose()
}

/// The inputs that were copied to the device.
#[derive(Default)]
struct Copies<'a>(Vec<(&'a Array, DeviceArray<u8>)>);

impl<'a> Copies<'a> {
    fn new(scatter: &Scatter, arrays: impl Iterator<Item = &'a Array>) -> Result<Self, Error> {
        let mut copies = Vec::new();
        for array in arrays {
            copies.extend(copy_for(scatter, array)?.map(|bytes| (array, bytes)));
        }
        Ok(Self(copies))
    }

    /// A view of the array's copy if it has one, or else of itself.
    fn view<'v>(&'v self, array: &'v Array) -> Result<View<'v>, Error> {
        match self.0.iter().find(|copy| std::ptr::eq(copy.0, array)) {
            Some((_, bytes)) => View::from_bytes(bytes, array.dtype, &array.shape),
            None => Ok(array.view()),
        }
    }
}

/// Whether an error says only that the device cannot do this reduction.
pub(crate) fn is_unsupported(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(Error::Device(omnatomic_launch::Error::Unsupported(_)))
    )
}
