//! The test's side. A test links its own copy of this crate, so it reaches the copy that the launcher
//! loaded as any other caller does: by symbol.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use libloading::Library;

use crate::{Counts, MISUSE};

/// Set in the child process of [`test()`].
const CHILD: &str = "STAND_IN_CHILD";

/// A folder that holds this library as `libcuda.so.1`, for the `LD_LIBRARY_PATH` of a test's child.
///
/// # Panics
/// Outside a test that cargo built with this crate as a dependency.
pub fn folder() -> PathBuf {
    folder_with("stand-in", "libcuda.so.1")
}

/// As [`folder`], with this library as `libamdhip64.so`.
pub fn hip_folder() -> PathBuf {
    folder_with("stand-in-hip", "libamdhip64.so")
}

fn folder_with(folder: &str, name: &str) -> PathBuf {
    let test = env::current_exe().expect("the test has a path");
    let library = test.with_file_name("libomnatomic_stand_in.so");
    assert!(library.exists(), "{} was not built", library.display());
    // Not beside the test: cargo puts that folder on every test's library path.
    let folder = test.with_file_name(folder);
    fs::create_dir_all(&folder).expect("the build folder is writable");
    let link = folder.join(name);
    // Another test may have made the link already.
    let made = std::os::unix::fs::symlink("../libomnatomic_stand_in.so", &link);
    assert!(link.exists(), "{made:?}");
    folder
}

/// Runs `body` with the stand-in as its driver, and with these [settings](crate). A process loads one
/// driver for good, so the calling test runs again in a child: make this call its only statement.
///
/// # Panics
/// If `body` does, or if the driver reports a misuse or a leak.
pub fn test(settings: &[(&str, &str)], body: impl FnOnce()) {
    test_with_libraries(&folder(), settings, body);
}

/// As [`test()`], with the stand-in as the HIP runtime.
pub fn test_hip(settings: &[(&str, &str)], body: impl FnOnce()) {
    test_with_libraries(&hip_folder(), settings, body);
}

/// As [`test()`], with the driver that is in `folder`.
pub fn test_with_libraries(folder: &Path, settings: &[(&str, &str)], body: impl FnOnce()) {
    if env::var_os(CHILD).is_some() {
        return body();
    }
    let output = Command::new(env::current_exe().expect("the test has a path"))
        .args(["--include-ignored", "--nocapture", "--exact"])
        .arg(
            thread::current()
                .name()
                .expect("a test's thread has its name"),
        )
        .env("LD_LIBRARY_PATH", folder)
        .env(CHILD, "1")
        .envs(settings.iter().copied())
        .output()
        .expect("the test can run again");
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text);
    let passed = output.status.success() && text.contains(" 1 passed");
    assert!(passed && !text.contains(MISUSE), "{text}");
}

/// What `work` asks of the driver, inside a [`test()`]. Calls do not nest.
pub fn count<R>(work: impl FnOnce() -> R) -> (R, Counts) {
    // SAFETY: that is its type.
    let take = unsafe { symbol::<extern "C" fn() -> Counts>("stand_in_take_counts") };
    take();
    (work(), take())
}

/// # Safety
/// `F` is the function's type.
pub(crate) unsafe fn symbol<F: Copy>(name: &str) -> F {
    static LOADED: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: it is this crate, which has no constructors.
        unsafe { Library::new(folder().join("libcuda.so.1")) }.expect("the stand-in loads")
    });
    // SAFETY: the caller's promise.
    *unsafe { LOADED.get(name.as_bytes()) }.expect("the stand-in exports it")
}
