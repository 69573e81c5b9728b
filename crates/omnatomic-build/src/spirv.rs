//! SPIR-V, through stock `spirv-builder`.

use crate::shell::cache;
use anyhow::{Result, ensure};
use spirv_builder::SpirvBuilder;
use std::env;
use std::path::{Path, PathBuf};

pub(crate) const TOOLCHAIN: &str = "RUST_GPU_TOOLCHAIN";
pub(crate) const BACKEND: &str = "RUST_GPU_BACKEND";

/// rust-gpu's toolchain, and its code generator.
pub fn rust_gpu() -> Result<(PathBuf, PathBuf)> {
    let toolchain = match env::var_os(TOOLCHAIN) {
        Some(name) => PathBuf::from(name),
        None => cache()?.join("rust-gpu-local"),
    };
    let backend = env::var_os(BACKEND).map_or_else(
        || toolchain.join("lib/librustc_codegen_spirv.so"),
        PathBuf::from,
    );
    Ok((toolchain, backend))
}

/// A build for Vulkan 1.2, with no capability yet. `features` stand in place of the default ones.
pub fn builder(dir: &Path, features: Option<String>, target_dir: &Path) -> Result<SpirvBuilder> {
    let (toolchain, backend) = rust_gpu()?;
    ensure!(
        backend.is_file(),
        "{} does not exist: run omnatomic's tools/install-rust-gpu, or set {TOOLCHAIN} and {BACKEND}",
        backend.display()
    );
    let mut builder = SpirvBuilder::new(dir, "spirv-unknown-vulkan1.2")
        .rustc_codegen_spirv_location(backend)
        .shader_crate_default_features(features.is_none())
        .shader_crate_features(features)
        // Unused bindings stay, so that every image of a kernel has one layout.
        .preserve_bindings(true)
        .target_dir_path(target_dir);
    builder.toolchain_overwrite = Some(toolchain.display().to_string());
    Ok(builder)
}
