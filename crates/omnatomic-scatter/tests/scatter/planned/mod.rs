//! Planned runs equal the oracle, over seeded graphs, widths, weights and options.

mod order;

use crate::oracle::{self, Naive};
use crate::properties::rounds;
use crate::{Value, assert_same, noise, run};
use fastrand::Rng;
use omnatomic_scatter::{
    Dtype, Initial, Operation, Options, Plan, Problem, Reduction, View, ViewMut, bf16, f16,
};

/// Every shape of panel, and several panels and blocks of columns.
const WIDTHS: [usize; 20] = [
    1, 1, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 48, 63, 65, 96, 111, 128, 261,
];

struct Graph {
    plan: Plan,
    /// The position, bin and row of each item that takes part.
    items: Vec<usize>,
    bins: Vec<usize>,
    rows: Vec<usize>,
    width: usize,
    /// 0 for no weights.
    heads: usize,
    initial: Initial,
}

impl Graph {
    fn new(rng: &mut Rng) -> Self {
        let width = rng.choice(WIDTHS).unwrap();
        let heads = if width <= 16 {
            rng.choice([0, 1, 1, 2, 3])
        } else {
            rng.choice([0, 1, 1, 3])
        }
        .unwrap();
        let (width, most) = (width * heads.max(1), (24_000 / width).max(700));
        let (items, bins) = (
            rng.usize(..=most),
            rng.choice([1, 3, 40, most / 4]).unwrap(),
        );
        let mut index: Vec<i32> = oracle::indices(rng, items, bins)
            .into_iter()
            .map(|bin| bin as i32)
            .collect();
        let kind = rng.u8(..4);
        if kind < 2 {
            index.sort_unstable();
        }
        let plan = match kind {
            0 => {
                let (before, after) = (rng.usize(..=items / 8), rng.usize(..=items / 8));
                let offset = |bin| {
                    index
                        .partition_point(|&other| other < bin)
                        .clamp(before, items - after)
                };
                let plan =
                    Plan::from_offsets(&Vec::from_iter((0..=bins as i32).map(offset)), items);
                index[..before].fill(-1);
                index[items - after..].fill(-1);
                plan
            }
            1 | 2 => Plan::new(&index, bins),
            _ => {
                index
                    .iter_mut()
                    .filter(|_| rng.u8(..8) == 0)
                    .for_each(|bin| *bin = -1);
                Plan::ignoring(&index, bins, -1)
            }
        };
        let (mut plan, mut rows) = (plan.unwrap(), Vec::from_iter(0..items));
        if rng.bool() {
            let count = rng.usize(1..200);
            rows = index
                .iter()
                .map(|&bin| {
                    if bin < 0 {
                        usize::MAX
                    } else {
                        rng.usize(..count)
                    }
                })
                .collect();
            plan = plan.with_sources(&rows, count).unwrap();
        }
        let items: Vec<usize> = (0..items).filter(|&item| index[item] >= 0).collect();
        Self {
            plan,
            bins: items.iter().map(|&item| index[item] as usize).collect(),
            rows: items.iter().map(|&item| rows[item]).collect(),
            items,
            width,
            heads: heads * usize::from(width % heads.max(1) == 0),
            initial: rng
                .choice([
                    Initial::Ignore,
                    Initial::Ignore,
                    Initial::Include,
                    Initial::Exclude,
                ])
                .unwrap(),
        }
    }

    fn draw<T>(&self, rows: usize, value: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(value)
            .take(rows * self.width)
            .collect()
    }

    fn weights<T: Naive>(&self, rng: &mut Rng) -> Vec<T> {
        (0..self.plan.items() * self.heads)
            .map(|_| T::weight(rng))
            .collect()
    }

    /// The weighted row of each item that takes part.
    fn messages<T: Naive>(&self, values: &[T], weights: &[T]) -> Vec<T> {
        let message = |(&item, &row): (&usize, &usize)| {
            (0..self.width).map(move |column| {
                match (values[row * self.width + column], self.heads) {
                    (value, 0) => value,
                    (value, heads) => {
                        T::product(&[value, weights[item * heads + column * heads / self.width]])
                    }
                }
            })
        };
        self.items
            .iter()
            .zip(&self.rows)
            .flat_map(message)
            .collect()
    }

