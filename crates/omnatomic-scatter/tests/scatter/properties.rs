//! Every strategy equals the oracle, over seeded shapes, data, options and thread counts.

use crate::oracle::{self, Naive};
use crate::{assert_same, choices, pool};
use fastrand::Rng;
use omnatomic_scatter::{
    Accumulator, Arg, Error, Initial, Options, Reduction, Report, Scatter, bf16, f16,
};
use std::collections::HashSet;

/// More rounds can be asked for with `OMNATOMIC_TEST_ROUNDS`.
pub(crate) fn rounds() -> u64 {
    std::env::var("OMNATOMIC_TEST_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap())
}

struct Case {
    index: Vec<usize>,
    bins: usize,
    width: usize,
    initial: Initial,
    limit: Option<usize>,
    options: Options,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let width = [1, 1, 1, 2, 3, 4, 5, 31, 70][rng.usize(..9)];
        let bins = rng.usize(1..=[4, 100, 5000 / width][rng.clone().usize(..3)]);
        let items = rng.usize(..=[50, 8000 / width, 8000 / width][rng.clone().usize(..3)]);
        let initial = [Initial::Ignore, Initial::Include, Initial::Exclude][rng.usize(..3)];
        let limit = (rng.u8(..3) == 0).then(|| 1 << rng.u32(12..18));
        let options = Options::new().width(width).initial(initial);
        Self {
            index: oracle::indices(rng, items, bins),
            bins,
            width,
            initial,
            limit,
            options: limit.map_or(options, |limit| options.scratch_limit(limit)),
        }
    }

    fn rows<T>(&self, rows: usize, value: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(value)
            .take(rows * self.width)
            .collect()
    }

    /// Runs `call` with each strategy onto `initial`, and `stream` likewise if it fits the limit.
    fn check<T: Naive, O: Naive>(
        &self,
        (values, initial, expected): (&[T], &[O], &[O]),
        context: &dyn std::fmt::Debug,
        mut call: impl FnMut(&mut [O], &Options) -> Result<Report, Error>,
        stream: impl Fn(&Options) -> Result<Accumulator<T, O>, Error>,
    ) {
        let mut streamed = HashSet::new();
        for strategy in choices() {
            let (options, mut out) = (self.options.strategy(strategy), initial.to_vec());
            let report = call(&mut out, &options).unwrap();
            assert_same(&out, expected, &(context, options, report));
            assert!(report.scratch_bytes <= self.limit.unwrap_or(usize::MAX));
            if !streamed.insert(report.strategy) || streamed.len() > 4 {
                continue;
            }
            let mut accumulator = match stream(&options) {
                Err(Error::ScratchLimit { needed, .. }) if Some(needed) > self.limit => continue,
                Err(Error::Unsupported(why)) if why.contains("no order") => continue,
                result => result.unwrap(),
            };
            let report = accumulator.for_each(0..self.index.len(), |item, sink| {
                let row = &values[item * self.width..][..self.width];
                sink.add_row(self.index[item], row.iter().copied());
            });
            out.copy_from_slice(initial);
            accumulator.finish(&mut out).unwrap();
            assert_same(
                &out,
                expected,
                &(context, "streaming", options, report.unwrap()),
            );
        }
    }
}

fn reduces<T: Naive>(scatter: &mut Scatter, rng: &mut Rng, reduction: Reduction, exact: bool) {
    let mut case = Case::new(rng);
    case.options = case.options.exact(exact);
    let [values, initial, expected] = oracle::draw::<T>(
        rng,
        reduction,
        (&case.index, case.bins, case.width),
        case.initial,
    );
    let narrow: Vec<i32> = case.index.iter().map(|&bin| bin as i32).collect();
    case.check(
        (&values, &initial, &expected),
        &reduction,
        |out, options| match case.bins % 2 {
            0 => scatter.reduce(reduction, &narrow, &values, out, options),
            _ => scatter.reduce(reduction, &case.index, &values, out, options),
        },
        |options| Accumulator::new(reduction, case.bins, options),
    );
}

