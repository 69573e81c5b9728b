//! Float results keep their accuracy at any count and any size.

use super::{PLAIN, devices, fast_cpu, try_reduce, vulkan};
use crate::Value;
use omnatomic_scatter::gpu::{DevicePlan, GpuScatter};
use omnatomic_scatter::{Initial, Options, Problem, Reduction, Strategy, View, ViewMut, f16};

/// The result for values that all go to one bin.
fn of_all<T: Value>(
    gpu: &mut GpuScatter,
    reduction: Reduction,
    values: &[T],
    options: Options,
) -> f64 {
    let index = vec![0_u8; values.len()];
    let (got, _) = try_reduce(gpu, reduction, &index, values, &[T::default()], options).unwrap();
    got[0].as_double()
}

#[track_caller]
fn assert_near(got: f64, wanted: f64, share: f64, context: impl std::fmt::Debug) {
    let is_near = (got - wanted).abs() <= share * wanted.abs();
    assert!(is_near, "{got:e} for {wanted:e}: {context:?}");
}

#[test]
fn a_weighted_variance_keeps_a_small_spread() {
    let values = [1000.001_f32, 999.999, 1000.0];
    let weights = [0.7_f32; 3];
    let own = 700.0_f32;
    let products = values.map(|value| f64::from(value) * f64::from(weights[0]));
    let all = [&products[..], &[own.into()]].concat();
    let mean = all.iter().sum::<f64>() / 4.0;
    let wanted = all.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 4.0;
    let problem = Problem::by_index(&[0; 3], 1, &values).weights(&weights);
    for device in devices() {
        let mut got = [own];
        let outputs = &mut [(Reduction::Var.into(), ViewMut::from(&mut got))];
        let mut gpu = GpuScatter::new(&device).unwrap();
        gpu.run(&problem, outputs, &PLAIN.initial(Initial::Include))
            .unwrap();
        assert_near(got[0].into(), wanted, 1e-6, device);
    }
}

fn strategies() -> impl Iterator<Item = Strategy> {
    Strategy::GPU.iter().copied().chain([Strategy::Planned])
}

#[omnatomic_testing::test_with(vulkan)]
fn thirty_million_values_in_two_shuffled_bins_have_their_mean() {
    let device = vulkan().unwrap();
    let gpu = &mut GpuScatter::new(&device).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let index = Vec::from_iter((0..30_000).map(|_| rng.u8(..2))).repeat(1000);
    let values = [0.7_f32].repeat(index.len());
    let (means, _) = try_reduce(gpu, Reduction::Mean, &index, &values, &[0.0; 2], PLAIN).unwrap();
    for mean in means {
        assert_near(mean.into(), 0.7, 1e-6, &device);
    }
}

#[test]
fn a_product_of_halves_does_not_vanish_before_it_is_added() {
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        let plan = DevicePlan::new(gpu, &gpu.upload(&[0_u8; 1024]).unwrap(), 1).unwrap();
        let tiny = gpu.upload(&[f16::from_f32(1.0 / 8192.0); 1024]).unwrap();
        let mut sum = gpu.zeroed::<f16>(1).unwrap();
        let problem = Problem::by_plan(&plan, &tiny).weights(&tiny);
        let outputs = &mut [(Reduction::Sum.into(), (&mut sum).into())];
        gpu.run(&problem, outputs, &PLAIN).unwrap();
        assert_eq!(
            sum.to_vec().unwrap()[0].to_f32(),
            1.0 / 65_536.0,
            "{device:?}"
        );
    }
}

#[test]
fn small_values_count_after_a_large_one_by_every_strategy() {
    const ITEMS: usize = 1200;
    let large = (1 << 24) as f32;
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        for (strategy, width) in strategies().flat_map(|strategy| [(strategy, 1), (strategy, 4)]) {
            let mut values = vec![0.25; ITEMS * width];
            values[..width].fill(large);
            let options = PLAIN
                .width(width)
                .strategy(strategy)
                .initial(Initial::Include);
            let old = vec![0.25; width];
            let (sums, _) =
                try_reduce(gpu, Reduction::Sum, &[0; ITEMS], &values, &old, options).unwrap();
            for sum in sums {
                assert_near(
                    sum.into(),
                    f64::from(large) + 300.0,
                    1e-6,
                    (&device, options),
                );
            }
        }
    }
}

