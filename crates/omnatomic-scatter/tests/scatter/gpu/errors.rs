//! An error leaves every output as it was.

use super::{PLAIN, devices};
use omnatomic_ptx_interpreter::Interpreter;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Dtype, Error, Initial, Operation, Options, Problem, Reduction, Strategy};

const BINS: usize = 40;

/// The maximum, the count and the sum, onto sevens. Returns how it ended, and whether any output changed.
fn three_results(
    gpu: &mut GpuScatter,
    index: &[i32],
    options: Options,
    waits: bool,
) -> (Result<(), Error>, bool) {
    let values = gpu.upload(&vec![100_u8; index.len()]).unwrap();
    let index = gpu.upload(index).unwrap();
    let mut problem = Problem::by_index(&index, BINS, &values);
    let plan;
    if options == options.strategy(Strategy::Planned) {
        plan = gpu.plan(&problem, &options).unwrap();
        problem = Problem::by_plan(&plan, &values);
    }
    let mut most = gpu.upload(&[7_u8; BINS]).unwrap();
    let mut counts = gpu.upload(&[7_i64; BINS]).unwrap();
    let mut sums = gpu.upload(&[7_u8; BINS]).unwrap();
    let outputs = &mut [
        (Reduction::Max.into(), (&mut most).into()),
        (Operation::Count, (&mut counts).into()),
        (Reduction::Sum.into(), (&mut sums).into()),
    ];
    let result = match waits {
        true => gpu.run(&problem, outputs, &options).map(drop),
        false => gpu
            .enqueue(&problem, outputs, &options)
            .and_then(|()| gpu.wait()),
    };
    let bytes = [most, sums].map(|out| out.to_vec().unwrap());
    let is_kept = bytes == [[7; BINS]; 2] && counts.to_vec().unwrap() == [7; BINS];
    (result, !is_kept)
}

#[test]
fn no_result_is_written_if_the_last_bin_of_the_last_overflows_or_an_index_is_bad() {
    let good = Vec::from_iter(0..BINS as i32);
    let overflowing = [&good[..], &[BINS as i32 - 1; 2]].concat();
    let bad = [&good[..], &[BINS as i32]].concat();
    let planned = PLAIN.strategy(Strategy::Planned);
    for device in devices().iter().skip(1) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        for options in [
            PLAIN,
            PLAIN.scratch_limit(160).initial(Initial::Include),
            planned,
        ] {
            for waits in [true, false] {
                let context = format!("{device:?}, {options:?}, {waits}");
                let outcome = three_results(gpu, &overflowing, options, waits);
                assert!(
                    matches!(
                        outcome,
                        (
                            Err(Error::Overflow {
                                dtype: Dtype::U8,
                                ..
                            }),
                            false
                        )
                    ),
                    "{outcome:?}: {context}"
                );
                if options != planned {
                    let outcome = three_results(gpu, &bad, options, waits);
                    assert!(
                        matches!(outcome, (Err(Error::IndexOutOfRange { .. }), false)),
                        "{outcome:?}: {context}"
                    );
                }
                let outcome = three_results(gpu, &good, options, waits);
                assert!(matches!(outcome, (Ok(()), true)), "{outcome:?}: {context}");
            }
        }
    }
}

#[test]
fn a_bad_index_spoils_no_running_total_and_no_other_call() {
    let options = PLAIN.initial(Initial::Include);
    for device in devices() {
        let mut gpu = GpuScatter::new(&device).unwrap();
        let good = gpu.upload(&[0, 1, 1, 0]).unwrap();
        let bad = gpu.upload(&[0, 1, 1, 2]).unwrap();
        let values = gpu.upload(&[1_f32; 4]).unwrap();
        let mut totals = gpu.upload(&[10_f32, 20.0]).unwrap();
        assert!(
            gpu.reduce(Reduction::Sum, &bad, &values, &mut totals, &options)
                .is_err()
        );
        for index in [&bad, &good, &bad, &good] {
            gpu.enqueue_reduce(Reduction::Sum, index, &values, &mut totals, &options)
                .unwrap();
        }
        assert!(gpu.wait().is_err());
        assert_eq!(totals.to_vec().unwrap(), [14.0, 24.0], "{device:?}");
    }
}

#[test]
fn a_trap_stops_the_device_only_on_an_error() {
    let ends = |trapping, index: [i32; 2], values: [u8; 2]| {
        let device = Interpreter::default().device();
        let mut gpu = GpuScatter::new(&device).unwrap();
        gpu.set_trapping(trapping);
        let index = gpu.upload(&index).unwrap();
        let values = gpu.upload(&values).unwrap();
        let mut out = gpu.zeroed(1).unwrap();
        // As for a graph's replay, nothing asks for the record.
        let enqueued = gpu.enqueue_reduce(Reduction::Sum, &index, &values, &mut out, &PLAIN);
        enqueued
            .and_then(|()| out.to_vec())
            .map_err(|error| error.to_string())
    };
    assert_eq!(ends(true, [0, 0], [1, 2]), Ok(vec![3]));
    assert_eq!(ends(false, [0, 1], [1, 2]), Ok(vec![0]));
    assert!(ends(true, [0, 1], [1, 2]).unwrap_err().contains("trap"));
    assert!(ends(true, [0, 0], [200, 100]).unwrap_err().contains("trap"));
}
