//! What a scatter asks of CUDA, on a stand-in driver that runs nothing until it is waited for.

use super::{EXACT, PLAIN, on_cpu, whole_numbers};
use fastrand::Rng;
use omnatomic_scatter::gpu::{Device, DeviceArray, DevicePlan, GpuScatter, Tuning};
use omnatomic_scatter::{
    Arg, Error, Operation, Plan, Problem, Reduction, Scatter, View, ViewMut, f16,
};
use omnatomic_stand_in::{Counts, Lender, count, test};

const BINS: usize = 50;

/// It surveys even a small input.
fn on(device: &Device, lender: &Lender) -> GpuScatter {
    // SAFETY: each test's lender outlives its scatter, and no other stream uses the arrays.
    let mut gpu =
        unsafe { GpuScatter::on_stream(&device.borrow_stream(lender.stream()).unwrap()) }.unwrap();
    let mut tuning = Tuning::default();
    tuning.least_values = 100;
    gpu.set_tuning(tuning);
    gpu
}

fn input(seed: u64) -> (Vec<i32>, Vec<f32>) {
    let rng = &mut Rng::with_seed(seed);
    (
        Vec::from_iter((0..301).map(|_| rng.i32(0..BINS as i32))),
        whole_numbers(rng, 301),
    )
}

#[track_caller]
fn assert_only_launches(counts: Counts) {
    let launches = counts.launches;
    assert!(launches > 0);
    assert_eq!(
        counts,
        Counts {
            launches,
            ..Counts::default()
        }
    );
}

#[test]
fn with_a_workspace_a_call_only_launches_and_a_blocking_one_waits_once() {
    test(&[], || {
        let (lender, device) = (Lender::start(), Device::open("cuda").unwrap());
        let (mut gpu, (index, values)) = (on(&device, &lender), input(1));
        let (on_index, on_values) = (gpu.upload(&index).unwrap(), gpu.upload(&values).unwrap());
        // The control: its own scratch has to be allocated.
        let mut out = gpu.zeroed(BINS).unwrap();
        let (_, counts) =
            count(|| gpu.enqueue_reduce(Reduction::Max, &on_index, &on_values, &mut out, &PLAIN));
        assert!(counts.allocations > 0);
        gpu.wait().unwrap();

        gpu.set_workspace(device.zeroed(160).unwrap()).unwrap();
        for (reduction, options) in [
            (Reduction::Sum, PLAIN),
            (Reduction::Mean, PLAIN),
            (Reduction::Max, PLAIN),
            (Reduction::Last, PLAIN),
            (Reduction::Sum, EXACT),
            (Reduction::Mean, EXACT),
        ] {
            let expected = on_cpu(reduction, &index, &values, &[0.0; BINS], options);
            let (result, counts) =
                count(|| gpu.enqueue_reduce(reduction, &on_index, &on_values, &mut out, &options));
            result.unwrap();
            assert_only_launches(counts);
            assert_eq!(out.to_vec().unwrap(), expected);

            out.copy_from(&[9.0; BINS]).unwrap();
            let (_, counts) = count(|| {
                gpu.reduce(reduction, &on_index, &on_values, &mut out, &options)
                    .unwrap()
            });
            assert_eq!(
                (counts.waits, counts.copies_to_host, counts.allocations),
                (1, 1, 0)
            );
            assert_eq!(out.to_vec().unwrap(), expected);
        }

        let (mut positions, mut expected) = (gpu.zeroed(BINS).unwrap(), [0; BINS]);
        Scatter::new()
            .arg(Arg::Max, &index, &values, &mut expected, &PLAIN)
            .unwrap();
        assert_only_launches(
            count(|| {
                gpu.enqueue_arg(Arg::Max, &on_index, &on_values, &mut positions, &PLAIN)
                    .unwrap()
            })
            .1,
        );
        // The work has not run, and must keep what it reads.
        assert_eq!(count(|| drop((on_index, on_values))).1.frees, 0);
        assert_eq!(positions.to_vec().unwrap(), expected);
    });
}

