//! Radix partition: items are sorted into buckets of rows that fit the cache.
//!
//! Each chunk of input is counting-sorted by itself, in cache, so threads share nothing and the
//! result does not depend on their number. A bucket is then opened, given its slice of every chunk
//! and closed while still in cache, so the output is written once, in order.

mod chunks;
mod sort;

use crate::cpu::Checked;
use crate::cpu::feed::Cells;
use crate::cpu::job::Job;
use crate::cpu::parallel::{self, Queue, pieces};
use crate::cpu::scratch::{Room, padded};
use crate::cpu::table::{Table, Target};

/// The most bytes of cells that are stored with an item.
pub(in crate::cpu) const MOST_CARRIED: usize = 24;
pub(in crate::cpu) const MOST_BUCKETS: usize = 1024;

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
            + padded(self.chunk_items * (4 + payload.next_multiple_of(4)))
    }
}

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    layout: &Layout,
    mut target: Target<A>,
    mut room: Room,
) -> Checked {
    let (lanes, blank) = (job.lanes(), job.blank());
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
        let mut tiles = room.split(threads * padded(tile_bytes));
        let tiles = (0..threads).map(|_| tiles.split(tile_bytes));
        let round = chunks::sort(job, threads, layout, 0..job.items(), room)?;
        let queue = Queue::new(buckets.enumerate());
        return parallel::each(threads, tiles, |mut tile| {
            let mut cells = Cells::new(job);
            (&queue).try_for_each(|(bucket, (target, _))| {
                let table = target.open(tile.reborrow(), lanes, blank);
                round(bucket, &mut cells, &mut job.applier(table.cells))?;
                table.close();
                Ok(())
            })
        });
    }

    let buckets = buckets.map(|(target, rows)| (target, room.split(bytes_of(rows))));
    let mut tables: Vec<Table<A>> = parallel::map(threads, buckets, |(target, room)| {
        Ok(target.open(room, lanes, blank))
    })?;
    for items in pieces(0..job.items(), round_items) {
        let round = chunks::sort(job, threads, layout, items, room.reborrow())?;
        let queue = Queue::new(tables.iter_mut().enumerate());
        parallel::try_fork(threads, &|_| {
            let mut cells = Cells::new(job);
            (&queue).try_for_each(|(bucket, table)| {
                round(bucket, &mut cells, &mut job.applier(table.cells))
            })
        })?;
    }
    parallel::each(threads, tables.into_iter(), |table| {
        table.close();
        Ok(())
    })
}
