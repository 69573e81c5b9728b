//! Results that are wider than their values, and those that do not fit.

use crate::{Value, assert_same, choices, oracle, run, vector};
use omnatomic_scatter::Reduction::{Max, Mean, Min, Prod, Sum};
use omnatomic_scatter::{
    Accumulator, Arg, Complex, Dtype, Element, Error, Initial, Operation, Options, Problem,
    Reduction, Scatter, View, ViewMut, bf16, f16,
};
use std::fmt::Debug;

const PLAIN: Options = Options::new();
const INCLUDE: Options = PLAIN.initial(Initial::Include);

/// The output under every strategy, or `None` if it does not fit and has been left as it was.
#[track_caller]
fn onto<T: Element, O: Element + PartialEq + Debug>(
    reduction: Reduction,
    index: &[u8],
    values: &[T],
    old: &[O],
    options: Options,
) -> Option<Vec<O>> {
    let mut results = choices().map(|strategy| {
        let (mut out, options) = (old.to_vec(), options.strategy(strategy));
        match Scatter::new().reduce_widening(reduction, index, values, &mut out, &options) {
            Err(Error::Overflow { dtype, .. }) => {
                assert_eq!((dtype, &out[..]), (Dtype::of::<O>(), old));
                None
            }
            result => result.map(|_| Some(out)).unwrap(),
        }
    });
    let first = results.next().unwrap();
    results.for_each(|result| assert_eq!(result, first));
    first
}

#[test]
fn default_dtypes_are_numpy_s() {
    use Dtype::{Bool, F16, F64, I8, I64, U8, U64};
    let of = |reduction| [Bool, I8, U8, F16].map(|dtype| Operation::Reduce(reduction).dtype(dtype));
    assert_eq!([of(Sum), of(Prod)], [[I64, I64, U64, F16]; 2]);
    assert_eq!(of(Mean), [F64, F64, F64, F16]);
    assert_eq!(of(Max), [Bool, I8, U8, F16]);
}

#[test]
fn a_dtype_holds_those_that_numpy_casts_to_it_safely() {
    use Dtype::*;
    let all = [
        Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32, F64, Complex64, Complex128,
    ];
    let holders = |dtype| Vec::from_iter(all.into_iter().filter(|wide| wide.holds(dtype)));
    assert_eq!(holders(Bool), all[..13]);
    assert_eq!(holders(I8), [I8, I16, I32, I64, F16, Bf16, F32, F64]);
    assert_eq!(holders(U16), [U16, I32, U32, I64, U64, F32, F64]);
    assert_eq!(holders(U64), [U64, F64]);
    assert_eq!(holders(Bf16), [Bf16, F32, F64]);
    assert_eq!(holders(F64), [F64]);
    assert_eq!(holders(Complex64), [Complex64, Complex128]);
    let narrower = Scatter::new().reduce_widening(Sum, &[0], &[1f64], &mut [0f32], &PLAIN);
    assert_eq!(
        narrower.unwrap_err().to_string(),
        "the dtype of the output is f32: expected f64 or a wider one"
    );
}

#[test]
fn a_narrow_sum_is_right_or_an_error() {
    for options in [PLAIN, PLAIN.exact(true)] {
        let bytes = [200u8, 100, 7];
        assert_eq!(
            onto(Sum, &[0, 0, 1], &bytes, &[9u64; 2], options).unwrap(),
            [300, 7]
        );
        assert_eq!(
            onto(Sum, &[0, 0, 1], &bytes, &[9i16; 2], options).unwrap(),
            [300, 7]
        );
        assert_eq!(
            onto(Sum, &[0, 0, 1], &bytes, &[9f32; 2], options).unwrap(),
            [300.0, 7.0]
        );
        assert_eq!(onto(Sum, &[0, 0, 1], &bytes, &[9u8; 2], options), None);
    }
    // Only the result has to fit.
    assert_eq!(
        onto(Sum, &[0; 4], &[-100i8, -100, 100, -28], &[9i8], PLAIN).unwrap(),
        [-128]
    );
    assert_eq!(onto(Sum, &[0], &[-1i8], &[-128i8], INCLUDE), None);
    assert_eq!(onto(Sum, &[1], &[1u32], &[7, u32::MAX], INCLUDE), None);
    assert_eq!(
        onto(Sum, &[0; 2], &[u64::MAX, 3], &[9u64], PLAIN).unwrap(),
        [2]
    );
    assert_eq!(
        onto(Sum, &[0], &[1i8], &[9i8; 2], PLAIN.fill(-5)).unwrap(),
        [1, -5]
    );
}

