//! Seeded expressions beside the same operations on whole arrays. The numbers are small integers, so
//! every result is exact, whatever the order of its additions.

use super::Graph;
use fastrand::Rng;
use omnatomic_scatter::{Along, Destination, Expr, Options, Reduction, ViewMut};

type Shape = [usize; 2];

/// An expression, and its matrix on each edge.
#[derive(Clone)]
struct Both<'a> {
    expr: Expr<'a>,
    shape: Shape,
    values: Vec<f32>,
}

impl<'a> Both<'a> {
    fn new(
        expr: Expr<'a>,
        edges: usize,
        shape: Shape,
        value: impl Fn(usize, Shape) -> f32,
    ) -> Self {
        let [heads, width] = shape;
        let at = |nth: usize| value(nth / width / heads, [nth / width % heads, nth % width]);
        let values = (0..edges * heads * width).map(at).collect();
        Self {
            expr,
            shape,
            values,
        }
    }

    fn edges(&self) -> usize {
        self.values.len() / self.shape[0] / self.shape[1]
    }

    /// It broadcasts.
    fn at(&self, edge: usize, [head, column]: Shape) -> f32 {
        let [heads, width] = self.shape;
        self.values[(edge * heads + head % heads) * width + column % width]
    }

    fn of<const N: usize>(
        expr: Expr<'a>,
        parts: [&Self; N],
        value: impl Fn([f32; N]) -> f32,
    ) -> Self {
        let shape = [0, 1].map(|axis| parts.iter().map(|it| it.shape[axis]).max().unwrap());
        Self::new(expr, parts[0].edges(), shape, |edge, at| {
            value(parts.map(|it| it.at(edge, at)))
        })
    }

    fn sum(&self, axis: Along) -> Self {
        let along = |mut at: Shape, nth| {
            at[axis as usize] = nth;
            at
        };
        let sum = |edge, at| {
            (0..self.shape[axis as usize])
                .map(|nth| self.at(edge, along(at, nth)))
                .sum()
        };
        Self::new(self.expr.sum(axis), self.edges(), along(self.shape, 1), sum)
    }

    /// The parts on both sides of a cut, exchanged.
    fn rotated(&self, axis: Along, cut: usize) -> Self {
        let front = self.expr.slice(axis, 0..cut);
        let back = self.expr.slice(axis, cut..self.shape[axis as usize]);
        Self::new(
            back.concat(axis, &front),
            self.edges(),
            self.shape,
            |edge, mut at| {
                at[axis as usize] += cut;
                self.at(edge, at)
            },
        )
    }
}

/// One more value of `shape`, or of a shape that broadcasts to it.
fn next<'a>(rng: &mut Rng, known: &[Both<'a>], shape: Shape) -> Both<'a> {
    let [a, b, c] =
        [(); 3].map(|()| &known[rng.usize(..known.len()).max(rng.usize(..known.len()))]);
    let (x, y, z) = (&a.expr, &b.expr, &c.expr);
    let axis = [Along::Heads, Along::Width][rng.usize(..2)];
    let choose = |test: bool, yes, no| if test { yes } else { no };
    match rng.usize(..26) {
        0 => Both::of(x + y, [a, b], |[a, b]| a + b),
        1 => Both::of(x - y, [a, b], |[a, b]| a - b),
        2..5 => Both::of(x * y, [a, b], |[a, b]| a * b),
        5 => Both::of(x * y + z, [a, b, c], |[a, b, c]| a * b + c),
        6 => Both::of(x.max(y).min(z), [a, b, c], |[a, b, c]| a.max(b).min(c)),
        7 => Both::of(x.gt(y) + x.ge(z) + y.equals(z), [a, b, c], |[a, b, c]| {
            f32::from(a > b) + f32::from(a >= c) + f32::from(b == c)
        }),
        8 => Both::of(x.select(y, z), [a, b, c], |[a, b, c]| {
            choose(a != 0.0, b, c)
        }),
        9 => Both::of(x.gt(y).select(z, 1.0), [a, b, c], |[a, b, c]| {
            choose(a > b, c, 1.0)
        }),
        10 => Both::of(x.ge(y).select(-2.0, z), [a, b, c], |[a, b, c]| {
            choose(a >= b, -2.0, c)
        }),
        11 => Both::of(x.equals(y).select(z, x), [a, b, c], |[a, b, c]| {
            choose(a == b, c, a)
        }),
        12 => Both::of(Expr::from(0.0).ge(x).select(0.0, y), [a, b], |[a, b]| {
            choose(a <= 0.0, 0.0, b)
        }),
        13 => Both::of(x.gt(0.0).select(y, y * 3.0), [a, b], |[a, b]| {
            choose(a > 0.0, b, 3.0 * b)
        }),
        14 => Both::of(-x.abs() + y.sign(), [a, b], |[a, b]| {
            choose(b == 0.0, 0.0, b.signum()) - a.abs()
        }),
        15 => Both::of(2.0 * x.powf(2.0) / 2.0 - 1.0, [a], |[a]| a * a - 1.0),
        16 => a.sum(axis),
        17 => Both::of(x * y, [a, b], |[a, b]| a * b).sum(Along::Width),
        18 => Both::new(x.broadcast(shape), a.edges(), shape, |edge, at| {
            a.at(edge, at)
        }),
        19..23 => {
            let sum = Both::of(x + y, [a, b], |[a, b]| a + b);
            let value = if rng.bool() { &sum } else { c };
            let (x, y) = (&sum.expr, &value.expr);
            let (expr, slope) = match rng.bool() {
                true => (Expr::from(0.0).ge(x).select(0.0, y), 0.0),
                false => (x.gt(0.0).select(y, y * 3.0), 3.0),
            };
            Both::of(expr, [&sum, value], |[a, b]| choose(a > 0.0, b, slope * b))
        }
        23 => Both::of((2.0 - x) * y, [a, b], |[a, b]| (2.0 - a) * b),
        _ if a.shape[axis as usize] > 1 => a.rotated(axis, rng.usize(1..a.shape[axis as usize])),
        _ => Both {
            expr: (x.reshape([a.shape[1], a.shape[0]]) * 1.0).reshape(a.shape),
            ..a.clone()
        },
    }
}

