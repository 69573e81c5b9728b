//! `cargo xtask snapshots`: the CPU code of the main cells, pinned.

use anyhow::Result;
use omnatomic_gpu_build::pinned;
use omnatomic_gpu_build::{cache, output, root};
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

/// The file, the target and its features.
const BUILDS: [(&str, &str, &str); 3] = [
    ("x86_64", "x86_64-unknown-linux-gnu", ""),
    ("aarch64-lse", "aarch64-unknown-linux-gnu", "+lse"),
    ("aarch64", "aarch64-unknown-linux-gnu", "-outline-atomics"),
];

pub fn run(args: &pinned::Args) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for (name, target, features) in BUILDS {
        // A new path makes cargo compile again, and so write the file.
        let assembly = scratch.path().join(name);
        output(
            Command::new("cargo")
                .current_dir(root().join("rigs/code-checks/cases/cpu"))
                .env("RUSTC_BOOTSTRAP", "1")
                .args([
                    "rustc",
                    "--release",
                    "-Zbuild-std=core",
                    "--target",
                    target,
                    "--target-dir",
                ])
                .arg(cache()?.join("gpu-tools/cpu-snapshots"))
                .args([
                    "--",
                    "-Zmerge-functions=disabled",
                    "-Csymbol-mangling-version=v0",
                    &format!("-Ctarget-feature={features}"),
                ])
                .arg(format!("--emit=asm={}", assembly.display())),
        )?;
        let path = format!("rigs/code-checks/snapshots/cpu/{name}.s");
        args.pin(&path, tidy(&fs::read_to_string(assembly)?).as_bytes())?;
    }
    Ok(())
}

/// Keeps each function's instructions and branch targets, in the order of their names.
fn tidy(assembly: &str) -> String {
    let mut functions = BTreeMap::<&str, String>::new();
    let mut name = "";
    for line in assembly.lines() {
        if !line.starts_with(['.', '\t']) && line.ends_with(':') {
            name = line;
        } else if line.starts_with(".LBB") || (line.starts_with('\t') && !line.starts_with("\t.")) {
            let line = line
                .find("_RN")
                .map_or(line.into(), |at| format!("{}<helper>", &line[..at]));
            // A label's number would change with the function's place in the file.
            let line = match line.split_once(".LBB") {
                Some((before, label)) => {
                    format!("{before}.L{}", label.split_once('_').unwrap_or_default().1)
                }
                None => line,
            };
            *functions.entry(name).or_default() += &(line + "\n");
        }
    }
    // Out-of-line helpers have mangled names, whose hashes depend on the checkout's path.
    functions.retain(|name, _| !name.starts_with("_RN"));
    functions
        .iter()
        .map(|(name, code)| format!("{name}\n{code}"))
        .collect::<Vec<_>>()
        .join("\n")
}
