//! One device: its memory, and the objects that a caller makes on it.

use std::collections::HashMap;
use std::time::Duration;

use omnatomic_launch::Error;
use omnatomic_ptx_interpreter::{Interpreter, Machine, Schedule};

use crate::jit;
use crate::refusal::Refusal::{self, BadValue, DeadHandle};
use crate::refusal::{Fault, Result, require};
use crate::settings::{SETTINGS, trace};
use crate::stream::{Mark, Stream};

pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCKS: u32 = i32::MAX as u32;
pub(crate) const SHARED_BYTES: u32 = 48 << 10;

/// Never 0, and never used twice, even for another kind of object.
pub(crate) type Handle = usize;

pub(crate) struct Card {
    machine: Machine,
    last_handle: Handle,
    allocations: usize,
    allocated_bytes: usize,
    streams: HashMap<Handle, Stream>,
    /// Once recorded, each has a stream and a point in it.
    events: HashMap<Handle, Option<(Handle, Mark)>>,
    /// The interpreter's number for each.
    modules: HashMap<Handle, usize>,
    functions: HashMap<Handle, Function>,
    /// A kernel's fault, once the host has seen it.
    pub fault: Option<Fault>,
}

struct Function {
    name: String,
    module: Handle,
    kernel: usize,
}

fn live<T>(objects: &mut HashMap<Handle, T>, handle: Handle) -> Result<&mut T> {
    objects.get_mut(&handle).ok_or(DeadHandle)
}

fn destroy<T>(objects: &mut HashMap<Handle, T>, handle: Handle) -> Result {
    objects.remove(&handle).map(drop).ok_or(DeadHandle)
}

impl Card {
    pub(crate) fn new() -> Self {
        let interpreter = Interpreter {
            sm: SETTINGS.sm,
            schedule: match SETTINGS.sm {
                ..70 => Schedule::LockStep,
                _ => Schedule::Independent,
            },
            step_budget: SETTINGS.steps,
            ..Interpreter::default()
        };
        Self {
            machine: Machine::new(interpreter),
            last_handle: 0,
            allocations: 0,
            allocated_bytes: 0,
            streams: HashMap::new(),
            events: HashMap::new(),
            modules: HashMap::new(),
            functions: HashMap::new(),
            fault: None,
        }
    }

    /// How many things were made and not destroyed.
    pub(crate) fn objects(&self) -> usize {
        self.allocations + self.streams.len() + self.events.len() + self.modules.len()
    }

    fn new_handle(&mut self) -> Handle {
        self.last_handle += 1;
        self.last_handle
    }

    fn note_fault<T>(&mut self, outcome: std::result::Result<T, Fault>) -> Result<T> {
        outcome.map_err(|fault| Refusal::Fault(*self.fault.get_or_insert(fault)))
    }

    pub(crate) fn allocate(&mut self, bytes: usize) -> Result<u64> {
        require(bytes > 0, BadValue("an allocation of no bytes"))?;
        let free = SETTINGS.free - self.allocated_bytes;
        require(bytes <= free, Refusal::OutOfMemory)?;
        self.allocations += 1;
        self.allocated_bytes += bytes;
        Ok(self.machine.allocate(bytes))
    }

    pub(crate) fn free(&mut self, address: u64) -> Result {
        let freed = self.machine.release(address);
        self.allocated_bytes -= freed.ok_or(BadValue("not the start of an allocation"))?;
        self.allocations -= 1;
        Ok(())
    }

    /// Submits a copy or a fill of these bytes.
    pub(crate) fn transfer(
        &mut self,
        stream: Handle,
        address: u64,
        bytes: usize,
        work: impl FnOnce(&mut [u8]),
    ) -> Result {
        let memory = self.machine.memory(address, bytes);
        let memory = memory.ok_or(BadValue("a range outside any allocation"))?;
        live(&mut self.streams, stream)?.submit(|| {
            work(memory);
            Ok(())
        });
        Ok(())
    }

