//! What is particular to the accumulator. Its results are checked with the other properties.

use crate::{choices, pool};
use omnatomic_scatter::{Accumulator, Error, Options, Reduction, Sink, Strategy};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[test]
fn calls_add_up_and_finishing_empties_the_accumulator() {
    for strategy in choices() {
        let options = Options::new().strategy(strategy);
        let mut means = Accumulator::new(Reduction::Mean, 100, &options).unwrap();
        for _ in 0..2 {
            for (threads, value) in [(3, 1.0), (1, 2.0), (5, 6.0)] {
                let emit = |item, sink: &mut Sink<f32>| {
                    (0..99).for_each(|bin| sink.add(bin, value + item as f32))
                };
                pool(threads)
                    .install(|| means.for_each(0..51, emit))
                    .unwrap();
            }
            let mut out = [9.0; 100];
            means.finish(&mut out).unwrap();
            assert_eq!((&out[..99], out[99]), (&[28.0; 99][..], 0.0));
        }
    }
}

#[test]
fn tables_are_shared_when_copies_would_pass_the_limit() {
    for (limit, strategy) in [(32_000, Strategy::Private), (31_999, Strategy::Partition)] {
        let options = Options::new().scratch_limit(limit);
        let mut sums = Accumulator::new(Reduction::Sum, 1000, &options).unwrap();
        let report =
            pool(4).install(|| sums.for_each(0..100_000, |item, sink| sink.add(item % 1000, 1u32)));
        assert_eq!(report.unwrap().strategy, strategy);
        let mut out = [0; 1000];
        sums.finish(&mut out).unwrap();
        assert_eq!(out, [100; 1000]);
    }
    let huge = Accumulator::<f32>::new(Reduction::Sum, usize::MAX / 2, &Options::new());
    assert!(matches!(huge, Err(Error::OutOfMemory { .. })));
}

#[test]
fn bad_values_are_reported_and_give_no_partial_result() {
    let mut sums = Accumulator::new(Reduction::Sum, 2, &Options::new()).unwrap();
    let result = sums.for_each(0..1000, |item, sink| {
        sink.add(if item % 300 == 299 { -4 } else { 1 }, 1u32)
    });
    assert!(matches!(
        result,
        Err(Error::IndexOutOfRange {
            position: 299,
            value: -4,
            ..
        })
    ));
    let result = sums.for_each(0..1, |_, sink| sink.add_row(0, [1, 2]));
    assert!(matches!(result, Err(Error::Shape { what: "a row", .. })));
    assert!(matches!(
        sums.finish(&mut [0; 3]),
        Err(Error::Shape {
            what: "the output",
            ..
        })
    ));
    let mut out = [9; 2];
    let retry = |sums: &mut Accumulator<u32>| sums.for_each(0..1000, |_, sink| sink.add(1, 1));
    retry(&mut sums).unwrap();
    assert!(matches!(sums.finish(&mut out), Err(Error::Interrupted)));
    assert_eq!(out, [9; 2]);
    retry(&mut sums).unwrap();
    sums.finish(&mut out).unwrap();
    assert_eq!(out, [0, 1000]);
}

#[test]
fn a_row_that_is_wrong_about_its_length_is_refused() {
    struct ClaimsTwo(std::ops::Range<u64>);
    impl Iterator for ClaimsTwo {
        type Item = u64;
        fn next(&mut self) -> Option<u64> {
            self.0.next()
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (2, Some(2))
        }
    }
    impl ExactSizeIterator for ClaimsTwo {}

    let mut sums = Accumulator::new(Reduction::Sum, 1, &Options::new().width(2)).unwrap();
    for len in 1..=3 {
        let result = sums.for_each(0..1, |_, sink| sink.add_row(0, ClaimsTwo(5..5 + len)));
        assert_eq!(result.is_ok(), len == 2);
        let mut out = [9; 2];
        assert_eq!(sums.finish(&mut out).is_ok(), len == 2);
        assert_eq!(out, if len == 2 { [5, 6] } else { [9; 2] });
    }
}

