//! `cargo xtask execute`: runs the conformance suite on the AMDGPU back end's IR.

use crate::gpu::{KernelCrate, linked_bitcode};
use crate::shell::{output, root};
use anyhow::{Result, ensure};
use std::process::Command;

/// One chip with waves of 64 lanes, and one with 32.
const CHIPS: [&str; 2] = ["gfx942", "gfx1100"];

pub(crate) fn run() -> Result<()> {
    let kernels = KernelCrate {
        dir: &root().join("crates/omnatomic-kernels"),
        features: &["conformance", "scatter"],
    };
    let folder = tempfile::tempdir()?;
    for gfx in CHIPS {
        kernels.amdgpu(gfx)?;
        output(
            Command::new("llvm-dis-22")
                .arg(linked_bitcode(gfx, "omnatomic_kernels"))
                .arg("-o")
                .arg(folder.path().join(format!("{gfx}.ll"))),
        )?;
    }
    // Not a dependency: this program must build while the images that the suite embeds are stale.
    let status = Command::new("cargo")
        .current_dir(root())
        .args(["test", "--workspace", "--test", "amdgpu", "--", "--ignored"])
        .env("OMNATOMIC_AMDGPU_IR", folder.path())
        .status()?;
    ensure!(status.success(), "the AMDGPU back end failed the suite");
    Ok(())
}
