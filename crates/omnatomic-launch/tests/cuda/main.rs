//! The CUDA driver's calls, against a mock `libcuda`. A process loads one library for good, so each
//! case runs this program again. It shows that the calls are in order, not that a GPU agrees.

#![cfg(target_os = "linux")]

use omnatomic_kernels::scatter::{self, Clear, IMAGES};
use omnatomic_launch::{Device, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

fn build_mock(age: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libcuda-{age}"));
    std::fs::create_dir_all(&dir).unwrap();
    let status = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "--cfg", age, "-o"])
        .arg(dir.join("libcuda.so"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/mock.rs"))
        .status();
    assert!(status.unwrap().success());
    dir
}

fn session() -> Result<()> {
    let device = Device::open("cuda")?.with_timeout(Duration::from_millis(5));
    // SAFETY: the images are built from these kernels.
    let prepare = |entry| unsafe { device.kernel(IMAGES, entry) };
    prepare(scatter::add_f32())?;
    let (kernel, words) = (prepare(scatter::clear())?, device.upload(&[1_u32, 2, 3])?);
    // From another thread, which has no context of its own.
    let time = std::thread::scope(|scope| {
        // SAFETY: the kernel's own parameter type, and plain words.
        scope
            .spawn(|| unsafe {
                kernel.launch(
                    7,
                    &Clear {
                        words: 2,
                        even: 8,
                        odd: 9,
                    },
                    &[words.bind()],
                )
            })
            .join()
            .unwrap()
    })?;
    println!("{:?} in {time:?}", words.to_vec()?);
    Ok(())
}

#[test]
#[ignore = "the other tests run it, with the mock in place"]
fn child() {
    if std::env::var_os("MOCK_CUDA").is_some() {
        session().unwrap_or_else(|error| println!("{error:?}"));
    }
}

#[track_caller]
fn expect_with(library: &Path, settings: &str, lines: &[&str]) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "child", "--nocapture"])
        .env("LD_LIBRARY_PATH", library)
        .env("MOCK_CUDA", settings)
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && lines.iter().all(|line| text.contains(line)),
        "{output:?}"
    );
}

#[track_caller]
fn expect(settings: &str, lines: &[&str]) {
    static MOCK: LazyLock<PathBuf> = LazyLock::new(|| build_mock("current"));
    expect_with(&MOCK, settings, lines);
}

const CLEAN: &str = "released with 0 objects and 0 contexts left";

#[test]
fn a_launch_passes_its_arguments_is_timed_by_events_and_leaks_nothing() {
    expect(
        "12040,90,",
        &["launched 7 of 256", "[8, 9, 3] in 1.5ms", CLEAN],
    );
}

#[test]
fn the_image_suits_both_the_card_and_the_driver() {
    expect("12040,90,", &["loaded sm_90", "[8, 9, 3]"]);
    expect("13000,120,", &["loaded sm_90", "[8, 9, 3]"]);
    expect("11080,90,", &["loaded sm_70", "[8, 9, 3]"]);
    expect("11000,61,", &["loaded sm_60", "[8, 9, 3]"]);
    expect("12040,52,", &["cuda:0 lacks compute capability 6.0", CLEAN]);
}

#[test]
fn each_failure_of_the_driver_is_named() {
    expect(
        "12040,90,no-device",
        &["Unavailable", "CUDA_ERROR_NO_DEVICE"],
    );
    expect("12040,90,full", &["OutOfMemory", CLEAN]);
    expect(
        "12040,90,jit",
        &["CUDA_ERROR_INVALID_PTX", "bad line", CLEAN],
    );
    expect("12040,90,trap", &["CUDA_ERROR_LAUNCH_FAILED", CLEAN]);
    expect("12040,90,hang", &["TimedOut(5ms)"]);
}

#[test]
fn a_library_that_lacks_a_function_is_too_old_not_a_panic() {
    expect_with(
        &build_mock("old"),
        "10020,70,",
        &["the CUDA driver is too old"],
    );
}
