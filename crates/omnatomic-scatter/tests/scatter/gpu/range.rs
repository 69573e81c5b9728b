//! A result that is in range does not leave the range on its way.

use super::{PLAIN, devices, try_reduce, vulkan};
use crate::{Value, assert_same};
use omnatomic_scatter::Reduction::{self, Mean, Prod};
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Initial, Strategy, bf16, f16};

/// A bin's old value, its items as runs of equal values, and its result when the old value takes part.
type Bin<'a, T> = (T, &'a [(T, usize)], T);

fn items<T: Copy>(runs: &[(T, usize)]) -> Vec<T> {
    let repeated = |&(value, count): &(T, usize)| vec![value; count];
    runs.iter().flat_map(repeated).collect()
}

/// Makes all the bins in one call, by each strategy on each device, and enqueued. Where the old values
/// take no part, each is its bin's first item.
fn on_every_path<T: Value>(reduction: Reduction, bins: &[Bin<T>]) {
    let old = Vec::from_iter(bins.iter().map(|bin| bin.0));
    let wanted = Vec::from_iter(bins.iter().map(|bin| bin.2));
    for initial in [Initial::Ignore, Initial::Include] {
        let mut index = Vec::new();
        let mut values = Vec::new();
        for (bin, &(own, runs, _)) in bins.iter().enumerate() {
            values.extend((initial == Initial::Ignore).then_some(own));
            values.extend(items(runs));
            index.resize(values.len(), bin as u32);
        }
        for device in devices() {
            let gpu = &mut GpuScatter::new(&device).unwrap();
            let options = PLAIN.initial(initial);
            for &strategy in Strategy::GPU.iter().chain(&[Strategy::Planned]) {
                let options = options.strategy(strategy);
                let (got, _) = try_reduce(gpu, reduction, &index, &values, &old, options).unwrap();
                assert_same(&got, &wanted, &(&device, options));
            }
            let index = gpu.upload(&index).unwrap();
            let values = gpu.upload(&values).unwrap();
            let mut out = gpu.upload(&old).unwrap();
            gpu.enqueue_reduce(reduction, &index, &values, &mut out, &options)
                .unwrap();
            gpu.wait().unwrap();
            assert_same(&out.to_vec().unwrap(), &wanted, &(&device, "enqueued"));
        }
    }
}

/// `large` is a power of two whose square overflows, and `least` the least subnormal.
fn products<T: Value>(large: f64, least: f64) {
    let of = T::from_double;
    let small = 1.0 / large;
    #[rustfmt::skip]
    on_every_path(Prod, &[
        (of(large), &[(of(large), 1), (of(-3.0 * small), 1)], of(-3.0 * large)),
        (of(small), &[(of(3.0 * small), 1), (of(large), 1)], of(3.0 * small)),
        // These are longer than a plan's segment.
        (of(5.0), &[(of(large), 150), (of(small), 150)], of(5.0)),
        (of(5.0), &[(of(small), 150), (of(large), 150)], of(5.0)),
        // Significands carry into the exponent.
        (of(1.5), &[(of(1.5 * small), 2), (of(1.5 * large), 2)], of(7.593_75)),
        (of(large), &[(of(large), 20), (of(-0.0), 1)], of(-0.0)),
        (of(small), &[(of(small), 20), (of(f64::INFINITY), 1)], of(f64::INFINITY)),
        (of(large), &[(of(-least), 1)], of(-large * least)),
        (of(3.0 * least), &[(of(3.0), 1)], of(9.0 * least)),
        (of(large), &[(of(-large), 1)], of(f64::NEG_INFINITY)),
        (of(small), &[(of(-small), 3)], of(-0.0)),
        (of(0.0), &[(of(f64::INFINITY), 1)], of(f64::NAN)),
        (of(2.0), &[(of(f64::NAN), 1)], of(f64::NAN)),
    ]);
}

#[test]
fn a_product_of_f32_or_halves_neither_overflows_nor_underflows() {
    products::<f32>(2f64.powi(100), f32::from_bits(1).into());
    products::<bf16>(2f64.powi(100), bf16::from_bits(1).into());
    products::<f16>(2f64.powi(12), f16::from_bits(1).into());
}

#[test]
fn a_product_of_f64_neither_overflows_nor_underflows() {
    products::<f64>(2f64.powi(1000), f64::from_bits(1));
}

#[test]
fn a_mean_of_f64_does_not_overflow() {
    let large = 2f64.powi(1023);
    // The least value that is summed apart, and one that is not.
    let huge = 2f64.powi(960);
    #[rustfmt::skip]
    on_every_path(Mean, &[
        (1e308, &[(1e308, 3)], 1e308),
        (f64::MAX, &[(f64::MAX, 1)], f64::MAX),
        (-large, &[(-large, 299)], -large),
        (large, &[(large, 1), (-large, 1), (0.0, 1)], large / 4.0),
        (huge, &[(huge, 127), (huge / 2.0, 128)], 0.75 * huge),
        (large, &[(large, 1), (f64::NEG_INFINITY, 1)], f64::NEG_INFINITY),
        (large, &[(large, 1), (f64::NAN, 1)], f64::NAN),
        (1e-300, &[(1e-300, 1)], 1e-300),
    ]);
}

#[omnatomic_testing::test_with(vulkan)]
fn the_exponent_of_a_long_product_does_not_wrap() {
    let gpu = &mut GpuScatter::new(&vulkan().unwrap()).unwrap();
    // The exponent is 32 short of -2^32, which 32 bits would take for 32.
    let values = items(&[(2f64.powi(-1000), 4_294_967), (2f64.powi(-264), 1)]);
    let index = vec![0_u8; values.len()];
    for options in [PLAIN, PLAIN.strategy(Strategy::Planned)] {
        let (got, _) = try_reduce(gpu, Prod, &index, &values, &[7.0], options).unwrap();
        assert_same(&got, &[0.0], &options);
    }
}
