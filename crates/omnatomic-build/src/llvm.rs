//! NVPTX and AMDGPU, through the installed rustc with its unstable features switched on.

use crate::bounds;
use crate::shell::{isolate, output, quoted_path, select_features, tool};
use anyhow::{Context, Result};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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
    /// Writes PTX to `product`, with further arguments for rustc.
    pub fn ptx(&self, product: &Path, arguments: &[&str]) -> Result<()> {
        // A cdylib would need llvm-bitcode-linker; after LTO a staticlib's assembly is complete.
        let mut cargo = self.cargo("rustc");
        cargo.args(["--crate-type=staticlib", "--"]).args(arguments);
        output(cargo.arg(format!("--emit=asm={}", product.display())))?;
        let mut text = fs::read_to_string(product)?;
        let bounds = bounds::find(text.as_bytes());
        if !bounds.is_empty() {
            bounds::add_to_ptx(&mut text, &bounds);
            fs::write(product, text)?;
        }
        Ok(())
    }

    /// Links an AMD code object, with further arguments for rustc, and returns its path.
    pub fn code_object(&self, arguments: &[&str]) -> Result<PathBuf> {
        let built = self.link(arguments)?;
        let bounds = bounds::find(&fs::read(&built)?);
        if bounds.is_empty() {
            return Ok(built);
        }
        // Only the first link tells the bounds, so a second applies them. Cargo sees only the file's name.
        let attributes = bounds::amd_attributes(&bounds);
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&attributes);
        let file = std::path::absolute(self.target_dir.join(format!("bounds-{hash:x}.csv")))?;
        fs::write(&file, attributes)?;
        let list = format!(
            "-Clink-arg=-plugin-opt=-forceattrs-csv-path={}",
            file.display()
        );
        let passes = "-Clink-arg=--lto-newpm-passes=forceattrs,lto<O3>";
        self.link(&[arguments, &[&list, passes]].concat())
    }

    fn link(&self, arguments: &[&str]) -> Result<PathBuf> {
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
        quoted_path(&messages, ".elf").context("cargo made no code object")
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
            .env("RUSTC_BOOTSTRAP", "1")
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                [&common[..], &self.flags].concat().join("\x1f"),
            )
            .env("CARGO_PROFILE_RELEASE_LTO", "true")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .args([subcommand, "--release", "--lib", "--target", self.triple]);
        isolate(&mut cargo, self.dir, &self.target_dir);
        select_features(&mut cargo, self.features.as_deref());
        cargo
    }
}