#[test]
fn a_narrow_product_is_right_or_an_error() {
    assert_eq!(
        onto(Prod, &[0; 2], &[-16i8, 8], &[9i8; 2], PLAIN).unwrap(),
        [-128, 1]
    );
    assert_eq!(onto(Prod, &[0; 2], &[16i8, 8], &[9i8; 2], PLAIN), None);
    assert_eq!(
        onto(Prod, &[0; 2], &[16i8, 8], &[9i64; 2], PLAIN).unwrap(),
        [128, 1]
    );
    // In 64 bits this wraps to 0, and in `f64` it is infinite.
    let mut factors = [128u8; 200];
    assert_eq!(onto(Prod, &[0; 200], &factors, &[9u8], PLAIN), None);
    factors[199] = 0;
    assert_eq!(onto(Prod, &[0; 200], &factors, &[9u8], PLAIN).unwrap(), [0]);
}

#[test]
fn a_small_update_of_many_narrow_totals_reaches_its_own_bins() {
    let old = Vec::from_iter((0..8000).map(|at| at as i16));
    let (index, options) = ([200, 3, 77, 200], INCLUDE.width(2).ignore_index(77));
    let mut expected = old.clone();
    (expected[6], expected[7], expected[400], expected[401]) = (9, 11, 408, 411);
    assert_eq!(
        onto(Sum, &index, &[1i8, 2, 3, 4, 5, 6, 7, 8], &old, options).unwrap(),
        expected
    );
    assert_eq!(onto(Sum, &index, &[20_000i16; 8], &old, options), None);
}

#[test]
fn an_accumulator_refuses_a_result_that_does_not_fit_and_keeps_it() {
    let mut sums = Accumulator::new(Sum, 2, &INCLUDE).unwrap();
    crate::pool(2)
        .install(|| sums.for_each(0..200, |_, sink| sink.add(1, -1i8)))
        .unwrap();
    let mut out = [5, 0];
    assert!(matches!(sums.finish(&mut out), Err(Error::Overflow { .. })));
    assert_eq!(out, [5, 0]);
    out[1] = 72;
    sums.finish(&mut out).unwrap();
    assert_eq!(out, [5, -128]);

    let mut products = Accumulator::new(Prod, 1, &PLAIN).unwrap();
    products
        .for_each(0..64, |_, sink| sink.add(0, 2u32))
        .unwrap();
    assert!(matches!(
        products.finish(&mut [9]),
        Err(Error::Overflow { .. })
    ));
}

#[test]
fn the_mean_of_integers_is_the_true_one_rounded_once() {
    assert_eq!(
        onto(Mean, &[0; 2], &[1, 2], &[9f64; 2], PLAIN).unwrap(),
        [1.5, 0.0]
    );
    assert_eq!(
        onto(Mean, &[0; 2], &[-1i8, -2], &[9i32], PLAIN).unwrap(),
        [-2]
    );
    assert_eq!(
        onto(Mean, &[0; 2], &[1, 2], &[0.75f64], INCLUDE).unwrap(),
        [1.25]
    );
    assert_eq!(
        onto(Mean, &[0; 2], &[i64::MIN, i64::MAX], &[9f64], PLAIN).unwrap(),
        [-0.5]
    );
    // A third above the midpoint of two floats, and on it.
    let tie = (1i64 << 60) + 128;
    for (last, nearest) in [(1, tie + 128), (0, tie - 128)] {
        let values = [-tie, -tie, -tie - last];
        assert_eq!(
            onto(Mean, &[0; 3], &values, &[9f64], PLAIN).unwrap(),
            [-nearest as f64]
        );
    }
    let exact = Scatter::new().reduce_widening(Sum, &[0], &[tie], &mut [0f64], &PLAIN.exact(true));
    assert!(matches!(exact, Err(Error::Unsupported(_))));
}

#[test]
fn truths_can_be_counted() {
    let (index, truths) = ([0, 0, 0, 0, 1], [true, false, true, true, true]);
    assert_eq!(
        onto(Sum, &index, &truths, &[9i64; 3], PLAIN).unwrap(),
        [3, 1, 0]
    );
    assert_eq!(
        onto(Mean, &index, &truths, &[9f64; 3], PLAIN).unwrap(),
        [0.75, 1.0, 0.0]
    );
    assert_eq!(
        onto(Prod, &index, &truths, &[9i64; 3], PLAIN).unwrap(),
        [0, 1, 1]
    );
    assert_eq!(
        onto(Min, &index, &truths, &[9u16; 3], PLAIN).unwrap(),
        [0, 1, 1]
    );
    assert_eq!(
        onto(Mean, &index, &truths, &[true; 3], PLAIN).unwrap(),
        [false, true, false]
    );
    // NumPy's may hold any byte.
    let bytes = View::from_bytes(&[7, 0, 255], Dtype::Bool, &[3]).unwrap();
    let problem = Problem::by_index(vector(&[0; 3]), 1, bytes);
    assert_eq!(run(&problem, Sum, &[9i64], PLAIN).unwrap(), [2]);
    assert_eq!(run(&problem, Sum, &[9f32], PLAIN).unwrap(), [2.0]);
    assert_eq!(run(&problem, Mean, &[true], PLAIN).unwrap(), [false]);
    assert_eq!(run(&problem, Mean, &[9f64], PLAIN).unwrap(), [2.0 / 3.0]);
}

