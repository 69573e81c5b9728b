//! NVPTX and AMDGPU, through the installed rustc with its unstable features switched on.

use super::{KernelCrate, lock_environment, target_dir};
use crate::shell::{cache, output};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const NVPTX: &str = "nvptx64-nvidia-cuda";
const AMDGPU: &str = "amdgcn-amd-amdhsa";

/// Keep the compiler from copying a barrier, vote or shuffle into the arms of a branch.
pub(crate) const CONVERGENCE: [&str; 3] = [
    "-Cllvm-args=-force-attribute=convergent",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Zmir-enable-passes=-JumpThreading",
];

/// Whether a build has the [`CONVERGENCE`] flags. Only the checks of them do without.
#[derive(Clone, Copy)]
pub(crate) enum Convergence {
    Flags,
    NoFlags,
    /// All but the nth.
    Without(usize),
}

impl Convergence {
    /// The flags of a build for `target`: those that select `core`, and these.
    fn flags(self, target: &str, cpu: &str) -> Result<Vec<String>> {
        let mut flags = vec![sysroot(target, cpu)?];
        let has = |nth| match self {
            Self::Flags => true,
            Self::NoFlags => false,
            Self::Without(lacking) => nth != lacking,
        };
        let present = (0..CONVERGENCE.len()).filter(|&nth| has(nth));
        flags.extend(present.map(|nth| CONVERGENCE[nth].into()));
        Ok(flags)
    }

    /// Keeps the two builds of `variant` apart.
    pub(crate) fn name(self, variant: &str) -> String {
        match self {
            Self::Flags => variant.into(),
            Self::NoFlags => format!("{variant}-no-flags"),
            Self::Without(nth) => format!("{variant}-without-{nth}"),
        }
    }
}

impl KernelCrate<'_> {
    /// Builds for `sm_{sm}` in the given PTX version (83 is 8.3), and returns the `.ptx` file.
    pub(crate) fn nvptx(&self, sm: u32, ptx: u32) -> Result<PathBuf> {
        let flag = format!("-Ctarget-feature=+ptx{ptx}");
        self.nvptx_with(
            &format!("sm_{sm}-ptx{ptx}"),
            sm,
            &[flag],
            Convergence::Flags,
        )
    }

    /// Builds for `sm_{sm}` with further rustc flags, which `variant` names.
    pub(crate) fn nvptx_with(
        &self,
        variant: &str,
        sm: u32,
        flags: &[String],
        convergence: Convergence,
    ) -> Result<PathBuf> {
        let variant = &convergence.name(variant);
        let product = self.product(variant, "ptx")?;
        // `core` has no code that depends on the chip, so the oldest build of it serves them all.
        let flags = [&convergence.flags(NVPTX, "sm_60")?, flags].concat();
        let mut cargo = cargo(
            "rustc",
            self.dir,
            NVPTX,
            &format!("sm_{sm}"),
            &flags,
            &target_dir(variant),
        );
        // A cdylib would need llvm-bitcode-linker; after LTO a staticlib's assembly is complete.
        output(
            self.select(&mut cargo, "staticlib")
                .arg(format!("--emit=asm={}", product.display())),
        )?;
        Ok(product)
    }

    /// Builds for a processor such as `gfx942`, and returns the code object.
    pub(crate) fn amdgpu(&self, gfx: &str) -> Result<PathBuf> {
        self.amdgpu_with(gfx, Convergence::Flags)
    }

    pub(crate) fn amdgpu_with(&self, gfx: &str, convergence: Convergence) -> Result<PathBuf> {
        let variant = &convergence.name(gfx);
        let mut cargo = cargo(
            "rustc",
            self.dir,
            AMDGPU,
            gfx,
            &convergence.flags(AMDGPU, gfx)?,
            &target_dir(variant),
        );
        cargo.arg("--message-format=json-render-diagnostics");
        let messages = output(self.select(&mut cargo, "cdylib").args([
            "-Clinker-plugin-lto",
            "-Clink-arg=--undefined-version",
            // LLVM's default, 6, needs ROCm 6.3.
            "-Clink-arg=-plugin-opt=-amdhsa-code-object-version=5",
            "-Clink-arg=--save-temps=precodegen",
            "-Zmerge-functions=disabled",
        ]))?;
        let built = messages
            .rsplit('"')
            .find(|word| word.ends_with(".elf"))
            .context("cargo made no code object")?;
        let product = self.product(variant, "elf")?;
        fs::copy(built, &product)?;
        Ok(product)
    }

    /// What `cargo check` reports for NVPTX and for AMDGPU, as JSON.
    pub(crate) fn messages(&self, convergence: Convergence) -> Result<Vec<String>> {
        let check = |(target, cpu)| {
            let (flags, built) = (convergence.flags(target, cpu)?, self.dir.join("target"));
            output(
                cargo("check", self.dir, target, cpu, &flags, &built).arg("--message-format=json"),
            )
        };
        [(NVPTX, "sm_60"), (AMDGPU, "gfx942")]
            .into_iter()
            .map(check)
            .collect()
    }

    /// Names what to build. Further arguments go to rustc.
    fn select<'c>(&self, cargo: &'c mut Command, crate_type: &str) -> &'c mut Command {
        cargo.args([
            "--no-default-features",
            "--features",
            &self.features.join(","),
            "--crate-type",
            crate_type,
            "--",
        ])
    }
}

