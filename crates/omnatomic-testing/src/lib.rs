//! What the workspace's tests share: things that a machine may lack.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, io, thread};

use omnatomic_launch::Device;

/// The first Vulkan device, or `None`, saying so, if there is none or its driver is known to be faulty.
///
/// # Panics
/// In place of `None`, if `OMNATOMIC_REQUIRE_VULKAN` is set, as it is in CI.
pub fn vulkan() -> Option<Device> {
    let device = Device::open("vulkan")
        .inspect_err(|error| skip_vulkan(error))
        .ok()?;
    let fault = device
        .info()
        .known_fault()
        .inspect(|fault| skip_vulkan(fault));
    fault.is_none().then_some(device)
}

/// The path that the installers put in this environment variable, or `None` as for [`vulkan`].
pub fn vulkan_tool(variable: &str) -> Option<PathBuf> {
    let path = env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        skip_vulkan(format_args!(
            "{variable} is not set; the installers in tools/ print it"
        ));
    }
    path
}

fn skip_vulkan(reason: impl Display) {
    assert!(
        env::var_os("OMNATOMIC_REQUIRE_VULKAN").is_none(),
        "{reason}"
    );
    skip(reason);
}

/// A file of the public data sets, or `None`, saying so. They are not part of the repository:
/// `OMNATOMIC_DATA` names their folder, which is otherwise `../shared/data`.
pub fn data(name: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let path = env::var_os("OMNATOMIC_DATA")
        .map_or_else(beside, PathBuf::from)
        .join(name);
    if !path.exists() {
        skip(format_args!("{name} is not there"));
        return None;
    }
    Some(path)
}

/// Not `eprintln!`, which the harness hides when a test passes.
fn skip(reason: impl Display) {
    let test = thread::current();
    let _ = writeln!(
        io::stderr(),
        "skipped {}: {reason}",
        test.name().unwrap_or("a test")
    );
}
