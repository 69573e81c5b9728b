//! Histograms beside a scatter of an index that a plain search makes. Python's tests compare with NumPy.

use crate::{choices, pool};
use omnatomic_scatter::{
    Arg, Axis, Dtype, Error, Histogram, Initial, Operation, Options, Problem, Reduction, Scatter,
    View, ViewMut,
};

fn bin_of(x: f64, edges: &[f64]) -> Option<usize> {
    let last = edges.len() - 1;
    let is_inside = edges[0] <= x && x <= edges[last];
    is_inside.then(|| edges.partition_point(|&edge| edge <= x).min(last) - 1)
}

fn counts(histogram: &Histogram) -> Vec<i64> {
    let mut out = vec![-1; histogram.shape().iter().product()];
    let outputs = &mut [(Operation::Count, (&mut out).into())];
    Scatter::new()
        .histogram(histogram, outputs, &Options::new())
        .unwrap();
    out
}

#[test]
fn every_operation_and_strategy_equals_a_scatter() {
    let mut rng = fastrand::Rng::with_seed(1);
    // Enough for those outside to get a spare bin, unless there is a scratch limit.
    let items = 6500;
    let x = Vec::from_iter((0..items).map(|_| rng.i32(-10..110) as f32 / 100.0));
    let y = Vec::from_iter((0..items).map(|_| rng.i16(-5..300)));
    // Whole numbers add alike in any order.
    let values = Vec::from_iter((0..items).map(|_| f64::from(rng.i32(-50..50))));
    let cuts = Vec::from_iter((0..17).map(|nth| nth * nth));
    let axes = [Axis::even(&x, 50, 0.0..=1.0), Axis::edges(&y, &cuts)];
    let histogram = Histogram::new(&axes).unwrap().values(&values);
    let index = Vec::from_iter(x.iter().zip(&y).map(|(&x, &y)| {
        let bins = bin_of(x.into(), histogram.edges(0)).zip(bin_of(y.into(), histogram.edges(1)));
        bins.map_or(-1, |(x, y)| (x * 16 + y) as i32)
    }));
    let problem = Problem::by_index(&index, 800, &values);

    let operations = [
        Reduction::Sum,
        Reduction::Mean,
        Reduction::Max,
        Reduction::Last,
    ];
    let operations = operations.map(Operation::from).into_iter();
    let pool = pool(3);
    for operation in operations.chain([Arg::Min.into(), Operation::Count]) {
        let dtype = histogram.dtype(operation).unwrap();
        // The limit makes several windows.
        let all = [
            Options::new(),
            Options::new().initial(Initial::Exclude),
            Options::new().scratch_limit(4096),
            Options::new().exact(operation.can_be_exact()),
        ];
        for (options, strategy) in all.iter().flat_map(|all| choices().map(move |s| (all, s))) {
            let options = options.strategy(strategy);
            let result = |run: &(dyn Fn(ViewMut) -> Result<_, Error> + Sync)| {
                let mut out = vec![7u64; 800];
                let bytes = bytemuck::cast_slice_mut::<_, u8>(&mut out);
                pool.install(|| run(ViewMut::from_bytes(bytes, dtype, &[800])?))
                    .map(|_| out)
                    .map_err(|error| error.to_string())
            };
            let ignoring = options.ignore_index(-1);
            assert_eq!(
                result(&|out| Scatter::new().histogram(
                    &histogram,
                    &mut [(operation, out)],
                    &options
                )),
                result(&|out| Scatter::new().run(&problem, &mut [(operation, out)], &ignoring)),
                "{operation} with {options:?}"
            );
        }
    }
}

#[test]
fn each_edge_and_its_neighbours() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let low = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-3..9));
        let range = low..=low + 10f64.powi(rng.i32(-9..4)) * rng.f64();
        let bins = rng.usize(1..200);
        let bare = Histogram::new(&[Axis::even(&[0.0], bins, range.clone())]).unwrap();
        let edges = bare.edges(0);
        let near = edges.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]);
        let doubles = Vec::from_iter(near.chain([f64::NAN, f64::INFINITY, f64::MIN]));
        let singles = doubles.iter().map(|&x| x as f32);
        let singles = Vec::from_iter(singles.flat_map(|x| [x.next_down(), x, x.next_up()]));
        let widened = Vec::from_iter(singles.iter().copied().map(f64::from));
        for (view, all) in [
            (View::from(&doubles), &doubles),
            ((&singles).into(), &widened),
        ] {
            let mut expected = vec![0; bins];
            let inside = all.iter().filter_map(|&x| bin_of(x, edges));
            inside.for_each(|bin| expected[bin] += 1);
            let histogram = Histogram::new(&[Axis::even(view, bins, range.clone())]).unwrap();
            assert_eq!(counts(&histogram), expected, "{bins} bins over {range:?}");
        }
    }
}

