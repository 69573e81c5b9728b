//! Runs kernel bodies on threads, in workgroups as a GPU does.

mod job;
mod stacks;
mod team;
mod workgroup;

use crate::driver::{Driver, Handle, Launch};
use crate::{Device, Entry, Error, Image, Info, Limits, Result, Target};
use job::Job;
use stacks::Stacks;
use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{ptr, thread};

/// After a time-out no invocation starts, and those under way get this long to return.
const GRACE: Duration = Duration::from_secs(1);

/// At least two, so that atomics are contended even on one core.
fn threads() -> u32 {
    thread::available_parallelism().map_or(2, |n| n.get().max(2) as u32)
}

pub(crate) fn info() -> Info {
    Info {
        driver: format!("{} threads", threads()),
        emulated: false,
        limits: Limits {
            buffer_bytes: isize::MAX as u64,
            memory_bytes: isize::MAX as u64,
            groups: i32::MAX as u32,
            subgroup_size: 1,
            ..Limits::default()
        },
        ..Info::new("cpu", std::env::consts::ARCH, Target::Cpu)
    }
}

pub(crate) fn open() -> Device {
    // SAFETY: a workgroup has memory of its own until its last team ends, and a lock for its barrier.
    unsafe { team::SCHEDULER.install() };
    Device::from_driver(info(), Cpu::default())
}

/// A buffer's handle is its address.
#[derive(Default)]
struct Cpu {
    layouts: HashMap<Handle, Layout>,
}

fn address(buffer: Handle) -> *mut u8 {
    ptr::with_exposed_provenance_mut(buffer as usize)
}

impl Driver for Cpu {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let failed = || Error::OutOfMemory(format!("could not allocate {bytes} bytes on cpu"));
        let layout = Layout::from_size_align(bytes, 256).map_err(|_| failed())?;
        // SAFETY: `bytes` is positive.
        let start = ptr::NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(failed)?;
        let handle = start.as_ptr().expose_provenance() as Handle;
        self.layouts.insert(handle, layout);
        Ok(handle)
    }

    fn free(&mut self, buffer: Handle) {
        if let Some(layout) = self.layouts.remove(&buffer) {
            // SAFETY: `alloc` made it with this layout.
            unsafe { alloc::dealloc(address(buffer), layout) }
        }
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        let start = address(buffer).cast::<std::mem::MaybeUninit<u32>>();
        // SAFETY: the words lie in a live buffer, and no kernel is running.
        unsafe { std::slice::from_raw_parts_mut(start, words) }
            .fill(std::mem::MaybeUninit::new(word));
        Ok(())
    }

    fn write(&mut self, buffer: Handle, offset: usize, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and no kernel is running.
        unsafe {
            address(buffer)
                .add(offset)
                .copy_from_nonoverlapping(data.as_ptr(), data.len())
        };
        Ok(())
    }

    fn read(&mut self, buffer: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and no kernel is running.
        unsafe {
            address(buffer)
                .add(offset)
                .copy_to_nonoverlapping(data.as_mut_ptr(), data.len())
        };
        Ok(())
    }

    fn load(&mut self, _: Image) -> Result<Handle> {
        Err(Error::Unsupported("cpu runs no PTX or SPIR-V".into()))
    }

    fn kernel(&mut self, _: Handle, entry: &Entry) -> Result<Handle> {
        body(entry).map(|_| 0)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let job = Arc::new(Job::new(launch, threads())?);
        // Not scoped threads: nothing can stop or join an invocation that hangs.
        let (running, all_ended) = mpsc::channel::<Infallible>();
        let spawn = |thread| {
            let (job, running) = (Arc::clone(&job), running.clone());
            thread::Builder::new().spawn(move || {
                let _running = running;
                // SAFETY: the launch's promise. The thread shares ownership of the parameters, and
                // after a time-out the buffers are never freed.
                unsafe { job.run(thread) }
            })
        };
        let threads: Vec<_> = (0..job.threads).map(spawn).collect();
        drop(running);
        if threads.iter().any(|thread| thread.is_err()) {
            job.cancel();
        }

        let ends_within = |time| all_ended.recv_timeout(time) != Err(RecvTimeoutError::Timeout);
        if !ends_within(launch.timeout) {
            job.cancel();
            ends_within(GRACE);
            return Err(Error::TimedOut(launch.timeout));
        }
        threads
            .into_iter()
            .try_fold(Duration::ZERO, |longest, thread| {
                let time = thread
                    .map_err(|error| Error::Driver(format!("could not start a thread: {error}")))?
                    .join()
                    .map_err(|_| Error::Driver(format!("{} panicked", launch.entry.name)))??;
                Ok(longest.max(time))
            })
    }
}

fn body(entry: &Entry) -> Result<omnatomic_kernel::CpuBody> {
    entry
        .cpu
        .ok_or_else(|| Error::Unsupported(format!("{} was not built for cpu", entry.name)))
}
