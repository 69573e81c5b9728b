//! Bad input gives an error that names the cause, and writes nothing.

use crate::{Value, choices, vector};
use omnatomic_scatter::{
    Accumulator, Arg, Error, Index, Initial, Operation, Options, Plan, Problem, Reduction, Scatter,
    Strategy, View, ViewMut,
};

fn refused<I: Index>(good: I, bad: I, shown: &str) {
    for (items, position) in [(10, 9), (5000, 0), (5000, 4321)] {
        let mut index = vec![good; items];
        (index[position], index[items - 1]) = (bad, bad);
        for (strategy, (reduction, width, limit)) in choices().flat_map(|strategy| {
            let shapes = [
                (Reduction::Sum, 1, 1 << 20),
                (Reduction::Max, 5, 1 << 20),
                (Reduction::Mean, 1, 1024),
            ];
            shapes.map(|shape| (strategy, shape))
        }) {
            let options = Options::new()
                .width(width)
                .strategy(strategy)
                .scratch_limit(limit);
            let (values, mut padded) = (vec![1.0f32; items * width], vec![7.0; 102 * width]);
            let out = &mut padded[width..101 * width];
            let error = Scatter::new()
                .reduce(reduction, &index, &values, out, &options)
                .unwrap_err();
            let start = format!("index {shown} at position {position} ");
            assert!(
                error.to_string().starts_with(&start),
                "{error} with {options:?}"
            );
            assert!(padded.iter().all(|&x| x == 7.0), "{options:?}");
        }
    }
}

#[test]
fn the_first_bad_index_is_reported_with_its_position_and_value() {
    refused(5i32, 100, "100");
    refused(5i32, -1, "-1");
    refused(5i8, -128, "-128");
    refused(5i64, i64::MIN, "-9223372036854775808");
    // The low half of this one is a good index.
    refused(5u64, (1 << 32) + 5, "4294967301");
}

#[test]
fn with_no_bins_every_index_is_bad() {
    for strategy in choices() {
        let (mut scatter, options) = (Scatter::new(), Options::new().strategy(strategy));
        let result = scatter.reduce(Reduction::Mean, &[0], &[1.0f32], &mut [], &options);
        assert!(matches!(
            result,
            Err(Error::IndexOutOfRange {
                position: 0,
                value: 0,
                bins: 0,
                ..
            })
        ));
        scatter
            .reduce::<i32, f32>(Reduction::Mean, &[], &[], &mut [], &options)
            .unwrap();
    }
}

#[test]
fn bad_lengths_and_options_leave_the_output_untouched() {
    let (mut scatter, mut out, plain) = (Scatter::new(), [7.0f32; 3], Options::new());
    let mut error = |reduction, values: &[f32], options: Options| {
        let result = scatter.reduce(reduction, &[0, 0], values, &mut out, &options);
        assert_eq!(out, [7.0; 3]);
        result.unwrap_err()
    };
    assert!(matches!(
        error(Reduction::Sum, &[1.0], plain),
        Error::Shape {
            what: "the values",
            ..
        }
    ));
    assert!(matches!(
        error(Reduction::Sum, &[1.0; 4], plain.width(2)),
        Error::Shape {
            what: "the output",
            ..
        }
    ));
    assert!(matches!(
        error(Reduction::Sum, &[], plain.width(0)),
        Error::Shape {
            what: "the output",
            ..
        }
    ));
    assert!(matches!(
        error(Reduction::Max, &[1.0; 2], plain.exact(true)),
        Error::Unsupported(_)
    ));
    assert!(matches!(
        error(Reduction::Mean, &[1.0; 2], plain.scratch_limit(0)),
        Error::ScratchLimit { .. }
    ));
    let filled = scatter.fold(0, |a, b| a | b, &[0], &[1], &mut [0], &plain.fill(1));
    assert!(matches!(filled, Err(Error::Unsupported(_))));
    let include = plain.initial(Initial::Include);
    assert!(
        scatter
            .arg(Arg::Max, &[0], &[1.0f32], &mut [0], &include)
            .is_err()
    );
}

