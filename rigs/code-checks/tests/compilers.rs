//! What the build scripts make of other Rust compilers. Each script is given the variables that cargo
//! sets under that compiler, which need not be installed.
#![cfg(unix)]

use anyhow::Result;
use omnatomic_gpu_build::{output, root};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use tempfile::TempDir;

/// A compiled build script, in its `OUT_DIR`.
struct Script(TempDir);

impl Script {
    fn of(package: &str) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let source = root().join("crates").join(package).join("build.rs");
        let mut rustc = Command::new("rustc");
        rustc.arg(source).args(["--edition=2024", "--out-dir"]);
        output(rustc.arg(dir.path()))?;
        Ok(Self(dir))
    }

    fn run(&self, arch: &str, flags: &[&str]) -> Result<String> {
        self.run_with(arch, "", flags)
    }

    fn run_with(&self, arch: &str, features: &str, flags: &[&str]) -> Result<String> {
        let dir = self.0.path();
        output(
            Command::new(dir.join("build"))
                .env("CARGO_CFG_TARGET_ARCH", arch)
                .env("CARGO_CFG_TARGET_ENDIAN", "little")
                .env("CARGO_CFG_TARGET_FEATURE", features)
                .env("CARGO_CFG_TARGET_POINTER_WIDTH", "64")
                .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
                .env("OUT_DIR", dir)
                .env("RUSTC", dir.join("rustc")),
        )
    }
}

const OXIDE: &str = "-Zcodegen-backend=/llvm tools/librustc_codegen_cuda.so";
const RUST_CUDA: &str = "-Zcodegen-backend=/lib/librustc_codegen_nvvm.so";

#[test]
fn only_a_compiler_for_cpus_gets_their_back_end() -> Result<()> {
    let script = Script::of("omnatomic")?;
    let cases: [(&[&str], bool); 7] = [
        (&[], false),
        (&["-Zcodegen-backend=cranelift"], false),
        (&[OXIDE], true),
        (&["-Zcodegen-backend=llvm", OXIDE], true),
        (&["-Z", "codegen-backend=./renamed.so"], true),
        (&["--cfg", "omnatomic_host_only", OXIDE], false),
        (&[OXIDE, "-Zcodegen-backend=llvm"], false),
    ];
    for (flags, is_refused) in cases {
        let printed = script.run("x86_64", flags)?;
        assert_eq!(printed.contains("cargo::error="), is_refused, "{flags:?}");
    }
    Ok(())
}

#[test]
fn only_rust_cuda_does_without_the_convergence_flags() -> Result<()> {
    let script = Script::of("omnatomic")?;
    let llvm = "-Zcodegen-backend=llvm";
    let cases: [(&str, &[&str], bool); 5] = [
        ("nvptx64", &[RUST_CUDA], false),
        ("nvptx64", &[], true),
        ("nvptx64", &[llvm], true),
        ("nvptx64", &[RUST_CUDA, llvm], true),
        ("amdgpu", &[llvm], true),
    ];
    for (arch, flags, is_refused) in cases {
        let printed = script.run(arch, flags)?;
        assert!(printed.contains("rustc-cfg=gpu"));
        assert_eq!(printed.contains("cargo::error="), is_refused, "{flags:?}");
    }
    Ok(())
}

#[test]
fn rust_cuda_gets_no_128_bit_cells() -> Result<()> {
    let script = Script::of("omnatomic")?;
    let has_128 = |features, flags| -> Result<bool> {
        let printed = script.run_with("nvptx64", features, flags)?;
        Ok(printed.contains("rustc-cfg=has_128"))
    };
    assert!(has_128("sm_90,sm_100", &[])?);
    assert!(!has_128("compute_90,compute_100", &[RUST_CUDA])?);
    Ok(())
}

#[test]
fn the_macro_suits_each_rust_gpu_and_refuses_rust_cuda() -> Result<()> {
    let script = Script::of("omnatomic-kernel")?;
    assert!(
        script
            .run("nvptx64", &[RUST_CUDA])?
            .contains("error=Rust-CUDA")
    );
    assert!(!script.run("nvptx64", &[])?.contains("cargo::error="));

    // Every build for SPIR-V asks the installed rust-gpu. This answers as another version would.
    let rustc = script.0.path().join("rustc");
    let complaint = "error: unknown `rust_gpu` attribute, expected `rust_gpu::spirv_v0_11`.";
    fs::write(
        &rustc,
        format!("#!/bin/sh\necho '{complaint}' >&2\nexit 1\n"),
    )?;
    fs::set_permissions(rustc, fs::Permissions::from_mode(0o755))?;
    script.run("spirv", &["-Zcodegen-backend=librustc_codegen_spirv.so"])?;
    let written = fs::read_to_string(script.0.path().join("attribute.rs"))?;
    assert!(written.contains("@define spirv_v0_11 "), "{written}");
    Ok(())
}
