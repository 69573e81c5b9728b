//! Gives a kernel the true length of a buffer whose elements are not whole words.
//!
//! A kernel's lengths come from the ranges that are bound, which RADV rounds up to words. So the
//! launcher rounds them on every driver, and the kernel takes the surplus off again: each such
//! `OpArrayLength` is followed by the subtraction of a specialisation constant.
//!
//! No range can be empty either. So on a device without null descriptors, an empty buffer is bound as one
//! word, and arrays of words are treated in the same way.

use super::module::{Module, statement};
use rspirv::dr::Instruction;
use rspirv::dr::Operand::{self, IdRef, LiteralBit32};
use rspirv::spirv::{Decoration, Op};
use std::collections::{BTreeMap, HashMap};

/// Clear of a module's own constants, and within Metal's 16 bits.
const FIRST_CONSTANT: u32 = 0x8000;

/// Which arrays may be bound with a surplus.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounded {
    Narrow,
    NarrowAndWords,
}

/// One place where a module asks for the length of such an array.
#[derive(Clone, Copy)]
pub(crate) struct NarrowArray {
    pub(crate) buffer: usize,
    /// The specialisation constant that holds its [surplus](Self::surplus).
    pub(crate) constant: u32,
    offset: usize,
    stride: usize,
}

impl NarrowArray {
    /// How many more elements lie in the bytes that are `bound` than in the buffer's own.
    pub(crate) fn surplus(&self, bytes: usize, bound: usize) -> u32 {
        let elements = |bytes: usize| bytes.saturating_sub(self.offset) / self.stride;
        (elements(bound) - elements(bytes)) as u32
    }
}

/// By the id of the length.
pub(super) fn narrow_arrays(module: &Module, rounded: Rounded) -> BTreeMap<u32, NarrowArray> {
    let mut decorations = HashMap::new();
    let mut offsets = HashMap::new();
    let mut members = HashMap::new();
    // From a variable to its pointer type, and from that to the struct.
    let mut types = HashMap::new();
    let mut arrays = BTreeMap::new();
    for instruction in &module.instructions {
        let id = instruction.result_id.unwrap_or_default();
        match (instruction.class.opcode, &instruction.operands[..]) {
            (
                Op::Decorate,
                &[
                    IdRef(target),
                    Operand::Decoration(kind),
                    LiteralBit32(value),
                ],
            ) => {
                decorations.insert((target, kind), value as usize);
            }
            (
                Op::MemberDecorate,
                &[
                    IdRef(block),
                    LiteralBit32(member),
                    ref kind,
                    LiteralBit32(at),
                ],
            ) if *kind == Decoration::Offset.into() => {
                offsets.insert((block, member), at as usize);
            }
            (Op::TypeStruct, fields) => _ = members.insert(id, fields),
            (Op::TypePointer, &[_, IdRef(to)]) => _ = types.insert(id, to),
            (Op::Variable, _) => types.extend(instruction.result_type.map(|ty| (id, ty))),
            (Op::ArrayLength, &[IdRef(variable), LiteralBit32(member)]) => {
                let describe = || {
                    let block = *types.get(types.get(&variable)?)?;
                    let array = members.get(&block)?.get(member as usize)?.id_ref_any()?;
                    Some(NarrowArray {
                        buffer: *decorations.get(&(variable, Decoration::Binding))?,
                        constant: FIRST_CONSTANT + arrays.len() as u32,
                        offset: *offsets.get(&(block, member))?,
                        stride: *decorations.get(&(array, Decoration::ArrayStride))?,
                    })
                };
                let narrow = describe().filter(|array| match array.stride {
                    4 => rounded == Rounded::NarrowAndWords,
                    stride => !stride.is_multiple_of(4),
                });
                arrays.extend(narrow.map(|array| (id, array)));
            }
            _ => {}
        }
    }
    arrays
}

pub(crate) fn subtract_surpluses(module: &mut Module, rounded: Rounded) {
    let arrays = narrow_arrays(module, rounded);
    let mut decorations = Vec::new();
    let mut constants = Vec::new();
    for mut instruction in std::mem::take(&mut module.instructions) {
        let Some(array) = instruction.result_id.and_then(|id| arrays.get(&id)) else {
            module.instructions.push(instruction);
            continue;
        };
        let ty = instruction.result_type;
        let surplus = module.new_id();
        let as_bound = module.new_id();
        let spec_id = [
            IdRef(surplus),
            Decoration::SpecId.into(),
            array.constant.into(),
        ];
        decorations.push(statement(Op::Decorate, spec_id));
        let zero = vec![LiteralBit32(0)];
        constants.push(Instruction::new(Op::SpecConstant, ty, Some(surplus), zero));
        // The difference takes over the length's id, and so all of its uses.
        let length = instruction.result_id.replace(as_bound);
        let difference =
            Instruction::new(Op::ISub, ty, length, vec![IdRef(as_bound), IdRef(surplus)]);
        module.instructions.extend([instruction, difference]);
    }
    module.insert_before(Op::Decorate, decorations);
    module.insert_before(Op::Function, constants);
}
