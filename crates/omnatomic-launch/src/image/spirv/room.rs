//! Makes the length of each `dynamic_shared` array a specialisation constant, which rust-gpu cannot.

use super::module::{Module, statement};
use omnatomic_kernel::entry::room::PLACEHOLDER;
use rspirv::dr::Instruction;
use rspirv::dr::Operand::{IdRef, LiteralBit32};
use rspirv::spirv::{Decoration, Op, StorageClass};
use std::collections::{HashMap, HashSet};

/// Just below those of the [lengths](super::lengths).
pub(crate) const CONSTANT: u32 = 0x7fff;

pub(crate) fn specialise_lengths(module: &mut Module) {
    let is_placeholder = |it: &&Instruction| it.operands == [LiteralBit32(PLACEHOLDER)];
    let placeholders = module.all(Op::Constant).filter(is_placeholder);
    let types = HashMap::<_, _>::from_iter(placeholders.map(|it| (it.result_id, it.result_type)));
    let last_members = last_members_of_workgroup_structs(module);
    let mut length = None;
    for mut instruction in std::mem::take(&mut module.instructions) {
        if instruction.class.opcode == Op::TypeArray
            && last_members.contains(&instruction.result_id)
            && let Some(&ty) = types.get(&instruction.operands[1].id_ref_any())
        {
            let length = *length.get_or_insert_with(|| {
                let id = module.new_id();
                let constant =
                    Instruction::new(Op::SpecConstant, ty, Some(id), vec![LiteralBit32(1)]);
                module.instructions.push(constant);
                id
            });
            instruction.operands[1] = IdRef(length);
        }
        module.instructions.push(instruction);
    }
    if let Some(length) = length {
        let spec_id = [IdRef(length), Decoration::SpecId.into(), CONSTANT.into()];
        module.insert_before(Op::Decorate, vec![statement(Op::Decorate, spec_id)]);
    }
}

/// Their types. A buffer may hold a real array of the placeholder's length.
fn last_members_of_workgroup_structs(module: &Module) -> HashSet<Option<u32>> {
    let pointers = module.all(Op::TypePointer);
    let in_workgroup = pointers.filter(|it| it.operands[0] == StorageClass::Workgroup.into());
    let pointees = HashSet::<_>::from_iter(in_workgroup.map(|it| it.operands[1].id_ref_any()));
    let structs = module
        .all(Op::TypeStruct)
        .filter(|it| pointees.contains(&it.result_id));
    structs.map(|it| it.operands.last()?.id_ref_any()).collect()
}
