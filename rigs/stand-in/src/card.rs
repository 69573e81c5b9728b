//! One device: the objects that a caller makes on it, and what the host may know of its progress.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::time::Duration;

use crate::chip::{Chip, Machine};
use crate::counts::tally;
use crate::handle::{Handle, new_handle};
use crate::refusal::Refusal::{self, BadValue, DeadHandle};
use crate::refusal::{Fault, Result, require};
use crate::settings::SETTINGS;
use crate::stream::{Mark, Streams, Work};

pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCKS: u32 = i32::MAX as u32;
const MAX_ROWS: u32 = 65_535;

/// A host that asks this many times, and submits nothing meanwhile, is waiting. Fewer are only looks.
pub const POLLS_IN_A_WAIT: u32 = 50;

thread_local! {
    /// Whether this thread has said that its calls have nothing to do with any capture.
    pub(crate) static RELAXED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Card {
    chip: Chip,
    pub streams: Streams,
    allocations: usize,
    allocated_bytes: usize,
    /// Once recorded, each has a mark.
    events: HashMap<Handle, Option<Mark>>,
    graphs: HashMap<Handle, Vec<Work>>,
    /// Since the last submission or wait.
    polls: u32,
    /// Whether a kernel has started that never ends.
    hung: bool,
    /// A kernel's fault, once the host has seen it.
    pub fault: Option<Fault>,
}

fn live<T>(objects: &mut HashMap<Handle, T>, handle: Handle) -> Result<&mut T> {
    objects.get_mut(&handle).ok_or(DeadHandle)
}

fn destroy<T>(objects: &mut HashMap<Handle, T>, handle: Handle) -> Result {
    objects.remove(&handle).map(drop).ok_or(DeadHandle)
}

impl Card {
    pub(crate) fn new(machine: impl Machine + 'static) -> Self {
        Self {
            chip: Chip::new(machine),
            streams: Streams::new(),
            allocations: 0,
            allocated_bytes: 0,
            events: HashMap::new(),
            graphs: HashMap::new(),
            polls: 0,
            hung: false,
            fault: None,
        }
    }

    /// How many things were made and not destroyed.
    pub(crate) fn objects(&self) -> usize {
        let others = self.events.len() + self.graphs.len() + self.chip.modules.len();
        self.allocations + self.chip.pinned.live() + self.streams.made() + others
    }

    /// Guards the calls that a graph could not repeat.
    fn spare_captures(&self) -> Result {
        let harmless = RELAXED.get() || !self.streams.any_is_capturing();
        require(harmless, Refusal::Capturing)
    }

    pub(crate) fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.spare_captures()?;
        require(bytes > 0, BadValue("an allocation of no bytes"))?;
        let free = SETTINGS.free - self.allocated_bytes;
        require(bytes <= free, Refusal::OutOfMemory)?;
        self.allocations += 1;
        self.allocated_bytes += bytes;
        tally(|counts| counts.allocations += 1);
        Ok(self.chip.machine.allocate(bytes))
    }

    /// A driver may wait for the device first, and need not. This one never does.
    pub(crate) fn free(&mut self, address: u64) -> Result {
        self.spare_captures()?;
        let freed = self.chip.machine.release(address);
        self.allocated_bytes -= freed.ok_or(BadValue("not the start of an allocation"))?;
        self.allocations -= 1;
        tally(|counts| counts.frees += 1);
        Ok(())
    }

    pub(crate) fn pin(&mut self, bytes: usize, flags: u32) -> Result<*mut c_void> {
        self.spare_captures()?;
        require(flags == 0, Refusal::NotModelled("pinned memory with flags"))?;
        tally(|counts| counts.allocations += 1);
        Ok(self.chip.pinned.allocate(bytes)?.cast())
    }

    /// As with [`free`](Self::free), there is no wait.
    pub(crate) fn unpin(&mut self, address: *mut c_void) -> Result {
        self.spare_captures()?;
        tally(|counts| counts.frees += 1);
        self.chip.pinned.free(address.addr())
    }

    pub(crate) fn submit(&mut self, stream: Handle, work: Work) -> Result {
        let mut inside = |address, bytes| {
            let found = self.chip.machine.memory(address, bytes).is_some();
            require(found, BadValue("a range outside any allocation"))
        };
        match work {
            Work::Fill { to, words, .. } => {
                require(to.is_multiple_of(4), BadValue("a misaligned word"))?;
                inside(to, words.saturating_mul(4))?;
            }
            Work::Copy { from, to, bytes } => inside(from, bytes).and(inside(to, bytes))?,
            Work::FromHost { to, bytes, .. } => {
                inside(to, bytes)?;
                tally(|counts| counts.copies_from_host += 1);
            }
            Work::ToHost { from, bytes, .. } => {
                inside(from, bytes)?;
                tally(|counts| counts.copies_to_host += 1);
            }
            Work::Launch { .. } => tally(|counts| counts.launches += 1),
        }
        self.polls = 0;
        self.streams.submit(stream, work)
    }

    /// `argument` is given a parameter's position and size, and returns its bytes.
    pub(crate) fn launch(
        &mut self,
        stream: Handle,
        function: Handle,
        grid: [u32; 3],
        threads: u32,
        dynamic_shared_bytes: u32,
        argument: impl Fn(usize, usize) -> Result<Vec<u8>>,
    ) -> Result {
        let sizes = self.chip.parameter_sizes(function)?.into_iter();
        let limits = [MAX_BLOCKS, MAX_ROWS, MAX_ROWS, MAX_THREADS];
        let mut asked = grid.into_iter().chain([threads]).zip(limits);
        let fits = asked.all(|(size, limit)| (1..=limit).contains(&size));
        require(fits, BadValue("an empty or oversized grid or block"))?;
        let arguments = sizes.enumerate().map(|(n, size)| argument(n, size));
        let arguments = arguments.collect::<Result<_>>()?;
        self.submit(
            stream,
            Work::Launch {
                function,
                grid,
                threads,
                dynamic_shared_bytes,
                arguments,
            },
        )
    }

    pub(crate) fn create_stream(&mut self) -> Handle {
        let handle = new_handle();
        self.streams.create(handle);
        handle
    }

    /// It is not ready only if a kernel never ends.
    fn reach(&mut self, mark: &Mark) -> Result {
        self.polls = 0;
        require(!self.hung, Refusal::NotReady)?;
        match self.streams.reach(mark, &mut |work| self.chip.run(work)) {
            Ok(()) => Ok(()),
            Err(Fault::Watchdog) => {
                self.hung = true;
                Err(Refusal::NotReady)
            }
            Err(fault) => Err(self.fail(fault)),
        }
    }

    fn fail(&mut self, fault: Fault) -> Refusal {
        Refusal::Fault(*self.fault.insert(fault))
    }

    pub(crate) fn wait(&mut self, stream: Handle) -> Result {
        self.spare_captures()?;
        if !self.streams.is_only_copying(stream)? {
            tally(|counts| counts.waits += 1);
        }
        let end = self.streams.mark(stream)?;
        match self.reach(&end) {
            Err(Refusal::NotReady) => Err(self.fail(Fault::Watchdog)),
            other => other,
        }
    }

    /// Counts one more look at something unfinished, and refuses it unless that makes a wait.
    fn keep_polling(&mut self) -> Result {
        self.polls += 1;
        require(self.polls >= POLLS_IN_A_WAIT, Refusal::NotReady)?;
        tally(|counts| counts.waits += 1);
        Ok(())
    }

    pub(crate) fn poll_stream(&mut self, stream: Handle) -> Result {
        self.spare_captures()?;
        if self.streams.is_idle(stream)? {
            return Ok(());
        }
        self.keep_polling()?;
        let end = self.streams.mark(stream)?;
        self.reach(&end)
    }

    pub(crate) fn create_event(&mut self) -> Handle {
        let handle = new_handle();
        self.events.insert(handle, None);
        handle
    }

    pub(crate) fn record(&mut self, event: Handle, stream: Handle) -> Result {
        *live(&mut self.events, event)? = Some(self.streams.mark(stream)?);
        self.polls = 0;
        Ok(())
    }

    /// Refuses an event whose stream has since been destroyed, or is now being captured.
    pub(crate) fn check_stream_of(&mut self, event: Handle) -> Result {
        match live(&mut self.events, event)? {
            Some(mark) => require(!self.streams.is_capturing(mark.stream)?, Refusal::Capturing),
            None => Ok(()),
        }
    }

    pub(crate) fn wait_for(&mut self, stream: Handle, event: Handle) -> Result {
        let mark = live(&mut self.events, event)?.clone();
        self.streams.wait_for(stream, mark)
    }

    pub(crate) fn poll(&mut self, event: Handle) -> Result {
        self.spare_captures()?;
        match live(&mut self.events, event)?.clone() {
            Some(mark) if !self.streams.has_passed(&mark) => {
                self.keep_polling()?;
                self.reach(&mark)
            }
            _ => Ok(()),
        }
    }

    /// In milliseconds, and negative if the events are the wrong way round.
    pub(crate) fn elapsed(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let mut time = |event| {
            let mark = live(&mut self.events, event)?.as_ref().ok_or(DeadHandle)?;
            mark.time().ok_or(Refusal::NotReady)
        };
        let (start, end) = (time(start)?, time(end)?);
        let milliseconds = |time: Duration| time.as_secs_f32() * 1e3;
        Ok(milliseconds(end - start) - milliseconds(start - end))
    }

    pub(crate) fn destroy_event(&mut self, event: Handle) -> Result {
        destroy(&mut self.events, event)
    }

    pub(crate) fn load(&mut self, code: &[u8]) -> Result<Handle> {
        let handle = new_handle();
        self.chip.load(handle, code).map(|()| handle)
    }

    pub(crate) fn function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let handle = new_handle();
        self.chip.find(handle, module, name).map(|()| handle)
    }

    pub(crate) fn unload(&mut self, module: Handle) -> Result {
        self.chip.unload(module)
    }

    pub(crate) fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let work = self.streams.end_capture(stream)?;
        Ok(self.add_graph(work))
    }

    /// A graph that can be launched is a copy of the one that was captured.
    pub(crate) fn instantiate(&mut self, graph: Handle) -> Result<Handle> {
        let work = live(&mut self.graphs, graph)?.clone();
        Ok(self.add_graph(work))
    }

    fn add_graph(&mut self, work: Vec<Work>) -> Handle {
        let handle = new_handle();
        self.graphs.insert(handle, work);
        handle
    }

    pub(crate) fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let mut work = live(&mut self.graphs, graph)?.iter();
        work.try_for_each(|work| self.streams.submit(stream, work.clone()))
    }

    pub(crate) fn destroy_graph(&mut self, graph: Handle) -> Result {
        destroy(&mut self.graphs, graph)
    }
}
