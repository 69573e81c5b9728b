//! The entry points of a SPIR-V module, and the Vulkan features that it needs.
//!
//! Capabilities alone do not say: Vulkan has separate features for atomics on buffers and on
//! workgroup memory, and one for subgroup operations on types other than 32-bit ones. The numbers
//! are those of the SPIR-V specification, section 3.

pub(crate) mod lengths;
mod usage;

pub(crate) use usage::Usage;

use super::{Manifest, float_controls};
use crate::{Error, Result, Target};
use std::collections::{BTreeSet, HashMap};

const MAGIC: u32 = 0x0723_0203;
pub(super) const HEADER_WORDS: usize = 5;
const WORKGROUP: u32 = 4;

pub(super) const ENTRY_POINT: u32 = 15;
pub(super) const EXECUTION_MODE: u32 = 16;
pub(super) const CAPABILITY: u32 = 17;
const TYPE_INT: u32 = 21;
pub(super) const TYPE_FLOAT: u32 = 22;
const TYPE_POINTER: u32 = 32;
const FUNCTION: u32 = 54;
const ATOMIC_LOAD: u32 = 227;
const ATOMIC_STORE: u32 = 228;
const ATOMIC_XOR: u32 = 242;
const ATOMIC_FMIN: u32 = 5614;
const ATOMIC_FMAX: u32 = 5615;
const ATOMIC_FADD: u32 = 6035;
/// Function parameter, variable, the access chains, copy, select and phi.
const YIELD_POINTERS: [u32; 8] = [55, 59, 65, 66, 67, 83, 169, 245];
const GROUP_NON_UNIFORM: std::ops::RangeInclusive<u32> = 333..=366;

#[derive(Clone, Copy)]
enum Scalar {
    Int(u32),
    Float(u32),
}

/// A copy, since included bytes need not be aligned.
pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

/// An opcode and its operands.
type Instruction<'a> = (u32, &'a [u32]);

pub(super) fn emit(module: &mut Vec<u32>, op: u32, operands: &[u32]) {
    module.push((operands.len() as u32 + 1) << 16 | op);
    module.extend(operands);
}

/// `None` if the words are not a module.
pub(super) fn instructions(words: &[u32]) -> Option<Vec<Instruction<'_>>> {
    let mut left = words.get(HEADER_WORDS..).filter(|_| words[0] == MAGIC)?;
    let mut instructions = Vec::new();
    while let Some(&first) = left.first() {
        let length = (first >> 16) as usize;
        instructions.push((first & 0xffff, left.get(1..length)?));
        left = &left[length..];
    }
    Some(instructions)
}

pub(super) fn read(bytes: &[u8]) -> Result<Manifest> {
    let words = words(bytes);
    let malformed = || Error::Invalid("the image is not a SPIR-V module".into());
    let instructions = instructions(&words).filter(|_| bytes.len().is_multiple_of(4));
    let (mut entries, mut features) = (HashMap::new(), BTreeSet::new());
    let (mut scalars, mut pointer_types, mut pointers) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    let instructions = instructions.ok_or_else(malformed)?;
    let functions = usage::Functions::read(&instructions);
    let mut spirv = HashMap::new();
    for instruction in instructions {
        match instruction {
            (CAPABILITY, &[capability]) => features.extend(capability_feature(capability)),
            (EXECUTION_MODE, &[_, float_controls::MODE, bits]) => {
                features.extend(float_controls::feature(bits));
            }
            (ENTRY_POINT, [_, function, name @ ..]) => {
                let name = name
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .take_while(|&byte| byte != 0);
                let path = String::from_utf8(name.collect()).map_err(|_| malformed())?;
                let name = path.rsplit("::").next().unwrap_or_default().to_owned();
                spirv.insert(name.clone(), functions.reached_from(*function));
                entries.insert(name, path);
            }
            (TYPE_INT, &[id, bits, ..]) => scalars.extend([(id, Scalar::Int(bits))]),
            (TYPE_FLOAT, &[id, bits, ..]) => scalars.extend([(id, Scalar::Float(bits))]),
            (TYPE_POINTER, &[id, class, to]) => {
                pointer_types.extend(scalars.get(&to).map(|&to| (id, (to, class == WORKGROUP))));
            }
            (op, &[ty, id, ..]) if YIELD_POINTERS.contains(&op) => {
                pointers.extend(pointer_types.get(&ty).map(|&pointer| (id, pointer)));
            }
            (op @ ATOMIC_STORE, &[pointer, ..])
            | (
                op @ (ATOMIC_LOAD..=ATOMIC_XOR | ATOMIC_FMIN | ATOMIC_FMAX | ATOMIC_FADD),
                &[_, _, pointer, ..],
            ) => {
                if let Some(&(scalar, shared)) = pointers.get(&pointer) {
                    features
                        .extend(atomic_features(op, scalar).map(|pair| pair[usize::from(shared)]));
                }
            }
            (op, [ty, ..]) if GROUP_NON_UNIFORM.contains(&op) => {
                if let Some(Scalar::Int(8 | 16 | 64) | Scalar::Float(16)) = scalars.get(ty) {
                    features.insert("shaderSubgroupExtendedTypes");
                }
            }
            _ => {}
        }
    }
    Ok(Manifest {
        entries,
        spirv,
        ..Manifest::new(Target::SpirV { features })
    })
}

