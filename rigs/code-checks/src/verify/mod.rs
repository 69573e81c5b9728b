//! `cargo xtask verify`: checks the code that the GPU back ends generate, without a GPU.
//!
//! A `cell` is one call of the library. `sample` picks cells, `source` writes a kernel for
//! each, `target` compiles them, `read` says what the instructions guarantee, and `judge`
//! compares that with what was asked. `peer` sets the same cells beside the vendors' compilers.

mod cell;
mod convergence;
pub mod copies;
mod findings;
mod judge;
mod listing;
mod lock;
mod matrix;
mod peer;
mod read;
mod report;
mod sample;
mod source;
mod target;

use anyhow::{Result, ensure};
use findings::Findings;
use omnatomic_gpu_build::pinned;
use omnatomic_gpu_build::root;
use sample::Depth::{self, Broad, Light, Routes};
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, thread};
use target::Told::{Chip, Compute, Version};
use target::{Target, Told};

const fn ptx(sm: u32, version: u32, told: Told) -> Target {
    Target::Ptx { sm, version, told }
}

/// The longest first, so that the threads finish together.
const TARGETS: [(Target, Depth); 14] = [
    (Target::SpirV { extended: true }, Broad),
    (ptx(90, 83, Version), Broad),
    (Target::Amd("gfx942"), Broad),
    (Target::Amd("gfx90a"), Light),
    (Target::Amd("gfx1100"), Light),
    (Target::SpirV { extended: false }, Routes),
    (ptx(60, 50, Chip), Light),
    (ptx(70, 60, Chip), Routes),
    (ptx(75, 63, Chip), Routes),
    (ptx(80, 70, Chip), Routes),
    (ptx(90, 78, Chip), Routes),
    (ptx(120, 87, Chip), Routes),
    (ptx(60, 70, Compute), Routes),
    (ptx(90, 78, Compute), Routes),
];

/// Stands among the targets for the float functions, on NVIDIA and AMD.
const MATH: &str = "math";
const MANUAL: &str = "docs/reference/instructions.md";

#[derive(clap::Args)]
pub struct Args {
    /// Check only these targets, such as sm_90-ptx83, gfx942, spirv or math, and not the manual's tables
    /// of instructions.
    only: Vec<String>,
    /// Check every cell on sm_90-ptx83, gfx942 and spirv, and not a sample. It takes hours.
    #[arg(long)]
    full: bool,
    /// Check the smallest sample on every target, which is enough for --bless.
    #[arg(long, conflicts_with = "full")]
    quick: bool,
    /// Write the snapshots and the manual's tables, instead of failing where they are stale.
    #[arg(long)]
    bless: bool,
}

fn check(target: Target, depth: Depth, findings: &mut Findings) {
    let start = Instant::now();
    let cells = matrix::check(target, depth, findings);
    let cells = findings.note(target, cells).unwrap_or("failed".into());
    let peers = match target {
        Target::Ptx { told: Version, .. } => peer::cuda::compare(target, findings),
        Target::Amd(_) => peer::clang::compare(target, findings),
        _ => Ok(String::new()),
    };
    let peers = findings.note(target, peers).unwrap_or_default();
    let together = findings.note(target, convergence::check(target));
    let together = together.unwrap_or_default();
    println!(
        "{target}: {cells}{peers}{together} ({:.0?})",
        start.elapsed()
    );
}

pub fn run(args: &Args) -> Result<()> {
    let mut names = Vec::from(TARGETS.map(|(target, _)| target.to_string()));
    names.push(MATH.into());
    ensure!(
        args.only.iter().all(|name| names.contains(name)),
        "the targets are {}",
        names.join(", ")
    );
    let chosen =
        |(target, _): &(Target, _)| args.only.is_empty() || args.only.contains(&target.to_string());
    let queue = Mutex::new(TARGETS.into_iter().filter(chosen));
    let work = || {
        let mut findings = Findings::default();
        while let Some((target, depth)) = queue.lock().map_or(None, |mut queue| queue.next()) {
            let depth = match depth {
                _ if args.quick => Routes,
                Broad if args.full => Depth::Full,
                _ => depth,
            };
            check(target, depth, &mut findings);
        }
        findings
    };
    let threads = thread::available_parallelism()?.get();
    let mut findings = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let found = workers
            .into_iter()
            .map(|worker| worker.join().expect("a check panicked"));
        found.fold(Findings::default(), Findings::merge)
    });

    if args.only.is_empty() || args.only.iter().any(|name| name == MATH) {
        let compared = peer::math::compare(&mut findings);
        findings.note(MATH, compared);
    }

    let pinned = pinned::Args { check: !args.bless };
    if args.only.is_empty() {
        findings
            .tables
            .extend(report::instruction_tables(&findings));
    }
    let page = report::manual(fs::read_to_string(root().join(MANUAL))?, &findings.tables)?;
    findings.files.push((MANUAL.into(), page));
    for (path, text) in std::mem::take(&mut findings.files) {
        findings.note("--bless rewrites this", pinned.pin(&path, text.as_bytes()));
    }
    ensure!(
        findings.problems.is_empty(),
        "{} problems\n{}",
        findings.problems.len(),
        findings.problems.join("\n")
    );
    Ok(())
}