/// A wider output has the bits that it would have, had the values and weights been converted first.
fn widens<T: Value + Into<O>, O: Value>(of: fn(u8) -> T, operations: &[Operation]) {
    let mut rng = fastrand::Rng::with_seed(1);
    for (items, bins, width) in [(900, 5, 1), (300, 200, 1), (40, 9, 300)] {
        let index = oracle::indices(&mut rng, items, bins);
        let mut draw = |len| Vec::from_iter((0..len).map(|_| of(rng.u8(..))));
        let (values, weights) = (draw(items * width), draw(items));
        let wide = |narrow: &[T]| Vec::from_iter(narrow.iter().map(|&value| value.into()));
        let (wide_values, wide_weights, old) = (wide(&values), wide(&weights), wide(&draw(7)));
        let narrow = Problem::by_index(
            vector(&index),
            bins,
            View::new(&values, &[items, width]).unwrap(),
        );
        let converted = Problem::by_index(
            vector(&index),
            bins,
            View::new(&wide_values, &[items, width]).unwrap(),
        );
        let weighted = [
            narrow.clone().weights(vector(&weights)),
            converted.clone().weights(vector(&wide_weights)),
        ];
        for problems in [[narrow, converted], weighted] {
            for &operation in operations {
                let adds = [Sum.into(), Mean.into()].contains(&operation);
                let start = if operation == Operation::Softmax {
                    PLAIN
                } else {
                    INCLUDE
                };
                for options in [start, PLAIN.exact(adds)] {
                    let [got, expected] = problems
                        .each_ref()
                        .map(|problem| run(problem, operation, &old, options).unwrap());
                    assert_same(&got, &expected, &(operation, items, options));
                }
            }
        }
    }
}

#[test]
fn any_result_may_be_wider_than_its_values() {
    use Reduction::{First, Last, LogSumExp, Std};
    let of_floats = [Sum, Mean, Max, Std, LogSumExp, First, Last].map(Operation::from);
    let of_floats = [&of_floats[..], &[Operation::Softmax]].concat();
    widens::<bf16, f32>(
        |byte| bf16::from_f32(f32::from(byte) / 64.0 - 1.0),
        &of_floats,
    );
    widens::<f16, f64>(
        |byte| f16::from_f32(f32::from(byte) / 64.0 - 1.0),
        &of_floats,
    );
    let of_integers = [Sum, Mean, Min, First, Last].map(Operation::from);
    widens::<i8, i32>(u8::cast_signed, &of_integers);
    widens::<u8, f32>(|byte| byte % 16, &of_integers);
    widens::<u16, u64>(|byte| u16::from(byte) * 257, &[Sum.into(), Prod.into()]);

    let parts = [Complex::new(1e8f32, 1.0), Complex::new(1.0, 2.0)];
    let sum = onto(Sum, &[0; 2], &parts, &[Complex::new(9f64, 9.0)], PLAIN).unwrap();
    assert_eq!(sum, [Complex::new(100_000_001.0, 3.0)]);
}

#[test]
fn a_weighted_integer_does_not_wrap() {
    let problem =
        Problem::by_index(vector(&[0, 0]), 1, vector(&[100u8, 200])).weights(vector(&[2u8, 2]));
    assert_eq!(run(&problem, Max, &[9u16], PLAIN).unwrap(), [400]);
    assert_eq!(run(&problem, Arg::Max, &[9i64], PLAIN).unwrap(), [1]);
    assert!(matches!(
        run(&problem, Max, &[9u8], PLAIN),
        Err(Error::Overflow { .. })
    ));
}

#[test]
fn one_result_that_does_not_fit_keeps_all_from_being_written() {
    // A matrix, large slices, and batches of small ones. Only the last bin overflows.
    for shape in [[1, 4, 1], [3, 4, 600], [20_000, 4, 2]] {
        let mut values = vec![2u8; shape.iter().product()];
        let last_bin = values.len() - 2 * shape[2];
        values[last_bin..].fill(255);
        let values = View::new(&values, &shape).unwrap();
        let problem = Problem::by_index(vector(&[0, 0, 1, 1]), 2, values).dim(1);
        let shape = problem.shape(Sum.into()).unwrap();
        let old = vec![9u8; shape.iter().product()];
        let (mut greatest, mut sums) = (old.clone(), old.clone());
        let outputs = &mut [
            (Max.into(), ViewMut::new(&mut greatest, &shape).unwrap()),
            (Sum.into(), ViewMut::new(&mut sums, &shape).unwrap()),
        ];
        let result = Scatter::new().run(&problem, outputs, &PLAIN);
        assert!(matches!(result, Err(Error::Overflow { .. })));
        assert!(greatest == old && sums == old);

        let old = vec![f16::from_f32(3.0); old.len()];
        let mut products = old.clone();
        let outputs = &mut [(Prod.into(), ViewMut::new(&mut products, &shape).unwrap())];
        let result = Scatter::new().run(&problem, outputs, &INCLUDE);
        assert!(matches!(result, Err(Error::Overflow { .. })) && products == old);
    }
}
