//! `omnatomic histogram`. The expected tables are `numpy.histogramdd`'s.

use super::{Files, load};
use serde_json::{Value, json};

/// Five points, of which one has a NaN.
fn points() -> Files {
    let files = Files::new();
    let xy = [0.0f32, 5.0, 1.0, 5.0, 4.0, 9.0, 2.0, f32::NAN, 3.9, 7.0];
    files.save_with("xy", "<f4", "False", "5, 2", &xy);
    files.save("x", "<f4", &[0.0f32, 1.0, 4.0, 2.0, 3.9]);
    files.save("y", "<i2", &[5i16, 5, 9, -1, 7]);
    files.save("v", "<f8", &[1.0, 2.0, 4.0, 8.0, 16.0]);
    files.save("e", "<i8", &[5i64, 6, 8, 9]);
    files
}

#[track_caller]
fn table<T: bytemuck::Pod>(files: &Files, args: &str) -> (String, Vec<T>) {
    files.run(&format!("histogram --out o {args}"));
    load(&files.path("o"))
}

#[test]
fn each_way_to_give_axes() {
    let files = points();
    let expected = ("'<i8' [2, 3]".to_string(), vec![2i64, 0, 0, 0, 1, 1]);
    for args in [
        "--sample xy --bins 2,3 --range 0:4,5:9",
        "--sample xy --bins 2,e",
        "--sample x --sample y --bins 2 --bins 3 --range auto,5:9",
    ] {
        assert_eq!(table(&files, args), expected, "{args}");
    }
    assert_eq!(
        table::<i64>(&files, "--sample y --bins 2 --range -1:5").1,
        [1, 2]
    );
}

#[test]
fn weights_and_values() {
    let files = points();
    let of = |args: &str| table::<f64>(&files, &format!("--sample y --bins 5 {args}")).1;
    assert_eq!(of("--weights v --exact"), [8.0, 0.0, 0.0, 3.0, 20.0]);
    assert_eq!(of("--values v --weights v"), [64.0, 0.0, 0.0, 5.0, 272.0]);
    assert_eq!(
        of("--values v --reduce mean --fill -1"),
        [8.0, -1.0, -1.0, 1.5, 10.0]
    );
    let rows = table::<f32>(&files, "--sample x --bins 2 --values xy --reduce max");
    assert_eq!(rows, ("'<f4' [2, 2]".into(), vec![1.0, 5.0, 4.0, 9.0]));
}

#[test]
fn the_report_has_the_ranges_that_were_found() {
    let output = points().run("histogram --sample x --sample y --out o --json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ranges"], json!([[0.0, 4.0], [-1.0, 9.0]]));
    assert_eq!(
        (&report["bins"], &report["items"]),
        (&json!([10, 10]), &json!(5))
    );
}

#[test]
fn bad_input_loses_nothing() {
    let files = points();
    files.save_with("cube", "<f4", "False", "1, 1, 1", &[0.0f32]);
    files.save_with("number", "<f4", "False", "", &[3.0f32]);
    for (args, cause) in [
        ("--sample xy", "range must be given"),
        ("--sample xy --bins 2,2,2", "one for each of 2 axes"),
        ("--sample x --range 4:0", "below its start"),
        ("--sample x --range 0:inf", "finite"),
        ("--sample x --bins x", "must not decrease"),
        ("--sample x --bins number", "[]: expected one axis"),
        ("--sample x --sample e", "like the first axis"),
        ("--sample cube", "not [n] or [n, axes]"),
        ("--sample x --reduce mean", "no values"),
        ("--sample x --values e", "a row for each of 5"),
        ("--sample x --bins 2000000000", "--output-limit"),
        ("--sample o", "would be lost"),
        ("--sample x --bins o", "would be lost"),
        ("--sample x --weights o", "would be lost"),
    ] {
        files.fails(&format!("histogram --out o {args}"), cause);
    }
}
