//! `cargo xtask api`: a record of what programs may rely on, so that a break fails CI.

mod paths;

use crate::pinned;
use crate::shell::{output, root};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

const LIBRARIES: [&str; 7] = [
    "omnatomic",
    "omnatomic-build",
    "omnatomic-check",
    "omnatomic-kernel",
    "omnatomic-kernels",
    "omnatomic-launch",
    "omnatomic-scatter",
];
const SUBCOMMANDS: [&str; 5] = ["bench", "check", "devices", "scatter", "tune"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    pinned: pinned::Args,
    /// Record the API even though a line has gone from it: for one that only reads differently.
    #[arg(long, conflicts_with = "check")]
    allow_removals: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let libraries = LIBRARIES.map(|name| Ok((name.replace('-', "_"), library(name)?)));
    let libraries = libraries.into_iter().collect::<Result<BTreeMap<_, _>>>()?;
    for name in LIBRARIES {
        record(
            args,
            name,
            &paths::public(&name.replace('-', "_"), &libraries),
        )?;
    }
    record(args, "omnatomic-cli", &flags()?)
}

fn record(args: &Args, name: &str, items: &BTreeSet<String>) -> Result<()> {
    let path = format!("api/{name}.txt");
    let recorded = fs::read_to_string(root().join(&path)).unwrap_or_default();
    let gone: Vec<_> = recorded
        .lines()
        .filter(|&line| !items.contains(line))
        .collect();
    ensure!(
        gone.is_empty() || args.allow_removals,
        "{name} would break programs that use:\n{}",
        gone.join("\n")
    );
    let text: String = items.iter().flat_map(|item| [item, "\n"]).collect();
    args.pinned.pin(&path, text.as_bytes())
}

fn library(name: &str) -> Result<BTreeSet<String>> {
    output(
        Command::new("cargo")
            .current_dir(root())
            .env("RUSTC_BOOTSTRAP", name.replace('-', "_"))
            .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
            .args([
                "doc",
                "--no-deps",
                "--lib",
                "--all-features",
                "--package",
                name,
            ]),
    )?;
    let json = root().join(format!("target/doc/{}.json", name.replace('-', "_")));
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    // `Freeze` and `UnsafeUnpin` cannot be named on stable Rust.
    let nameable =
        |item: &String| !item.contains("marker::Freeze") && !item.contains("marker::UnsafeUnpin");
    Ok(api
        .items()
        .map(ToString::to_string)
        .filter(nameable)
        .collect())
}

/// Each subcommand's flags, from its help.
fn flags() -> Result<BTreeSet<String>> {
    let mut flags = BTreeSet::new();
    for subcommand in SUBCOMMANDS {
        let help = output(
            Command::new("cargo")
                .current_dir(root())
                .args(["run", "--", subcommand, "-h"]),
        )?;
        let declared = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'));
        let names =
            declared.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
        flags.extend(names.map(|flag| format!("omnatomic {subcommand} {flag}")));
    }
    Ok(flags)
}
