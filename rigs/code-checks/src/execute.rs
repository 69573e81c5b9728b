//! `cargo xtask execute`: runs the conformance suite on the AMDGPU back end's IR, and the program
//! on a stand-in for the HIP runtime.

use anyhow::{Result, ensure};
use omnatomic_gpu_build::{Convergence, KernelCrate, install_code_object, root, write_linked_ir};
use std::fs;
use std::process::Command;

/// One chip with waves of 64 lanes, and one with 32.
const CHIPS: [&str; 2] = ["gfx942", "gfx1100"];

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for gfx in CHIPS {
        install_code_object(gfx, folder.path())?;
        let ir = folder.path().join(format!("{gfx}.ll"));
        write_linked_ir(gfx, Convergence::Flags, "omnatomic_code_object", &ir)?;
    }
    // The project's own kernels have no safe launch, so its tests take the examples'.
    let examples = folder.path().join("examples");
    fs::create_dir(&examples)?;
    let built = KernelCrate::new(&root().join("examples")).amdgpu("gfx942")?;
    fs::copy(built, examples.join("gfx942.elf"))?;
    let ir = examples.join("gfx942.ll");
    write_linked_ir("gfx942", Convergence::Flags, "omnatomic_examples", &ir)?;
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
