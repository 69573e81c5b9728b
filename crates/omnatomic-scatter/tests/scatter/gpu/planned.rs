//! A device's plans and problems give what the CPU's do, errors included.

use super::differential::{Array, Case};
use super::{EXACT, PLAIN, devices, fast_cpu, vulkan, whole_numbers, with_small_limits};
use crate::noise;
use fastrand::Rng;
use omnatomic_scatter::gpu::{Device, DevicePlan, GpuScatter};
use omnatomic_scatter::{
    Arg, Dtype, Error, Initial, Operation, Plan, Problem, Reduction, Strategy, View, ViewMut,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn skewed(rng: &mut Rng, items: usize, bins: usize) -> Vec<i32> {
    Vec::from_iter((0..items).map(|_| if rng.bool() { bins / 2 } else { rng.usize(..bins) } as i32))
}

fn draw(rng: &mut Rng, operation: Operation, exact: bool) -> Case {
    use Dtype::*;
    let dtype = pick(
        rng,
        &[
            Bool, I8, U16, I32, I64, F16, Bf16, F32, F32, F32, F64, F64, Complex64,
        ],
    );
    let (items, bins, heads) = (
        pick(rng, &[0, 1, 64, 130, 300]),
        pick(rng, &[1, 5, 64, 90]),
        rng.usize(1..3),
    );
    let (outer, width) = (pick(rng, &[1, 1, 2]), heads * pick(rng, &[1, 3, 4]));
    let rows = (rng.u8(..3) == 0).then(|| rng.usize(1..40));
    let shape = [outer, rows.unwrap_or(items), width];
    let is_product = operation == Reduction::Prod.into();
    let values = Array::drawn(dtype, &shape, || match exact {
        true => noise(rng) * 4f64.powi(rng.i32(-4..4)),
        false if is_product => pick(rng, &[-1.0, 1.0]),
        false => rng.i8(-4..4).into(),
    });
    let mut index = skewed(rng, items, bins);
    let mut case = Case {
        dim: 1,
        operation,
        ..Case::plain(&index, bins, values)
    };
    case.sources = rows.map(|rows| {
        Array::vector(&Vec::from_iter(
            (0..items).map(|_| rng.usize(..rows) as u16),
        ))
    });
    let outputs = [
        Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32, F64, Complex128,
    ];
    let outputs = outputs
        .into_iter()
        .filter(|&out| operation.check_dtype(dtype, out).is_ok());
    case.out = pick(rng, &Vec::from_iter(outputs.map(Some).chain([None])));
    let real = if dtype == Complex64 { F32 } else { dtype };
    case.weights = rng.bool().then(|| {
        Array::drawn(real, &[items, heads], || {
            if is_product {
                -1.0
            } else {
                rng.i8(-2..3).into()
            }
        })
    });
    case.options = match rng.u8(..6) {
        0 => case.options.initial(Initial::Include),
        1 => case.options.initial(Initial::Exclude),
        2 => case.options.fill(1),
        _ => case.options,
    }
    .exact(exact)
    .correction(pick(rng, &[0.0, 1.0]));
    match rng.u8(..4) {
        0 => {
            let mut offsets =
                Vec::from_iter(skewed(rng, bins + 1, items + 1).into_iter().map(i64::from));
            offsets.sort_unstable();
            (case.grouping, case.bins) = (Array::vector(&offsets), None);
        }
        1 => {
            index.iter_mut().step_by(3).for_each(|bin| *bin = -7);
            (case.grouping, case.options) = (Array::vector(&index), case.options.ignore_index(-7));
        }
        2 if rows.is_none() => {
            case.weights = None;
            let shape = shape.map(|len| if rng.u8(..3) == 0 { 1 } else { len });
            case.grouping = Array::of(&skewed(rng, shape.iter().product(), bins), &shape);
            case.options = case
                .options
                .strategy(pick(rng, &[None, Some(Strategy::Planned)]));
        }
        3 if rows.is_none() => {
            case.weights = None;
            case.options = case.options.strategy(None);
        }
        _ => {}
    }
    case
}

#[test]
fn every_operation_equals_the_cpus() {
    let mut operations = Vec::new();
    for &operation in Operation::ALL {
        let is_rough = operation == Reduction::Mean.into() || !operation.takes(Dtype::I64);
        operations.push((operation, false, is_rough));
        operations.extend(operation.can_be_exact().then_some((operation, true, false)));
    }
    for (seed, device) in (0..).zip(devices()) {
        let (gpu, rng) = (
            &mut GpuScatter::new(&device).unwrap(),
            &mut Rng::with_seed(seed),
        );
        for &(operation, exact, is_rough) in &operations {
            let mut valid = 0;
            while valid < 12 {
                let case = draw(rng, operation, exact);
                let slack = match case.result_dtype() {
                    Dtype::F16 | Dtype::Bf16 if is_rough => 1e-2,
                    Dtype::F32 | Dtype::Complex64 if is_rough => 1e-5,
                    Dtype::F64 | Dtype::Complex128 if is_rough => 1e-13,
                    _ => 0.0,
                };
                valid += usize::from(case.agrees(gpu, slack));
            }
        }
    }
}

/// The kernels on the host's threads, and Vulkan, are fast enough for several levels of merges and of sums.
fn fast_devices() -> impl Iterator<Item = Device> {
    [fast_cpu()].into_iter().chain(vulkan())
}

#[test]
fn a_giant_bin_and_many_bins() {
    let rng = &mut Rng::with_seed(1);
    let (items, bins) = (600_000, 5000);
    let index = skewed(rng, items, bins);
    let whole = Case::plain(
        &index,
        bins,
        Array::vector(&whole_numbers::<f32>(rng, items)),
    );
    let noisy = Case::plain(
        &index,
        bins,
        Array::drawn(Dtype::F32, &[items], || noise(rng)),
    );
    for device in fast_devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        assert!(whole.agrees(gpu, 0.0));
        for operation in [
            Arg::Max.into(),
            Reduction::First.into(),
            Reduction::Last.into(),
        ] {
            assert!(
                Case {
                    operation,
                    ..whole.clone()
                }
                .agrees(gpu, 0.0)
            );
        }
        assert!(
            Case {
                options: noisy.options.exact(true),
                ..noisy.clone()
            }
            .agrees(gpu, 0.0)
        );
    }
}

