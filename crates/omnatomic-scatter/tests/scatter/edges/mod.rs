//! Expressions over a plan's edges.

mod random;

use crate::{assert_same, noise, pool};
use fastrand::Rng;
use omnatomic_scatter::Reduction::{Max, Maximum, Mean, Prod, Std, Sum, Var};
use omnatomic_scatter::{
    Along, Destination, Error, Expr, Initial, Options, Plan, Reduction, View, ViewMut, bf16, f16,
};

struct Graph {
    sources: Vec<i32>,
    /// -1 for an edge that takes no part.
    targets: Vec<i32>,
    plan: Plan,
}

impl Graph {
    fn new(sources: Vec<i32>, rows: usize, targets: Vec<i32>, bins: usize) -> Self {
        let plan = Plan::ignoring(&targets, bins, -1).unwrap();
        let plan = plan.with_sources(&sources, rows).unwrap();
        Self {
            sources,
            targets,
            plan,
        }
    }

    /// One bin may have most of the edges, some have none, and the edges may be in order.
    fn random(rng: &mut Rng, edges: usize) -> Self {
        let (rows, bins) = (rng.i32(1..50), rng.i32(1..edges as i32 / 4 + 9));
        let (hub, share, least) = (rng.i32(0..bins), rng.f64(), rng.i32(-1..1));
        let target = |_| {
            if rng.f64() < share {
                hub
            } else {
                rng.i32(least..bins)
            }
        };
        let mut targets: Vec<_> = (0..edges).map(target).collect();
        if rng.usize(..4) == 0 {
            targets.sort();
        }
        let sources = (0..edges).map(|_| rng.i32(0..rows)).collect();
        Self::new(sources, rows as usize, targets, bins as usize)
    }

    /// Every other edge goes to bin 3, which is then too long for one task.
    fn with_hub(rng: &mut Rng, edges: usize, nodes: i32) -> Self {
        let targets = (0..edges).map(|nth| if nth % 2 == 0 { 3 } else { rng.i32(0..nodes) });
        let targets = targets.collect();
        let sources = (0..edges).map(|_| rng.i32(0..nodes)).collect();
        Self::new(sources, nodes as usize, targets, nodes as usize)
    }

    fn edges(&self) -> usize {
        self.targets.len()
    }

    fn has(&self, edge: usize) -> bool {
        self.targets[edge] >= 0
    }

    fn by_bin(&self) -> Vec<Vec<usize>> {
        let mut bins = vec![Vec::new(); self.plan.bins()];
        for edge in (0..self.edges()).filter(|&edge| self.has(edge)) {
            bins[self.targets[edge] as usize].push(edge);
        }
        bins
    }
}

fn noises(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| noise(rng) as f32).collect()
}

fn output(plan: &Plan, expr: &Expr, to: Destination) -> Vec<f32> {
    let [heads, width] = expr.shape().unwrap();
    let rows = match to {
        Destination::Bins(_) => plan.bins(),
        Destination::Edges => plan.items(),
        _ => 1,
    };
    let mut out = vec![f32::NAN; rows * heads * width];
    plan.evaluate([(expr, to, (&mut out).into())], &Options::new())
        .unwrap();
    out
}

#[test]
fn any_number_of_threads_gives_the_same_bits_with_hubs_too() {
    let rng = &mut Rng::with_seed(1);
    let graph = Graph::with_hub(rng, 25_000, 300);
    let x = noises(rng, 300 * 32);
    let message = Expr::source(&x, [1, 32]) * Expr::target(&x, [1, 32]);
    let run = |threads| {
        let mut outs = [300 * 32, 300 * 32, 32].map(|len| vec![0f32; len]);
        let all = [
            Destination::Bins(Mean),
            Destination::Bins(Sum),
            Destination::Total,
        ];
        let outputs = all
            .iter()
            .zip(&mut outs)
            .map(|(&to, out)| (&message, to, out.into()));
        let outputs: Vec<_> = outputs.collect();
        let report = pool(threads).install(|| graph.plan.evaluate(outputs, &Options::new()));
        assert_eq!(report.unwrap().threads, threads);
        outs.concat()
    };
    let one = run(1);
    assert_same(&run(3), &one, &"three threads");

    for (bin, edges) in graph.by_bin().iter().enumerate().take(5) {
        let term = |&edge: &usize| f64::from(x[graph.sources[edge] as usize * 32] * x[bin * 32]);
        let (sum, bound) = (
            edges.iter().map(term).sum::<f64>(),
            edges.iter().map(|it| term(it).abs()).sum::<f64>() * 1e-6,
        );
        assert!((f64::from(one[(300 + bin) * 32]) - sum).abs() <= bound);
        assert!((f64::from(one[bin * 32]) * edges.len() as f64 - sum).abs() <= bound);
    }
}

