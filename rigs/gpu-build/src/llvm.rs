//! NVPTX and AMDGPU, by the recipe of `omnatomic-build` and by the variants that the checks need.

use crate::kernel_crate::{KernelCrate, target_dir};
use crate::shell::{output, root};
use anyhow::{Context, Result};
use omnatomic_build::llvm::{AMDGPU, CONVERGENCE, NVPTX, Recipe};
use omnatomic_build::sysroot;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Whether a build has the [`CONVERGENCE`] flags. Only the checks of them do without.
#[derive(Clone, Copy)]
pub enum Convergence {
    /// All of them.
    Flags,
    /// None, and `omnatomic` is told to build all the same.
    NoFlags,
    /// All but the nth.
    Without(usize),
}

impl Convergence {
    /// Keeps the two builds of `variant` apart.
    fn name(self, variant: &str) -> String {
        match self {
            Self::Flags => variant.into(),
            Self::NoFlags => format!("{variant}-no-flags"),
            Self::Without(nth) => format!("{variant}-without-{nth}"),
        }
    }
}

impl KernelCrate<'_> {
    /// Builds for `sm_{sm}` in the given PTX version (83 is 8.3), and returns the `.ptx` file.
    pub fn nvptx(&self, sm: u32, ptx: u32) -> Result<PathBuf> {
        let flag = format!("-Ctarget-feature=+ptx{ptx}");
        self.nvptx_with(
            &format!("sm_{sm}-ptx{ptx}"),
            sm,
            &[flag],
            Convergence::Flags,
        )
    }

    /// Builds for `sm_{sm}` with further rustc flags, which `variant` names.
    pub fn nvptx_with(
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
        let cfgs = self.cfg_flags();
        recipe.ptx(&product, &Vec::from_iter(cfgs.iter().map(String::as_str)))?;
        Ok(product)
    }

    /// Builds for a processor such as `gfx942`, and returns the code object.
    pub fn amdgpu(&self, gfx: &str) -> Result<PathBuf> {
        self.amdgpu_with(gfx, Convergence::Flags)
    }

    /// As [`amdgpu`](Self::amdgpu), with a choice of flags.
    pub fn amdgpu_with(&self, gfx: &str, convergence: Convergence) -> Result<PathBuf> {
        let variant = &convergence.name(gfx);
        let built = self
            .recipe(AMDGPU, gfx, convergence, target_dir(variant))?
            .code_object(&["-Clink-arg=--save-temps=precodegen"])?;
        let product = self.product(variant, "elf")?;
        fs::copy(built, &product)?;
        Ok(product)
    }

    /// How `cargo check` ends for NVPTX and for AMDGPU.
    pub fn check(&self, convergence: Convergence) -> [Result<String>; 2] {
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
        let mut flags = vec![sysroot::flag(triple, chip)?];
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
pub fn amd_chips() -> Result<Vec<String>> {
    let listing = output(Command::new("rustc").args(["--print=target-cpus", "--target", AMDGPU]))?;
    let is_one_chip = |name: &&str| name.starts_with("gfx") && !name.ends_with("generic");
    let chips = listing.split_whitespace().filter(is_one_chip);
    Ok(chips.map(String::from).collect())
}

/// Builds all of the project's own kernels for an AMD chip, as `CHIP.elf` in `folder`, and returns that file.
pub fn install_code_object(gfx: &str, folder: &Path) -> Result<PathBuf> {
    let cannot_write = || format!("cannot write to {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    let built = KernelCrate::new(&root().join("xtask/code-object")).amdgpu(gfx)?;
    let path = folder.join(format!("{gfx}.elf"));
    fs::copy(built, &path).with_context(cannot_write)?;
    Ok(path)
}

/// Writes the IR that the last AMDGPU build of crate `name` gave to code generation.
pub fn write_linked_ir(gfx: &str, convergence: Convergence, name: &str, file: &Path) -> Result<()> {
    let bitcode = format!("{AMDGPU}/release/deps/{name}.elf.0.5.precodegen.bc");
    let bitcode = target_dir(&convergence.name(gfx)).join(bitcode);
    output(Command::new("llvm-dis-22").arg(bitcode).arg("-o").arg(file)).map(drop)
}

/// The machine code of an AMD code object.
pub fn disassemble(file: &Path) -> Result<String> {
    output(
        Command::new("llvm-objdump-22")
            .args(["-d", "--symbolize-operands"])
            .arg(file),
    )
}

/// Assembles PTX for `sm_{sm}` and returns the cubin.
pub fn ptxas(ptx: &Path, sm: u32) -> Result<PathBuf> {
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
