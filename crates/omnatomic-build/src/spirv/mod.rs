//! SPIR-V, through rust-gpu's code generator.
//!
//! This runs cargo itself. `spirv-builder` would do the same, but it brings some seventy crates into
//! every build, and each version of it suits only one version of rust-gpu.

use crate::shell::{cache, isolate, output, quoted_path, select_features};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) const TRIPLE: &str = "spirv-unknown-vulkan1.2";
pub(crate) const TOOLCHAIN: &str = "RUST_GPU_TOOLCHAIN";
pub(crate) const BACKEND: &str = "RUST_GPU_BACKEND";

/// rust-gpu's toolchain, and its code generator.
pub fn rust_gpu() -> Result<(PathBuf, PathBuf)> {
    let toolchain = match env::var_os(TOOLCHAIN) {
        Some(name) => PathBuf::from(name),
        None => cache()?.join("rust-gpu-local"),
    };
    let backend = env::var_os(BACKEND).map_or_else(
        || toolchain.join("lib/librustc_codegen_spirv.so"),
        PathBuf::from,
    );
    Ok((toolchain, backend))
}

/// What rust-gpu 0.10 and 0.11 require of every crate in a build.
const FLAGS: [&str; 9] = [
    "-Zbinary-dep-depinfo",
    "-Csymbol-mangling-version=v0",
    "-Zcrate-attr=feature(register_tool)",
    "-Zcrate-attr=register_tool(rust_gpu)",
    "-Coverflow-checks=off",
    "-Cdebug-assertions=off",
    "-Zinline-mir=off",
    "-Zmir-enable-passes=-GVN",
    "-Zshare-generics=off",
];

/// The command that builds a library crate for Vulkan 1.2, to be run by [`module`].
///
/// `features` stand in place of the crate's default ones. `target_features` are capabilities, and
/// extensions after `ext:`. `more_flags` are rustc's.
pub fn cargo(
    dir: &Path,
    features: Option<&str>,
    target_features: &[&str],
    more_flags: &[&str],
    target_dir: &Path,
) -> Result<Command> {
    let (toolchain, backend) = rust_gpu()?;
    ensure!(
        backend.is_file(),
        "{} does not exist: run omnatomic's tools/install-rust-gpu, or set {TOOLCHAIN} and {BACKEND}",
        backend.display()
    );
    let toolchain = format!("+{}", toolchain.display());
    let version = output(Command::new("rustc").args([&toolchain, "--version"]))?;
    let target = target_dir.join(format!("target-specs/{TRIPLE}.json"));
    fs::create_dir_all(target_dir.join("target-specs"))?;
    fs::write(&target, target_spec(&version)?)?;

    let mut flags = vec![format!("-Zcodegen-backend={}", backend.display())];
    flags.extend(FLAGS.iter().chain(more_flags).map(|&flag| flag.into()));
    // Unused bindings stay, so that every image of a kernel has one layout.
    flags.push("-Cllvm-args=--preserve-bindings".into());
    if !target_features.is_empty() {
        flags.push(format!("-Ctarget-feature=+{}", target_features.join(",+")));
    }

    let mut cargo = Command::new("cargo");
    cargo.args([&toolchain, "rustc", "--release", "--lib"]);
    isolate(&mut cargo, dir, target_dir);
    select_features(&mut cargo, features);
    // An outer build's compiler would stand in for the toolchain's.
    for variable in ["CARGO", "RUSTC", "RUSTC_WRAPPER", "RUSTUP_TOOLCHAIN"] {
        cargo.env_remove(variable);
    }
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        // Cargo would not notice that the code generator has changed.
        .env("CARGO_CACHE_RUSTC_INFO", "0")
        .args(["--crate-type=dylib", "-Zbuild-std=core"])
        .arg("-Zbuild-std-features=compiler-builtins-mem")
        .arg("--message-format=json-render-diagnostics")
        .args(["-Zjson-target-spec", "--target"])
        .arg(target);
    Ok(cargo)
}

/// Runs the build, and returns the path of its module.
pub fn module(cargo: &mut Command) -> Result<PathBuf> {
    // What rust-gpu links is a list of the entry points, which also says where the module lies.
    let list = quoted_path(&output(cargo)?, ".spv.json").context("cargo made no module")?;
    quoted_path(&fs::read_to_string(list)?, ".spv").context("rust-gpu named no module")
}

/// The target's description, for the toolchain that printed this `rustc --version`.
fn target_spec(version: &str) -> Result<String> {
    let minor = version.split('.').nth(1).and_then(|it| it.parse().ok());
    let minor: u32 = minor.with_context(|| format!("`{version}` is not a version of rustc"))?;
    ensure!(
        minor >= 94,
        "{TOOLCHAIN} is {}, which is too old for rust-gpu 0.10 and later",
        version.trim()
    );
    let mut spec = include_str!("target.json").to_owned();
    if minor >= 97 {
        // rustc no longer knows this key.
        spec = spec.replace("\"allows-weak-linkage\": false,", "");
    }
    if minor >= 99 {
        // rust-gpu 0.11 aligns 128-bit integers as a CPU does.
        spec = spec.replace("-i64:64-", "-i64:64-i128:128-");
    }
    Ok(spec)
}

#[test]
fn each_toolchain_gets_its_own_target() {
    for (version, has_weak_linkage, aligns_128) in [
        ("rustc 1.96.0 (ac68faa20 2026-05-25)", true, false),
        ("rustc 1.98.0-nightly", false, false),
        ("rustc 1.100.0-nightly", false, true),
    ] {
        let spec = target_spec(version).unwrap();
        assert_eq!(spec.contains("weak-linkage"), has_weak_linkage, "{version}");
        assert_eq!(spec.contains("i128:128"), aligns_128, "{version}");
    }
    let error = target_spec("rustc 1.71.0-nightly").unwrap_err();
    assert!(error.to_string().contains("too old"), "{error}");
}
