//! Shares a plan's bins out among threads.
//!
//! Tasks hold about as many items each, and threads take them from a queue. A *hub*, a bin too long
//! for one task, is cut into parts, which are merged in order afterwards. All cuts depend only on the
//! plan and the width, so no result depends on the threads.

use super::walk::{Local, Partial, Walk};
use crate::plan::SEGMENT;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::runtime::progress;
use crate::{Error, Options};
use std::ops::Range;

/// The items in a part of a hub.
const PART: usize = 64 * SEGMENT;
/// The work of a task, in values. An item costs at least `ITEM_COST` of them.
const TASK: usize = 1 << 18;
const ITEM_COST: usize = 8;
const MOST_TASKS: usize = 512;
/// A bin costs as much as this many items.
const BIN_COST: usize = 3;

enum Task<'a> {
    Part {
        bin: usize,
        slots: Range<usize>,
        partial: &'a mut Partial,
    },
    Bins {
        bins: Range<usize>,
        outs: Vec<&'a mut [u8]>,
    },
}

fn hubs<'a>(walk: &'a Walk) -> impl Iterator<Item = (usize, Range<usize>)> + Send + 'a {
    let slots = |&bin: &u32| (bin as usize, walk.csr.slots(bin as usize..bin as usize + 1));
    walk.csr
        .long_bins
        .iter()
        .map(slots)
        .filter(|(_, slots)| slots.len() > PART)
}

fn parts<'a>(walk: &'a Walk) -> impl Iterator<Item = (usize, Range<usize>)> + Send + 'a {
    hubs(walk).flat_map(|(bin, slots)| pieces(slots, PART).map(move |part| (bin, part)))
}

/// Returns the memory that the parts of hubs take, with `more`, if that is within the limit.
pub(super) fn check_scratch(walk: &Walk, more: usize, options: &Options) -> Result<usize, Error> {
    let rows = walk.reducers.iter().map(|it| it.width * it.cell_bytes());
    let needed = parts(walk)
        .count()
        .saturating_mul(rows.sum())
        .saturating_add(more);
    match options.scratch_limit {
        Some(limit) if needed > limit => Err(Error::ScratchLimit { needed }),
        _ => Ok(needed),
    }
}

/// Writes every bin of `outs`, which has an output for each reducer. Returns the threads used.
pub(super) fn run(walk: &Walk, mut outs: Vec<&mut [u8]>) -> usize {
    let (offsets, bins) = (&walk.csr.offsets, walk.csr.offsets.len() - 1);
    let cost_before = |bin: usize| offsets[bin] as usize + BIN_COST * bin;
    let task_cost = (TASK / walk.supply.width().max(ITEM_COST)).max(1);
    let cost = cost_before(bins) - cost_before(0);
    let (threads, task_cost) = (
        parallel::threads_for(cost, task_cost),
        task_cost.max(cost / MOST_TASKS),
    );

    let mut partials: Vec<Partial> = parts(walk).map(|_| Partial::new()).collect();
    let mut hub_outs: Vec<Vec<_>> = Vec::new();
    let (mut next, mut later_hubs) = (0, hubs(walk).map(|(bin, _)| bin).peekable());
    let ranges = std::iter::from_fn(|| {
        while later_hubs.next_if_eq(&next).is_some() {
            hub_outs.push(walk.split(&mut outs, 1).collect());
            next += 1;
        }
        let (first, most) = (next, later_hubs.peek().copied().unwrap_or(bins));
        next = first_from(first + 1..most, |end| {
            cost_before(end) - cost_before(first) >= task_cost
        });
        (first < bins).then(|| Task::Bins {
            bins: first..next,
            outs: walk.split(&mut outs, next - first).collect(),
        })
    });
    let hub_parts = parts(walk)
        .zip(&mut partials)
        .map(|((bin, slots), partial)| Task::Part {
            bin,
            slots,
            partial,
        });
    let queue = Queue::new(hub_parts.chain(ranges.fuse()));
    parallel::fork(threads, &|_| {
        let local = &mut Local::default();
        let supplier = &mut *walk.supply.supplier();
        for task in &queue {
            progress::advance(match &task {
                Task::Part { slots, .. } => slots.len(),
                Task::Bins { bins, .. } => walk.csr.slots(bins.clone()).len(),
            });
            match task {
                Task::Part {
                    bin,
                    slots,
                    partial,
                } => walk.accumulate(bin, slots, partial, supplier, local),
                Task::Bins { bins, mut outs } => walk.bins(bins, &mut outs, supplier, local),
            }
            supplier.end_task();
        }
    });
    drop(queue);

    let (mut partials, local) = (partials.into_iter(), &mut Local::default());
    for ((bin, slots), mut outs) in hubs(walk).zip(hub_outs) {
        let whole = partials
            .by_ref()
            .take(slots.len().div_ceil(PART))
            .reduce(|mut whole, part| {
                for ((reducer, whole), part) in walk.reducers.iter().zip(&mut whole).zip(&part) {
                    reducer.merge(whole.as_mut(), part.as_ref());
                }
                whole
            });
        walk.finish(bin, &whole.expect("a hub has parts"), &mut outs, local);
    }
    threads
}

/// The first of `range` that is `enough`, as all after it are, or else its end.
fn first_from(mut range: Range<usize>, enough: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        match enough(middle) {
            true => range.end = middle,
            false => range.start = middle + 1,
        }
    }
    range.end
}
