//! The targets, and building generated source for one.

use super::cell::{Cell, Holder, Op, Order, Scope, Ty};
use super::listing::{self, Listing};
use super::read::{amd, ptx, spirv};
use anyhow::{Context, Result, ensure};
use omnatomic_gpu_build::{self as gpu, Convergence, KernelCrate};
use omnatomic_gpu_build::{output, root};
use std::path::PathBuf;
use std::process::Command;
use std::{fmt, fs};

/// The library's path is absolute, since the target directory can be anywhere.
const MANIFEST: &str = r#"[package]
name = "cells"
edition = "2024"

[dependencies]
# Later versions bring a procedural macro, which each target would build again.
half = { version = "=2.4.1", default-features = false }
num-complex = { version = "0.4", default-features = false }
omnatomic = { path = '{library}', features = ["half", "num-complex"] }

[profile.release.build-override]
opt-level = 0

[workspace]
"#;

const CAPABILITIES: [&str; 12] = [
    "Int8",
    "Int16",
    "Int64",
    "Int64Atomics",
    "Float64",
    "VulkanMemoryModelDeviceScope",
    "AtomicFloat32AddEXT",
    "AtomicFloat64AddEXT",
    "ext:SPV_EXT_shader_atomic_float_add",
    "GroupNonUniform",
    "GroupNonUniformBallot",
    "GroupNonUniformShuffle",
];

/// How a build tells the library its chip and PTX version.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Told {
    /// `-Ctarget-cpu` alone, so the version is rustc's default.
    Chip,
    /// `-Ctarget-feature=+ptxNN` as well.
    Version,
    /// Only `compute_NN` features, as Rust-CUDA sets them.
    Compute,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// A version of 83 is PTX 8.3.
    Ptx {
        sm: u32,
        version: u32,
        told: Told,
    },
    Amd(&'static str),
    /// With every capability that the library reads, or with none.
    SpirV {
        extended: bool,
    },
}

/// A compiled kernel.
pub(super) struct Kernel {
    /// PTX, AMD machine code or SPIR-V.
    pub(super) code: Listing,
    /// On AMD, the atomic instructions of its LLVM IR.
    pub(super) ir: Listing,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ptx {
                sm,
                told: Told::Chip,
                ..
            } => write!(f, "sm_{sm}"),
            Self::Ptx {
                sm,
                version,
                told: Told::Version,
            } => write!(f, "sm_{sm}-ptx{version}"),
            Self::Ptx {
                sm,
                told: Told::Compute,
                ..
            } => write!(f, "compute_{sm}"),
            Self::Amd(gfx) => f.write_str(gfx),
            Self::SpirV { extended: true } => f.write_str("spirv"),
            Self::SpirV { extended: false } => f.write_str("spirv-base"),
        }
    }
}

impl Target {
    /// Whether the library offers the cell here.
    pub(super) fn has(self, cell: Cell) -> bool {
        if cell.ty == Ty::U128 {
            let least = if cell.scope == Scope::System { 84 } else { 83 };
            return matches!(self, Self::Ptx { sm: 90.., version, .. } if version >= least);
        }
        let Self::SpirV { extended } = self else {
            return true;
        };
        let held = match (cell.holder, cell.ty) {
            (Holder::Packed, _) => extended,
            (_, Ty::U32 | Ty::I32 | Ty::Usize | Ty::Isize | Ty::F32) => true,
            (_, Ty::U64 | Ty::I64 | Ty::F64) => extended,
            // rust-gpu cannot compile a `Result` of a struct.
            (_, Ty::Complex) => extended && (!cell.op.can_fail() || cell.op == Op::Update),
            _ => false,
        };
        held && cell.scope != Scope::System && ![cell.order, cell.failure].contains(&Order::SeqCst)
    }

    pub(super) fn is_as_rust_cuda(self) -> bool {
        matches!(self, Self::Ptx { told, .. } if told == Told::Compute)
    }

    /// Where this target's generated files go.
    pub(super) fn dir(self) -> PathBuf {
        root().join(format!("target/gpu/verify/cells-{self}"))
    }

    /// Compiles `source`, and returns the PTX, code object or validated SPIR-V.
    pub(super) fn compile(self, source: &str) -> Result<PathBuf> {
        self.compile_with(Convergence::Flags, source)
    }