    /// Where in the values a message's element comes from.
    fn origin(&self, at: usize) -> usize {
        self.rows[at / self.width] * self.width + at % self.width
    }

    /// Replaces the values whose product with a weight does not fit their type.
    fn keep_messages_in_range<T: Naive>(&self, values: &mut [T], weights: &[T]) {
        let one = oracle::identity::<T>(Reduction::Prod);
        let factors = self.messages(&vec![one; values.len()], weights);
        for (at, factor) in factors.into_iter().enumerate() {
            let value = &mut values[self.origin(at)];
            if value.checked(factor, Reduction::Prod).is_none() {
                *value = one;
            }
        }
    }

    /// Runs with the weights in the call, and with them in the plan, which must give the same bits.
    fn run<T: Value, O: Value>(
        &self,
        operation: Operation,
        [values, weights]: [&[T]; 2],
        old: &[O],
        options: Options,
    ) -> Vec<O> {
        let (values, options) = (
            View::new(values, &[self.plan.rows(), self.width]).unwrap(),
            options.initial(self.initial),
        );
        let problem = Problem::by_plan(&self.plan, values.clone());
        if self.heads == 0 {
            return run(&problem, operation, old, options).unwrap();
        }
        let problem =
            problem.weights(View::new(weights, &[self.plan.items(), self.heads]).unwrap());
        let fixed = self.plan.with_weights(weights, self.heads).unwrap();
        let [first, second] = [problem, Problem::by_plan(&fixed, values)]
            .map(|problem| run(&problem, operation, old, options).unwrap());
        assert_same(&first, &second, &(operation, self));
        first
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        (&self.plan, self.width, self.heads, self.initial).fmt(f)
    }
}

fn equals_the_oracle<T: Naive>(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let exact = [Reduction::Sum, Reduction::Mean].map(|reduction| (reduction, true));
    for _ in 0..rounds() {
        for (reduction, exact) in oracle::reductions()
            .map(|reduction| (reduction, false))
            .chain(exact)
        {
            let mut graph = Graph::new(rng);
            // A product of many weights would leave the range of floats, and of a few that of `i32`.
            let is_narrow = Dtype::of::<T>().is_integer() && size_of::<T>() < 8;
            let may_multiply = graph.items.len() < 100 && !is_narrow;
            graph.heads *= usize::from(reduction != Reduction::Prod || may_multiply);
            let arithmetic = matches!(
                reduction,
                Reduction::Sum | Reduction::Prod | Reduction::Mean
            );
            let mut value = || {
                if arithmetic {
                    T::tame(rng, reduction)
                } else {
                    T::wild(rng)
                }
            };
            let (mut values, old) = (
                graph.draw(graph.plan.rows(), &mut value),
                graph.draw(graph.plan.bins(), value),
            );
            let (weights, mut expected) = (graph.weights(rng), old.clone());
            graph.keep_messages_in_range(&mut values, &weights);
            loop {
                let messages = graph.messages(&values, &weights);
                let input = (&graph.bins[..], &messages[..], graph.width);
                let places = oracle::too_large(reduction, input, graph.initial, &old);
                for &at in &places {
                    values[graph.origin(at)] = oracle::identity(reduction);
                }
                if places.is_empty() {
                    break;
                }
            }
            oracle::reduce(
                reduction,
                (&graph.bins, &graph.messages(&values, &weights), graph.width),
                graph.initial,
                &mut expected,
            );
            let got = graph.run(
                reduction.into(),
                [&values, &weights],
                &old,
                Options::new().exact(exact),
            );
            assert_same(&got, &expected, &(reduction, exact, graph));
        }
        for arg in oracle::args() {
            let graph = std::iter::repeat_with(|| Graph::new(rng))
                .find(|graph| graph.initial != Initial::Include)
                .unwrap();
            let (mut values, weights) = (
                graph.draw(graph.plan.rows(), || T::wild(rng)),
                graph.weights(rng),
            );
            graph.keep_messages_in_range(&mut values, &weights);
            let old = graph.draw(graph.plan.bins(), || rng.i64(..-1));
            let mut expected = old.clone();
            oracle::arg(
                arg,
                (&graph.bins, &graph.messages(&values, &weights), graph.width),
                graph.initial,
                &mut expected,
            );
            expected
                .iter_mut()
                .filter(|place| **place >= 0)
                .for_each(|place| *place = graph.items[*place as usize] as i64);
            assert_same(
                &graph.run(arg.into(), [&values, &weights], &old, Options::new()),
                &expected,
                &(arg, graph),
            );
        }
    }
}

