//! `cargo xtask starters`: runs the `sh` blocks of each starter's README, and looks at the result.

use crate::gpu;
use crate::shell::{output, root};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The starters to build [default: all]
    #[arg(value_parser = STARTERS)]
    only: Vec<String>,
}

const STARTERS: [&str; 3] = ["amd", "nvidia", "vulkan"];

pub(crate) fn run(args: &Args) -> Result<()> {
    for name in STARTERS {
        if !args.only.is_empty() && !args.only.iter().any(|only| only == name) {
            continue;
        }
        let dir = root().join("starters").join(name);
        let readme = fs::read_to_string(dir.join("README.md"))?;
        let blocks = readme
            .split("```")
            .filter_map(|block| block.strip_prefix("sh\n"));
        let mut shell = Command::new("bash");
        shell
            .current_dir(&dir)
            .args(["-ec", &blocks.collect::<String>()])
            .env_remove("CARGO_TARGET_DIR");
        if name == "vulkan" {
            let (toolchain, backend) = gpu::rust_gpu()?;
            shell
                .env("RUST_GPU_TOOLCHAIN", toolchain)
                .env("RUST_GPU_BACKEND", backend)
                .env_remove(gpu::CORE_SOURCE);
        }
        let printed = output(&mut shell)?;
        match name {
            "amd" => amd(&dir)?,
            "nvidia" => nvidia(&dir)?,
            _ => ensure!(
                printed.contains("counts [1024, "),
                "the kernel did not run:\n{printed}"
            ),
        }
        println!("{name}: ok");
    }
    Ok(())
}

/// Each of the kernel's three adds must be one inlined instruction.
fn expect_adds(code: &str, adds: [&str; 3], never: [&str; 2]) -> Result<()> {
    for add in adds {
        ensure!(
            code.matches(add).count() == 1,
            "not exactly one `{add}` in\n{code}"
        );
    }
    ensure!(
        !never.iter().any(|word| code.contains(word)),
        "a call or a retry loop in\n{code}"
    );
    Ok(())
}

fn nvidia(dir: &Path) -> Result<()> {
    let ptx = dir.join("target/histogram.ptx");
    gpu::ptxas(&ptx, 90)?;
    let adds = [
        "red.relaxed.cta.shared.add.u32",
        "red.relaxed.gpu.global.add.u32",
        "red.relaxed.gpu.global.add.f32",
    ];
    expect_adds(&fs::read_to_string(ptx)?, adds, ["call", ".cas."])
}

fn amd(dir: &Path) -> Result<()> {
    let code = gpu::disassemble(&dir.join("target/amdgcn-amd-amdhsa/release/histogram.elf"))?;
    expect_adds(
        &code,
        [
            "ds_add_u32 ",
            "global_atomic_add ",
            "global_atomic_add_f32 ",
        ],
        ["s_swappc", "cmpswap"],
    )
}
