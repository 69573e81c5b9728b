//! Khronos's validation layers, with synchronisation validation, over the whole suite.

use omnatomic_check::Suite;
use omnatomic_launch::Device;
use omnatomic_scatter_kernels::{IMAGES, clear};
use omnatomic_testing::{test_with, vulkan_tool};
use omnatomic_vulkan_proxy::HIDE;

use crate::process::Process;

/// The layers announce this, so their absence cannot pass for their silence.
const ENABLED: &str = "ENABLE_SYNCHRONIZATION_VALIDATION";

fn under_layers(hidden: &[&str]) -> Process {
    let layers = vulkan_tool("VULKAN_LAYERS");
    Process::on_lavapipe()
        .with(HIDE, hidden.join(","))
        .with(
            "VK_LAYER_PATH",
            layers.join("share/vulkan/explicit_layer.d"),
        )
        .with("LD_LIBRARY_PATH", layers.join("lib"))
        .with("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .with("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true")
        .with("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "error,warn,info")
        // `ash` looks up one instance function among the device's, and never calls it.
        .with(
            "VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER",
            "WARNING-vkGetDeviceProcAddr-device",
        )
}

fn complaints(printed: &str) -> Vec<&str> {
    assert!(printed.contains(ENABLED), "{printed}");
    let complains =
        |line: &&str| line.contains("Validation Error") || line.contains("Validation Warning");
    printed.lines().filter(complains).collect()
}

/// Runs `body` on a device that lacks the `hidden` features, and requires the layers' silence.
pub(crate) fn validated(hidden: &[&str], body: impl FnOnce(Device)) {
    let process = under_layers(hidden);
    process.run(body, |printed| {
        assert!(complaints(printed).is_empty(), "{printed}")
    });
}

#[test_with(vulkan_tools)]
fn the_layers_have_no_complaint_about_the_suite() {
    validated(&[], |device| {
        let report = Suite::new(&device).run();
        assert!(report.passed, "{report}");
    });
}

#[test_with(vulkan_tools)]
fn the_layers_catch_a_layout_too_small_for_its_kernel() {
    let process = under_layers(&[]);
    let body = |device: Device| {
        let mut entry = clear();
        entry.params_bytes = 4;
        // SAFETY: lavapipe ignores the size of the parameters, and the kernel is never launched.
        let _ = unsafe { device.kernel(IMAGES, entry) };
    };
    process.run(body, |printed| {
        let about_the_layout =
            |line: &&str| line.contains("VUID-VkComputePipelineCreateInfo-layout");
        assert!(
            complaints(printed).iter().any(about_the_layout),
            "{printed}"
        );
    });
}
