//! Breaks a kernel on purpose, so that a test can show that it would notice.

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, load_bytes};
use rspirv::spirv::{Op, Word};

/// A module with each constant or instruction that has `opcode` replaced. `rewrite` gets it and an unused id.
///
/// # Panics
/// If that changes nothing.
pub fn spirv_mutant(
    module: &[u8],
    opcode: Op,
    rewrite: impl Fn(Instruction, Word) -> Vec<Instruction>,
) -> &'static [u8] {
    let mut module = load_bytes(module).expect("the module is valid");
    let bound = &mut module.header.as_mut().expect("it has a header").bound;
    let blocks = module
        .functions
        .iter_mut()
        .flat_map(|function| &mut function.blocks);
    let bodies = blocks.map(|block| &mut block.instructions);
    let mut is_changed = false;
    for list in bodies.chain([&mut module.types_global_values]) {
        let replace = |old: &Instruction| {
            if old.class.opcode != opcode {
                return vec![old.clone()];
            }
            *bound += 1;
            rewrite(old.clone(), *bound - 1)
        };
        let new = Vec::from_iter(list.iter().flat_map(replace));
        is_changed |= new != *list;
        *list = new;
    }
    assert!(is_changed, "no {opcode:?} was rewritten");
    Vec::from_iter(module.assemble().into_iter().flat_map(u32::to_le_bytes)).leak()
}
