//! The counting sort of one chunk of items by bucket.
//!
//! ```text
//! for each item { counts[row >> shift] += 1 }
//! cursors = the running totals of counts
//! for each item { entries[cursors[row >> shift]++] = (row within its bucket, payload) }
//! ```

use super::buckets::{Buckets, MOST_BUCKETS};
use crate::cpu::oneshot::feed::BLOCK;
use crate::cpu::oneshot::window::Window;
use crate::error::{BadIndex, Checked};
use crate::runtime::counting_sort::{self, GROUP};
use crate::runtime::isa::vectorized;
use crate::runtime::parallel::pieces;
use crate::runtime::prefetch::{Stream, prefetch, prefetch_row};
use crate::runtime::scratch::Room;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

/// A row within its bucket, and the item's cells or offset. Together, they are one stream of writes.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry<P>(u32, P);

/// What an item is stored with.
pub(super) trait Payloads<P> {
    fn of(&mut self, block: Range<usize>) -> &[P];
    /// What [`Self::of`] reads.
    fn stream(&self) -> Stream;
}

/// The items of one chunk, in order of bucket.
pub(super) struct Sorted<'a, P> {
    /// Where each bucket starts, and the last one ends.
    starts: &'a [u32],
    entries: &'a [Entry<P>],
}

impl<'a, P: Copy> Sorted<'a, P> {
    pub(super) fn new(
        window: Window,
        layout: &Buckets,
        items: Range<usize>,
        payloads: &mut dyn Payloads<P>,
        mut room: Room<'a>,
    ) -> Checked<Self> {
        // One more bucket takes the items outside the window.
        let cursors = &mut [0; MOST_BUCKETS + 1][..=layout.count];
        let (mut buffer, mut keys) = (Vec::new(), [0; BLOCK]);
        for block in pieces(items.clone(), BLOCK) {
            let ahead = window.index.stream().skip(block.end);
            let keys = buckets_of(window.read(block, &mut buffer), &window, layout, &mut keys);
            count(keys, cursors, ahead)?;
        }
        if cursors[layout.count] > 0 && !window.partial {
            return Err(BadIndex);
        }
        counting_sort::into_cursors(&mut *cursors, 0);
        let starts = room.zeroed(cursors.len());
        starts.copy_from_slice(cursors);

        let entries = room.uninit(items.len());
        for block in pieces(items, BLOCK) {
            let ahead = payloads.stream().skip(block.end);
            let rows = window.read(block.clone(), &mut buffer);
            let unsorted = Unsorted {
                keys: buckets_of(rows, &window, layout, &mut keys),
                rows,
                payloads: &payloads.of(block)[..rows.len()],
                row_mask: (1 << layout.shift) - 1,
            };
            unsorted.place(cursors, entries, ahead)?;
        }
        // Only an index that changed between the two passes fails this.
        let ends = starts[1..].iter().copied().chain([entries.len() as u32]);
        if !ends.eq(cursors.iter().copied()) {
            return Err(BadIndex);
        }
        // SAFETY: each bucket's cursor wrote every entry from its own start to that of the next.
        let entries = unsafe { std::slice::from_raw_parts(entries.as_ptr().cast(), entries.len()) };
        Ok(Self { starts, entries })
    }

    pub(super) fn slice(&self, bucket: usize) -> Range<usize> {
        self.starts[bucket] as usize..self.starts[bucket + 1] as usize
    }

    pub(super) fn prefetch(&self, bucket: usize) {
        let entries = &self.entries[self.slice(bucket)];
        for part in entries
            .chunks(512usize.div_ceil(size_of::<Entry<P>>()))
            .take(4)
        {
            prefetch_row(part.as_ptr(), part.len());
        }
    }

    pub(super) fn unpack(&self, part: Range<usize>, rows: &mut [u32], payloads: &mut [P]) {
        let entries = &self.entries[part];
        vectorized(
            #[inline(always)]
            move || {
                for ((row, payload), entry) in rows.iter_mut().zip(payloads).zip(entries) {
                    (*row, *payload) = (entry.0, entry.1);
                }
            },
        );
    }
}

/// The bucket of each row.
#[inline(never)]
fn buckets_of<'a>(
    rows: &[u32],
    window: &Window,
    layout: &Buckets,
    keys: &'a mut [u32],
) -> &'a [u32] {
    let (inside, shift, outside) = (window.rows as u32, layout.shift, layout.count as u32);
    let keys = &mut keys[..rows.len()];
    vectorized(
        #[inline(always)]
        move || {
            for (key, &row) in keys.iter_mut().zip(rows) {
                *key = select_unpredictable(row < inside, row >> shift, outside);
            }
            keys
        },
    )
}

#[inline(never)]
fn count(keys: &[u32], counts: &mut [u32], mut ahead: Stream) -> Checked {
    counting_sort::count(keys, counts, |_| ahead.advance(GROUP))
}

/// One block of items.
struct Unsorted<'a, P> {
    keys: &'a [u32],
    rows: &'a [u32],
    payloads: &'a [P],
    /// Keeps the part of a row that lies within its bucket.
    row_mask: u32,
}

impl<P: Copy> Unsorted<'_, P> {
    #[inline(never)]
    fn place(
        self,
        cursors: &mut [u32],
        entries: &mut [MaybeUninit<Entry<P>>],
        mut ahead: Stream,
    ) -> Checked {
        let (rows, payloads) = (
            &self.rows[..self.keys.len()],
            &self.payloads[..self.keys.len()],
        );
        counting_sort::place(
            self.keys,
            cursors,
            |_| ahead.advance(GROUP),
            |nth, slot| {
                let entry = entries.get_mut(slot)?;
                // There are too many streams of writes for the hardware to follow.
                prefetch(entry.as_ptr().wrapping_byte_add(64));
                entry.write(Entry(rows[nth] & self.row_mask, payloads[nth]));
                Some(())
            },
        )
    }
}
