//! CUDA and HIP, whose libraries are loaded at run time. Streams, memory and launches are written
//! once, over the functions in [`api`].

mod api;
pub(crate) mod cuda;
pub(crate) mod hip;
mod loaded;
mod pinned;
mod streams;

use crate::backend::Backend;
use crate::device::Addresses;
use crate::driver::{Handle, Launch, MAX_PARAMS_BYTES};
use crate::{Device, Entry, Error, Image, Info, Result};
use api::{Api, Object, Status, Vendor};
use pinned::Pinned;
use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::time::Duration;
use streams::Streams;

/// Looks at an event in one turn of a wait. Each takes about a microsecond.
const POLLS_A_TURN: usize = 64;

/// What differs between the libraries once a device is open.
trait Context: Send + 'static {
    /// Whether another library's stream needs a [relay](streams).
    const EVENTS_NEED_THEIR_STREAM: bool;

    /// Runs `work` with the device current, then gives the thread back the one it had.
    fn within<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R>;

    /// Loads a module. The device is current.
    fn load(&self, image: Image) -> Result<Object>;
}

/// A device that a library lists.
pub(crate) struct Card {
    pub(crate) info: Info,
    device: c_int,
}

/// Starts a library, and returns its version and how many devices it has: at least one.
fn start(vendor: &Vendor, api: &Api) -> Result<(u32, c_int)> {
    let title = vendor.title;
    let mut version = 0;
    let mut count = 0;
    // SAFETY: a library may be started many times, and each pointer is to a local.
    unsafe {
        let started = api.init(0).check();
        started
            .and_then(|()| api.device_count(&mut count).check())
            .map_err(|error| Error::Unavailable(format!("{title} did not start: {error}")))?;
        api.version(&mut version).check()?;
    }
    if count == 0 {
        return Err(Error::Unavailable(format!("{title} found no device")));
    }
    Ok((version as u32, count))
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Error::Invalid("PTX and the name of a kernel cannot hold a NUL".into()))
}

/// Every handle is the library's own.
struct Runtime<C: Context> {
    api: &'static Api,
    context: C,
    stream: Object,
    streams: Streams,
    pinned: Pinned,
    /// Kept for the next `record`.
    spare_events: Vec<Object>,
    modules: Vec<Object>,
}

fn open(info: Info, api: &'static Api, context: impl Context) -> Result<Device> {
    let mut runtime = Runtime {
        api,
        context,
        stream: 0,
        streams: Streams::default(),
        pinned: Pinned::default(),
        spare_events: Vec::new(),
        modules: Vec::new(),
    };
    runtime.stream = runtime.create_stream()?;
    Ok(Device::from_backend(info, runtime, Addresses::Runtime))
}

impl<C: Context> Runtime<C> {
    fn call(&self, function: impl FnOnce(&Api) -> Status) -> Result<()> {
        self.context.within(|| function(self.api).check())
    }

    /// Calls a function that makes one object.
    fn make(&self, function: impl FnOnce(&Api, *mut Object) -> Status) -> Result<Object> {
        let mut object = 0;
        self.call(|api| function(api, &mut object))?;
        Ok(object)
    }

    /// A buffer may be dropped while some stream is being captured. Freeing it, or looking at an
    /// event, would spoil that capture unless the thread says that they have nothing to do with it.
    fn beside_captures<R>(&self, work: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        self.context.within(|| {
            let mut mode = api::CAPTURE_MODE_RELAXED;
            // SAFETY: the pointer is to a local.
            let mut exchange = || unsafe { self.api.exchange_capture_mode(&mut mode) }.check();
            exchange()?;
            let result = work(self.api);
            exchange().and(result)
        })
    }

    fn poll(&self, event: Object, times: usize) -> Result<bool> {
        self.beside_captures(|api| {
            // SAFETY: the event is live.
            let mut answers = (0..times).map(|_| unsafe { api.query(event) });
            let answer = answers.find(|status| status.code != api::NOT_READY);
            answer.map_or(Ok(false), |status| status.check().map(|()| true))
        })
    }

