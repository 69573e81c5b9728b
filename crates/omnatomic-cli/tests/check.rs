//! `omnatomic check`, as a user runs it.

use std::process::{Command, Output};

fn check(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_omnatomic"));
    command.arg("check").args(arguments).output().unwrap()
}

#[test]
fn json_has_a_status_for_each_operation() {
    let output = check(&["--device", "cpu", "--only", "newtype", "--json"]);
    assert!(output.status.success());
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["device"], "cpu");
    assert_eq!(report["passed"], true);
    let first = &report["checks"][0];
    assert_eq!(
        [&first["subject"], &first["test"], &first["status"]],
        ["newtype global", "load", "passed"]
    );
    assert!(first["results"].as_u64().unwrap() > 0);
}

#[test]
fn a_run_that_would_check_nothing_is_an_error() {
    for (arguments, cause) in [
        (["--device", "cpu", "--only", "u128"], "\"u128\""),
        (["--device", "cpu", "--skip", ""], "no row is left"),
        (["--device", "tpu", "--only", "u32"], "unknown device"),
    ] {
        let output = check(&arguments);
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause));
    }
}
