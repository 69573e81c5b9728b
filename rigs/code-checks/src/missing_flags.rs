//! A build that lacks a convergence flag must fail, even where cargo silences `omnatomic`'s
//! warnings, as it does for a crate from a registry or from git.

use anyhow::{Result, ensure};
use omnatomic_gpu_build::{CONVERGENCE, Convergence, KernelCrate};
use omnatomic_gpu_build::{output, root};
use std::fs;
use std::process::Command;

/// A kernel crate but for its manifest, and a registry that holds only `omnatomic`.
const FILES: [(&str, &str); 4] = [
    (
        "src/lib.rs",
        "#![no_std]\npub unsafe fn wait() { unsafe { omnatomic::workgroup::barrier() } }",
    ),
    (
        ".cargo/config.toml",
        "source.crates-io.replace-with = 'folder'\nsource.folder.directory = 'registry'",
    ),
    (
        "registry/omnatomic/Cargo.toml",
        "[package]\nname = 'omnatomic'\nversion = '0.1.0'\nedition = '2024'",
    ),
    ("registry/omnatomic/.cargo-checksum.json", r#"{"files":{}}"#),
];

const MAKE_REPOSITORY: &str = "git init --quiet && git add . && \
    git -c user.name=test -c user.email=test@example.com commit --quiet --message=omnatomic";

pub(crate) fn check() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    for (name, text) in FILES {
        let file = dir.join(name);
        fs::create_dir_all(file.parent().expect("it lies in the folder"))?;
        fs::write(file, text)?;
    }
    let library = dir.join("registry/omnatomic");
    output(
        Command::new("cp")
            .current_dir(root().join("crates/omnatomic"))
            .args(["-r", "src", "build.rs"])
            .arg(&library),
    )?;
    output(
        Command::new("sh")
            .current_dir(&library)
            .args(["-c", MAKE_REPOSITORY]),
    )?;

    let user = KernelCrate::new(dir);
    let from_git = format!("{{ git = 'file://{}' }}", library.display());
    for source in ["'0.1'", &from_git] {
        let package = "[workspace]\n[package]\nname = 'user'\nedition = '2024'";
        let manifest = format!("{package}\n[dependencies]\nomnatomic = {source}");
        fs::write(dir.join("Cargo.toml"), manifest)?;
        for lacking in 0..CONVERGENCE.len() {
            for built in user.check(Convergence::Without(lacking)) {
                let error = built
                    .err()
                    .map(|error| error.to_string())
                    .unwrap_or_default();
                let advice = error.split_once("Add to RUSTFLAGS").unwrap_or_default().1;
                let named = CONVERGENCE.iter().all(|flag| advice.contains(flag));
                ensure!(named, "no error names the flags, with {source}:\n{error}");
            }
        }
        for built in user.check(Convergence::Flags) {
            built?;
        }
    }
    println!("a build that lacks any convergence flag fails, through a registry and through git");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recipe_has_the_flags() {
        let text = fs::read_to_string(root().join("docs/reference/building-kernels.md")).unwrap();
        let is_recipe = |block: &&str| block.starts_with("sh\n") && block.contains("-Zbuild-std");
        let recipes: Vec<_> = text.split("```").filter(is_recipe).collect();
        assert_eq!(recipes.len(), 2);
        for recipe in recipes {
            assert!(
                CONVERGENCE.iter().all(|flag| recipe.contains(flag)),
                "{recipe}"
            );
        }
    }
}
