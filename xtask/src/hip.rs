//! `cargo xtask hip`: builds the project's kernels for AMD chips, where `--device hip` finds them.

use crate::gpu::KernelCrate;
use crate::images::{CRATES, all_features};
use crate::shell::{cache, root};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as gfx942 or gfx1100, as `omnatomic devices` prints it.
    #[arg(required = true, value_name = "CHIP", value_parser = chip)]
    chips: Vec<String>,
    /// The folder to install in [default: omnatomic/hip in the user's cache]
    #[arg(long, env = "OMNATOMIC_HIP_KERNELS", value_name = "FOLDER")]
    out: Option<PathBuf>,
}

/// LLVM only warns of a name that it does not know, and then builds for no chip at all.
fn chip(name: &str) -> Result<String> {
    let known = crate::gpu::amd_chips()?;
    let found = known.into_iter().find(|chip| chip == name);
    found.context("the compiler has no such AMD chip; `omnatomic devices` prints yours")
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let folder = match &args.out {
        Some(folder) => folder.clone(),
        None => cache()?.join("omnatomic/hip"),
    };
    for chip in &args.chips {
        eprintln!("building the kernels for {chip}");
        println!("{}", install(chip, &folder)?.display());
    }
    Ok(())
}

/// Returns the code object's path.
pub(crate) fn install(chip: &str, folder: &Path) -> Result<PathBuf> {
    let cannot_write = || format!("cannot write to {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    let (name, images) = CRATES[0];
    let kernels = KernelCrate {
        dir: &root().join(name),
        features: &all_features(images),
    };
    let (built, path) = (kernels.amdgpu(chip)?, folder.join(format!("{chip}.elf")));
    fs::copy(built, &path).with_context(cannot_write)?;
    Ok(path)
}
