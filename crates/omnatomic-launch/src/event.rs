//! Points in a stream.

use crate::connection::poll;
use crate::device::State;
use crate::driver::Handle;
use crate::ledger::Point;
use crate::{Device, Error, Result};
use std::time::Duration;

/// The point in a stream after some work, from [`Stream::record`](crate::Stream::record).
#[derive(Debug)]
pub struct Event {
    pub(crate) device: Device,
    pub(crate) handle: Handle,
    pub(crate) point: Point,
}

impl Event {
    /// Whether the work before it has ended. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        let state = &mut *self.device.state();
        let done = state.call(|backend| backend.is_done(self.handle))?;
        if done {
            self.note_done(state);
        }
        Ok(done)
    }

    /// Waits for the work before it, for at most the [time-out](Device::with_timeout).
    pub fn wait(&self) -> Result<()> {
        self.wait_within(self.device.timeout)
    }

    /// Waits for both events, and returns the time between them by the device's own clock. Only
    /// CUDA and HIP count the time in which the device was idle.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        self.device.require_own(&earlier.device, "the event")?;
        self.wait()?;
        earlier.wait()?;
        let mut state = self.device.state();
        state.call(|backend| backend.elapsed(earlier.handle, self.handle))
    }

    pub(crate) fn wait_within(&self, timeout: Duration) -> Result<()> {
        // The lock is taken for each look, so that other threads can enqueue meanwhile.
        let is_done = || {
            let mut state = self.device.state();
            state.call(|backend| backend.wait_briefly(self.handle))
        };
        let waited = poll(timeout, is_done);
        let state = &mut *self.device.state();
        match waited {
            Ok(()) => self.note_done(state),
            Err(Error::TimedOut(_)) => state.ledger.connection.abandon(),
            Err(_) => {}
        }
        waited
    }

    fn note_done(&self, state: &mut State) {
        state.ledger.reached(self.point);
        state.ledger.reclaim();
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let connection = &mut self.device.state().ledger.connection;
        connection.tidy(|backend| backend.destroy_event(self.handle));
    }
}
