//! What is committed of a run: the snapshots, and the tables in the manual.

use super::cell::{Cell, Holder, Op, Space};
use super::listing::Listing;
use super::read::{Effect, amd, ptx, spirv};
use super::target::{Kernel, Target};
use super::{Findings, judge, sample};
use anyhow::{Context, Result};
use std::collections::HashMap;

/// The kernel's code, without its parameters. Its labels and values are numbered from zero, so that
/// other kernels leave no trace in it.
pub(super) fn snapshot(target: Target, cell: Cell, code: &Listing) -> String {
    let mut names = HashMap::new();
    let mut text = format!("{cell}\n");
    for line in code
        .lines
        .iter()
        .filter(|line| !line.contains(".param") && *line != "s_nop 0")
    {
        let label = line.ends_with(':');
        let line = amd::symbol(line).map_or(line.clone(), |name| format!("{name}:"));
        text += if label { "  " } else { "    " };
        for piece in line.split_inclusive([' ', ';', ':']) {
            let word = piece.trim_end_matches([' ', ';', ':']);
            let number = word.trim_start_matches(['%', '$', 'L', '_', 'B']);
            if word.contains("_struct_")
                || (number != word && number.starts_with(|c: char| c.is_ascii_digit()))
            {
                let next = names.len();
                let sigil = if matches!(target, Target::SpirV { .. }) {
                    '%'
                } else {
                    'L'
                };
                text += &format!(
                    "{sigil}{}{}",
                    names.entry(word.to_string()).or_insert(next),
                    &piece[word.len()..]
                );
            } else if let Some(array) = word.strip_suffix("_0").filter(|_| word.contains("_arr_")) {
                // Which of two like arrays gets the suffix depends on the other kernels of the module.
                text += array;
                text += &piece[word.len()..];
            } else {
                text += piece;
            }
        }
        text += "\n";
    }
    text + "\n"
}

/// The cell's instructions without their ordering, scope and space, or "retry loop".
pub(super) fn summary(target: Target, cell: Cell, kernel: &Kernel) -> String {
    let modifies = |effect| effect > Effect::Exchange;
    let names = kernel.code.lines.iter().filter_map(|line| match target {
        Target::Ptx { .. } => ptx::decode(line)
            .filter(|access| modifies(access.effect))
            .map(|_| {
                let qualifiers = ["relaxed", "cta", "gpu", "global", "shared", "noftz"];
                let words = ptx::opcode(line)
                    .split('.')
                    .filter(|word| !qualifiers.contains(word));
                words.collect::<Vec<_>>().join(".")
            }),
        Target::Amd(_) => (amd::modifies(line) && !amd::exchanges(line))
            .then(|| line.split(' ').take(1).collect()),
        Target::SpirV { .. } => spirv::decode(line)
            .filter(|access| modifies(access.effect))
            .map(|_| {
                line.split(' ')
                    .filter(|word| word.starts_with("Op"))
                    .collect()
            }),
    });
    let mut names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    names.sort();
    names.dedup();
    match (names.join(" "), judge::is_native(target, kernel)) {
        (names, true) => names,
        (names, false) if names.is_empty() => "retry loop".into(),
        (names, false) if matches!(cell.op, Op::Min | Op::Max) => names + "; a loop only for NaN",
        (names, false) if cell.lanes() > 1 => names + "; a loop for an odd lane",
        (names, false) => names + "; a loop outside workgroup memory",
    }
}

pub(super) fn table(head: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let rows: String = rows.into_iter().map(|row| line(&row)).collect();
    format!("{}{}|\n{rows}", line(head), "|---".repeat(head.len()))
}

/// A row for each type and operation that has an instruction in some column.
fn instructions(findings: &Findings, columns: &[(&str, Space)]) -> String {
    let mut head = vec!["Cell".to_string(), "Operation".to_string()];
    head.extend(
        columns
            .iter()
            .map(|(target, space)| format!("{target}, `{space:?}`")),
    );
    let rows = sample::tabulated().map(|row| {
        let holder = if row.holder == Holder::Atomic {
            ""
        } else {
            row.holder_name()
        };
        let name = if holder.is_empty() {
            row.value()
        } else {
            format!("{holder}<{}>", row.value())
        };
        let found = columns.iter().map(|&(target, space)| {
            let found = findings
                .instructions
                .get(&(target.to_string(), row.within(space)));
            found.map_or("not offered".into(), String::clone)
        });
        [format!("`{name}`"), format!("`{}`", row.op)]
            .into_iter()
            .chain(found)
            .collect::<Vec<_>>()
    });
    table(
        &head,
        rows.filter(|row| row[2..].iter().any(|text| text.contains('`'))),
    )
}

/// The table of each back end, by name.
pub(super) fn instruction_tables(findings: &Findings) -> [(&'static str, String); 3] {
    use Space::*;
    let tables = [
        (
            "nvptx",
            &[
                ("sm_60", Global),
                ("sm_75", Global),
                ("sm_90-ptx83", Global),
                ("sm_90-ptx83", Shared),
            ][..],
        ),
        (
            "amdgpu",
            &[
                ("gfx90a", Global),
                ("gfx942", Global),
                ("gfx1100", Global),
                ("gfx942", Shared),
                ("gfx942", Generic),
                ("gfx90a", Generic),
                ("gfx1100", Generic),
            ],
        ),
        ("spirv", &[("spirv-base", Global), ("spirv", Global)]),
    ];
    tables.map(|(name, columns)| (name, instructions(findings, columns)))
}

/// The manual's page, with each of `tables` between its pair of markers.
pub(super) fn manual(mut page: String, tables: &[(&str, String)]) -> Result<String> {
    for (name, table) in tables {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = page
            .find(&marker)
            .with_context(|| format!("the manual lacks {marker}"))?
            + marker.len();
        let length = page[start..]
            .find("<!-- end -->")
            .context("the manual lacks an end marker")?;
        page.replace_range(start..start + length, table);
    }
    Ok(page)
}
