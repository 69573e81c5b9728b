//! A build that lacks a convergence flag must say so, even where cargo silences `omnatomic`
//! itself, as it does a crate from a registry.

use crate::gpu::{CONVERGENCE, Convergence, KernelCrate};
use crate::shell::{output, root};
use anyhow::{Result, ensure};
use std::fs;
use std::process::Command;

/// A kernel crate whose registry is a folder that holds only `omnatomic`.
const FILES: [(&str, &str); 5] = [
    (
        "Cargo.toml",
        "[package]\nname = 'user'\nedition = '2024'\n[dependencies]\nomnatomic = '0.1'\n[workspace]",
    ),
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

pub(crate) fn check() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    for (name, text) in FILES {
        let file = dir.join(name);
        fs::create_dir_all(file.parent().expect("it lies in the folder"))?;
        fs::write(file, text)?;
    }
    output(
        Command::new("cp")
            .current_dir(root().join("crates/omnatomic"))
            .args(["-r", "src", "build.rs"])
            .arg(dir.join("registry/omnatomic")),
    )?;

    let user = KernelCrate { dir, features: &[] };
    let partial = (0..CONVERGENCE.len()).map(Convergence::Without);
    for convergence in partial.chain([Convergence::NoFlags]) {
        for messages in user.messages(convergence)? {
            let named = CONVERGENCE.iter().all(|flag| messages.contains(flag));
            ensure!(named, "no warning names the flags:\n{messages}");
        }
    }
    for messages in user.messages(Convergence::Flags)? {
        let quiet = !messages.contains("compiler-message");
        ensure!(quiet, "a warning despite the flags:\n{messages}");
    }
    println!("a build that lacks any convergence flag is warned, through a registry too");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recipe_has_the_flags() {
        let pages = [
            ("docs/backends.md", 2),
            ("starters/amd/README.md", 1),
            ("starters/nvidia/README.md", 1),
        ];
        for (page, count) in pages {
            let text = fs::read_to_string(root().join(page)).unwrap();
            let is_recipe =
                |block: &&str| block.starts_with("sh\n") && block.contains("-Zbuild-std");
            let recipes: Vec<_> = text.split("```").filter(is_recipe).collect();
            assert_eq!(recipes.len(), count, "{page}");
            for recipe in recipes {
                assert!(
                    CONVERGENCE.iter().all(|flag| recipe.contains(flag)),
                    "{recipe}"
                );
            }
        }
    }
}
