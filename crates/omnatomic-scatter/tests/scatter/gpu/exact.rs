//! The device's rounding of exact sums, against the CPU's.

use super::{EXACT, devices, on_cpu, try_reduce};
use crate::{Value, assert_same};
use fastrand::Rng;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Initial, Reduction, bf16, f16};

/// Each bin has a value, half of its last place, and in most a far smaller one that breaks the tie.
/// The exponents run from the subnormals to the largest, where rounding up overflows.
fn rounds_ties<T: Value>(gpu: &mut GpuScatter, rng: &mut Rng, fraction_bits: u32, bins: usize) {
    let sign = 8 * size_of::<T>() as u32 - 1;
    let (top, ones) = ((1 << (sign - fraction_bits)) - 2, (1 << fraction_bits) - 1);
    let mut values = Vec::<T>::new();
    for _ in 0..bins {
        let exponent = [rng.u64(..=top), rng.u64(..4), top][rng.usize(..3)];
        let fraction = [rng.u64(..=ones), ones, 0][rng.usize(..3)];
        let half = exponent.saturating_sub(u64::from(fraction_bits) + 1);
        let breaker = [0, 1, rng.u64(..=half) << fraction_bits][rng.usize(..3)];
        for magnitude in [
            exponent << fraction_bits | fraction,
            half << fraction_bits,
            breaker,
        ] {
            let bits = magnitude | rng.u64(..2) << sign;
            values.push(bytemuck::pod_read_unaligned(
                &bits.to_le_bytes()[..size_of::<T>()],
            ));
        }
    }
    let index = Vec::from_iter((0..3 * bins).map(|item| item / 3));
    // A fourth value of zero makes the mean a quarter, which keeps the ties.
    let old = vec![T::default(); bins];
    for (reduction, initial) in [
        (Reduction::Sum, Initial::Ignore),
        (Reduction::Mean, Initial::Ignore),
        (Reduction::Mean, Initial::Include),
    ] {
        // The limbs of all the bins do not fit at once.
        let options = EXACT.initial(initial);
        let limited = options.scratch_limit(size_of::<T>().pow(2) * bins + 500);
        let (got, _) = try_reduce(gpu, reduction, &index, &values, &old, limited).unwrap();
        let expected = on_cpu(reduction, &index, &values, &old, options);
        assert_same(&got, &expected, &(gpu.device(), reduction, options));
    }
}

#[test]
fn ties_subnormals_and_overflow_round_as_on_the_cpu() {
    let rng = &mut Rng::with_seed(1);
    for (device, bins) in devices().iter().skip(1).zip([150, 5000]) {
        let gpu = &mut GpuScatter::new(device).unwrap();
        rounds_ties::<f16>(gpu, rng, 10, bins);
        rounds_ties::<bf16>(gpu, rng, 7, bins);
        rounds_ties::<f32>(gpu, rng, 23, bins);
        rounds_ties::<f64>(gpu, rng, 52, bins);
    }
}
