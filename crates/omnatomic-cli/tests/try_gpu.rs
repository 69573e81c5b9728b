//! Rehearses `tools/try-gpu` on the stand-in driver and a Vulkan device. `.ci/run second_opinions`
//! installs what this needs, and names the two Pythons.

#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The real one cannot attach to the stand-in. This runs the program, and then reports as told.
const SANITIZER: &str = r#"#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift 2; done
[ -z "$FINDINGS" ] || { echo "========= ERROR SUMMARY: $FINDINGS"; exit 9; }
"$@" && echo "========= ERROR SUMMARY: 0 errors"
"#;

struct Rehearsal {
    command: Command,
    folder: tempfile::TempDir,
}

impl Rehearsal {
    fn new(arguments: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sanitizer = folder.path().join("compute-sanitizer");
        fs::write(&sanitizer, SANITIZER).unwrap();
        fs::set_permissions(sanitizer, fs::Permissions::from_mode(0o755)).unwrap();
        let path = env::var("PATH").unwrap();
        // A Python with no PyTorch.
        let mut command = Command::new(variable("PYTHON_LINT").join("python"));
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/try-gpu"))
            .args(["--small", "--program", env!("CARGO_BIN_EXE_omnatomic")])
            .args(arguments.split_whitespace())
            .current_dir(&folder)
            .env("PATH", format!("{}:{path}", folder.path().display()))
            .env("LD_LIBRARY_PATH", omnatomic_stand_in::folder());
        Self { command, folder }
    }

    /// Runs it, and returns the summary, which must hold each of `expected`.
    #[track_caller]
    fn expect(&mut self, status: i32, expected: &[&str]) -> String {
        let output = self.command.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let files = printed.lines().map(|name| self.folder.path().join(name));
        let [summary, archive] = &files.collect::<Vec<_>>()[..] else {
            panic!("{output:?}");
        };
        let summary = fs::read_to_string(summary).unwrap();
        assert_eq!(output.status.code(), Some(status), "{summary}");
        for text in expected {
            assert!(summary.contains(text), "no {text:?} in\n{summary}");
        }
        assert_eq!(unpacked(archive, "*/summary.md"), summary);
        assert!(unpacked(archive, "*-devices.out").starts_with("cpu"));
        summary
    }
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).expect(name).into()
}

fn unpacked(archive: &Path, pattern: &str) -> String {
    let mut tar = Command::new("tar");
    tar.arg("-xOzf").arg(archive).args(["--wildcards", pattern]);
    String::from_utf8(tar.output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs nvcc, PyTorch and Vulkan"]
fn every_section_has_its_figures() {
    let mut rehearsal = Rehearsal::new("--device cuda --device vulkan --torch-device cpu");
    let command = &mut rehearsal.command;
    command.arg("--python").arg(variable("PYTHON_PEERS"));
    // A driver that is older than nvcc.
    command.env("STAND_IN_CUDA", "12040");
    let summary = rehearsal.expect(
        0,
        &[
            "Nothing failed, but not everything was tried",
            "| check on vulkan:0, scatter | passed |",
            "| hist256 | 1,000 | 256 | 1 | atomics |",
            "| width | atomics | subgroup | tiles | vector | auto | auto chose |",
            "| mpm on cuda:0, float at 8 | passed |",
            "Two runs with exact sums gave the same bits.",
            "relabelled as 8.4",
            "- the package's tests on cuda:0: this Python does not have omnatomic",
            "| racecheck | strategies | passed | 0 errors |",
        ],
    );
    assert_eq!(summary.matches("| geometric mean of 2 |").count(), 3);
    assert_eq!(summary.matches("| geometric mean of 6 |").count(), 2);
    for entry in omnatomic_bench_kernels::ENTRIES {
        let start = format!("| {} | 1,048,576 |", entry.name);
        let row = summary.lines().find(|line| line.starts_with(&start));
        let has_a_peer = row.is_some_and(|row| !row.contains("| - | - |"));
        assert!(has_a_peer, "{} in\n{summary}", entry.name);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_program_alone_is_enough() {
    let mut rehearsal = Rehearsal::new("--only scatter pytorch sanitizer");
    rehearsal.command.env("PATH", "").env("CUDA_HOME", "none");
    let expected = [
        "## Scatter workloads: cuda:0",
        "- pytorch on cuda:0: this Python does not have torch",
        "- sanitizer on cuda:0: compute-sanitizer is not installed",
    ];
    rehearsal.expect(0, &expected);
}

#[test]
#[ignore = "needs Python"]
fn wrong_results_and_the_sanitizers_findings_are_problems() {
    let mut rehearsal = Rehearsal::new("--device cuda --only check sweep sanitizer");
    let command = &mut rehearsal.command;
    command.env("STAND_IN_MISCOMPILE", ".add.=.max.");
    command.env("FINDINGS", "3 errors");
    let expected = [
        "- check on cuda:0, atomics failed",
        "| failed | i32 shared |",
        "- sweep on cuda:0, every axis failed",
        "CUDA_ERROR_INVALID_PTX",
        "| memcheck | atomics | failed with status 9 | 3 errors |",
    ];
    rehearsal.expect(1, &expected);
}

#[test]
#[ignore = "needs Python and the simulation"]
fn a_simulation_that_goes_wrong_is_a_problem() {
    let mut rehearsal = Rehearsal::new("--device cuda --only mpm");
    // No particle joins a list.
    rehearsal.command.env("STAND_IN_MISCOMPILE", ".exch.=.or.");
    rehearsal.expect(1, &["- mpm on cuda:0, float sums, differs from the CPU"]);
}

#[test]
#[ignore = "needs Python and Vulkan"]
fn a_step_that_hangs_does_not_lose_the_rest() {
    let mut rehearsal = Rehearsal::new("--device cuda --device vulkan --only check --minutes 0.6");
    rehearsal.command.env("STAND_IN_STEPS", "1");
    let expected = [
        "- check on cuda:0, atomics timed out",
        "| check on vulkan:0, atomics | passed |",
    ];
    rehearsal.expect(1, &expected);
}

#[test]
#[ignore = "needs Python"]
fn no_gpu_is_a_problem_that_says_why() {
    let mut rehearsal = Rehearsal::new("--device cuda");
    rehearsal.command.env("STAND_IN_DEVICES", "0");
    rehearsal.expect(1, &["no GPU named cuda:0", "CUDA_ERROR_NO_DEVICE"]);
}
