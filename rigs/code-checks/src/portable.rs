//! `cargo xtask portable`: users' code builds for every GPU target, and what Vulkan lacks is refused
//! with the way out.

use anyhow::{Result, ensure};
use omnatomic_gpu_build::root;
use omnatomic_gpu_build::{KernelCrate, ptxas};
use rspirv::spirv::Capability;
use std::fs;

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

/// The same for the linker, which a build with any other error does not reach.
const LINK_REFUSALS: [(&str, &str); 1] = [("wide-math", "without `OpCapability Float64`")];

/// The same, in a build with [`FLOAT_ADD`].
const FLOAT_ADD_REFUSALS: [(&str, &str); 1] = [("native-bounds", "use an array of `Atomic`s")];
const FLOAT_ADD: [&str; 2] = ["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"];

const CASES: &str = "rigs/code-checks/cases/portable";

pub fn run() -> Result<()> {
    let dir = &root().join(CASES);
    let plain = fs::read(KernelCrate::new(dir).spirv(&[])?)?;
    let declared = rspirv::dr::load_bytes(plain)?.capabilities;
    let declared = declared
        .iter()
        .map(|line| line.operands[0].unwrap_capability());
    ensure!(
        declared.eq([Capability::Shader, Capability::VulkanMemoryModel]),
        "the library brought in a capability"
    );
    let all = KernelCrate {
        features: &["plain-floats"],
        ..KernelCrate::new(dir)
    };
    let subgroups = [
        "GroupNonUniform",
        "GroupNonUniformBallot",
        "GroupNonUniformShuffle",
    ];
    all.spirv(&[&FLOAT_ADD[..], &subgroups].concat())?;
    let all = KernelCrate {
        features: &["plain-floats", "nalgebra"],
        ..all
    };
    ptxas(&all.nvptx(90, 83)?, 90)?;
    all.amdgpu("gfx942")?;

    let moved = KernelCrate {
        features: &["moved-cell"],
        ..KernelCrate::new(dir)
    };
    for built in [moved.nvptx(90, 83), moved.amdgpu("gfx942")] {
        let refused = built.is_err_and(|error| error.to_string().contains("must stay where it is"));
        ensure!(refused, "a `Global` cell in a struct can be moved");
    }

    refused(&REFUSALS, &[])?;
    refused(&LINK_REFUSALS, &[])?;
    refused(&FLOAT_ADD_REFUSALS, &FLOAT_ADD)?;
    println!(
        "builds for SPIR-V, NVPTX and AMDGPU; {} misuses refused on SPIR-V",
        REFUSALS.len() + LINK_REFUSALS.len() + FLOAT_ADD_REFUSALS.len()
    );
    crate::missing_flags::check()
}

fn refused(refusals: &[(&str, &str)], capabilities: &[&str]) -> Result<()> {
    let misuses = KernelCrate {
        dir: &root().join(CASES),
        features: &Vec::from_iter(refusals.iter().map(|&(feature, _)| feature)),
        without: &[],
    };
    let errors = misuses.spirv(capabilities).err();
    let errors = errors.map(|it| format!("{it:#}")).unwrap_or_default();
    for (feature, way_out) in refusals {
        ensure!(
            errors.contains(way_out),
            "`{feature}` should be refused with \"{way_out}\":\n{errors}"
        );
    }
    Ok(())
}