    fn synchronize(&self, stream: Object) -> Result<()> {
        // SAFETY: the stream is live.
        self.call(|api| unsafe { api.synchronize(stream) })
    }

    fn record_on(&mut self, stream: Object) -> Result<Object> {
        let event = match self.spare_events.pop() {
            Some(event) => event,
            // SAFETY: the pointer is to a local.
            None => self.make(|api, event| unsafe { api.create_event(event, 0) })?,
        };
        // SAFETY: both are live. A stream that waits for the event's last use is not affected.
        let recorded = self.call(|api| unsafe { api.record(event, stream) });
        recorded.inspect_err(|_| self.destroy_event(event))?;
        self.streams.recorded(event, stream);
        Ok(event)
    }

    /// A stream of ours that has just been told to wait for all the work on a borrowed one.
    fn relay(&mut self, borrowed: Object) -> Result<Object> {
        let relay = match self.streams.relay_for(borrowed) {
            Some(relay) => relay,
            None => self.create_stream()?,
        };
        self.streams.make_relay(relay, borrowed);
        let event = self.record_on(borrowed)?;
        let waits = self.wait_for(relay, event);
        self.destroy_event(event);
        waits.map(|()| relay)
    }

    fn destroy_now(&self, stream: Object) {
        // SAFETY: the stream is live, and the library keeps it until its work has ended.
        let _ = self.call(|api| unsafe { api.destroy_stream(stream) });
    }
}