#[test]
fn a_planned_run_only_launches_and_keeps_its_plan_until_it_has_run() {
    test(&[], || {
        let (mut lender, device) = (Lender::start(), Device::open("cuda").unwrap());
        let (mut gpu, (mut index, values)) = (on(&device, &lender), input(1));
        index[..200].fill(3);
        let (mut sums, mut shares) = (
            gpu.zeroed::<f32>(BINS).unwrap(),
            gpu.zeroed::<f32>(301).unwrap(),
        );
        let (mut dots, mut on_values) = (gpu.zeroed::<f32>(301).unwrap(), gpu.zeroed(301).unwrap());
        let plan = DevicePlan::new(&gpu, &gpu.upload(&index).unwrap(), BINS).unwrap();
        gpu.set_workspace(device.zeroed(1000).unwrap()).unwrap();
        let mut enqueue = |values: &DeviceArray<f32>| {
            let outputs = &mut [
                (Reduction::Sum.into(), (&mut sums).into()),
                (Operation::Softmax, (&mut shares).into()),
            ];
            gpu.enqueue(&Problem::by_plan(&plan, values), outputs, &PLAIN)
                .unwrap();
            let (by_bin, out) = (View::from(&sums), &mut ViewMut::from(&mut dots));
            gpu.enqueue_dot(&plan, &by_bin, &values.into(), out)
                .unwrap();
        };
        assert_only_launches(count(|| enqueue(&on_values)).1);
        let graph = lender.capture(|| enqueue(&on_values));
        on_values.copy_from(&values).unwrap();
        lender.replay(graph);
        enqueue(&on_values);
        assert_eq!(count(|| drop((plan, on_values))).1.frees, 0);

        let (expected, mut softmax) = (
            on_cpu(Reduction::Sum, &index, &values, &[0.0; BINS], PLAIN),
            [0.0; 301],
        );
        assert_eq!(sums.to_vec().unwrap(), expected);
        let products = index
            .iter()
            .zip(&values)
            .map(|(&bin, value)| expected[bin as usize] * value);
        assert_eq!(dots.to_vec().unwrap(), Vec::from_iter(products));
        Plan::new(&index, BINS)
            .unwrap()
            .softmax(&values, &mut softmax, &PLAIN)
            .unwrap();
        assert!(
            shares
                .to_vec()
                .unwrap()
                .iter()
                .zip(softmax)
                .all(|(got, wanted)| (got - wanted).abs() < 1e-6)
        );
    });
}

#[test]
fn a_graph_replays_an_exact_sum_on_new_data_and_records_a_bad_index() {
    test(&[], || {
        let (mut lender, device) = (Lender::start(), Device::open("cuda").unwrap());
        let (mut gpu, (mut index, mut values)) = (on(&device, &lender), input(1));
        gpu.set_workspace(device.zeroed(1000).unwrap()).unwrap();
        let (mut on_index, mut on_values) =
            (gpu.upload(&index).unwrap(), gpu.upload(&values).unwrap());
        let mut out = gpu.zeroed(BINS).unwrap();
        gpu.reduce(Reduction::Sum, &on_index, &on_values, &mut out, &EXACT)
            .unwrap();
        let graph = lender.capture(|| {
            gpu.enqueue_reduce(Reduction::Sum, &on_index, &on_values, &mut out, &EXACT)
                .unwrap();
        });

        // These need more limbs than those that were captured.
        (index, values) = input(2);
        values[..2].copy_from_slice(&[1e30, 1e-30]);
        on_index.copy_from(&index).unwrap();
        on_values.copy_from(&values).unwrap();
        lender.replay(graph);
        gpu.wait().unwrap();
        let expected = on_cpu(Reduction::Sum, &index, &values, &[0.0; BINS], EXACT);
        assert_eq!(out.to_vec().unwrap(), expected);

        index[7] = -3;
        on_index.copy_from(&index).unwrap();
        lender.replay(graph);
        let error = gpu.wait().unwrap_err();
        assert_eq!(error.to_string(), "index -3 at position 7 is negative");
        gpu.wait().unwrap();
        assert_eq!(out.to_vec().unwrap(), expected);
    });
}

