//! Copies to and from the host that do not wait.
//!
//! CUDA and HIP enqueue such a copy only if the host's end is pinned. So the data passes through pinned
//! memory of the launcher's, which the ledger holds until the copy has ended, as it does any buffer.
//! The caller's memory is never lent to the driver, and so nothing rests on a destructor being run.

use crate::allocation::Allocation;
use crate::{Binding, Error, Event, Result, Stream};
use bytemuck::Pod;
use std::ptr;

/// Values on their way to the host, from [`Stream::download`]. It may be dropped at any time.
#[derive(Debug)]
#[must_use = "`wait` gives the values"]
pub struct Download<T> {
    values: Vec<T>,
    /// Where the values will arrive, and when, unless they are here already.
    pending: Option<(Allocation, Event)>,
}

impl<T: Pod> Download<T> {
    /// Whether the values have arrived. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        (self.pending.as_ref()).map_or(Ok(true), |(_, event)| event.is_done())
    }

    /// Waits for the values, but not for the stream's later work.
    pub fn wait(mut self) -> Result<Vec<T>> {
        if let Some((pinned, event)) = &self.pending {
            event.wait()?;
            let bytes = size_of_val(&*self.values);
            let from = ptr::with_exposed_provenance::<u8>(pinned.address as usize);
            // SAFETY: the copy, which was of this length, has ended, and nothing else uses the memory.
            unsafe { ptr::copy_nonoverlapping(from, self.values.as_mut_ptr().cast(), bytes) };
        }
        Ok(self.values)
    }
}

impl Stream {
    /// `to` is as long as `data`.
    pub(crate) fn enqueue_write<T: Pod>(&self, to: Binding<'_>, data: &[T]) -> Result<()> {
        let bytes = size_of_val(data);
        let Some(pinned) = self.pinned(bytes)? else {
            return self.write(to, data);
        };
        let staged = ptr::with_exposed_provenance_mut::<u8>(pinned.address as usize);
        // SAFETY: it has room, and no work uses it yet.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr().cast(), staged, bytes) };
        self.copy(Binding::new(&pinned, bytes, 0), to)
    }

    /// `from` holds `len` values.
    pub(crate) fn enqueue_read<T: Pod>(
        &self,
        from: Binding<'_>,
        len: usize,
    ) -> Result<Download<T>> {
        let mut values = vec![T::zeroed(); len];
        let pending = match self.pinned(from.bytes())? {
            Some(pinned) => {
                self.copy(from, Binding::new(&pinned, from.bytes(), 0))?;
                Some((pinned, self.record()?))
            }
            None => self.read(from, &mut values).map(|()| None)?,
        };
        Ok(Download { values, pending })
    }

    fn pinned(&self, bytes: usize) -> Result<Option<Allocation>> {
        // Each launch of the graph would use the memory again, long after it was given back.
        if self.is_capturing()? {
            return Err(Error::Unsupported(
                "a graph cannot capture an upload or a download: make it before or after".into(),
            ));
        }
        Allocation::pinned(self.device(), bytes.max(1))
    }
}
