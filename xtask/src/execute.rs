//! `cargo xtask execute`: runs the conformance suite on the AMDGPU back end's IR, and the program
//! on a stand-in for the HIP runtime.

use crate::gpu::linked_bitcode;
use crate::hip;
use crate::shell::{output, root};
use anyhow::{Result, ensure};
use std::process::Command;

/// One chip with waves of 64 lanes, and one with 32.
const CHIPS: [&str; 2] = ["gfx942", "gfx1100"];

pub(crate) fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for gfx in CHIPS {
        hip::install(gfx, folder.path())?;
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
        .args(["test", "--workspace", "--test", "amdgpu", "--test", "hip"])
        .args(["--", "--ignored"])
        .env("OMNATOMIC_HIP_KERNELS", folder.path())
        .env("STAND_IN_IR", folder.path())
        .status()?;
    ensure!(status.success(), "the AMDGPU back end failed the suite");
    Ok(())
}
