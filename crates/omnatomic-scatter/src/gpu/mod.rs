//! Scatter-reduce on Vulkan and CUDA, with the data resident on the device.
//!
//! ```
//! use omnatomic_scatter::gpu::{Device, GpuScatter};
//! use omnatomic_scatter::{Options, Reduction};
//!
//! // Or "vulkan" or "cuda". On "cpu" the same kernels run on threads, slowly.
//! let mut gpu = GpuScatter::new(&Device::open("cpu")?)?;
//! let index = gpu.upload(&[2, 0, 2])?;
//! let values = gpu.upload(&[1.5_f32, 4.0, 2.0])?;
//! let mut sums = gpu.zeroed(3)?;
//! gpu.reduce(Reduction::Sum, &index, &values, &mut sums, &Options::new())?;
//! assert_eq!(sums.to_vec()?, [4.0, 0.0, 3.5]);
//! # Ok::<(), omnatomic_scatter::Error>(())
//! ```

// `call` sends a call's results one of two ways. With a plan, each goes to `plan`. With atomics,
// `method` finds the kernels for its passes, `budget` sizes its scratch, `planner` chooses what the
// host can of the strategy, and `execute` enqueues it, with a `sweep` for each pass over the input.
mod array;
mod budget;
mod call;
mod cell_kernels;
mod execute;
mod method;
mod operand;
mod pace;
mod plan;
mod planner;
mod problem;
mod queue;
mod record;
mod request;
mod split;
mod sweep;
mod tuning;
mod view;
mod workspace;

pub use array::DeviceArray;
pub use omnatomic_launch::{Buffer, Device, Stream};
pub use plan::DevicePlan;
pub use problem::DeviceProblem;
pub use tuning::Tuning;
pub use view::{DeviceView, DeviceViewMut};

use crate::{Arg, Error, Index, Operation, Options, Reduction, Report, Value};
use bytemuck::Pod;
use call::{Call, Indexed, Sorting};
use execute::Enqueued;
use omnatomic_kernels::scatter::planned::Along;
use operand::Operand;
use queue::{Queue, Waiting};
use record::Record;
use request::Goal;
use workspace::Workspace;

/// Runs scatters on one stream of a device, and keeps its scratch memory there between them.
///
/// Results mean what they mean on the CPU. A reduction that the device cannot do gives
/// [`Error::Device`], naming the feature that it lacks. After any error but the loss of the device, every
/// output is as it was.
#[derive(Debug)]
pub struct GpuScatter {
    stream: Stream,
    workspace: Workspace,
    tuning: Tuning,
    traps: bool,
    /// Of the blocking call that is running.
    blocking_record: Record,
    /// Of all that was enqueued since the last [`wait`](Self::wait).
    enqueued_record: Record,
}

impl GpuScatter {
    /// Prepares to run on the device's own stream. Each kernel is compiled by the driver when first
    /// used.
    pub fn new(device: &Device) -> Result<Self, Error> {
        // SAFETY: all safe code shares this stream, so its work runs in order.
        unsafe { Self::on_stream(&device.stream()) }
    }

    /// Prepares to run on `stream`, which may be another library's.
    ///
    /// # Safety
    /// Events order each call with any work on another stream that writes what the call reads, or
    /// uses its output. A [`DeviceArray`]'s own methods need none.
    pub unsafe fn on_stream(stream: &Stream) -> Result<Self, Error> {
        let workspace = Workspace::new(stream)?;
        Ok(Self {
            stream: stream.clone(),
            tuning: Tuning::default(),
            traps: false,
            blocking_record: Record::new(stream, &workspace)?,
            enqueued_record: Record::new(stream, &workspace)?,
            workspace,
        })
    }

    /// Goes on to another stream of the same device, with no call to the driver but to release the last.
    ///
    /// # Safety
    /// As for [`on_stream`](Self::on_stream). Also, the new stream follows all that this has enqueued,
    /// apart from calls whose scratch came from an [allocator](Self::set_allocator). Of those,
    /// [`wait`](Self::wait) may then miss a bad index.
    pub unsafe fn set_stream(&mut self, stream: &Stream) {
        self.stream = stream.clone();
    }

    /// The device.
    pub fn device(&self) -> &Device {
        self.stream.device()
    }

    /// Takes all further scratch from `words`, so that no call allocates. An output whose scratch does
    /// not fit is made in several passes, as under [`Options::scratch_limit`]. A plan takes whole
    /// columns, and gives [`Error::ScratchLimit`] if there is no room for one.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if it is borrowed memory that is not aligned to 16 bytes.
    pub fn set_workspace(&mut self, words: Buffer<u32>) -> Result<(), Error> {
        self.workspace.supply(words)
    }

