//! The project's own build steps: `cargo xtask --help`.

mod gpu;
mod images;
mod kernels;
mod peers;
mod shell;
mod shim;

use clap::Parser;

/// Builds and checks generated code. First run `eval "$(tools/install-gpu-tools)"` and `tools/install-rust-gpu`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build, validate and refresh the committed PTX and SPIR-V.
    Kernels(kernels::Args),
    /// Build and refresh the bitcode shim of the AMDGPU back end.
    Shim(shim::Args),
    /// Time the scatter workloads beside OpenMP, PyTorch and NumPy.
    Peers(peers::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Kernels(args) => kernels::run(&args),
        Task::Shim(args) => shim::run(&args),
        Task::Peers(args) => peers::run(&args),
    }
}
