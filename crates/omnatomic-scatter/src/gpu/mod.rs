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

mod array;
mod exact;
mod job;
mod mean;
mod method;
mod pace;
mod plan;
mod scratch;
mod split;
mod stage;

pub use array::DeviceArray;
pub use omnatomic_launch::Device;

use crate::reduction::{Combine, Mean, Product, Ranking, Sum};
use crate::{Arg, Dtype, Error, Index, Options, Reduction, Report, Strategy, Value};
use bytemuck::Pod;
use job::Job;
use method::Method;
use omnatomic_kernels::scatter::Finish;
use scratch::Scratch;

/// Rows of no columns need no launch.
const NO_COLUMNS: Report = Report {
    strategy: Strategy::Atomics,
    threads: 0,
    scratch_bytes: 0,
    passes: 0,
};

/// Runs scatters on one device, and keeps its scratch memory there between them.
///
/// Results mean what they mean on the CPU. A reduction that the device cannot do gives
/// [`Error::Device`], naming the feature that it lacks, and leaves the output untouched.
#[derive(Debug)]
pub struct GpuScatter {
    scratch: Scratch,
}

impl GpuScatter {
    /// Prepares to run on `device`. Each kernel is compiled by the driver when first used.
    pub fn new(device: &Device) -> Result<Self, Error> {
        Ok(Self {
            scratch: Scratch::new(device)?,
        })
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.scratch.device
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

    /// Reduces each row of `values` into the row of `output` that its index names.
    pub fn reduce<I: Index, T: Value>(
        &mut self,
        reduction: Reduction,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<T>,
        options: &Options,
    ) -> Result<Report, Error> {
        let combine = Combine::of(reduction, Dtype::of::<T>(), options)?;
        let (mut job, initial) = (
            Job::new(&mut self.scratch, index, values, output, options)?,
            options.initial,
        );
        match combine {
            _ if options.width == 0 => Ok(NO_COLUMNS),
            Combine::Sum => job.reduce(&Method::arithmetic(
                Finish::SUM,
                Sum::<T>::default(),
                initial,
            )),
            Combine::Product => job.reduce(&Method::arithmetic(
                Finish::PRODUCT,
                Product::<T>::default(),
                initial,
            )),
            Combine::FloatMean => job.reduce(&Method::arithmetic(
                Finish::MEAN,
                Mean::<T>::default(),
                initial,
            )),
            Combine::IntegerMean => mean::of_integers(&mut job),
            Combine::Exact { mean } => exact::run(&mut job, output, mean),
            Combine::Extreme(ranking) => job.reduce(&Method::extreme::<T>(ranking, initial)),
            Combine::Variance { .. } | Combine::LogSumExp => Err(Error::Unsupported(
                "var, std and logsumexp run only on the CPU",
            )),
        }
    }

    /// Finds, for each bin and column, the position of the item with the least or greatest value.
    pub fn arg<I: Index, T: Value>(
        &mut self,
        arg: Arg,
        index: &DeviceArray<I>,
        values: &DeviceArray<T>,
        output: &mut DeviceArray<i64>,
        options: &Options,
    ) -> Result<Report, Error> {
        let ranking = Ranking::of(arg, Dtype::of::<T>(), options)?;
        let mut job = Job::new(&mut self.scratch, index, values, output, options)?;
        match options.width {
            0 => Ok(NO_COLUMNS),
            _ => job.reduce(&Method::arg::<T>(ranking)),
        }
    }
}