/// What an output should hold.
fn expected(graph: &Graph, value: &Both, destination: Destination) -> Vec<f32> {
    let len = value.shape[0] * value.shape[1];
    let column = |edges: &[usize], nth: usize| {
        let values = edges.iter().map(|edge| value.values[edge * len + nth]);
        match destination {
            Destination::Bins(Reduction::Mean) => values.sum::<f32>() / edges.len().max(1) as f32,
            Destination::Bins(Reduction::Max) => values.reduce(f32::max).unwrap_or(0.0),
            _ => values.sum(),
        }
    };
    let groups = match destination {
        Destination::Bins(_) => graph.by_bin(),
        Destination::Total => vec![graph.by_bin().concat()],
        _ => (0..graph.edges())
            .map(|edge| Vec::from_iter(graph.has(edge).then_some(edge)))
            .collect(),
    };
    groups
        .iter()
        .flat_map(|edges| (0..len).map(|nth| column(edges, nth)))
        .collect()
}

fn check(seed: u64, shape: Shape, edges: usize) {
    let rng = &mut Rng::with_seed(seed);
    let graph = Graph::random(rng, edges);
    let arrays = [(); 8].map(|()| {
        let own = shape.map(|len| if rng.usize(..4) == 0 { 1 } else { len });
        let side = rng.usize(..4);
        let rows = [graph.plan.rows(), graph.plan.bins(), edges, 1][side];
        let values = Vec::from_iter((0..rows * own[0] * own[1]).map(|_| f32::from(rng.i8(-3..=3))));
        (side, own, values)
    });
    let leaves = arrays.iter().map(|&(side, own, ref values)| {
        let expr = [Expr::source, Expr::target, Expr::edge, Expr::shared][side](values, own);
        Both::new(expr, edges, own, |edge, [head, column]| {
            let row = [
                graph.sources[edge],
                graph.targets[edge].max(0),
                edge as i32,
                0,
            ][side];
            values[(row as usize * own[0] + head) * own[1] + column]
        })
    });
    let mut known: Vec<_> = leaves.collect();
    for _ in 0..rng.usize(..10) {
        let value = next(rng, &known, shape);
        let most = (1 << 24) as f32 / edges.max(shape[0] * shape[1]) as f32;
        if value.values.iter().all(|it| it.abs() < most.min(2e3)) {
            known.push(value);
        }
    }

    let all = [Reduction::Sum, Reduction::Mean, Reduction::Max].map(Destination::Bins);
    let all = [&all[..], &[Destination::Edges, Destination::Total]].concat();
    let wanted = (0..rng.usize(1..5)).map(|nth| {
        let value = &known[known.len() - 1 - rng.usize(..=nth)];
        (value, all[rng.usize(..all.len())])
    });
    let wanted: Vec<_> = wanted.collect();
    let truths: Vec<_> = wanted
        .iter()
        .map(|&(value, to)| expected(&graph, value, to))
        .collect();
    let mut outs: Vec<_> = truths.iter().map(|it| vec![f32::NAN; it.len()]).collect();
    let outputs = wanted
        .iter()
        .zip(&mut outs)
        .map(|(&(value, to), out)| (&value.expr, to, ViewMut::from(out)));
    graph.plan.evaluate(outputs, &Options::new()).unwrap();
    for ((out, truth), (value, to)) in outs.iter().zip(&truths).zip(wanted) {
        assert_eq!(value.expr.shape().unwrap(), value.shape);
        let wrong = out.iter().zip(truth).position(|(got, truth)| got != truth);
        assert_eq!(wrong, None, "seed {seed}, {to:?} of {:?}", value.expr);
    }
}

#[test]
fn narrow_expressions_agree_with_whole_arrays() {
    let shapes = [
        [1, 1],
        [1, 2],
        [1, 3],
        [3, 1],
        [2, 2],
        [1, 8],
        [2, 7],
        [4, 1],
    ];
    for seed in 0..320 {
        check(
            seed,
            shapes[seed as usize % 8],
            [0, 1, 40, 300, 600][seed as usize % 5],
        );
    }
}

#[test]
fn wide_expressions_agree_with_whole_arrays() {
    let shapes = [
        [1, 16],
        [1, 64],
        [4, 16],
        [8, 8],
        [3, 21],
        [20, 1],
        [1, 100],
        [2, 35],
        [5, 4],
        [4, 32],
        [9, 2],
    ];
    for seed in 0..220 {
        check(
            seed,
            shapes[seed as usize % 11],
            [0, 3, 50, 200][seed as usize % 4],
        );
    }
}

#[test]
fn very_long_rows_and_bins_do_too() {
    for seed in 0..10 {
        check(seed, [1, 4101], 5);
    }
    // These operands are large enough to be prefetched.
    for seed in 0..3 {
        check(seed, [4, 16], 1100);
    }
    for seed in 0..3 {
        check(seed, [2, 1], 20_000);
    }
}