fn finds<T: Naive>(scatter: &mut Scatter, rng: &mut Rng, arg: Arg) {
    let case = std::iter::repeat_with(|| Case::new(rng))
        .find(|case| case.initial != Initial::Include)
        .unwrap();
    let values = case.rows(case.index.len(), || T::wild(rng));
    let initial = case.rows(case.bins, || rng.i64(..));
    let mut expected = initial.clone();
    oracle::arg(
        arg,
        (&case.index, &values, case.width),
        case.initial,
        &mut expected,
    );
    case.check(
        (&values, &initial, &expected),
        &arg,
        |out, options| scatter.arg(arg, &case.index, &values, out, options),
        |options| Accumulator::arg(arg, case.bins, options),
    );
}

/// One `Scatter` serves all calls, so anything left in its scratch would show.
fn each_round(seed: u64, round: impl Fn(&mut Scatter, &mut Rng) + Sync) {
    let (mut scatter, mut rng) = (Scatter::new(), Rng::with_seed(seed));
    for nth in 0..rounds() {
        let threads = [2, 3, 7, 1][(nth + seed) as usize % 4];
        pool(threads).install(|| round(&mut scatter, &mut rng));
    }
}

fn equals_the_oracle<T: Naive>(seed: u64) {
    each_round(seed, |scatter, rng| {
        for reduction in oracle::reductions() {
            reduces::<T>(scatter, rng, reduction, false);
        }
        let reduction = if rng.bool() {
            Reduction::Sum
        } else {
            Reduction::Mean
        };
        reduces::<T>(scatter, rng, reduction, true);
        for arg in oracle::args() {
            finds::<T>(scatter, rng, arg);
        }
    });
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

#[test]
fn a_custom_operator_equals_a_loop() {
    each_round(11, |scatter, rng| {
        for _ in 0..4 {
            let case = Case::new(rng);
            let values = case.rows(case.index.len(), || rng.u16(..));
            let initial = case.rows(case.bins, || rng.u16(..));
            // Addition with its identity moved to 7.
            let combine = |a: u16, b: u16| a.wrapping_add(b).wrapping_sub(7);
            let mut expected = initial.clone();
            match case.initial {
                Initial::Ignore => expected.fill(7),
                Initial::Include => {}
                Initial::Exclude => case
                    .index
                    .iter()
                    .for_each(|bin| expected[bin * case.width..][..case.width].fill(7)),
            }
            for (at, &value) in values.iter().enumerate() {
                let out = &mut expected[case.index[at / case.width] * case.width + at % case.width];
                *out = combine(*out, value);
            }
            case.check(
                (&values, &initial, &expected),
                &"custom",
                |out, options| scatter.fold(7, combine, &case.index, &values, out, options),
                |options| Accumulator::fold(7, combine, case.bins, options),
            );
        }
    });
}

#[test]
fn every_index_type_names_the_same_bins() {
    let values: Vec<u32> = (0..3000).collect();
    macro_rules! check {
        ($($int:ty),*) => {$(
            let index: Vec<$int> = (0..3000).map(|item| (item % 100) as $int).collect();
            let sums = crate::by_every_strategy(Reduction::Sum, &index, &values, &[9; 100], Options::new());
            assert!(sums.into_iter().eq((0..100).map(|bin| 30 * bin + 43_500)));
        )*};
    }
    check!(
        i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize
    );
}

#[cfg(feature = "ndarray")]
#[test]
fn views_in_any_layout_give_the_same_result() {
    use ndarray::{Array2, ShapeBuilder, array, s};
    let (index, values) = (array![1, 9, 0, 9, 1], array![[1, 2, 4], [10, 40, 20]]);
    let (index, values) = (index.slice(s![..;2]), values.t());
    let (mut sums, mut positions) = (Array2::zeros((2, 2).f()), Array2::zeros((2, 2)));
    let (mut scatter, options) = (Scatter::new(), Options::new());
    scatter
        .reduce_array(Reduction::Sum, index, values, sums.view_mut(), &options)
        .unwrap();
    assert_eq!(sums, array![[2, 40], [5, 30]]);
    scatter
        .arg_array(Arg::Max, index, values, positions.view_mut(), &options)
        .unwrap();
    assert_eq!(positions, array![[1, 1], [2, 2]]);
    let mut other = Array2::zeros((1, 4));
    assert!(
        scatter
            .reduce_array(Reduction::Sum, index, values, other.view_mut(), &options)
            .is_err()
    );
}
