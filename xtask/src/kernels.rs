//! `cargo xtask kernels`: keeps the committed PTX and SPIR-V equal to what the source builds.

use crate::gpu::{KernelCrate, ptxas, spirv_tool};
use crate::hot_loop;
use crate::images::{CRATES, Image, Target, all_features};
use crate::shell::{output, root};
use crate::verify::copies;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const MAX_BYTES: u64 = 6 << 20;
/// Each PTX image must also assemble for the newest chip, as its driver will compile it.
const NEWEST_SM: u32 = 120;
const GFX: &str = "gfx942";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a committed image is stale.
    #[arg(long)]
    check: bool,
    /// Only the images whose crate or file name contains one of these. The AMDGPU build is then left out.
    filters: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (mut stale, mut total) = (Vec::new(), 0);
    for (name, images) in CRATES {
        let dir = &root().join(name);
        let chosen = |image: &&Image| {
            let path = format!("{name}/{}", image.file);
            args.filters.is_empty() || args.filters.iter().any(|filter| path.contains(filter))
        };
        for image in images.iter().filter(chosen) {
            if !refresh(dir, image, args.check)? {
                stale.push(image.file);
            }
        }
        total += committed_bytes(dir, images)?;
        if args.filters.is_empty() {
            KernelCrate {
                dir,
                features: &all_features(images),
            }
            .amdgpu(GFX)?;
            println!("{name} also builds for {GFX}");
        }
    }
    ensure!(
        stale.is_empty(),
        "stale: {}; run `cargo xtask kernels`",
        stale.join(", ")
    );
    ensure!(
        total < MAX_BYTES,
        "the images take {total} bytes, and must stay under {MAX_BYTES}"
    );
    println!("{} KiB in all", total.div_ceil(1024));
    Ok(())
}

/// Builds an image, and returns whether the committed file now equals it.
fn refresh(dir: &Path, image: &Image, check: bool) -> Result<bool> {
    let code = build(
        KernelCrate {
            dir,
            features: image.features,
        },
        image,
    )
    .with_context(|| image.file)?;
    let path = dir.join("images").join(image.file);
    let fresh = fs::read(&path).is_ok_and(|committed| committed == code);
    let state = match (fresh, check) {
        (true, _) => "fresh",
        (false, true) => "STALE",
        (false, false) => {
            fs::write(path, &code)?;
            "written"
        }
    };
    println!(
        "{:32} {:4} kernels {:5} KiB  {state}",
        image.file,
        image.entries,
        code.len().div_ceil(1024)
    );
    Ok(fresh || !check)
}

/// The size of a crate's images, none of which may be missing from the table.
fn committed_bytes(dir: &Path, images: &[Image]) -> Result<u64> {
    let mut total = 0;
    for file in fs::read_dir(dir.join("images"))? {
        let file = file?;
        let name = file.file_name();
        let known = name == "README.md" || images.iter().any(|image| name == image.file);
        ensure!(
            known,
            "{} is not in xtask/src/images.rs",
            file.path().display()
        );
        total += file.metadata()?.len();
    }
    Ok(total)
}

fn build(source: KernelCrate<'_>, image: &Image) -> Result<Vec<u8>> {
    let (code, entries) = match image.target {
        Target::Ptx { sm, version } => {
            let built = source.nvptx(sm, version)?;
            let text = tidy(&fs::read_to_string(&built)?);
            let tidied = built.with_extension("tidy.ptx");
            fs::write(&tidied, &text)?;
            copies::none_in_ptx(&text)?;
            ptxas(&tidied, sm)?;
            ptxas(&tidied, NEWEST_SM)?;
            hot_loop::check(image.file, &tidied)?;
            let entries = text.matches(".entry ").count();
            (text.into_bytes(), entries)
        }
        Target::SpirV(capabilities) => {
            let built = source.spirv(capabilities)?;
            copies::none_in_spirv(&output(Command::new(spirv_tool("spirv-dis")?).arg(&built))?)?;
            let code = fs::read(built)?;
            let entries = spirv_entries(&code);
            (code, entries)
        }
    };
    ensure!(
        entries == image.entries,
        "it has {entries} entry points, and the table says {}",
        image.entries
    );
    Ok(code)
}

fn spirv_entries(code: &[u8]) -> usize {
    const OP_ENTRY_POINT: u16 = 15;
    let half_word = |at: usize| u16::from_le_bytes([code[at], code[at + 1]]);
    let next = |&at: &usize| {
        Some(at + 4 * usize::from(half_word(at + 2))).filter(|&next| next < code.len())
    };
    std::iter::successors(Some(20), next)
        .filter(|&at| half_word(at) == OP_ENTRY_POINT)
        .count()
}

/// Drops comments and padding, and numbers the mangled names, whose hashes can depend on paths.
fn tidy(ptx: &str) -> String {
    let mut text = String::from("// Generated by `cargo xtask kernels`. Do not edit.\n");
    let mut names = HashMap::new();
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    for line in ptx.lines() {
        let code = line
            .split("//")
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        for piece in code.split_inclusive(|c| !in_name(c)) {
            let name = piece.trim_end_matches(|c| !in_name(c));
            if ["_ZN", "_R", "anon_$_", "alloc_"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
            {
                let next = names.len();
                text += &format!(
                    "symbol{}{}",
                    names.entry(name.to_owned()).or_insert(next),
                    &piece[name.len()..]
                );
            } else {
                text += piece;
            }
        }
        if !code.is_empty() {
            text.push('\n');
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn ptx_that_differs_only_in_hashes_and_comments_is_the_same() {
        let ptx = |hash| {
            format!("\t// {hash}\n.func _ZN1f17h{hash}E()\n\tcall.uni \t_ZN1f17h{hash}E, ();\n")
        };
        assert_eq!(super::tidy(&ptx("12")), super::tidy(&ptx("34")));
        assert!(super::tidy(&ptx("12")).ends_with("\n.func symbol0()\ncall.uni symbol0, ();\n"));
    }
}
