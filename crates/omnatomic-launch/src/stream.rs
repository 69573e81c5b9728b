//! Queues of work.

use crate::backend::Backend;
use crate::connection::DEFAULT_TIMEOUT;
use crate::driver::Handle;
use crate::ledger::{Id, Ledger, OWN_STREAM, OrderedBy, Point};
use crate::{Binding, Device, Error, Event, Result};
use bytemuck::Pod;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

/// A queue of work, which the device runs in order while the host goes on. Clones share it.
///
/// Work comes after what other streams have already been given on the same buffers. Only two
/// `unsafe` [launches](Self::launch) on streams other than the device's own are left for the caller to order.
///
/// On CUDA and HIP, launches, [`fill`](Self::fill) and [`copy`](Self::copy) neither
/// wait nor allocate, so a graph can capture them. A kernel's fault is the error of a later wait.
///
/// Vulkan runs all streams on one queue, and waits for room once 64 pieces of work are unfinished.
/// The CPU does the work as it is enqueued.
#[derive(Clone, Debug)]
pub struct Stream {
    device: Device,
    id: Id,
    handle: Handle,
    /// The device's own stream has none.
    lease: Option<Arc<Lease>>,
}

/// Ends with a stream's last clone.
#[derive(Debug)]
struct Lease {
    device: Device,
    id: Id,
    /// `None` if the stream is borrowed.
    owned: Option<Handle>,
}

impl Device {
    /// The device's own stream, on which the blocking calls run.
    pub fn stream(&self) -> Stream {
        Stream {
            device: self.clone(),
            id: OWN_STREAM,
            handle: self.own_stream,
            lease: None,
        }
    }

    /// Makes a stream, whose work may overlap that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        let handle = self.state().call(|backend| backend.create_stream())?;
        Ok(self.lease(handle, Some(handle)))
    }

    /// Enqueues on another library's `CUstream` or `hipStream_t`, and never destroys it. Null is
    /// the default stream. This makes no call to the driver.
    ///
    /// # Errors
    /// [`Error::Unsupported`] on a device that is not CUDA or HIP.
    ///
    /// # Safety
    /// The stream belongs to this device's context, and outlives the result and its clones. A graph
    /// captured from it is launched only while the device and the buffers that it uses are alive,
    /// and is ordered with other streams' work on those buffers.
    pub unsafe fn borrow_stream(&self, stream: *mut c_void) -> Result<Stream> {
        self.require_borrowing()?;
        Ok(self.lease(stream.expose_provenance() as Handle, None))
    }

    fn lease(&self, handle: Handle, owned: Option<Handle>) -> Stream {
        let device = self.clone();
        let id = self.state().ledger.add_stream(handle, owned.is_none());
        Stream {
            device: self.clone(),
            id,
            handle,
            lease: Some(Arc::new(Lease { device, id, owned })),
        }
    }
}

impl Stream {
    /// The device that runs it.
    #[doc(hidden)]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Enqueues setting every 32-bit word of `to` to `word`.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `to` is whole, aligned words.
    pub fn fill(&self, to: Binding<'_>, word: u32) -> Result<()> {
        if to.bytes() == 0 {
            return Ok(());
        }
        if to.alignment() < 4 || !to.bytes().is_multiple_of(4) {
            return Err(Error::Invalid(format!(
                "a fill needs whole words, not {} bytes aligned to {}",
                to.bytes(),
                to.alignment()
            )));
        }
        self.enqueue(&[to], OrderedBy::Ledger, |backend, stream| {
            backend.fill(stream, to.address(), to.bytes() / 4, word)
        })?;
        Ok(())
    }

    /// Enqueues a copy within the device.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the two differ in length or overlap.
    pub fn copy(&self, from: Binding<'_>, to: Binding<'_>) -> Result<()> {
        let bytes = from.bytes();
        if bytes != to.bytes() {
            return Err(Error::Invalid(format!(
                "cannot copy {bytes} bytes over {}",
                to.bytes()
            )));
        }
        if bytes == 0 {
            return Ok(());
        }
        self.enqueue(&[from, to], OrderedBy::Ledger, |backend, stream| {
            if from.address().abs_diff(to.address()) < bytes as u64 {
                return Err(Error::Invalid("the two ends of a copy overlap".into()));
            }
            backend.copy(stream, from.address(), to.address(), bytes)
        })?;
        Ok(())
    }

    /// Marks the point after the work so far.
    pub fn record(&self) -> Result<Event> {
        let mut state = self.device.state();
        Ok(Event {
            handle: state.call(|backend| backend.record(self.handle))?,
            point: state.ledger.end_of(self.id),
            device: self.device.clone(),
        })
    }

