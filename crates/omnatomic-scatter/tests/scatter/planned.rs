//! Planned runs equal the oracle, over seeded graphs, widths, weights and options.

use crate::oracle::{self, Naive};
use crate::properties::{REDUCTIONS, rounds};
use crate::{assert_same, noise, pool, run};
use fastrand::Rng;
use omnatomic_scatter::{
    Arg, Initial, Operation, Options, Plan, Problem, Reduction, Scatter, Strategy, Value, View,
    ViewMut, bf16, f16,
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
        for (reduction, exact) in REDUCTIONS
            .map(|reduction| (reduction, false))
            .into_iter()
            .chain(exact)
        {
            let mut graph = Graph::new(rng);
            // A long product of the weights would leave the range of floats.
            graph.heads *= usize::from(reduction != Reduction::Prod || graph.items.len() < 100);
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
            let (values, old) = (
                graph.draw(graph.plan.rows(), &mut value),
                graph.draw(graph.plan.bins(), value),
            );
            let (weights, mut expected) = (graph.weights(rng), old.clone());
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
        for arg in [Arg::Min, Arg::Max, Arg::Minimum, Arg::Maximum] {
            let graph = std::iter::repeat_with(|| Graph::new(rng))
                .find(|graph| graph.initial != Initial::Include)
                .unwrap();
            let (values, weights) = (
                graph.draw(graph.plan.rows(), || T::wild(rng)),
                graph.weights(rng),
            );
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
        for (reduction, expected) in [
            (Reduction::Var, by_bin(graph.initial, 0.0, &variance)),
            (
                Reduction::Std,
                by_bin(graph.initial, 0.0, &|values| variance(values).sqrt()),
            ),
            (
                Reduction::LogSumExp,
                by_bin(graph.initial, f64::NEG_INFINITY, &|values| {
                    exponentials(values).ln()
                }),
            ),
        ] {
            let got = graph.run(
                reduction.into(),
                input,
                &old,
                Options::new().correction(correction),
            );
            assert_close(&got, &expected, tolerance, &(reduction, &graph));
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

const TOGETHER: [Reduction; 7] = [
    Reduction::Sum,
    Reduction::Mean,
    Reduction::Max,
    Reduction::Minimum,
    Reduction::Std,
    Reduction::LogSumExp,
    Reduction::Prod,
];

/// A skewed graph with two hubs side by side, and one at each end.
fn hubs(items: usize) -> (Vec<u32>, Vec<u32>, Vec<f32>) {
    let mut rng = Rng::with_seed(2);
    let mut bin = |_| {
        rng.choice([0, 50, 51, 2999, (rng.clone().f64().powi(4) * 3000.0) as u32])
            .unwrap()
    };
    let targets = (0..items).map(&mut bin).collect();
    (
        targets,
        (0..items).map(|_| rng.u32(..500)).collect(),
        (0..items).map(|_| noise(&mut rng) as f32).collect(),
    )
}

#[test]
fn results_have_the_same_bits_on_1_2_and_64_threads_alone_or_together() {
    let (targets, sources, weights) = hubs(90_000);
    for width in [1, 18] {
        let mut rng = Rng::with_seed(3);
        let values: Vec<f32> = (0..500 * width).map(|_| noise(&mut rng) as f32).collect();
        let values = View::new(&values, &[500, width]).unwrap();
        let plan = || {
            Plan::new(&targets, 3000)?
                .with_sources(&sources, 500)?
                .with_weights(&weights, 1)
        };
        let together = |threads| {
            pool(threads).install(|| {
                let (plan, mut outs) = (
                    plan().unwrap(),
                    vec![vec![9.0f32; 3000 * width]; TOGETHER.len()],
                );
                let problem = Problem::by_plan(&plan, values.clone());
                let outputs = TOGETHER.iter().zip(&mut outs).map(|(&reduction, out)| {
                    (reduction.into(), ViewMut::new(out, &[3000, width]).unwrap())
                });
                let report = Scatter::new()
                    .run(&problem, &mut Vec::from_iter(outputs), &Options::new())
                    .unwrap();
                assert_eq!(
                    (report.strategy, report.threads > 1),
                    (Strategy::Planned, threads > 1)
                );
                outs.push(run(&problem, Operation::Softmax, &[9.0], Options::new()).unwrap());
                outs
            })
        };
        let serial = together(1);
        for threads in [2, 64] {
            assert_same(&together(threads).concat(), &serial.concat(), &threads);
        }
        let plan = plan().unwrap();
        let problem = Problem::by_plan(&plan, values.clone());
        for (reduction, together) in TOGETHER.into_iter().zip(&serial).take(6) {
            assert_same(
                &run(&problem, reduction, &[9.0], Options::new()).unwrap(),
                together,
                &reduction,
            );
        }
        // The control: these sums do depend on the order.
        assert_ne!(
            run(&problem, Reduction::Sum, &[9.0], Options::new().exact(true)).unwrap(),
            serial[0]
        );
    }
}

#[test]
fn the_parts_of_hubs_all_reach_their_own_bin() {
    let (targets, sources, _) = hubs(90_000);
    let values: Vec<u64> = (0..1000).map(|at| at * at * 7919).collect();
    let messages: Vec<u64> = sources
        .iter()
        .flat_map(|&row| [0, 1].map(|column| values[row as usize * 2 + column]))
        .collect();
    let index: Vec<usize> = targets.iter().map(|&bin| bin as usize).collect();
    let plan = pool(3).install(|| {
        Plan::new(&targets, 3000)
            .unwrap()
            .with_sources(&sources, 500)
            .unwrap()
    });
    let (mut got, mut expected, options) = (vec![9; 6000], vec![9; 6000], Options::new().width(2));
    plan.reduce(Reduction::Mean, &values, &mut got, &options)
        .unwrap();
    oracle::reduce(
        Reduction::Mean,
        (&index, &messages, 2),
        Initial::Ignore,
        &mut expected,
    );
    assert_same(&got, &expected, &"mean");
    let (mut got, mut expected) = (vec![9; 6000], vec![9; 6000]);
    plan.arg(Arg::Max, &values, &mut got, &options).unwrap();
    oracle::arg(
        Arg::Max,
        (&index, &messages, 2),
        Initial::Ignore,
        &mut expected,
    );
    assert_same(&got, &expected, &"argmax");
}

#[test]
fn an_index_that_is_in_order_only_within_each_thread_s_stretch_is_sorted() {
    let index: Vec<usize> = (0..1 << 17).map(|item| (item >> 15) % 2).collect();
    let (values, mut out) = (Vec::from_iter(0..1u64 << 17), [0; 2]);
    let plan = pool(2).install(|| Plan::new(&index, 2).unwrap());
    plan.reduce(Reduction::Max, &values, &mut out, &Options::new())
        .unwrap();
    assert_eq!(out, [(3 << 15) - 1, (4 << 15) - 1]);
}

/// A scalar loop in the stated order is the judge, and CI runs this at each level.
#[test]
fn every_level_of_vectors_gives_the_same_bits() {
    let (targets, sources, weights) = hubs(3000);
    let plan = Plan::new(&targets, 3000)
        .unwrap()
        .with_sources(&sources, 500)
        .unwrap()
        .with_weights(&weights, 1)
        .unwrap();
    for width in WIDTHS {
        let mut rng = Rng::with_seed(3);
        let values: Vec<f32> = (0..500 * width).map(|_| noise(&mut rng) as f32).collect();
        let mut got = vec![9.0; 3000 * width];
        plan.reduce(
            Reduction::Sum,
            &values,
            &mut got,
            &Options::new().width(width),
        )
        .unwrap();
        let messages: Vec<f32> = sources
            .iter()
            .zip(&weights)
            .flat_map(|(&row, weight)| {
                values[row as usize * width..][..width]
                    .iter()
                    .map(move |x| x * weight)
            })
            .collect();
        let (index, mut expected) = (
            Vec::from_iter(targets.iter().map(|&bin| bin as usize)),
            vec![0.0; got.len()],
        );
        oracle::each_element((&index, &messages, width), &mut expected, |_, values, _| {
            let in_order =
                |values: &mut dyn Iterator<Item = f32>| values.fold(0.0, |sum, x| sum + x);
            // Segments of 256 items. Single values take turns at 16 lanes, which then add in pairs.
            let segment = |values: &[f32]| {
                let mut lanes: Vec<f32> = (0..if width == 1 { 16 } else { 1 })
                    .map(|lane| {
                        in_order(
                            &mut values.iter().copied().skip(lane).step_by(if width == 1 {
                                16
                            } else {
                                1
                            }),
                        )
                    })
                    .collect();
                while lanes.len() > 1 {
                    lanes = (0..lanes.len() / 2)
                        .map(|lane| lanes[2 * lane] + lanes[2 * lane + 1])
                        .collect();
                }
                lanes[0]
            };
            in_order(&mut values.chunks(256).map(segment))
        });
        assert_same(&got, &expected, &(width, omnatomic_scatter::simd()));
    }
}

/// Long runs of one bin are what the loops of a one-shot call would reorder.
#[test]
fn a_product_takes_its_items_in_turn_at_every_level() {
    let mut rng = Rng::with_seed(5);
    let offsets = [0, 250, 260, 270, 500, 756, 1000];
    let plan = Plan::from_offsets(&offsets, 1000).unwrap();
    for width in 1..=5 {
        let values = Vec::from_iter((0..1000 * width).map(|_| 0.9 + rng.f32() / 5.0));
        let mut got = vec![0.0; 6 * width];
        plan.reduce(
            Reduction::Prod,
            &values,
            &mut got,
            &Options::new().width(width),
        )
        .unwrap();
        for (at, got) in got.into_iter().enumerate() {
            let items = offsets[at / width]..offsets[at / width + 1];
            assert_eq!(
                got,
                items
                    .map(|item: usize| values[item * width + at % width])
                    .product()
            );
        }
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
