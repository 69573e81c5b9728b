//! The one call, and the device that it runs on.

use super::nulls::Present;
use super::on_cpu;
#[cfg(feature = "gpu")]
use super::on_gpu;
use super::plan::{AsPlan, DevicePlan, Held, PlanRef};
use super::problem::Problem;
use super::view::{View, ViewMut};
use crate::array::Formed;
use crate::cpu::Cpu;
#[cfg(feature = "gpu")]
use crate::gpu::{Tuning, array::DeviceArray, engine::Gpu};
use crate::problem::shapes::Planned;
use crate::problem::{Waiting, check_dot};
use crate::{Error, Operation, Options, Report};
#[cfg(feature = "gpu")]
use omnatomic_launch::Device;
use std::fmt;

/// Runs scatters on one device, and keeps its scratch memory from one call to the next.
///
/// A result means the same on every device. Arrays that are not on the device are copied there for the
/// call, and outputs are copied back. Nothing but memory is carried between calls, and dropping the
/// `Scatter` frees it.
///
/// ```
/// use omnatomic_scatter::{Initial, Options, Reduction, Scatter};
///
/// let mut scatter = Scatter::new(); // or `Scatter::on(&Device::open("cuda")?)?`
/// let mut out = [0.0; 3];
/// scatter.reduce(Reduction::Sum, &[2, 0, 2], &[1.0, 2.0, 4.0], &mut out, &Options::new())?;
/// assert_eq!(out, [2.0, 0.0, 5.0]);
///
/// let onto = Options::new().initial(Initial::Include);
/// scatter.reduce(Reduction::Max, &[0, 1], &[1.0, 7.0], &mut out, &onto)?;
/// assert_eq!(out, [2.0, 7.0, 5.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Default)]
pub struct Scatter {
    pub(super) cpu: Cpu,
    /// If there is one, it runs all but [`fold`](Self::fold).
    #[cfg(feature = "gpu")]
    pub(super) gpu: Option<Box<Gpu>>,
    /// The CPU as a device, which is opened only when it is asked for.
    #[cfg(feature = "gpu")]
    host: std::sync::OnceLock<Device>,
}

impl Scatter {
    /// Runs on the CPU, in the current rayon pool. This allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes any results of any [`Problem`], and waits for them. Each output has the operation's
    /// [shape](Problem::shape), and a [dtype that suits it](Operation::check_dtype).
    ///
    /// # Errors
    /// A bad index, source or offset, shapes or dtypes that disagree, options that cannot be met, a
    /// result that does not fit, or a feature that the device lacks. Every output is then as it was.
    pub fn run(
        &mut self,
        problem: &Problem,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        self.call(problem, outputs, options, Waiting::Allowed)
    }