    /// Holds later work on this stream until `event` is done. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.device.require_own(&event.device, "the event")?;
        self.enqueue(&[], OrderedBy::Ledger, |backend, stream| {
            backend.wait_for(stream, event.handle)
        })?;
        self.device.state().ledger.follows(self.id, event.point);
        Ok(())
    }

    /// Waits for the work so far, for at most the [time-out](Device::with_timeout).
    pub fn wait(&self) -> Result<()> {
        self.record()?.wait()
    }

    /// Waits for the work so far, then fills `data` from the start of `from`.
    pub fn read<T: Pod>(&self, from: Binding<'_>, data: &mut [T]) -> Result<()> {
        self.transfer(from.slice(0, size_of_val(data))?, |backend, stream| {
            backend.read(stream, from.address(), bytemuck::cast_slice_mut(data))
        })
    }

    /// Waits for the work so far, then copies `data` over the start of `to`.
    pub fn write<T: Pod>(&self, to: Binding<'_>, data: &[T]) -> Result<()> {
        self.transfer(to.slice(0, size_of_val(data))?, |backend, stream| {
            backend.write(stream, to.address(), bytemuck::cast_slice(data))
        })
    }

    /// Whether its owner is recording its work into a graph.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        (self.device.state()).call(|backend| Ok(backend.is_capturing(self.handle)))
    }

    /// Waits for a fill, which a time-out that was chosen for kernels must not cut short.
    pub(crate) fn wait_for_fill(&self) -> Result<()> {
        let timeout = self.device.timeout.max(DEFAULT_TIMEOUT);
        self.record()?.wait_within(timeout)
    }

    /// Safe code, such as a scatter, launches on the device's own stream.
    pub(crate) fn launches_are_ordered_by(&self) -> OrderedBy {
        match self.id {
            OWN_STREAM => OrderedBy::Ledger,
            _ => OrderedBy::Caller,
        }
    }

    /// Returns the point after the work.
    pub(crate) fn enqueue(
        &self,
        buffers: &[Binding<'_>],
        by: OrderedBy,
        work: impl FnOnce(&mut dyn Backend, Handle) -> Result<()>,
    ) -> Result<Point> {
        for buffer in buffers {
            self.device.require_own(buffer.device(), "the buffer")?;
        }
        let uses = Vec::from_iter(buffers.iter().map(|buffer| buffer.access()));
        let mut state = self.device.state();
        state.ledger.follow_users(self.id, &uses, by)?;
        let result = state.call(|backend| work(backend, self.handle));
        // Noted even after an error: work that fails half way may have started.
        state.ledger.enqueued(self.id, &uses, by);
        result.map(|()| state.ledger.end_of(self.id))
    }

    /// Enqueues `work` between two events, with no other thread's among them, and waits for it.
    pub(crate) fn time(
        &self,
        buffers: &[Binding<'_>],
        work: impl FnOnce(&mut dyn Backend, Handle) -> Result<()>,
    ) -> Result<Duration> {
        let before = self.device.state().ledger.end_of(self.id);
        let mut handles = Vec::new();
        let after = self.enqueue(buffers, OrderedBy::Ledger, |backend, stream| {
            handles.push(backend.record(stream)?);
            work(backend, stream)?;
            handles.push(backend.record(stream)?);
            Ok(())
        });
        // Made even after an error, so that they are destroyed.
        let points = [before, *after.as_ref().unwrap_or(&before)];
        let event = |(handle, point)| Event {
            device: self.device.clone(),
            handle,
            point,
        };
        let events: Vec<_> = handles.into_iter().zip(points).map(event).collect();
        after.and_then(|_| events[1].since(&events[0]))
    }

    fn transfer(
        &self,
        buffer: Binding<'_>,
        copy: impl FnOnce(&mut dyn Backend, Handle) -> Result<()>,
    ) -> Result<()> {
        self.device.require_own(buffer.device(), "the buffer")?;
        let follow = |ledger: &mut Ledger| {
            ledger.follow_users(self.id, &[buffer.access()], OrderedBy::Ledger)
        };
        follow(&mut self.device.state().ledger)?;
        // A copy blocks with no time-out, so the kernels before it are waited for first.
        let borrowed = (self.lease.as_ref()).is_some_and(|lease| lease.owned.is_none());
        if borrowed || self.device.state().ledger.is_busy(self.id) {
            self.wait()?;
        }
        if buffer.bytes() == 0 {
            return Ok(());
        }
        let mut state = self.device.state();
        // Another thread may have enqueued meanwhile.
        follow(&mut state.ledger)?;
        state.call(|backend| copy(backend, self.handle))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let ledger = &mut self.device.state().ledger;
        ledger.drop_stream(self.id);
        if let Some(stream) = self.owned {
            let connection = &mut ledger.connection;
            connection.tidy(|backend| backend.destroy_stream(stream));
        }
    }
}
