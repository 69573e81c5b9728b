//! What one entry point does, where a module's other kernels may not.

use super::lengths::{self, NarrowArray, Rounded};
use super::module::{EntryPoint, Module, is_atomic};
use rspirv::dr::Operand::{IdMemorySemantics, IdRef, LiteralBit32};
use rspirv::spirv::{Decoration, MemorySemantics, Op};
use std::collections::{HashMap, HashSet};

const ORDERINGS: MemorySemantics = MemorySemantics::ACQUIRE
    .union(MemorySemantics::RELEASE)
    .union(MemorySemantics::ACQUIRE_RELEASE)
    .union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

#[derive(Clone, Default)]
pub(crate) struct Usage {
    /// The entry point's name in the module.
    pub(crate) path: String,
    /// The path of another kernel of the same name, from which a launch could not tell it.
    pub(crate) namesake: Option<String>,
    /// Whether it has a fence, or an atomic that is not relaxed. A workgroup's barrier does not count.
    pub(crate) orders: bool,
    pub(crate) narrow_arrays: Vec<NarrowArray>,
    /// What `kernel!` recorded: the value of a specialisation constant that has no `SpecId`.
    pub(crate) signature: Option<u32>,
}

impl Usage {
    /// Whether it asks for the length of this buffer, in elements that are not whole words.
    pub(crate) fn is_narrow(&self, buffer: usize) -> bool {
        self.narrow_arrays
            .iter()
            .any(|array| array.buffer == buffer)
    }
}

/// What a function does itself, and which others it calls.
#[derive(Default)]
struct Function {
    orders: bool,
    narrow_arrays: Vec<NarrowArray>,
    signature: Option<u32>,
    calls: Vec<u32>,
}

/// By the name of each kernel.
pub(crate) fn usages(module: &Module, rounded: Rounded) -> HashMap<String, Usage> {
    let functions = functions(module, rounded);
    let mut usages = HashMap::<String, Usage>::new();
    for entry in module.entry_points() {
        usages
            .entry(entry.kernel_name())
            .and_modify(|first| first.namesake = Some(entry.path.into()))
            .or_insert_with(|| reached_from(&entry, &functions));
    }
    usages
}

fn functions(module: &Module, rounded: Rounded) -> HashMap<u32, Function> {
    let narrow = lengths::narrow_arrays(module, rounded);
    let mut functions = HashMap::<u32, Function>::new();
    let mut relaxed = HashSet::new();
    let mut with_spec_id = HashSet::new();
    let mut signatures = HashMap::new();
    let mut current = 0;
    for instruction in &module.instructions {
        let id = instruction.result_id.unwrap_or_default();
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Constant, &[LiteralBit32(bits)]) if bits & ORDERINGS.bits() == 0 => {
                relaxed.insert(id);
            }
            (Op::ConstantNull, _) => _ = relaxed.insert(id),
            (Op::Decorate, [IdRef(target), kind, ..]) if *kind == Decoration::SpecId.into() => {
                with_spec_id.insert(*target);
            }
            (Op::SpecConstant, &[LiteralBit32(value)]) if !with_spec_id.contains(&id) => {
                signatures.insert(id, value);
            }
            (Op::IEqual | Op::INotEqual, &[IdRef(a), IdRef(b)]) => {
                if let Some(&signature) = signatures.get(&a).or(signatures.get(&b)) {
                    functions.entry(current).or_default().signature = Some(signature);
                }
            }
            (Op::Function, _) => current = id,
            (Op::FunctionCall, &[IdRef(callee), ..]) => {
                functions.entry(current).or_default().calls.push(callee);
            }
            (Op::ArrayLength, _) => {
                let function = functions.entry(current).or_default();
                function.narrow_arrays.extend(narrow.get(&id));
            }
            (op, operands) if op == Op::MemoryBarrier || is_atomic(op) => {
                let orders = |it: &_| matches!(it, IdMemorySemantics(id) if !relaxed.contains(id));
                functions.entry(current).or_default().orders |= operands.iter().any(orders);
            }
            _ => {}
        }
    }
    functions
}

/// What an entry point and all that it calls do between them.
fn reached_from(entry: &EntryPoint<'_>, functions: &HashMap<u32, Function>) -> Usage {
    let mut usage = Usage {
        path: entry.path.into(),
        ..Usage::default()
    };
    let mut seen = HashSet::from([entry.function]);
    let mut pending = vec![entry.function];
    while let Some(id) = pending.pop() {
        let Some(function) = functions.get(&id) else {
            continue;
        };
        usage.orders |= function.orders;
        usage.signature = usage.signature.or(function.signature);
        usage.narrow_arrays.extend(&function.narrow_arrays);
        pending.extend(function.calls.iter().filter(|&&callee| seen.insert(callee)));
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::super::module::{Module, samples};
    use crate::image::Manifest;
    use crate::{Error, Image};
    use rspirv::spirv::Op;

    #[test]
    fn two_kernels_of_one_name_are_refused() {
        let mut modules = samples().map(|bytes| Module::parse(bytes).unwrap());
        let has_three = |it: &Module| it.entry_points().count() >= 3;
        let mut module = modules.find(has_three).unwrap();
        let instructions = module.instructions.iter_mut();
        let entries = instructions.filter(|it| it.class.opcode == Op::EntryPoint);
        for (entry, path) in entries.zip(["a::step", "b::step", "b::alone"]) {
            entry.operands[2] = path.into();
        }
        let image = Image::SpirV(bytemuck::cast_slice(module.assemble().leak()));
        let manifest = Manifest::read(image).unwrap();
        assert_eq!(manifest.check_name("alone"), Ok(()));
        let refused = manifest.check_name("step");
        let names_both = |why: &str| why.contains("a::step and b::step");
        assert!(matches!(refused, Err(Error::Invalid(why)) if names_both(&why)));
    }

    #[test]
    fn scatter_needs_no_ordering() {
        let mut kernels = 0;
        for bytes in samples() {
            for (name, usage) in
                super::usages(&Module::parse(bytes).unwrap(), super::Rounded::Narrow)
            {
                assert!(!usage.orders, "{name} would be refused on MoltenVK");
                kernels += 1;
            }
        }
        assert!(kernels > 0);
    }
}
