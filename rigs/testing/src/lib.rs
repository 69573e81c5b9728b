//! What the workspace's tests share: things that a machine may lack.
//!
//! A test that is nothing without one of them says so with [`test_with`].

pub mod barriers;
mod mutant;

use std::io::Write;
use std::path::PathBuf;
use std::{env, io, thread};

use omnatomic_launch::Device;

pub use mutant::spirv_mutant;
pub use omnatomic_testing_macro::test_with;

/// The first Vulkan device, or `None`, saying so, if there is none or its driver is known to be faulty.
///
/// # Panics
/// In place of `None`, if `OMNATOMIC_REQUIRE_VULKAN` is set, as it is in CI.
pub fn vulkan() -> Option<Device> {
    let reason = match Device::open("vulkan") {
        Ok(device) => match device.info().known_fault() {
            Some(fault) => fault.to_owned(),
            None => return Some(device),
        },
        Err(error) => error.to_string(),
    };
    assert!(
        env::var_os("OMNATOMIC_REQUIRE_VULKAN").is_none(),
        "{reason}"
    );
    let test = thread::current();
    let test = test.name().unwrap_or("a test");
    // Not `eprintln!`, which the harness hides when a test passes.
    let _ = writeln!(io::stderr(), "{test} runs without Vulkan: {reason}");
    None
}

/// The path that the installers put in this environment variable.
pub fn vulkan_tool(variable: &str) -> PathBuf {
    let missing = || panic!("{variable} is not set; the installers in tools/ print it");
    env::var_os(variable).map_or_else(missing, PathBuf::from)
}

/// A file of the public data sets. They are not part of the repository: `OMNATOMIC_DATA` names their folder.
pub fn data(name: &str) -> PathBuf {
    let folder = env::var_os("OMNATOMIC_DATA").expect("OMNATOMIC_DATA names the data sets");
    let path = PathBuf::from(folder).join(name);
    assert!(path.exists(), "{} is not there", path.display());
    path
}
