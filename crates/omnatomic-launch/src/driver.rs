//! The interface behind [`Device`](crate::Device). Outside this crate it serves only the
//! project's test rigs, and may change.

use crate::checks::Trial;
use crate::{Entry, Image, Result};
use std::sync::Arc;
use std::time::Duration;

/// A driver's own name for a module or a kernel, or an address in a buffer.
pub type Handle = u64;

/// Every Vulkan device has this much room for push constants.
pub(crate) const MAX_PARAMS_BYTES: usize = 128;

/// One launch, already checked against the kernel's signature and the device's limits.
///
/// A PTX kernel takes `params` by value, then two 64-bit arguments for each buffer: its address
/// and its length in bytes. A SPIR-V kernel takes `params` as push constants, and buffer `n` at
/// binding `n` of set 0.
#[derive(Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// From [`Driver::kernel`].
    pub kernel: Handle,
    /// The kernel's name and workgroup size.
    pub entry: &'a Entry,
    /// How many workgroups to run along x, y and z; at least one each. A workgroup always lies
    /// along x: a kernel that has another shape folds it itself.
    pub grid: [u32; 3],
    /// The parameter block; at least one word.
    pub params: &'a [u8],
    /// Workgroup memory to add to what the kernel declares.
    pub dynamic_shared_bytes: u32,
    /// Each buffer, with its length in bytes.
    pub buffers: &'a [(Handle, usize)],
    /// How long to wait before returning [`Error::TimedOut`](crate::Error::TimedOut).
    pub timeout: Duration,
    /// For the CPU device, if its checks are on.
    pub(crate) trial: Option<&'a Arc<Trial>>,
}

/// An open device. Every method returns once the device has finished.
///
/// [`Device`](crate::Device) passes only live handles and ranges that lie inside their buffers.
/// A buffer's handle is its address: adding an offset to it names the rest of that buffer.
/// After a time-out it makes no further call, and never drops the driver. Once the driver
/// [is lost](Self::is_lost), it only frees buffers.
pub trait Driver: Send {
    /// Allocates a buffer, with any contents, aligned to 16 bytes. `bytes` is a positive multiple of 4.
    fn alloc(&mut self, bytes: usize) -> Result<Handle>;

    /// Frees a buffer.
    fn free(&mut self, buffer: Handle);

    /// Sets each of the first `words` 32-bit words of a buffer to `word`.
    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()>;

    /// Copies `data` into a buffer.
    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()>;

    /// Copies out of a buffer.
    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()>;

    /// Loads an image that suits the device's target. It stays until the driver is dropped.
    fn load(&mut self, image: Image) -> Result<Handle>;

    /// Prepares an entry point of a loaded module. It stays until the driver is dropped.
    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle>;

    /// Runs a kernel and returns the time it took on the device.
    ///
    /// # Safety
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration>;

    /// Whether the call that just failed left the device unable to do anything more.
    fn is_lost(&mut self) -> bool {
        false
    }
}
