//! `cargo xtask portable`: users' code builds for every GPU target, and what Vulkan lacks is refused
//! with the way out.

use crate::gpu::{KernelCrate, ptxas};
use crate::shell::root;
use anyhow::{Result, ensure};
use std::process::Command;
use std::{env, fs};

/// A feature of `cases/portable`, and what SPIR-V's refusal of it must say.
const REFUSALS: [(&str, &str); 9] = [
    ("seq-cst", "Vulkan has no `SeqCst`, so use `AcqRel`"),
    ("system-scope", "Vulkan has no `System`, so use `Device`"),
    ("run-time-ordering", "use a value from `omnatomic::order`"),
    ("byte-cell", "8 and 16-bit values go in `Packed`"),
    ("wide-cell", "need the `Int64Atomics` capability"),
    ("float-from-mut", "view a float through `AtomicSum`"),
    (
        "float-field",
        "a plain float needs the `AtomicFloat32AddEXT`",
    ),
    (
        "float-field",
        "SPIR-V cannot view a plain `f32` as an `AtomicSum`",
    ),
    ("opencl-default", "call the `_explicit` form"),
];

/// The same, in a build with [`FLOAT_ADD`].
const FLOAT_ADD_REFUSALS: [(&str, &str); 1] = [("native-bounds", "use an array of `Atomic`s")];
const FLOAT_ADD: [&str; 2] = ["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only build these features for SPIR-V. `spirv-builder` prints its errors, so they are read
    /// from a child process.
    #[arg(long, hide = true)]
    attempt: Vec<String>,
    /// The capabilities of that build.
    #[arg(long, hide = true)]
    capability: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let dir = &root().join("xtask/cases/portable");
    if !args.attempt.is_empty() {
        let features = &Vec::from_iter(args.attempt.iter().map(String::as_str));
        let capabilities = Vec::from_iter(args.capability.iter().map(String::as_str));
        return KernelCrate { dir, features }.spirv(&capabilities).map(drop);
    }

    let plain = fs::read(KernelCrate { dir, features: &[] }.spirv(&[])?)?;
    ensure!(
        capabilities(&plain) == [SHADER, VULKAN_MEMORY_MODEL],
        "the library brought in a capability"
    );
    let all = KernelCrate {
        dir,
        features: &["plain-floats"],
    };
    let subgroups = [
        "GroupNonUniform",
        "GroupNonUniformBallot",
        "GroupNonUniformShuffle",
    ];
    all.spirv(&[&FLOAT_ADD[..], &subgroups].concat())?;
    ptxas(&all.nvptx(90, 83)?, 90)?;
    all.amdgpu("gfx942")?;

    let moved = KernelCrate {
        dir,
        features: &["moved-cell"],
    };
    for built in [moved.nvptx(90, 83), moved.amdgpu("gfx942")] {
        let refused = built.is_err_and(|error| error.to_string().contains("must stay where it is"));
        ensure!(refused, "a `Global` cell in a struct can be moved");
    }

    refused(&REFUSALS, &[])?;
    refused(&FLOAT_ADD_REFUSALS, &FLOAT_ADD)?;
    println!(
        "builds for SPIR-V, NVPTX and AMDGPU; {} misuses refused on SPIR-V",
        REFUSALS.len() + FLOAT_ADD_REFUSALS.len()
    );
    crate::missing_flags::check()
}

fn refused(refusals: &[(&str, &str)], capabilities: &[&str]) -> Result<()> {
    let features = refusals.iter().map(|(feature, _)| ["--attempt", feature]);
    let capabilities = capabilities.iter().map(|name| ["--capability", name]);
    let attempt = Command::new(env::current_exe()?)
        .arg("portable")
        .args(features.chain(capabilities).flatten())
        .output()?;
    let errors = String::from_utf8_lossy(&attempt.stderr);
    for (feature, way_out) in refusals {
        ensure!(
            errors.contains(way_out),
            "`{feature}` should be refused with \"{way_out}\":\n{errors}"
        );
    }
    Ok(())
}

const SHADER: u32 = 1;
const VULKAN_MEMORY_MODEL: u32 = 5345;

/// A module's capabilities, which are two words each and follow its header of five.
fn capabilities(module: &[u8]) -> Vec<u32> {
    const OP_CAPABILITY: u32 = 2 << 16 | 17;
    let words: Vec<_> = module
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    words[5..]
        .chunks(2)
        .take_while(|pair| pair[0] == OP_CAPABILITY)
        .map(|pair| pair[1])
        .collect()
}
