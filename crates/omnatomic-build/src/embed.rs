//! What a build script calls.

use crate::llvm::{CONVERGENCE, NVPTX, Recipe};
use crate::target::Target;
use crate::{spirv, sysroot};
use anyhow::{Context, Result, ensure};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

const TARGETS: &str = "OMNATOMIC_TARGETS";

/// A `no_std` library crate whose entry points come from `kernel!`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernels {
    dir: PathBuf,
    features: Option<String>,
    targets: String,
}

impl Kernels {
    /// The crate in this folder, which a build script names from its own package's root.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            features: None,
            targets: String::new(),
        }
    }

    /// Builds it with these cargo features, in place of its default ones.
    pub fn features(mut self, features: &[&str]) -> Self {
        self.features = Some(features.join(","));
        self
    }

    /// The targets to build when `OMNATOMIC_TARGETS` is not set. By default there are none, and the
    /// kernels run only on the CPU.
    pub fn default_targets(mut self, targets: &str) -> Self {
        self.targets = targets.into();
        self
    }

    /// Builds an image for each target. `env!("OMNATOMIC_IMAGES")` then names a file to `include!`,
    /// which is an expression of type `&[omnatomic_launch::Image]`.
    ///
    /// # Errors
    /// If a target is unknown, its toolchain is missing, or the crate does not compile for it.
    pub fn embed(self) -> Result<()> {
        let out = PathBuf::from(env::var_os("OUT_DIR").context("`embed` is for build scripts")?);
        let dir = &path::absolute(&self.dir)?;
        ensure!(
            dir.join("Cargo.toml").is_file(),
            "{} holds no crate",
            dir.display()
        );
        for variable in [TARGETS, spirv::TOOLCHAIN, spirv::BACKEND] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let names = env::var(TARGETS).unwrap_or_else(|_| self.targets.clone());
        let names = names.split([' ', ',']).filter(|name| !name.is_empty());
        // All are read before the first is built, which takes a while.
        let targets = names.map(|name| Ok((name, Target::parse(name)?)));

        let mut images = String::new();
        for (name, target) in targets.collect::<Result<Vec<_>>>()? {
            watch_manifests(dir);
            let target_dir = out.join(name.replace([':', '+'], "-"));
            let image = self
                .build(dir, target, target_dir)
                .with_context(|| format!("could not build {} for {name}", dir.display()))?;
            images += &format!("::omnatomic_launch::Image::{image},\n");
        }
        let list = out.join("images.rs");
        fs::write(&list, format!("&[\n{images}]\n"))?;
        println!("cargo::rustc-env=OMNATOMIC_IMAGES={}", list.display());
        Ok(())
    }

    /// Returns the source of an `Image` variant.
    fn build(&self, dir: &Path, target: Target<'_>, target_dir: PathBuf) -> Result<String> {
        match target {
            Target::Llvm {
                triple,
                chip,
                features,
            } => {
                let mut flags = vec![sysroot::flag(triple, chip, || ())?];
                flags.extend(CONVERGENCE.map(String::from));
                flags.extend(features.iter().map(|it| format!("-Ctarget-feature=+{it}")));
                let recipe = Recipe {
                    dir,
                    features: self.features.clone(),
                    triple,
                    chip,
                    flags,
                    target_dir,
                };
                let image = if triple == NVPTX {
                    let file = recipe.target_dir.join("kernels.ptx");
                    recipe.ptx(&file)?;
                    format!("Ptx(include_str!({file:?}))")
                } else {
                    format!("AmdGpu(include_bytes!({:?}))", recipe.code_object(&[])?)
                };
                watch_sources(&recipe.target_dir.join(triple).join("release"))?;
                Ok(image)
            }
            Target::Vulkan {
                capabilities,
                extensions,
            } => {
                let mut builder = spirv::builder(dir, self.features.clone(), &target_dir)?;
                builder.capabilities = capabilities;
                builder.extensions = extensions.into_iter().map(String::from).collect();
                builder.build_script.dependency_info = Some(true);
                let built = builder.build()?;
                let file = built.module.unwrap_single();
                Ok(format!("SpirV(include_bytes!({file:?}))"))
            }
        }
    }
}

/// The manifests and the lock file of the crate and of its workspace.
fn watch_manifests(dir: &Path) {
    let files = dir
        .ancestors()
        .flat_map(|dir| [dir.join("Cargo.toml"), dir.join("Cargo.lock")]);
    for file in files.filter(|file| file.is_file()) {
        println!("cargo::rerun-if-changed={}", file.display());
    }
}

/// The sources that cargo has listed, in a makefile beside what it built.
fn watch_sources(built: &Path) -> Result<()> {
    for file in fs::read_dir(built)? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "d") {
            for source in prerequisites(&fs::read_to_string(file)?) {
                println!("cargo::rerun-if-changed={source}");
            }
        }
    }
    Ok(())
}

/// The files after the colon of a makefile's one rule, in which a space may be escaped.
fn prerequisites(rule: &str) -> Vec<String> {
    let rule = rule.replace("\\ ", "\0");
    let files = rule.split_whitespace().skip(1);
    files.map(|file| file.replace('\0', " ")).collect()
}

#[test]
fn a_path_may_hold_spaces() {
    let files = prerequisites("/my\\ work/a.elf: /my\\ work/lib.rs /b.rs\n");
    assert_eq!(files, ["/my work/lib.rs", "/b.rs"]);
}
