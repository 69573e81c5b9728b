//! The float functions keep their bounds, and slightly worse ones do not.

use omnatomic_check::{Report, Status, Suite};
use omnatomic_check_kernels::math::FUNCTIONS;
use omnatomic_launch::{Device, Image};
use omnatomic_ptx_interpreter::Interpreter;

use crate::{assert_caught, build, vulkan};

fn assert_all_pass(device: &Device) {
    let report = Suite::new(device).only("math").run();
    let passed =
        (report.checks.iter()).filter(|check| matches!(check.status, Status::Passed { .. }));
    assert_eq!(passed.count(), 2 * FUNCTIONS.len(), "{report}");
}

#[test]
fn the_cpu_keeps_the_bounds() {
    assert_all_pass(&Device::open("cpu").unwrap());
}

#[test]
fn the_worst_chip_that_ptx_allows_keeps_the_bounds() {
    assert_all_pass(&Interpreter::default().device());
}

#[omnatomic_testing::test_with(vulkan)]
fn vulkan_keeps_the_bounds() {
    assert_all_pass(&vulkan().unwrap());
}

#[test]
fn the_manual_has_the_table_that_the_suite_reads() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/math.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    assert!(manual.contains(include_str!("../../src/math/bounds.md")));
}

fn replace(subject: &str, right: &str, wrong: &str) -> Report {
    let mut mutant = build("math.sm_60");
    let Image::Ptx(text) = mutant.image else {
        unreachable!()
    };
    assert!(text.contains(right), "the image no longer has {right}");
    mutant.image = Image::Ptx(text.replace(right, wrong).leak());
    let device = Interpreter::default().device();
    let builds = [mutant];
    // SAFETY: the interpreter checks every access.
    let suite = unsafe { Suite::new(&device).with_builds(&builds) };
    suite.only(subject).run()
}

#[test]
fn a_constant_without_its_last_part_is_caught() {
    // What 1 / ln 2 has beyond an `f32`, and what π/2 has beyond two `f64`s.
    let report = replace("math f32", "0f32A57060", "0f00000001");
    assert_caught(&report, "exp", "ulps away");
    let report = replace("math f64", "0dB94C1CD129024E09", "0d8000000000000000");
    assert_caught(&report, "tan", "ulps away");
}

#[test]
fn a_wrong_special_value_is_caught() {
    let report = replace("math f32", "0f3EFFFFFF", "0f3F000000");
    assert_caught(&report, "round", "4.9999997e-1 gave");
    let report = replace("math f32", "cvt.rzi.f32.f32", "cvt.rmi.f32.f32");
    assert_caught(&report, "fract", " gave ");
}
