//! The conformance suite through wgpu, and what a build for it refuses.

use omnatomic_build::wgpu::{adapt, adapt_values};
use omnatomic_check::{Check, Status, Suite};
use omnatomic_wgpu_rig::open;

#[test]
fn cells_and_float_functions_keep_their_values() {
    let device = open(|module| adapt_values(module).unwrap());
    // Those rows test the launcher's own ways with buffers.
    let report = Suite::new(&device).skip("scatter").skip("buffers").run();
    assert!(report.passed, "{report}");
    for subject in [
        "i32 shared",
        "u64 global",
        "f64 global",
        "AtomicSum<f32> global",
        "AtomicSum<[f32; 3]> aggregate",
        "i64 aggregate",
        "ExactSum<f32>",
        "subgroup",
        "math f32",
        "math f64",
    ] {
        let has_passed =
            |it: &Check| it.subject == subject && matches!(it.status, Status::Passed { .. });
        assert!(report.checks.iter().any(has_passed), "{subject}:\n{report}");
    }
}

/// The control.
#[test]
fn a_module_for_vulkan_does_not_pass() {
    let device = open(<[u8]>::to_vec);
    for subject in ["u32 global", "i64 aggregate", "math f32"] {
        let report = Suite::new(&device).only(subject).run();
        assert!(report.to_string().contains("naga rejects"), "{report}");
    }
}

#[test]
fn a_refusal_names_the_kernel_and_the_cause() {
    let build = |name| {
        let images = "../../crates/omnatomic-check/kernels/images";
        let module = std::fs::read(format!("{images}/conformance.{name}.spv")).unwrap();
        adapt(&module).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(build("math"), Ok(()));
    for (image, refusal) in [
        ("base", "locked_i32_global` acquires"),
        ("base", "waits` acquires"),
        ("float_add_shared", "` has an `AtomicSum` of floats in"),
    ] {
        let error = build(image).unwrap_err();
        assert!(error.contains(refusal), "{error}");
    }
}
