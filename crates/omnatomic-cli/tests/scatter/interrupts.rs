//! Signals at chosen moments of writing. A library that is loaded into the program sends them.

use super::{load, small};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

/// Before the C function `NAME`, it raises the signal in `SIGNAL`.
const LIBRARY: &str = r#"
    type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> i32;
    extern "C" {
        fn raise(signal: i32) -> i32;
        fn dlsym(library: isize, name: *const u8) -> Function;
    }
    #[no_mangle]
    unsafe extern "C" fn NAME(a: usize, b: usize, c: usize, d: usize) -> i32 {
        const NEXT_LIBRARY: isize = -1;
        raise(std::env::var("SIGNAL").unwrap().parse().unwrap());
        dlsym(NEXT_LIBRARY, "NAME\0".as_ptr())(a, b, c, d)
    }
"#;

const SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

fn interrupter(function: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{function}.rs"));
    let library = source.with_extension("so");
    fs::write(&source, LIBRARY.replace("NAME", function)).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .args(["--crate-type=cdylib", "-o"])
        .args([&library, &source]);
    assert!(rustc.status().unwrap().success());
    library
}

/// Updates a file, and returns its first total. `action` is what the program inherits for the signal.
fn update(library: &Path, signal: i32, action: libc::sighandler_t) -> (ExitStatus, f32) {
    let files = small();
    files.save("o", "<f4", &[10.0_f32; 3]);
    let mut command = files.command("scatter --index i --values v --into o --out o");
    command
        .env("LD_PRELOAD", library)
        .env("SIGNAL", signal.to_string());
    // SAFETY: a child may call `signal` before it runs its program.
    unsafe {
        command.pre_exec(move || {
            libc::signal(signal, action);
            Ok(())
        })
    };
    let status = command.output().unwrap().status;
    assert_eq!(fs::read_dir(files.0.path()).unwrap().count(), 3, "litter");
    (status, load(&files.path("o")).1[0])
}

/// The temporary file has just been made.
#[test]
fn an_early_interrupt_leaves_the_file_as_it_was_unless_it_is_ignored() {
    let library = interrupter("fchmod");
    for signal in SIGNALS {
        let (status, total) = update(&library, signal, libc::SIG_DFL);
        assert_eq!((status.signal(), total), (Some(signal), 10.0));
    }
    let (status, total) = update(&library, libc::SIGHUP, libc::SIG_IGN);
    assert_eq!((status.code(), total), (Some(0), 8.0));
}

/// The temporary file is whole and has a name, and is about to take the old one's place.
#[test]
fn an_interrupt_that_comes_too_late_is_no_failure() {
    let library = interrupter("renameat");
    for signal in SIGNALS {
        let (status, total) = update(&library, signal, libc::SIG_DFL);
        assert_eq!((status.code(), total), (Some(0), 8.0));
    }
}
