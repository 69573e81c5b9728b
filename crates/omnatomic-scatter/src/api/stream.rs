//! What only a GPU's stream has.

use super::problem::Problem;
use super::scatter::Scatter;
use super::view::{AsView, AsViewMut, ViewMut};
use crate::gpu::engine::Gpu;
use crate::problem::Waiting;
use crate::{Arg, Element, Error, Index, Operation, Options, Reduction, Report};
use omnatomic_launch::{Buffer, Device, Stream};
use std::ops::{Deref, DerefMut};

/// A [`Scatter`] on one stream of a GPU, with control of that stream and of its memory.
///
/// It dereferences to the `Scatter`, and so has all of its calls.
#[derive(Debug)]
pub struct GpuScatter(Scatter);

impl GpuScatter {
    /// Prepares to run on the device's own stream. On the `cpu` device it runs the GPU's kernels, slowly,
    /// which is for tests: [`Scatter::on`] takes the CPU's own engine.
    pub fn new(device: &Device) -> Result<Self, Error> {
        Ok(Self(Scatter::with_gpu(Gpu::new(device)?)))
    }

    /// Prepares to run on `stream`, which may be another library's.
    ///
    /// # Safety
    /// Events order each call with any work on another stream that writes what the call reads, or
    /// uses its output. A [`DeviceArray`](crate::DeviceArray)'s own methods need none.
    pub unsafe fn on_stream(stream: &Stream) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        Ok(Self(Scatter::with_gpu(unsafe { Gpu::on_stream(stream) }?)))
    }

    /// Goes on to another stream of the same device, with no call to the driver but to release the last.
    ///
    /// # Safety
    /// As for [`on_stream`](Self::on_stream). Also, the new stream follows all that this has enqueued,
    /// apart from calls whose scratch came from an [allocator](Self::set_allocator). Of those,
    /// [`wait`](Scatter::wait) may then miss a bad index.
    pub unsafe fn set_stream(&mut self, stream: &Stream) {
        self.gpu().stream = stream.clone();
    }

    /// Takes all further scratch from `words`, so that no call allocates. An output whose scratch does
    /// not fit is made in several passes, as under [`Options::scratch_limit`]. A plan takes whole
    /// columns, and gives [`Error::ScratchLimit`] if there is no room for one.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if it is borrowed memory that is not aligned to 16 bytes.
    pub fn set_workspace(&mut self, words: Buffer<u32>) -> Result<(), Error> {
        self.gpu().workspace.supply(words)
    }

    /// Takes all further scratch, and the memory of the plans that the device makes, from `allocate`. It
    /// is given a length, and returns a buffer of that many words that is aligned to 16 bytes. A call's
    /// scratch is dropped when the next asks for its own.
    pub fn set_allocator(
        &mut self,
        allocate: impl Fn(usize) -> Result<Buffer<u32>, Error> + Send + Sync + 'static,
    ) {
        self.gpu().workspace.ask(Box::new(allocate));
    }

    /// Says whether an enqueued call that meets a bad index or an overflow stops the device, as a failed
    /// `assert` in a kernel does. It is for work that nothing will [`wait`](Scatter::wait) for, such as the
    /// replays of a CUDA graph. On CUDA and HIP the context is then lost. Vulkan cannot trap.
    pub fn set_trapping(&mut self, traps: bool) {
        self.gpu().traps = traps;
    }

    /// Enqueues [`reduce`](Scatter::reduce), and returns at once. With a [workspace](Self::set_workspace)
    /// it does not allocate either, so a CUDA graph can capture it.
    ///
    /// A bad index or an overflow leaves the output as it was, and is the error of the next
    /// [`wait`](Scatter::wait).
    /// A variance or a logsumexp needs a plan, and so [`enqueue`](Scatter::enqueue).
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
    pub fn enqueue_reduce<I: Index, T: Element>(
        &mut self,
        reduction: Reduction,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = T> + ?Sized),
        options: &Options,
    ) -> Result<(), Error> {
        self.rows(
            reduction.into(),
            index,
            values,
            out,
            options,
            Waiting::Forbidden,
        )
        .map(drop)
    }

    /// Enqueues [`arg`](Scatter::arg), as [`enqueue_reduce`](Self::enqueue_reduce) does a reduction.
    pub fn enqueue_arg<I: Index, T: Element>(
        &mut self,
        arg: Arg,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = i64> + ?Sized),
        options: &Options,
    ) -> Result<(), Error> {
        self.rows(arg.into(), index, values, out, options, Waiting::Forbidden)
            .map(drop)
    }

    fn gpu(&mut self) -> &mut Gpu {
        (self.0.gpu.as_mut()).expect("a `GpuScatter` was overwritten with the CPU's `Scatter`")
    }
}

/// Repeats calls of the `Scatter`. Through `DerefMut` an argument could not use it too, as in
/// `gpu.reduce(reduction, &gpu.upload(index)?, ..)`.
macro_rules! forward {
    ($($name:ident [$($generics:tt)*] ($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl GpuScatter {$(
            #[doc(hidden)]
            pub fn $name<$($generics)*>(
                &mut self,
                $($argument: $type,)*
                options: &Options,
            ) -> Result<$result, Error> {
                self.0.$name($($argument,)* options)
            }
        )*}
    };
}

forward! {
    run [] (problem: &Problem, outputs: &mut [(Operation, ViewMut)]) -> Report;
    enqueue [] (problem: &Problem, outputs: &mut [(Operation, ViewMut)]) -> ();
    reduce [I: Index, T: Element] (
        reduction: Reduction,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = T> + ?Sized)
    ) -> Report;
    arg [I: Index, T: Element] (
        arg: Arg,
        index: &(impl AsView<Element = I> + ?Sized),
        values: &(impl AsView<Element = T> + ?Sized),
        out: &mut (impl AsViewMut<Element = i64> + ?Sized)
    ) -> Report;
}

impl Deref for GpuScatter {
    type Target = Scatter;

    fn deref(&self) -> &Scatter {
        &self.0
    }
}

impl DerefMut for GpuScatter {
    fn deref_mut(&mut self) -> &mut Scatter {
        &mut self.0
    }
}

impl From<GpuScatter> for Scatter {
    fn from(gpu: GpuScatter) -> Self {
        gpu.0
    }
}