#[test]
fn sums_keep_subnormals_and_infinities_and_a_mean_does_not_overflow() {
    let tiny = f32::from_bits(3);
    let cases = [
        (Reduction::Sum, [tiny, tiny, -tiny], tiny),
        (Reduction::Mean, [tiny, 0.0, 0.0], f32::from_bits(1)),
        (Reduction::Mean, [f32::MAX; 3], f32::MAX),
        (Reduction::Sum, [f32::MAX, f32::MAX, f32::MIN], f32::MAX),
        (Reduction::Sum, [f32::MAX; 3], f32::INFINITY),
        (
            Reduction::Sum,
            [1.0, f32::NEG_INFINITY, f32::MAX],
            f32::NEG_INFINITY,
        ),
        (
            Reduction::Sum,
            [f32::INFINITY, f32::NEG_INFINITY, 1.0],
            f32::NAN,
        ),
        (Reduction::Mean, [f32::NAN, 1.0, 2.0], f32::NAN),
    ];
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        for strategy in [Strategy::Atomics, Strategy::Vector, Strategy::Planned] {
            for (reduction, values, wanted) in cases {
                let rows = values.map(|value| [value; 4]).concat();
                let options = PLAIN.width(4).strategy(strategy);
                let (got, _) =
                    try_reduce(gpu, reduction, &[0; 3], &rows, &[9.0; 4], options).unwrap();
                crate::assert_same(&got, &[wanted; 4], &(&device, strategy, values));
            }
        }
    }
}

/// Each level of a plan's merges could lose as much as its segments do.
#[test]
fn a_plans_merges_lose_nothing() {
    let lost = 0.99 / (1 << 24) as f32;
    let mut values = vec![0.0; 64 * 64 * 64];
    for stride in [1, 64, 64 * 64] {
        for nth in 1..64 {
            values[nth * stride] = lost;
        }
    }
    // The first segment is merged last.
    values[64] = 1.0;
    let wanted = values.iter().copied().map(f64::from).sum();
    let gpu = &mut GpuScatter::new(&fast_cpu()).unwrap();
    let got = of_all(
        gpu,
        Reduction::Sum,
        &values,
        PLAIN.strategy(Strategy::Planned),
    );
    assert_near(got, wanted, 2e-7, "the sum");
}

#[test]
fn a_deviation_neither_overflows_nor_underflows() {
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        for size in [1e20, f32::MAX, 1e-30, f32::from_bits(5)] {
            let got = of_all(gpu, Reduction::Std, &[size, -size].repeat(70), PLAIN);
            assert_near(got, size.into(), 1e-5, &device);
        }
        for size in [1e200, f64::MAX, 1e-200, f64::from_bits(5)] {
            let got = of_all(gpu, Reduction::Std, &[size, -size].repeat(70), PLAIN);
            assert_near(got, size, 1e-13, &device);
        }
        assert_eq!(
            of_all(gpu, Reduction::Var, &[1e20_f32, -1e20], PLAIN),
            f64::INFINITY
        );
        assert!(of_all(gpu, Reduction::Std, &[1.0, f32::INFINITY], PLAIN).is_nan());
    }
}

#[test]
fn long_variances_and_sums_of_exponentials_are_accurate() {
    const ITEMS: usize = 300_000;
    let mut rising = Vec::from_iter((0..ITEMS).map(|item| 1000.0 + item as f32 * 1e-5));
    rising[0] = 0.0;
    let numbers = || rising.iter().copied().map(f64::from);
    let mean = numbers().sum::<f64>() / ITEMS as f64;
    let variance = numbers().map(|x| (x - mean).powi(2)).sum::<f64>() / ITEMS as f64;
    let exponents = Vec::from_iter(rising.iter().map(|value| value - 1014.0));
    let exponentials = exponents.iter().map(|&x| f64::from(x).exp()).sum::<f64>();
    for device in [fast_cpu()].into_iter().chain(vulkan()) {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        assert_near(
            of_all(gpu, Reduction::Var, &rising, PLAIN),
            variance,
            1e-5,
            &device,
        );
        let got = of_all(gpu, Reduction::LogSumExp, &exponents, PLAIN);
        assert_near(got.exp(), exponentials, 2e-6, &device);
    }
}

#[test]
fn a_long_dot_product_is_accurate() {
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        let plan = DevicePlan::new(gpu, &gpu.upload(&[0]).unwrap(), 1).unwrap();
        for width in [4000, 4001] {
            let mut row = vec![1_f32; width];
            row[0] = 4096.0;
            let row = gpu.upload(&row).unwrap();
            let row = View::new(&row, &[1, width]).unwrap();
            let mut out = gpu.zeroed::<f32>(1).unwrap();
            gpu.dot(&plan, &row, &row, &mut ViewMut::from(&mut out))
                .unwrap();
            let wanted = ((1 << 24) + width - 1) as f64;
            assert_near(out.to_vec().unwrap()[0].into(), wanted, 1e-5, &device);
        }
    }
}
