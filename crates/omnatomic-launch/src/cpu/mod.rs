//! Runs kernel bodies on the CPU, in workgroups as a GPU does.
//!
//! With the checks off, each thread is a `worker`. With them on, one thread runs `checked`.

mod checked;
mod coroutine;
mod job;
mod mode;
mod pool;
mod stacks;
mod team;
mod worker;
mod workgroup;

use crate::checks::Trial;
use crate::device::Addresses;
use crate::driver::{Driver, Handle, Launch};
use crate::immediate::Immediate;
use crate::{Checks, Device, Entry, Error, Image, Info, Limits, Result, Target};
use job::{Job, address, body};
use omnatomic::workgroup::Scheduler;
use pool::Pool;
use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{ptr, thread};

/// What `omnatomic` calls from inside a kernel.
static SCHEDULER: Scheduler = Scheduler {
    barrier: |site| _ = team::barrier(site) || checked::barrier(site),
    pause: || team::pause() || checked::pause(),
    memory: |layout| team::memory(layout).or_else(|| checked::memory(layout)),
};

/// At least two, so that atomics are contended even on one core.
fn threads() -> u32 {
    thread::available_parallelism().map_or(2, |n| n.get().max(2) as u32)
}

/// The device with its checks off.
fn unchecked_info() -> Info {
    Info {
        driver: format!("{} threads", threads()),
        emulated: false,
        limits: Limits {
            buffer_bytes: isize::MAX as u64,
            memory_bytes: isize::MAX as u64,
            groups: mode::most_groups(None),
            subgroup_size: 1,
            ..Limits::default()
        },
        ..Info::new("cpu", std::env::consts::ARCH, Target::Cpu)
    }
}

/// The device as it would be opened.
pub(crate) fn info() -> Info {
    let mut info = unchecked_info();
    let trial = Checks::from_environment().ok().and_then(Trial::new);
    mode::adjust(&mut info.limits, None, trial.as_ref());
    info
}

pub(crate) fn open() -> Device {
    // SAFETY: a workgroup has memory of its own until its last invocation ends, and a lock for its barrier.
    unsafe { SCHEDULER.install() };
    let cpu = Cpu {
        layouts: HashMap::new(),
        threads: threads(),
        pool: Pool::default(),
    };
    let device = Device::from_backend(unchecked_info(), Immediate::new(cpu), Addresses::Host);
    device.with_checks(Checks::from_environment().unwrap_or(Checks::Off))
}

struct Cpu {
    layouts: HashMap<Handle, Layout>,
    threads: u32,
    pool: Pool,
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

    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and no kernel is running.
        unsafe { address(buffer).copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Ok(())
    }

    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer, and no kernel is running.
        unsafe { address(buffer).copy_to_nonoverlapping(data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    fn load(&mut self, _: Image) -> Result<Handle> {
        Err(Error::Unsupported("cpu runs no PTX or SPIR-V".into()))
    }

    fn kernel(&mut self, _: Handle, entry: &Entry) -> Result<Handle> {
        // A wrong setting is reported here, since it does not concern those who open the device for its buffers.
        Checks::from_environment()?;
        body(entry).map(|_| 0)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let Some(trial) = launch.trial else {
            let job = Job::new(launch, self.threads)?;
            // SAFETY: the launch's promise. The job owns the parameters, and after a time-out the
            // buffers are never freed.
            let work = |job: &Job, thread| unsafe { worker::run(job, thread) };
            return self.pool.run(job, launch.timeout, work);
        };
        let job = Job::new(launch, 1)?;
        let seed = trial.next_launch();
        let shared = Arc::clone(trial);
        // SAFETY: as above.
        let work = move |job: &Job, _| unsafe { checked::run(job, &shared, seed) };
        let outcome = self.pool.run(job, launch.timeout, work);
        outcome.map_err(|error| match error {
            Error::Driver(why) => Error::Driver(format!("{why} ({})", trial.replay())),
            // These have no room for the seed.
            _ => {
                eprintln!("note: {}: {error} ({})", launch.entry.name, trial.replay());
                error
            }
        })
    }
}