    fn compile_with(self, convergence: Convergence, source: &str) -> Result<PathBuf> {
        let dir = &self.dir();
        fs::create_dir_all(dir.join("src"))?;
        fs::write(
            dir.join("Cargo.toml"),
            MANIFEST.replace(
                "{library}",
                &root().join("crates/omnatomic").to_string_lossy(),
            ),
        )?;
        fs::write(
            dir.join("src/lib.rs"),
            include_str!("templates/prelude.rs").to_string() + source,
        )?;
        let krate = KernelCrate::new(dir);
        match self {
            Self::Ptx {
                sm,
                version,
                told: Told::Version,
            } => {
                let flag = format!("-Ctarget-feature=+ptx{version}");
                krate.nvptx_with(&self.to_string(), sm, &[flag], convergence)
            }
            Self::Ptx {
                sm,
                told: Told::Chip,
                ..
            } => krate.nvptx_with(&self.to_string(), sm, &[], convergence),
            Self::Ptx {
                sm,
                version,
                told: Told::Compute,
            } => {
                // rustc builds for a chip too old to count, and the header is then put right.
                let levels = [60, 61, 70, 75, 80, 86, 89, 90]
                    .into_iter()
                    .filter(|&level| level <= sm);
                let mut flags: Vec<_> = levels
                    .map(|level| format!("--cfg=target_feature=\"compute_{level}\""))
                    .collect();
                flags.extend(
                    [
                        "-Aexplicit_builtin_cfgs_in_flags",
                        "-Ctarget-feature=+ptx70",
                    ]
                    .map(String::from),
                );
                let file = krate.nvptx_with(&self.to_string(), 52, &flags, convergence)?;
                let text = fs::read_to_string(&file)?;
                for count in ["clz.b64", "popc.b64"] {
                    ensure!(!text.contains(count), "Rust-CUDA miscompiles {count}");
                }
                let (_, body) = text.split_once(".address_size").context("no PTX header")?;
                fs::write(
                    &file,
                    format!("{}\n.address_size{body}", header(sm, version)),
                )?;
                Ok(file)
            }
            Self::Amd(gfx) => krate.amdgpu_with(gfx, convergence),
            Self::SpirV { extended } => krate.spirv(if extended { &CAPABILITIES } else { &[] }),
        }
    }

    /// Compiles and assembles `source`, and returns its `count` kernels in order.
    pub(super) fn build(self, source: &str, count: usize) -> Result<Vec<Kernel>> {
        self.build_with(Convergence::Flags, source, count)
    }

    pub(super) fn build_with(
        self,
        convergence: Convergence,
        source: &str,
        count: usize,
    ) -> Result<Vec<Kernel>> {
        let file = self.compile_with(convergence, source)?;
        let (mut code, mut ir) = match self {
            Self::Ptx { sm, version, .. } => {
                let text = fs::read_to_string(&file)?;
                ensure!(
                    text.contains(&header(sm, version)),
                    "{} lacks the header {}",
                    file.display(),
                    header(sm, version)
                );
                gpu::ptxas(&file, sm)?;
                (listing::parse(&text, &ptx::SYNTAX), Default::default())
            }
            Self::Amd(gfx) => {
                let ir = file.with_extension("ll");
                gpu::write_linked_ir(gfx, convergence, "cells", &ir)?;
                let ir = fs::read_to_string(ir)?;
                (
                    listing::parse(&gpu::disassemble(&file)?, &amd::MACHINE),
                    listing::parse(&ir, &amd::IR),
                )
            }
            Self::SpirV { .. } => {
                let text = output(Command::new(gpu::spirv_tool("spirv-dis")?).arg(&file))?;
                (
                    listing::parse(&spirv::name_kernels(&text), &spirv::SYNTAX),
                    Default::default(),
                )
            }
        };
        let kernels = (0..count).map(|index| {
            let name = format!("k{index}");
            let code = code
                .remove(&name)
                .with_context(|| format!("{} has no kernel {name}", file.display()))?;
            Ok(Kernel {
                code,
                ir: ir.remove(&name).unwrap_or_default(),
            })
        });
        kernels.collect()
    }
}

fn header(sm: u32, version: u32) -> String {
    format!(
        ".version {}.{}\n.target sm_{sm}",
        version / 10,
        version % 10
    )
}
