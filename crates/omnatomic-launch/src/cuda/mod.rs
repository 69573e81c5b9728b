//! The CUDA driver API, through `cudarc`'s raw bindings: its safe layer has no time-out.

mod library;

pub(crate) use library::{Card, list};

use crate::driver::{Driver, Handle, Launch};
use crate::{Device, Entry, Error, Image, Result};
use cudarc::driver::sys::{self, CUjit_option, CUresult};
use library::{call, check};
use std::ffi::{CStr, CString, c_void};
use std::time::{Duration, Instant};
use std::{ptr, thread};

/// A stream of our own in the device's primary context, which other CUDA code in the process shares.
/// A buffer's handle is its device address.
struct Cuda {
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
    /// Recorded before and after a launch.
    events: [sys::CUevent; 2],
    modules: Vec<sys::CUmodule>,
    functions: Vec<sys::CUfunction>,
    /// Whether a kernel was started and did not end well.
    faulted: bool,
}

// SAFETY: these handles work on any thread where the context is current, which each call sees to.
unsafe impl Send for Cuda {}

pub(crate) fn open(card: Card) -> Result<Device> {
    let mut context = ptr::null_mut();
    // SAFETY: the driver listed the device.
    unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, card.device)) }?;
    let mut cuda = Cuda {
        device: card.device,
        context,
        stream: ptr::null_mut(),
        events: [ptr::null_mut(); 2],
        modules: Vec::new(),
        functions: Vec::new(),
        faulted: false,
    };
    let _current = cuda.enter()?;
    // SAFETY: the context is current.
    unsafe {
        call!(cuStreamCreate(
            &mut cuda.stream,
            sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32
        ))?;
        for event in &mut cuda.events {
            call!(cuEventCreate(
                event,
                sys::CUevent_flags::CU_EVENT_DEFAULT as u32
            ))?;
        }
    }
    Ok(Device::from_driver(card.info, cuda))
}

/// While it lives the context is current; then the thread has back the one it had.
struct Current;

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
    }
}

impl Cuda {
    fn enter(&self) -> Result<Current> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.context)) }.map(|()| Current)
    }

    /// Enqueues a transfer and waits for it.
    fn transfer(&self, enqueue: impl FnOnce(sys::CUstream) -> Result<()>) -> Result<()> {
        let _current = self.enter()?;
        enqueue(self.stream)?;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.stream)) }
    }

    /// Polls, since no blocking call has a time-out: eagerly at first, as most kernels are short.
    fn wait(&self, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            // SAFETY: the event is live and recorded.
            match unsafe { sys::cuEventQuery(self.events[1]) } {
                CUresult::CUDA_ERROR_NOT_READY => {}
                code => return check("the kernel", code),
            }
            match start.elapsed() {
                waited if waited > timeout => return Err(Error::TimedOut(timeout)),
                waited if waited > Duration::from_millis(20) => {
                    thread::sleep(Duration::from_micros(200))
                }
                _ => thread::yield_now(),
            }
        }
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("PTX and its names cannot hold a NUL".into()))
}

impl Driver for Cuda {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let (_current, mut address) = (self.enter()?, 0);
        // SAFETY: the context is current.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }.map(|()| address)
    }

    fn free(&mut self, buffer: Handle) {
        if let Ok(_current) = self.enter() {
            // SAFETY: the buffer is live, and the stream is idle.
            unsafe { sys::cuMemFree_v2(buffer) };
        }
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        // SAFETY: the words lie in a live buffer.
        self.transfer(|stream| unsafe { call!(cuMemsetD32Async(buffer, word, words, stream)) })
    }

    fn write(&mut self, buffer: Handle, offset: usize, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and `data` outlives the wait.
        self.transfer(|stream| unsafe {
            call!(cuMemcpyHtoDAsync_v2(
                buffer + offset as u64,
                data.as_ptr().cast(),
                data.len(),
                stream
            ))
        })
    }

    fn read(&mut self, buffer: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and `data` outlives the wait.
        self.transfer(|stream| unsafe {
            call!(cuMemcpyDtoHAsync_v2(
                data.as_mut_ptr().cast(),
                buffer + offset as u64,
                data.len(),
                stream
            ))
        })
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        let Image::Ptx(text) = image else {
            return Err(Error::Unsupported("CUDA runs only PTX".into()));
        };
        let (text, _current) = (c_string(text)?, self.enter()?);
        let (mut module, mut log) = (ptr::null_mut(), [0u8; 4096]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len() - 1),
        ];
        // SAFETY: the text ends in a NUL, and the log has the size given.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                text.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        let log = CStr::from_bytes_until_nul(&log)
            .unwrap_or_default()
            .to_string_lossy();
        match loaded {
            Err(Error::Driver(why)) if !log.is_empty() => {
                return Err(Error::Driver(format!("{why}: {}", log.trim_end())));
            }
            other => other?,
        }
        self.modules.push(module);
        Ok(self.modules.len() as Handle - 1)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        let (name, _current, mut function) =
            (c_string(entry.name)?, self.enter()?, ptr::null_mut());
        // SAFETY: the module is loaded.
        unsafe {
            call!(cuModuleGetFunction(
                &mut function,
                self.modules[module as usize],
                name.as_ptr()
            ))
        }?;
        self.functions.push(function);
        Ok(self.functions.len() as Handle - 1)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let _current = self.enter()?;
        let scalars: Vec<u64> = launch
            .buffers
            .iter()
            .flat_map(|&(address, bytes)| [address, bytes as u64])
            .collect();
        let mut arguments = vec![launch.params.as_ptr().cast_mut().cast::<c_void>()];
        arguments.extend(
            scalars
                .iter()
                .map(|scalar| ptr::from_ref(scalar).cast_mut().cast()),
        );
        let (function, [before, after]) = (self.functions[launch.kernel as usize], self.events);
        let mut milliseconds = 0.0;
        // SAFETY: the arguments match the kernel, by the caller's promise, and the driver only reads them.
        unsafe {
            call!(cuEventRecord(before, self.stream))?;
            call!(cuLaunchKernel(
                function,
                launch.grid[0],
                launch.grid[1],
                launch.grid[2],
                launch.entry.workgroup_size,
                1,
                1,
                0,
                self.stream,
                arguments.as_mut_ptr(),
                ptr::null_mut()
            ))?;
            call!(cuEventRecord(after, self.stream))
                .and_then(|()| self.wait(launch.timeout))
                .inspect_err(|_| self.faulted = true)?;
            call!(cuEventElapsedTime(&mut milliseconds, before, after))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn is_lost(&mut self) -> bool {
        // Other code shares the context and may have killed it, after which even an idle wait fails.
        self.faulted || self.transfer(|_| Ok(())).is_err()
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: the stream is idle, and each handle is live or, if opening failed, skipped.
        unsafe {
            if let Ok(_current) = self.enter() {
                for &module in &self.modules {
                    sys::cuModuleUnload(module);
                }
                for event in self.events.into_iter().filter(|event| !event.is_null()) {
                    sys::cuEventDestroy_v2(event);
                }
                if !self.stream.is_null() {
                    sys::cuStreamDestroy_v2(self.stream);
                }
            }
            sys::cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}
