//! The suite passes on every device that a test can have, and fails on broken kernels.

mod broken_ptx;
mod broken_scatter;
mod broken_spirv;
mod math;
mod passing;

use omnatomic_check::{Report, Status};
use omnatomic_check_kernels::{BUILDS, Build};
use omnatomic_testing::vulkan;

/// The one test of a row that the device could not finish.
const RUNS: &str = "the device runs it";

fn build(name: &str) -> Build {
    *BUILDS
        .iter()
        .find(|build| build.name == name)
        .expect("a build of that name")
}

/// The reason must be a wrong result of `test`, not a kernel that no longer loads.
#[track_caller]
fn assert_caught(report: &Report, test: &str, cause: &str) {
    let caught = report.failures().any(|check| {
        check.test == test
            && matches!(&check.status, Status::Failed { reason } if reason.contains(cause))
    });
    assert!(
        caught && !report.passed,
        "expected {test} to fail with {cause:?}:\n{report}"
    );
}
