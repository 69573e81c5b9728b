//! Tensors on a GPU: PyTorch's memory, its current stream and its allocator, all borrowed.

use crate::array::Array;
use crate::error::raise;
use omnatomic_scatter::gpu::{Device, DeviceArray, DeviceView, DeviceViewMut, GpuScatter};
use omnatomic_scatter::{Dtype, Error};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// A wait includes whatever PyTorch has enqueued before.
const TIME_OUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Each is opened once, so that its kernels are loaded once and a plan serves all its streams.
static DEVICES: Mutex<BTreeMap<String, Device>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// By device and stream. One that is in use is not here.
    static ENGINES: RefCell<HashMap<(String, usize), GpuScatter>> = RefCell::default();
}

/// The device's name, the stream, and a function from a size in bytes to an owner and its address.
#[derive(FromPyObject)]
pub(crate) struct Card(String, usize, Py<PyAny>);

/// A place is a card's name, or `None` for the host.
pub(crate) fn misplaced(what: &str, place: Option<&str>, wanted: Option<&Card>) -> PyErr {
    let [place, wanted] = [place, wanted.map(Card::name)].map(|name| name.unwrap_or("the CPU"));
    PyTypeError::new_err(format!("{what} is on {place}: expected {wanted}"))
}

/// What the allocator has given to one call, or why it could not.
#[derive(Default)]
struct Loans {
    owners: Vec<Py<PyAny>>,
    refusal: Option<PyErr>,
}

impl Card {
    pub(crate) fn name(&self) -> &str {
        &self.0
    }

    fn device(&self) -> Result<Device, Error> {
        let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
        if !devices.contains_key(&self.0) {
            devices.insert(
                self.0.clone(),
                Device::open(&self.0)?.with_timeout(TIME_OUT),
            );
        }
        Ok(devices[&self.0].clone())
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

    /// Runs `work` on the stream, without the GIL.
    pub(crate) fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut GpuScatter) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        let (loans, allocate) = (Arc::<Mutex<Loans>>::default(), self.2.clone_ref(py));
        let result = py.detach(|| {
            let (device, key) = (self.device()?, (self.0.clone(), self.1));
            let mut gpu = match ENGINES.with_borrow_mut(|engines| engines.remove(&key)) {
                Some(gpu) => gpu,
                // SAFETY: PyTorch never destroys a stream, and its user orders them as for any operator.
                None => unsafe {
                    GpuScatter::on_stream(
                        &device.borrow_stream(std::ptr::with_exposed_provenance_mut(self.1))?,
                    )?
                },
            };
            let loans = Arc::clone(&loans);
            gpu.set_allocator(move |words| {
                let loan = Python::attach(|py| allocate.call1(py, (4 * words,))?.extract(py));
                let mut loans = loans.lock().unwrap_or_else(PoisonError::into_inner);
                let (owner, address) = loan.map_err(|error| {
                    loans.refusal = Some(error);
                    Error::Unsupported("the allocator refused")
                })?;
                loans.owners.push(owner);
                // SAFETY: as in `borrow`. The owners outlive the call, at whose end the buffer is dropped.
                Ok(unsafe { device.borrow_buffer(address, words) }?)
            });
            let result = work(&mut gpu);
            gpu.set_allocator(|_| unreachable!("each call sets its own"));
            ENGINES.with_borrow_mut(|engines| engines.insert(key, gpu));
            result
        });
        let refusal = loans
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .refusal
            .take();
        result.map_err(|error| refusal.unwrap_or_else(|| raise(error)))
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
