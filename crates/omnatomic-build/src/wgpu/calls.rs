//! Which code an entry point runs.

use rspirv::dr::{Function, Instruction};
use rspirv::spirv::Op;
use std::collections::HashSet;

/// The id of the function that an `OpEntryPoint` names.
pub(super) fn function_of(entry: &Instruction) -> u32 {
    entry.operands[1].unwrap_id_ref()
}

/// The instructions of the entry point's function, and of all that it calls.
pub(super) fn reached_from<'a>(
    entry: &Instruction,
    functions: &'a [Function],
) -> Vec<&'a Instruction> {
    let mut reached = Vec::new();
    let mut pending = vec![function_of(entry)];
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        let function = functions.iter().filter(|it| it.def_id() == Some(id));
        for instruction in function.flat_map(Function::all_inst_iter) {
            if instruction.class.opcode == Op::FunctionCall {
                let callee = instruction.operands[0].unwrap_id_ref();
                pending.extend(seen.insert(callee).then_some(callee));
            }
            reached.push(instruction);
        }
    }
    reached
}
