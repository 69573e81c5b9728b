//! Holds one cell's generated code against what the cell asked for.

use super::cell::{Cell, Op, Order, Scope, Space};
use super::read::{Access, Effect, amd, ptx, spirv};
use super::target::{Kernel, Target};
use anyhow::{Result, bail, ensure};

/// The instructions, besides a compare-exchange, that can do a cell's work.
fn effects(cell: Cell) -> &'static [Effect] {
    use Effect::*;
    let float = cell.ty.is_float();
    let signed = cell.ty.is_signed();
    match cell.op {
        Op::Fence => &[Fence],
        Op::Load => &[Load],
        Op::Store => &[Store, Swap],
        Op::Swap => &[Swap],
        Op::Add | Op::Inc | Op::Sub | Op::Dec if float => &[FloatAdd],
        Op::Add | Op::Inc => &[Add],
        Op::Sub | Op::Dec => &[Sub, Add],
        Op::Min if float => &[SignedMin, UnsignedMax],
        Op::Max if float => &[SignedMax, UnsignedMin],
        Op::Min if signed => &[SignedMin],
        Op::Max if signed => &[SignedMax],
        Op::Min => &[UnsignedMin],
        Op::Max => &[UnsignedMax],
        Op::And | Op::Abs => &[And],
        Op::Or => &[Or],
        Op::Xor | Op::Not => &[Xor],
        Op::Neg if float => &[Xor],
        Op::Nand => &[Nand],
        Op::IncMod => &[IncMod],
        Op::DecMod => &[DecMod],
        _ => &[],
    }
}

/// Checks the operation, ordering, scope and space of every access.
fn guarantees(cell: Cell, accesses: &[Access]) -> Result<()> {
    let mut done = false;
    for access in accesses {
        let own = effects(cell).contains(&access.effect);
        let (order, failure) = match access.effect {
            _ if own => (cell.order, Order::Relaxed),
            // It was counted into the accesses that it orders.
            Effect::Fence => continue,
            Effect::Exchange if cell.op > Op::Load => (cell.order, cell.failure),
            // The first read of a retry loop.
            Effect::Load => (cell.failure, Order::Relaxed),
            other => bail!("it does {other:?}"),
        };
        done |= own || access.effect == Effect::Exchange;
        ensure!(
            access.order.covers(order) && access.failure.covers(failure),
            "too weak an ordering: {access:?}"
        );
        ensure!(access.scope >= cell.scope, "too narrow a scope: {access:?}");
        if let Some(space) = access.space
            && cell.op != Op::Fence
            && cell.space != Space::Generic
        {
            ensure!(space == cell.space, "the wrong space: {access:?}");
        }
    }
    ensure!(done, "no atomic instruction does it");
    Ok(())
}

/// Whether the code has no compare-exchange, and so no retry loop.
pub(super) fn is_native(target: Target, kernel: &Kernel) -> bool {
    let exchanges =
        |access: Option<Access>| access.is_some_and(|access| access.effect == Effect::Exchange);
    !kernel.code.lines.iter().any(|line| match target {
        Target::Ptx { .. } => exchanges(ptx::decode(line)),
        Target::Amd(_) => amd::exchanges(line),
        Target::SpirV { .. } => exchanges(spirv::decode(line)),
    })
}

pub(super) fn check(target: Target, cell: Cell, kernel: &Kernel) -> Result<()> {
    let code = &kernel.code;
    let accesses = match target {
        Target::Ptx { .. } => ptx::accesses(code, cell.scope),
        Target::Amd(_) => amd::accesses(&kernel.ir),
        Target::SpirV { .. } => spirv::accesses(code),
    };
    guarantees(cell, &accesses)?;
    ensure!(
        code.find(&["call", "s_swappc", "OpFunctionCall"]).is_none(),
        "it was not inlined"
    );

    let expected = match target {
        Target::Ptx { sm, version, .. } => {
            ensure!(
                code.find(&["__local_depot"]).is_none(),
                "it keeps values on the stack"
            );
            if let Some(add) = ptx::widest_add(cell, sm, version) {
                ensure!(code.find(&[add]).is_some(), "it has no `{add}`");
            }
            if cell.op.has_forms()
                && !cell.returns()
                && !cell.order.covers(Order::Acquire)
                && is_native(target, kernel)
            {
                ensure!(
                    code.find(&["atom."]).is_none(),
                    "it has an `atom` where a `red` would do"
                );
            }
            ptx::has_instruction(cell, sm, version)
        }
        Target::SpirV { extended } => spirv::has_instruction(cell, extended),
        Target::Amd(_) => {
            for line in kernel
                .ir
                .lines
                .iter()
                .filter(|line| line.contains("atomicrmw"))
            {
                let promised = amd::PROMISES.map(|promise| line.contains(promise));
                ensure!(
                    promised == [cell.space == Space::Global; 2],
                    "the wrong promises: {line}"
                );
            }
            // LLVM picks the instruction, so the comparison with clang stands in for a table.
            false
        }
    };
    ensure!(
        !expected || is_native(target, kernel),
        "a retry loop, where the target has an instruction"
    );
    Ok(())
}

/// Shows that [`check`] can fail: code must not pass for a cell that asks for more or for
/// something else. Returns how many such cells were tried.
pub(super) fn controls(target: Target, cell: Cell, kernel: &Kernel) -> Result<usize> {
    let mut others = Vec::new();
    if (cell.order, cell.failure) == (Order::Relaxed, Order::Relaxed) {
        others.extend(
            cell.op.orders()[1..]
                .iter()
                .map(|&order| Cell { order, ..cell }),
        );
    }
    if cell.scope == Scope::Workgroup && cell.order != Order::Relaxed {
        others.push(Cell {
            scope: Scope::Device,
            ..cell
        });
    }
    if matches!(cell.op, Op::Min | Op::Add) && is_native(target, kernel) {
        others.push(Cell {
            op: Op::Max,
            ..cell
        });
    }
    if cell.space == Space::Shared && !matches!(target, Target::SpirV { .. }) {
        others.push(Cell {
            space: Space::Global,
            ..cell
        });
    }
    for &other in &others {
        ensure!(
            check(target, other, kernel).is_err(),
            "its code also passes for {other}"
        );
    }
    Ok(others.len())
}
