//! Radix partition: items are sorted into buckets of rows that fit the cache.
//!
//! Each chunk of input is counting-sorted by itself, in cache, so threads share nothing and the
//! result does not depend on their number. A bucket is then opened, given its slice of every chunk
//! and closed while still in cache, so the output is written once, in order.

use crate::cpu::feed::{BLOCK, Feeder, rows_of};
use crate::cpu::isa::prefetch_row;
use crate::cpu::job::Job;
use crate::cpu::kernel::{Block, with_narrow_lanes};
use crate::cpu::parallel::{self, Queue, pieces};
use crate::cpu::scratch::{Room, padded};
use crate::cpu::table::{Table, Target};
use crate::cpu::{Checked, Stray};
use std::ops::Range;

/// The counters of a sort. The last bucket in use takes the items outside the window.
const COUNTERS: usize = 2048;
pub(in crate::cpu) const MOST_BUCKETS: usize = COUNTERS / 2;

#[derive(Clone, Debug)]
pub(in crate::cpu) struct Layout {
    /// A bucket has `1 << shift` rows.
    pub(in crate::cpu) shift: u32,
    pub(in crate::cpu) buckets: usize,
    /// Whether an item is stored with its cells, not with its position.
    pub(in crate::cpu) carry: bool,
    pub(in crate::cpu) chunk_items: usize,
    /// The chunks that are sorted before any is applied. With one round, the table exists only a
    /// bucket at a time.
    pub(in crate::cpu) round_chunks: usize,
}

impl Layout {
    pub(in crate::cpu) fn chunk_bytes(&self, row_bytes: usize) -> usize {
        let payload = if self.carry { row_bytes } else { 4 };
        padded((self.buckets + 1) * 4)
            + padded(self.chunk_items * 4)
            + padded(self.chunk_items * payload)
    }
}

/// The items of one chunk, in order of bucket.
struct Sorted<'a, A> {
    first: usize,
    /// Where each bucket starts, and the last one ends.
    starts: &'a [u32],
    /// Relative to the bucket.
    rows: &'a [u32],
    payload: Payload<'a, A>,
}

enum Payload<'a, A> {
    Cells(&'a [A]),
    Offsets(&'a [u32]),
}

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    layout: &Layout,
    mut target: Target<A>,
    mut room: Room,
) -> Checked {
    let (lanes, identity) = (job.lanes(), job.identity());
    let apart = matches!(target, Target::Apart(_));
    let bytes_of = |rows: usize| {
        if apart {
            rows * lanes * size_of::<A>()
        } else {
            0
        }
    };
    let buckets = pieces(0..job.window.rows, 1 << layout.shift)
        .map(|rows| (target.split(rows.len(), lanes), rows.len()));
    let round_items = layout.round_chunks * layout.chunk_items;

    if job.items() <= round_items {
        let tile_bytes = bytes_of(job.window.rows.min(1 << layout.shift));
        let tiles: Vec<_> = (0..threads).map(|_| room.split(tile_bytes)).collect();
        let chunks = sort(job, threads, layout, 0..job.items(), room)?;
        let queue = Queue::new(buckets.enumerate());
        let results = parallel::map(tiles, |mut tile| {
            let mut feeder = Feeder::new(job);
            (&queue).try_for_each(|(bucket, (target, _))| {
                let table = target.open(tile.reborrow(), lanes, identity);
                apply(job, &mut feeder, &chunks, bucket, table.cells)?;
                table.close();
                Ok(())
            })
        });
        return results.into_iter().collect();
    }

    let buckets = buckets.map(|(target, rows)| (target, room.split(bytes_of(rows))));
    let mut tables: Vec<Table<A>> =
        parallel::map(buckets, |(target, room)| target.open(room, lanes, identity));
    for items in pieces(0..job.items(), round_items) {
        let chunks = sort(job, threads, layout, items, room.reborrow())?;
        let queue = Queue::new(tables.iter_mut().enumerate());
        let results = parallel::map(0..threads, |_| {
            let mut feeder = Feeder::new(job);
            (&queue).try_for_each(|(bucket, table)| {
                apply(job, &mut feeder, &chunks, bucket, table.cells)
            })
        });
        results.into_iter().collect::<Checked>()?;
    }
    parallel::map(tables, Table::close);
    Ok(())
}

fn sort<'a, A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    layout: &Layout,
    items: Range<usize>,
    mut room: Room<'a>,
) -> Checked<Vec<Sorted<'a, A>>> {
    let bytes = layout.chunk_bytes(job.lanes() * size_of::<A>());
    let queue =
        Queue::new(pieces(items, layout.chunk_items).map(|items| (items, room.split(bytes))));
    let results = parallel::map(0..threads, |_| {
        let chunks = (&queue).map(|(items, room)| sort_chunk(job, layout, items, room));
        chunks.collect::<Vec<_>>()
    });
    let mut chunks = results.into_iter().flatten().collect::<Checked<Vec<_>>>()?;
    chunks.sort_unstable_by_key(|chunk| chunk.first);
    Ok(chunks)
}

