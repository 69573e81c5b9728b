//! The strategy that the survey chooses.

use super::{PLAIN, devices, on_cpu, try_reduce, vulkan, whole_numbers};
use fastrand::Rng;
use omnatomic_scatter::gpu::{GpuScatter, Tuning};
use omnatomic_scatter::{Reduction, Strategy};

const BINS: usize = 1 << 15;

/// Uniform bins, but for so many items of each thousand that go to one.
fn with_hot_bin(items: usize, per_thousand: u32) -> Vec<i32> {
    let rng = &mut Rng::with_seed(1);
    let bin = |_| {
        if rng.u32(..1000) < per_thousand {
            77
        } else {
            rng.i32(0..BINS as i32)
        }
    };
    (0..items).map(bin).collect()
}

/// The strategy that ran, once its result has been checked.
#[track_caller]
fn chosen(gpu: &mut GpuScatter, reduction: Reduction, index: &[i32], width: usize) -> Strategy {
    let mut values = whole_numbers::<f32>(&mut Rng::with_seed(2), index.len() * width);
    if reduction == Reduction::Prod {
        values.iter_mut().for_each(|value| *value = value.signum());
    }
    let bins = *index.iter().max().unwrap() as usize + 1;
    let (old, options) = (vec![0.0; bins * width], PLAIN.width(width));
    let (got, report) = try_reduce(gpu, reduction, index, &values, &old, options).unwrap();
    assert!(
        got == on_cpu(reduction, index, &values, &old, options),
        "{}",
        report.strategy
    );
    report.strategy
}

#[test]
fn a_bin_with_a_small_share_of_the_items_goes_through_tiles() {
    for device in devices().iter().skip(1).take(2) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        for (per_thousand, strategy) in [
            (0, Strategy::Atomics),
            (20, Strategy::Tiles),
            (150, Strategy::Tiles),
        ] {
            let index = with_hot_bin(1 << 15, per_thousand);
            assert_eq!(
                chosen(gpu, Reduction::Sum, &index, 1),
                strategy,
                "{per_thousand}"
            );
        }
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn retry_loops_are_spared_sooner_than_instructions() {
    let gpu = &mut GpuScatter::new(&vulkan().unwrap()).unwrap();
    // Too few items for a survey of a sum, and then too small a share.
    for index in [with_hot_bin(10_000, 20), with_hot_bin(100_000, 6)] {
        assert_eq!(chosen(gpu, Reduction::Sum, &index, 1), Strategy::Atomics);
        assert_eq!(chosen(gpu, Reduction::Prod, &index, 1), Strategy::Tiles);
    }
}

#[test]
fn sorted_rows_are_combined_at_any_width() {
    for device in devices().iter().skip(1).take(2) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        for width in [17, 64] {
            let index = Vec::from_iter((0..40_000 / width as i32).map(|item| item / 5));
            assert_eq!(
                chosen(gpu, Reduction::Sum, &index, width),
                Strategy::Subgroup
            );
        }
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn a_tuning_moves_the_crossovers() {
    let device = vulkan().unwrap();
    let (gpu, index) = (
        &mut GpuScatter::new(&device).unwrap(),
        with_hot_bin(10_000, 50),
    );
    let mut tuning = Tuning::default();
    for (hottest_percent, strategy) in [(1, Strategy::Tiles), (10, Strategy::Atomics)] {
        (tuning.least_values, tuning.hottest_percent) = (1000, hottest_percent);
        gpu.set_tuning(tuning);
        assert_eq!(chosen(gpu, Reduction::Sum, &index, 1), strategy);
    }
}
