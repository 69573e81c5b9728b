//! What would lose its meaning in wgpu.

use super::calls::reached_from;
use super::editor::Editor;
use anyhow::{Result, ensure};
use rspirv::dr::Operand::{self, IdMemorySemantics, IdRef};
use rspirv::dr::{Function, Instruction};
use rspirv::spirv::StorageClass::{self, PushConstant, Workgroup};
use rspirv::spirv::{MemorySemantics, Op};

const ORDERS: &str = "acquires, releases or has a `fence`, as `Locked` and the `sync` module do, and wgpu \
    makes every ordering `Relaxed`. Use `Relaxed` cells, with `workgroup::barrier` within a workgroup and \
    a second dispatch between workgroups";
const SHARED_FLOAT: &str = "has an `AtomicSum` of floats in workgroup memory, where wgpu has no native add. Use \
    `Atomic<f32>` there, or build without `AtomicFloat32AddEXT`";
const ARRAY_PARAMS: &str = "has an array in its parameters, which wgpu does not allow. Make the elements \
    fields, or pass them in a buffer";
const DYNAMIC_SHARED: &str = "has `dynamic_shared` memory, whose length wgpu cannot set. Give it a fixed \
    length, in `shared`";
const WAY_OUT: &str = "Or leave it out with `#[cfg(not(omnatomic_wgpu))]`, and build it for `vulkan`, \
    which omnatomic-launch runs.";

const ORDERINGS: MemorySemantics = MemorySemantics::ACQUIRE
    .union(MemorySemantics::RELEASE)
    .union(MemorySemantics::ACQUIRE_RELEASE)
    .union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// The length with which `kernel!` declares a `dynamic_shared` array.
const PLACEHOLDER: u32 = 65_521;

pub(super) fn check(editor: &Editor, functions: &[Function]) -> Result<()> {
    let mut faults = String::new();
    for entry in &editor.builder.module_ref().entry_points {
        let name = entry.operands[2].unwrap_literal_string();
        let code = reached_from(entry, functions);
        let variables = |class| {
            let all = entry.operands[3..].iter();
            all.filter_map(move |it| pointee(editor, it.unwrap_id_ref(), class))
        };
        let mut refuse = |cause| faults += &format!("`{name}` {cause}.\n");
        if code.iter().any(|it| orders(editor, it)) {
            refuse(ORDERS);
        }
        if code.iter().any(|it| is_shared_float_atomic(editor, it)) {
            refuse(SHARED_FLOAT);
        }
        if variables(PushConstant).any(|ty| holds_array(editor, ty)) {
            refuse(ARRAY_PARAMS);
        }
        if variables(Workgroup).any(|ty| is_sized_at_launch(editor, ty) == Some(true)) {
            refuse(DYNAMIC_SHARED);
        }
    }
    ensure!(faults.is_empty(), "{faults}{WAY_OUT}");
    Ok(())
}

/// A workgroup's barrier keeps its meaning.
fn orders(editor: &Editor, instruction: &Instruction) -> bool {
    let is_relaxed = |id| (editor.value_of_word(id)).is_some_and(|it| it & ORDERINGS.bits() == 0);
    let orders = |operand: &_| matches!(*operand, IdMemorySemantics(id) if !is_relaxed(id));
    instruction.class.opcode != Op::ControlBarrier && instruction.operands.iter().any(orders)
}

/// The type that a pointer points at, if it lies in this kind of memory.
fn pointee(editor: &Editor, pointer: u32, class: StorageClass) -> Option<u32> {
    match editor.global(editor.type_of(pointer))?.operands[..] {
        [Operand::StorageClass(own), IdRef(ty)] if own == class => Some(ty),
        _ => None,
    }
}

fn is_shared_float_atomic(editor: &Editor, instruction: &Instruction) -> bool {
    instruction.class.opname.starts_with("Atomic")
        && pointee(editor, instruction.operands[0].unwrap_id_ref(), Workgroup)
            .is_some_and(|ty| editor.float_width(ty).is_some())
}

fn holds_array(editor: &Editor, ty: u32) -> bool {
    editor.global(ty).is_some_and(|it| match it.class.opcode {
        Op::TypeStruct => (it.operands.iter()).any(|it| holds_array(editor, it.unwrap_id_ref())),
        op => op == Op::TypeArray,
    })
}

/// Whether it is a struct that ends in an array of the placeholder's length.
fn is_sized_at_launch(editor: &Editor, ty: u32) -> Option<bool> {
    let last_id = |id| editor.global(id)?.operands.last()?.id_ref_any();
    Some(editor.value_of_word(last_id(last_id(ty)?)?)? == PLACEHOLDER)
}
