//! Crowds of invocations on three adjacent cells, beside one that nobody touches. Some lanes sit
//! out, so the others have diverged.

use fastrand::Rng;
use omnatomic_check_kernels::{Form, Format, GROUP, Kind, Op, Place};

use super::script::{Script, Step, exchange};
use super::{Cells, MIXED};
use crate::Rig;
use crate::oracle::{Call, from_lanes, mask, whole};

/// One crowd for each form of each of `ops`.
///
/// Where old values come back, the order can be worked out from them, so operands vary freely.
/// Otherwise the result must not depend on the order: the steps commute, or are all the same.
pub(super) fn script(cells: Cells, rig: &Rig, ops: &[Op], random: &mut Rng) -> Script {
    let format = cells.subject.format;
    let mut script = Script::default();
    for &op in ops {
        let commutes = match op {
            Op::Min | Op::Max | Op::Minimum | Op::Maximum | Op::And | Op::Or | Op::Xor => true,
            Op::Add | Op::Sub | Op::Mul => !matches!(format.kind, Kind::Float(_)),
            _ => false,
        };
        for &form in cells.forms(op) {
            let varied = form == Form::Old || form == Form::Plain && commutes;
            let same = call(format, op, random);
            crowd(&mut script, cells, rig, op.name(), random, |_, random| {
                (
                    if varied {
                        call(format, op, random)
                    } else {
                        same
                    },
                    form,
                )
            });
        }
    }
    script
}

/// Every operation at once, so that instructions, retry loops and stores meet on one cell.
pub(super) fn mixed(cells: Cells, rig: &Rig, random: &mut Rng) -> Script {
    let format = cells.subject.format;
    // Flipping a float's bits would make subnormals, on which devices may differ.
    let flips_floats =
        |op| matches!(format.kind, Kind::Float(_)) && matches!(op, Op::Update | Op::TryUpdate);
    let ops: Vec<Op> = cells
        .ops()
        .filter(|&op| {
            (cells.is_aggregated() || cells.forms(op).contains(&Form::Old)) && !flips_floats(op)
        })
        .collect();
    let mut script = Script::default();
    for round in 0..4 {
        crowd(&mut script, cells, rig, MIXED, random, |cell, random| {
            if cells.is_aggregated() {
                // With no old values to give the order, each cell keeps to one operation.
                let op = ops[(round + cell) % ops.len()];
                (call(format, op, random), cells.forms(op)[0])
            } else {
                (
                    call(format, ops[random.usize(..ops.len())], random),
                    Form::Old,
                )
            }
        });
    }
    script
}

fn crowd(
    script: &mut Script,
    cells: Cells,
    rig: &Rig,
    test: &'static str,
    random: &mut Rng,
    mut next: impl FnMut(usize, &mut Rng) -> (Call, Form),
) {
    let format = cells.subject.format;
    let in_workgroup = matches!(
        cells.place,
        Place::Shared | Place::GenericShared | Place::Tile
    );
    let size = if in_workgroup {
        GROUP as usize
    } else {
        rig.crowd()
    };
    let busy_in_four = if rig.device.info().emulated { 1 } else { 3 };
    for _ in 0..rig.crowd() / size {
        let first = script.grow(size, test, from_lanes(format, |_| whole(format, 3)));
        for index in 0..size {
            if random.u8(..4) < busy_in_four {
                let (call, form) = next(index % 3, random);
                script.steps[first + index] = Some(Step {
                    call,
                    form,
                    cell: first + 1 + index % 3,
                });
            }
        }
    }
}

/// Arguments that keep the cell changing, and keep floats clear of the hardware exceptions.
fn call(format: Format, op: Op, random: &mut Rng) -> Call {
    let is_float = matches!(format.kind, Kind::Float(_));
    let exchanges = matches!(
        op,
        Op::CompareExchange | Op::CompareExchangeWeak | Op::TryUpdate
    );
    if exchanges {
        // Two values that take turns. A 128-bit exchange goes from one to its twisted twin.
        let mut either = || match from_lanes(format, |_| whole(format, random.i64(2..4))) {
            2 if format.bits == 128 => exchange(format, op, 0, 3).operand,
            value => value,
        };
        return exchange(format, op, either(), either());
    }
    let operand = from_lanes(format, |lane| match op {
        Op::Mul | Op::Div if is_float && lane > 0 => 0,
        Op::Mul | Op::Div if is_float => whole(format, -1),
        Op::Div => whole(format, [-1, 1, 1, 2][random.usize(..4)]),
        Op::Add | Op::Sub if is_float => whole(format, random.i64(1..4)),
        Op::Shl | Op::Shr => random.u128(..2),
        Op::IncMod | Op::DecMod | Op::Rem => whole(format, random.i64(2..100)),
        _ if is_float || format.kind == Kind::Bool => whole(format, random.i64(-99..100)),
        Op::Mul => random.u128(..) & mask(format.bits) | 1,
        Op::Or => 1 << random.u32(..format.bits),
        Op::And => mask(format.bits) ^ 1 << random.u32(..format.bits),
        _ => random.u128(..) & mask(format.bits),
    });
    Call {
        op,
        operand,
        expected: 0,
    }
}
