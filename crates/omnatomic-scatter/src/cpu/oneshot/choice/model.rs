//! Each strategy's scratch, and its time in nanoseconds. Only the ratios of times matter.

use super::sample::Sample;
use crate::Strategy;
use crate::cpu::kernel::{COPIES, MOST_CAPPED_COPIES, NARROW};
use crate::cpu::oneshot::shape::Shape;
use crate::cpu::oneshot::strategy::{Buckets, Direction, MOST_BUCKETS, MOST_CARRIED, Method};
use crate::cpu::oneshot::window::Window;
use crate::runtime::caches::Caches;
use crate::runtime::scratch::padded;

/// Waking the pool and waiting for it.
const FORK: f64 = 60_000.0;
/// Reading a byte of input.
const READ: f64 = 0.06;
/// Filling, merging or finishing a byte of a table in cache, and in fresh memory.
const PASS: [f64; 2] = [0.04, 0.16];
/// Updating a row in the first, second and third cache, and in memory: each item, and each byte.
const UPDATE: [(f64, f64); 4] = [(0.3, 0.02), (0.5, 0.03), (1.6, 0.05), (6.0, 0.16)];
/// Deciding whether an item is in one's range.
const PICK: f64 = 0.6;
/// Sorting an item into its bucket, before the bytes moved.
const SORT: f64 = 1.5;
/// An atomic update of one cell, alone and when its line is being fought over.
const ATOMIC: [f64; 2] = [6.0, 60.0];

/// A strategy, with all that is needed to run it.
#[derive(Debug)]
pub(crate) struct Choice {
    pub(crate) strategy: Strategy,
    pub(crate) method: Method,
    pub(crate) threads: usize,
    /// Its scratch.
    pub(crate) bytes: usize,
    pub(super) cost: f64,
}

impl Shape {
    /// The scratch for the one table that every choice but a one-round partition has, in `parts`.
    fn main_bytes(&self, parts: usize) -> usize {
        match self.in_scratch() {
            true => padded(self.table_bytes()).saturating_add((parts - 1) * padded(1)),
            false => 0,
        }
    }
}

pub(super) struct Model<'a> {
    pub(super) shape: Shape,
    pub(super) sample: Sample,
    pub(super) window: &'a Window<'a>,
}

