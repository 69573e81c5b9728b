//! The suite on lavapipe in the guise of other cards: smaller ones, real ones and dying ones.

use omnatomic_check::{Check, Report, Status, Suite};
use omnatomic_launch::{Device, Error};
use omnatomic_testing::test_with;
use omnatomic_vulkan_proxy::{DISCRETE, LOST_AFTER, MOLTENVK};

use crate::process::Process;
use crate::validation::validated;

/// The test passed, or was left out for want of the feature that `lacks` names.
#[track_caller]
pub(crate) fn assert_status(report: &Report, subject: &str, test: &str, lacks: Option<&str>) {
    let check = report
        .checks
        .iter()
        .find(|check| check.subject == subject && check.test == test);
    let as_expected = match (check.map(|check| &check.status), lacks) {
        (Some(Status::Passed { .. }), None) => true,
        (Some(Status::Unsupported { reason }), Some(feature)) => reason.contains(feature),
        _ => false,
    };
    assert!(
        report.passed && as_expected,
        "{subject}, {test}: {check:?}\n{report}"
    );
}

#[test_with(vulkan_tools)]
fn buffer_atomics_are_checked_where_workgroup_memory_lacks_them() {
    validated(
        &["shaderSharedInt64Atomics", "shaderSharedFloat32AtomicAdd"],
        |device| {
            let report = Suite::new(&device).only("64").run();
            for subject in ["u64 global", "i64 global", "f64 global"] {
                assert_status(&report, subject, "add", None);
            }
            assert_status(&report, "ExactSum<f64>", "add, in any order", None);
            assert_status(
                &report,
                "u64 shared",
                "add",
                Some("shaderSharedInt64Atomics"),
            );

            let report = Suite::new(&device).only("scatter exact sum").run();
            assert_status(&report, "scatter exact sum atomics", "f64", None);
            assert_status(&report, "scatter exact sum tiles", "f64", Some("gave way"));
        },
    );
}

#[test_with(vulkan_tools)]
fn a_card_with_no_optional_feature_runs_all_of_32_bits() {
    let hidden = [
        "shaderInt8",
        "shaderInt16",
        "shaderInt64",
        "shaderFloat64",
        "shaderBufferInt64Atomics",
        "shaderSharedInt64Atomics",
        "shaderBufferFloat32AtomicAdd",
        "shaderSharedFloat32AtomicAdd",
    ];
    validated(&hidden, |device| {
        let report = Suite::new(&device).run();
        assert_status(&report, "AtomicSum<f32> global", "add", None);
        assert_status(&report, "i64 global", "add", Some("shaderInt64"));
        assert_status(&report, "scatter sum atomics", "f64", None);
        assert_status(&report, "scatter sum planned", "f64", Some("shaderFloat64"));
        for value in ["u8", "i32", "f16", "f32"] {
            assert_status(&report, "scatter mean tiles", value, None);
        }
    });
}

#[test_with(vulkan_tools)]
fn the_sizes_that_a_real_card_gets_pass_too() {
    let process = Process::on_lavapipe();
    let body = |device: Device| {
        assert!(!device.info().emulated);
        for rows in [
            "f32 global",
            "u32 aggregate",
            "ordering",
            "ExactSum",
            "scatter prod",
            "scatter mean",
            "scatter plan",
        ] {
            let report = Suite::new(&device).only(rows).run();
            assert!(report.passed, "{report}");
        }
    };
    process.with(DISCRETE, "1").run(body, |_| {});
}

#[test_with(vulkan_tools)]
fn moltenvk_is_refused_the_kernels_that_need_orderings_and_no_others() {
    let process = Process::on_lavapipe();
    let body = |device: Device| {
        for rows in ["Locked", "ordering global", "ordering shared", "waiting"] {
            let report = Suite::new(&device).only(rows).run();
            let is_refused = |check: &Check| matches!(&check.status, Status::Unsupported { reason } if reason.contains("MoltenVK"));
            assert!(
                !report.checks.is_empty() && report.checks.iter().all(is_refused),
                "{report}"
            );
        }
        let report = Suite::new(&device).only("u32 shared").run();
        assert_status(&report, "u32 shared", "add", None);
        // These kernels have barriers.
        let report = Suite::new(&device).only("scatter sum tiles").run();
        assert_status(&report, "scatter sum tiles", "f32", None);
    };
    process.with(MOLTENVK, "1").run(body, |_| {});
}

/// The other tests run this row with null descriptors.
#[test_with(vulkan_tools)]
fn an_empty_buffer_has_no_element_where_ranges_are_rounded_up() {
    validated(&["nullDescriptor"], |device| {
        let report = Suite::new(&device).only("buffers").run();
        let has_passed = |check: &Check| matches!(check.status, Status::Passed { .. });
        assert!(
            report.passed && report.checks.iter().any(has_passed),
            "{report}"
        );
    });
}

fn assert_one_failure(rows: &str, waits: &str) {
    let process = Process::on_lavapipe();
    let body = |device: Device| {
        let report = Suite::new(&device).only(rows).run();
        let (last, earlier) = report.checks.split_last().unwrap();
        assert!(
            !earlier.is_empty() && report.failures().count() == 1,
            "{report}"
        );
        assert!(
            matches!(&last.status, Status::Failed { reason } if reason.contains("DEVICE_LOST")),
            "{report}"
        );
        assert_eq!(device.zeroed::<u32>(1).unwrap_err(), Error::Lost);
    };
    process.with(LOST_AFTER, waits).run(body, |_| {});
}

#[test_with(vulkan_tools)]
fn a_device_lost_in_a_kernel_row_is_one_failure() {
    assert_one_failure("32", "200");
}

#[test_with(vulkan_tools)]
fn a_device_lost_in_a_scatter_row_is_one_failure() {
    assert_one_failure("scatter", "200");
}
