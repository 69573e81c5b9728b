//! Bad input gives an error that names the cause, and writes nothing outside the output.

use crate::choices;
use omnatomic_scatter::{Arg, Error, Index, Initial, Options, Reduction, Scatter};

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
            assert!(
                padded[..width]
                    .iter()
                    .chain(&padded[101 * width..])
                    .all(|&x| x == 7.0)
            );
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
        Error::LengthMismatch { .. }
    ));
    assert!(matches!(
        error(Reduction::Sum, &[1.0; 4], plain.width(2)),
        Error::OutputLength { .. }
    ));
    assert!(matches!(
        error(Reduction::Sum, &[], plain.width(0)),
        Error::Unsupported(_)
    ));
    assert!(matches!(
        error(Reduction::Max, &[1.0; 2], plain.exact(true)),
        Error::Unsupported(_)
    ));
    assert!(matches!(
        error(Reduction::Mean, &[1.0; 2], plain.scratch_limit(0)),
        Error::ScratchLimit { .. }
    ));
    let include = plain.initial(Initial::Include);
    assert!(
        scatter
            .arg(Arg::Max, &[0], &[1.0f32], &mut [0], &include)
            .is_err()
    );
}
