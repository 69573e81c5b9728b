//! The program with `--device hip`, on the stand-in runtime. `cargo xtask execute` installs the code
//! objects, and runs the tests that need them.

#![cfg(target_os = "linux")]

use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const PROGRAM: &str = env!("CARGO_BIN_EXE_omnatomic");
/// Waves of 64, and of 32.
const DEVICES: [&str; 2] = ["hip:0", "hip:1"];

fn with_two_cards(program: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .args(arguments.split_whitespace())
        .env("LD_LIBRARY_PATH", omnatomic_stand_in::hip_folder())
        .env("STAND_IN_GFX", "gfx942,gfx1100");
    command
}

fn program(arguments: &str) -> Command {
    with_two_cards(PROGRAM, arguments)
}

/// All that a command prints. The runtime must have no complaint.
#[track_caller]
fn run(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let is_clean = output.status.code() == Some(status) && !text.contains("stand-in:");
    assert!(is_clean, "{command:?}: {text}");
    text
}

fn report(command: &mut Command, status: i32) -> Value {
    let text = run(command.arg("--json"), status);
    serde_json::from_str(text.lines().next().unwrap()).unwrap()
}

#[test]
fn missing_or_foreign_kernels_are_refused_with_the_command_that_builds_them() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("gfx1100.elf"), "omnatomic_kernels_0_0_0").unwrap();
    let reasons = [
        "the kernels for gfx942 are not at",
        "was not built from this version's kernels: run `cargo xtask hip gfx1100`",
    ];
    for (device, why) in DEVICES.into_iter().zip(reasons) {
        for (arguments, status) in [
            ("devices".into(), 0),
            (format!("check --device {device} --only ordering"), 1),
            (format!("bench --device {device} --only cells"), 1),
            (
                format!("bench --device {device} --workload hot --items 9"),
                1,
            ),
        ] {
            let mut command = program(&arguments);
            let text = run(command.env("OMNATOMIC_HIP_KERNELS", folder.path()), status);
            assert!(text.contains(why), "{arguments}: {text}");
        }
    }
}

/// The wave emulator's own tests run every row. These run some at a card's sizes.
#[test]
#[ignore = "needs the code objects"]
fn rows_of_each_kind_pass_in_both_sizes_of_wave() {
    for device in DEVICES {
        for rows in [
            "f32 generic",
            "u32 aggregate",
            "ordering",
            "scatter max tiles",
        ] {
            let mut command = program(&format!("check --device {device} --only"));
            let report = report(command.arg(rows), 0);
            for check in report["checks"].as_array().unwrap() {
                let is_exact = check["exceptions"].as_u64().unwrap_or(0) == 0;
                assert!(check["status"] == "passed" && is_exact, "{device}: {check}");
            }
        }
    }
}

#[test]
#[ignore = "needs the code objects"]
fn check_fails_on_a_runtime_that_miscompiles() {
    let mut command = program("check --device hip --only");
    command.env("STAND_IN_MISCOMPILE", "atomicrmw max=atomicrmw umax");
    let report = report(command.arg("i32 shared"), 1);
    let failed = |check: &Value| check["test"] == "max" && check["status"] == "failed";
    assert!(report["checks"].as_array().unwrap().iter().any(failed));
}

#[test]
#[ignore = "needs the code objects"]
fn scatter_gives_the_cpus_bits() {
    let folder = tempfile::tempdir().unwrap();
    let run_there = |arguments: &str| run(program(arguments).current_dir(&folder), 0);
    run_there("bench --workload hist256 --items 5000 --repeat 1 --no-cpu-peers --save .");
    for flags in ["--exact", "--reduce max", "--exact --strategy subgroup"] {
        let scatter = |device: &str, flags: &str| {
            let files = "--index hist256.index.npy --values hist256.values.npy --out out.npy";
            run_there(&format!("scatter {files} --device {device} {flags}"));
            fs::read(folder.path().join("out.npy")).unwrap()
        };
        let expected = scatter("cpu", flags.split("--strategy").next().unwrap());
        for device in DEVICES {
            assert!(scatter(device, flags) == expected, "{flags} on {device}");
        }
    }
}

#[test]
#[ignore = "needs the code objects"]
fn try_gpu_chooses_the_first_card_or_says_how_to_build_its_kernels() {
    let folder = tempfile::tempdir().unwrap();
    let try_gpu = || {
        let python = Path::new(&env::var_os("PYTHON_LINT").unwrap()).join("python");
        let mut command = with_two_cards(python, "");
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/try-gpu"))
            .args([
                "--small",
                "--program",
                PROGRAM,
                "--only",
                "check",
                "scatter",
                "cells",
            ])
            .current_dir(&folder);
        command
    };
    let text = run(&mut try_gpu(), 0);
    let summary = fs::read_to_string(folder.path().join(text.lines().next().unwrap())).unwrap();
    for line in [
        "| check on hip:0, scatter | passed |",
        "| hist256 | 1,000 | 256 | 1 |",
        "| f32_add_aggregated |",
    ] {
        assert!(summary.contains(line), "no {line:?} in\n{summary}");
    }
    let text = run(try_gpu().env("OMNATOMIC_HIP_KERNELS", folder.path()), 1);
    assert!(text.contains("cargo xtask hip gfx942"), "{text}");
}
