//! Lets a module run on a device whose owner did not enable `vulkanMemoryModel`, as wgpu does not.
//!
//! The older GLSL450 model gives relaxed atomics and a workgroup's barrier the same meaning. It has no
//! way to say which plain accesses an ordering covers, so kernels that acquire or release are refused.

use super::module::Module;
use rspirv::dr::Instruction;
use rspirv::dr::Operand::{self, IdMemorySemantics, IdScope, LiteralBit32};
use rspirv::spirv::{Capability, MemoryAccess, MemoryModel, MemorySemantics, Op, Scope};
use std::collections::HashMap;

const NEWER_SEMANTICS: MemorySemantics = MemorySemantics::MAKE_AVAILABLE
    .union(MemorySemantics::MAKE_VISIBLE)
    .union(MemorySemantics::VOLATILE);

pub(crate) fn use_glsl450(module: &mut Module) {
    let newer_model: [Operand; 2] = [
        Capability::VulkanMemoryModel.into(),
        "SPV_KHR_vulkan_memory_model".into(),
    ];
    module.instructions.retain(|it| {
        let declares = matches!(it.class.opcode, Op::Capability | Op::Extension);
        !(declares && newer_model.contains(&it.operands[0]))
    });
    let word = |it: &Instruction| match it.operands[..] {
        [LiteralBit32(value)] => Some((it.result_id?, (it.result_type, value))),
        _ => None,
    };
    let constants = HashMap::<_, _>::from_iter(module.all(Op::Constant).filter_map(word));

    // The constant may have other uses, so the operand gets a new one.
    let mut added = Vec::new();
    let mut replacements = HashMap::new();
    let mut instructions = std::mem::take(&mut module.instructions);
    for operand in instructions.iter_mut().flat_map(|it| &mut it.operands) {
        let (id, older): (_, fn(u32) -> u32) = match operand {
            IdScope(id) => (id, older_scope),
            IdMemorySemantics(id) => (id, |bits| bits & !NEWER_SEMANTICS.bits()),
            Operand::MemoryModel(model) => {
                *model = MemoryModel::GLSL450;
                continue;
            }
            Operand::MemoryAccess(access) => {
                access.remove(MemoryAccess::NON_PRIVATE_POINTER);
                continue;
            }
            _ => continue,
        };
        if let Some(&(ty, value)) = constants.get(id)
            && older(value) != value
        {
            *id = *replacements.entry((ty, older(value))).or_insert_with(|| {
                let id = module.new_id();
                let value = vec![LiteralBit32(older(value))];
                added.push(Instruction::new(Op::Constant, ty, Some(id), value));
                id
            });
        }
    }
    module.instructions = instructions;
    module.insert_before(Op::Function, added);
}

fn older_scope(scope: u32) -> u32 {
    match Scope::from_u32(scope) {
        Some(Scope::QueueFamily) => Scope::Device as u32,
        _ => scope,
    }
}