    /// Like [`run`](Self::run), but on a GPU it returns at once. A bad index or an overflow then leaves
    /// the outputs as they were, and is the error of the next [`wait`](Self::wait). The CPU does the work,
    /// and reports any error, before it returns.
    ///
    /// # Errors
    /// Also, on a GPU, what would have to wait: an array that is elsewhere, or a problem that has no plan
    /// and that atomics cannot do.
    pub fn enqueue(
        &mut self,
        problem: &Problem,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<(), Error> {
        self.call(problem, outputs, options, Waiting::Forbidden)
            .map(drop)
    }

    /// Waits for all that was enqueued.
    ///
    /// # Errors
    /// [`Error::IndexOutOfRange`] or [`Error::Overflow`], if a call that was enqueued since the last wait
    /// met one. That call wrote nothing, and the others ran. Of several errors it describes any one.
    pub fn wait(&mut self) -> Result<(), Error> {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &mut self.gpu {
            return gpu.wait();
        }
        Ok(())
    }

    /// A plan of a problem's bins, sources and weights, for [`Problem::by_plan`] to run on these or other
    /// values. It reads only the values' shape, and of the options only the ignored index.
    ///
    /// # Errors
    /// As for [`Plan`](crate::Plan)'s constructors; or the index differs along another axis than `dim`.
    pub fn plan(&self, problem: &Problem, options: &Options) -> Result<DevicePlan, Error> {
        let mut problem = problem.clone();
        problem.0.values.validity = None;
        if problem.has_nulls() {
            let present = Present::of(&problem, options)?;
            let (problem, rewritten) = present.of_problem(&problem, options);
            let mut plan = on_cpu::plan(&problem, &rewritten)?;
            if let Present::Index(..) = present {
                plan = plan.having_ignored(options.ignored);
            }
            return self.plan(&Problem::by_plan(&plan, View::rows(plan.rows())), options);
        }
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &self.gpu {
            return on_gpu::plan(gpu, &problem, options).map(|plan| DevicePlan(Held::Gpu(plan)));
        }
        on_cpu::plan(&problem, options).map(|plan| DevicePlan(Held::Host(plan)))
    }

    /// For each item, the dot product of its bin's row of `by_bin` and its own row of `by_row`: the
    /// gradient of its weight. The plan's weights take no part, and an item that takes none gets 0.
    ///
    /// The inputs are floats with the plan's bins and rows along their first axis, and agree in the
    /// others. `out` is `[items]` or `[items, heads]`.
    ///
    /// # Errors
    /// Shapes or dtypes that disagree, or an input with nulls.
    pub fn dot(
        &mut self,
        plan: &impl AsPlan,
        by_bin: &View,
        by_row: &View,
        out: &mut ViewMut,
    ) -> Result<Report, Error> {
        self.call_dot(plan.as_plan().0, [by_bin, by_row], out, Waiting::Allowed)
    }

    /// Enqueues [`dot`](Self::dot), which needs no scratch.
    ///
    /// # Errors
    /// As for [`dot`](Self::dot) and [`enqueue`](Self::enqueue).
    pub fn enqueue_dot(
        &mut self,
        plan: &impl AsPlan,
        by_bin: &View,
        by_row: &View,
        out: &mut ViewMut,
    ) -> Result<(), Error> {
        self.call_dot(plan.as_plan().0, [by_bin, by_row], out, Waiting::Forbidden)
            .map(drop)
    }

    /// Every scatter comes through here.
    pub(super) fn call(
        &mut self,
        problem: &Problem,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let shapes = problem.0.shapes();
        shapes.items()?;
        for (operation, out) in &*outputs {
            shapes.check_output(*operation, out.contents().form())?;
        }
        if problem.has_nulls() {
            if waiting == Waiting::Forbidden && !self.is_on_cpu() {
                return Err(Error::Unsupported(
                    "an enqueued call cannot wait to take out nulls",
                ));
            }
            let present = Present::of(problem, options)?;
            let (problem, options) = present.of_problem(problem, options);
            return self.call(&problem, outputs, &options, waiting);
        }
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &mut self.gpu {
            return on_gpu::run(gpu, problem, outputs, options, waiting);
        }
        on_cpu::run(&mut self.cpu, problem, outputs, options)
    }

    #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
    fn call_dot(
        &mut self,
        plan: PlanRef,
        inputs: [&View; 2],
        out: &mut ViewMut,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let [by_bin, by_row] = inputs.map(View::form);
        let heads = check_dot(plan.extent(), by_bin, by_row, out.contents().form())?;
        if inputs.iter().any(|input| input.validity.is_some()) {
            return Err(Error::Unsupported("a dot product takes no nulls"));
        }
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &mut self.gpu {
            return on_gpu::dot(gpu, plan, inputs, out, heads, waiting);
        }
        on_cpu::dot(plan, inputs, out, heads)
    }

    #[inline]
    pub(super) fn is_on_cpu(&self) -> bool {
        #[cfg(feature = "gpu")]
        return self.gpu.is_none();
        #[cfg(not(feature = "gpu"))]
        true
    }
}

#[cfg(feature = "gpu")]
impl Scatter {
    /// Runs on any device. A GPU's driver compiles each kernel when it is first used.
    ///
    /// ```
    /// use omnatomic_scatter::{Device, Options, Reduction, Scatter};
    ///
    /// let mut scatter = Scatter::on(&Device::open("cpu")?)?; // or "cuda", "hip" or "vulkan"
    /// let index = scatter.upload(&[2, 0, 2])?;
    /// let values = scatter.upload(&[1.5_f32, 4.0, 2.0])?;
    /// let mut sums = scatter.zeroed(3)?;
    /// scatter.reduce(Reduction::Sum, &index, &values, &mut sums, &Options::new())?;
    /// assert_eq!(sums.to_vec()?, [4.0, 0.0, 3.5]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// The device fails to allocate.
    pub fn on(device: &Device) -> Result<Self, Error> {
        if device.is_cpu() {
            return Ok(Self {
                host: device.clone().into(),
                ..Self::new()
            });
        }
        Gpu::new(device).map(Self::with_gpu)
    }

    pub(super) fn with_gpu(gpu: Gpu) -> Self {
        Self {
            gpu: Some(Box::new(gpu)),
            ..Self::new()
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        let open = || Device::open("cpu").expect("every machine has a CPU");
        match &self.gpu {
            Some(gpu) => gpu.device(),
            None => self.host.get_or_init(open),
        }
    }

    /// Makes an array of `len` zeros on the device.
    ///
    /// # Errors
    /// It has no room.
    pub fn zeroed<T: bytemuck::Pod>(&self, len: usize) -> Result<DeviceArray<T>, Error> {
        DeviceArray::zeroed(self.device(), len)
    }

    /// Copies `data` to the device.
    ///
    /// # Errors
    /// It has no room.
    pub fn upload<T: bytemuck::Pod>(&self, data: &[T]) -> Result<DeviceArray<T>, Error> {
        DeviceArray::upload(self.device(), data)
    }

    /// Sets a GPU's crossovers between strategies. The CPU has none.
    pub fn set_tuning(&mut self, tuning: Tuning) {
        if let Some(gpu) = &mut self.gpu {
            gpu.tuning = tuning;
        }
    }
}

impl fmt::Debug for Scatter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scatter").finish_non_exhaustive()
    }
}
