//! NVPTX and AMDGPU, by the recipe of `omnatomic-build` and by the variants that the checks need.

use super::{KernelCrate, lock_environment, target_dir};
use crate::shell::output;
use anyhow::{Context, Result};
use omnatomic_build::llvm::{AMDGPU, CONVERGENCE, NVPTX, Recipe};
use omnatomic_build::sysroot;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Whether a build has the [`CONVERGENCE`] flags. Only the checks of them do without.
#[derive(Clone, Copy)]
pub(crate) enum Convergence {
    Flags,
    /// None, and `omnatomic` is told to build all the same.
    NoFlags,
    /// All but the nth.
    Without(usize),
}

impl Convergence {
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
        let chip = format!("sm_{sm}");
        let mut recipe = self.recipe(NVPTX, &chip, convergence, target_dir(variant))?;
        recipe.flags.extend_from_slice(flags);
        recipe.ptx(&product)?;
        Ok(product)
    }

    /// Builds for a processor such as `gfx942`, and returns the code object.
    pub(crate) fn amdgpu(&self, gfx: &str) -> Result<PathBuf> {
        self.amdgpu_with(gfx, Convergence::Flags)
    }

    pub(crate) fn amdgpu_with(&self, gfx: &str, convergence: Convergence) -> Result<PathBuf> {
        let variant = &convergence.name(gfx);
        let built = self
            .recipe(AMDGPU, gfx, convergence, target_dir(variant))?
            .code_object(&["-Clink-arg=--save-temps=precodegen"])?;
        let product = self.product(variant, "elf")?;
        fs::copy(built, &product)?;
        Ok(product)
    }

    /// How `cargo check` ends for NVPTX and for AMDGPU.
    pub(crate) fn check(&self, convergence: Convergence) -> [Result<String>; 2] {
        let check = |(triple, chip)| {
            let recipe = self.recipe(triple, chip, convergence, self.dir.join("target"))?;
            output(&mut recipe.cargo("check"))
        };
        [(NVPTX, "sm_60"), (AMDGPU, "gfx942")].map(check)
    }

    fn recipe<'a>(
        &'a self,
        triple: &'a str,
        chip: &'a str,
        convergence: Convergence,
        target_dir: PathBuf,
    ) -> Result<Recipe<'a>> {
        let mut flags = vec![sysroot::flag(triple, chip, lock_environment)?];
        let has = |nth| match convergence {
            Convergence::Flags => true,
            Convergence::NoFlags => false,
            Convergence::Without(lacking) => nth != lacking,
        };
        let present = (0..CONVERGENCE.len()).filter(|&nth| has(nth));
        flags.extend(present.map(|nth| CONVERGENCE[nth].into()));
        if matches!(convergence, Convergence::NoFlags) {
            flags.push("--cfg=omnatomic_convergence_control".into());
        }
        Ok(Recipe {
            dir: self.dir,
            features: Some(self.features.join(",")),
            triple,
            chip,
            flags,
            target_dir,
        })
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