#[test]
fn first_and_last_keep_any_bits() {
    let rng = &mut Rng::with_seed(3);
    let index = skewed(rng, 150, 40);
    for device in devices().into_iter().chain(Device::open("cpu")) {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        for dtype in [Dtype::Bool, Dtype::F16, Dtype::F32, Dtype::F64] {
            // Half are NaNs with payloads, and nearly all are bytes that no `bool` has.
            let mut values = Array::drawn(dtype, &[2, 150, 3], || 0.0);
            values
                .words
                .fill_with(|| rng.u64(..) | (rng.u64(..2) * 0x7ff0_7ff0_7ff0_7ff0));
            for end in [Reduction::First, Reduction::Last] {
                // The limit makes windows that begin and end within rows.
                for options in [PLAIN.scratch_limit(500), PLAIN.strategy(Strategy::Planned)] {
                    let case = Case {
                        dim: 1,
                        operation: end.into(),
                        ..Case::plain(&index, 40, values.clone())
                    };
                    let wanted = case.on_cpu().unwrap().words;
                    let got = Case { options, ..case }.on(gpu).unwrap().words;
                    assert_eq!(got, wanted, "{end:?} of {dtype} on {device:?}: {options:?}");
                }
            }
        }
    }
}

#[test]
fn integers_that_do_not_fit_a_float_are_the_cpus_error() {
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        for (reduction, out, most) in [
            (Reduction::Sum, Dtype::F16, 511),
            (Reduction::Prod, Dtype::F16, 2),
            (Reduction::Prod, Dtype::F32, 18),
        ] {
            for options in [PLAIN, PLAIN.strategy(Strategy::Planned)] {
                for items in [most, most + 1] {
                    let case = Case {
                        operation: reduction.into(),
                        out: Some(out),
                        options,
                        ..Case::plain(&vec![0; items], 2, Array::vector(&vec![128_u8; items]))
                    };
                    assert_eq!(case.agrees(gpu, 0.0), items == most);
                }
            }
        }
    }
}