#[track_caller]
fn says<T: std::fmt::Debug>(result: Result<T, Error>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

#[test]
fn a_plan_names_the_position_and_value_that_it_refuses() {
    let mut index = vec![1i64; 200_000];
    (index[150_000], index[199_999]) = (1 << 32, -1);
    says(
        Plan::new(&index, 2),
        "index 4294967296 at position 150000 is out of range for 2 bins",
    );
    says(
        Plan::new(&[0, 2], 2),
        "index 2 at position 1 is out of range for 2 bins",
    );
    says(
        Plan::new(&[0i64, 2], 2),
        "index 2 at position 1 is out of range for 2 bins",
    );
    says(
        Plan::ignoring(&[-1, -2], 2, -1),
        "index -2 at position 1 is negative",
    );
    says(
        Plan::new(&[0], 1 << 31),
        "a plan holds at most 2147483647 bins, not 2147483648",
    );
    says(
        Plan::from_offsets(&[0], 1 << 31),
        "a plan holds at most 2147483647 items, not 2147483648",
    );
    says(
        Plan::from_offsets(&[0, 9], 5),
        "offset 9 at position 1 is past the end of 5 items",
    );
    says(
        Plan::from_offsets(&[0, 3, 2], 5),
        "offset 2 at position 2 is below the one before, 3",
    );
    says(
        Plan::from_offsets(&[-1, 3], 5),
        "offset -1 at position 0 is negative",
    );
    says(
        Plan::from_offsets::<i32>(&[], 5),
        "the shape of the offsets is [0]: expected one more than there are bins",
    );

    let plan = Plan::ignoring(&[1, -1, 0], 2, -1).unwrap();
    says(
        plan.with_sources(&[0, -1, 4], 4),
        "source 4 at position 2 is out of range for 4 rows",
    );
    says(
        plan.with_sources(&[0, 0], 4),
        "the shape of the sources is [2]: expected one for each of 3 items",
    );
    says(
        plan.with_weights(&[1.0; 4], 1),
        "the shape of the weights is [4]: expected 1 for each of 3 items",
    );
    says(
        plan.transposed(),
        "only a plan with sources has a transpose",
    );
}

#[test]
fn a_planned_run_that_fails_has_written_nothing() {
    let (index, values) = ([1, 0, 1], [1.0f32; 6]);
    let (index, values) = (vector(&index), View::new(&values, &[3, 2]).unwrap());
    let plan = Plan::new(&[1, 0, 1], 2).unwrap();
    let weighted = plan.with_weights(&[1.0f32; 3], 1).unwrap();
    let of_plan = |plan| Problem::by_plan(plan, values.clone());
    let refuses = |problem: Problem, operation: Operation, options: Options, message| {
        let mut out = [7.0f32; 4];
        let outputs = &mut [(operation, ViewMut::new(&mut out, &[2, 2]).unwrap())];
        says(Scatter::new().run(&problem, outputs, &options), message);
        assert_eq!(out, [7.0; 4]);
    };
    let (sum, fill) = (Reduction::Sum.into(), Options::new().fill(1));
    let by_index = |bins| Problem::by_index(index.clone(), bins, values.clone());
    refuses(
        Problem::by_index(vector(&[1, 0, 2]), 2, values.clone()),
        Reduction::Var.into(),
        fill,
        "index 2 at position 2 is out of range for 2 bins",
    );
    refuses(
        by_index(2).sources(vector(&[0, 3, 0])),
        sum,
        fill,
        "source 3 at position 1 is out of range for 3 rows",
    );
    refuses(
        by_index(2).sources(vector(&[0.0f32; 3])),
        sum,
        fill,
        "the dtype of the sources is f32: expected an integer type",
    );
    refuses(
        by_index(3),
        sum,
        fill,
        "the shape of the output is [2, 2]: expected [3, 2]",
    );
    refuses(
        by_index(2).dim(1),
        sum,
        fill,
        "the shape of the values is [3, 2]: expected a length of 3 along axis 1",
    );
    refuses(
        by_index(2).dim(2),
        sum,
        fill,
        "the shape of the values is [3, 2]: expected an axis 2",
    );
    refuses(
        of_plan(&plan),
        Arg::Max.into(),
        fill,
        "the dtype of the output is f32: expected i64",
    );
    refuses(
        of_plan(&plan).weights(vector(&[1.0f64; 3])),
        sum,
        fill,
        "the dtype of the weights is f64: expected f32, to match the values",
    );
    refuses(
        of_plan(&plan).weights(View::new(&[1.0f32; 9], &[3, 3]).unwrap()),
        sum,
        fill,
        "the shape of the weights is [3, 3]: expected heads that divide the 2 columns equally",
    );
    refuses(
        of_plan(&weighted).weights(vector(&[1.0f32; 3])),
        sum,
        fill,
        "the plan has weights of its own",
    );
    refuses(
        of_plan(&plan),
        sum,
        fill.ignore_index(1),
        "an index can be ignored only if there is one, and when its plan is made",
    );
    refuses(
        of_plan(&plan),
        sum,
        fill.initial(Initial::Include),
        "an empty bin cannot both hold a fill and keep its initial value",
    );
    says(
        plan.reduce(Reduction::Sum, &[1; 4], &mut [0; 2], &Options::new()),
        "the shape of the values is [4]: expected 3 rows of 1",
    );
    says(
        plan.reduce(Reduction::Var, &[1; 3], &mut [0; 2], &Options::new()),
        "the dtype of the values is i32: expected a real float type, for var",
    );
    says(
        plan.reduce(
            Reduction::Sum,
            &[1u8; 3],
            &mut [0; 2],
            &Options::new().fill(-1),
        ),
        "the dtype of the result is u8: expected one that holds the fill, -1",
    );
    says(
        plan.reduce(Reduction::Sum, &[true; 3], &mut [false; 2], &Options::new()),
        "a result does not fit bool: give a wider output",
    );
}

/// Each of these takes another way to the output: a plain loop, in place with a copy kept or the
/// index checked first, a partition, or tables in scratch.
#[test]
fn a_bad_index_changes_no_output_on_any_path() {
    fn untouched<T: Value + From<u8>>(reduction: Reduction, [items, bins, width]: [usize; 3]) {
        let mut index = Vec::from_iter((0..items).map(|item| item * 7919 % bins));
        index[items - 2] = bins;
        let values = vec![T::from(2); items * width];
        let old = Vec::from_iter((0..bins * width).map(|at| T::from(at as u8)));
        let plain = Options::new().width(width);
        let starts = [
            plain,
            plain.fill(3),
            plain.initial(Initial::Include),
            plain.initial(Initial::Exclude),
        ];
        for options in choices().flat_map(|strategy| starts.map(|start| start.strategy(strategy))) {
            let mut out = old.clone();
            let result = Scatter::new().reduce(reduction, &index, &values, &mut out, &options);
            assert!(matches!(result, Err(Error::IndexOutOfRange { .. })));
            assert!(out == old, "{reduction:?} with {options:?}");
        }
    }
    for shape in [[20, 10, 1], [5000, 3, 1], [3000, 4000, 1], [500, 100, 6]] {
        untouched::<f32>(Reduction::Sum, shape);
        untouched::<f64>(Reduction::Sum, shape);
        untouched::<i32>(Reduction::Sum, shape);
        untouched::<f64>(Reduction::Prod, shape);
        untouched::<u8>(Reduction::Max, shape);
    }

    let mut index = vec![1; 5000];
    index[4999] = 2;
    for strategy in choices() {
        let options = Options::new().strategy(strategy);
        let mut flags = [7u8; 2];
        let or = |a, b| a | b;
        let result = Scatter::new().fold(0, or, &index, &[8; 5000], &mut flags, &options);
        assert!(result.is_err() && flags == [7; 2]);

        let mut counts = [7i64; 2];
        let problem = Problem::by_index(vector(&index), 2, vector(&index));
        let outputs = &mut [(Operation::Count, ViewMut::new(&mut counts, &[2]).unwrap())];
        assert!(Scatter::new().run(&problem, outputs, &options).is_err());
        assert_eq!(counts, [7; 2]);
    }
}

#[test]
fn the_first_bad_index_is_found_when_threads_share_the_search() {
    let mut index = vec![0u8; 1 << 21];
    (index[600_000], index[2_000_000]) = (4, 5);
    says(
        crate::pool(4).install(|| Plan::ignoring(&index, 1, 9)),
        "index 4 at position 600000 is out of range for 1 bins",
    );
}

#[test]
fn arrays_and_types_of_no_size_give_results_or_errors() {
    let shape = [1 << 31, 5, 0];
    let values = View::new::<f32>(&[], &shape).unwrap();
    let sums =
        |problem: Problem| crate::run(&problem.dim(1), Reduction::Sum, &[9f32], Options::new());
    let index = [0, 1, 2, 1, 0];
    let by_row = || Problem::by_index(vector(&index), 3, values.clone());
    let by_element =
        |bins| Problem::by_index(View::new(&index, &[1, 5, 1]).unwrap(), bins, values.clone());
    let heads = View::new(&[1f32; 10], &[5, 2]).unwrap();
    for problem in [by_row(), by_row().weights(heads), by_element(3)] {
        assert_eq!(sums(problem).unwrap(), []);
    }
    says(
        sums(by_element(2)),
        "index 2 at position 2 is out of range for 2 bins",
    );

    let fold = |index: &[u8]| {
        let options = Options::new().strategy(Strategy::Private);
        Scatter::new().fold((), |(), ()| (), index, &[(); 2], &mut [(); 3], &options)
    };
    fold(&[0, 2]).unwrap();
    says(
        fold(&[0, 3]),
        "index 3 at position 1 is out of range for 3 bins",
    );
    let mut units = Accumulator::fold((), |(), ()| (), 3, &Options::new()).unwrap();
    units.for_each(0..3, |bin, sink| sink.add(bin, ())).unwrap();
    units.finish(&mut [(); 3]).unwrap();

    let no_heads = View::new::<f32>(&[], &[2, 0, 4]).unwrap();
    let mut products = ViewMut::new::<f32>(&mut [], &[2, 0]).unwrap();
    let plan = Plan::new(&[1, 0], 2).unwrap();
    plan.dot(&no_heads, &no_heads, &mut products).unwrap();
}