#[test]
fn floats_equal_the_oracle() {
    (1..4).for_each(equals_the_oracle::<f32>);
    equals_the_oracle::<f64>(4);
}

#[test]
fn halves_equal_the_oracle() {
    equals_the_oracle::<f16>(5);
    equals_the_oracle::<bf16>(6);
}

#[test]
fn integers_equal_the_oracle() {
    equals_the_oracle::<i8>(7);
    equals_the_oracle::<u16>(8);
    equals_the_oracle::<i32>(9);
    equals_the_oracle::<i64>(10);
    equals_the_oracle::<u64>(11);
}

#[track_caller]
fn assert_close<T: Value + Into<f64>>(
    got: &[T],
    expected: &[f64],
    tolerance: f64,
    context: &dyn std::fmt::Debug,
) {
    assert_eq!(got.len(), expected.len());
    for (at, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        let got: f64 = got.into();
        let close = (got - expected).abs() <= tolerance * expected.abs().max(1e-2);
        assert!(
            close || got == expected || got.is_nan() && expected.is_nan(),
            "{got} for {expected} at {at}: {context:?}"
        );
    }
}

/// The results that round, against their definitions in `f64`.
fn equals_the_definitions<T: Naive + Into<f64>>(of: fn(f64) -> T, tolerance: f64, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let wide = |values: &[T]| Vec::from_iter(values.iter().map(|&x| x.into()));
    for _ in 0..3 * rounds() {
        let mut graph = Graph::new(rng);
        let (width, correction) = (graph.width, f64::from(rng.u8(..3)));
        let mut value = || of(3.0 + noise(rng));
        let (values, old) = (
            graph.draw(graph.plan.rows(), &mut value),
            graph.draw(graph.plan.bins(), value),
        );
        let weights = graph.weights::<T>(rng);
        let (input, messages) = (
            [&values[..], &weights],
            wide(&graph.messages(&values, &weights)),
        );
        let by_bin = |initial, empty: f64, result: &dyn Fn(&[f64]) -> f64| {
            let mut out = if initial == Initial::Ignore {
                vec![empty; old.len()]
            } else {
                wide(&old)
            };
            oracle::each_element(
                (&graph.bins, &messages, width),
                &mut out,
                |_, mut values, old| {
                    values.extend((initial == Initial::Include).then_some(old));
                    result(&values)
                },
            );
            out
        };
        let variance = |values: &[f64]| {
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count;
            let divisor = if count > correction {
                count - correction
            } else {
                f64::NAN
            };
            values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / divisor
        };
        let exponentials = |values: &[f64]| values.iter().map(|x| x.exp()).sum::<f64>();
        let of_floats = |each: &&Operation| !each.takes(Dtype::I64) && !each.is_per_item();
        for &operation in Operation::ALL.iter().filter(of_floats) {
            let expected = match operation.name() {
                "var" | "nanvar" => by_bin(graph.initial, 0.0, &variance),
                "std" | "nanstd" => by_bin(graph.initial, 0.0, &|values| variance(values).sqrt()),
                "logsumexp" => by_bin(graph.initial, f64::NEG_INFINITY, &|values| {
                    exponentials(values).ln()
                }),
                other => unimplemented!("no definition of {other}"),
            };
            let got = graph.run(
                operation,
                input,
                &old,
                Options::new().correction(correction),
            );
            assert_close(&got, &expected, tolerance, &(operation, &graph));
        }

        let mut counts = vec![0; old.len()];
        oracle::each_element(
            (&graph.bins, &messages, width),
            &mut counts,
            |items, _, _| items.len() as i64,
        );
        let onto_five = counts.iter().map(|&count| match (graph.initial, count) {
            (Initial::Include, _) | (Initial::Exclude, 0) => count + 5,
            _ => count,
        });
        assert!(onto_five.eq(graph.run(Operation::Count, input, &[5i64], Options::new())));

        let (sums, mut expected) = (
            by_bin(Initial::Ignore, 0.0, &exponentials),
            vec![0.0; graph.plan.items() * width],
        );
        for (at, message) in messages.iter().enumerate() {
            let (nth, column) = (at / width, at % width);
            expected[graph.items[nth] * width + column] =
                message.exp() / sums[graph.bins[nth] * width + column];
        }
        graph.initial = Initial::Ignore;
        let got = graph.run(Operation::Softmax, input, &[of(9.0)], Options::new());
        assert_close(&got, &expected, tolerance, &("softmax", &graph));

        let (heads, plan) = (graph.heads.max(1), &graph.plan);
        let (mut got, mut expected) = (
            vec![of(9.0); plan.items() * heads],
            vec![0.0; plan.items() * heads],
        );
        for (nth, column) in
            (0..graph.items.len()).flat_map(|nth| (0..width).map(move |column| (nth, column)))
        {
            let product = old[graph.bins[nth] * width + column].into()
                * values[graph.rows[nth] * width + column].into();
            expected[graph.items[nth] * heads + column * heads / width] += product;
        }
        let (by_bin, by_row) = (
            View::new(&old, &[plan.bins(), width]).unwrap(),
            View::new(&values, &[plan.rows(), width]).unwrap(),
        );
        plan.dot(
            &by_bin,
            &by_row,
            &mut ViewMut::new(&mut got, &[plan.items(), heads]).unwrap(),
        )
        .unwrap();
        assert_close(&got, &expected, tolerance, &("dot", &graph));
    }
}