#[test]
fn a_bin_that_ends_with_the_plan_is_merged_once() {
    let gpu = &mut GpuScatter::new(&Device::open("cpu").unwrap()).unwrap();
    for items in [63, 64, 65, 128, 129, 64 * 65, 64 * 65 + 1, 64 * 66 + 1] {
        let ones = |dtype| Array::drawn(dtype, &[items], || 1.0);
        for dtype in [Dtype::F32, Dtype::I32] {
            assert!(Case::plain(&vec![0; items], 1, ones(dtype)).agrees(gpu, 0.0));
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_launch_or_the_scratch() {
    let rng = &mut Rng::with_seed(2);
    let index = skewed(rng, 2000, 9);
    let case = Case::plain(
        &index,
        9,
        Array::drawn(Dtype::F32, &[2000, 8], || noise(rng)),
    );
    let starved = |bytes| Case {
        options: case.options.scratch_limit(bytes),
        ..case.clone()
    };
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        let first = case.on(gpu).unwrap().words;
        // The control: these sums round, so another order shows.
        assert_ne!(
            first,
            Case {
                options: EXACT,
                ..case.clone()
            }
            .on_cpu()
            .unwrap()
            .words
        );
        let Err(Error::ScratchLimit { needed, .. }) = starved(1).on(gpu) else {
            panic!("a bin that is cut needs scratch");
        };
        assert_eq!(starved(needed).on(gpu).unwrap().words, first);
        let one_group = &mut GpuScatter::new(&with_small_limits(&device, 1 << 20)).unwrap();
        assert_eq!(case.on(one_group).unwrap().words, first);
        let small = &mut GpuScatter::new(&with_small_limits(&device, 1 << 14)).unwrap();
        assert!(
            case.on(small)
                .unwrap_err()
                .to_string()
                .contains("one of the device's buffers")
        );
    }
}

#[test]
fn bad_input_has_the_cpus_errors() {
    let good = Case::plain(&[0, 2, 1, 2], 3, Array::vector(&[1.0_f32, 2.0, 3.0, 4.0]));
    let offsets = |offsets: &[i64]| Case {
        grouping: Array::vector(offsets),
        bins: None,
        ..good.clone()
    };
    let bad = [
        Case {
            grouping: Array::vector(&[0, 3, -1, 2]),
            ..good.clone()
        },
        Case {
            grouping: Array::vector(&[0, 1, 1_i64 << 32, 2]),
            ..good.clone()
        },
        Case {
            grouping: good.values.clone(),
            ..good.clone()
        },
        Case {
            grouping: Array::of(&[0, 1, 7, 2], &[2, 2]),
            values: Array::of(&[1; 4], &[2, 2]),
            ..good.clone()
        },
        Case {
            values: Array::of::<f32>(&[], &[4, 0]),
            bins: Some(2),
            options: PLAIN,
            ..good.clone()
        },
        Case {
            sources: Some(Array::vector(&[0, 1, 4, -1])),
            ..good.clone()
        },
        Case {
            sources: Some(Array::vector(&[0, 1])),
            ..good.clone()
        },
        Case {
            weights: Some(Array::vector(&[1.0; 4])),
            ..good.clone()
        },
        Case {
            weights: Some(Array::of(&[1.0_f32; 8], &[4, 2])),
            ..good.clone()
        },
        Case {
            dim: 1,
            ..good.clone()
        },
        offsets(&[]),
        offsets(&[-1, 2]),
        offsets(&[0, 3, 2, 9]),
        offsets(&[0, 5, 2]),
    ];
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        assert!(bad.iter().all(|case| !case.agrees(gpu, 0.0)) && good.agrees(gpu, 0.0));
    }
}

#[test]
fn a_softmax_takes_memory_by_the_items() {
    let device = Device::open("cpu").unwrap();
    let mut gpu = GpuScatter::new(&device).unwrap();
    let words = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&words);
    gpu.set_allocator(move |len| {
        counted.fetch_add(len, Relaxed);
        Ok(device.zeroed(len)?)
    });
    let index = gpu.upload(&[1 << 27, 5, -1, 1 << 27]).unwrap();
    let values = gpu.upload(&[3_f32; 4]).unwrap();
    let mut shares = gpu.zeroed::<f32>(4).unwrap();
    let problem = Problem::by_index(&index, (1 << 27) + 1, &values);
    let outputs = &mut [(Operation::Softmax, (&mut shares).into())];
    gpu.run(&problem, outputs, &PLAIN.ignore_index(-1)).unwrap();
    assert_eq!(shares.to_vec().unwrap(), [0.5, 1.0, 0.0, 0.5]);
    assert!(words.load(Relaxed) < 1000);
}

#[test]
fn integers_of_every_size_widen_or_overflow_as_on_the_cpu() {
    use Dtype::*;
    let rng = &mut Rng::with_seed(3);
    let narrow = vulkan().map(|device| device.without_feature("shaderInt64"));
    for device in devices().iter().skip(1).chain(&narrow) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        for dtype in [Bool, I8, U8, I16, U32, I32, I64, U64] {
            for reduction in [Reduction::Sum, Reduction::Mean, Reduction::Prod] {
                for (out, strategy) in [None, Some(dtype)]
                    .into_iter()
                    .flat_map(|out| [(out, None), (out, Some(Strategy::Planned))])
                {
                    let mut values = Array::drawn(dtype, &[100], || 3.0);
                    if dtype != Bool {
                        values
                            .words
                            .fill_with(|| rng.u64(..) | 0x0101_0101_0101_0101);
                    }
                    let case = Case {
                        operation: reduction.into(),
                        out,
                        options: PLAIN.strategy(strategy),
                        ..Case::plain(&[0, 0, 0, 2].repeat(25), 3, values)
                    };
                    let fits = out.is_none() || dtype.size() == 8 || reduction == Reduction::Mean;
                    assert!(case.agrees(gpu, 0.0) || !fits);
                }
            }
        }
    }
}

