//! Streams for a [`Driver`], which does each piece of work as it is enqueued.

use crate::backend::Backend;
use crate::driver::{Driver, Handle, Launch};
use crate::{Entry, Image, Result};
use std::time::Duration;

const COPY_PIECE_BYTES: usize = 1 << 16;

/// An event is a reading of `clock`.
pub(crate) struct Immediate<D> {
    driver: D,
    /// The nanoseconds that kernels have run.
    clock: u64,
}

impl<D> Immediate<D> {
    pub(crate) fn new(driver: D) -> Self {
        Self { driver, clock: 0 }
    }
}

impl<D: Driver> Backend for Immediate<D> {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        self.driver.alloc(bytes)
    }

    fn free(&mut self, address: Handle) {
        self.driver.free(address);
    }

    fn load(&mut self, image: Image) -> Result<Handle> {
        self.driver.load(image)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        self.driver.kernel(module, entry)
    }

    fn fill(&mut self, _: Handle, to: Handle, words: usize, word: u32) -> Result<()> {
        self.driver.fill(to, words, word)
    }

    fn copy(&mut self, _: Handle, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        let mut piece = vec![0; bytes.min(COPY_PIECE_BYTES)];
        for offset in (0..bytes).step_by(COPY_PIECE_BYTES) {
            piece.truncate(bytes - offset);
            self.driver.read(from + offset as u64, &mut piece)?;
            self.driver.write(to + offset as u64, &piece)?;
        }
        Ok(())
    }

    unsafe fn launch(&mut self, _: Handle, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.clock += unsafe { self.driver.launch(launch) }?.as_nanos() as u64;
        Ok(())
    }

    fn write(&mut self, _: Handle, to: Handle, data: &[u8]) -> Result<()> {
        self.driver.write(to, data)
    }

    fn read(&mut self, _: Handle, from: Handle, data: &mut [u8]) -> Result<()> {
        self.driver.read(from, data)
    }

    fn record(&mut self, _: Handle) -> Result<Handle> {
        Ok(self.clock)
    }

    fn is_done(&mut self, _: Handle) -> Result<bool> {
        Ok(true)
    }

    fn elapsed(&mut self, start: Handle, end: Handle) -> Result<Duration> {
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }

    fn is_lost(&mut self) -> bool {
        self.driver.is_lost()
    }
}
