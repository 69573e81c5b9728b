//! Gives a kernel the true length of a buffer whose elements are not whole words.
//!
//! A kernel's lengths come from the ranges that are bound, which RADV rounds up to words. So the
//! launcher rounds them on every driver, and the kernel takes the surplus off again: each such
//! `OpArrayLength` is followed by the subtraction of a specialisation constant.

use super::{FUNCTION, HEADER_WORDS, Instruction, TYPE_POINTER, emit};
use std::collections::{BTreeMap, HashMap};

pub(super) const ARRAY_LENGTH: u32 = 68;
const TYPE_STRUCT: u32 = 30;
const SPEC_CONSTANT: u32 = 50;
const VARIABLE: u32 = 59;
const DECORATE: u32 = 71;
const MEMBER_DECORATE: u32 = 72;
const SUBTRACT: u32 = 130;

const SPEC_ID: u32 = 1;
const ARRAY_STRIDE: u32 = 6;
const BINDING: u32 = 33;
const OFFSET: u32 = 35;

/// The header's word that is above every id.
const ID_BOUND: usize = 3;
/// Clear of a module's own constants, and within Metal's 16 bits.
const FIRST_CONSTANT: u32 = 0x8000;

/// One place where a module asks for the length of such an array.
#[derive(Clone, Copy)]
pub(crate) struct NarrowArray {
    pub(crate) buffer: usize,
    /// The specialisation constant that holds its [surplus](Self::surplus).
    pub(crate) constant: u32,
    offset: usize,
    stride: usize,
    length_type: u32,
}

impl NarrowArray {
    /// How many more elements lie in the bytes that are `bound` than in the buffer's own.
    pub(crate) fn surplus(&self, bytes: usize, bound: usize) -> u32 {
        let elements = |bytes: usize| bytes.saturating_sub(self.offset) / self.stride;
        (elements(bound) - elements(bytes)) as u32
    }
}

/// By the id of the length.
pub(super) fn narrow_arrays(instructions: &[Instruction<'_>]) -> BTreeMap<u32, NarrowArray> {
    let mut decorations = HashMap::new();
    let mut offsets = HashMap::new();
    let mut members = HashMap::new();
    // From a variable to its pointer type, and from that to the struct.
    let mut types = HashMap::new();
    let mut arrays = BTreeMap::new();
    for &instruction in instructions {
        match instruction {
            (DECORATE, &[id, kind, value]) => _ = decorations.insert((id, kind), value as usize),
            (MEMBER_DECORATE, &[id, member, OFFSET, bytes]) => {
                offsets.insert((id, member), bytes as usize);
            }
            (TYPE_STRUCT, [id, fields @ ..]) => _ = members.insert(*id, fields),
            (TYPE_POINTER, &[id, _, ty]) | (VARIABLE, &[ty, id, ..]) => _ = types.insert(id, ty),
            (ARRAY_LENGTH, &[length_type, id, variable, member]) => {
                let describe = || {
                    let block = *types.get(types.get(&variable)?)?;
                    let array = *members.get(&block)?.get(member as usize)?;
                    Some(NarrowArray {
                        buffer: *decorations.get(&(variable, BINDING))?,
                        constant: FIRST_CONSTANT + arrays.len() as u32,
                        offset: *offsets.get(&(block, member))?,
                        stride: *decorations.get(&(array, ARRAY_STRIDE))?,
                        length_type,
                    })
                };
                let narrow = describe().filter(|array| !array.stride.is_multiple_of(4));
                arrays.extend(narrow.map(|array| (id, array)));
            }
            _ => {}
        }
    }
    arrays
}

pub(crate) fn subtract_surpluses(words: Vec<u32>) -> Vec<u32> {
    let instructions = super::instructions(&words).unwrap_or_default();
    let arrays = narrow_arrays(&instructions);
    if arrays.is_empty() {
        return words;
    }
    // Each array gets two new ids: this, and after it that of the length as bound.
    let surplus_id = |array: &NarrowArray| words[ID_BOUND] + 2 * (array.constant - FIRST_CONSTANT);
    let first = |wanted| instructions.iter().position(|&(op, _)| op == wanted);
    let first_decoration = first(DECORATE);
    let first_function = first(FUNCTION);

    let mut amended = words[..HEADER_WORDS].to_vec();
    amended[ID_BOUND] += 2 * arrays.len() as u32;
    for (at, &(op, operands)) in instructions.iter().enumerate() {
        if Some(at) == first_decoration {
            for array in arrays.values() {
                emit(
                    &mut amended,
                    DECORATE,
                    &[surplus_id(array), SPEC_ID, array.constant],
                );
            }
        }
        if Some(at) == first_function {
            for array in arrays.values() {
                emit(
                    &mut amended,
                    SPEC_CONSTANT,
                    &[array.length_type, surplus_id(array), 0],
                );
            }
        }
        match (op, operands) {
            (ARRAY_LENGTH, &[ty, id, variable, member]) if arrays.contains_key(&id) => {
                let surplus = surplus_id(&arrays[&id]);
                emit(
                    &mut amended,
                    ARRAY_LENGTH,
                    &[ty, surplus + 1, variable, member],
                );
                emit(&mut amended, SUBTRACT, &[ty, id, surplus + 1, surplus]);
            }
            _ => emit(&mut amended, op, operands),
        }
    }
    amended
}