#[test]
fn variances_exponentials_counts_and_dot_products_equal_their_definitions() {
    equals_the_definitions(|x| x as f32, 2e-5, 1);
    equals_the_definitions(|x| x, 1e-12, 2);
}

#[test]
fn those_of_halves_do_too() {
    equals_the_definitions(f16::from_f64, 1e-3, 3);
    equals_the_definitions(bf16::from_f64, 8e-3, 4);
}

#[test]
fn the_transpose_sends_each_item_back_with_its_weight() {
    let rng = &mut Rng::with_seed(1);
    for graph in std::iter::repeat_with(|| Graph::new(rng))
        .filter(|graph| graph.plan.transposed().is_ok())
        .take(12)
    {
        let weights: Vec<u64> = (1..=graph.plan.items() as u64).collect();
        let values: Vec<u64> = (0..graph.plan.bins() as u64)
            .map(|bin| bin * bin + 1)
            .collect();
        let mut expected = vec![0; graph.plan.rows()];
        for ((&item, &bin), &row) in graph.items.iter().zip(&graph.bins).zip(&graph.rows) {
            expected[row] += weights[item] * values[bin];
        }
        let (mut fixed, mut given) = (vec![9; expected.len()], vec![9; expected.len()]);
        let back = graph
            .plan
            .with_weights(&weights, 1)
            .unwrap()
            .transposed()
            .unwrap();
        back.reduce(Reduction::Sum, &values, &mut fixed, &Options::new())
            .unwrap();
        let back = graph.plan.transposed().unwrap();
        back.reduce_weighted(
            Reduction::Sum,
            &values,
            &weights,
            &mut given,
            &Options::new(),
        )
        .unwrap();
        assert_eq!([&fixed, &given], [&expected; 2], "{graph:?}");
    }
}

#[test]
fn a_transpose_accepts_the_index_that_its_plan_ignored() {
    let plan = Plan::ignoring(&[0, -1, 0], 1, -1)
        .unwrap()
        .with_sources(&[1, 0, 1], 2)
        .unwrap();
    let (back, mut out) = (plan.transposed().unwrap(), [9; 2]);
    back.reduce(
        Reduction::Sum,
        &[3],
        &mut out,
        &Options::new().ignore_index(-1),
    )
    .unwrap();
    assert_eq!(out, [0, 6]);
}

#[test]
fn an_empty_result_of_any_width_takes_no_memory() {
    let plan = Plan::new::<u8>(&[], 0).unwrap();
    plan.reduce::<f32>(Reduction::Sum, &[], &mut [], &Options::new().width(1 << 40))
        .unwrap();
}
