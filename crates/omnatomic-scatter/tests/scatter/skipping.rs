//! The reductions that skip NaN equal a loop over the other values, wherever they run.

use crate::{Value, assert_same, choices, oracle, pool, vector};
use fastrand::Rng;
use omnatomic_scatter::Reduction::{self, *};
use omnatomic_scatter::{
    Accumulator, Arg, Initial, Operation, Options, Problem, Scatter, View, ViewMut, f16,
};

const ALL: [Reduction; 7] = [NanSum, NanProd, NanMean, NanVar, NanStd, NanFirst, NanLast];
const NAN: f64 = f64::NAN;

/// Of a bin's values, the old one first. The correction is 1.
fn naive(reduction: Reduction, values: &[f64]) -> f64 {
    let numbers = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    let (sum, count) = (numbers.iter().sum::<f64>(), numbers.len() as f64);
    let squares: f64 = numbers.iter().map(|x| (x - sum / count).powi(2)).sum();
    let variance = if count > 1.0 {
        squares / (count - 1.0)
    } else {
        NAN
    };
    match reduction {
        NanSum => sum,
        NanProd => numbers.iter().product(),
        NanMean => sum / count,
        NanVar => variance,
        NanStd => variance.sqrt(),
        NanFirst => *numbers.first().unwrap_or(&NAN),
        NanLast => *numbers.last().unwrap_or(&NAN),
        _ => unimplemented!("{reduction:?}"),
    }
}

struct Case<T> {
    reduction: Reduction,
    index: Vec<usize>,
    width: usize,
    values: Vec<T>,
    weights: Option<Vec<T>>,
    old: Vec<T>,
    initial: Initial,
    options: Options,
}

impl<T: Value> Case<T> {
    /// Some bins are empty, some have only NaN, and some are long enough to be cut.
    fn draw(rng: &mut Rng, reduction: Reduction) -> Self {
        let width = [1, 1, 3, 16, 35][rng.usize(..5)];
        let bins = rng.usize(4..30);
        let items = rng.usize(1..400 + 1500 / width);
        let index = oracle::indices(rng, items, bins - 1);
        let mut draw = |eighths: u8| {
            T::from_double(match reduction {
                _ if rng.u8(..8) < eighths => NAN,
                NanProd => [1.0, -1.0][rng.usize(..2)],
                _ => f64::from(rng.i8(-8..9)) / 4.0,
            })
        };
        let gaps = |at: usize| [0, 1, 7, 8][(index[at / width] + at % width) % 4];
        let values = Vec::from_iter((0..items * width).map(|at| draw(gaps(at))));
        let old = Vec::from_iter((0..bins * width).map(|_| draw(3)));
        let weights = Vec::from_iter((0..items).map(|_| draw(1)));
        let initial = [Initial::Ignore, Initial::Include, Initial::Exclude][rng.usize(..3)];
        let is_exact = Operation::from(reduction).can_be_exact() && rng.bool();
        Self {
            reduction,
            index,
            width,
            values,
            weights: (rng.u8(..4) == 0).then_some(weights),
            old,
            initial,
            options: Options::new()
                .initial(initial)
                .correction(1.0)
                .exact(is_exact),
        }
    }

    /// Gives `result` each element's weighted values and its old one, unless its bin is empty.
    fn each<O: Copy>(&self, out: &mut [O], result: impl Fn(Vec<f64>, O) -> O) {
        let weight = |item: usize| {
            self.weights
                .as_ref()
                .map_or(1.0, |all| all[item].as_double())
        };
        oracle::each_element(
            (&self.index, &self.values, self.width),
            out,
            |items, values, old| {
                let products = items
                    .iter()
                    .zip(values)
                    .map(|(&item, x)| x.as_double() * weight(item));
                result(products.collect(), old)
            },
        );
    }

    fn judge(&self, got: &[T], context: &dyn std::fmt::Debug) {
        let mut expected = self.old.clone();
        if self.initial == Initial::Ignore {
            expected.fill(T::from_double(f64::from(self.reduction == NanProd)));
        }
        self.each(&mut expected, |mut values, old| {
            if self.initial == Initial::Include {
                values.insert(0, old.as_double());
            }
            T::from_double(naive(self.reduction, &values))
        });
        let slack = [2e-3, 1e-5, 1e-12][size_of::<T>() / 4];
        for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
            let (got, expected) = (got.as_double(), expected.as_double());
            assert!(
                (got - expected).abs() <= slack * expected.abs()
                    || got.is_nan() && expected.is_nan(),
                "{got} for {expected} at {at}: {:?} {:?} {context:?}",
                self.reduction,
                self.options
            );
        }
    }

    /// Makes the count too, which an initial value adds to.
    fn run(&self, scatter: &mut Scatter, options: Options) {
        let shape = [self.old.len() / self.width, self.width];
        let values = View::new(&self.values, &[self.index.len(), self.width]).unwrap();
        let mut problem = Problem::by_index(vector(&self.index), shape[0], values);
        if let Some(weights) = &self.weights {
            problem = problem.weights(vector(weights));
        }
        let (mut got, mut counts) = (self.old.clone(), vec![7_i64; self.old.len()]);
        let outputs = &mut [
            (
                self.reduction.into(),
                ViewMut::new(&mut got, &shape).unwrap(),
            ),
            (
                Operation::NanCount,
                ViewMut::new(&mut counts, &shape).unwrap(),
            ),
        ];
        scatter.run(&problem, outputs, &options).unwrap();
        self.judge(&got, &options);

        let mut expected = vec![
            if self.initial == Initial::Ignore {
                0
            } else {
                7
            };
            got.len()
        ];
        self.each(&mut expected, |values, old| {
            let count = values.iter().filter(|value| !value.is_nan()).count() as i64;
            count
                + if self.initial == Initial::Include {
                    old
                } else {
                    0
                }
        });
        assert_eq!(counts, expected, "{options:?}");
    }
}