/// The gradient of a maximum finds its edge by equality.
#[test]
fn a_value_has_the_same_bits_in_another_program_and_on_the_transposed_plan() {
    let rng = &mut Rng::with_seed(2);
    let graph = Graph::random(rng, 300);
    for shape @ [heads, width] in [[2, 3], [4, 8], [2, 40]] {
        let [x, y] =
            [graph.plan.rows(), graph.plan.bins()].map(|it| noises(rng, it * heads * width));
        fn score<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
            (x.sin() * y.tanh() + &x).sum(Along::Width) * (x * y).sum(Along::Width).sigmoid()
        }
        let forward = score(Expr::source(&x, shape), Expr::target(&y, shape));
        let scores = output(&graph.plan, &forward, Destination::Edges);
        let best = output(&graph.plan, &forward, Destination::Bins(Max));

        let transposed = graph.plan.transposed().unwrap();
        let backward = score(Expr::target(&x, shape), Expr::source(&y, shape));
        assert_same(
            &output(&transposed, &backward, Destination::Edges),
            &scores,
            &shape,
        );
        let wins = backward.equals(Expr::source(&best, [heads, 1]));
        let filled = graph.plan.counts().filter(|&count| count > 0).count();
        assert!(
            output(&transposed, &wins, Destination::Total)
                .iter()
                .all(|&it| it >= filled as f32)
        );
    }
}

/// Wide rows have loops of their own for these, which also do the sum or the difference.
#[test]
fn a_gate_and_an_exponential_are_the_same_for_rows_of_any_width() {
    let rng = &mut Rng::with_seed(4);
    let mut x = noises(rng, 2100);
    x[..5].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 200.0, -200.0]);
    let y = noises(rng, 2100);
    let run = |width: usize| {
        let plan = Plan::new(&vec![0; 2100 / width], 1).unwrap();
        let [x, y] = [&x, &y].map(|rows| Expr::edge(rows, [1, width]));
        [(&x - &y).exp(), (&x + &y).sigmoid(), x.exp(), x.sigmoid()]
            .map(|expr| output(&plan, &expr, Destination::Edges))
            .concat()
    };
    let narrow = run(1);
    assert!((narrow[5] / (x[5] - y[5]).exp() - 1.0).abs() < 1e-6);
    assert_eq!(narrow[2101..2105], [1.0, 0.0, 1.0, 0.0]);
    for width in [20, 100] {
        assert_same(&run(width), &narrow, &width);
    }
}

#[test]
fn every_reduction_and_option_means_what_it_does_for_stored_rows() {
    let rng = &mut Rng::with_seed(3);
    let graph = Graph::with_hub(rng, 400, 250);
    let by_index = Plan::new(&graph.targets, 250).unwrap();
    let mut x = noises(rng, 250 * 17);
    x[graph.sources[1] as usize * 17] = f32::NAN;
    let message = Expr::source(&x, [1, 17]) - Expr::target(&x, [1, 17]) * 0.5;
    let rows = output(&graph.plan, &message, Destination::Edges);
    let plain = Options::new().width(17);
    let check = |reduction: Reduction, options: Options| {
        let (mut got, mut expected) = (vec![2f32; 250 * 17], vec![2f32; 250 * 17]);
        graph
            .plan
            .edge_reduce(reduction, &message, &mut got, &options)
            .unwrap();
        by_index
            .reduce(reduction, &rows, &mut expected, &options)
            .unwrap();
        assert_same(&got, &expected, &(reduction, options));
    };
    for reduction in [
        Sum,
        Mean,
        Max,
        Maximum,
        Prod,
        Var,
        Std,
        Reduction::LogSumExp,
        Reduction::Last,
    ] {
        check(reduction, plain);
    }
    check(Var, plain.correction(1.0));
    check(Sum, plain.exact(true));
    check(Sum, plain.fill(7.0));
    check(Mean, plain.initial(Initial::Include));
}

#[test]
fn a_sum_neither_drifts_nor_overflows_on_its_way() {
    let edges = 30_000;
    let plan = Plan::new(&vec![0; edges], 1).unwrap();
    let tenth = Expr::from(0.1).broadcast([1, 16]);
    for to in [Destination::Bins(Sum), Destination::Total] {
        assert!(
            output(&plan, &tenth, to)
                .iter()
                .all(|sum| (sum / 3e3 - 1.0).abs() < 1e-5)
        );
    }

    let plan = Plan::new(&[0; 3], 1).unwrap();
    let large = Expr::edge(&[3e38f32, 3e38, -3e38], [1, 1]).broadcast([1, 16]);
    assert_eq!(output(&plan, &large, Destination::Bins(Sum)), [3e38; 16]);
    assert_eq!(output(&plan, &large, Destination::Bins(Mean)), [1e38; 16]);
    assert_eq!(output(&plan, &large, Destination::Total), [3e38; 16]);
}