fn capability_feature(capability: u32) -> Option<&'static str> {
    Some(match capability {
        // Matrix, Shader and VulkanMemoryModel: every device that is listed has them.
        0 | 1 | 5345 => return None,
        // Its execution modes say for which widths.
        float_controls::MODE_CAPABILITY => return None,
        9 => "shaderFloat16",
        10 => "shaderFloat64",
        11 => "shaderInt64",
        12 => "shaderBufferInt64Atomics",
        22 => "shaderInt16",
        39 => "shaderInt8",
        61 => "subgroupBasic",
        62 => "subgroupVote",
        63 => "subgroupArithmetic",
        64 => "subgroupBallot",
        65 => "subgroupShuffle",
        66 => "subgroupShuffleRelative",
        4433 => "storageBuffer16BitAccess",
        4448 => "storageBuffer8BitAccess",
        5346 => "vulkanMemoryModelDeviceScope",
        5612 => "shaderBufferFloat32AtomicMinMax",
        5613 => "shaderBufferFloat64AtomicMinMax",
        6033 => "shaderBufferFloat32AtomicAdd",
        6034 => "shaderBufferFloat64AtomicAdd",
        // No device lists this, so the next image is tried.
        _ => "a SPIR-V capability that omnatomic-launch never switches on",
    })
}

/// The feature that an atomic needs in a buffer, and in workgroup memory.
fn atomic_features(op: u32, scalar: Scalar) -> Option<[&'static str; 2]> {
    Some(match (op, scalar) {
        (_, Scalar::Int(64)) => ["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"],
        (ATOMIC_FADD, Scalar::Float(32)) => [
            "shaderBufferFloat32AtomicAdd",
            "shaderSharedFloat32AtomicAdd",
        ],
        (ATOMIC_FADD, Scalar::Float(64)) => [
            "shaderBufferFloat64AtomicAdd",
            "shaderSharedFloat64AtomicAdd",
        ],
        (ATOMIC_FMIN | ATOMIC_FMAX, Scalar::Float(32)) => [
            "shaderBufferFloat32AtomicMinMax",
            "shaderSharedFloat32AtomicMinMax",
        ],
        (ATOMIC_FMIN | ATOMIC_FMAX, Scalar::Float(64)) => [
            "shaderBufferFloat64AtomicMinMax",
            "shaderSharedFloat64AtomicMinMax",
        ],
        (_, Scalar::Float(32)) => ["shaderBufferFloat32Atomics", "shaderSharedFloat32Atomics"],
        (_, Scalar::Float(64)) => ["shaderBufferFloat64Atomics", "shaderSharedFloat64Atomics"],
        _ => return None,
    })
}