fn on_the_cpu<T: Value>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    for reduction in ALL.repeat(4) {
        let mut case = Case::<T>::draw(rng, reduction);
        for strategy in choices() {
            case.run(&mut Scatter::new(), case.options.strategy(strategy));
        }
        let (width, bins) = (case.width, case.old.len() / case.width);
        let made = Accumulator::new(reduction, bins, &case.options.width(width));
        assert_eq!(made.is_err(), matches!(reduction, NanFirst | NanLast));
        let Ok(mut accumulator) = made else { continue };
        case.weights = None;
        let row = |item: usize| case.values[item * width..][..width].iter().copied();
        accumulator
            .for_each(0..case.index.len(), |item, sink| {
                sink.add_row(case.index[item], row(item))
            })
            .unwrap();
        let mut got = case.old.clone();
        accumulator.finish(&mut got).unwrap();
        case.judge(&got, &"an accumulator");
    }
}

#[test]
fn every_strategy_and_an_accumulator_equal_a_loop() {
    pool(3).install(|| {
        on_the_cpu::<f16>(1);
        on_the_cpu::<f32>(2);
        on_the_cpu::<f64>(3);
    });
}

#[cfg(feature = "gpu")]
#[test]
fn every_gpu_equals_a_loop() {
    fn on<T: Value>(scatter: &mut Scatter, rng: &mut Rng) {
        for reduction in ALL {
            let case = Case::<T>::draw(rng, reduction);
            case.run(scatter, case.options);
        }
    }
    for (seed, device) in (0..).zip(crate::gpu::devices()) {
        let (scatter, rng) = (
            &mut Scatter::on(&device).unwrap(),
            &mut Rng::with_seed(seed),
        );
        on::<f16>(scatter, rng);
        on::<f32>(scatter, rng);
        on::<f64>(scatter, rng);
    }
}

#[test]
fn a_fill_is_for_an_empty_bin_and_not_for_one_of_nan() {
    for (reduction, of_nan) in ALL.into_iter().zip([0.0, 1.0, NAN, NAN, NAN, NAN, NAN]) {
        // A negative correction leaves a divisor even with no values.
        let options = Options::new().fill(9).correction(-1.0);
        let got = crate::by_every_strategy(reduction, &[0, 0], &[NAN; 2], &[5.0; 2], options);
        assert_same(&got, &[of_nan, 9.0], &reduction);
    }
}

#[test]
fn only_nan_is_skipped_and_nothing_overflows_on_the_way() {
    let (inf, max) = (f64::INFINITY, f64::MAX);
    let of = |reduction, values: [f64; 4], exact| {
        let options = Options::new().exact(exact);
        crate::by_every_strategy(reduction, &[0; 4], &values, &[0.0], options)[0]
    };
    for exact in [false, true] {
        assert_eq!(of(NanSum, [1.0, NAN, inf, 2.0], exact), inf);
        assert!(of(NanMean, [-inf, NAN, inf, 2.0], exact).is_nan());
        assert_eq!(of(NanMean, [max, NAN, max, NAN], exact), max);
    }
    assert_eq!(of(NanSum, [1e300, NAN, 1e-300, -1e300], true), 1e-300);
    assert_eq!(of(NanStd, [NAN, max, NAN, -max], false), max);
    assert!(of(NanVar, [NAN, inf, NAN, NAN], false).is_nan());
    assert!(of(NanProd, [inf, NAN, 0.0, 1.0], false).is_nan());
}

#[test]
fn integers_skip_only_an_old_nan() {
    let problem = Problem::by_index(vector(&[0, 0, 1]), 2, vector(&[1_i16, 2, 4]));
    let onto = Options::new().initial(Initial::Include);
    assert_eq!(
        crate::run(&problem, NanMean, &[NAN, 2.0], onto).unwrap(),
        [1.5, 3.0]
    );
    assert_eq!(
        crate::run(&problem, NanSum, &[1_i64], onto).unwrap(),
        [4, 5]
    );
    assert_eq!(
        crate::run(&problem, Operation::NanCount, &[1_i64], onto).unwrap(),
        [3, 2]
    );
}

#[test]
fn numpys_names_for_the_extremes_are_read() {
    assert_eq!("nanmax".parse(), Ok(Operation::from(Max)));
    assert_eq!("nanargmin".parse(), Ok(Operation::from(Arg::Min)));
}
