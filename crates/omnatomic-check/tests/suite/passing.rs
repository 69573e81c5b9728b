use omnatomic_check::{Report, Status, Suite};
use omnatomic_check_kernels::BUILDS;
use omnatomic_launch::{Device, Image, Target};
use omnatomic_ptx_interpreter::{Interpreter, Schedule};
use omnatomic_scatter_kernels as scatter;

use crate::vulkan;

/// The subjects with a check that neither passed nor failed.
fn not_passed(report: &Report, wanted: fn(&Status) -> bool) -> Vec<&str> {
    assert!(report.passed, "{report}");
    let mut subjects: Vec<&str> = report
        .checks
        .iter()
        .filter(|check| wanted(&check.status))
        .map(|check| &*check.subject)
        .collect();
    subjects.dedup();
    subjects
}

fn unsupported(status: &Status) -> bool {
    matches!(status, Status::Unsupported { .. })
}

#[test]
fn the_cpu_passes_with_no_exceptions() {
    let report = Suite::new(&Device::open("cpu").unwrap()).run();
    assert_eq!(not_passed(&report, unsupported), [""; 0]);
    assert_eq!(
        not_passed(&report, |status| matches!(
            status,
            Status::Passed {
                exceptions: 1..,
                ..
            }
        )),
        [""; 0]
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn vulkan_passes_all_that_it_has() {
    let device = vulkan().unwrap();
    let report = Suite::new(&device).run();
    assert!(report.passed, "{report}");
    for check in &report.checks {
        assert!(
            !matches!(&check.status, Status::Unsupported { reason } if reason.contains("not built")),
            "{check:?}"
        );
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn the_base_image_needs_no_optional_feature() {
    let device = vulkan().unwrap();
    let Target::SpirV { features } = device.info().target.clone() else {
        unreachable!()
    };
    let bare = features.into_iter().fold(device, Device::without_feature);
    assert_eq!(
        not_passed(&Suite::new(&bare).only("newtype").run(), unsupported),
        [""; 0]
    );
    let nothing = Suite::new(&bare).only("i64 shared").run();
    assert!(
        nothing
            .checks
            .iter()
            .all(|check| unsupported(&check.status))
    );
    assert!(!nothing.checks.is_empty() && !nothing.passed);
}

fn assert_all_pass(interpreter: Interpreter, but: &[&str]) {
    let report = Suite::new(&interpreter.device()).run();
    assert_eq!(
        not_passed(&report, |status| !matches!(status, Status::Passed { .. })),
        but
    );
}

#[test]
fn sm_60_passes_all_but_vector_adds_in_lock_step() {
    assert_all_pass(
        Interpreter {
            sm: 60,
            schedule: Schedule::LockStep,
            ..Interpreter::default()
        },
        &["scatter sum vector", "scatter mean vector"],
    );
}

#[test]
fn sm_90_passes_everything_with_independent_lanes() {
    assert_all_pass(Interpreter::default(), &[]);
}

/// A driver compiles whichever image suits its chip, so each target that ships must have been checked.
#[test]
fn each_ptx_target_of_scatter_has_a_conformance_build() {
    let target = |image| match image {
        Image::Ptx(text) => text.lines().find(|line| line.starts_with(".target")),
        _ => None,
    };
    let checked = Vec::from_iter(BUILDS.iter().filter_map(|build| target(build.image)));
    let shipped = Vec::from_iter(scatter::IMAGES.iter().filter_map(|&image| target(image)));
    assert!(
        !shipped.is_empty() && shipped.iter().all(|target| checked.contains(target)),
        "{shipped:?}"
    );
}
