//! Progress, while the program is kept waiting for half of its values.

use super::{Files, load};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Output, Stdio};
use std::time::Duration;
use std::{ptr, thread};

const VALUES: usize = 1 << 19;

fn run(stderr: Stdio, wait: impl FnOnce()) -> Output {
    let files = Files::new();
    files.save("i", "|u1", &vec![0u8; VALUES]);
    files.save("v", "<f4", &vec![1.0f32; VALUES]);
    let mut child = {
        let mut command = files.command("scatter --index i --values - --out o");
        command
            .env("TERM", "xterm")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command.stderr(stderr).spawn().unwrap()
    };
    let (bytes, mut pipe) = (
        fs::read(files.path("v")).unwrap(),
        child.stdin.take().unwrap(),
    );
    let (early, late) = bytes.split_at(bytes.len() - 2 * VALUES);
    pipe.write_all(early).unwrap();
    wait();
    pipe.write_all(late).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(load::<f32>(&files.path("o")).1, [VALUES as f32]);
    output
}

/// The side that shows what is written, and the side that is written to.
fn terminal() -> [File; 2] {
    let (mut screen, mut line) = (0, 0);
    // SAFETY: it takes null for what is not wanted, and gives two new descriptors.
    unsafe {
        let none = ptr::null_mut();
        assert_eq!(
            libc::openpty(&mut screen, &mut line, none, ptr::null(), ptr::null()),
            0
        );
        [screen, line].map(|fd| File::from_raw_fd(fd))
    }
}

#[test]
fn a_terminal_shows_it() {
    let [screen, line] = terminal();
    run(line.into(), || {
        // It redraws ten times a second, so this much is soon read if the words never come.
        let mut bytes = screen.try_clone().unwrap().take(20_000);
        let mut shown = Vec::new();
        while !shown.ends_with(b"reading standard input")
            || !shown.windows(3).any(|it| it == b"50%")
        {
            let mut byte = [0];
            bytes.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
    });
}

#[test]
fn a_pipe_does_not() {
    let output = run(Stdio::piped(), || thread::sleep(Duration::from_millis(800)));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}
