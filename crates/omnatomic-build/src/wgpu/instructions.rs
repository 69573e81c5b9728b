//! Replaces the instructions that naga rejects, or reads as others.

use super::editor::{Editor, Input};
use rspirv::dr::Operand::{self, IdRef};
use rspirv::dr::{Function, Instruction};
use rspirv::spirv::{Decoration, GroupOperation, Op};
use std::collections::HashSet;

pub(super) fn replace(editor: &mut Editor, functions: &mut [Function]) {
    let annotations = &mut editor.builder.module_mut().annotations;
    let marks = annotations.extract_if(.., |it| {
        it.operands.get(1) == Some(&Decoration::NoContraction.into())
    });
    let exact = HashSet::from_iter(marks.map(|it| it.operands[0].unwrap_id_ref()));
    for block in functions.iter_mut().flat_map(|it| &mut it.blocks) {
        for instruction in block.instructions.drain(..) {
            if instruction.result_id.is_some_and(|id| exact.contains(&id)) {
                isolate(editor, instruction, &exact);
            } else if let Some(input) = counted_input(editor, &instruction) {
                editor.read(input);
                editor.name_last(instruction.result_id);
            } else if is_update(instruction.class.opcode) {
                update(editor, instruction);
            } else {
                compare(editor, instruction);
            }
        }
        block.instructions.append(&mut editor.code);
    }
}

/// Leaves an instruction no neighbour that it could be merged or reordered with.
fn isolate(editor: &mut Editor, instruction: Instruction, exact: &HashSet<u32>) {
    let mut operands = instruction.operands;
    // The first of an extended instruction names its set.
    let first = usize::from(instruction.class.opcode == Op::ExtInst);
    for operand in &mut operands[first..] {
        if let IdRef(id) = operand
            && !exact.contains(id)
            && editor.global(*id).is_none()
        {
            *id = editor.hide(*id);
        }
    }
    let ty = instruction.result_type.expect("arithmetic has a type");
    let result = editor.emit(instruction.class.opcode, ty, operands);
    editor.hide(result);
    editor.name_last(instruction.result_id);
}

fn is_update(op: Op) -> bool {
    matches!(op, Op::AtomicExchange | Op::AtomicFAddEXT)
        || (Op::AtomicIAdd..=Op::AtomicXor).contains(&op)
}

/// Copies the operand first, since naga loses sight of one that was computed in a loop or a branch.
fn update(editor: &mut Editor, mut instruction: Instruction) {
    let operand = &mut instruction.operands[3];
    let ty = editor.type_of(operand.unwrap_id_ref());
    *operand = IdRef(editor.emit(Op::CopyObject, ty, [operand.clone()]));
    editor.code.push(instruction);
}

/// What it comes to, if it counts the lanes of a full ballot.
fn counted_input(editor: &Editor, instruction: &Instruction) -> Option<Input> {
    let (Op::GroupNonUniformBallotBitCount, &[_, Operand::GroupOperation(which), IdRef(ballot)]) =
        (instruction.class.opcode, &instruction.operands[..])
    else {
        return None;
    };
    let is_full = |word: &Operand| editor.value_of_word(word.unwrap_id_ref()) == Some(u32::MAX);
    let words = &editor.global(ballot)?.operands;
    match which {
        _ if words.is_empty() || !words.iter().all(is_full) => None,
        GroupOperation::Reduce => Some(Input::SubgroupSize),
        GroupOperation::ExclusiveScan => Some(Input::Lane),
        _ => None,
    }
}

/// Writes a comparison so that NaN keeps its answer, and any other instruction as it is.
fn compare(editor: &mut Editor, mut instruction: Instruction) {
    let op = instruction.class.opcode;
    let is_float_comparison = (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op);
    // Nothing can ask the driver to keep NaN in mind, so it would take `x == x` to be true.
    if is_float_comparison && instruction.operands[0] == instruction.operands[1] {
        instruction.operands[1] = IdRef(editor.hide(instruction.operands[0].unwrap_id_ref()));
    }
    let opposite = match op {
        Op::FUnordEqual => Op::FOrdNotEqual,
        Op::FUnordNotEqual => Op::FOrdEqual,
        Op::FUnordLessThan => Op::FOrdGreaterThanEqual,
        Op::FUnordLessThanEqual => Op::FOrdGreaterThan,
        Op::FUnordGreaterThan => Op::FOrdLessThanEqual,
        Op::FUnordGreaterThanEqual => Op::FOrdLessThan,
        _ => return editor.code.push(instruction),
    };
    let ty = instruction.result_type.expect("a comparison has a type");
    let holds = editor.emit(opposite, ty, instruction.operands);
    editor.emit(Op::LogicalNot, ty, [IdRef(holds)]);
    editor.name_last(instruction.result_id);
}
