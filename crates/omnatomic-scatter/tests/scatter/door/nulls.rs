//! An item with a null is one whose index is ignored.

use super::{PLAIN, scatters};
use omnatomic_scatter::{
    DevicePlan, Dtype, Error, Operation, Options, Plan, Problem, Reduction, Scatter, View, ViewMut,
};

const ITEMS: usize = 150;
const BINS: usize = 9;
const ROWS: usize = 20;
/// The bits before an array's first, as in a slice of an Arrow array.
const OFFSET: usize = 11;

/// An array in which about one element in five is null, and holds `garbage`.
struct Nullable<T> {
    elements: Vec<T>,
    is_valid: Vec<bool>,
    bitmap: Vec<u8>,
}

impl<T: omnatomic_scatter::Element> Nullable<T> {
    fn new(
        rng: &mut fastrand::Rng,
        len: usize,
        garbage: T,
        make: fn(&mut fastrand::Rng) -> T,
    ) -> Self {
        let is_valid = Vec::from_iter((0..len).map(|_| rng.u8(..5) > 0));
        let mut bitmap = vec![0; (OFFSET + len).div_ceil(8)];
        for (bit, &is_valid) in (OFFSET..).zip(&is_valid) {
            bitmap[bit / 8] |= u8::from(is_valid) << (bit % 8);
        }
        let elements = is_valid
            .iter()
            .map(|&is_valid| if is_valid { make(rng) } else { garbage });
        Self {
            elements: elements.collect(),
            is_valid,
            bitmap,
        }
    }

    fn view(&self) -> View<'_> {
        View::from(&self.elements)
            .with_validity(&self.bitmap, OFFSET)
            .unwrap()
    }
}

/// Small enough that no order of the sums rounds.
fn number(rng: &mut fastrand::Rng) -> f32 {
    [-2.0, -1.0, 0.5, 1.0][rng.usize(..4)]
}

/// The bytes of a result.
fn result(
    scatter: &mut Scatter,
    problem: &Problem,
    operation: Operation,
    options: Options,
) -> Vec<u64> {
    let shape = problem.shape(operation).unwrap();
    let dtype = operation.dtype(Dtype::F32);
    let mut words = vec![0; shape[0]];
    let bytes = &mut bytemuck::cast_slice_mut::<u64, u8>(&mut words)[..shape[0] * dtype.size()];
    let out = ViewMut::from_bytes(bytes, dtype, &shape).unwrap();
    scatter
        .run(problem, &mut [(operation, out)], &options)
        .unwrap();
    words
}

#[test]
fn every_operation_leaves_out_the_items_with_a_null() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let index = Nullable::new(rng, ITEMS, i32::MIN, |rng| rng.i32(-1..BINS as i32));
    let sources = Nullable::new(rng, ITEMS, u64::MAX, |rng| rng.u64(..ROWS as u64));
    let weights = Nullable::new(rng, ITEMS, f32::NAN, number);
    let by_item = Nullable::new(rng, ITEMS, f32::NAN, number);
    let by_row = Nullable::new(rng, ROWS, f32::NAN, number);
    let kept = |keep: &dyn Fn(usize) -> bool| {
        let kept = |item: usize| index.is_valid[item] && keep(item);
        Vec::from_iter((0..ITEMS).map(|item| if kept(item) { index.elements[item] } else { -1 }))
    };
    let plain_index = kept(&|item| by_item.is_valid[item]);
    let graph_index = kept(&|item| {
        sources.is_valid[item]
            && weights.is_valid[item]
            && by_row.is_valid[sources.elements[item] as usize]
    });
    let pairs = [
        [
            Problem::by_index(index.view(), BINS, by_item.view()),
            Problem::by_index(&plain_index, BINS, &by_item.elements),
        ],
        [
            Problem::by_index(index.view(), BINS, by_row.view())
                .sources(sources.view())
                .weights(weights.view()),
            Problem::by_index(&graph_index, BINS, &by_row.elements)
                .sources(&sources.elements)
                .weights(&weights.elements),
        ],
    ];
    let options = PLAIN.ignore_index(-1);
    for mut scatter in scatters() {
        for [nullable, expected] in &pairs {
            for &operation in Operation::ALL {
                assert_eq!(
                    result(&mut scatter, nullable, operation, options),
                    result(&mut scatter, expected, operation, options),
                    "{operation}"
                );
            }
        }
    }
}

#[test]
fn offsets_and_plans_leave_out_null_values() {
    let values = [1.0_f32, f32::NAN, 4.0, 8.0, f32::NAN];
    let nullable = View::from(&values).with_validity(&[0b01101], 0).unwrap();
    let graph = Plan::ignoring(&[0, 1, 9, 1, 0], 2, 9).unwrap();
    let graph = graph.with_sources(&[3, 4, 0, 2, 0], 5).unwrap();
    let graph = graph
        .with_weights(&[1.0_f32, 2.0, 3.0, 4.0, 5.0], 1)
        .unwrap();
    for mut scatter in scatters() {
        let resident = DevicePlan::upload(&scatter, &graph).unwrap();
        let mut mean = |problem: Problem| {
            let mut out = [9.0_f32; 2];
            let outputs = &mut [(Reduction::Mean.into(), (&mut out).into())];
            scatter.run(&problem, outputs, &PLAIN).unwrap();
            out
        };
        assert_eq!(
            mean(Problem::by_offsets(&[0, 3, 5], nullable.clone())),
            [2.5, 8.0]
        );
        assert_eq!(
            mean(Problem::by_plan(&graph, nullable.clone())),
            [6.5, 16.0]
        );
        assert_eq!(
            mean(Problem::by_plan(&resident, nullable.clone())),
            [6.5, 16.0]
        );
    }
}

#[test]
fn a_plan_leaves_out_a_null_index_and_keeps_its_ignored_one() {
    let index = View::from(&[1, 77, 5, 0])
        .with_validity(&[0b1101], 0)
        .unwrap();
    let values = [1, 2, 4, 8];
    let options = PLAIN.ignore_index(5);
    for mut scatter in scatters() {
        let plan = scatter
            .plan(&Problem::by_index(index.clone(), 2, &values), &options)
            .unwrap();
        let mut out = [0; 2];
        let outputs = &mut [(Reduction::Sum.into(), (&mut out).into())];
        scatter
            .run(&Problem::by_plan(&plan, &values), outputs, &options)
            .unwrap();
        assert_eq!(out, [8, 1]);
    }
}

#[test]
fn a_null_hides_no_other_fault() {
    let values = View::from(&[1, 2, 4]).with_validity(&[0b101], 0).unwrap();
    let error = |problem: Problem| crate::run(&problem, Reduction::Sum, &[0], PLAIN).unwrap_err();
    assert!(matches!(
        error(Problem::by_index(&[0, -1, 1], 2, values.clone())),
        Error::IndexOutOfRange {
            position: 1,
            value: -1,
            ..
        }
    ));
    assert!(matches!(
        error(Problem::by_index(&[0, 1], 2, values.clone()).sources(&[0, 3])),
        Error::SourceOutOfRange { position: 1, .. }
    ));
    assert!(matches!(
        error(Problem::by_index(&[0, 1], 2, &[1, 2]).weights(values.clone())),
        Error::Shape {
            what: "the weights",
            ..
        }
    ));
    let offsets = error(Problem::by_offsets(values, &[0; 4]));
    assert_eq!(offsets.to_string(), "an offset cannot be null");
    assert!(View::from(&[0; 9]).with_validity(&[0xff], 0).is_err());
    assert!(View::from(&[0; 8]).with_validity(&[0xff], 1).is_err());
}
