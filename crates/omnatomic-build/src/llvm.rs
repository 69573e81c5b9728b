//! NVPTX and AMDGPU, through the installed rustc with its unstable features switched on.

use crate::shell::{output, tool};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const NVPTX: &str = "nvptx64-nvidia-cuda";
pub const AMDGPU: &str = "amdgcn-amd-amdhsa";

/// Keep the compiler from copying a barrier, vote or shuffle into the arms of a branch.
pub const CONVERGENCE: [&str; 3] = [
    "-Cllvm-args=-force-attribute=convergent",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Zmir-enable-passes=-JumpThreading",
];

/// One build of a library crate for one chip.
pub struct Recipe<'a> {
    pub dir: &'a Path,
    /// In place of its default features.
    pub features: Option<String>,
    pub triple: &'a str,
    pub chip: &'a str,
    /// For every crate of the build.
    pub flags: Vec<String>,
    pub target_dir: PathBuf,
}

impl Recipe<'_> {
    /// Writes PTX to `product`.
    pub fn ptx(&self, product: &Path) -> Result<()> {
        // A cdylib would need llvm-bitcode-linker; after LTO a staticlib's assembly is complete.
        let mut cargo = self.cargo("rustc");
        cargo.args(["--crate-type=staticlib", "--"]);
        output(cargo.arg(format!("--emit=asm={}", product.display()))).map(drop)
    }

    /// Links an AMD code object, with further arguments for rustc, and returns its path.
    pub fn code_object(&self, arguments: &[&str]) -> Result<PathBuf> {
        let mut cargo = self.cargo("rustc");
        cargo.args([
            "--message-format=json-render-diagnostics",
            "--crate-type=cdylib",
            "--",
            // These two get the bitcode shim inlined.
            "-Clinker-plugin-lto",
            "-Clink-arg=--undefined-version",
            // LLVM's default, 6, needs ROCm 6.3.
            "-Clink-arg=-plugin-opt=-amdhsa-code-object-version=5",
            // Two kernels with the same code must both keep their descriptors.
            "-Zmerge-functions=disabled",
        ]);
        let messages = output(cargo.args(arguments))?;
        let built = messages.rsplit('"').find(|word| word.ends_with(".elf"));
        built
            .map(PathBuf::from)
            .context("cargo made no code object")
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        // With panics as bare traps, no message and no source path reaches the code.
        let common = [
            "-Zunstable-options".into(),
            "-Cpanic=immediate-abort".into(),
            format!("-Ctarget-cpu={}", self.chip),
        ];
        let mut cargo = tool("cargo");
        cargo
            .current_dir(self.dir)
            .env("RUSTC_BOOTSTRAP", "1")
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                [&common[..], &self.flags].concat().join("\x1f"),
            )
            .env("CARGO_PROFILE_RELEASE_LTO", "true")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            // An outer cargo holds the lock of its own build folder, and may be clippy.
            .env("CARGO_BUILD_BUILD_DIR", &self.target_dir)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .args([subcommand, "--release", "--lib", "--target", self.triple])
            .arg("--target-dir")
            .arg(&self.target_dir);
        if let Some(features) = &self.features {
            cargo.args(["--no-default-features", "--features", features]);
        }
        cargo
    }
}