impl<C: Context> Backend for Runtime<C> {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        // SAFETY: the pointer is to a local.
        self.make(|api, address| unsafe { api.alloc(address, bytes) })
    }

    fn alloc_pinned(&mut self, bytes: usize) -> Result<Option<Handle>> {
        let size = Pinned::size_for(bytes);
        if let Some(block) = self.pinned.take_spare(size) {
            return Ok(Some(block));
        }
        let mut block = 0;
        // SAFETY: the pointer is to a local.
        self.beside_captures(|api| unsafe { api.alloc_pinned(&mut block, size, 0) }.check())?;
        self.pinned.add(block, size);
        Ok(Some(block))
    }

    fn free(&mut self, address: Handle) {
        if self.pinned.holds(address) {
            return self.pinned.give_back(address);
        }
        // SAFETY: the buffer is live, and no work uses it.
        let _ = self.beside_captures(|api| unsafe { api.free(address) }.check());
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        let module = self.context.within(|| self.context.load(image))?;
        self.modules.push(module);
        Ok(module)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        let name = c_string(entry.name)?;
        // SAFETY: the module is loaded.
        self.make(|api, function| unsafe { api.function(function, module, name.as_ptr()) })
    }

    fn own_stream(&self) -> Handle {
        self.stream
    }

    fn create_stream(&mut self) -> Result<Handle> {
        // SAFETY: the pointer is to a local.
        let made =
            self.make(|api, stream| unsafe { api.create_stream(stream, api::STREAM_NON_BLOCKING) });
        made.inspect(|&stream| self.streams.add(stream))
    }

    fn destroy_stream(&mut self, stream: Handle) {
        if let Some(stream) = self.streams.drop_stream(stream) {
            self.destroy_now(stream);
        }
    }

    fn wait_for(&mut self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: both are live.
        self.call(|api| unsafe { api.wait_for(stream, event, 0) })
    }

    fn is_capturing(&mut self, stream: Handle) -> bool {
        let mut status = api::CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live.
        let asked = self.call(|api| unsafe { api.capture_status(stream, &mut status) });
        // It fails for the default stream while a stream that it would wait for is captured.
        asked.is_err() || status != api::CAPTURE_STATUS_NONE
    }

    fn fill(&mut self, stream: Handle, to: Handle, words: usize, word: u32) -> Result<()> {
        // SAFETY: the words lie in a live buffer.
        self.call(|api| unsafe { api.fill(to, word, words, stream) })
    }

    fn copy(&mut self, stream: Handle, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        let on_host = |address: Handle| ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: both ranges lie in live buffers or pinned blocks.
        self.call(|api| unsafe {
            if self.pinned.holds(from) {
                api.write(to, on_host(from), bytes, stream)
            } else if self.pinned.holds(to) {
                api.read(on_host(to), from, bytes, stream)
            } else {
                api.copy(to, from, bytes, stream)
            }
        })
    }

    unsafe fn launch(&mut self, stream: Handle, launch: &Launch<'_>) -> Result<()> {
        // The library copies as many arguments as the kernel has, and as many bytes of each. Only
        // AMD's kernels pad their parameters and take the grid, in the low halves of these words.
        let mut params = [0_u8; MAX_PARAMS_BYTES];
        params[..launch.params.len()].copy_from_slice(launch.params);
        let buffers = launch.buffers.iter();
        let scalars: Vec<u64> = buffers
            .flat_map(|&(address, bytes)| [address, bytes as u64])
            .chain(launch.grid.map(u64::from))
            .collect();
        let mut arguments = vec![params.as_ptr().cast::<c_void>()];
        arguments.extend(scalars.iter().map(|scalar| ptr::from_ref(scalar).cast()));
        let arguments = arguments.as_mut_ptr();
        let none = ptr::null_mut();
        let [x, y, z] = launch.grid;
        let size = launch.entry.workgroup_size;
        // SAFETY: the arguments match the kernel, by the caller's promise, and are copied at once.
        self.call(|api| unsafe {
            api.launch(
                launch.kernel,
                x,
                y,
                z,
                size,
                1,
                1,
                launch.dynamic_shared_bytes,
                stream,
                arguments,
                none,
            )
        })
    }

    fn write(&mut self, stream: Handle, to: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and `data` outlives the wait.
        self.call(|api| unsafe { api.write(to, data.as_ptr(), data.len(), stream) })?;
        self.synchronize(stream)
    }

    fn read(&mut self, stream: Handle, from: Handle, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and `data` outlives the wait.
        self.call(|api| unsafe { api.read(data.as_mut_ptr(), from, data.len(), stream) })?;
        self.synchronize(stream)
    }

    fn record(&mut self, stream: Handle) -> Result<Handle> {
        // An event in a capture belongs to the graph, which a relay would join and never leave.
        if C::EVENTS_NEED_THEIR_STREAM
            && self.streams.is_borrowed(stream)
            && !self.is_capturing(stream)
        {
            let relay = self.relay(stream)?;
            return self.record_on(relay);
        }
        self.record_on(stream)
    }

    fn destroy_event(&mut self, event: Handle) {
        self.spare_events.push(event);
        if let Some(stream) = self.streams.drop_event(event) {
            self.destroy_now(stream);
        }
    }

    fn is_done(&mut self, event: Handle) -> Result<bool> {
        self.poll(event, 1)
    }

    fn wait_briefly(&mut self, event: Handle) -> Result<bool> {
        self.poll(event, POLLS_A_TURN)
    }

    fn elapsed(&mut self, start: Handle, end: Handle) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live.
        self.beside_captures(|api| unsafe { api.elapsed(&mut milliseconds, start, end) }.check())?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    /// After a kernel's fault, ours or that of other code in the context, every call fails.
    fn is_lost(&mut self) -> bool {
        // SAFETY: the stream is live.
        let asked = self.beside_captures(|api| Ok(unsafe { api.query_stream(self.stream) }.code));
        !matches!(asked, Ok(0 | api::NOT_READY))
    }
}

impl<C: Context> Drop for Runtime<C> {
    fn drop(&mut self) {
        // SAFETY: all work has ended, and each handle is live.
        let _ = self.context.within(|| unsafe {
            for &module in &self.modules {
                let _ = self.api.unload(module);
            }
            for block in self.pinned.all() {
                let _ = self.api.free_pinned(block);
            }
            for &event in &self.spare_events {
                let _ = self.api.destroy_event(event);
            }
            Ok(())
        });
        for stream in self.streams.all() {
            self.destroy_now(stream);
        }
    }
}
