//! Inputs that are larger than the memory which the program may take.

use super::{Files, load};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

const LIMIT: u64 = 32 << 20;
const ROWS: u64 = 5 << 10;
const WIDTH: u64 = 1 << 10;
const _: () = assert!(ROWS * WIDTH * 8 > LIMIT);

/// Saves `v`, which is zeros but for a 1 in its first element and a 2 in its last, and an index `i`.
fn inputs(descr: &str, order: &str, shape: &str) -> Files {
    let files = Files::new();
    files.save_with::<f64>("v", descr, order, shape, &[]);
    let file = File::options().write(true).open(files.path("v")).unwrap();
    let start = file.metadata().unwrap().len();
    let bytes = if descr == ">f8" {
        f64::to_be_bytes
    } else {
        f64::to_le_bytes
    };
    file.write_all_at(&bytes(1.0), start).unwrap();
    file.write_all_at(&bytes(2.0), start + (ROWS * WIDTH - 1) * 8)
        .unwrap();
    files.save("i", "<u8", &Vec::from_iter((0..ROWS).map(|row| row % 2)));
    fs::create_dir(files.path("temporary")).unwrap();
    files
}

fn limited(files: &Files, args: &str) -> Command {
    let mut command = files.command(&format!("{args} --out o --threads 2"));
    command.env("TMPDIR", files.path("temporary"));
    let limit = libc::rlimit {
        rlim_cur: LIMIT,
        rlim_max: LIMIT,
    };
    // SAFETY: a child may call `setrlimit` before it runs its program.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_DATA, &limit) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    };
    command
}

#[track_caller]
fn check_sums(files: &Files, output: &Output) {
    assert!(output.status.success(), "{output:?}");
    let sums = load::<f64>(&files.path("o")).1;
    assert_eq!(
        [sums[0], sums[sums.len() - 1], sums.iter().sum()],
        [1.0, 2.0, 3.0]
    );
    assert_eq!(
        fs::read_dir(files.path("temporary")).unwrap().count(),
        0,
        "litter"
    );
}

const SUM: &str = "scatter --index i --values v";

#[test]
fn a_file_in_any_order() {
    for (descr, order) in [("<f8", "False"), (">f8", "False"), ("<f8", "True")] {
        let files = inputs(descr, order, &format!("{ROWS}, {WIDTH}"));
        check_sums(&files, &limited(&files, SUM).output().unwrap());
    }
}

#[test]
fn the_limit_is_too_small_to_hold_the_file() {
    let files = inputs("<f8", "False", &format!("{ROWS}, {WIDTH}"));
    let output = limited(&files, &format!("{SUM} --repeat 2"))
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains("no room"),
        "{message}"
    );
}

#[test]
fn a_pipe() {
    let files = inputs("<f8", "False", &format!("{ROWS}, {WIDTH}"));
    let mut command = limited(&files, "scatter --index i --values -");
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut values = File::open(files.path("v")).unwrap();
    io::copy(&mut values, &mut child.stdin.take().unwrap()).unwrap();
    check_sums(&files, &child.wait_with_output().unwrap());
}

#[test]
fn a_histogram() {
    let files = inputs("<f8", "False", &format!("{},", ROWS * WIDTH));
    let output = limited(&files, "histogram --sample v --bins 4")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(load::<u64>(&files.path("o")).1, [ROWS * WIDTH - 2, 0, 1, 1]);
}

/// The program maps the values, and then waits for its index.
#[test]
fn a_file_that_is_cut_short_meanwhile_is_an_error() {
    let files = inputs("<f8", "False", &format!("{ROWS}, {WIDTH}"));
    let made = Command::new("mkfifo").arg(files.path("pipe")).status();
    assert!(made.unwrap().success());
    let mut command = limited(&files, "scatter --index pipe --values v");
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = File::create(files.path("pipe")).unwrap();
    File::create(files.path("v")).unwrap();
    io::copy(&mut File::open(files.path("i")).unwrap(), &mut pipe).unwrap();
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains("cut short"),
        "{message}"
    );
    assert!(!files.path("o").exists());
}
