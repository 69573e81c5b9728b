//! SPIR-V, by the recipe of `omnatomic-build`, with one build of `core` for every set of capabilities.

use crate::kernel_crate::{KernelCrate, target_dir};
use crate::shell::output;
use anyhow::{Context, Result};
use omnatomic_build::spirv::{cargo, module, rust_gpu};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Names the source of `core` for the installed rustc. rust-gpu's is another version, with its own.
const CORE_SOURCE: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";

impl KernelCrate<'_> {
    /// Builds for Vulkan 1.2, runs `spirv-val`, and returns the `.spv` file.
    ///
    /// `capabilities` are as in `cfg(target_feature)`: `Int64`, or `ext:SPV_EXT_..` for an extension.
    pub fn spirv(&self, capabilities: &[&str]) -> Result<PathBuf> {
        let features = self.features.join(",");
        let mut cargo = cargo(self.dir, Some(&features), &[], &[], &target_dir("spirv"))?;
        cargo.args(self.cargo_flags(capabilities)?);
        let built = module(cargo.env_remove(CORE_SOURCE));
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
        fs::copy(built, &product)?;
        output(
            Command::new(spirv_tool("spirv-val")?)
                .args(["--target-env", "vulkan1.2"])
                .arg(&product),
        )?;
        Ok(product)
    }

    /// Passes the capabilities and the parts as profile flags, which can spare the crates that they do
    /// not concern. `omnatomic-build` uses `RUSTFLAGS`, which builds `core` again for each set.
    fn cargo_flags(&self, capabilities: &[&str]) -> Result<Vec<String>> {
        let features: Vec<_> = capabilities.iter().map(|name| format!("+{name}")).collect();
        let common = [
            format!("-Ctarget-feature={}", features.join(",")),
            // Or rustc treats a tiny entry point as inline-only, and drops it.
            "-Zcross-crate-inline-threshold=never".into(),
        ];
        let set = |scope: &str, flags: &[String]| {
            let flags = Vec::from_iter(flags.iter().map(|flag| format!("'{flag}'"))).join(",");
            format!("--config=profile.release.{scope}rustflags=[{flags}]")
        };
        let mut flags = vec![
            "--quiet".into(),
            "-Zprofile-rustflags".into(),
            set("", &common),
        ];
        for spared in [
            "package.core.",
            "package.compiler_builtins.",
            "build-override.",
        ] {
            flags.push(set(spared, &[]));
        }
        if !self.without.is_empty() {
            let own = [&common[..], &self.cfg_flags()].concat();
            flags.push(set(&format!("package.{}.", self.package()?), &own));
        }
        Ok(flags)
    }

    fn package(&self) -> Result<String> {
        let manifest = fs::read_to_string(self.dir.join("Cargo.toml"))?;
        let name = manifest
            .lines()
            .find_map(|line| line.strip_prefix("name = "));
        Ok(name.context("the manifest names no package")?.into())
    }
}

/// A program of SPIRV-Tools: the toolchain's own, or else the one on the path.
pub fn spirv_tool(name: &str) -> Result<PathBuf> {
    let local = rust_gpu()?.0.join("bin").join(name);
    Ok(if local.exists() { local } else { name.into() })
}
