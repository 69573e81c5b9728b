//! What `kernel!` says of a kernel that it cannot take. Each case stands beside a twin that compiles.

use std::path::Path;
use std::process::Command;

const PRELUDE: &str = "
    use omnatomic::{Atomic, Locked, scope::Device, space::Global};
    #[derive(Clone, Copy)] #[repr(C)] struct Pair<T>(T, T);
    #[derive(Clone, Copy)] #[repr(u32)] enum Mode { Sum, Max }
    fn run_many() -> u32 { 1 }
";

/// What is refused, its twin, and what the error must say.
const CASES: &[[&str; 3]] = &[
    [
        "fn a<T: Sync, 64>(at: Invocation, x: &[T]) {}",
        "fn a<64>(at: Invocation, x: &[T]) for<T> [a_u8<u8>] {}",
        "a generic one lists its instances",
    ],
    [
        "fn b<64>() {}",
        "fn b<64>(at: Invocation) {}",
        "(at: Invocation, ..)",
    ],
    [
        "fn c<64>(at: Invocation, x: ()) {}",
        "fn c<64>(at: Invocation, x: u32) {}",
        "leave out parameters that have no size",
    ],
    [
        "fn d<64>(at: Invocation, x: u32, y: u32) {}",
        "fn d<64>(at: Invocation, x: u32, y: &[u32]) {}",
        "This is left over: y",
    ],
    [
        "fn e<64>(at: Invocation, mut x: u32) {}",
        "fn e<64>(at: Invocation, x: u32,) {}",
        "with no `mut`",
    ],
    [
        "fn f<2, 2, 2, 2>(at: Invocation) {}",
        "fn f<2, 2, 2>(at: Invocation) {}",
        "at most three dimensions",
    ],
    [
        "fn g<64>(at: Invocation, x: &mut [Atomic<u32, Device, Global>]) {}",
        "fn g<64>(at: Invocation, x: &mut [Atomic<u32>]) {}",
        "must stay where it is",
    ],
    [
        "fn h<64>(at: Invocation) shared(t: [&'static u32; 1]) {}",
        "fn h<64>(at: Invocation) shared(t: [Atomic<u32>; 1]) {}",
        "cannot hold a reference",
    ],
    [
        "fn i<64>(at: Invocation) shared(t: [Pair<Locked<Mode>>; 1]) {}",
        "fn i<64>(at: Invocation) shared(t: [Pair<Locked<u32>>; 1]) {}",
        "must_be_valid_for_any_bits",
    ],
    [
        "fn j<64>(at: Invocation) shared(t: [Pair<Option<&'static u32>>; 1]) {}",
        "fn j<64>(at: Invocation) shared(t: [Pair<Atomic<*mut u32>>; 1]) {}",
        "must_be_valid_for_any_bits",
    ],
    [
        "fn k<64>(at: Invocation, x: Pair<&'static str>) {}",
        "fn k<64>(at: Invocation, x: Pair<Mode>) {}",
        "must_be_valid_as_zeros",
    ],
    [
        "fn l<64>(at: Invocation, x: &[Locked<fn()>]) {}",
        "fn l<64>(at: Invocation, x: &[Locked<Mode>]) {}",
        "must_be_valid_as_zeros",
    ],
    [
        "fn m<64>(at: Invocation, x: &mut Box<u32>) {}",
        "fn m<64>(at: Invocation, x: &mut Option<Atomic<u32>>) {}",
        "must_be_valid_as_zeros",
    ],
    [
        "fn n<64>(at: Invocation, x: &mut [Option<&'static u32>]) {}",
        "fn n<64>(at: Invocation, x: &mut [bool]) {}",
        "cannot hold a reference",
    ],
];

/// The macro's own names, which a kernel is free to use.
const NAMES: &str = "
    fn body<64>(at: Invocation, params: u32, buffers: &[u32], locals: &mut u32, entry: &mut [u32])
    shared(tiles: [Atomic<u32>; 1]) dynamic_shared(block: [Atomic<u32>]) {}
    fn calls<64>(at: Invocation, x: &mut u32) { *x = run_many() + body().workgroup_size; }
";

/// Checks a library, and returns its errors if there were any.
fn check(source: &Path, name: &str, dir: &Path, uses: &[&str]) -> Result<(), String> {
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2024",
            "--crate-type=rlib",
            "--emit=metadata",
            "--cap-lints=allow",
        ])
        .args(["--crate-name", name])
        .args([source, "--out-dir".as_ref(), dir, "-L".as_ref(), dir])
        .args(uses.iter().map(|name| format!("--extern={name}")))
        .output()
        .expect("rustc runs");
    let errors = String::from_utf8_lossy(&output.stderr).into();
    output.status.success().then_some(()).ok_or(errors)
}

#[test]
fn a_refusal_names_its_cause() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let dir = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel-errors");
    std::fs::create_dir_all(dir).unwrap();
    check(&here.join("../omnatomic/src/lib.rs"), "omnatomic", dir, &[]).unwrap();
    check(
        &here.join("src/lib.rs"),
        "omnatomic_kernel",
        dir,
        &["omnatomic"],
    )
    .unwrap();
    let build = |kernels: &str| {
        let source = dir.join("case.rs");
        std::fs::write(
            &source,
            format!("{PRELUDE} omnatomic_kernel::kernel! {{ {kernels} }}"),
        )
        .unwrap();
        check(&source, "case", dir, &["omnatomic", "omnatomic_kernel"])
    };

    let twins = String::from_iter(CASES.iter().map(|[_, twin, _]| *twin));
    build(&(twins + NAMES)).unwrap_or_else(|errors| panic!("{errors}"));
    for [refused, _, cause] in CASES {
        let errors = build(refused).expect_err(refused);
        assert!(
            errors.contains(cause),
            "`{refused}` should say `{cause}`:\n{errors}"
        );
    }
}
