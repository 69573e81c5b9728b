//! `core` for a GPU, built once into the user's cache. `-Zbuild-std` would build it again for every
//! crate and set of flags.

use crate::llvm::{NVPTX, Recipe};
use crate::shell::{cache, output, tool};
use anyhow::Result;
use std::fs;

/// The flag that selects `core` for a chip.
pub fn flag(triple: &str, chip: &str) -> Result<String> {
    // On NVPTX `core` has no code that depends on the chip, so the oldest build of it serves them all.
    let chip = if triple == NVPTX { "sm_60" } else { chip };
    let rustc = output(tool("rustc").arg("--version"))?
        .replace(|c: char| !c.is_alphanumeric() && c != '.', "-");
    let root = cache()?
        .join("gpu-tools/sysroots")
        .join(format!("{rustc}{chip}"));
    fs::create_dir_all(&root)?;
    let lock = fs::File::create(root.join(".lock"))?;
    lock.lock()?;
    let done = root.join(".done");
    if !done.exists() {
        eprintln!("building core for {chip}, once");
        let empty = root.join("empty");
        let lib = root.join("lib/rustlib").join(triple).join("lib");
        fs::create_dir_all(empty.join("src"))?;
        fs::create_dir_all(&lib)?;
        fs::write(empty.join("src/lib.rs"), "#![no_std]\n")?;
        fs::write(
            empty.join("Cargo.toml"),
            "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n",
        )?;
        let recipe = Recipe {
            dir: &empty,
            features: None,
            triple,
            chip,
            flags: Vec::new(),
            target_dir: empty.join("target"),
        };
        output(recipe.cargo("build").arg("-Zbuild-std=core"))?;
        for file in fs::read_dir(recipe.target_dir.join(triple).join("release/deps"))? {
            let file = file?;
            if file.file_name().to_string_lossy().starts_with("libco") {
                fs::rename(file.path(), lib.join(file.file_name()))?;
            }
        }
        fs::remove_dir_all(empty)?;
        fs::write(done, "")?;
    }
    Ok(format!("--sysroot={}", root.display()))
}
