//! The kernels for sums of `f32`, `f16` and `bf16`.

use super::{PLAIN, devices, on_cpu, try_reduce, vector_or_not, whole_numbers};
use crate::{Value, assert_same};
use fastrand::Rng;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Error, Index, Initial, Reduction, Strategy, bf16, f16};

/// The items are no multiple of four, and come in short runs.
fn sums_items<I: Index + From<i16>, T: Value>(gpu: &mut GpuScatter, rng: &mut Rng) {
    let values = whole_numbers::<T>(rng, 603);
    // The second is past a whole tile.
    for (strategy, bins) in [
        (Strategy::Tiles, 2500),
        (Strategy::Tiles, 13_000),
        (Strategy::Atomics, 90),
        (Strategy::Subgroup, 9),
    ] {
        // An `f16` has scratch to clear and to finish for each bin, which is slow when interpreted.
        if bins > 2500 && size_of::<T>() == 2 {
            continue;
        }
        let runs = std::iter::repeat_with(|| vec![rng.i16(0..bins); rng.usize(1..4)]);
        let mut index = Vec::from_iter(runs.flatten().take(values.len()).map(I::from));
        let (old, mut options) = (
            whole_numbers::<T>(rng, bins as usize),
            PLAIN.initial(Initial::Include).strategy(strategy),
        );
        match rng.u8(..3) {
            0 => options = options.ignore_index(index[5]),
            1 => {
                index[rng.usize(..600)..][..2].fill(I::from(-1));
                options = options.ignore_index(-1);
            }
            _ => {}
        }
        let (got, report) =
            try_reduce(gpu, Reduction::Sum, &index, &values, &old, options).unwrap();
        let expected = on_cpu(Reduction::Sum, &index, &values, &old, options);
        assert_same(&got, &expected, &(gpu.device(), options));
        assert_eq!(report.strategy, strategy);
    }
}

#[test]
fn sums_of_single_values_equal_the_cpus() {
    let rng = &mut Rng::with_seed(1);
    for device in &devices()[1..] {
        let gpu = &mut GpuScatter::new(device).unwrap();
        sums_items::<i32, f32>(gpu, rng);
        sums_items::<i64, f32>(gpu, rng);
        sums_items::<i32, f16>(gpu, rng);
        sums_items::<i64, f16>(gpu, rng);
        sums_items::<i32, bf16>(gpu, rng);
        sums_items::<i64, bf16>(gpu, rng);
    }
}

#[test]
fn a_bad_index_is_found_at_each_place_in_a_load() {
    fn check<I: Index + From<i8> + Into<i128>>(gpu: &mut GpuScatter, bad: I) {
        for (at, strategy) in (8..15).zip([Strategy::Atomics, Strategy::Tiles].into_iter().cycle())
        {
            let mut index = [I::from(1); 15];
            index[at] = bad;
            let options = PLAIN.strategy(strategy);
            let error = try_reduce(
                gpu,
                Reduction::Sum,
                &index,
                &[1_f32; 15],
                &[0.0; 3],
                options,
            )
            .unwrap_err();
            assert!(
                matches!(error, Error::IndexOutOfRange { position, value, .. } if (position, value) == (at, bad.into())),
                "{error}"
            );
        }
    }
    for device in devices().iter().skip(1).take(2) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        check(gpu, 3_i32);
        check(gpu, i32::MIN);
        // Its low word names a bin.
        check(gpu, (1_i64 << 32) + 1);
    }
}

#[test]
fn rows_of_halves_are_added_four_columns_at_a_time() {
    fn check<T: Value>(gpu: &mut GpuScatter, rng: &mut Rng) {
        let index = Vec::from_iter((0..50).map(|_| rng.u8(..7)));
        let (values, old) = (whole_numbers::<T>(rng, 50 * 12), [T::default(); 7 * 12]);
        let options = PLAIN.width(12).strategy(Strategy::Vector);
        let (got, report) =
            try_reduce(gpu, Reduction::Sum, &index, &values, &old, options).unwrap();
        assert_same(
            &got,
            &on_cpu(Reduction::Sum, &index, &values, &old, options),
            gpu.device(),
        );
        assert_eq!(report.strategy, vector_or_not(gpu.device()));
    }
    for device in devices() {
        let (gpu, rng) = (
            &mut GpuScatter::new(&device).unwrap(),
            &mut Rng::with_seed(1),
        );
        check::<f16>(gpu, rng);
        check::<bf16>(gpu, rng);
    }
}
