//! Builds a kernel crate for a GPU target, and validates the result.

mod llvm;
mod spirv;

pub(crate) use llvm::{Convergence, amd_chips, disassemble, linked_bitcode, ptxas};
pub(crate) use omnatomic_build::{llvm::CONVERGENCE, spirv::rust_gpu};
pub(crate) use spirv::spirv_tool;

use crate::shell;
use anyhow::{Context, Result};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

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
        // Their names would be too long for a file's.
        let features = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.features);
        let dir = target_dir("out");
        fs::create_dir_all(&dir)?;
        Ok(dir.join(format!("{name}.{features:x}.{variant}.{extension}")))
    }
}

/// Builds with different flags would evict each other from one directory.
pub(crate) fn target_dir(name: &str) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    shell::root().join(target).join("gpu").join(name)
}

/// Held while a SPIR-V build alters the environment, and by any build of `core` that must not see that.
fn lock_environment() -> MutexGuard<'static, ()> {
    static ENVIRONMENT: Mutex<()> = Mutex::new(());
    ENVIRONMENT.lock().unwrap_or_else(PoisonError::into_inner)
}
