//! What the host can know of a stream's progress.
//!
//! Work is done as it is submitted, but the host learns of that only by waiting or polling, as on a
//! card. So a first poll says "not ready", and a kernel's fault is not the launch's error.

use std::time::Instant;

use crate::refusal::Fault;

#[derive(Default)]
pub(crate) struct Stream {
    submitted: u64,
    /// How much of that work the host has seen finish.
    finished: u64,
    /// What stopped the stream. Later work does not run.
    stopped: Option<Fault>,
}

/// A point in a stream: what an event records.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    position: u64,
    pub time: Instant,
}

impl Stream {
    /// Every copy and launch goes through here.
    pub(crate) fn submit(&mut self, work: impl FnOnce() -> Result<(), Fault>) {
        self.submitted += 1;
        if self.stopped.is_none() {
            self.stopped = work().err();
        }
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            position: self.submitted,
            time: Instant::now(),
        }
    }

    pub(crate) fn has_passed(&self, mark: Mark) -> bool {
        mark.position <= self.finished
    }

    pub(crate) fn wait(&mut self) -> Result<(), Fault> {
        self.stopped.map_or(Ok(()), Err)?;
        self.finished = self.submitted;
        Ok(())
    }

    /// Whether the mark had been passed before this call.
    pub(crate) fn poll(&mut self, mark: Mark) -> Result<bool, Fault> {
        let passed = self.has_passed(mark);
        if !passed && self.stopped != Some(Fault::Watchdog) {
            self.wait()?;
        }
        Ok(passed)
    }
}
