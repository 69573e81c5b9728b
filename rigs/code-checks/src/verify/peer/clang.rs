//! AMD: the same memory instructions as clang's builtins get.

use super::idioms::{self, IDIOMS};
use super::{c_order, c_type, kernel};
use crate::verify::Findings;
use crate::verify::cell::{Cell, Op, Scope, Space, Ty};
use crate::verify::listing::{self, Listing};
use crate::verify::read::amd;
use crate::verify::source::{self, Address};
use crate::verify::target::Target;
use anyhow::{Result, ensure};
use omnatomic_gpu_build::disassemble;
use omnatomic_gpu_build::output;
use std::fs;
use std::process::Command;

const PRELUDE: &str = r#"#define KERNEL extern "C" __attribute__((global)) void
#define THREAD (unsigned long)__builtin_amdgcn_workitem_id_x()
#define TILE extern __attribute__((shared, aligned(16))) char tile[]
#define LOAD(p) __scoped_atomic_load_n(p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)
#define RMW(op, p, x, order) __scoped_atomic_fetch_##op(p, x, __ATOMIC_##order, __MEMORY_SCOPE_DEVICE)
#define SLEEP __builtin_amdgcn_s_sleep(1)
using f16 = _Float16;
using bf16 = __bf16;
"#;

const TYPES: [Ty; 9] = [
    Ty::U8,
    Ty::U32,
    Ty::I32,
    Ty::U64,
    Ty::I64,
    Ty::F16,
    Ty::Bf16,
    Ty::F32,
    Ty::F64,
];

fn call(cell: Cell) -> String {
    let order = format!("__ATOMIC_{}", c_order(cell.order).to_uppercase());
    let scope = match cell.scope {
        Scope::Workgroup => "__MEMORY_SCOPE_WRKGRP",
        Scope::Device => "__MEMORY_SCOPE_DEVICE",
        _ => "__MEMORY_SCOPE_SYSTEM",
    };
    let tail = format!("{order}, {scope}");
    match cell.op {
        Op::Fence => format!("__scoped_atomic_thread_fence({tail})"),
        Op::Load => format!("({{ __scoped_atomic_load(p, &y, {tail}); y; }})"),
        Op::Store => format!("__scoped_atomic_store(p, &x, {tail})"),
        Op::Swap => format!("({{ __scoped_atomic_exchange(p, &x, &y, {tail}); y; }})"),
        Op::CompareExchange => {
            format!(
                "({{ __scoped_atomic_compare_exchange(p, &y, &x, false, {order}, __ATOMIC_RELAXED, {scope}); y; }})"
            )
        }
        Op::IncMod => format!("__scoped_atomic_fetch_uinc(p, x, {tail})"),
        Op::DecMod => format!("__scoped_atomic_fetch_udec(p, x, {tail})"),
        // clang's own float subtraction is always a loop.
        Op::Sub if cell.ty.is_float() => format!("__scoped_atomic_fetch_add(p, -x, {tail})"),
        op => format!("__scoped_atomic_fetch_{op}(p, x, {tail})"),
    }
}

/// Each instruction that touches vector memory, LDS or a cache, with its cache-policy bits, and each
/// sleep.
fn memory_instructions(code: &Listing) -> Vec<String> {
    let classes = ["global_", "flat_", "ds_", "buffer_", "scratch_", "s_sleep"];
    let lines = code
        .lines
        .iter()
        .filter(|line| classes.iter().any(|class| line.starts_with(class)));
    let instructions = lines.map(|line| {
        let kept = |&(i, word): &(usize, &str)| {
            i == 0 || ["sc0", "sc1", "nt", "glc", "slc", "dlc"].contains(&word)
        };
        line.split(' ')
            .enumerate()
            .filter(kept)
            .map(|(_, word)| word)
            .collect::<Vec<_>>()
            .join(" ")
    });
    let mut instructions = Vec::from_iter(instructions);
    if instructions.iter().any(|line| line == "s_sleep") {
        // clang writes out the first turn of a polling loop.
        instructions.sort();
        instructions.dedup();
    }
    instructions
}

pub(in crate::verify) fn compare(target: Target, findings: &mut Findings) -> Result<String> {
    let mut cells = super::cells(target, &TYPES);
    // AMD's float `min` and `max` have another rule for NaN, so ours are not built on them.
    cells.retain(|cell| !(cell.ty.is_float() && matches!(cell.op, Op::Min | Op::Max)));
    // With no result, a `min` or `max` that loops reads first, and writes only if it wins.
    let may_skip = |cell: &Cell| matches!(cell.op, Op::Min | Op::Max) && !cell.returns();
    cells.retain(|cell| !(may_skip(cell) && cell.ty.bytes() < 4));
    let idioms = || IDIOMS.iter().filter(|idiom| idiom.hip.is_some());
    let names = cells.iter().map(Cell::to_string);
    let names = Vec::from_iter(names.chain(idioms().map(|idiom| idiom.rust.into())));
    let source = source::kernels(target, &cells, Address::Known)
        + &idioms::kernels(target, cells.len(), idioms());
    let ours = target.build(&source, names.len())?;

    let mut text = PRELUDE.to_string();
    for (index, &cell) in cells.iter().enumerate() {
        let kernel = kernel(&format!("k{index}"), cell, c_type(cell.ty), &call(cell));
        // By default clang makes `Global`'s promises, and keeps subnormals.
        let terms = match cell.space {
            Space::Generic => "remote_memory, fine_grained_memory",
            _ => "ignore_denormal_mode",
        };
        text += &(kernel.replacen('{', &format!("{{ [[clang::atomic({terms})]] {{"), 1) + "}\n");
    }
    for (index, body) in (cells.len()..).zip(IDIOMS.iter().filter_map(|idiom| idiom.hip)) {
        text += &idioms::c_kernel(&format!("k{index}"), body);
    }
    let dir = target.dir();
    fs::write(dir.join("peer.hip"), text)?;
    output(
        Command::new("clang-22")
            .current_dir(&dir)
            .args([
                "-xhip",
                "-O3",
                "-w",
                "-nogpulib",
                "-nogpuinc",
                "--offload-device-only",
                "--no-gpu-bundle-output",
            ])
            .arg(format!("--offload-arch={target}"))
            .args(["peer.hip", "-o", "peer.elf"]),
    )?;
    let theirs = listing::parse(&disassemble(&dir.join("peer.elf"))?, &amd::MACHINE);
    let theirs: Vec<_> = (0..names.len())
        .map(|index| memory_instructions(&theirs[&format!("k{index}")]))
        .collect();
    let ours: Vec<_> = ours
        .iter()
        .map(|kernel| memory_instructions(&kernel.code))
        .collect();

    for ((cell, ours), theirs) in names.iter().zip(&ours).zip(&theirs) {
        if ours != theirs {
            findings.problems.push(format!(
                "{target}: {cell}: {ours:?}, where clang has {theirs:?}"
            ));
        }
    }
    ensure!(
        ours[1..] != theirs[..names.len() - 1],
        "the comparison cannot tell one cell from the next"
    );
    Ok(format!("; {} beside clang", names.len()))
}