#[test]
fn items_outside_cannot_overflow_an_output() {
    let x = Vec::from_iter((0..1000).map(|nth| nth % 100));
    let histogram = Histogram::new(&[Axis::edges(&x, &[0, 1, 2])]).unwrap();
    let histogram = histogram.weights(&[1u8; 1000]);
    let mut out = [0u8; 2];
    let outputs = &mut [(Reduction::Sum.into(), (&mut out).into())];
    let result = Scatter::new().histogram(&histogram, outputs, &Options::new());
    assert!(result.is_ok() && out == [10, 20], "{result:?} and {out:?}");
}

/// The expected edges are those of `numpy.histogramdd` in NumPy 2.
#[test]
fn edges_are_numpys() {
    let edges = |axes: &[Axis]| Histogram::new(axes).unwrap().edges(0).to_vec();
    let (singles, doubles) = ([0.1f32, 0.9, 0.5], [0.0, 1.0, 2.0]);
    assert_eq!(
        edges(&[Axis::even(&doubles, 3, 0.1..=0.9)]),
        [0.1, 0.3666666666666667, 0.6333333333333333, 0.9]
    );
    assert_eq!(
        edges(&[Axis::spanning(&singles, 3)]),
        [
            0.10000000149011612,
            0.36666664481163025,
            0.6333333253860474,
            0.8999999761581421
        ]
    );
    let mixed = [Axis::spanning(&singles, 3), Axis::spanning(&doubles, 1)];
    assert_eq!(
        edges(&mixed),
        [
            0.10000000149011612,
            0.36666665971279144,
            0.6333333179354668,
            0.8999999761581421
        ]
    );
    assert_eq!(edges(&[Axis::spanning(&[7u8, 7], 2)]), [6.5, 7.0, 7.5]);
    assert_eq!(edges(&[Axis::spanning(&[0f32; 0], 2)]), [0.0, 0.5, 1.0]);
}

#[test]
fn a_span_covers_every_thread() {
    let mut x = vec![0i32; 300_003];
    (x[150_001], x[300_002]) = (-4, 8);
    let histogram = pool(3).install(|| Histogram::new(&[Axis::spanning(&x, 3)]).unwrap());
    assert_eq!(histogram.edges(0), [-4.0, 0.0, 4.0, 8.0]);
    assert_eq!(counts(&histogram), [1, 300_001, 1]);
}

#[test]
fn bad_input_is_refused() {
    let x = [1.0, 2.0];
    let refuses = |axes: &[Axis], words: &str| {
        let error = Histogram::new(axes).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    };
    refuses(&[], "at least one axis");
    refuses(&[Axis::even(&x, 0, 0.0..=1.0)], "at least one bin");
    refuses(&[Axis::even(&x, 1, 1.0..=0.0)], "below its start");
    refuses(&[Axis::even(&x, 1, 0.0..=f64::NAN)], "finite");
    refuses(&[Axis::even(&x, 1, f64::MIN..=f64::MAX)], "finite");
    refuses(&[Axis::even(&x, usize::MAX, 0.0..=1.0)], "2^31");
    refuses(&[Axis::spanning(&[1.0, f64::NAN], 1)], "must be given");
    refuses(&[Axis::edges(&x, &[f64::NAN])], "NaN");
    refuses(&[Axis::edges(&x, &[0.0; 0])], "at least one edge");

    let histogram = Histogram::new(&[Axis::spanning(&x, 2)]).unwrap();
    let mut out = [7i64; 3];
    let outputs = &mut [(Operation::Count, (&mut out).into())];
    let result = Scatter::new().histogram(&histogram, outputs, &Options::new());
    assert!(matches!(result, Err(Error::Shape { .. })) && out == [7; 3]);
    assert_eq!(histogram.dtype(Reduction::Sum.into()).unwrap(), Dtype::I64);
    assert!(histogram.dtype(Reduction::Mean.into()).is_err());
}
