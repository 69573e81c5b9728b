//! The state of the library: whether it has started, and where the primary context is current.

use std::cell::Cell;
use std::sync::{LazyLock, Mutex, MutexGuard};

use super::machine::Warps;
use super::types::{CUcontext, CUdevice};
use crate::MISUSE;
use crate::card::Card;
use crate::refusal::{Refusal, Result, require};
use crate::settings::{SETTINGS, trace};

const PRIMARY: CUcontext = CUcontext(0xc0de);

thread_local! {
    /// How many times this thread has pushed the context.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct Library {
    started: bool,
    retained: usize,
    card: Card,
}

pub(super) fn library() -> MutexGuard<'static, Library> {
    static LIBRARY: LazyLock<Mutex<Library>> = LazyLock::new(|| {
        Mutex::new(Library {
            started: false,
            retained: 0,
            card: Card::new(Warps::new()),
        })
    });
    LIBRARY.lock().expect("a panic in a C function aborts")
}

impl Library {
    pub(super) fn start(&mut self) -> Result {
        self.started = SETTINGS.devices > 0;
        require(self.started, Refusal::NoDevice)
    }

    pub(super) fn started(&self) -> Result {
        require(self.started, Refusal::NotStarted)
    }

    pub(super) fn has(&self, device: CUdevice) -> Result {
        self.started()?;
        require(device.0 == 0, Refusal::NoSuchDevice)
    }

    pub(super) fn retain(&mut self, device: CUdevice) -> Result<CUcontext> {
        self.has(device)?;
        self.retained += 1;
        Ok(PRIMARY)
    }

    /// A real driver frees what is left. That would be a leak whenever other code shares the
    /// context, so it is reported.
    pub(super) fn release(&mut self, device: CUdevice) -> Result {
        self.has(device)?;
        self.retained = self.retained.checked_sub(1).ok_or(Refusal::NoContext)?;
        let (objects, depth) = (self.card.objects(), DEPTH.get());
        // After a fault nothing can be destroyed.
        let leaked = objects > 0 && self.card.fault.is_none();
        if self.retained == 0 && (leaked || depth > 0) {
            eprintln!("{MISUSE}: {objects} objects and {depth} pushes outlive the context");
        }
        trace(format_args!("released the context"));
        Ok(())
    }

    pub(super) fn push(&self, context: CUcontext) -> Result {
        self.started()?;
        require(context == PRIMARY && self.retained > 0, Refusal::NoContext)?;
        DEPTH.set(DEPTH.get() + 1);
        Ok(())
    }

    pub(super) fn pop(&self) -> Result<CUcontext> {
        self.started()?;
        DEPTH.set(DEPTH.get().checked_sub(1).ok_or(Refusal::NoContext)?);
        Ok(PRIMARY)
    }

    /// The device, if its context is current and no kernel has failed in it.
    pub(super) fn card(&mut self) -> Result<&mut Card> {
        self.started()?;
        require(self.retained > 0 && DEPTH.get() > 0, Refusal::NoContext)?;
        match self.card.fault {
            Some(fault) => Err(Refusal::Fault(fault)),
            None => Ok(&mut self.card),
        }
    }
}
