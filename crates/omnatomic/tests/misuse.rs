//! Misuse does not compile, and the message names the way out. Each case is built beside a twin that
//! must compile. Only our own words and error codes are matched, so any rustc will do.

use std::path::Path;
use std::process::Command;

const PRELUDE: &str = "
    use omnatomic::{*, order::*, scope::*, space::*};
    #[derive(Clone, Copy)] #[repr(C)] struct Pair(u16, u16);
    unsafe impl Value for Pair { type Repr = u32; }
    #[derive(Clone, Copy)] #[repr(C, align(4))] struct Word(u16, u16);
    unsafe impl Value for Word { type Repr = u32; }
    #[derive(Clone, Copy)] struct Short(u16);
    unsafe impl Value for Short { type Repr = u32; }
    #[derive(Clone, Copy)] struct Long(u64);
    unsafe impl Value for Long { type Repr = u32; }
    fn made<T>() -> T { unsafe { std::mem::zeroed() } }
    #[derive(Clone, Copy)] union Either { byte: u8, flag: bool }
    #[derive(Clone, Copy)] #[repr(C, packed)] struct Tight { tag: u8, count: u32 }
    #[derive(Clone, Copy)] struct Smart(Pair);
    impl std::ops::Deref for Smart { type Target = Node; fn deref(&self) -> &Node { panic!() } }
    impl std::ops::DerefMut for Smart { fn deref_mut(&mut self) -> &mut Node { panic!() } }
    #[derive(Clone, Copy)] struct Node { count: u32, word: Word, either: Either, tight: Tight, smart: Smart }
    fn shared(_: impl Sync) {}
    type Local = Atomic<u32, Workgroup, Shared>;
";

const ARGUMENTS: &str =
    "a: &Atomic<u32>, f: &Atomic<f32>, local: &Local, node: &View<Node>, ptr: *mut Node";