    /// Takes all further scratch, and the memory of the plans that the device makes, from `allocate`. It
    /// is given a length, and returns a buffer of that many words that is aligned to 16 bytes. A call's
    /// scratch is dropped when the next asks for its own.
    pub fn set_allocator(
        &mut self,
        allocate: impl Fn(usize) -> Result<Buffer<u32>, Error> + Send + Sync + 'static,
    ) {
        self.workspace.ask(Box::new(allocate));
    }

    /// Sets the crossovers between strategies.
    pub fn set_tuning(&mut self, tuning: Tuning) {
        self.tuning = tuning;
    }

    /// Says whether an enqueued call that meets a bad index or an overflow stops the device, as a failed
    /// `assert` in a kernel does. It is for work that nothing will [`wait`](Self::wait) for, such as the
    /// replays of a CUDA graph. On CUDA and HIP the context is then lost. Vulkan cannot trap.
    pub fn set_trapping(&mut self, traps: bool) {
        self.traps = traps;
    }

    /// Makes an array of `len` zeros on the device.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<DeviceArray<T>, Error> {
        DeviceArray::zeroed(self.device(), len)
    }

    /// Copies `data` to the device.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<DeviceArray<T>, Error> {
        let mut array = self.zeroed(data.len())?;
        array.copy_from(data)?;
        Ok(array)
    }

    /// Reduces each row of `values` into the row of `output` that its index names, and waits.
    pub fn reduce<I: Index, T: Value>(
        &mut self,
        reduction: Reduction,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<T>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.reduce_widening(reduction, index, values, output, options)
    }

    /// As [`reduce`](Self::reduce), into an output whose type may be wider than the values'.
    ///
    /// ```
    /// # use omnatomic_scatter::gpu::{Device, GpuScatter};
    /// # use omnatomic_scatter::{Options, Reduction};
    /// let mut gpu = GpuScatter::new(&Device::open("cpu")?)?;
    /// let index = gpu.upload(&[0, 0, 1])?;
    /// let values = gpu.upload(&[200_u8, 100, 7])?;
    /// let mut sums = gpu.zeroed::<u64>(2)?;
    /// gpu.reduce_widening(Reduction::Sum, &index, &values, &mut sums, &Options::new())?;
    /// assert_eq!(sums.to_vec()?, [300, 7]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    pub fn reduce_widening<I: Index, T: Value, O: Value>(
        &mut self,
        reduction: Reduction,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<O>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.rows(
            reduction.into(),
            index,
            [values.into(), (&*output).into()],
            options,
            Waiting::Allowed,
        )
    }

    /// Finds, for each bin and column, the position of the item with the least or greatest value, and
    /// waits.
    pub fn arg<I: Index, T: Value>(
        &mut self,
        arg: Arg,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<i64>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.rows(
            arg.into(),
            index,
            [values.into(), (&*output).into()],
            options,
            Waiting::Allowed,
        )
    }

    /// Enqueues [`reduce`](Self::reduce), and returns at once. With a [workspace](Self::set_workspace)
    /// it does not allocate either, so a CUDA graph can capture it.
    ///
    /// A bad index or an overflow leaves the output as it was, and is the error of the next
    /// [`wait`](Self::wait).
    /// A variance or a logsumexp needs a plan, and so [`enqueue`](Self::enqueue).
    ///
    /// ```
    /// # use omnatomic_scatter::gpu::{Device, GpuScatter};
    /// # use omnatomic_scatter::{Options, Reduction};
    /// let mut gpu = GpuScatter::new(&Device::open("cpu")?)?;
    /// let (index, values) = (gpu.upload(&[1, 7, 1])?, gpu.upload(&[3, 4, 5])?);
    /// let mut sums = gpu.zeroed(2)?;
    /// gpu.enqueue_reduce(Reduction::Sum, &index, &values, &mut sums, &Options::new())?;
    /// let error = gpu.wait().unwrap_err();
    /// assert_eq!(error.to_string(), "index 7 at position 1 is out of range for 2 bins");
    /// assert_eq!(sums.to_vec()?, [0, 0]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    pub fn enqueue_reduce<I: Index, T: Value>(
        &mut self,
        reduction: Reduction,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<T>,
        options: &Options,
    ) -> Result<(), Error> {
        self.rows(
            reduction.into(),
            index,
            [values.into(), (&*output).into()],
            options,
            Waiting::Forbidden,
        )
        .map(drop)
    }

    /// Enqueues [`arg`](Self::arg), as [`enqueue_reduce`](Self::enqueue_reduce) does a reduction.
    pub fn enqueue_arg<I: Index, T: Value>(
        &mut self,
        arg: Arg,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<i64>,
        options: &Options,
    ) -> Result<(), Error> {
        self.rows(
            arg.into(),
            index,
            [values.into(), (&*output).into()],
            options,
            Waiting::Forbidden,
        )
        .map(drop)
    }

    /// As [`Scatter::run`](crate::Scatter::run), and waits. It makes a plan for the one call where atomics
    /// will not do. Each result reads the values anew.
    pub fn run(
        &mut self,
        problem: &DeviceProblem<'_>,
        outputs: &mut [(Operation, DeviceViewMut<'_>)],
        options: &Options,
    ) -> Result<Report, Error> {
        problem.run(self, outputs, options, Waiting::Allowed)
    }

    /// Enqueues [`run`](Self::run), as [`enqueue_reduce`](Self::enqueue_reduce) does a reduction.
    ///
    /// # Errors
    /// Also [`Error::NeedsPlan`], for a problem that has no plan and that atomics cannot do.
    pub fn enqueue(
        &mut self,
        problem: &DeviceProblem<'_>,
        outputs: &mut [(Operation, DeviceViewMut<'_>)],
        options: &Options,
    ) -> Result<(), Error> {
        problem
            .run(self, outputs, options, Waiting::Forbidden)
            .map(drop)
    }

    /// As [`Plan::dot`](crate::Plan::dot), and waits.
    pub fn dot(
        &mut self,
        plan: &DevicePlan,
        by_bin: &DeviceView<'_>,
        by_row: &DeviceView<'_>,
        out: &mut DeviceViewMut<'_>,
    ) -> Result<Report, Error> {
        let (queue, _) = self.queue(Waiting::Allowed);
        let report = plan.dot(queue, by_bin, by_row, &out.0)?;
        queue.wait_if_allowed().map(|()| report)
    }

    /// Enqueues [`dot`](Self::dot), which needs no scratch.
    pub fn enqueue_dot(
        &mut self,
        plan: &DevicePlan,
        by_bin: &DeviceView<'_>,
        by_row: &DeviceView<'_>,
        out: &mut DeviceViewMut<'_>,
    ) -> Result<(), Error> {
        plan.dot(self.queue(Waiting::Forbidden).0, by_bin, by_row, &out.0)
            .map(drop)
    }

    /// Waits for all that was enqueued.
    ///
    /// # Errors
    /// [`Error::IndexOutOfRange`] or [`Error::Overflow`], if a call that was enqueued since the last wait
    /// met one. That call wrote nothing, and the others ran. Of several errors it describes any one.
    pub fn wait(&mut self) -> Result<(), Error> {
        let findings = self.enqueued_record.read(&self.stream)?;
        let result = findings
            .any_bad_index()
            .map_or_else(|| findings.check_overflow(), Err);
        if result.is_err() {
            self.enqueued_record.clear(&self.stream)?;
        }
        result
    }

    /// A call on whole rows, which have the options' width.
    fn rows<I: Index>(
        &mut self,
        operation: Operation,
        index: &DeviceArray<I>,
        [values, output]: [DeviceView<'_>; 2],
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let goals = &[Goal::new(
            operation,
            &[operation],
            &values,
            &output,
            false,
            *options,
        )?];
        let (bins, index) = (
            options.bins(index.len(), values.len(), output.len())?,
            &Operand::of_indices(index)?,
        );
        if options.width == 0 {
            // Nothing says how many bins there are, to check the index by.
            return Ok(Enqueued::default().report(0));
        }
        Call {
            sorting: Sorting::Index(Indexed {
                index,
                bins,
                slices: 1,
                ignored: options.ignored,
            }),
            goals,
            along: Along::default(),
        }
        .make(self, waiting)
    }

    fn queue(&mut self, waiting: Waiting) -> (Queue<'_>, &mut Workspace) {
        let record = match waiting {
            Waiting::Allowed => &self.blocking_record,
            Waiting::Forbidden => &self.enqueued_record,
        };
        let queue = Queue {
            stream: &self.stream,
            record: record.bind(),
            waiting,
            traps: self.traps,
        };
        (queue, &mut self.workspace)
    }
}
