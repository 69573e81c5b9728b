//! Builds a target's cells, and checks each.

use super::cell::{Cell, Form, Order};
use super::sample::{self, Depth};
use super::source::{self, Address};
use super::target::Target;
use super::{Findings, judge, lock, report};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeMap;

const SNAPSHOTS: [&str; 5] = ["sm_60", "sm_90-ptx83", "gfx942", "gfx1100", "spirv"];

/// Kernels to a build. ptxas and rust-gpu's linker take more than linear time.
fn batch(target: Target) -> usize {
    if matches!(target, Target::SpirV { .. }) {
        400
    } else {
        1500
    }
}

pub(super) fn check(target: Target, depth: Depth, findings: &mut Findings) -> Result<String> {
    let cells = sample::cells(target, depth);
    let main = sample::main(target);
    let in_manual = sample::in_manual(target);
    let mut native = BTreeMap::new();
    let mut snapshot = String::new();
    let mut controls = 0;
    for cells in cells.chunks(batch(target)) {
        let locks = cells.len()..cells.len() + lock::KERNELS;
        let source =
            source::kernels(target, cells, Address::Unknown) + &lock::kernels(target, locks.start);
        let kernels = target.build(&source, locks.end)?;
        findings.note(
            target,
            lock::check(kernels[locks].iter().map(|kernel| &kernel.code)),
        );
        for (index, (&cell, kernel)) in cells.iter().zip(&kernels).enumerate() {
            let checked = judge::check(target, cell, kernel)
                .and_then(|()| judge::controls(target, cell, kernel));
            let place = format!("{target}: {cell} (k{index})");
            controls += findings.note(&place, checked).unwrap_or(0);
            if cell.op.has_forms() {
                let found = judge::is_native(target, kernel);
                let key = Cell {
                    form: Form::Plain,
                    order: Order::Relaxed,
                    ..cell
                };
                if *native.entry(key).or_insert(found) != found {
                    findings
                        .problems
                        .push(format!("{place}: a loop in only some forms or orderings"));
                }
            }
            if main.contains(&cell) {
                snapshot += &report::snapshot(target, cell, &kernel.code);
            }
            if in_manual.contains(&cell) {
                findings.instructions.insert(
                    (target.to_string(), cell),
                    report::summary(target, cell, kernel),
                );
            }
        }
    }
    ensure!(controls > 0, "no control was run");
    findings.note(target, is_native_agrees(target, &native));
    if SNAPSHOTS.contains(&&*target.to_string()) {
        findings.files.push((
            format!("rigs/code-checks/snapshots/gpu/{target}.txt"),
            snapshot,
        ));
    }
    Ok(format!("{} cells, {controls} controls", cells.len()))
}

/// Has the compiler assert that `is_native` says what the code showed. One claim is made wrong on
/// purpose, so the build must fail, and for that claim alone.
fn is_native_agrees(target: Target, native: &BTreeMap<Cell, bool>) -> Result<()> {
    let truths = native
        .iter()
        .map(|(&cell, &native)| source::claim(cell, native, "is_native disagrees"));
    if let Target::SpirV { .. } = target {
        // A module needs an entry point. The other targets have the control.
        let entry = source::kernel(target, 0, "Atomic<u32>", "u32", "", "cell.add(x, Relaxed);");
        return target
            .compile(&(truths.collect::<String>() + &entry))
            .map(drop);
    }
    let lies = native
        .iter()
        .take(1)
        .map(|(&cell, &native)| source::claim(cell, !native, "the control"));
    let Err(error) = target.compile(&truths.chain(lies).collect::<String>()) else {
        bail!("a false claim about `is_native` compiled");
    };
    let error = format!("{error:#}");
    let errors = error
        .lines()
        .filter(|line| line.starts_with("error[") || line.starts_with("error: "));
    let mut errors: Vec<_> = errors
        .filter(|line| !line.contains("could not compile"))
        .collect();
    let all = errors.len();
    errors.retain(|line| !line.contains("the control"));
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    ensure!(all == 1, "the claims were not evaluated: {error}");
    Ok(())
}
