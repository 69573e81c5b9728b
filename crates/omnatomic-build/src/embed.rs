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
    /// The crate in this folder, which a build script names from its own package's root. With `"."`
    /// it is that package's own library, which gets the cargo features that the host's build has.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            features: None,
            targets: String::new(),
        }
    }

    /// Builds it with these cargo features, and no others.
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
    /// which is an expression of type `&[omnatomic_launch::Image]`. For a host of your own,
    /// `env!("OMNATOMIC_IMAGE")` names the first target's file, if there is a target.
    ///
    /// # Errors
    /// If a target is unknown, its toolchain is missing, or the crate does not compile for it.
    pub fn embed(mut self) -> Result<()> {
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
        println!("cargo::rustc-check-cfg=cfg(omnatomic_wgpu)");
        // A package that builds its own library runs its build script again in each of those builds.
        let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
        if matches!(&*arch, "amdgpu" | "nvptx64" | "spirv") {
            return Ok(());
        }
        self.features = self.features.or_else(|| own_features(dir));
        let names = env::var(TARGETS).unwrap_or_else(|_| self.targets.clone());
        let names = names.split([' ', ',']).filter(|name| !name.is_empty());
        // All are read before the first is built, which takes a while.
        let targets = names.map(|name| Ok((name, Target::parse(name)?)));

        let mut images = String::new();
        for (name, target) in targets.collect::<Result<Vec<_>>>()? {
            watch_manifests(dir);
            let target_dir = out.join(name.replace([':', '+'], "-"));
            let (file, image) = self
                .build(dir, target, target_dir)
                .with_context(|| format!("could not build {} for {name}", dir.display()))?;
            if images.is_empty() {
                println!("cargo::rustc-env=OMNATOMIC_IMAGE={}", file.display());
            }
            images += &format!("::omnatomic_launch::Image::{image},\n");
        }
        let list = out.join("images.rs");
        fs::write(&list, format!("&[\n{images}]\n"))?;
        println!("cargo::rustc-env=OMNATOMIC_IMAGES={}", list.display());
        Ok(())
    }

    /// Returns the image's file, and the source of an `Image` variant that includes it.
    fn build(
        &self,
        dir: &Path,
        target: Target<'_>,
        target_dir: PathBuf,
    ) -> Result<(PathBuf, String)> {
        match target {
            Target::Llvm {
                triple,
                chip,
                features,
            } => {
                let mut flags = vec![sysroot::flag(triple, chip)?];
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
                let (file, image);
                if triple == NVPTX {
                    file = recipe.target_dir.join("kernels.ptx");
                    recipe.ptx(&file, &[])?;
                    image = format!("Ptx(include_str!({file:?}))");
                } else {
                    file = recipe.code_object(&[])?;
                    image = format!("AmdGpu(include_bytes!({file:?}))");
                }
                watch_sources(&recipe.target_dir, triple)?;
                Ok((file, image))
            }
            Target::Vulkan { features } => self
                .spirv(dir, &features, &[], &target_dir)
                .map(spirv_image),
            #[cfg(feature = "wgpu")]
            Target::Wgpu { features } => {
                let built = self.spirv(dir, &features, &["--cfg=omnatomic_wgpu"], &target_dir)?;
                let file = target_dir.join("kernels.spv");
                fs::write(&file, crate::wgpu::adapt(&fs::read(built)?)?)?;
                Ok(spirv_image(file))
            }
        }
    }

    /// Returns rust-gpu's module.
    fn spirv(
        &self,
        dir: &Path,
        capabilities: &[&str],
        flags: &[&str],
        target_dir: &Path,
    ) -> Result<PathBuf> {
        let features = self.features.as_deref();
        let file = spirv::module(&mut spirv::cargo(
            dir,
            features,
            capabilities,
            flags,
            target_dir,
        )?)?;
        watch_sources(target_dir, spirv::TRIPLE)?;
        Ok(file)
    }
}

/// The features of the build that is under way, if `dir` is its own package. With others, a GPU would
/// run another kernel than the CPU does.
fn own_features(dir: &Path) -> Option<String> {
    let package = fs::canonicalize(env::var_os("CARGO_MANIFEST_DIR")?).ok()?;
    let is_own = fs::canonicalize(dir).ok()? == package;
    env::var("CARGO_CFG_FEATURE").ok().filter(|_| is_own)
}

fn spirv_image(file: PathBuf) -> (PathBuf, String) {
    let image = format!("SpirV(include_bytes!({file:?}))");
    (file, image)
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
fn watch_sources(target_dir: &Path, triple: &str) -> Result<()> {
    for file in fs::read_dir(target_dir.join(triple).join("release"))? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "d") {
            for source in prerequisites(&fs::read_to_string(file)?) {
                // What the build itself wrote is newer than its start, and would set off another.
                if !Path::new(&source).starts_with(target_dir) {
                    println!("cargo::rerun-if-changed={source}");
                }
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
