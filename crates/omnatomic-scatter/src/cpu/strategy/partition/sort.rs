//! The counting sort of one chunk of items by bucket.

use super::Layout;
use crate::cpu::feed::BLOCK;
use crate::cpu::indices::Window;
use crate::cpu::isa::{prefetch, prefetch_row, vectorized};
use crate::cpu::kernel::Stream;
use crate::cpu::parallel::pieces;
use crate::cpu::scratch::Room;
use crate::cpu::{Checked, Stray};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

/// A power of two above the most buckets: the one after the last takes items outside the window.
const COUNTERS: usize = 2 * super::MOST_BUCKETS;

/// A row within its bucket, and the item's cells or offset. Together, they are one stream of writes.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry<P>(u32, P);

/// What an item is stored with.
pub(super) trait Payloads<P> {
    fn of(&mut self, block: Range<usize>) -> &[P];
}

/// The items of one chunk, in order of bucket.
pub(super) struct Sorted<'a, P> {
    /// Where each bucket starts, and the last one ends.
    starts: &'a [u32],
    entries: &'a [Entry<P>],
}

impl<'a, P: Copy> Sorted<'a, P> {
    /// `stream` is what `payloads` reads.
    pub(super) fn new(
        window: Window,
        layout: &Layout,
        items: Range<usize>,
        (payloads, stream): (&mut dyn Payloads<P>, Stream),
        mut room: Room<'a>,
    ) -> Checked<Self> {
        let buckets = Buckets {
            shift: layout.shift,
            rows: window.rows as u32,
            outside: layout.buckets as u32,
        };
        let (mut counters, mut buffer, mut numbers) = ([0; COUNTERS], Vec::new(), [0; BLOCK]);
        for block in pieces(items.clone(), BLOCK) {
            let ahead = window.index.stream().skip(block.end);
            count(
                buckets.of(window.read(block, &mut buffer), &mut numbers),
                &mut counters,
                ahead,
            );
        }
        if counters[layout.buckets] > 0 && !window.partial {
            return Err(Stray);
        }
        let starts = room.zeroed(layout.buckets + 1);
        let mut total = 0;
        for (start, counter) in starts.iter_mut().zip(&mut counters) {
            *start = total;
            total += std::mem::replace(counter, total);
        }

        let entries = room.uninit(items.len());
        for block in pieces(items, BLOCK) {
            let (rows, ahead) = (
                window.read(block.clone(), &mut buffer),
                stream.skip(block.end),
            );
            let block = (
                buckets.of(rows, &mut numbers),
                rows,
                &payloads.of(block)[..rows.len()],
            );
            place(
                block,
                (1 << layout.shift) - 1,
                &mut counters,
                entries,
                ahead,
            );
        }
        // SAFETY: both passes read the same indices, which cannot change while borrowed. So each
        // bucket was given as many entries as were counted for it, and that is every entry.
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

#[derive(Clone, Copy)]
struct Buckets {
    shift: u32,
    rows: u32,
    outside: u32,
}

impl Buckets {
    /// The bucket of each row.
    #[inline(never)]
    fn of<'a>(self, rows: &[u32], numbers: &'a mut [u32]) -> &'a [u32] {
        let numbers = &mut numbers[..rows.len()];
        vectorized(
            #[inline(always)]
            move || {
                for (number, &row) in numbers.iter_mut().zip(rows) {
                    *number =
                        select_unpredictable(row < self.rows, row >> self.shift, self.outside);
                }
                numbers
            },
        )
    }
}

#[inline(never)]
fn count(buckets: &[u32], counters: &mut [u32; COUNTERS], mut ahead: Stream) {
    let mut add = |&bucket: &u32| counters[bucket as usize % COUNTERS] += 1;
    let (groups, rest) = buckets.as_chunks::<8>();
    for group in groups {
        ahead.advance(8);
        group.iter().for_each(&mut add);
    }
    rest.iter().for_each(add);
}

#[inline(never)]
fn place<P: Copy>(
    (buckets, rows, payloads): (&[u32], &[u32], &[P]),
    mask: u32,
    cursors: &mut [u32; COUNTERS],
    entries: &mut [MaybeUninit<Entry<P>>],
    mut ahead: Stream,
) {
    let mut put = |((&bucket, &row), &payload): ((&u32, &u32), &P)| {
        let cursor = &mut cursors[bucket as usize % COUNTERS];
        let entry = &mut entries[*cursor as usize];
        *cursor += 1;
        // There are too many streams of writes for the hardware to follow.
        prefetch(entry.as_ptr().wrapping_byte_add(64));
        entry.write(Entry(row & mask, payload));
    };
    let (groups, row_groups, payload_groups) = (
        buckets.as_chunks::<4>(),
        rows.as_chunks::<4>(),
        payloads.as_chunks::<4>(),
    );
    for ((buckets, rows), payloads) in groups.0.iter().zip(row_groups.0).zip(payload_groups.0) {
        ahead.advance(4);
        buckets.iter().zip(rows).zip(payloads).for_each(&mut put);
    }
    groups
        .1
        .iter()
        .zip(row_groups.1)
        .zip(payload_groups.1)
        .for_each(put);
}
