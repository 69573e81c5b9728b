//! What is particular to the accumulator. Its results are checked with the other properties.

use crate::{choices, pool};
use omnatomic_scatter::{Accumulator, Error, Options, Reduction, Strategy};

#[test]
fn calls_add_up_and_finishing_empties_the_accumulator() {
    for strategy in choices() {
        let options = Options::new().strategy(strategy);
        let mut means = Accumulator::new(Reduction::Mean, 100, &options).unwrap();
        for _ in 0..2 {
            for (threads, value) in [(3, 1.0), (1, 2.0), (5, 6.0)] {
                let emit = |item, sink: &mut omnatomic_scatter::Sink<f32>| {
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
    for (limit, strategy) in [(16_000, Strategy::Private), (15_999, Strategy::Partition)] {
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
fn bad_values_are_reported_and_left_out() {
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
    assert!(matches!(
        result,
        Err(Error::LengthMismatch { values: 2, .. })
    ));
    assert!(matches!(
        sums.finish(&mut [0; 3]),
        Err(Error::OutputLength { .. })
    ));
    let mut out = [9; 2];
    sums.finish(&mut out).unwrap();
    assert_eq!(out, [0, 997]);
}
