//! `cargo xtask starters`: copies each starter out of the checkout, runs the `sh` blocks of its README
//! there, and looks at the result.

use anyhow::{Context, Result, bail, ensure};
use omnatomic_gpu_build as gpu;
use omnatomic_gpu_build::{output, root};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Args {
    /// The starters to build [default: all]
    #[arg(value_parser = STARTERS)]
    only: Vec<String>,
}

const STARTERS: [&str; 5] = ["amd", "nvidia", "portable", "vulkan", "wgpu"];
/// For the portable starter, itself included.
const MAX_CRATES: usize = 35;

pub fn run(args: &Args) -> Result<()> {
    for name in STARTERS {
        if !args.only.is_empty() && !args.only.iter().any(|only| only == name) {
            continue;
        }
        let outside = tempfile::tempdir()?;
        let dir = &outside.path().join("a copy");
        copy(name, dir)?;
        let readme = fs::read_to_string(dir.join("README.md"))?;
        let blocks = readme.split("```");
        let steps = Vec::from_iter(blocks.filter_map(|block| block.strip_prefix("sh\n")));
        match name {
            "amd" => follow(name, dir, &steps.concat()).and_then(|_| amd(dir))?,
            "nvidia" => follow(name, dir, &steps.concat()).and_then(|_| nvidia(dir))?,
            "portable" => portable(dir, &steps)?,
            "wgpu" => wgpu(dir, &steps.concat())?,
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

/// Copies a starter, and points it at the checkout as its README says.
fn copy(name: &str, dir: &Path) -> Result<()> {
    let starter = root().join("starters").join(name);
    fs::create_dir_all(dir)?;
    for entry in fs::read_dir(starter)? {
        let entry = entry?;
        if entry.file_name() != "target" {
            output(Command::new("cp").arg("-r").arg(entry.path()).arg(dir))?;
        }
    }
    let manifest = dir.join("Cargo.toml");
    let crates = root().join("crates").display().to_string();
    let moved = fs::read_to_string(&manifest)?.replace("../../crates", &crates);
    Ok(fs::write(manifest, moved)?)
}

/// It is kept between runs. Only under a folder named `target` does cargo take an unpacked package to
/// be outside the checkout's workspace.
fn target_dir(name: &str) -> PathBuf {
    // These two share one build of wgpu.
    let name = if name == "vulkan" { "wgpu" } else { name };
    gpu::target_dir("starters").join(name).join("target")
}

/// Runs steps in the copy of a starter, and returns all that they printed, in which no lint may warn.
fn follow(name: &str, dir: &Path, steps: &str) -> Result<String> {
    let (toolchain, backend) = gpu::rust_gpu()?;
    let printed = output(
        Command::new("bash")
            .current_dir(dir)
            .args(["-ec", &format!("exec 2>&1\n{steps}")])
            .env("CARGO_TARGET_DIR", target_dir(name))
            .env("RUST_GPU_TOOLCHAIN", toolchain)
            .env("RUST_GPU_BACKEND", backend),
    )?;
    // A lint points into the source.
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

    is_light(dir)?;
    is_publishable(dir)?;

    // For HIP the stand-in reads the code object's metadata, and runs IR of the same source.
    gpu::KernelCrate::new(dir).amdgpu("gfx942")?;
    gpu::write_linked_ir(
        "gfx942",
        gpu::Convergence::Flags,
        "histogram",
        &dir.join("gfx942.ll"),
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

    let kernel = dir.join("src/lib.rs");
    let wrong = fs::read_to_string(&kernel)?.replace(".add(1, ", ".add(2, ");
    fs::write(&kernel, &wrong)?;
    for device in ["cpu", "vulkan:0", "cuda:0"] {
        let caught = follow("portable", dir, &format!("{launch} {device}"))
            .is_err_and(|error| error.to_string().contains(&format!("failed: on {device}")));
        ensure!(caught, "a wrong kernel went unnoticed on {device}");
    }

    // So must a cargo feature, without which this kernel stays wrong.
    let step = r#".add(2 - cfg!(feature = "right") as u32, "#;
    fs::write(kernel, wrong.replace(".add(2, ", step))?;
    let with_feature = r#"printf '[features]\nright = []\n' >> Cargo.toml
        LD_LIBRARY_PATH="$PWD" OMNATOMIC_TARGETS=sm_70 cargo run --features right cuda:0"#;
    follow("portable", dir, with_feature)?;
    Ok(())
}

/// Kernels that wgpu cannot run as they are meant.
const NOT_FOR_WGPU: &str = include_str!("../cases/not_for_wgpu.rs");

/// Its program compares the kernel with a serial loop. What would lose its meaning must not build.
fn wgpu(dir: &Path, steps: &str) -> Result<()> {
    let printed = follow("wgpu", dir, steps)?;
    let ran = printed.contains("agrees with a serial loop");
    ensure!(ran, "the kernel did not run:\n{printed}");

    let path = dir.join("src/lib.rs");
    let kernel = fs::read_to_string(&path)?;
    let failure_of = |source: String| -> Result<String> {
        fs::write(&path, source)?;
        let failure = follow("wgpu", dir, steps).err();
        Ok(failure.context("a wrong kernel passed")?.to_string())
    };
    let printed = failure_of(kernel.replace(".max(speed", ".store(speed"))?;
    ensure!(printed.contains("the maximum is wrong"), "{printed}");

    let printed = failure_of(kernel + NOT_FOR_WGPU)?;
    for refusal in [
        "`locks` acquires",
        "`fences` acquires",
        "`sized_at_launch` has `dynamic_shared`",
        "`takes_an_array` has an array",
    ] {
        ensure!(printed.contains(refusal), "no \"{refusal}\" in\n{printed}");
    }
    for name in ["`tally`", "`has_a_barrier`", "`left_out`"] {
        ensure!(!printed.contains(name), "{name} is refused:\n{printed}");
    }
    Ok(())
}

/// Every user builds these crates, whatever the targets.
fn is_light(dir: &Path) -> Result<()> {
    let tree = follow("portable", dir, "cargo tree --quiet --prefix=none")?;
    let crates = BTreeSet::from_iter(tree.lines().map(|line| line.trim_end_matches(" (*)")));
    ensure!(
        crates.len() <= MAX_CRATES,
        "it builds {} crates:\n{tree}",
        crates.len()
    );
    Ok(())
}

/// The package must hold all that its build script needs. The checkout stands in for the registry.
fn is_publishable(dir: &Path) -> Result<()> {
    let patches = [
        "omnatomic",
        "omnatomic-build",
        "omnatomic-kernel",
        "omnatomic-launch",
    ]
    .map(|name| {
        let path = root().join("crates").join(name);
        format!("patch.crates-io.{name}.path = '{}'\n", path.display())
    });
    // The build script's own cargo must find them too, so they go above the unpacked package as well.
    let config = target_dir("portable").join("package/.cargo");
    for folder in [dir.join(".cargo"), config] {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("config.toml"), patches.concat())?;
    }
    follow("portable", dir, "OMNATOMIC_TARGETS=sm_70 cargo package")?;
    Ok(fs::remove_dir_all(dir.join(".cargo"))?)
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
    let messages = follow("nvidia", dir, "cargo build --message-format=json")?;
    let built = messages.rsplit('"').find(|word| word.ends_with(".ptx"));
    let ptx = Path::new(built.context("its build script named no PTX")?);
    gpu::ptxas(ptx, 90)?;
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
