//! The matrix of cells, and the samples of it.

use super::cell::Holder::{self, Atomic, Packed, Sum};
use super::cell::Op::{self, *};
use super::cell::Ty::{self, *};
use super::cell::{Cell, Form, Order, Scope, Space};
use super::target::{Target, Told};

/// Vectors whose lengths reach every packed add, and every kind of remainder.
const SUMS: [(Ty, usize); 12] = [
    (U32, 2),
    (F32, 1),
    (F32, 2),
    (F32, 3),
    (F32, 4),
    (F64, 1),
    (F64, 2),
    (F16, 2),
    (F16, 3),
    (F16, 8),
    (Bf16, 2),
    (Bf16, 8),
];

/// One operation for each way in which a back end builds a cell.
pub(super) const ROUTES: [(Holder, Ty, Op); 12] = [
    (Atomic, U32, Fence),
    (Atomic, U32, Load),
    (Atomic, U32, Store),
    (Atomic, U32, Swap),
    (Atomic, U32, CompareExchange),
    (Atomic, U32, Add),
    (Atomic, U64, Mul),
    (Atomic, F32, Max),
    (Atomic, U8, Or),
    (Packed, U8, Add),
    (Sum(1), F32, Add),
    (Sum(2), F16, Add),
];

/// A cell for each holder, type and operation that `target` has.
pub(super) fn rows(target: Target) -> Vec<Cell> {
    let atomics = Ty::ALL.iter().map(|&ty| (Atomic, ty));
    let lanes = [U8, I8, U16, I16, F16, Bf16].map(|ty| (Packed, ty));
    let sums = SUMS.map(|(ty, lanes)| (Sum(lanes), ty));
    let mut rows = Vec::new();
    for (holder, ty) in atomics.chain(lanes).chain(sums) {
        for &op in Op::ALL {
            let held = !matches!(holder, Sum(_)) || matches!(op, Load | Store | Swap | Add | Sub);
            let fence = op == Fence && holder != Atomic;
            if held && !fence && ty.has(op) {
                rows.push(Cell::new(holder, ty, op));
            }
        }
    }
    rows.retain(|&row| target.has(row));
    // Turns go in this order. A row that is added at the end leaves the others their cells.
    rows.sort_by_key(|row| row.ty == U128 || row.op >= Neg);
    rows
}

/// The row in every space, scope, form and ordering.
pub(super) fn variants(row: Cell, target: Target) -> Vec<Cell> {
    let spaces = if row.op == Fence {
        &[Space::Global]
    } else {
        Space::ALL
    };
    let forms = if row.op.has_forms() {
        Form::ALL
    } else {
        &[Form::Plain]
    };
    let failures = if row.op.can_fail() {
        Order::LOADS
    } else {
        &[Order::Relaxed]
    };
    let mut cells = Vec::new();
    for &space in spaces {
        for &scope in Scope::ALL {
            for &form in forms {
                for &order in row.op.orders() {
                    let cell = Cell {
                        space,
                        scope,
                        form,
                        order,
                        ..row
                    };
                    cells.extend(failures.iter().map(|&failure| Cell { failure, ..cell }));
                }
            }
        }
    }
    cells.retain(|&cell| target.has(cell));
    cells
}

/// The cells that users meet most. They have snapshots.
pub(super) fn main(target: Target) -> Vec<Cell> {
    let atomic = |ty, op| Cell::new(Atomic, ty, op);
    let ordered = |op, order| Cell {
        order,
        ..atomic(U32, op)
    };
    let fetch = |cell| Cell {
        form: Form::Fetch,
        ..cell
    };
    let mut cells = vec![
        atomic(U32, Add),
        fetch(atomic(U32, Add)),
        fetch(ordered(Add, Order::AcqRel)),
        fetch(ordered(Add, Order::SeqCst)),
        atomic(U32, Add).within(Space::Shared),
        atomic(U32, Add).within(Space::Generic),
        atomic(U32, Load),
        ordered(Load, Order::Acquire),
        Cell {
            scope: Scope::Workgroup,
            ..ordered(Load, Order::Acquire)
        },
        ordered(Store, Order::Release),
        ordered(CompareExchange, Order::AcqRel),
        ordered(Fence, Order::AcqRel),
        atomic(U128, Load),
        atomic(U128, Store),
        atomic(U128, Swap),
        atomic(U128, CompareExchange),
        atomic(I64, Min),
        atomic(U32, Mul),
        atomic(F32, Add),
        atomic(F32, Max),
        atomic(F64, Add),
        atomic(F16, Add),
        atomic(U8, Or),
        Cell::new(Packed, U8, Add),
        Cell::new(Sum(1), F32, Add),
        Cell::new(Sum(3), F32, Add),
    ];
    cells.retain(|&cell| target.has(cell));
    cells
}