#[test]
fn an_ignored_index_and_a_fill_work_as_on_slices() {
    for ignored in [-1, 1] {
        let options = Options::new().ignore_index(ignored).fill(9);
        let mut sums = Accumulator::new(Reduction::Sum, 3, &options).unwrap();
        sums.for_each(0..4, |item, sink| {
            sink.add([0, ignored, 2, ignored][item], item)
        })
        .unwrap();
        let mut out = [7; 3];
        sums.finish(&mut out).unwrap();
        assert_eq!(out, [0, 9, 2]);
    }
}

#[test]
fn an_exact_accumulator_of_ordinary_size_needs_no_larger_limit() {
    let mut sums = Accumulator::new(Reduction::Sum, 800_000, &Options::new().exact(true)).unwrap();
    sums.for_each(0..3, |item, sink| {
        sink.add(799_999, [1e8f32, 1.0, -1e8][item])
    })
    .unwrap();
    let mut out = vec![9.0; 800_000];
    sums.finish(&mut out).unwrap();
    assert_eq!(out[799_998..], [0.0, 1.0]);
}

#[test]
fn a_panic_that_lost_values_is_an_error_at_the_end() {
    let add = |a: u32, b: u32| {
        if b == 0 {
            panic!("in the operator")
        } else {
            a + b
        }
    };
    let mut sums =
        Accumulator::fold(0, add, 1, &Options::new().strategy(Strategy::Serial)).unwrap();
    let mut out = [7];
    let escapes = |item, sink: &mut Sink<u32>| {
        if item < 2999 {
            sink.add(0, 1)
        } else {
            panic!("in the closure")
        }
    };
    assert!(catch_unwind(AssertUnwindSafe(|| sums.for_each(0..3000, escapes))).is_err());
    sums.for_each(0..1, |_, sink| sink.add(0, 1)).unwrap();
    assert!(matches!(sums.finish(&mut out), Err(Error::Interrupted)));

    let is_caught = |item, sink: &mut Sink<u32>| {
        _ = catch_unwind(AssertUnwindSafe(|| sink.add(0, item as u32)))
    };
    sums.for_each(0..9000, is_caught).unwrap();
    assert!(matches!(sums.finish(&mut out), Err(Error::Interrupted)));
    assert_eq!(out, [7]);

    sums.for_each(0..5, |_, sink| sink.add(0, 2)).unwrap();
    sums.finish(&mut out).unwrap();
    assert_eq!(out, [10]);
}

#[test]
fn an_operator_may_run_other_work_of_the_pool_while_it_holds_a_part() {
    // One worker is kept busy, so the other finds the second half of the items still queued when its
    // operator looks for work, as a `join` does. Those items want the part that it holds.
    let pool = pool(2);
    let (release, wait) = std::sync::mpsc::channel::<()>();
    let started = std::sync::Arc::new(std::sync::Barrier::new(2));
    let arrived = started.clone();
    pool.spawn(move || _ = (arrived.wait(), wait.recv()));
    started.wait();
    static NESTED: AtomicBool = AtomicBool::new(false);
    let add = |a: u64, b: u64| {
        NESTED.fetch_or(rayon::yield_now() == Some(rayon::Yield::Executed), Relaxed);
        a + b
    };
    let mut sums =
        Accumulator::fold(0, add, 64, &Options::new().strategy(Strategy::Partition)).unwrap();
    let report =
        pool.install(|| sums.for_each(0..64_000, |item, sink| sink.add(item % 64, item as u64)));
    drop(release);
    assert!(report.unwrap().threads == 2 && NESTED.load(Relaxed));
    let mut out = [0; 64];
    sums.finish(&mut out).unwrap();
    assert!(
        out.into_iter()
            .eq((0..64).map(|bin| 1000 * bin + 64 * 499_500))
    );
}
