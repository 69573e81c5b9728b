//! What is built, and where the builds go.

use crate::shell;
use anyhow::{Context, Result};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

/// A library crate with entry points. Its default features are off.
#[derive(Clone, Copy)]
pub struct KernelCrate<'a> {
    /// The folder of its manifest.
    pub dir: &'a Path,
    /// The features to turn on.
    pub features: &'a [&'a str],
    /// Parts to leave out, each given to this crate alone as `--cfg without="part"`.
    pub without: &'a [&'a str],
}

impl<'a> KernelCrate<'a> {
    /// All its parts, and no feature.
    pub fn new(dir: &'a Path) -> Self {
        Self {
            dir,
            features: &[],
            without: &[],
        }
    }

    pub(crate) fn cfg_flags(&self) -> Vec<String> {
        let flag = |part| format!("--cfg=without=\"{part}\"");
        self.without.iter().map(flag).collect()
    }

    /// Where a build's result goes: one file for each crate, choice of code and `variant`.
    pub(crate) fn product(&self, variant: &str, extension: &str) -> Result<PathBuf> {
        let name = self
            .dir
            .file_name()
            .context("the crate's directory has no name")?
            .display();
        // Their names would be too long for a file's.
        let choices = (self.dir, self.features, self.without);
        let choices = BuildHasherDefault::<DefaultHasher>::new().hash_one(choices);
        let dir = target_dir("out");
        fs::create_dir_all(&dir)?;
        Ok(dir.join(format!("{name}.{choices:x}.{variant}.{extension}")))
    }
}

/// Builds with different flags would evict each other from one directory.
pub fn target_dir(name: &str) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    shell::root().join(target).join("gpu").join(name)
}