impl Model<'_> {
    /// `None` if the strategy cannot be had, or is pointless and not `forced`.
    pub(super) fn estimate(&self, strategy: Strategy, forced: bool) -> Option<Choice> {
        let threads = self.shape.threads;
        let choice = match strategy {
            Strategy::Serial => self.copies(strategy, 1),
            Strategy::Private | Strategy::Interleaved => {
                // More copies cost more to merge, so fewer threads may be faster, or all that fit.
                let counts = std::iter::successors(Some(threads), |&n| (n > 1).then_some(n / 2));
                let mut choices = counts.filter_map(|threads| self.copies(strategy, threads));
                match forced {
                    true => choices.next(),
                    false => choices.min_by(|a, b| a.cost.total_cmp(&b.cost)),
                }
            }
            _ if threads == 1 && !forced && strategy != Strategy::Partition => None,
            Strategy::Ownership => Some(self.ownership()),
            Strategy::Runs => Some(self.runs()),
            Strategy::Partition => self.partition(),
            Strategy::Atomics => self.atomics(),
            _ => None,
        };
        choice.filter(|choice| choice.bytes <= self.shape.budget)
    }

    /// Updating one row of a table of `bytes`, while `sharers` such tables share the last cache.
    fn update(&self, bytes: usize, sharers: usize) -> f64 {
        let Caches { l1, l2, .. } = self.shape.caches;
        let level = |level: usize| UPDATE[level].0 + UPDATE[level].1 * self.shape.row_bytes as f64;
        // The input streams through the caches too, and other programs use the last one.
        let beyond = |size: usize| (1.0 - size as f64 / bytes.max(1) as f64).max(0.0);
        let missing = |nth: usize, size| beyond(size) * (level(nth + 1) - level(nth));
        let l3 = (self.shape.caches.share(sharers) / 2).max(l2);
        // Updates to a popular row wait for each other, until it is hot enough for a loop of its own.
        let waits = 6.0 * self.sample.top.min(0.25);
        level(0) + waits + self.sample.cold * (missing(0, l1) + missing(1, l2) + missing(2, l3))
    }

    /// One thread's pass over `bytes` of table.
    fn pass(&self, bytes: usize) -> f64 {
        bytes as f64 * PASS[usize::from(bytes > self.shape.caches.l2)]
    }

    /// Opening and closing the main table, between `threads`.
    fn main(&self, threads: usize) -> f64 {
        let passes = f64::from(self.shape.storage.sweeps());
        let bytes = self.shape.table_bytes() / threads;
        passes * self.pass(bytes) * if self.shape.in_scratch() { 0.75 } else { 0.5 }
    }

    fn forks(threads: usize, count: usize) -> f64 {
        FORK * f64::from(threads.ilog2()) * count as f64
    }

    fn read(&self) -> f64 {
        READ * (self.shape.value_bytes + 4) as f64
    }

    /// The items of the busiest thread, when one row cannot be shared out.
    fn busiest(&self) -> f64 {
        self.shape.items as f64 * self.sample.top.max(1.0 / self.shape.threads as f64)
    }

    fn copies(&self, strategy: Strategy, threads: usize) -> Option<Choice> {
        let shape = &self.shape;
        let (table, interleaved) = (shape.table_bytes(), strategy == Strategy::Interleaved);
        if shape.has_keeper && (interleaved || threads > MOST_CAPPED_COPIES) {
            return None;
        }
        let spread = if interleaved {
            table.checked_mul(COPIES)?
        } else {
            0
        };
        let extra = padded(table)
            .checked_mul(threads - 1)?
            .checked_add(padded(spread).checked_mul(threads)?)?;
        let mut update = self.update(table.max(spread), threads);
        let mut setup = self.main(1);
        if interleaved {
            // It pays only by keeping repeats of a narrow row apart, in the first cache.
            let pays =
                shape.lanes <= NARROW && !shape.skips_losers && spread <= shape.caches.l1 / 2;
            update *= if pays && !self.sample.is_even() {
                0.7
            } else {
                2.0
            };
            setup += self.pass(spread) + shape.rows as f64 * 10.0;
        }
        if threads > 1 {
            setup = setup.max(self.pass(table)) + self.pass(table) * 0.5 + Self::forks(threads, 1);
        }
        Some(Choice {
            strategy,
            method: Method::Copies { interleaved },
            threads,
            bytes: shape
                .main_bytes(1)
                .checked_add(extra)
                .filter(|&bytes| bytes <= shape.budget)?,
            cost: shape.items as f64 / threads as f64 * (self.read() + update) + setup,
        })
    }

    /// `reread` is the share of all indices that each thread has to pick through.
    fn owners(&self, cuts: Vec<usize>, direction: Option<Direction>, reread: f64) -> Choice {
        let Shape {
            items,
            threads,
            value_bytes,
            ..
        } = self.shape;
        let update = self.update(self.shape.table_bytes() / threads, threads);
        // A thread that skips short rows still fetches their cache lines.
        let skipped = PICK + READ * (4 + value_bytes.min(2048 / threads)) as f64;
        let cost = items as f64 * reread * skipped
            + self.busiest() * (self.read() + update)
            + self.main(threads)
            + Self::forks(threads, 1 + usize::from(direction.is_some()));
        Choice {
            strategy: direction.map_or(Strategy::Ownership, |_| Strategy::Runs),
            method: Method::Owners { cuts, direction },
            threads,
            bytes: self.shape.main_bytes(threads),
            cost,
        }
    }

    fn ownership(&self) -> Choice {
        self.owners(
            self.sample.cuts(self.shape.threads, self.shape.rows),
            None,
            1.0,
        )
    }

    fn runs(&self) -> Choice {
        let Shape {
            items,
            rows,
            threads,
            ..
        } = self.shape;
        let row = |item: usize| (item < items).then(|| self.window.row(item)).flatten();
        let direction = match row(items / 8) > row(items - items / 8 - items.min(1)) {
            true => Direction::Descending,
            false => Direction::Ascending,
        };
        // Ordered input has its exact cuts at the ends of the stretches.
        let ends = (1..threads).map(|nth| Direction::Ascending.stretch(nth, threads, items));
        let mut cuts: Vec<_> = ends
            .map(|end| row(end.start).map_or(rows, |row| row as usize))
            .collect();
        cuts.extend([0, rows]);
        cuts.sort_unstable();
        // A few items out of place, if spread out, have every block read again.
        let reread = (self.sample.away(&cuts, direction, items) * 16.0).min(1.01);
        self.owners(cuts, Some(direction), reread)
    }

    fn partition(&self) -> Option<Choice> {
        let shape = &self.shape;
        let cached_rows = (shape.caches.l2 / 2 / shape.row_bytes).max(1);
        let shared_out = (shape.rows / (4 * shape.threads)).max(1);
        let fewest_rows = shape.rows.div_ceil(MOST_BUCKETS).next_power_of_two();
        let shift = cached_rows.min(shared_out).ilog2().max(fewest_rows.ilog2());
        let buckets = shape.rows.div_ceil(1 << shift);
        let tile = padded(shape.row_bytes.checked_mul(1 << shift)?);
        let chunk_items = (buckets * 256)
            .clamp(1 << 14, 1 << 17)
            .min(shape.items.max(1));
        let chunks = shape.items.div_ceil(chunk_items);
        let narrow = shape.lanes <= NARROW && shape.row_bytes <= MOST_CARRIED;
        // In order of preference: one round with cells, one with positions, several.
        let mut choices = [(narrow, true), (false, true), (narrow, false)].into_iter();
        choices.find_map(|(carry, one_round)| {
            let mut layout = Buckets {
                shift,
                count: buckets,
                carry,
                chunk_items,
                round_chunks: chunks,
            };
            let tables = match (shape.in_scratch(), one_round) {
                (true, true) => tile.checked_mul(shape.threads)?,
                _ => shape.main_bytes(buckets.max(1)),
            };
            let chunk_bytes = layout.chunk_bytes(shape.row_bytes);
            let fit = shape.budget.checked_sub(tables)? / chunk_bytes;
            let fit = fit.min(u32::MAX as usize / chunk_items);
            if one_round != (fit >= chunks) || (!one_round && fit == 0) {
                return None;
            }
            layout.round_chunks = fit.min(chunks);
            let rounds = chunks.div_ceil(fit.max(1)).max(1);
            Some(Choice {
                strategy: Strategy::Partition,
                threads: shape.threads,
                bytes: tables + layout.round_chunks * chunk_bytes,
                cost: self.partition_cost(&layout, tile, rounds),
                method: Method::Partition(layout),
            })
        })
    }

    fn partition_cost(&self, layout: &Buckets, tile: usize, rounds: usize) -> f64 {
        let shape = &self.shape;
        let (threads, row_bytes) = (shape.threads as f64, shape.row_bytes as f64);
        let stored = 4.0 + if layout.carry { row_bytes } else { 4.0 };
        let fetch = if layout.carry {
            0.0
        } else {
            UPDATE[3].0 + 1.2 * self.read()
        };
        // Each round brings in the table, or as much of it as its items touch.
        let touched = shape.items as f64 / rounds as f64
            * self.sample.cold
            * (UPDATE[3].0 + UPDATE[3].1 * row_bytes.max(24.0));
        let sweep = shape.table_bytes() as f64 * PASS[1] * 0.5;
        let table = match (shape.storage.sweeps() > 0, rounds) {
            (true, 1) => sweep / threads,
            _ => self.main(shape.threads) + rounds as f64 * (2.0 * sweep).min(touched) / threads,
        };
        shape.items as f64 / threads * (SORT + stored * PASS[1])
            + self.busiest() * (self.read() + fetch + self.update(tile, shape.threads))
            + table
            + FORK
            + Self::forks(shape.threads, 2 * rounds)
    }

    fn atomics(&self) -> Option<Choice> {
        let shape = &self.shape;
        let (items, lanes) = (shape.items as f64, shape.lanes as f64);
        let alone = self.read() + self.update(shape.table_bytes(), 1) + lanes * ATOMIC[0];
        // A table that fits in a core's cache has its lines passed from core to core.
        let warm =
            (1.0 - self.sample.cold).max(shape.caches.l2 as f64 / shape.table_bytes() as f64);
        let each = alone + warm.min(1.0) * ATOMIC[1];
        shape.has_atomics.then(|| Choice {
            strategy: Strategy::Atomics,
            method: Method::Atomics,
            threads: shape.threads,
            bytes: shape.main_bytes(1),
            cost: self.busiest().max(items / shape.threads as f64) * each
                + self.main(1)
                + Self::forks(shape.threads, 1),
        })
    }
}