#[test]
fn nan_reaches_extremes_but_not_the_other_side_of_a_choice() {
    let plan = Plan::new(&[0, 0], 1).unwrap();
    let x = Expr::edge(&[f32::NAN, -4.0], [1, 1]);
    let map = |expr: Expr| output(&plan, &expr, Destination::Edges);
    assert_same(&map(x.max(0.0)), &[f32::NAN, 0.0], &"max");
    assert_same(&map(Expr::from(0.0).min(&x)), &[f32::NAN, -4.0], &"min");
    assert_same(
        &map(x.ge(0.0).select(x.sqrt(), 1.0)),
        &[1.0, 1.0],
        &"select",
    );
    for exponent in [-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0] {
        let expected = [f32::NAN, 4.0].map(|x| x.powf(exponent));
        assert_same(&map(x.abs().powf(exponent.into())), &expected, &exponent);
    }
}

#[test]
fn floats_mix_and_are_rounded_once() {
    let plan = Plan::new(&[1, 0, 1], 2)
        .unwrap()
        .with_sources(&[0, 1, 1], 2)
        .unwrap();
    let (x, w) = (
        [255.0, 1.0].map(bf16::from_f32),
        [9.0, 0.5, 2.0].map(f16::from_f32),
    );
    let message = Expr::source(&x, [1, 1]) * Expr::edge(&w, [1, 1]) - 2048.0;
    let (mut sums, mut rows, mut total) = ([f16::ZERO; 2], [bf16::ZERO; 3], [0f32]);
    let outputs = [
        (&message, Destination::Bins(Sum), ViewMut::from(&mut sums)),
        (&message, Destination::Edges, (&mut rows).into()),
        (&message, Destination::Total, (&mut total).into()),
    ];
    plan.evaluate(outputs, &Options::new()).unwrap();
    assert_eq!(sums, [-2047.5, -1799.0].map(f16::from_f32));
    assert_eq!(rows, [247.0, -2047.5, -2046.0].map(bf16::from_f32));
    assert_eq!(total, [-3846.5]);

    let mut wide = [0f64; 2];
    plan.edge_reduce(
        Sum,
        &(message + 1e-9).broadcast([1, 1]),
        &mut wide,
        &Options::new(),
    )
    .unwrap();
    assert_eq!(wide[0], -2047.5 + 1e-9);
}

#[test]
fn rows_are_read_at_any_stride() {
    let plan = Plan::new(&[0, 0], 1)
        .unwrap()
        .with_sources(&[1, 0], 2)
        .unwrap();
    let all: Vec<f32> = (0..80u8).map(f32::from).collect();
    for (start, strides) in [(40, [-40, 1]), (0, [1, 2]), (3, [0, 1])] {
        let dtype = omnatomic_scatter::Dtype::F32;
        // SAFETY: each element lies in `all`.
        let view = unsafe {
            View::from_raw_parts(all.as_ptr().add(start).cast(), dtype, &[2, 20], &strides)
        };
        let at = |nth: isize| {
            (start as isize + (1 - nth / 20) * strides[0] + nth % 20 * strides[1]) as f32
        };
        let got = output(
            &plan,
            &(Expr::source(view.unwrap(), [1, 20]) * 1.0),
            Destination::Edges,
        );
        assert_eq!(got, Vec::from_iter((0..40).map(at)));
    }
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let bare = Plan::new(&[0, 1, 1], 2).unwrap();
    let plan = bare.with_sources(&[0, 0, 1], 2).unwrap();
    let six = [1f32; 6];
    let (x, e) = (Expr::source(&six, [1, 3]), Expr::edge(&six, [1, 2]));
    let refusal = |plan: &Plan, expr: &Expr| {
        let mut out = [7f32; 6];
        let error = plan
            .edge_reduce(Sum, expr, &mut out, &Options::new())
            .unwrap_err();
        assert_eq!(out, [7.0; 6]);
        error.to_string()
    };
    let cases = [
        (&x * &e, "the shapes [1, 3] and [1, 2] do not broadcast"),
        (
            x.reshape([2, 2]),
            "cannot reshape the shape [1, 3] to [2, 2]",
        ),
        (x.broadcast([2, 1]), "cannot broadcast"),
        (x.slice(Along::Width, 2..4), "cannot take 2 from 2 on"),
        (x.concat(Along::Heads, &e), "cannot concatenate"),
        (
            x.broadcast([usize::MAX, 3]),
            "expected from 1 to 1048576 numbers",
        ),
        (Expr::shared(&six, [0, 3]), "expected from 1 to"),
        (
            Expr::edge(&six, [1, 3]),
            "an operand of the edges is [6]: expected 3 rows of 3",
        ),
        (
            Expr::target(View::new(&six, &[3, 2]).unwrap(), [1, 3]),
            "[3, 2]: expected 2 rows of 3",
        ),
        (
            Expr::target(&[1; 6], [1, 3]),
            "is i32: expected a real float",
        ),
        (e, "the shape of an output is [6]: expected 2 rows of 2"),
    ];
    for (expr, expected) in cases {
        let error = refusal(&plan, &expr);
        assert!(error.contains(expected), "{error}");
    }
    assert!(refusal(&bare, &x).contains("no sources"));
    assert!(refusal(&plan.with_weights(&[1f32; 3], 1).unwrap(), &x).contains("weights"));
    assert!(matches!(
        x.reshape([1, 1]).shape(),
        Err(Error::Expression(_))
    ));
}
