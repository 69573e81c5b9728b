//! Ownership and runs: each thread has a range of the one table to itself.
//!
//! With plain ownership every thread reads every index. With *homes*, for input that is nearly in
//! order, each first takes the stretch of input that should be its own and notes the blocks that
//! hold anything else; only those are then read by other threads.

use crate::cpu::Checked;
use crate::cpu::feed::{BLOCK, Feeder};
use crate::cpu::job::Job;
use crate::cpu::parallel::{self, pieces};
use crate::cpu::plan::Homes;
use crate::cpu::scratch::Room;
use crate::cpu::table::{Table, Target};
use std::ops::{Range, RangeInclusive};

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
    homes: Option<Homes>,
    mut target: Target<A>,
    mut room: Room,
) -> Checked {
    let (lanes, threads) = (job.lanes(), cuts.len() - 1);
    let apart = matches!(target, Target::Apart(_));
    let owners = cuts.windows(2).enumerate().map(|(thread, cut)| {
        let rows = cut[0]..cut[1];
        let bytes = if apart {
            rows.len() * lanes * size_of::<A>()
        } else {
            0
        };
        (
            thread,
            target.split(rows.len(), lanes),
            room.split(bytes),
            rows,
        )
    });
    let Some(homes) = homes else {
        return parallel::each(threads, owners, |(_, target, room, rows)| {
            let table = target.open(room, lanes, job.blank());
            finish(job, table, rows, std::iter::once(0..job.items()))
        });
    };

    let begun = parallel::map(threads, owners, |(thread, target, room, rows)| {
        let table = target.open(room, lanes, job.blank());
        let home = homes.stretch(thread, threads, job.items());
        let leftovers = take_home(job, table.cells, &rows, home)?;
        Ok(((thread, table, rows), leftovers))
    })?;
    let (owners, leftovers): (Vec<_>, Vec<_>) = begun.into_iter().unzip();
    parallel::each(threads, owners.into_iter(), |(thread, table, rows)| {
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

fn take_home<A: Copy>(
    job: Job<A>,
    cells: &mut [A],
    rows: &Range<usize>,
    home: Range<usize>,
) -> Checked<Vec<Leftover>> {
    let (mut feeder, apply) = (Feeder::new(job), &mut job.applier(cells));
    let mut leftovers: Vec<Leftover> = Vec::new();
    for items in pieces(home, BLOCK) {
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
    table: Table<A>,
    rows: Range<usize>,
    stretches: impl Iterator<Item = Range<usize>>,
) -> Checked {
    let mut feeder = Feeder::new(job);
    for block in stretches.flat_map(|items| pieces(items, BLOCK)) {
        feeder.within(block, rows.clone(), &mut job.applier(table.cells))?;
    }
    table.close();
    Ok(())
}