#[test]
fn a_graph_captures_a_mean_and_a_count_along_an_inner_axis() {
    test(&[], || {
        let mut lender = Lender::start();
        let device = Device::open("cuda").unwrap();
        let mut gpu = on(&device, &lender);
        gpu.set_workspace(device.zeroed(1000).unwrap()).unwrap();
        let mut index = gpu.upload(&[0, 0, 0]).unwrap();
        let values = gpu.upload(&[1_f32, 2.0, 3.0, 10.0, 20.0, 40.0]).unwrap();
        let mut means = gpu.zeroed::<f32>(4).unwrap();
        let mut counts = gpu.zeroed::<i64>(4).unwrap();
        let mut enqueue = || {
            let values = View::new(&values, &[2, 3]).unwrap();
            let outputs = &mut [
                (
                    Reduction::Mean.into(),
                    ViewMut::new(&mut means, &[2, 2]).unwrap(),
                ),
                (
                    Operation::Count,
                    ViewMut::new(&mut counts, &[2, 2]).unwrap(),
                ),
            ];
            let problem = Problem::by_index(&index, 2, values).dim(1);
            gpu.enqueue(&problem, outputs, &PLAIN).unwrap();
        };
        enqueue();
        let graph = lender.capture(enqueue);
        index.copy_from(&[1, 0, 1]).unwrap();
        lender.replay(graph);
        gpu.wait().unwrap();
        assert_eq!(means.to_vec().unwrap(), [2.0, 2.0, 20.0, 25.0]);
        assert_eq!(counts.to_vec().unwrap(), [1, 2, 1, 2]);
    });
}

#[test]
fn borrowed_memory_is_taken_in_fours_only_if_it_is_aligned() {
    test(&[], || {
        let (mut lender, device) = (Lender::start(), Device::open("cuda").unwrap());
        let mut gpu = on(&device, &lender);
        let (index, values) = (
            [2, 0, 2, 1, 2, 0, 2],
            [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0].map(f16::from_f32),
        );
        let on_index = gpu.upload(&index).unwrap();
        // Four items go to the specialised kernel and three to the general one, or all to the second.
        for (offset, launches) in [(0, 3), (2, 2)] {
            // Each ends with its allocation, in the middle of a word or not.
            let mut borrow = |len: usize| {
                let address = lender.allocate(offset + 2 * len) + offset as u64;
                // SAFETY: the lender outlives it, and does not use it.
                DeviceArray::from(unsafe { device.borrow_buffer::<f16>(address, len) }.unwrap())
            };
            let (mut on_values, mut out) = (borrow(7), borrow(3));
            on_values.copy_from(&values).unwrap();
            let (_, counts) = count(|| {
                gpu.reduce(Reduction::Sum, &on_index, &on_values, &mut out, &PLAIN)
                    .unwrap()
            });
            assert_eq!(out.to_vec().unwrap(), [34.0, 8.0, 85.0].map(f16::from_f32));
            assert_eq!(counts.launches, launches);
        }

        // SAFETY: as above.
        let askew = unsafe { device.borrow_buffer(lender.allocate(404) + 4, 100) }.unwrap();
        assert!(matches!(
            gpu.set_workspace(askew),
            Err(Error::Unsupported(_))
        ));
        gpu.set_workspace(device.zeroed(0).unwrap()).unwrap();
        let (values, mut out) = (gpu.upload(&values).unwrap(), gpu.zeroed(3).unwrap());
        let error = gpu
            .reduce(Reduction::Sum, &on_index, &values, &mut out, &PLAIN)
            .unwrap_err();
        assert!(
            matches!(error, Error::ScratchLimit { needed: 264, .. }),
            "{error}"
        );
    });
}
