//! Takes out the structs that have no members, which rust-gpu makes of some fields of no size.

use super::editor::Editor;
use rspirv::dr::Operand::{self, IdRef, LiteralBit32};
use rspirv::dr::{Function, Instruction};
use rspirv::spirv::Op;
use std::collections::HashSet;

/// The types that hold nothing.
struct Empty(HashSet<u32>);

pub(super) fn remove_empty(editor: &mut Editor, functions: &mut [Function]) {
    let empty = Empty::among(&editor.builder.module_ref().types_global_values);
    if empty.0.is_empty() {
        return;
    }
    for block in functions.iter_mut().flat_map(|it| &mut it.blocks) {
        block.instructions.retain(|it| !empty.makes(it));
        for instruction in &mut block.instructions {
            empty.renumber(editor, instruction);
        }
    }

    let module = editor.builder.module_mut();
    let mut notes = [&mut module.annotations, &mut module.debug_names].map(std::mem::take);
    for notes in &mut notes {
        notes.retain_mut(|it| match (it.class.opcode, &mut it.operands[..]) {
            (Op::MemberDecorate | Op::MemberName, [IdRef(ty), LiteralBit32(member), ..]) => {
                let kept = empty.position(editor, *ty, *member);
                kept.map(|position| *member = position).is_some()
            }
            (_, [IdRef(target), ..]) => !editor.global(*target).is_some_and(|it| empty.makes(it)),
            _ => true,
        });
    }
    let mut globals = editor.builder.module_ref().types_global_values.clone();
    globals.retain(|it| !empty.makes(it));
    for global in &mut globals {
        empty.renumber(editor, global);
    }
    let module = editor.builder.module_mut();
    module.types_global_values = globals;
    [module.annotations, module.debug_names] = notes;
}

impl Empty {
    fn among(globals: &[Instruction]) -> Self {
        let mut empty = Self(HashSet::new());
        for global in globals {
            let parts = match global.class.opcode {
                Op::TypeStruct => &global.operands[..],
                Op::TypeArray => &global.operands[..1],
                Op::TypePointer => &global.operands[1..],
                _ => continue,
            };
            if parts.iter().all(|part| empty.has(part)) {
                empty.0.extend(global.result_id);
            }
        }
        empty
    }

    fn has(&self, ty: &Operand) -> bool {
        self.0.contains(&ty.unwrap_id_ref())
    }

    /// Whether it declares such a type, or a value of one.
    fn makes(&self, instruction: &Instruction) -> bool {
        let ids = [instruction.result_id, instruction.result_type];
        ids.iter().flatten().any(|id| self.0.contains(id))
    }

    /// The number that a member of a struct is left with.
    fn position(&self, editor: &Editor, ty: u32, member: u32) -> Option<u32> {
        let (own, before) = editor.global(ty)?.operands[..=member as usize].split_last()?;
        (!self.has(own)).then(|| before.iter().filter(|it| !self.has(it)).count() as u32)
    }

    fn renumber(&self, editor: &mut Editor, instruction: &mut Instruction) {
        let operands = &mut instruction.operands;
        let type_of = |operand: &Operand| editor.type_of(operand.unwrap_id_ref());
        let is_empty = |value: &Operand| self.0.contains(&type_of(value));
        match instruction.class.opcode {
            Op::TypeStruct => operands.retain(|member| !self.has(member)),
            Op::ConstantComposite | Op::CompositeConstruct => operands.retain(|it| !is_empty(it)),
            Op::CompositeInsert if is_empty(&operands[0]) => {
                let whole = vec![operands[1].clone()];
                let (ty, id) = (instruction.result_type, instruction.result_id);
                *instruction = Instruction::new(Op::CopyObject, ty, id, whole);
            }
            Op::CompositeInsert => self.follow(editor, type_of(&operands[1]), &mut operands[2..]),
            Op::CompositeExtract => self.follow(editor, type_of(&operands[0]), &mut operands[1..]),
            Op::ArrayLength | Op::AccessChain | Op::InBoundsAccessChain => {
                let pointer = editor.global(type_of(&operands[0]));
                let pointee = pointer.expect("it is declared").operands[1].unwrap_id_ref();
                self.follow(editor, pointee, &mut operands[1..]);
            }
            _ => {}
        }
    }

    /// Renumbers a path into a value of type `ty`.
    fn follow(&self, editor: &mut Editor, mut ty: u32, path: &mut [Operand]) {
        for step in path {
            let outer = editor.global(ty).expect("it is declared").clone();
            let mut member = 0;
            if outer.class.opcode == Op::TypeStruct {
                member = match *step {
                    IdRef(id) => editor.value_of_word(id).expect("a member is a constant"),
                    _ => step.unwrap_literal_bit32(),
                };
                match (self.position(editor, ty, member), &mut *step) {
                    (Some(position), _) if position == member => {}
                    (Some(position), IdRef(id)) => *id = editor.word(position),
                    (Some(position), _) => *step = LiteralBit32(position),
                    (None, _) => unreachable!("what leads to nothing is gone"),
                }
            }
            ty = outer.operands[member as usize].unwrap_id_ref();
        }
    }
}
