//! A buffer's memory, whatever its elements.

use crate::driver::Handle;
use crate::ledger::Id;
use crate::{Device, Error, Result};
use std::any::Any;
use std::panic::AssertUnwindSafe;

#[derive(Debug)]
pub(crate) struct Allocation {
    pub(crate) device: Device,
    pub(crate) id: Id,
    pub(crate) address: Handle,
    pub(crate) bytes: usize,
    borrowed: bool,
    /// It is only ever dropped, so no panic can leave it half changed.
    keeper: Option<AssertUnwindSafe<Box<dyn Any + Send + Sync>>>,
}

impl Allocation {
    /// Allocates any contents. `bytes` is a multiple of 4, and even 0 gets a word.
    pub(crate) fn new(device: &Device, bytes: usize) -> Result<Self> {
        let address = {
            let state = &mut *device.state();
            state.ledger.reclaim();
            match state.call(|backend| backend.alloc(bytes.max(4))) {
                Err(Error::OutOfMemory(_)) if state.ledger.holds_memory() => {
                    state.ledger.drain()?;
                    state.call(|backend| backend.alloc(bytes.max(4)))
                }
                other => other,
            }
        };
        Ok(Self::owned(device, address?, bytes))
    }

    /// Host memory that a stream can copy to and from, if the device has any.
    pub(crate) fn pinned(device: &Device, bytes: usize) -> Result<Option<Self>> {
        let address = {
            let state = &mut *device.state();
            state.ledger.reclaim();
            state.call(|backend| backend.alloc_pinned(bytes))?
        };
        Ok(address.map(|address| Self::owned(device, address, bytes)))
    }

    fn owned(device: &Device, address: Handle, bytes: usize) -> Self {
        let mut allocation = Self::borrowed(device, address, bytes);
        allocation.borrowed = false;
        allocation
    }

    /// Another library's memory, which is never freed here.
    pub(crate) fn borrowed(device: &Device, address: Handle, bytes: usize) -> Self {
        Self {
            device: device.clone(),
            id: device.state().ledger.new_id(),
            address,
            bytes,
            borrowed: true,
            keeper: None,
        }
    }

    pub(crate) fn keep(&mut self, owner: impl Any + Send + Sync) {
        self.keeper = Some(AssertUnwindSafe(Box::new((self.keeper.take(), owner))));
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let ledger = &mut self.device.state().ledger;
        if self.borrowed {
            ledger.return_buffer(self.id);
            (ledger.connection).tidy(|backend| backend.give_back(self.address));
        } else {
            ledger.drop_buffer(self.id, self.address);
        }
    }
}
