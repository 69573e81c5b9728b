//! `cargo xtask shim`: the bitcode through which `omnatomic` reaches AMDGPU's scoped atomics.

// The library's own files, so that both sides agree on every selector.
#[allow(dead_code, unreachable_pub)]
#[path = "../../../crates/omnatomic/src/backend/code.rs"]
mod code;
mod ir;
#[path = "../../../crates/omnatomic/src/backend/amdgpu/table.rs"]
#[allow(dead_code)]
mod table;

use anyhow::Result;
use code::Code;
use omnatomic_gpu_build::pinned;
use omnatomic_gpu_build::{output, root};
use std::fs;
use std::process::Command;

const ARCHIVE: &str = "crates/omnatomic/src/backend/amdgpu/generated/libomnatomic_shim.a";

pub(crate) fn run(args: &pinned::Args) -> Result<()> {
    let dir = root().join("target/gpu/shim");
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("shim.ll"), ir::module())?;
    // An archive is updated in place, so start from none.
    fs::write(dir.join("shim.a"), "!<arch>\n")?;
    output(
        Command::new("llvm-as-22")
            .current_dir(&dir)
            .args(["shim.ll", "-o", "shim.o"]),
    )?;
    output(
        Command::new("llvm-ar-22")
            .current_dir(&dir)
            .args(["rcsD", "shim.a", "shim.o"]),
    )?;

    args.pin(ARCHIVE, &fs::read(dir.join("shim.a"))?)
}
