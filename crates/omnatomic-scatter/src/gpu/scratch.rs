//! Device memory that is kept between calls.

use crate::Error;
use omnatomic_kernels::scatter::{IMAGES, SAMPLE_RUN};
use omnatomic_launch::{Buffer, Device, Entry, Kernel};

#[derive(Debug)]
pub(super) struct Scratch {
    pub(super) device: Device,
    /// Where a kernel leaves a short answer: a bad position, or a range of exponents.
    pub(super) answer: Buffer<u32>,
    pub(super) sample: Buffer<u32>,
    pub(super) cells: Buffer<u32>,
    /// Counts or positions.
    pub(super) tally: Buffer<u32>,
}

impl Scratch {
    pub(super) fn new(device: &Device) -> Result<Self, Error> {
        let runs = (super::array::part_bytes(device) / 4 / SAMPLE_RUN as usize).clamp(1, 32);
        Ok(Self {
            device: device.clone(),
            answer: device.zeroed(3)?,
            sample: device.zeroed(runs * SAMPLE_RUN as usize)?,
            cells: device.zeroed(0)?,
            tally: device.zeroed(0)?,
        })
    }

    pub(super) fn kernel(&self, entry: Entry) -> Result<Kernel, Error> {
        // SAFETY: every entry comes from the module that these images are built from.
        Ok(unsafe { self.device.kernel(IMAGES, entry) }?)
    }

    /// Makes room for these many words, keeping larger buffers while they fit in `limit` bytes.
    pub(super) fn reserve(
        &mut self,
        cells: usize,
        tally: usize,
        limit: usize,
    ) -> Result<(), Error> {
        let too_large = 4 * (self.cells.len().max(cells) + self.tally.len().max(tally)) > limit;
        let mut remade = [(&mut self.cells, cells), (&mut self.tally, tally)]
            .map(|(buffer, words)| (too_large || buffer.len() < words).then_some((buffer, words)));
        // The old go before the new come, so that the two never add up.
        for (buffer, _) in remade.iter_mut().flatten() {
            **buffer = self.device.zeroed(0)?;
        }
        for (buffer, words) in remade.into_iter().flatten() {
            *buffer = self.device.zeroed(words)?;
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        4 * (self.cells.len() + self.tally.len())
    }
}
