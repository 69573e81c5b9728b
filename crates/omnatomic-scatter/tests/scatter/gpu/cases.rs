//! Limits, bad input, missing features and the choice of strategy.

use super::{EXACT, PLAIN, devices, try_reduce, vector_or_not, vulkan, with_small_limits};
use crate::{Value, oracle};
use fastrand::Rng;
use omnatomic_scatter::gpu::{Device, GpuScatter};
use omnatomic_scatter::{Error, Index, Initial, Options, Reduction, Report, Strategy, bf16};

fn reduce<I: Index, T: Value>(
    device: &Device,
    reduction: Reduction,
    index: &[I],
    values: &[T],
    initial: &[T],
    options: Options,
) -> Result<(Vec<T>, Report), Error> {
    try_reduce(
        &mut GpuScatter::new(device)?,
        reduction,
        index,
        values,
        initial,
        options,
    )
}

#[test]
fn vector_adds_are_split_at_whole_vectors() {
    let index = oracle::indices(&mut Rng::with_seed(1), 50, 30);
    let values: Vec<f32> = (0..50 * 12_u16).map(f32::from).collect();
    for (device, initial) in devices()
        .iter()
        .flat_map(|device| [(device, Initial::Include), (device, Initial::Exclude)])
    {
        let mut expected = vec![1.0; 30 * 12];
        oracle::reduce(
            Reduction::Sum,
            (&index, &values, 12),
            initial,
            &mut expected,
        );
        let options = PLAIN
            .width(12)
            .initial(initial)
            .strategy(Strategy::Vector)
            .scratch_limit(500);
        let (got, report) = reduce(
            &with_small_limits(device, 512),
            Reduction::Sum,
            &index,
            &values,
            &[1.0; 30 * 12],
            options,
        )
        .unwrap();
        assert_eq!(
            (got, report.strategy),
            (expected, vector_or_not(device)),
            "{device:?}"
        );
        assert!(report.passes > 1);
    }
}

