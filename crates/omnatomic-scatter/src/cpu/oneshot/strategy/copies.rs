//! Serial, private and interleaved: each thread has a whole table of its own.

use crate::cpu::kernel::{Block, COPIES, Layout};
use crate::cpu::oneshot::feed::{BLOCK, Feeder};
use crate::cpu::oneshot::job::Job;
use crate::cpu::oneshot::table::{Destination, Table};
use crate::error::Checked;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::scratch::Room;
use std::iter;
use std::ops::Range;

/// The items of one thread. Many stretches, dealt in turn, even out data whose cost changes along
/// the way; dealing them the same way each time keeps float sums repeatable.
pub(super) fn share(
    items: usize,
    thread: usize,
    threads: usize,
) -> impl Iterator<Item = Range<usize>> {
    let turns = (items / (threads * 64 * BLOCK)).clamp(1, 16);
    let len = items.div_ceil(threads * turns).max(1);
    pieces(0..items, len).skip(thread).step_by(threads)
}

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    interleaved: bool,
    destination: Destination<A>,
    mut room: Room,
) -> Checked {
    let (lanes, blank) = (job.lanes(), destination.start().unwrap_or(job.blank()));
    let cells = job.window.rows * lanes;
    let bytes = cells * size_of::<A>();
    let destinations = iter::once(Some(destination)).chain(iter::repeat_with(|| None));
    let tasks = (0..threads).zip(destinations).map(|(thread, destination)| {
        let in_place = matches!(destination, Some(Destination::InPlace { .. }));
        let own = room.split(if in_place { 0 } else { bytes });
        let spread = room.split(if interleaved { bytes * COPIES } else { 0 });
        (thread, destination, own, spread)
    });
    let mut tables = parallel::map(
        threads,
        tasks,
        |(thread, destination, mut own, mut spread)| {
            let mut table = match destination {
                Some(destination) => destination.open(own, &job),
                None => Table::bare(own.filled(cells, blank), &job),
            };
            let mut feeder = Feeder::new(job);
            let mut share = share(job.items(), thread, threads);
            if interleaved {
                let spread = spread.filled(cells * COPIES, blank);
                let apply = &mut |block: Block<A>| {
                    job.kernels
                        .scatter(spread, lanes, Layout::Interleaved, block)
                };
                share.try_for_each(|items| feeder.all(items, apply))?;
                let rows = table.cells.chunks_exact_mut(lanes);
                for (row, copies) in rows.zip(spread.chunks_exact(lanes * COPIES)) {
                    job.kernels.fold(row, copies);
                }
            } else {
                let apply = &mut table.applier(&job);
                share.try_for_each(|items| feeder.all(items, apply))?;
            }
            Ok(table)
        },
    )?;
    let mut main = tables.remove(0);
    for other in &mut tables {
        main.adopt(other, lanes);
    }
    main.settle();
    let others: Vec<&[A]> = tables.into_iter().map(|table| &*table.cells).collect();
    merge_and_close(job, main, &others, threads)
}

/// Merges `others` into `main` and finishes it, a cacheful at a time.
pub(super) fn merge_and_close<A: Copy + Send + Sync>(
    job: Job<A>,
    mut main: Table<A>,
    others: &[&[A]],
    threads: usize,
) -> Checked {
    let (rows, lanes) = (job.window.rows, job.lanes());
    let bytes = size_of_val(main.cells) * (others.len() + 1);
    let threads = (bytes >> 18).clamp(1, threads);
    let step = ((16 << 10) / (lanes * size_of::<A>())).max(1);
    let parts = pieces(0..rows, rows.div_ceil(threads).max(1));
    let parts = parts.map(|rows| (main.split(rows.len(), lanes), rows));
    parallel::try_each(threads, parts, |(mut part, rows)| {
        for rows in pieces(rows, step) {
            parallel::checkpoint();
            let piece = part.split(rows.len(), lanes);
            for other in others {
                job.kernels.merge(piece.cells, &other[rows.start * lanes..]);
            }
            piece.close();
        }
        Ok(())
    })
}
