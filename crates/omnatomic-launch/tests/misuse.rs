//! What the compiler says of a launch that does not fit its kernel. Each case stands beside a twin
//! that compiles.

use std::path::Path;
use std::process::Command;

const PRELUDE: &str = "
    use omnatomic::scope::{Device as Everyone, Subgroup, Workgroup};
    use omnatomic::space::{Global, Shared};
    use omnatomic::{Atomic, Locked};
    use omnatomic_launch::{Buffer, Cells, Device, Image, Images, Loaded, Stream};

    #[derive(Clone, Copy)] #[repr(C)] struct Bare(u32);
    #[derive(Clone, Copy)] #[repr(u32)] enum Mode { Sum, Max }
    #[repr(C)] struct Undeclared { count: Atomic<u32> }
    omnatomic_kernel::cells! {
        struct Declared { count: Atomic<u32> }
        struct Narrow { count: Atomic<u32, Workgroup> }
    }
    omnatomic_kernel::kernel! {
        fn axpy<64>(at: Invocation, a: f32, x: &[f32], y: &mut f32) {}
        pub fn bare<64>(at: Invocation, params: Bare) {}
        fn count<64>(at: Invocation, counts: &[C]) for<C> [
            count_0<Atomic<u32>>, count_1<Atomic<u32, Everyone, Global>>, count_2<Atomic<u32, Workgroup>>,
            count_3<Atomic<u32, Everyone, Shared>>, count_4<Locked<Mode>>, count_5<Locked<u32>>,
            count_6<Undeclared>, count_7<Declared>, count_8<Narrow>
        ] {}
        fn tiled<64>(at: Invocation) shared(tile: [C; 4]) for<C> [
            tiled_0<Atomic<u32, Workgroup, Shared>>, tiled_1<Atomic<u32, Everyone, Global>>,
            tiled_2<Atomic<u32, Subgroup>>, tiled_3<Narrow>, tiled_4<u32>
        ] {}
        unsafe fn trusting<64>(at: Invocation) {}
    }
    fn any<T>() -> T { todo!() }
    fn load<K: omnatomic_launch::Definition>() -> Loaded<K> { any::<Device>().load::<K>(Images::NONE).unwrap() }
";

/// What is refused, the part of it that its twin changes and to what, and what the error must say.
#[rustfmt::skip]
const CASES: &[[&str; 4]] = &[
    ["load::<axpy>().run(1, (2.0, &any::<Buffer<f64>>(), &mut y))", "f64", "f32", "takes `&'static [f32]`, and `&Buffer<f64>` does not fit"],
    ["any::<Stream>().run(&load::<axpy>(), 1, (2.0, &x, &mut any::<Buffer<u32>>()))", "u32", "f32", "takes `&'static mut f32`, and `&mut Buffer<u32>` does not fit"],
    ["load::<axpy>().run(1, (2_u32, &x, &mut y))", "u32", "f32", "takes `f32`, and `u32` does not fit"],
    ["load::<axpy>().run(1, (2.0, &[1.0_f32][..], &mut y))", "[1.0_f32][..]", "x", "and `&[f32]` does not fit"],
    ["load::<axpy>().run(1, (2.0, &x))", "&x", "&x, &mut y", "is not a tuple of as many"],
    ["load::<axpy>().run(1, (2.0, &x, &mut y, &x))", "y, &x", "y", "is not a tuple of as many"],
    ["load::<axpy>().run(1, (2.0, &x, &y))", "&y", "&mut y", "takes `&'static mut f32`, and `&Buffer<f32>` does not fit"],
    ["load::<axpy>().run(1, (2.0, &y, &mut y))", "&y", "&x", "cannot borrow `y` as mutable because it is also borrowed"],
    ["load::<count::Of<Atomic<u32>>>().run(1, (&any::<Buffer<u32>>(),))", "&", "&mut ", "and `&Buffer<u32>` does not fit"],
    ["load::<count::Of<Atomic<u32>>>().run(1, (&any::<Cells<Atomic<i32>>>(),))", "i32", "u32", "Atomic<i32>>` does not fit"],
    ["load::<count::Of<Atomic<u64>>>()", "u64", "u32", "Instance` is not satisfied"],
    ["load::<bare>().run(1, (Bare(1),))", "run(1, (Bare(1),))", "untyped().max_groups()", "takes `Bare`, and `Bare` does not fit"],
    ["{ type C = Atomic<u32, Workgroup>; load::<count::Of<C>>().run(1, (&any::<Cells<C>>(),)) }", "Workgroup", "Everyone", "Workgroup>` in `Global` memory"],
    ["{ type C = Atomic<u32, Everyone, Shared>; load::<count::Of<C>>().run(1, (&any::<Cells<C>>(),)) }", "Shared", "Global", "Shared>` in `Global` memory"],
    ["{ type C = Locked<Mode>; load::<count::Of<C>>().run(1, (&any::<Cells<C>>(),)) }", "Mode", "u32", "cannot put `Locked<Mode>` in"],
    ["{ type C = Undeclared; load::<count::Of<C>>().run(1, (&any::<Cells<C>>(),)) }", "Undeclared", "Declared", "cannot put `Undeclared` in"],
    ["{ type C = Narrow; load::<count::Of<C>>().run(1, (&any::<Cells<C>>(),)) }", "Narrow", "Declared", "Workgroup>` in `Global` memory"],
    ["load::<tiled::Of<Atomic<u32, Everyone, Global>>>()", "Everyone, Global", "Workgroup, Shared", "Global>` in `Shared` memory"],
    ["load::<tiled::Of<Atomic<u32, Subgroup>>>()", "Atomic<u32, Subgroup>", "Narrow", "Subgroup>` in `Shared` memory"],
    ["load::<tiled::Of<u32>>()", "u32", "Narrow", "cannot put `u32` in"],
    ["load::<trusting>()", "load::<trusting>", "trusting", "`trusting` is not a kernel that can be launched safely"],
    ["any::<Device>().load::<axpy>(&[Image::Ptx(\"\")])", "&[Image::Ptx(\"\")]", "Images::NONE", "expected `&Images`"],
    ["any::<Device>().load::<axpy>(Images::new(&[]))", "Images::new(&[])", "unsafe { Images::new(&[]) }", "call to unsafe function"],
];

