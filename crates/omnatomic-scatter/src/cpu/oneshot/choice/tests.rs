//! The choices for machines that the tests need not run on.

use super::*;
use crate::cpu::oneshot::shape::Storage;
use crate::runtime::caches::Caches;
use crate::runtime::prefetch::Stream;
use std::ops::Range;

const ITEMS: usize = 1 << 24;

/// Indices that are made up when asked for.
struct Formula(usize, fn(usize) -> usize);

impl crate::array::Indices for Formula {
    fn len(&self) -> usize {
        self.0
    }
    fn as_u32(&self) -> Option<&[u32]> {
        None
    }
    fn as_u64(&self) -> Option<&[u64]> {
        None
    }
    fn narrow(&self, items: Range<usize>, _: usize, bins: &mut [u32]) {
        items
            .zip(bins)
            .for_each(|(item, bin)| *bin = self.1(item) as u32);
    }
    fn stream(&self) -> Stream {
        Stream::NONE
    }
    fn value(&self, item: usize) -> i128 {
        self.1(item) as i128
    }
    fn ignored(&self) -> Option<i128> {
        None
    }
    fn first_bad(&self, _: Range<usize>, _: usize) -> Option<usize> {
        None
    }
}

fn noise(item: usize) -> usize {
    fastrand::Rng::with_seed(item as u64).u32(..) as usize
}

/// The strategy and threads for a sum of `f32` onto an output's contents.
fn chosen(threads: usize, index: Formula, rows: usize, lanes: usize) -> (Strategy, usize) {
    let budget = 2 * rows * lanes * 4 + (64 << 20);
    let shape = Shape {
        items: index.0,
        rows,
        lanes,
        row_bytes: lanes * 4,
        value_bytes: lanes * 4,
        storage: Storage::Output,
        has_keeper: false,
        has_atomics: true,
        skips_losers: false,
        budget,
        threads,
        caches: Caches {
            l3: 32 << 20,
            ..Caches::TYPICAL
        },
    };
    let window = Window {
        index: &index,
        first_bin: 0,
        rows,
        partial: false,
    };
    let choice = choose(shape, &window, None).unwrap();
    assert!(choice.bytes <= budget);
    (choice.strategy, choice.threads)
}

#[test]
fn tiny_tables_are_interleaved_and_ordered_input_is_cut_into_runs() {
    for threads in [2, 64] {
        let of = |bin, rows| chosen(threads, Formula(ITEMS, bin), rows, 1);
        assert_eq!(
            of(|item| noise(item) % 17, 17),
            (Strategy::Interleaved, threads)
        );
        assert_eq!(of(|item| item / 16, 1 << 20), (Strategy::Runs, threads));
        assert_eq!(
            of(|item| (ITEMS - 1 - item) / 16, 1 << 20),
            (Strategy::Runs, threads)
        );
    }
}

#[test]
fn a_partition_takes_over_from_private_tables_as_threads_are_added() {
    let of = |threads| {
        chosen(
            threads,
            Formula(ITEMS, |item| noise(item) % (1 << 20)),
            1 << 20,
            1,
        )
    };
    assert_eq!(of(2), (Strategy::Private, 2));
    assert_eq!(of(64), (Strategy::Partition, 64));
    let small = Formula(ITEMS, |item| noise(item) % 10_000);
    assert_eq!(chosen(64, small, 10_000, 1), (Strategy::Private, 64));
}

#[test]
fn many_threads_read_all_indices_only_for_long_rows() {
    let of = |items, lanes| {
        chosen(
            64,
            Formula(items, |item| noise(item) % (1 << 16)),
            1 << 16,
            lanes,
        )
    };
    assert_eq!(of(1 << 16, 1024), (Strategy::Ownership, 64));
    assert_ne!(of(ITEMS, 2).0, Strategy::Ownership);
}

#[test]
fn atomics_are_for_sparse_items_with_no_popular_bin() {
    let of = |bin| chosen(64, Formula(1 << 21, bin), 1 << 30, 1).0;
    assert_eq!(of(|item| noise(item) % (1 << 30)), Strategy::Atomics);
    assert_ne!(
        of(|item| noise(item) % (1 << 30) * (item % 2)),
        Strategy::Atomics
    );
}