#[test]
fn cells_that_find_their_slot_in_a_tile_taken_still_arrive() {
    let index: Vec<u32> = (0..6000).map(|item| item * 7 % 5000).collect();
    let expected: Vec<u32> = (0..5000)
        .map(|bin| 1 + u32::from(index[..1000].contains(&bin)))
        .collect();
    for device in devices() {
        let (got, _) = reduce(
            &device,
            Reduction::Sum,
            &index,
            &[1; 6000],
            &[0; 5000],
            PLAIN.strategy(Strategy::Tiles),
        )
        .unwrap();
        assert_eq!(got, expected, "{device:?}");
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn the_strategy_follows_the_contention() {
    let device = vulkan().unwrap();
    let (rng, items, bins) = (&mut Rng::with_seed(1), 200_000, 1 << 16);
    let hot = Vec::from_iter((0..items).map(|_| {
        if rng.u8(..10) > 0 {
            5
        } else {
            rng.usize(..bins)
        }
    }));
    let uniform = Vec::from_iter((0..items).map(|_| rng.usize(..bins)));
    let sorted = Vec::from_iter((0..items).map(|item| item / 40));
    for (index, strategy) in [
        (hot, Strategy::Tiles),
        (uniform, Strategy::Atomics),
        (sorted, Strategy::Subgroup),
    ] {
        let mut expected = vec![0; bins];
        index.iter().for_each(|&bin| expected[bin] += 1);
        let (got, report) = reduce(
            &device,
            Reduction::Sum,
            &index,
            &vec![1_i32; items],
            &vec![9; bins],
            PLAIN,
        )
        .unwrap();
        assert!(got == expected, "{strategy}");
        assert_eq!(report.strategy, strategy);
    }
}

#[test]
fn the_first_bad_index_is_reported_whatever_its_type() {
    fn check<I: Index + From<u8> + Into<i128>>(device: &Device, bad: I) {
        let mut index = [I::from(2); 700];
        let run = |index: &[I], reduction| {
            reduce(device, reduction, index, &[1_u32; 700], &[0; 3], PLAIN)
        };
        assert_eq!(run(&index, Reduction::Sum).unwrap().0, [0, 0, 700]);
        (index[301], index[302], index[699]) = (bad, I::from(3), I::from(3));
        for reduction in [Reduction::Sum, Reduction::Max] {
            let error = run(&index, reduction).unwrap_err();
            assert!(
                matches!(error, Error::IndexOutOfRange { position: 301, value, bins: 3, .. } if value == bad.into()),
                "{error}"
            );
        }
    }
    for device in devices().iter().skip(1).take(2) {
        let device = &with_small_limits(device, 1024);
        check(device, 3_u8);
        check(device, i16::MIN);
        check(device, -1_i32);
        check(device, u32::MAX);
        check(device, -1_i64);
        check(device, (1_u64 << 32) + 1);
        check(device, 1_i128 << 96);
        // As unsigned, this one would name a bin.
        let error = reduce(
            device,
            Reduction::Sum,
            &[-100_i8],
            &[1_u32],
            &[0; 200],
            PLAIN,
        )
        .unwrap_err();
        assert_eq!(error.to_string(), "index -100 at position 0 is negative");
        let error = reduce(device, Reduction::Sum, &[0], &[1_u32], &[], PLAIN).unwrap_err();
        assert!(matches!(
            error,
            Error::IndexOutOfRange {
                position: 0,
                bins: 0,
                ..
            }
        ));
    }
}

#[test]
fn subnormals_survive_extremes_and_exact_sums() {
    let values = [
        f32::from_bits(0x0081_0000),
        -f32::MIN_POSITIVE,
        f32::from_bits(2),
        f32::from_bits(3),
    ];
    for device in devices() {
        let bits = |reduction, options| {
            reduce(
                &device,
                reduction,
                &[0, 0, 1, 1],
                &values,
                &[0.0; 2],
                options,
            )
            .unwrap()
            .0
            .iter()
            .map(|x| x.to_bits())
            .collect::<Vec<_>>()
        };
        assert_eq!(bits(Reduction::Sum, EXACT), [0x0001_0000, 5]);
        assert_eq!(bits(Reduction::Max, PLAIN), [0x0081_0000, 3]);
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn long_sums_do_not_stall() {
    let device = vulkan().unwrap();
    let items = (1 << 24) + 2;
    let (sums, _) = reduce(
        &device,
        Reduction::Sum,
        &vec![0_u8; items],
        &vec![1.0_f32; items],
        &[0.0],
        EXACT.strategy(Strategy::Atomics),
    )
    .unwrap();
    assert_eq!(sums, [16_777_218.0]);
    let (sums, _) = reduce(
        &device,
        Reduction::Sum,
        &[0_u8; 100_000],
        &vec![bf16::ONE; 100_000],
        &[bf16::ZERO],
        PLAIN,
    )
    .unwrap();
    assert_eq!(sums, [bf16::from_f32(100_000.0)]);
}

#[omnatomic_testing::test_with(vulkan)]
fn what_a_device_lacks_is_named_or_done_without() {
    let device = vulkan().unwrap();
    let without = |feature| device.clone().without_feature(feature);
    let error = reduce(
        &without("shaderFloat64"),
        Reduction::Prod,
        &[0],
        &[1.0_f64],
        &[0.0],
        PLAIN,
    )
    .unwrap_err();
    assert!(error.to_string().contains("lacks shaderFloat64"), "{error}");
    // Extremes and sums work on the bits.
    for (reduction, options) in [
        (Reduction::Max, PLAIN),
        (Reduction::Sum, PLAIN),
        (Reduction::Sum, EXACT),
    ] {
        assert_eq!(
            reduce(
                &without("shaderFloat64"),
                reduction,
                &[0],
                &[1.5_f64],
                &[0.0],
                options
            )
            .unwrap()
            .0,
            [1.5]
        );
    }
    let tiles = PLAIN.strategy(Strategy::Tiles);
    let (sums, report) = reduce(
        &without("shaderSharedInt64Atomics"),
        Reduction::Sum,
        &[0],
        &[7_i64],
        &[0],
        tiles,
    )
    .unwrap();
    assert_eq!((sums[0], report.strategy), (7, Strategy::Atomics));
    let error = reduce(
        &device,
        Reduction::Sum,
        &[0],
        &[7],
        &[0],
        PLAIN.strategy(Strategy::Partition),
    )
    .unwrap_err();
    assert!(matches!(error, Error::Strategy(Strategy::Partition)));
}

#[test]
fn one_result_feeds_the_next_scatter_without_leaving_the_device() {
    for device in devices() {
        let mut gpu = GpuScatter::new(&device).unwrap();
        let (mut pairs, mut best) = (gpu.zeroed(2).unwrap(), gpu.zeroed(1).unwrap());
        let (index, values) = (
            gpu.upload(&[0, 1, 0, 1]).unwrap(),
            gpu.upload(&[1.0_f32, 2.0, 3.0, 4.0]).unwrap(),
        );
        gpu.reduce(Reduction::Sum, &index, &values, &mut pairs, &PLAIN)
            .unwrap();
        gpu.reduce(
            Reduction::Max,
            &gpu.upload(&[0, 0]).unwrap(),
            &pairs,
            &mut best,
            &PLAIN,
        )
        .unwrap();
        assert_eq!(best.to_vec().unwrap(), [6.0]);
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn an_output_may_be_larger_than_the_largest_buffer() {
    // That is lavapipe's own limit, and the least that Vulkan allows.
    let device = vulkan()
        .map(|device| device.with_limits(Default::default()))
        .unwrap();
    let (mut gpu, first_past) = (GpuScatter::new(&device).unwrap(), 1 << 24);
    let (index, values) = (
        gpu.upload(&[first_past, first_past - 1, first_past])
            .unwrap(),
        gpu.upload(&[1.0, 2.0, 4.0]).unwrap(),
    );
    let mut out = gpu.zeroed::<f64>(first_past + 2).unwrap();
    gpu.reduce(
        Reduction::Sum,
        &index,
        &values,
        &mut out,
        &PLAIN.initial(Initial::Include),
    )
    .unwrap();
    let ([lower, upper], mut last) = (out.buffers().first_chunk().unwrap(), [0.0]);
    lower.read(first_past - 1, &mut last).unwrap();
    assert_eq!((last, upper.to_vec().unwrap()), ([2.0], vec![5.0, 0.0]));
}

#[test]
fn an_integer_mean_is_the_true_one_rounded_down() {
    fn check<T: Value>(device: &Device, own: T, values: &[T], mean: T) {
        let (index, options) = (vec![0_u8; values.len()], PLAIN.initial(Initial::Include));
        let got = reduce(device, Reduction::Mean, &index, values, &[own], options);
        assert_eq!(got.unwrap().0, [mean], "{device:?}");
    }
    let narrow = vulkan().map(|device| device.without_feature("shaderInt64"));
    for device in devices().iter().chain(&narrow) {
        check(device, 200_u8, &[100], 150);
        check(device, -128_i8, &[-127], -128);
        check(device, u32::MAX, &[u32::MAX; 1022], u32::MAX);
        check(device, u32::MAX - 1, &[u32::MAX; 1023], u32::MAX - 1);
        check(device, i32::MIN, &[i32::MAX, 0], -1);
    }
    for device in &devices() {
        check(device, u64::MAX, &[u64::MAX; 1022], u64::MAX);
        check(device, i64::MIN, &[i64::MIN + 1], i64::MIN);
    }
}

#[test]
fn a_bin_that_receives_nothing_keeps_its_bits() {
    let options = PLAIN.initial(Initial::Include);
    for (device, reduction) in devices().iter().flat_map(|device| {
        [Reduction::Sum, Reduction::Prod, Reduction::Mean].map(|reduction| (device, reduction))
    }) {
        // A subnormal and a signalling NaN, then the one bin that changes.
        let old = [1, 0x7f80_0001, 0].map(f32::from_bits);
        let (got, _) = reduce(device, reduction, &[2], &[2.0], &old, options).unwrap();
        assert_eq!([got[0], got[1]].map(f32::to_bits), [1, 0x7f80_0001]);
        let old = [1, 0x7f81, 0].map(bf16::from_bits);
        let (got, _) = reduce(device, reduction, &[2], &[bf16::ONE], &old, options).unwrap();
        assert_eq!([got[0], got[1]].map(bf16::to_bits), [1, 0x7f81]);
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn a_product_that_takes_several_launches_has_every_factor_once() {
    let device = vulkan().unwrap();
    let rng = &mut Rng::with_seed(1);
    let index = oracle::indices(rng, 20_000, 50);
    let values = Vec::from_iter((0..3 * index.len()).map(|_| rng.u64(..) | 1));
    let (old, mut expected) = ([0; 150], [0; 150]);
    oracle::reduce(
        Reduction::Prod,
        (&index, &values, 3),
        Initial::Ignore,
        &mut expected,
    );
    let (got, _) = reduce(
        &device,
        Reduction::Prod,
        &index,
        &values,
        &old,
        PLAIN.width(3),
    )
    .unwrap();
    assert_eq!(got, expected);
}

#[test]
fn padding_is_skipped_and_an_empty_bin_takes_the_fill() {
    for device in devices() {
        let (index, values, options) = ([0, -1, 2, -1], [1_i16, 50, 2, 70], PLAIN.ignore_index(-1));
        let run = |reduction, options| {
            reduce(&device, reduction, &index, &values, &[9; 3], options)
                .unwrap()
                .0
        };
        assert_eq!(run(Reduction::Sum, options), [1, 0, 2]);
        assert_eq!(run(Reduction::Mean, options.fill(-7)), [1, -7, 2]);
        let (got, _) = reduce(
            &device,
            Reduction::Sum,
            &[1],
            &[2.5],
            &[9.0; 2],
            PLAIN.fill(0.25),
        )
        .unwrap();
        assert_eq!(got, [0.25, 2.5]);
        // It has the bits of -1, but is not that number.
        let error = reduce(&device, Reduction::Sum, &[u128::MAX], &[1], &[0], options).unwrap_err();
        assert!(matches!(
            error,
            Error::IndexOutOfRange {
                value: i128::MAX,
                ..
            }
        ));
    }
}
