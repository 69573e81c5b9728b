//! Tensors on a GPU: PyTorch's memory, its current stream and its allocator, all borrowed.

use crate::array::Array;
use crate::error::raise;
use omnatomic_scatter::gpu::{Device, DeviceArray, DeviceView, DeviceViewMut, GpuScatter};
use omnatomic_scatter::{Dtype, Error};
use pyo3::exceptions::PyTypeError;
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

/// A place is a card's name, or `None` for the host.
pub(crate) fn misplaced(what: &str, place: Option<&str>, wanted: Option<&Card>) -> PyErr {
    let [place, wanted] = [place, wanted.map(Card::name)].map(|name| name.unwrap_or("the CPU"));
    PyTypeError::new_err(format!("{what} is on {place}: expected {wanted}"))
}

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

    pub(crate) fn borrow(&self, array: &Array) -> PyResult<Tensor> {
        let (address, bytes) = array.on(self)?;
        // SAFETY: PyTorch frees in the order of the stream, on which the work is enqueued while the
        // tensor is alive.
        let buffer = self
            .device()
            .and_then(|device| Ok(unsafe { device.borrow_buffer(address, bytes) }?));
        Ok(Tensor {
            bytes: buffer.map_err(raise)?.into(),
            dtype: array.dtype(),
            shape: array.shape().to_vec(),
        })
    }

    /// Runs `work` on the stream, without the GIL. It also returns what the allocator gave.
    pub(crate) fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut GpuScatter) -> Result<R, Error> + Send,
    ) -> PyResult<(R, Vec<Loan>)> {
        let (loans, allocate, stream) = (
            Arc::<Mutex<Loans>>::default(),
            self.allocate.clone_ref(py),
            self.stream,
        );
        let result = py.detach(|| {
            let device = self.device()?;
            let mut gpu = match self.with_device(|(_, idle)| idle.pop())? {
                Some(gpu) => gpu,
                None => GpuScatter::new(&device).and_then(|mut gpu| gpu.wait().map(|()| gpu))?,
            };
            // SAFETY: the stream is current, and is given up below. PyTorch's user orders it with others
            // as for any operator. Each earlier call has ended, or took its scratch from the allocator.
            unsafe {
                gpu.set_stream(
                    &device.borrow_stream(std::ptr::with_exposed_provenance_mut(stream))?,
                )
            };
            let (loans, own_stream) = (Arc::clone(&loans), device.stream());
            gpu.set_allocator(move |words| {
                let loan = Python::attach(|py| allocate.call1(py, (4 * words,))?.extract(py));
                let (owner, address): (Py<PyAny>, _) = loan.map_err(|error| {
                    lock(&loans).refusal = Some(error);
                    Error::Unsupported("the allocator refused")
                })?;
                let owner = Arc::new(owner);
                lock(&loans)
                    .given
                    .push(Loan(Arc::downgrade(&owner), stream));
                // SAFETY: as in `borrow`; and `share` tells the allocator of other streams.
                Ok(unsafe { device.borrow_buffer(address, words) }?.keeping(owner))
            });
            // Nothing waits for a graph's replays, so only the device can make one fail.
            gpu.set_trapping(self.is_capturing);
            let result = work(&mut gpu);
            gpu.set_allocator(|_| unreachable!("each call sets its own"));
            // SAFETY: nothing is enqueued on it.
            unsafe { gpu.set_stream(&own_stream) };
            self.with_device(|(_, idle)| idle.push(gpu))?;
            result
        });
        let Loans { given, refusal } = std::mem::take(&mut *lock(&loans));
        Ok((
            result.map_err(|error| refusal.unwrap_or_else(|| raise(error)))?,
            given,
        ))
    }
}

/// An [`Array`] on a card.
pub(crate) struct Tensor {
    bytes: DeviceArray<u8>,
    dtype: Dtype,
    shape: Vec<usize>,
}

impl Tensor {
    pub(crate) fn view(&self) -> Result<DeviceView<'_>, Error> {
        DeviceView::from_bytes(&self.bytes, self.dtype, &self.shape)
    }

    pub(crate) fn view_mut(&mut self) -> Result<DeviceViewMut<'_>, Error> {
        DeviceViewMut::from_bytes(&mut self.bytes, self.dtype, &self.shape)
    }
}
