//! What the program takes from scatter's tables of reductions and dtypes.

use super::{Files, devices};
use omnatomic_scatter::{Dtype, Operation};

/// Bin 0 has 2, NaN, 1. Bin 1 is empty. Bin 2 has 7, 4, 9, 5.
fn with_a_nan() -> Files {
    let files = Files::new();
    files.save("i", "<i4", &[2, 0, 2, 0, 2, 0, 2]);
    files.save("v", "<f4", &[7.0, 2.0, 4.0, f32::NAN, 9.0, 1.0, 5.0]);
    files
}

#[test]
fn positions_name_the_item_that_is_picked() {
    let files = with_a_nan();
    let expected = [
        ("argminimum", [3_i64, -1, 2]),
        ("argmaximum", [3, -1, 4]),
        ("argfirst", [1, -1, 0]),
        ("arglast", [5, -1, 6]),
    ];
    for device in devices() {
        for (reduce, positions) in expected {
            for plan in ["", "--plan"] {
                let flags = format!("--device {device} --reduce {reduce} {plan}");
                let result = ("'<i8' [3]".into(), positions.into());
                assert_eq!(files.result(&flags), result, "{flags}");
            }
        }
    }
    files.refuses("--reduce arglast --into v", "arglast gives positions");
}

#[test]
fn first_and_last_go_by_position() {
    let files = with_a_nan();
    files.save("old", "<f4", &[10.0_f32, 20.0, 30.0]);
    let expected = [
        ("first", [2.0_f32, 0.0, 7.0]),
        ("last --fill -1", [1.0, -1.0, 5.0]),
        ("last --plan", [1.0, 0.0, 5.0]),
        ("first --into old", [10.0, 20.0, 30.0]),
        ("first --into old --exclude-self", [2.0, 20.0, 7.0]),
        ("last --into old", [1.0, 20.0, 5.0]),
    ];
    for device in devices() {
        for (reduce, values) in expected {
            let flags = format!("--device {device} --reduce {reduce}");
            let result = ("'<f4' [3]".into(), values.into());
            assert_eq!(files.result(&flags), result, "{flags}");
        }
    }
}

#[test]
fn every_reduction_is_in_the_help_and_runs() {
    let files = with_a_nan();
    let help = files.command("scatter --help").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    for operation in Operation::ALL {
        let start = format!("- {operation}:");
        let line = help.lines().find(|line| line.trim().starts_with(&start));
        assert!(line.unwrap().ends_with(operation.summary()), "{help}");
        let (header, _) = files.result::<u8>(&format!("--reduce {operation}"));
        let descr = if operation.gives_values() {
            "'<f4'"
        } else {
            "'<i8'"
        };
        assert!(header.starts_with(descr), "{operation} gives {header}");
    }
}

#[test]
fn every_dtype_is_read_and_written_back() {
    let descrs = "|b1 |i1 <i2 <i4 <i8 |u1 <u2 <u4 <u8 <f2 <V2 <f4 <f8 <c8 <c16";
    assert_eq!(descrs.split(' ').count(), Dtype::ALL.len());
    let files = Files::new();
    files.save("i", "<i4", &[0, 0]);
    for descr in descrs.split(' ') {
        let size = descr[2..].parse().unwrap();
        let bytes = [vec![0_u8; size], vec![1; size]];
        files.save_with("v", descr, "False", "2,", &bytes.concat());
        let last = (format!("'{descr}' [1]"), bytes[1].clone());
        assert_eq!(files.result("--reduce last"), last);
    }
}
