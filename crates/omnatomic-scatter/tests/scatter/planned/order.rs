//! A planned run combines its items in one order, whatever the threads and the vectors.

use super::WIDTHS;
use crate::{assert_same, noise, oracle, pool, run};
use fastrand::Rng;
use omnatomic_scatter::{
    Arg, Initial, Operation, Options, Plan, Problem, Reduction, Scatter, Strategy, View, ViewMut,
};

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
            // Segments of 128 items, which add as `f64`. Single values take turns at 16 lanes, which
            // then add in pairs.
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
            values.chunks(128).map(segment).map(f64::from).sum::<f64>() as f32
        });
        assert_same(&got, &expected, &(width, omnatomic_scatter::simd()));
    }
}

/// Long runs of one bin are what the loops of a one-shot call would reorder.
#[test]
fn a_product_takes_its_items_in_turn_at_every_level() {
    let mut rng = Rng::with_seed(5);
    let offsets = [0, 125, 135, 145, 250, 378, 500];
    let plan = Plan::from_offsets(&offsets, 500).unwrap();
    for width in 1..=5 {
        let values = Vec::from_iter((0..500 * width).map(|_| 0.9 + rng.f32() / 5.0));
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
