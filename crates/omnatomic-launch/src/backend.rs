//! What a [`Device`](crate::Device) asks of the hardware: work that is enqueued, and ways to wait for it.

use crate::driver::{Handle, Launch};
use crate::{Entry, Image, Result};
use std::time::Duration;

/// An open device with streams. Memory is named by its address, so a part of a buffer is a sum.
///
/// The caller passes only live handles and ranges that lie inside their buffers, and frees nothing
/// that unfinished work uses. After a time-out it makes no further call, and never drops the back end.
pub(crate) trait Backend: Send {
    /// Allocates any contents. `bytes` is a positive multiple of 4.
    fn alloc(&mut self, bytes: usize) -> Result<Handle>;

    /// Allocates the host's own memory, of any contents, if [`copy`](Self::copy) can reach such memory
    /// without a wait. [`free`](Self::free) takes it back.
    fn alloc_pinned(&mut self, _bytes: usize) -> Result<Option<Handle>> {
        Ok(None)
    }

    fn free(&mut self, address: Handle);

    /// Gives an address to the bytes at `offset` in another library's buffer, which CUDA's have already.
    fn borrow(&mut self, _buffer: u64, _offset: u64, _bytes: usize) -> Result<Handle> {
        unreachable!("only a borrowed Vulkan device is asked")
    }

    /// Ends the borrowing of an address. Unfinished work may still use the memory.
    fn give_back(&mut self, _address: Handle) {}

    fn load(&mut self, image: Image) -> Result<Handle>;

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle>;

    /// The stream of the blocking calls, which lasts as long as the device.
    fn own_stream(&self) -> Handle {
        0
    }

    /// By default all streams are one, which keeps every order that was asked for.
    fn create_stream(&mut self) -> Result<Handle> {
        Ok(0)
    }

    /// Work already on the stream still runs.
    fn destroy_stream(&mut self, _stream: Handle) {}

    fn wait_for(&mut self, _stream: Handle, _event: Handle) -> Result<()> {
        Ok(())
    }

    /// Whether the stream's owner is recording its work into a graph, so that none of it runs.
    fn is_capturing(&mut self, _stream: Handle) -> bool {
        false
    }

    fn fill(&mut self, stream: Handle, to: Handle, words: usize, word: u32) -> Result<()>;

    fn copy(&mut self, stream: Handle, from: Handle, to: Handle, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for [`Stream::launch`](crate::Stream::launch).
    unsafe fn launch(&mut self, stream: Handle, launch: &Launch<'_>) -> Result<()>;

    /// Returns once the copy has ended.
    fn write(&mut self, stream: Handle, to: Handle, data: &[u8]) -> Result<()>;

    /// Returns once the copy has ended.
    fn read(&mut self, stream: Handle, from: Handle, data: &mut [u8]) -> Result<()>;

    /// Makes an event that follows the stream's work so far.
    fn record(&mut self, stream: Handle) -> Result<Handle>;

    fn destroy_event(&mut self, _event: Handle) {}

    fn is_done(&mut self, event: Handle) -> Result<bool>;

    /// As `is_done`, but may wait for a millisecond. Other threads are locked out meanwhile.
    fn wait_briefly(&mut self, event: Handle) -> Result<bool> {
        self.is_done(event)
    }

    /// The device's time between two events that are done, or zero if they are the wrong way round.
    fn elapsed(&mut self, start: Handle, end: Handle) -> Result<Duration>;

    /// Whether the call that just failed left the device unable to do anything more.
    fn is_lost(&mut self) -> bool;
}
