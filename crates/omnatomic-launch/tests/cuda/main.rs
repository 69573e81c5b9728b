//! The CUDA launcher, on the stand-in driver. A process loads one library for good, so each case
//! runs this program again.

#![cfg(target_os = "linux")]

mod deferred;
mod safe;

use omnatomic_launch::{Device, Result};
use omnatomic_scatter_kernels::{self as scatter, Clear, IMAGES};
use omnatomic_stand_in::{Lender, MISUSE};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

fn session() -> Result<()> {
    let device = Device::open("cuda")?.with_timeout(Duration::from_millis(500));
    // SAFETY: the images are built from these kernels.
    let prepare = |entry| unsafe { device.kernel(IMAGES, entry) };
    // Only the image for sm_90 has this one.
    drop(prepare(scatter::add_f32_vectors()));
    let kernel = prepare(scatter::clear())?;
    let words = device.upload(&[1_u32, 2, 3])?;
    let params = Clear {
        words: 2,
        leading: 0,
        even: 8,
        odd: 9,
    };
    // SAFETY: the kernel's own parameter type, and plain words.
    let launch = || unsafe { kernel.launch(7, &params, &[words.bind()]) };
    // From another thread, which has no context of its own.
    let time = std::thread::scope(|scope| scope.spawn(launch).join().unwrap())?;
    println!("{:?}, timed: {}", words.to_vec()?, time > Duration::ZERO);
    if env::var_os("LEAK").is_some() {
        // A buffer keeps its device open, so the leak is made behind the launcher's back.
        // SAFETY: it is the stand-in, these are the function's types, and the pointer is to a local.
        unsafe {
            let _lender = Lender::start();
            let driver = libloading::Library::new("libcuda.so.1").unwrap();
            let alloc =
                driver.get::<unsafe extern "C" fn(*mut u64, usize) -> u32>(b"cuMemAlloc_v2");
            alloc.unwrap()(&mut 0, 4);
        }
    }
    Ok(())
}

#[test]
#[ignore = "the other tests run it, with the stand-in in place"]
fn child() {
    if env::var_os("STAND_IN_TRACE").is_some() {
        session().unwrap_or_else(|error| println!("{error:?}"));
    }
}

/// All that the session and the driver print.
fn run(library: &Path, settings: &[(&str, &str)]) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "child", "--nocapture"])
        .env("LD_LIBRARY_PATH", library)
        .env("STAND_IN_TRACE", "1")
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[track_caller]
fn expect(settings: &[(&str, &str)], lines: &[&str]) {
    let text = run(&omnatomic_stand_in::folder(), settings);
    let has_all = lines.iter().all(|line| text.contains(line));
    assert!(has_all && !text.contains(MISUSE), "{text}");
}

const RELEASED: &str = "released the context";

#[test]
fn a_launch_passes_its_arguments_is_timed_by_events_and_leaks_nothing() {
    let launched = "launched clear, 7 of 256";
    expect(&[], &[launched, "[8, 9, 3], timed: true", RELEASED]);
}

#[test]
fn a_leak_would_be_noticed() {
    let text = run(&omnatomic_stand_in::folder(), &[("LEAK", "1")]);
    let complaint = format!("{MISUSE}: 1 objects and 0 pushes");
    assert!(text.contains(&complaint), "{text}");
}

#[test]
fn the_image_suits_both_the_card_and_the_driver() {
    for (cuda, sm, lines) in [
        ("12040", "90", ["loaded sm_90", "[8, 9, 3]"]),
        ("13000", "120", ["loaded sm_90", "[8, 9, 3]"]),
        ("11080", "90", ["loaded sm_70", "[8, 9, 3]"]),
        ("11000", "61", ["loaded sm_60", "[8, 9, 3]"]),
        ("12040", "52", ["lacks compute capability 6.0", RELEASED]),
    ] {
        expect(&[("STAND_IN_CUDA", cuda), ("STAND_IN_SM", sm)], &lines);
    }
}

#[test]
fn each_failure_of_the_driver_is_named() {
    expect(
        &[("STAND_IN_DEVICES", "0")],
        &["Unavailable", "CUDA_ERROR_NO_DEVICE"],
    );
    expect(&[("STAND_IN_FREE", "8")], &["OutOfMemory", RELEASED]);
    expect(
        &[("STAND_IN_MISCOMPILE", ".entry=.entry (")],
        &["CUDA_ERROR_INVALID_PTX", "PTX line", RELEASED],
    );
    expect(
        &[("STAND_IN_MISCOMPILE", "ret;=trap;")],
        &["CUDA_ERROR_LAUNCH_FAILED"],
    );
    expect(&[("STAND_IN_STEPS", "1")], &["TimedOut(500ms)"]);
}

/// A new folder that holds, as `file`, a driver that lacks a function.
fn with_unusable_driver(folder: &str, file: &str) -> PathBuf {
    let mut library = fs::read(omnatomic_stand_in::folder().join("libcuda.so.1")).unwrap();
    // The first mention is in the table of exported names.
    let name = b"cuDevicePrimaryCtxRelease_v2";
    let mention = library.windows(name.len()).position(|text| text == name);
    library[mention.unwrap() + name.len() - 1] = b'1';
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(file), library).unwrap();
    folder
}

#[test]
fn a_library_that_lacks_a_function_is_too_old_not_a_panic() {
    let text = run(&with_unusable_driver("old-libcuda", "libcuda.so.1"), &[]);
    assert!(text.contains("the CUDA driver is too old"), "{text}");
}

#[test]
fn the_toolkits_stub_does_not_hide_the_driver() {
    let stubs = with_unusable_driver("stubs", "libcuda.so");
    let path = env::join_paths([stubs, omnatomic_stand_in::folder()]).unwrap();
    let text = run(path.as_ref(), &[]);
    assert!(text.contains("[8, 9, 3]"), "{text}");
}