/// How much of the matrix a target gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Each route in every ordering and in every scope.
    Routes,
    /// That, and each row once.
    Light,
    /// Each row in each space, and each route in every ordering × scope × space.
    Broad,
    Full,
}

/// The rows of the manual's tables: every operation that some chip has an instruction for.
pub(super) fn tabulated() -> impl Iterator<Item = Cell> {
    let rows: [(Holder, &[Ty], &[Op]); 9] = [
        (
            Atomic,
            &[U32, U64],
            &[Add, Sub, Min, Max, And, Or, Xor, IncMod, DecMod],
        ),
        (Atomic, &[I32, I64, F32, F64], &[Min, Max]),
        (Atomic, &[F16, Bf16, F32, F64], &[Add]),
        (Atomic, &[U8], &[And, Or, Xor]),
        (Packed, &[U8], &[And, Or, Xor]),
        (Sum(1), &[F32, F64], &[Add]),
        (Sum(2), &[F16, Bf16], &[Add]),
        (Sum(4), &[F32], &[Add]),
        (Sum(8), &[F16], &[Add]),
    ];
    rows.into_iter().flat_map(|(holder, types, ops)| {
        types
            .iter()
            .flat_map(move |&ty| ops.iter().map(move |&op| Cell::new(holder, ty, op)))
    })
}

/// The manual's rows, in each space that it lists for `target`.
pub(super) fn in_manual(target: Target) -> Vec<Cell> {
    let spaces = if matches!(
        target,
        Target::Ptx {
            told: Told::Version,
            ..
        } | Target::Amd(_)
    ) {
        Space::ALL
    } else {
        &[Space::Global]
    };
    let cells = tabulated().flat_map(|row| spaces.iter().map(move |&space| row.within(space)));
    cells.filter(|&cell| target.has(cell)).collect()
}

/// The cells to check, sorted. The axes that a sample does not cross take turns.
pub(super) fn cells(target: Target, depth: Depth) -> Vec<Cell> {
    let mut cells = [main(target), in_manual(target)].concat();
    if target.is_as_rust_cuda() {
        // It counts leading zeros.
        cells.push(Cell::new(Atomic, F64, Rem));
    }
    let mut turn = 0;
    for row in rows(target) {
        let variants = variants(row, target);
        let route = ROUTES.contains(&(row.holder, row.ty, row.op));
        let mut one_of = |wanted: &dyn Fn(&Cell) -> bool| {
            let choices: Vec<_> = variants.iter().copied().filter(wanted).collect();
            // A prime that divides no count of choices, so that every choice gets turns.
            turn += 37;
            cells.extend(choices.get(turn % choices.len().max(1)));
        };
        match depth {
            Depth::Full => cells.extend(&variants),
            Depth::Routes if !route => {}
            Depth::Light if !route => one_of(&|_| true),
            Depth::Routes | Depth::Light => {
                for &order in Order::ALL {
                    one_of(&|cell| cell.order == order);
                }
                for &scope in Scope::ALL {
                    one_of(&|cell| cell.scope == scope);
                }
            }
            Depth::Broad if !route => {
                for &space in Space::ALL {
                    one_of(&|cell| cell.space == space);
                }
            }
            Depth::Broad => {
                let axes = |cell: &Cell| (cell.order, cell.scope, cell.space);
                for first in variants
                    .iter()
                    .filter(|cell| (cell.form, cell.failure) == (row.form, row.failure))
                {
                    one_of(&|cell| axes(cell) == axes(first));
                }
            }
        }
    }
    cells.sort();
    cells.dedup();
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_light_sample_has_every_row_and_every_value_of_every_axis() {
        let target = Target::Amd("gfx90a");
        let cells = cells(target, Depth::Light);
        let count =
            |axis: fn(&Cell) -> String| cells.iter().map(axis).collect::<BTreeSet<_>>().len();
        assert_eq!(
            count(|c| format!("{:?}", (c.holder, c.ty, c.op))),
            rows(target).len()
        );
        assert_eq!(count(|c| format!("{:?}", (c.order, c.scope))), 5 * 6);
        assert_eq!(count(|c| format!("{:?}", (c.form, c.space))), 3 * 3);
    }
}
