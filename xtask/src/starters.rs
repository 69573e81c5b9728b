//! `cargo xtask starters`: copies each starter out of the checkout, runs the `sh` blocks of its README
//! there, and looks at the result.

use crate::gpu;
use crate::shell::{output, root};
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The starters to build [default: all]
    #[arg(value_parser = STARTERS)]
    only: Vec<String>,
}

const STARTERS: [&str; 4] = ["amd", "nvidia", "portable", "vulkan"];

pub(crate) fn run(args: &Args) -> Result<()> {
    for name in STARTERS {
        if !args.only.is_empty() && !args.only.iter().any(|only| only == name) {
            continue;
        }
        let outside = tempfile::tempdir()?;
        let dir = &outside.path().join("a copy");
        output(
            Command::new("cp")
                .arg("-r")
                .args([&root().join("starters").join(name), dir]),
        )?;
        let readme = fs::read_to_string(dir.join("README.md"))?;
        let blocks = readme.split("```");
        let steps = Vec::from_iter(blocks.filter_map(|block| block.strip_prefix("sh\n")));
        match name {
            "amd" => follow(name, dir, &steps.concat()).and_then(|_| amd(dir))?,
            "nvidia" => follow(name, dir, &steps.concat()).and_then(|_| nvidia(dir))?,
            "portable" => portable(dir, &steps)?,
            _ => {
                let printed = follow(name, dir, &steps.concat())?;
                let ran = printed.contains("counts [1024, ");
                ensure!(ran, "the kernel did not run:\n{printed}");
            }
        }
        println!("{name}: ok");
    }
    Ok(())
}

/// Runs steps in the copy of a starter, and returns all that they printed, in which no lint may warn.
fn follow(name: &str, dir: &Path, steps: &str) -> Result<String> {
    let (toolchain, backend) = gpu::rust_gpu()?;
    let printed = output(
        Command::new("bash")
            .current_dir(dir)
            .args(["-ec", &format!("exec 2>&1\n{steps}")])
            .env("OMNATOMIC", root())
            .env("CARGO_TARGET_DIR", gpu::target_dir("starters").join(name))
            .env("RUST_GPU_TOOLCHAIN", toolchain)
            .env("RUST_GPU_BACKEND", backend),
    )?;
    // A lint points into the source. rustc's note that `+ptx83` is unstable cannot be turned off.
    ensure!(!printed.contains(" --> "), "{name} warns:\n{printed}");
    Ok(printed)
}

/// Its program compares each device with a serial loop. A change to the kernel must reach every image.
fn portable(dir: &Path, steps: &[&str]) -> Result<()> {
    let &[test, launch] = steps else {
        bail!("its README should have two blocks of steps");
    };
    let printed = follow("portable", dir, test)?;
    ensure!(printed.contains("1 passed"), "no test ran:\n{printed}");

    // For HIP the stand-in reads the code object's metadata, and runs IR of the same source.
    let kernels = gpu::KernelCrate {
        dir: &dir.join("kernels"),
        features: &[],
    };
    kernels.amdgpu("gfx942")?;
    output(
        Command::new("llvm-dis-22")
            .arg(gpu::linked_bitcode("gfx942", "kernels"))
            .arg("-o")
            .arg(dir.join("gfx942.ll")),
    )?;
    let library = stand_in()?;
    for name in ["libcuda.so.1", "libamdhip64.so"] {
        symlink(&library, dir.join(name))?;
    }
    let launch = format!("LD_LIBRARY_PATH=\"$PWD\" {}", launch.trim_end());
    let printed = follow("portable", dir, &launch)?;
    for device in ["cpu", "vulkan:0", "cuda:0", "hip:0"] {
        let ran = printed.contains(&format!("\n{device}: ["));
        ensure!(ran, "the kernel did not run on {device}:\n{printed}");
    }

    let kernel = dir.join("kernels/src/lib.rs");
    let wrong = fs::read_to_string(&kernel)?.replace(".add(1, ", ".add(2, ");
    fs::write(kernel, wrong)?;
    for device in ["cpu", "vulkan:0", "cuda:0"] {
        let caught = follow("portable", dir, &format!("{launch} {device}"))
            .is_err_and(|error| error.to_string().contains(&format!("failed: on {device}")));
        ensure!(caught, "a wrong kernel went unnoticed on {device}");
    }
    Ok(())
}

/// Builds the stand-in for the GPUs' drivers.
fn stand_in() -> Result<PathBuf> {
    let messages = output(
        Command::new("cargo")
            .current_dir(root())
            .args(["build", "--package=omnatomic-stand-in"])
            .arg("--message-format=json-render-diagnostics"),
    )?;
    let built = messages.rsplit('"').find(|word| word.ends_with(".so"));
    built.map(PathBuf::from).context("cargo made no library")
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
    let ptx = dir.join("histogram.ptx");
    gpu::ptxas(&ptx, 90)?;
    let adds = [
        "red.relaxed.cta.shared.add.u32",
        "red.relaxed.gpu.global.add.u32",
        "red.relaxed.gpu.global.add.f32",
    ];
    expect_adds(&fs::read_to_string(ptx)?, adds, ["call", ".cas."])
}

fn amd(dir: &Path) -> Result<()> {
    let code = gpu::disassemble(&dir.join("histogram.elf"))?;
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
