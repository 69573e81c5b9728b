//! Builds a kernel crate for a GPU target, validates the result, and keeps generated files fresh.
//! The generators in `xtask` and the checks in `rigs/code-checks` share it.

mod kernel_crate;
mod llvm;
pub mod pinned;
mod shell;
mod spirv;

pub use kernel_crate::{KernelCrate, target_dir};
pub use llvm::{Convergence, amd_chips, disassemble, install_code_object, ptxas, write_linked_ir};
pub use omnatomic_build::{llvm::CONVERGENCE, spirv::rust_gpu};
pub use shell::{cache, output, root};
pub use spirv::spirv_tool;