/// The arguments with which rustc finds this crate and those that the cases use.
fn libraries() -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["check", "--lib", "--offline", "--message-format=json"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let messages = String::from_utf8(output.stdout).unwrap();
    let arguments = ["omnatomic", "omnatomic_kernel", "omnatomic_launch"].map(|name| {
        let is_it = |word: &&str| word.contains(&format!("lib{name}-")) && word.ends_with(".rmeta");
        let file = messages.split('"').find(is_it).expect(name);
        let folder = Path::new(file).parent().unwrap().display();
        [
            format!("--extern={name}={file}"),
            format!("-Ldependency={folder}"),
        ]
    });
    arguments.concat()
}

/// The errors in each of these expressions, which are checked at once.
fn errors(libraries: &[String], expressions: &[String]) -> Vec<String> {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut source = String::new();
    for (n, expression) in expressions.iter().enumerate() {
        source += &format!("fn case_{n}(x: Buffer<f32>, mut y: Buffer<f32>) {{ {expression}; }}\n");
    }
    std::fs::write(dir.join("misuse.rs"), source + PRELUDE).unwrap();
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .current_dir(dir)
        .args([
            "misuse.rs",
            "--edition=2024",
            "--crate-type=rlib",
            "--emit=metadata",
        ])
        .args(["--cap-lints=allow", "--error-format=short"])
        .args(libraries)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    let on_line = |line: usize| {
        let place = format!("misuse.rs:{line}:");
        String::from_iter(text.lines().filter(|error| error.starts_with(&place)))
    };
    let errors = Vec::from_iter((1..=expressions.len()).map(on_line));
    assert_eq!(
        output.status.success(),
        errors.concat().is_empty(),
        "{text}"
    );
    errors
}

#[test]
fn a_launch_that_does_not_fit_is_refused_for_its_own_reason() {
    let libraries = libraries();
    let twins = CASES
        .iter()
        .map(|[case, wrong, right, _]| case.replacen(wrong, right, 1));
    assert_eq!(errors(&libraries, &Vec::from_iter(twins)).concat(), "");

    let refused = Vec::from_iter(CASES.iter().map(|[case, ..]| case.to_string()));
    let mut wrong = String::new();
    for ([case, .., cause], errors) in CASES.iter().zip(errors(&libraries, &refused)) {
        if !without_paths(&errors).contains(&without_paths(cause)) {
            wrong += &format!("`{case}` should say `{cause}`, not: {errors}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// Compilers differ in which names they print in full.
fn without_paths(text: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut pieces = Vec::from_iter(text.split("::"));
    let last = pieces.pop();
    let starts = pieces
        .into_iter()
        .map(|piece| piece.trim_end_matches(is_in_name));
    starts.chain(last).collect()
}
