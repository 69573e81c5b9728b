//! Radix partition: items are sorted into buckets of rows that fit the cache.
//!
//! Each chunk of input is counting-sorted by itself, in cache, so threads share nothing and the
//! result does not depend on their number. A bucket is then opened, given its slice of every chunk
//! and closed while still in cache, so the output is written once, in order.

mod buckets;
mod chunks;
mod sort;

pub(crate) use buckets::{Buckets, MOST_BUCKETS, MOST_CARRIED};

use crate::cpu::oneshot::feed::Cells;
use crate::cpu::oneshot::job::Job;
use crate::cpu::oneshot::table::{Destination, Table};
use crate::error::Checked;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::runtime::scratch::{Room, padded};

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    layout: &Buckets,
    mut destination: Destination<A>,
    mut room: Room,
) -> Checked {
    let lanes = job.lanes();
    let in_scratch = matches!(destination, Destination::Scratch(_));
    let bytes_of = |rows: usize| {
        if in_scratch {
            rows * lanes * size_of::<A>()
        } else {
            0
        }
    };
    let buckets = pieces(0..job.window.rows, 1 << layout.shift)
        .map(|rows| (destination.split(rows.len(), lanes), rows.len()));

    if job.items() <= layout.round_items() {
        let tile_bytes = bytes_of(job.window.rows.min(1 << layout.shift));
        let mut tiles = room.split(threads * padded(tile_bytes));
        let tiles = (0..threads).map(|_| tiles.split(tile_bytes));
        let round = chunks::sort(job, threads, layout, 0..job.items(), room)?;
        let queue = Queue::new(buckets.enumerate());
        return parallel::try_each(threads, tiles, |mut tile| {
            let mut cells = Cells::new(job);
            (&queue).try_for_each(|(bucket, (destination, _))| {
                let mut table = destination.open(tile.reborrow(), &job);
                round(bucket, &mut cells, &mut table.applier(&job))?;
                table.close();
                Ok(())
            })
        });
    }

    let buckets = buckets.map(|(destination, rows)| (destination, room.split(bytes_of(rows))));
    let mut tables: Vec<Table<A>> = parallel::map(threads, buckets, |(destination, room)| {
        Ok(destination.open(room, &job))
    })?;
    for items in pieces(0..job.items(), layout.round_items()) {
        let round = chunks::sort(job, threads, layout, items, room.reborrow())?;
        let queue = Queue::new(tables.iter_mut().enumerate());
        parallel::try_fork(threads, &|_| {
            let mut cells = Cells::new(job);
            (&queue)
                .try_for_each(|(bucket, table)| round(bucket, &mut cells, &mut table.applier(&job)))
        })?;
    }
    parallel::try_each(threads, tables.into_iter(), |table| {
        table.close();
        Ok(())
    })
}
