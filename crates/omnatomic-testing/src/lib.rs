//! What the workspace's tests share: things that a machine may lack.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, io, thread};

use omnatomic_launch::Device;

/// The first Vulkan device, or `None`, saying so.
///
/// # Panics
/// If there is none and `OMNATOMIC_REQUIRE_VULKAN` is set, as it is in CI.
pub fn vulkan() -> Option<Device> {
    let required = env::var_os("OMNATOMIC_REQUIRE_VULKAN").is_some();
    let missing = |error: &omnatomic_launch::Error| {
        assert!(!required, "{error}");
        skip(error);
    };
    Device::open("vulkan").inspect_err(missing).ok()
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
