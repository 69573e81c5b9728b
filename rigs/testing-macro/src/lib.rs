//! The attribute `test_with` of `omnatomic-testing`.

use proc_macro::TokenStream;
use std::path::Path;

/// In place of `#[test]`, for a test that can do nothing without something that a machine may lack.
/// There it shows as ignored, where an early return would show as passed.
///
/// | It needs | It runs if |
/// |---|---|
/// | `data` | `OMNATOMIC_DATA` names the folder of the public data sets |
/// | `vulkan` | `VK_DRIVER_FILES` names a driver, or `OMNATOMIC_REQUIRE_VULKAN` is set |
/// | `vulkan_tools` | both installers' variables are set, or `OMNATOMIC_REQUIRE_VULKAN` is |
///
/// The harness cannot skip at run time, so this is decided as the test is compiled. Cargo compiles it
/// again when one of the variables changes.
#[proc_macro_attribute]
pub fn test_with(need: TokenStream, test: TokenStream) -> TokenStream {
    let required = option_env!("OMNATOMIC_REQUIRE_VULKAN").is_some();
    let has_driver = option_env!("VK_DRIVER_FILES").is_some_and(|file| Path::new(file).exists());
    let (is_met, reason) = match need.to_string().as_str() {
        "data" => (
            option_env!("OMNATOMIC_DATA").is_some(),
            "needs the data sets: set OMNATOMIC_DATA",
        ),
        "vulkan" => (
            required || has_driver,
            "needs Vulkan: set OMNATOMIC_REQUIRE_VULKAN",
        ),
        "vulkan_tools" => (
            required || (has_driver && option_env!("VULKAN_LAYERS").is_some()),
            "needs tools/install-gpu-tools and tools/install-test-tools",
        ),
        other => panic!("a test needs `data`, `vulkan` or `vulkan_tools`, not `{other}`"),
    };
    let attributes = match is_met {
        true => "#[test]".to_owned(),
        false => format!("#[test] #[ignore = {reason:?}]"),
    };
    let attributes: TokenStream = attributes.parse().expect("they are valid Rust");
    attributes.into_iter().chain(test).collect()
}
