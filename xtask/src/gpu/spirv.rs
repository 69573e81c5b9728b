//! SPIR-V, by the recipe of `omnatomic-build`, with one build of `core` for every set of capabilities.

use super::{KernelCrate, lock_environment, target_dir};
use crate::shell::output;
use anyhow::{Context, Result};
use omnatomic_build::spirv::{builder, rust_gpu};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Names the source of `core` for the installed rustc. rust-gpu's is another version, with its own.
const CORE_SOURCE: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";

impl KernelCrate<'_> {
    /// Builds for Vulkan 1.2, runs `spirv-val`, and returns the `.spv` file.
    ///
    /// `capabilities` are as in `cfg(target_feature)`: `Int64`, or `ext:SPV_EXT_..` for an extension.
    pub(crate) fn spirv(&self, capabilities: &[&str]) -> Result<PathBuf> {
        let features = Some(self.features.join(","));
        let builder = builder(self.dir, features, &target_dir("spirv"))?;

        // `spirv-builder` has no way to set its child's environment, so ours is lent to it.
        let _turn = lock_environment();
        let core_source = env::var_os(CORE_SOURCE);
        // SAFETY: xtask reads the environment only through `std`, which locks it.
        let built = unsafe {
            env::set_var("RUSTGPU_CARGOFLAGS", cargo_flags(capabilities));
            env::remove_var(CORE_SOURCE);
            let built = builder.build();
            core_source.inspect(|source| env::set_var(CORE_SOURCE, source));
            built
        };
        let built = built.with_context(|| format!("building {} for SPIR-V", self.dir.display()))?;

        let variant: Vec<_> = capabilities
            .iter()
            .copied()
            .filter(|name| !name.starts_with("ext:"))
            .collect();
        let product = self.product(
            &variant.join("+").replace("GroupNonUniform", "Group"),
            "spv",
        )?;
        fs::copy(built.module.unwrap_single(), &product)?;
        output(
            Command::new(spirv_tool("spirv-val")?)
                .args(["--target-env", "vulkan1.2"])
                .arg(&product),
        )?;
        Ok(product)
    }
}

/// A program of SPIRV-Tools: the toolchain's own, or else the one on the path.
pub(crate) fn spirv_tool(name: &str) -> Result<PathBuf> {
    let local = rust_gpu()?.0.join("bin").join(name);
    Ok(if local.exists() { local } else { name.into() })
}

/// Passes the capabilities as profile flags, which can leave `core` out. `SpirvBuilder::capability`
/// puts them in `RUSTFLAGS`, which builds `core` again for each set.
fn cargo_flags(capabilities: &[&str]) -> String {
    let features: Vec<_> = capabilities.iter().map(|name| format!("+{name}")).collect();
    // Without the second flag rustc treats a tiny entry point as inline-only, and drops it.
    let mut flags = format!(
        "--quiet -Zprofile-rustflags --config=profile.release.rustflags=['-Ctarget-feature={}','-Zcross-crate-inline-threshold=never']",
        features.join(",")
    );
    for spared in [
        "package.core",
        "package.compiler_builtins",
        "build-override",
    ] {
        flags += &format!(" --config=profile.release.{spared}.rustflags=[]");
    }
    flags
}
