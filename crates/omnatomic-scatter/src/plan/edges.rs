//! What a plan keeps for each item beside its bin, in the plan's order.

use super::csr::Csr;
use crate::array::{Indices, Rows};
use crate::problem::shapes::check_sources;
use crate::runtime::memory::{Buffer, zeroed_vec};
use crate::runtime::parallel;
use crate::{Dtype, Error};
use std::sync::OnceLock;

/// The items that are worth one more thread.
const GRAIN: usize = 1 << 15;

/// The row of values that each item takes. That of a skipped item is 0 if it was out of range.
pub(super) struct Sources {
    pub(super) rows: usize,
    by_item: Vec<u32>,
    /// `None` if slots are items.
    by_slot: Option<Vec<u32>>,
}

impl Sources {
    pub(super) fn new(csr: &Csr, given: &dyn Indices, rows: usize) -> Result<Self, Error> {
        check_sources(given.len(), csr.items, rows)?;
        let mut by_item = zeroed_vec::<u32>(csr.items)?;
        let threads = parallel::threads_for(csr.items, 4 * GRAIN);
        parallel::each(
            threads,
            by_item.chunks_mut(GRAIN).enumerate(),
            |(nth, sources)| {
                given.narrow(nth * GRAIN..nth * GRAIN + sources.len(), 0, sources);
            },
        );
        if by_item
            .iter()
            .fold(false, |any, &source| any | (source >= rows as u32))
        {
            // Padding may have any source.
            let skipped = &csr.by_item()?.skipped;
            for (position, source) in by_item
                .iter_mut()
                .enumerate()
                .filter(|(_, source)| **source >= rows as u32)
            {
                if skipped.binary_search(&(position as u32)).is_err() {
                    let value = given.value(position);
                    return Err(Error::SourceOutOfRange {
                        position,
                        value,
                        rows,
                    });
                }
                *source = 0;
            }
        }
        let sort = |order: &Vec<u32>| {
            let mut by_slot = zeroed_vec::<u32>(order.len())?;
            permute(
                Rows::new(&by_item, [csr.items, 1]),
                order,
                bytemuck::cast_slice_mut(&mut by_slot),
            );
            Ok::<_, Error>(by_slot)
        };
        let by_slot = csr.order.as_ref().map(sort).transpose()?;
        Ok(Self {
            rows,
            by_item,
            by_slot,
        })
    }

    pub(super) fn by_item(&self) -> &[u32] {
        &self.by_item
    }

    pub(super) fn by_slot(&self) -> &[u32] {
        self.by_slot.as_ref().unwrap_or(&self.by_item)
    }

    pub(super) fn bytes(&self) -> usize {
        4 * (self.by_item.len() + self.by_slot.as_ref().map_or(0, Vec::len))
    }
}

/// The fixed weights of each slot.
pub(super) struct Weights {
    dtype: Dtype,
    /// Slots and heads.
    shape: [usize; 2],
    by_slot: Buffer,
    /// Made when a softmax first needs it.
    by_item: OnceLock<Buffer>,
}

impl Weights {
    /// `given` has a row for each item.
    pub(super) fn new(csr: &Csr, given: Rows) -> Result<Self, Error> {
        let (slots, bytes) = (csr.all_slots().end, given.row_bytes());
        let mut by_slot = Buffer::zeroed(slots.saturating_mul(bytes))?;
        match &csr.order {
            Some(order) => permute(given, order, by_slot.as_mut()),
            None => given.slice(0..slots).copy_to(by_slot.as_mut()),
        }
        Ok(Self {
            dtype: given.dtype(),
            shape: [slots, given.width()],
            by_slot,
            by_item: OnceLock::new(),
        })
    }

    pub(super) fn rows(&self) -> Rows<'_> {
        Rows::from_bytes(self.by_slot.as_ref(), self.dtype, self.shape)
    }

    /// The same weights of the same items, in the order of `other`.
    pub(super) fn reordered(&self, csr: &Csr, other: &Csr) -> Result<Self, Error> {
        Self::new(other, self.item_rows(&self.unsorted(csr)?, csr))
    }

    /// A row for each item.
    pub(super) fn by_item(&self, csr: &Csr) -> Result<Rows<'_>, Error> {
        let by_item = match self.by_item.get() {
            Some(kept) => kept,
            None => {
                let made = self.unsorted(csr)?;
                self.by_item.get_or_init(|| made)
            }
        };
        Ok(self.item_rows(by_item, csr))
    }

    fn unsorted(&self, csr: &Csr) -> Result<Buffer, Error> {
        let (by_slot, bytes) = (self.rows(), self.rows().row_bytes());
        let mut buffer = Buffer::zeroed(csr.items.saturating_mul(bytes))?;
        let by_item = buffer.as_mut::<u8>();
        for slot in csr.all_slots() {
            by_item[csr.item(slot) * bytes..][..bytes].copy_from_slice(by_slot.row(slot));
        }
        Ok(buffer)
    }

    fn item_rows<'a>(&self, unsorted: &'a Buffer, csr: &Csr) -> Rows<'a> {
        Rows::from_bytes(unsorted.as_ref(), self.dtype, [csr.items, self.shape[1]])
    }

    pub(super) fn bytes(&self) -> usize {
        let both = [Some(&self.by_slot), self.by_item.get()]
            .into_iter()
            .flatten();
        both.map(|buffer| buffer.as_ref::<u8>().len()).sum()
    }
}

/// Copies the rows that `order` names.
fn permute(rows: Rows, order: &[u32], out: &mut [u8]) {
    let parts = order
        .chunks(GRAIN)
        .zip(out.chunks_mut(GRAIN * rows.row_bytes()));
    let threads = parallel::threads_for(order.len(), GRAIN);
    parallel::each(threads, parts, |(order, out)| rows.gather(order, out));
}
