//! Builds a kernel crate for a GPU target, and validates the result.

mod llvm;
mod spirv;

pub(crate) use llvm::ptxas;

use crate::shell;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// A library crate with entry points. Its default features are off.
#[derive(Clone, Copy)]
pub(crate) struct KernelCrate<'a> {
    pub(crate) dir: &'a Path,
    pub(crate) features: &'a [&'a str],
}

impl KernelCrate<'_> {
    /// Where a build's result goes: one file for each crate, feature set and `variant`.
    fn product(&self, variant: &str, extension: &str) -> Result<PathBuf> {
        let name = self
            .dir
            .file_name()
            .context("the crate's directory has no name")?
            .display();
        let features = self.features.join("+").replace('/', "-");
        let dir = target_dir("out");
        fs::create_dir_all(&dir)?;
        Ok(dir.join(format!("{name}.{features}.{variant}.{extension}")))
    }
}

/// Builds with different flags would evict each other from one directory.
fn target_dir(name: &str) -> PathBuf {
    shell::root().join("target/gpu").join(name)
}
