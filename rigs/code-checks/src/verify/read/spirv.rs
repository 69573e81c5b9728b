//! SPIR-V, by the specification's `Scope <id>`, `Memory Semantics <id>` and "Atomic Instructions".

use super::{Access, Effect, look_up};
use crate::verify::cell::{Cell, Holder, Op, Order, Scope, Ty};
use crate::verify::listing::{Listing, Syntax};

/// For the output of `spirv-dis`, once [`name_kernels`] has been over it.
pub(in crate::verify) const SYNTAX: Syntax = Syntax {
    opens: |line| line.split_once(" = OpFunction ").map(|(name, _)| name),
    label: |line| line.strip_suffix(" = OpLabel"),
    is_instruction: |line| line.contains("Op") && !line.contains("Line") && line != "OpFunctionEnd",
    jumps: |line| line.starts_with("OpBranch") || line.starts_with("OpSwitch"),
    stops: |line| {
        ["OpBranch", "OpSwitch", "OpReturn", "OpUnreachable"]
            .iter()
            .any(|op| line.starts_with(op))
    },
};

const EFFECTS: [(&str, Effect); 15] = [
    ("OpMemoryBarrier", Effect::Fence),
    ("OpAtomicLoad", Effect::Load),
    ("OpAtomicStore", Effect::Store),
    ("OpAtomicExchange", Effect::Swap),
    ("OpAtomicCompareExchange", Effect::Exchange),
    ("OpAtomicIAdd", Effect::Add),
    ("OpAtomicISub", Effect::Sub),
    ("OpAtomicAnd", Effect::And),
    ("OpAtomicOr", Effect::Or),
    ("OpAtomicXor", Effect::Xor),
    ("OpAtomicSMin", Effect::SignedMin),
    ("OpAtomicSMax", Effect::SignedMax),
    ("OpAtomicUMin", Effect::UnsignedMin),
    ("OpAtomicUMax", Effect::UnsignedMax),
    ("OpAtomicFAddEXT", Effect::FloatAdd),
];

/// Names each entry point's function after the entry point.
pub(in crate::verify) fn name_kernels(text: &str) -> String {
    let entries = text.lines().filter_map(|line| {
        let mut words = line
            .trim()
            .strip_prefix("OpEntryPoint GLCompute ")?
            .split(' ');
        Some((words.next()?, words.next()?.trim_matches('"')))
    });
    let names: std::collections::HashMap<_, _> = entries.collect();
    let lines = text
        .lines()
        .map(|line| match line.trim().split_once(" = OpFunction ") {
            Some((id, rest)) => format!("{} = OpFunction {rest}\n", names.get(id).unwrap_or(&id)),
            None => format!("{line}\n"),
        });
    lines.collect()
}

fn order(semantics: u32) -> Order {
    // An ordering counts only if it names storage buffers and workgroup memory, and under the
    // Vulkan memory model only if it also makes writes visible or available.
    let has = |bits: u32| semantics & (bits | 0x40 | 0x100) == bits | 0x40 | 0x100;
    let acquires = has(0x2 | 0x4000) || has(0x8 | 0x4000);
    let releases = has(0x4 | 0x2000) || has(0x8 | 0x2000);
    match (acquires, releases) {
        (false, false) => Order::Relaxed,
        (true, false) => Order::Acquire,
        (false, true) => Order::Release,
        (true, true) => Order::AcqRel,
    }
}

/// What the instruction guarantees, if it is atomic.
pub(in crate::verify) fn decode(line: &str) -> Option<Access> {
    let words: Vec<_> = line.split(' ').collect();
    let effect = look_up(&EFFECTS, &words)?;
    // The first constants are the scope, then the semantics; `spirv-dis` names them by value.
    let mut constants = words
        .iter()
        .filter_map(|word| word.strip_prefix("%uint_")?.split('_').next()?.parse().ok());
    let scope = match constants.next()? {
        0 => Scope::System,
        // The library's `Device` is one queue family's share of it, unless the build says more.
        1 | 5 => Scope::Device,
        2 => Scope::Workgroup,
        3 => Scope::Subgroup,
        _ => Scope::Thread,
    };
    let success = order(constants.next()?);
    let failure = if effect == Effect::Exchange {
        order(constants.next()?)
    } else {
        success
    };
    Some(Access {
        effect,
        order: success,
        failure,
        scope,
        space: None,
    })
}

pub(in crate::verify) fn accesses(code: &Listing) -> Vec<Access> {
    code.lines.iter().filter_map(|line| decode(line)).collect()
}

/// Whether SPIR-V has an instruction for the cell's operation.
pub(in crate::verify) fn has_instruction(cell: Cell, float_add: bool) -> bool {
    let word = cell.ty.is_integer() && cell.holder != Holder::Packed;
    let sum = matches!((cell.holder, cell.ty), (Holder::Sum(_), Ty::F32 | Ty::F64));
    match cell.op {
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Abs => true,
        Op::Neg => cell.ty.is_float(),
        Op::Add | Op::Sub | Op::Inc | Op::Dec => word || (sum && float_add),
        Op::Min | Op::Max => word,
        _ => false,
    }
}