/// The AMD chips that the compiler knows.
pub(crate) fn amd_chips() -> Result<Vec<String>> {
    let listing = output(Command::new("rustc").args(["--print=target-cpus", "--target", AMDGPU]))?;
    let is_one_chip = |name: &&str| name.starts_with("gfx") && !name.ends_with("generic");
    let chips = listing.split_whitespace().filter(is_one_chip);
    Ok(chips.map(String::from).collect())
}

/// The bitcode that the last AMDGPU build of crate `name` gave to code generation.
pub(crate) fn linked_bitcode(gfx: &str, name: &str) -> PathBuf {
    target_dir(gfx).join(format!(
        "{AMDGPU}/release/deps/{name}.elf.0.5.precodegen.bc"
    ))
}

/// The machine code of an AMD code object.
pub(crate) fn disassemble(file: &Path) -> Result<String> {
    output(
        Command::new("llvm-objdump-22")
            .args(["-d", "--symbolize-operands"])
            .arg(file),
    )
}

/// Assembles PTX for `sm_{sm}` and returns the cubin.
pub(crate) fn ptxas(ptx: &Path, sm: u32) -> Result<PathBuf> {
    // CUDA 13 dropped the chips before Turing.
    let program = match sm {
        75.. => "ptxas".into(),
        _ => env::var_os("PTXAS_OLD")
            .context("PTXAS_OLD is not set: eval \"$(tools/install-gpu-tools)\"")?,
    };
    let cubin = ptx.with_extension(format!("sm_{sm}.cubin"));
    output(
        Command::new(program)
            .arg(format!("-arch=sm_{sm}"))
            .arg(ptx)
            .arg("-o")
            .arg(&cubin),
    )?;
    Ok(cubin)
}

fn cargo(
    subcommand: &str,
    dir: &Path,
    target: &str,
    cpu: &str,
    flags: &[String],
    target_dir: &Path,
) -> Command {
    // With panics as bare traps, no message and no source path reaches the code.
    let common = [
        "-Zunstable-options".into(),
        "-Cpanic=immediate-abort".into(),
        format!("-Ctarget-cpu={cpu}"),
    ];
    let mut cargo = Command::new("cargo");
    cargo
        .current_dir(dir)
        .env("RUSTC_BOOTSTRAP", "1")
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            [&common[..], flags].concat().join("\x1f"),
        )
        .env("CARGO_PROFILE_RELEASE_LTO", "true")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        .args([
            subcommand,
            "--release",
            "--lib",
            "--target",
            target,
            "--target-dir",
        ])
        .arg(target_dir);
    cargo
}

/// Builds `core` once into the user's cache, where `-Zbuild-std` would build it again for every
/// checkout and set of flags. Returns the flag that selects it.
fn sysroot(target: &str, cpu: &str) -> Result<String> {
    let rustc = output(Command::new("rustc").arg("--version"))?
        .replace(|c: char| !c.is_alphanumeric() && c != '.', "-");
    let root = cache()?
        .join("gpu-tools/sysroots")
        .join(format!("{rustc}{cpu}"));
    fs::create_dir_all(&root)?;
    let lock = fs::File::create(root.join(".lock"))?;
    lock.lock()?;
    let done = root.join(".done");
    if !done.exists() {
        let _turn = lock_environment();
        eprintln!("building core for {cpu}, once");
        let (empty, lib) = (
            root.join("empty"),
            root.join("lib/rustlib").join(target).join("lib"),
        );
        fs::create_dir_all(empty.join("src"))?;
        fs::create_dir_all(&lib)?;
        fs::write(empty.join("src/lib.rs"), "#![no_std]\n")?;
        fs::write(
            empty.join("Cargo.toml"),
            "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n",
        )?;
        output(
            cargo("build", &empty, target, cpu, &[], &empty.join("target")).arg("-Zbuild-std=core"),
        )?;
        for file in fs::read_dir(empty.join("target").join(target).join("release/deps"))? {
            let file = file?;
            if file.file_name().to_string_lossy().starts_with("libco") {
                fs::rename(file.path(), lib.join(file.file_name()))?;
            }
        }
        fs::remove_dir_all(empty)?;
        fs::write(done, "")?;
    }
    Ok(format!("--sysroot={}", root.display()))
}
