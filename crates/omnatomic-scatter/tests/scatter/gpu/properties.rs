//! Every strategy equals the oracle, over seeded shapes, data, options and device limits.

use super::{EXACT, PLAIN, devices, try_reduce, with_small_limits};
use crate::assert_same;
use crate::oracle::{self, Naive};
use fastrand::Rng;
use omnatomic_launch::Target;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Arg, Dtype, Initial, Options, Reduction, Scatter, Strategy, bf16, f16};

struct Case {
    index: Vec<usize>,
    bins: usize,
    width: usize,
    initial: Initial,
    limit: usize,
    options: Options,
}

impl Case {
    fn new(rng: &mut Rng, strategy: Strategy, initials: &[Initial]) -> Self {
        let width = [1, 1, 3, 4, 8, 37][rng.usize(..6)];
        let (most_bins, limit) =
            [(3, 1 << 20), (200 / width, 1 << 20), (200 / width, 1000)][rng.usize(..3)];
        let (bins, items) = (rng.usize(1..=most_bins), rng.usize(..=400 / width));
        let initial = initials[rng.usize(..initials.len())];
        let options = PLAIN
            .width(width)
            .initial(initial)
            .strategy(strategy)
            .scratch_limit(limit);
        Self {
            index: oracle::indices(rng, items, bins),
            bins,
            width,
            initial,
            limit,
            options,
        }
    }

    fn rows<T>(&self, rows: usize, value: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(value)
            .take(rows * self.width)
            .collect()
    }
}

fn reduces<T: Naive>(
    gpu: &mut GpuScatter,
    rng: &mut Rng,
    reduction: Reduction,
    strategy: Strategy,
) {
    let case = Case::new(
        rng,
        strategy,
        &[Initial::Ignore, Initial::Include, Initial::Exclude],
    );
    let [values, initial, expected] = oracle::draw::<T>(
        rng,
        reduction,
        (&case.index, case.bins, case.width),
        case.initial,
    );
    // A real Vulkan device need not round a quotient correctly.
    let info = gpu.device().info();
    let exact = reduction == Reduction::Mean && !info.emulated;
    let (got, report) = try_reduce(
        gpu,
        reduction,
        &case.index,
        &values,
        &initial,
        case.options.exact(exact),
    )
    .unwrap();
    assert_same(
        &got,
        &expected,
        &(gpu.device(), reduction, case.options, report),
    );
    assert!(report.scratch_bytes <= case.limit);
}

fn finds<T: Naive>(gpu: &mut GpuScatter, rng: &mut Rng, arg: Arg, strategy: Strategy) {
    let case = Case::new(rng, strategy, &[Initial::Ignore, Initial::Exclude]);
    let (values, mut expected) = (
        case.rows(case.index.len(), || T::wild(rng)),
        case.rows(case.bins, || rng.i64(..)),
    );
    let mut out = gpu.upload(&expected).unwrap();
    oracle::arg(
        arg,
        (&case.index, &values, case.width),
        case.initial,
        &mut expected,
    );
    gpu.arg(
        arg,
        &gpu.upload(&case.index).unwrap(),
        &gpu.upload(&values).unwrap(),
        &mut out,
        &case.options,
    )
    .unwrap();
    assert_same(
        &out.to_vec().unwrap(),
        &expected,
        &(gpu.device(), arg, case.options),
    );
}

/// Any floats at all, against the CPU engine, whose own tests check it with big integers.
fn sums_exactly<T: Naive>(gpu: &mut GpuScatter, rng: &mut Rng, strategy: Strategy) {
    let case = Case::new(
        rng,
        strategy,
        &[Initial::Ignore, Initial::Include, Initial::Exclude],
    );
    let (reduction, kind) = (
        [Reduction::Sum, Reduction::Mean][rng.usize(..2)],
        rng.u8(..3),
    );
    let mut value = || match kind {
        0 => T::tame(rng, reduction),
        1 => T::wild(rng),
        _ => bytemuck::pod_read_unaligned(&rng.u64(..).to_le_bytes()[..size_of::<T>()]),
    };
    let (values, initial) = (
        case.rows(case.index.len(), &mut value),
        case.rows(case.bins, value),
    );
    let (mut expected, options) = (
        initial.clone(),
        EXACT.width(case.width).initial(case.initial),
    );
    Scatter::new()
        .reduce(reduction, &case.index, &values, &mut expected, &options)
        .unwrap();
    let options = options.strategy(strategy).scratch_limit(16 * case.limit);
    let (got, report) =
        try_reduce(gpu, reduction, &case.index, &values, &initial, options).unwrap();
    assert_same(&got, &expected, &(gpu.device(), reduction, options, report));
    assert!(report.scratch_bytes <= 16 * case.limit);
}

/// One `GpuScatter` serves all of a round's calls, so anything left in its scratch would show.
fn equals_the_oracle<T: Naive>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let rounds = std::env::var("OMNATOMIC_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let adds = |reduction: &Reduction| matches!(reduction, Reduction::Sum | Reduction::Mean);
    let reductions = Vec::from_iter(oracle::reductions().filter(|each| !adds(each)));
    let args = Vec::from_iter(oracle::args());
    let mut reductions = reductions.into_iter().cycle().skip(seed as usize);
    let mut args = args.into_iter().cycle().skip(seed as usize);
    for device in devices().iter().cycle().take(rounds * devices().len()) {
        for &strategy in Strategy::GPU {
            // A tile costs the interpreter much, however few values pass through it.
            let split = rng.u8(..3) == 0
                && (strategy != Strategy::Tiles
                    || matches!(device.info().target, Target::SpirV { .. }));
            let gpu = &mut GpuScatter::new(&with_small_limits(
                device,
                if split { 1000 } else { 1 << 20 },
            ))
            .unwrap();
            reduces::<T>(gpu, rng, Reduction::Sum, strategy);
            reduces::<T>(gpu, rng, Reduction::Mean, strategy);
            if strategy != Strategy::Vector {
                // The others take turns, so that each meets several types, devices and strategies.
                for reduction in reductions.by_ref().take(3) {
                    reduces::<T>(gpu, rng, reduction, strategy);
                }
                finds::<T>(gpu, rng, args.next().unwrap(), strategy);
                if Dtype::of::<T>().is_float() {
                    sums_exactly::<T>(gpu, rng, strategy);
                }
            }
        }
    }
}

macro_rules! for_types {
    ($($name:ident: $type:ty = $seed:literal),*) => {$(
        #[test]
        fn $name() {
            equals_the_oracle::<$type>($seed);
        }
    )*};
}
for_types! {
    f16_equals_the_oracle: f16 = 1, bf16_equals_the_oracle: bf16 = 2,
    f32_equals_the_oracle: f32 = 3, f64_equals_the_oracle: f64 = 4,
    i8_equals_the_oracle: i8 = 5, u16_equals_the_oracle: u16 = 6,
    i32_equals_the_oracle: i32 = 7, u32_equals_the_oracle: u32 = 8,
    i64_equals_the_oracle: i64 = 9, u64_equals_the_oracle: u64 = 10
}
