//! The project's own build steps: `cargo xtask --help`.

mod hip;
mod images;
mod kernels;
mod shim;

use clap::Parser;
use omnatomic_code_checks::{execute, portable, snapshots, starters, verify};
use omnatomic_gpu_build::pinned;

/// Builds and checks generated code. First run `eval "$(tools/install-gpu-tools)"` and `tools/install-rust-gpu`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build users' code for every GPU target, and check what SPIR-V must refuse.
    Portable,
    /// Refresh the snapshots of the main cells' x86-64 and AArch64 code.
    Snapshots(pinned::Args),
    /// Build, validate and refresh the committed PTX and SPIR-V.
    Kernels(kernels::Args),
    /// Build and install the kernels that `--device hip` runs. This needs only Rust and its rust-src.
    Hip(hip::Args),
    /// Build and refresh the bitcode shim of the AMDGPU back end.
    Shim(pinned::Args),
    /// Build the starter crates by the steps in their READMEs.
    Starters(starters::Args),
    /// Check the code that each GPU back end generates.
    Verify(verify::Args),
    /// Run the conformance suite on the AMDGPU back end's IR, in waves of 32 and 64, and `--device hip` over it.
    Execute,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Portable => portable::run(),
        Task::Snapshots(args) => snapshots::run(&args),
        Task::Kernels(args) => kernels::run(&args),
        Task::Hip(args) => hip::run(&args),
        Task::Shim(args) => shim::run(&args),
        Task::Starters(args) => starters::run(&args),
        Task::Verify(args) => verify::run(&args),
        Task::Execute => execute::run(),
    }
}
