//! Tensors on a GPU: PyTorch's memory, its current stream and its allocator, all borrowed.

use crate::error::raise;
use omnatomic_launch::Buffer;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Device, DeviceArray, Error, Scatter};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// A wait includes whatever PyTorch has enqueued before.
const TIME_OUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Each is opened once, so that its kernels are loaded once. Its idle engines serve any thread and
/// stream, so that a call which is being captured need not make one.
static DEVICES: Mutex<BTreeMap<String, (Device, Vec<GpuScatter>)>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `Card` in `_torch/cuda.py`.
#[derive(FromPyObject)]
pub(crate) struct Card {
    name: String,
    stream: usize,
    pub(crate) is_capturing: bool,
    allocate: Py<PyAny>,
    share: Py<PyAny>,
}

/// A tensor from the allocator, while a buffer holds it, and the stream on which it was made.
#[derive(Clone)]
pub(crate) struct Loan(Weak<Py<PyAny>>, usize);

/// What the allocator has given to one call, or why it could not.
#[derive(Default)]
struct Loans {
    given: Vec<Loan>,
    refusal: Option<PyErr>,
}

impl Card {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn with_device<R>(
        &self,
        use_it: impl FnOnce(&mut (Device, Vec<GpuScatter>)) -> R,
    ) -> Result<R, Error> {
        let mut devices = lock(&DEVICES);
        if let Some(opened) = devices.get_mut(&self.name) {
            return Ok(use_it(opened));
        }
        let device = Device::open(&self.name)?.with_timeout(TIME_OUT);
        Ok(use_it(
            devices
                .entry(self.name.clone())
                .or_insert((device, Vec::new())),
        ))
    }

    fn device(&self) -> Result<Device, Error> {
        self.with_device(|(device, _)| device.clone())
    }

    /// Tells the allocator that this stream uses them too.
    pub(crate) fn share(&self, loans: &[Loan]) -> PyResult<()> {
        let foreign = loans.iter().filter(|loan| loan.1 != self.stream);
        foreign
            .filter_map(|loan| loan.0.upgrade())
            .try_for_each(|owner| Python::attach(|py| self.share.call1(py, (&*owner,)).map(drop)))
    }

    /// The memory of a contiguous tensor on this card.
    ///
    /// # Safety
    /// The tensor outlives the array.
    pub(crate) unsafe fn borrow(
        &self,
        address: u64,
        bytes: usize,
    ) -> Result<DeviceArray<u8>, Error> {
        // SAFETY: PyTorch frees in the order of the stream, on which the work is enqueued while the
        // tensor is alive.
        Ok(unsafe { self.device()?.borrow_buffer(address, bytes) }?.into())
    }

    /// Runs `work` on the stream, without the GIL. It also returns what the allocator gave.
    pub(crate) fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Scatter) -> Result<R, Error> + Send,
    ) -> PyResult<(R, Vec<Loan>)> {
        let loans = Arc::<Mutex<Loans>>::default();
        let allocate = self.allocate.clone_ref(py);
        let result = py.detach(|| {
            let device = self.device()?;
            let stream = std::ptr::with_exposed_provenance_mut(self.stream);
            let mut gpu = match self.with_device(|(_, idle)| idle.pop())? {
                Some(gpu) => gpu,
                None => GpuScatter::new(&device).and_then(|mut gpu| gpu.wait().map(|()| gpu))?,
            };
            // SAFETY: the stream is current, and is given up below. PyTorch's user orders it with others
            // as for any operator. Each earlier call has ended, or took its scratch from the allocator.
            unsafe { gpu.set_stream(&device.borrow_stream(stream)?) };
            gpu.set_allocator(self.allocator(allocate, device.clone(), Arc::clone(&loans)));
            // Nothing waits for a graph's replays, so only the device can make one fail.
            gpu.set_trapping(self.is_capturing);
            let result = work(&mut gpu);
            gpu.set_allocator(|_| unreachable!("each call sets its own"));
            // SAFETY: nothing is enqueued on it.
            unsafe { gpu.set_stream(&device.stream()) };
            self.with_device(|(_, idle)| idle.push(gpu))?;
            result
        });
        let Loans { given, refusal } = std::mem::take(&mut *lock(&loans));
        let result = result.map_err(|error| refusal.unwrap_or_else(|| raise(error)))?;
        Ok((result, given))
    }

    /// PyTorch's `allocate` as the engine takes it. It notes each answer in `loans`.
    fn allocator(
        &self,
        allocate: Py<PyAny>,
        device: Device,
        loans: Arc<Mutex<Loans>>,
    ) -> impl Fn(usize) -> Result<Buffer<u32>, Error> + Send + Sync + use<> {
        let stream = self.stream;
        move |words| {
            let loan = Python::attach(|py| allocate.call1(py, (4 * words,))?.extract(py));
            let (owner, address): (Py<PyAny>, _) = loan.map_err(|error| {
                lock(&loans).refusal = Some(error);
                Error::Unsupported("the allocator refused")
            })?;
            let owner = Arc::new(owner);
            let loan = Loan(Arc::downgrade(&owner), stream);
            lock(&loans).given.push(loan);
            // SAFETY: as in `borrow`; and `share` tells the allocator of other streams.
            Ok(unsafe { device.borrow_buffer(address, words) }?.keeping(owner))
        }
    }
}
