//! What becomes of the output file, and what the exit status says of it.

use super::{load, small};
use std::fs;
use std::process::Stdio;

#[test]
fn a_closed_pipe_is_no_panic() {
    let (files, (reader, writer)) = (small(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = files.command("scatter --index i --values v --out o");
    let output = command
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn standard_input_and_output_carry_whole_files() {
    let files = small();
    files.result::<f32>("");
    let names = ["-", "/dev/stdout"];
    for out in &names[..if cfg!(unix) { 2 } else { 1 }] {
        let mut command =
            files.command(&format!("scatter --index i --values - --out {out} --json"));
        let output = command
            .stdin(fs::File::open(files.path("v")).unwrap())
            .output()
            .unwrap();
        assert_eq!(output.stdout, fs::read(files.path("o")).unwrap());
        let json: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert!(json["items"] == 3 && !files.path("-").exists());
    }
    files.refuses(
        "--source - --weights -",
        "only one file can come from standard input",
    );
}

#[test]
fn a_write_protected_output_stays_as_it_is() {
    let files = small();
    fs::write(files.path("o"), "precious").unwrap();
    let mut permissions = fs::metadata(files.path("o")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(files.path("o"), permissions).unwrap();
    assert_eq!(
        files.scatter("").stderr,
        b"error: cannot write o: it is write-protected\n"
    );
    assert_eq!(fs::read(files.path("o")).unwrap(), b"precious");
    let missing = String::from_utf8(files.scatter("--into missing").stderr).unwrap();
    assert!(
        missing.contains("cannot read missing: ") && !missing.contains("os error"),
        "{missing}"
    );
}

#[cfg(unix)]
#[test]
fn a_link_to_nothing_yet_stays_a_link() {
    let files = small();
    std::os::unix::fs::symlink("target", files.path("o")).unwrap();
    assert!(files.scatter("--strategy planned").status.success());
    assert!(files.path("o").is_symlink() && files.path("target").is_file());
}

/// The limit on a file's size kills the program in the middle of writing, as an interrupt would.
#[cfg(target_os = "linux")]
#[test]
fn a_program_that_is_killed_while_writing_leaves_no_file() {
    let (files, script) = (
        small(),
        "ulimit -c 0; ulimit -f 8; exec \"$0\" scatter --index i --values v --out o --bins 99999",
    );
    let mut command = std::process::Command::new("sh");
    let command = command
        .args(["-c", script, env!("CARGO_BIN_EXE_omnatomic")])
        .current_dir(files.0.path());
    assert_eq!(command.status().unwrap().code(), None);
    assert_eq!(fs::read_dir(files.0.path()).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn no_input_is_overwritten_by_any_name() {
    let files = small();
    files.save("p", "<i8", &[0_i64, 3]);
    files.save("s", "<i8", &[0_i64, 1, 2]);
    files.save("w", "<f4", &[1.0_f32; 3]);
    std::os::unix::fs::symlink("v", files.path("soft")).unwrap();
    fs::hard_link(files.path("v"), files.path("hard")).unwrap();
    let contents = || ["i", "v", "p", "s", "w"].map(|name| fs::read(files.path(name)).unwrap());
    let before = contents();
    for args in [
        "--index i --values v --out i",
        "--index i --values v --out ./v",
        "--index i --values v --out soft",
        "--index i --values soft --out v",
        "--index i --values v --out hard",
        "--index i --values v --into v --out v",
        "--offsets p --values v --out p",
        "--index i --values v --source s --out s",
        "--index i --values v --weights w --out w",
        // Standard input is v, and standard output adds to w.
        "--index i --values - --out v",
        "--index i --values w --out -",
        "--index i --values v --into w --out /dev/stdout",
    ] {
        let output = files
            .command(&format!("scatter {args}"))
            .stdin(fs::File::open(files.path("v")).unwrap())
            .stdout(
                fs::File::options()
                    .append(true)
                    .open(files.path("w"))
                    .unwrap(),
            )
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains("is the same file as"), "{args}: {message}");
        assert!(!output.status.success() && contents() == before, "{args}");
    }
}

#[test]
fn bench_does_not_save_over_its_graph() {
    let files = small();
    fs::rename(files.path("i"), files.path("graph64.values.npy")).unwrap();
    let args = "bench --workload graph64 --repeat 1 --graph graph64.values.npy --save .";
    assert!(!files.command(args).output().unwrap().status.success());
    assert_eq!(load::<i32>(&files.path("graph64.values.npy")).1, [2, 0, 2]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_that_cannot_be_printed_does_not_fail_an_update() {
    let files = small();
    files.save("o", "<f4", &[10.0_f32; 3]);
    let full = || fs::File::options().write(true).open("/dev/full").unwrap();
    let mut update = files.command("scatter --index i --values v --into o --out o");
    let output = update.stdout(full()).output().unwrap();
    assert!(
        output.status.success() && output.stderr.starts_with(b"warning"),
        "{output:?}"
    );
    assert_eq!(load::<f32>(&files.path("o")).1, [8.0, 10.0, 18.0]);

    let mut piped = files.command("scatter --index i --values v --out -");
    assert!(piped.stderr(full()).output().unwrap().status.success());
}

#[test]
fn a_result_that_nobody_reads_is_a_failure() {
    let files = small();
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = files.command("scatter --index i --values v --out -");
    assert_eq!(
        command.stdout(writer).output().unwrap().status.code(),
        Some(1)
    );
}
