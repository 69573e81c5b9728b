//! `cargo xtask hip`: builds the project's kernels for AMD chips, where `--device hip` finds them.

use anyhow::{Context, Result};
use omnatomic_gpu_build::{amd_chips, install_code_object};
use std::path::PathBuf;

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
    let known = amd_chips()?;
    let found = known.into_iter().find(|chip| chip == name);
    found.context("the compiler has no such AMD chip; `omnatomic devices` prints yours")
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let folder = args.out.clone().or_else(omnatomic_installed::folder);
    let folder = folder.context("there is no home directory")?;
    for chip in &args.chips {
        eprintln!("building the kernels for {chip}");
        println!("{}", install_code_object(chip, &folder)?.display());
    }
    Ok(())
}