    pub(crate) fn create_stream(&mut self) -> Handle {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream::default());
        handle
    }

    pub(crate) fn wait(&mut self, stream: Handle) -> Result {
        let outcome = live(&mut self.streams, stream)?.wait();
        self.note_fault(outcome)
    }

    pub(crate) fn destroy_stream(&mut self, stream: Handle) -> Result {
        destroy(&mut self.streams, stream)
    }

    pub(crate) fn create_event(&mut self) -> Handle {
        let handle = self.new_handle();
        self.events.insert(handle, None);
        handle
    }

    pub(crate) fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let mark = live(&mut self.streams, stream)?.mark();
        *live(&mut self.events, event)? = Some((stream, mark));
        Ok(())
    }

    pub(crate) fn poll(&mut self, event: Handle) -> Result {
        let Some((stream, mark)) = *live(&mut self.events, event)? else {
            return Ok(());
        };
        let outcome = live(&mut self.streams, stream)?.poll(mark);
        require(self.note_fault(outcome)?, Refusal::NotReady)
    }

    pub(crate) fn elapsed(&mut self, start: Handle, end: Handle) -> Result<Duration> {
        let mut time = |event| {
            let (stream, mark) = live(&mut self.events, event)?.ok_or(DeadHandle)?;
            let passed = live(&mut self.streams, stream)?.has_passed(mark);
            require(passed, Refusal::NotReady).map(|()| mark.time)
        };
        let start = time(start)?;
        Ok(time(end)? - start)
    }

    pub(crate) fn destroy_event(&mut self, event: Handle) -> Result {
        destroy(&mut self.events, event)
    }

    pub(crate) fn load(&mut self, ptx: &str) -> Result<Handle> {
        let module = self.machine.parse(jit::accept(ptx)?).map_err(bad_code)?;
        let handle = self.new_handle();
        self.modules.insert(handle, module);
        Ok(handle)
    }

    pub(crate) fn function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let kernel = match self.machine.decode(*live(&mut self.modules, module)?, name) {
            Err(Error::Invalid(_)) => return Err(Refusal::NotFound),
            decoded => decoded.map_err(bad_code)?,
        };
        let fits = self.machine.shared_bytes(kernel) <= SHARED_BYTES as usize;
        require(fits, Refusal::BadCode("too much shared data".into()))?;
        let (handle, name) = (self.new_handle(), name.into());
        let function = Function {
            name,
            module,
            kernel,
        };
        self.functions.insert(handle, function);
        Ok(handle)
    }

    pub(crate) fn unload(&mut self, module: Handle) -> Result {
        self.functions
            .retain(|_, function| function.module != module);
        destroy(&mut self.modules, module)
    }

    /// `argument` is given a parameter's position and size, and returns its bytes.
    pub(crate) fn launch(
        &mut self,
        stream: Handle,
        function: Handle,
        blocks: u32,
        threads: u32,
        argument: impl Fn(usize, usize) -> Result<Vec<u8>>,
    ) -> Result {
        let Function { name, kernel, .. } = &*live(&mut self.functions, function)?;
        let fits = (1..=MAX_BLOCKS).contains(&blocks) && (1..=MAX_THREADS).contains(&threads);
        require(fits, BadValue("an empty or oversized grid or block"))?;
        let sizes = self.machine.parameter_sizes(*kernel).into_iter();
        let arguments = sizes.enumerate().map(|(n, size)| argument(n, size));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        live(&mut self.streams, stream)?.submit(|| {
            trace(format_args!("launched {name}, {blocks} of {threads}"));
            self.machine
                .run(*kernel, blocks, threads, &arguments, Duration::MAX)
                .map(drop)
                .map_err(|error| fault(name, &error))
        });
        Ok(())
    }
}

fn bad_code(error: Error) -> Refusal {
    Refusal::BadCode(error.to_string())
}

/// A card says only what kind of fault it was. The interpreter's own account is worth printing.
fn fault(kernel: &str, error: &Error) -> Fault {
    let account = error.to_string();
    eprintln!("stand-in: {kernel}: {account}");
    match error {
        Error::TimedOut(_) => Fault::Watchdog,
        _ if account.contains("misaligned") => Fault::Misaligned,
        _ if account.contains("out-of-bounds") => Fault::IllegalAddress,
        _ => Fault::Other,
    }
}
