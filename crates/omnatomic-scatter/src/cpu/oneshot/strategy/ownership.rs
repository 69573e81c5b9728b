//! Ownership and runs: each thread has a range of the one table to itself.
//!
//! With plain ownership every thread reads every index. For runs, where the input is nearly in
//! order, each first takes the stretch of input that should be its own and notes the blocks that
//! hold anything else; only those are then read by other threads.

use crate::cpu::oneshot::feed::{BLOCK, Feeder};
use crate::cpu::oneshot::job::Job;
use crate::cpu::oneshot::table::{Destination, Table};
use crate::error::Checked;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::scratch::Room;
use std::ops::{Range, RangeInclusive};

/// The order that an index is nearly in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    /// The items that should hold the rows of `thread`.
    pub(crate) fn stretch(self, thread: usize, threads: usize, items: usize) -> Range<usize> {
        let nth = match self {
            Self::Ascending => thread,
            Self::Descending => threads - 1 - thread,
        };
        let bound = |nth: usize| (items as u128 * nth as u128 / threads as u128) as usize;
        bound(nth)..bound(nth + 1)
    }
}

/// Consecutive items that their first reader left some of, and the rows that they span.
struct Leftover {
    items: Range<usize>,
    span: RangeInclusive<u32>,
}

/// The most leftovers that one thread notes. Beyond that, the last one grows.
const MOST_LEFTOVERS: usize = 1024;

/// Thread `t` owns the rows from `cuts[t]` to `cuts[t + 1]`.
pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    cuts: &[usize],
    direction: Option<Direction>,
    mut destination: Destination<A>,
    mut room: Room,
) -> Checked {
    let (lanes, threads) = (job.lanes(), cuts.len() - 1);
    let in_scratch = matches!(destination, Destination::Scratch(_));
    let owners = cuts.windows(2).enumerate().map(|(thread, cut)| {
        let rows = cut[0]..cut[1];
        let bytes = if in_scratch {
            rows.len() * lanes * size_of::<A>()
        } else {
            0
        };
        (
            thread,
            destination.split(rows.len(), lanes),
            room.split(bytes),
            rows,
        )
    });
    let Some(direction) = direction else {
        return parallel::try_each(threads, owners, |(_, destination, room, rows)| {
            let table = destination.open(room, &job);
            finish(job, table, rows, std::iter::once(0..job.items()))
        });
    };

    let begun = parallel::map(threads, owners, |(thread, destination, room, rows)| {
        let mut table = destination.open(room, &job);
        let stretch = direction.stretch(thread, threads, job.items());
        let leftovers = take_own(job, &mut table, &rows, stretch)?;
        Ok(((thread, table, rows), leftovers))
    })?;
    let (owners, leftovers): (Vec<_>, Vec<_>) = begun.into_iter().unzip();
    parallel::try_each(threads, owners.into_iter(), |(thread, table, rows)| {
        let others = leftovers
            .iter()
            .enumerate()
            .filter(|other| other.0 != thread);
        let mine = others.flat_map(|other| other.1).filter(|leftover| {
            (*leftover.span.start() as usize) < rows.end
                && *leftover.span.end() as usize >= rows.start
        });
        finish(
            job,
            table,
            rows.clone(),
            mine.map(|left| left.items.clone()),
        )
    })
}

fn take_own<A: Copy>(
    job: Job<A>,
    table: &mut Table<A>,
    rows: &Range<usize>,
    stretch: Range<usize>,
) -> Checked<Vec<Leftover>> {
    let (mut feeder, apply) = (Feeder::new(job), &mut table.applier(&job));
    let mut leftovers: Vec<Leftover> = Vec::new();
    for items in pieces(stretch, BLOCK) {
        let span = feeder.within(items.clone(), rows.clone(), apply)?;
        if rows.contains(&(*span.start() as usize)) && rows.contains(&(*span.end() as usize)) {
            continue;
        }
        if let Some(last) = leftovers.get_mut(MOST_LEFTOVERS - 1) {
            last.items.end = items.end;
            last.span = *last.span.start().min(span.start())..=*last.span.end().max(span.end());
        } else {
            leftovers.push(Leftover { items, span });
        }
    }
    Ok(leftovers)
}

/// Applies what `rows` get from `stretches`, and closes the table.
fn finish<A: Copy>(
    job: Job<A>,
    mut table: Table<A>,
    rows: Range<usize>,
    stretches: impl Iterator<Item = Range<usize>>,
) -> Checked {
    let mut feeder = Feeder::new(job);
    for block in stretches.flat_map(|items| pieces(items, BLOCK)) {
        feeder.within(block, rows.clone(), &mut table.applier(&job))?;
    }
    table.close();
    Ok(())
}