/// The state of one counting sort.
struct Sorter {
    /// First counts, then the next free place of each bucket.
    counters: [u32; COUNTERS],
    shift: u32,
    window_rows: u32,
    outside: u32,
}

impl Sorter {
    #[inline(always)]
    fn bucket(&self) -> impl Fn(u32) -> usize + use<> {
        let Self {
            shift,
            window_rows,
            outside,
            ..
        } = *self;
        move |row| {
            let bucket = std::hint::select_unpredictable(row < window_rows, row >> shift, outside);
            bucket as usize % COUNTERS
        }
    }

    #[inline(never)]
    fn count(&mut self, rows: &[u32]) {
        let bucket = self.bucket();
        for &row in rows {
            self.counters[bucket(row)] += 1;
        }
    }

    #[inline(never)]
    fn place<P: Copy>(&mut self, rows: &[u32], payload: &[P], to_rows: &mut [u32], to: &mut [P]) {
        let (bucket, mask) = (self.bucket(), (1 << self.shift) - 1);
        let to = &mut to[..to_rows.len()];
        for (&row, &payload) in rows.iter().zip(payload) {
            let counter = &mut self.counters[bucket(row)];
            let place = *counter as usize;
            *counter += 1;
            (to_rows[place], to[place]) = (row & mask, payload);
        }
    }
}

fn sort_chunk<'a, A: Copy>(
    job: Job<A>,
    layout: &Layout,
    items: Range<usize>,
    mut room: Room<'a>,
) -> Checked<Sorted<'a, A>> {
    let (window, lanes, first) = (job.window, job.lanes(), items.start);
    let mut sorter = Sorter {
        counters: [0; COUNTERS],
        shift: layout.shift,
        window_rows: window.rows as u32,
        outside: layout.buckets as u32,
    };
    let (mut bins, mut encoded) = (Vec::new(), Vec::new());
    for block in pieces(items.clone(), BLOCK) {
        sorter.count(window.read(block, &mut bins));
    }
    if sorter.counters[layout.buckets] > 0 && !window.partial {
        return Err(Stray);
    }
    let starts = room.filled(layout.buckets + 1, 0);
    let mut total = 0;
    for (start, counter) in starts.iter_mut().zip(&mut sorter.counters) {
        *start = total;
        total += std::mem::replace(counter, total);
    }

    // Filling brings the memory into cache in order, ahead of the scattered writes.
    let rows = room.filled(items.len(), 0);
    let payload = if layout.carry {
        let cells = room.filled(items.len() * lanes, job.identity());
        for block in pieces(items, BLOCK) {
            let bins = window.read(block.clone(), &mut bins);
            let from = rows_of(&job, block, &mut encoded);
            with_narrow_lanes!(
                lanes,
                N => sorter.place::<[A; N]>(bins, from.as_chunks().0, rows, cells.as_chunks_mut().0),
                unreachable!("only narrow rows are carried")
            );
        }
        Payload::Cells(cells)
    } else {
        let offsets = room.filled(items.len(), 0);
        for block in pieces(items, BLOCK) {
            let from: [u32; BLOCK] = std::array::from_fn(|nth| (block.start - first + nth) as u32);
            sorter.place(window.read(block, &mut bins), &from, rows, offsets);
        }
        Payload::Offsets(offsets)
    };
    Ok(Sorted {
        first,
        starts,
        rows,
        payload,
    })
}

impl<A> Sorted<'_, A> {
    fn slice(&self, bucket: usize) -> Range<usize> {
        self.starts[bucket] as usize..self.starts[bucket + 1] as usize
    }

    fn prefetch(&self, bucket: usize, lanes: usize) {
        let slice = self.slice(bucket);
        prefetch_row(self.rows[slice.start..].as_ptr(), slice.len());
        match self.payload {
            Payload::Cells(cells) => {
                prefetch_row(cells[slice.start * lanes..].as_ptr(), slice.len() * lanes)
            }
            Payload::Offsets(offsets) => prefetch_row(offsets[slice.start..].as_ptr(), slice.len()),
        }
    }
}

/// Applies one bucket's items to its rows.
fn apply<A: Copy>(
    job: Job<A>,
    feeder: &mut Feeder<A>,
    chunks: &[Sorted<A>],
    bucket: usize,
    table: &mut [A],
) -> Checked {
    let (lanes, apply) = (job.lanes(), &mut job.applier(table));
    for (nth, chunk) in chunks.iter().enumerate() {
        if let Some(later) = chunks.get(nth + 2) {
            later.prefetch(bucket, lanes);
        }
        for part in pieces(chunk.slice(bucket), BLOCK) {
            let rows = &chunk.rows[part.clone()];
            match chunk.payload {
                Payload::Cells(cells) => apply(Block::new(rows, &cells[part.start * lanes..]))?,
                Payload::Offsets(offsets) => {
                    feeder
                        .cells
                        .scattered(chunk.first, rows, &offsets[part], apply)?
                }
            }
        }
    }
    Ok(())
}