#[test]
fn no_result_is_written_if_one_lacks_scratch_and_an_allocator_is_held_to_its_length() {
    let device = Device::open("cpu").unwrap();
    let mut gpu = GpuScatter::new(&device).unwrap();
    let plan = DevicePlan::new(&gpu, &gpu.upload(&[0; 1000]).unwrap(), 1).unwrap();
    let [values, mut sum, mut most] =
        [1000, 1, 1].map(|len| gpu.upload(&vec![7.0_f32; len]).unwrap());
    let mut run = |gpu: &mut GpuScatter| {
        let outputs = &mut [
            (Reduction::Sum.into(), (&mut sum).into()),
            (Reduction::Max.into(), (&mut most).into()),
        ];
        gpu.run(&Problem::by_plan(&plan, &values), outputs, &PLAIN)
            .unwrap_err()
    };
    gpu.set_workspace(device.zeroed(100).unwrap()).unwrap();
    assert!(matches!(run(&mut gpu), Error::ScratchLimit { .. }));
    gpu.set_allocator(move |len| Ok(device.zeroed(len - 1)?));
    assert!(run(&mut gpu).to_string().contains("the allocator's buffer"));
    assert_eq!(sum.to_vec().unwrap(), [7.0]);
}

#[test]
fn a_typed_call_makes_a_plan_only_if_it_may_wait() {
    let mut gpu = GpuScatter::new(&Device::open("cpu").unwrap()).unwrap();
    let (index, values) = (
        gpu.upload(&[1_u128, 1, 0]).unwrap(),
        gpu.upload(&[1.0, 5.0, 3.0]).unwrap(),
    );
    let mut out = gpu.zeroed(2).unwrap();
    let refused = gpu.enqueue_reduce(Reduction::Var, &index, &values, &mut out, &PLAIN);
    assert!(matches!(refused, Err(Error::NeedsPlan)));
    let report = gpu
        .reduce(Reduction::Var, &index, &values, &mut out, &PLAIN)
        .unwrap();
    assert_eq!(
        (report.strategy, out.to_vec().unwrap()),
        (Strategy::Planned, vec![0.0, 4.0])
    );
}

#[test]
fn an_uploaded_plan_of_offsets_leaves_out_what_they_do_and_makes_several_results() {
    let plan = Plan::from_offsets(&[1, 3, 3], 4)
        .unwrap()
        .with_sources(&[9, 1, 0, 9], 2)
        .unwrap();
    for device in devices() {
        let mut gpu = GpuScatter::new(&device).unwrap();
        let (plan, values) = (
            DevicePlan::upload(&gpu, &plan).unwrap(),
            gpu.upload(&[2.0_f32, 2.0]).unwrap(),
        );
        let (mut shares, mut winners) = (
            gpu.upload(&[7.0_f32; 4]).unwrap(),
            gpu.zeroed::<i64>(2).unwrap(),
        );
        let outputs = &mut [
            (Operation::Softmax, (&mut shares).into()),
            (Arg::Max.into(), (&mut winners).into()),
        ];
        gpu.run(&Problem::by_plan(&plan, &values), outputs, &PLAIN)
            .unwrap();
        assert_eq!(shares.to_vec().unwrap(), [0.0, 0.5, 0.5, 0.0]);
        assert_eq!(winners.to_vec().unwrap(), [1, -1]);
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn a_run_that_takes_several_launches_makes_every_bin_once() {
    const BINS: usize = 1 << 16;
    const WIDTH: usize = 31;
    const EACH: usize = 34;
    let mut gpu = GpuScatter::new(&vulkan().unwrap()).unwrap();
    let offsets = Vec::from_iter((0..=BINS).map(|bin| (bin * EACH) as u32));
    let sources = gpu.zeroed::<u8>(BINS * EACH).unwrap();
    let offsets = gpu.upload(&offsets).unwrap();
    let row = gpu.upload(&[1_f32; WIDTH]).unwrap();
    let row = View::new(&row, &[1, WIDTH]).unwrap();
    let problem = Problem::by_offsets(&offsets, row).sources(&sources);
    let mut sums = gpu.zeroed::<f32>(BINS * WIDTH).unwrap();
    let out = ViewMut::new(&mut sums, &[BINS, WIDTH]).unwrap();
    let options = PLAIN.initial(Initial::Include);
    let report = gpu.run(&problem, &mut [(Reduction::Sum.into(), out)], &options);
    assert!(report.unwrap().threads < BINS * WIDTH);
    assert!(sums.to_vec().unwrap() == vec![EACH as f32; BINS * WIDTH]);
}

#[test]
fn a_fill_of_complex_numbers_is_real() {
    let mut case = Case::plain(&[0], 2, Array::drawn(Dtype::Complex64, &[1], || 2.0));
    case.options = case.options.fill(5);
    for device in devices() {
        assert!(case.agrees(&mut GpuScatter::new(&device).unwrap(), 0.0));
    }
}
