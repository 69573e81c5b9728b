//! A back end that may have been lost, and how the host waits for it.

use crate::backend::Backend;
use crate::{Error, Result};
use std::thread;
use std::time::{Duration, Instant};

/// How long the host waits for work, unless it is told otherwise.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Connection {
    /// `None` after a time-out.
    backend: Option<Box<dyn Backend>>,
    lost: bool,
}

impl Connection {
    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Some(Box::new(backend)),
            lost: false,
        }
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.lost
    }

    pub(crate) fn call<R>(&mut self, f: impl FnOnce(&mut dyn Backend) -> Result<R>) -> Result<R> {
        let backend = self.backend.as_deref_mut().filter(|_| !self.lost);
        let backend = backend.ok_or(Error::Lost)?;
        let result = f(backend);
        match result {
            Ok(_) => {}
            Err(Error::TimedOut(_)) => self.abandon(),
            Err(_) => self.lost = backend.is_lost(),
        }
        result
    }

    /// Makes a call that nobody waits on. It leaves a fault for the next [`call`](Self::call) to
    /// find and report. After a time-out it does nothing.
    pub(crate) fn tidy<R>(&mut self, f: impl FnOnce(&mut dyn Backend) -> R) -> Option<R> {
        Some(f(self.backend.as_deref_mut()?))
    }

    /// A kernel that overran still uses its buffers, and tearing a driver down waits for it to end.
    pub(crate) fn abandon(&mut self) {
        self.lost = true;
        std::mem::forget(self.backend.take());
    }
}

/// Asks until the answer is yes, since CUDA's blocking calls have no time-out: eagerly at first, as
/// most kernels are short.
pub(crate) fn poll(timeout: Duration, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_done()? {
        match start.elapsed() {
            waited if waited > timeout => return Err(Error::TimedOut(timeout)),
            waited if waited > Duration::from_millis(20) => {
                thread::sleep(Duration::from_micros(200));
            }
            _ => thread::yield_now(),
        }
    }
    Ok(())
}