/// What must not compile, its twin, and what the error must say.
const CASES: &[[&str; 3]] = &[
    [
        "a.load(Release)",
        "a.load(Acquire)",
        "a load cannot be ordered by",
    ],
    [
        "a.store(1, AcqRel)",
        "a.store(1, Release)",
        "a store cannot be ordered by",
    ],
    [
        "a.compare_exchange(0, 1, AcqRel, Release)",
        "a.compare_exchange(0, 1, AcqRel, Acquire)",
        "a load cannot",
    ],
    [
        "fence(Relaxed, Device)",
        "fence(AcqRel, Device)",
        "a fence cannot be ordered by",
    ],
    [
        "Atomic::<u32, Workgroup>::new(0)",
        "Atomic::<u32, System>::new_system(0)",
        "E0599",
    ],
    [
        "Atomic::<u32, Device, Global>::from_mut(&mut 0)",
        "Atomic::<u32>::from_mut(&mut 0)",
        "E0599",
    ],
    ["<Local>::default()", "<Atomic<u32>>::default()", "E0599"],
    ["Local::clone(local)", "Atomic::clone(a)", "E0277"],
    [
        "Local::from_ptr_in(&mut 0)",
        "unsafe { Local::from_ptr_in(&mut 0) }",
        "E0133",
    ],
    [
        "Widen::<Atomic<u32, Workgroup>>::widen(a)",
        "Widen::<Atomic<u32>>::widen(local)",
        "cannot narrow a scope",
    ],
    [
        "Widen::<Atomic<u32, Device, Global>>::widen(local)",
        "Widen::<Atomic<u32, Device, Shared>>::widen(local)",
        "cannot name another space",
    ],
    [
        "ExactSum::<f32, Workgroup>::new()",
        "ExactSum::<f32>::new()",
        "E0599",
    ],
    [
        "Locked::<u8, Thread>::new(0)",
        "Locked::<u8>::new(0)",
        "E0599",
    ],
    [
        "f.xor(1.0, Relaxed)",
        "a.xor(1, Relaxed)",
        "is not an integer or `bool`",
    ],
    [
        "a.minimum(1, Relaxed)",
        "f.minimum(1.0, Relaxed)",
        "integers have no NaN",
    ],
    [
        "Atomic::new(0_i32).inc_mod(1, Relaxed)",
        "a.inc_mod(1, Relaxed)",
        "is not an unsigned integer",
    ],
    [
        "Atomic::new(0_u128)",
        "Locked::new(0_u128)",
        "use `Locked` for any size",
    ],
    // To the compiler, a second version's vector is just another type.
    [
        "AtomicSum::new(Pair(0, 0))",
        "AtomicSum::new([0_u16; 2])",
        "your crate has another version of that crate",
    ],
    ["a < a", "a.load(Relaxed) < 1", "E0369"],
    [
        "shared(Locked::new(ptr))",
        "shared(Atomic::new(ptr))",
        "E0277",
    ],
    [
        "{ let mut x = 0; let c = Atomic::from_mut(&mut x); x = 1; c.inc(Relaxed) }",
        "Atomic::from_mut(&mut 0).inc(Relaxed)",
        "E0506",
    ],
    [
        "Atomic::from_mut(&mut Pair(0, 0))",
        "Atomic::from_mut(&mut Word(0, 0))",
        "less aligned than its atomic cell",
    ],
    [
        "Atomic::new(Short(0))",
        "Atomic::new(Pair(0, 0))",
        "has the wrong size",
    ],
    [
        "made::<Atomic<Long>>().get_mut().0",
        "made::<Atomic<Word>>().get_mut().0",
        "has the wrong size",
    ],
    [
        "made::<Atomic<Long>>().as_ptr()",
        "made::<Atomic<Word>>().as_ptr()",
        "has the wrong size",
    ],
    [
        "Atomic::from_mut(&mut made::<Long>())",
        "Atomic::from_mut(&mut made::<Word>())",
        "has the wrong size",
    ],
    [
        "Atomic::from_mut_slice(&mut [made::<Long>()])",
        "Atomic::from_mut_slice(&mut [made::<Word>()])",
        "has the wrong size",
    ],
    [
        "unsafe { Atomic::<Long>::from_ptr(ptr.cast()) }",
        "unsafe { Atomic::<Word>::from_ptr(ptr.cast()) }",
        "has the wrong size",
    ],
    [
        "field!(node, Node, word)",
        "field!(node, Node, word.0)",
        "cannot be updated atomically",
    ],
    [
        "field!(node, Node, either.byte)",
        "field!(node, Node, count)",
        "E0133",
    ],
    [
        "field!(node, Node, tight.count)",
        "field!(node, Node, tight.tag)",
        "E0793",
    ],
    [
        "field!(node, Node, smart.count)",
        "field!(node, Node, smart.0.1)",
        "E0609",
    ],
    [
        "field!(*(ptr as *const View<Node>), Node, count)",
        "field!(*node, Node, count)",
        "E0133",
    ],
    [
        "field_raw!(ptr, Node, count)",
        "unsafe { field_raw!(ptr, Node, count) }",
        "E0133",
    ],
];

/// Compiles a library, and returns its errors if there were any.
fn rustc(source: &Path, name: &str, dir: &Path, more: &[&str]) -> Result<(), String> {
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2024",
            "--crate-type=rlib",
            "--cap-lints=allow",
            "--crate-name",
            name,
        ])
        .args([source, "--out-dir".as_ref(), dir, "-L".as_ref(), dir])
        .args(more)
        .output()
        .expect("rustc runs");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[test]
fn misuse_is_refused_with_its_cause() {
    let dir = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("misuse");
    std::fs::create_dir_all(dir).unwrap();
    rustc(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs"),
        "omnatomic",
        dir,
        &[],
    )
    .unwrap();
    let build = |body: String| {
        let source = dir.join("case.rs");
        std::fs::write(
            &source,
            format!("{PRELUDE} #[unsafe(no_mangle)] fn case({ARGUMENTS}) {{ {body} }}"),
        )
        .unwrap();
        rustc(&source, "case", dir, &["--extern=omnatomic"])
    };

    build(
        CASES
            .iter()
            .map(|[_, twin, _]| format!("let _ = {twin};\n"))
            .collect(),
    )
    .unwrap_or_else(|errors| panic!("{errors}"));
    for [misuse, _, cause] in CASES {
        let errors = build(format!("let _ = {misuse};")).expect_err(misuse);
        assert!(
            errors.contains(cause),
            "`{misuse}` should say `{cause}`:\n{errors}"
        );
    }
}
