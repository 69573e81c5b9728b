//! Takes out the infinite and NaN constants, and has each function that uses one compute it first.

use super::calls::function_of;
use super::editor::Editor;
use rspirv::dr::Operand::{self, IdRef, LiteralBit32, LiteralBit64};
use rspirv::dr::{Function, Instruction};
use rspirv::spirv::Op;
use std::collections::HashMap;

/// Those constants, and the arrays, vectors and structs that hold one, by their ids.
type Specials = HashMap<u32, Instruction>;

pub(super) fn compute(editor: &mut Editor, functions: &mut [Function]) {
    let specials = take_specials(editor);
    let module = editor.builder.module_mut();
    let entries = module.entry_points.clone();
    // Such as a constant table that is indexed at run time.
    let tables = take_initial_values(&mut module.types_global_values, &specials);
    for function in functions.iter_mut().filter(|it| !it.blocks.is_empty()) {
        let mut stores = take_initial_values(&mut function.blocks[0].instructions, &specials);
        for entry in entries
            .iter()
            .filter(|it| function.def_id() == Some(function_of(it)))
        {
            let is_used = |&&(table, _): &&(u32, u32)| entry.operands[3..].contains(&IdRef(table));
            stores.extend(tables.iter().filter(is_used));
        }
        let mut computed = HashMap::new();
        for (variable, constant) in stores {
            let value = value_of(constant, editor, &specials, &mut computed);
            editor.store(variable, value);
        }
        for operand in function.all_inst_iter_mut().flat_map(|it| &mut it.operands) {
            if let IdRef(id) = operand {
                *id = value_of(*id, editor, &specials, &mut computed);
            }
        }
        editor.place_first(function);
    }
}

fn take_specials(editor: &mut Editor) -> Specials {
    let mut specials = Specials::new();
    for constant in &editor.builder.module_ref().types_global_values {
        let is_float =
            |bits| constant.result_type.and_then(|ty| editor.float_width(ty)) == Some(bits);
        let is_special = match (constant.class.opcode, &constant.operands[..]) {
            (Op::Constant, &[LiteralBit32(bits)]) => {
                !f32::from_bits(bits).is_finite() && is_float(32)
            }
            (Op::Constant, &[LiteralBit64(bits)]) => {
                !f64::from_bits(bits).is_finite() && is_float(64)
            }
            (Op::ConstantComposite, parts) => {
                (parts.iter()).any(|part| specials.contains_key(&part.unwrap_id_ref()))
            }
            _ => false,
        };
        if is_special {
            specials.extend(constant.result_id.map(|id| (id, constant.clone())));
        }
    }
    let is_gone = |id: Option<u32>| id.is_some_and(|id| specials.contains_key(&id));
    let module = editor.builder.module_mut();
    module
        .types_global_values
        .retain(|it| !is_gone(it.result_id));
    module
        .debug_names
        .retain(|it| !is_gone(it.operands[0].id_ref_any()));
    specials
}

/// Leaves each variable that would start as a special uninitialised, and returns it with that constant.
fn take_initial_values(instructions: &mut [Instruction], specials: &Specials) -> Vec<(u32, u32)> {
    let take = |it: &mut Instruction| match (it.class.opcode, &it.operands[..]) {
        (Op::Variable, &[_, IdRef(initial)]) if specials.contains_key(&initial) => {
            it.operands.pop();
            Some((it.result_id?, initial))
        }
        _ => None,
    };
    instructions.iter_mut().filter_map(take).collect()
}

/// What stands for `id` in this function, which is `id` itself unless that is a special.
fn value_of(
    id: u32,
    editor: &mut Editor,
    specials: &Specials,
    computed: &mut HashMap<u32, u32>,
) -> u32 {
    let Some(constant) = specials.get(&id) else {
        return id;
    };
    if let Some(&value) = computed.get(&id) {
        return value;
    }
    let ty = constant.result_type.expect("a constant has a type");
    let value = match constant.operands[..] {
        [LiteralBit32(bits)] => {
            let word = editor.word(bits);
            editor.unknown_float(ty, &[word])
        }
        [LiteralBit64(bits)] => {
            let words = [bits as u32, (bits >> 32) as u32].map(|half| editor.word(half));
            editor.unknown_float(ty, &words)
        }
        ref parts => {
            let part =
                |it: &Operand| IdRef(value_of(it.unwrap_id_ref(), editor, specials, computed));
            let parts = Vec::from_iter(parts.iter().map(part));
            editor.emit(Op::CompositeConstruct, ty, parts)
        }
    };
    computed.insert(id, value);
    value
}
