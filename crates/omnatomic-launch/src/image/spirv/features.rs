//! The Vulkan features that a SPIR-V module needs.
//!
//! Capabilities alone do not say: Vulkan has separate features for atomics on buffers and on
//! workgroup memory, and one for subgroup operations on types other than 32-bit ones.

use super::float_controls;
use super::module::{Module, is_atomic};
use rspirv::dr::Operand::{self, IdRef, LiteralBit32};
use rspirv::spirv::{Capability, ExecutionMode, Op, StorageClass};
use std::collections::{BTreeSet, HashMap};

const PRESERVES_SPECIALS: Operand = Operand::ExecutionMode(ExecutionMode::SignedZeroInfNanPreserve);

#[derive(Clone, Copy)]
enum Scalar {
    Int(u32),
    Float(u32),
}

/// A pointer to a number.
#[derive(Clone, Copy)]
struct Pointer {
    to: Scalar,
    is_shared: bool,
}

pub(crate) fn features(module: &Module) -> BTreeSet<&'static str> {
    let mut features = BTreeSet::new();
    let mut scalars = HashMap::new();
    // By the id of the type, and of each value that has it.
    let mut pointers = HashMap::new();
    for instruction in &module.instructions {
        let id = instruction.result_id;
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Capability, &[Operand::Capability(capability)]) => {
                features.extend(capability_feature(capability));
            }
            (Op::ExecutionMode, &[_, PRESERVES_SPECIALS, LiteralBit32(bits)]) => {
                features.extend(float_controls::feature(bits));
            }
            (Op::TypeInt, &[LiteralBit32(bits), ..]) => _ = scalars.insert(id, Scalar::Int(bits)),
            (Op::TypeFloat, &[LiteralBit32(bits), ..]) => {
                scalars.insert(id, Scalar::Float(bits));
            }
            (Op::TypePointer, &[Operand::StorageClass(class), IdRef(to)]) => {
                if let Some(&to) = scalars.get(&Some(to)) {
                    let is_shared = class == StorageClass::Workgroup;
                    pointers.insert(id, Pointer { to, is_shared });
                }
            }
            (op, &[IdRef(pointer), ..]) if is_atomic(op) => {
                if let Some(&Pointer { to, is_shared }) = pointers.get(&Some(pointer)) {
                    features.extend(atomic_features(op, to).map(|it| it[usize::from(is_shared)]));
                }
            }
            (op, _) if (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op) => {
                let result = scalars.get(&instruction.result_type);
                if let Some(Scalar::Int(8 | 16 | 64) | Scalar::Float(16)) = result {
                    features.insert("shaderSubgroupExtendedTypes");
                }
            }
            _ => {
                if let Some(&pointer) = pointers.get(&instruction.result_type) {
                    pointers.insert(id, pointer);
                }
            }
        }
    }
    features
}

fn capability_feature(capability: Capability) -> Option<&'static str> {
    Some(match capability {
        // Every device has them, or can [do without](super::memory_model).
        Capability::Matrix | Capability::Shader | Capability::VulkanMemoryModel => return None,
        // Its execution modes say for which widths.
        Capability::SignedZeroInfNanPreserve => return None,
        Capability::Float16 => "shaderFloat16",
        Capability::Float64 => "shaderFloat64",
        Capability::Int64 => "shaderInt64",
        Capability::Int64Atomics => "shaderBufferInt64Atomics",
        Capability::Int16 => "shaderInt16",
        Capability::Int8 => "shaderInt8",
        Capability::GroupNonUniform => "subgroupBasic",
        Capability::GroupNonUniformVote => "subgroupVote",
        Capability::GroupNonUniformArithmetic => "subgroupArithmetic",
        Capability::GroupNonUniformBallot => "subgroupBallot",
        Capability::GroupNonUniformShuffle => "subgroupShuffle",
        Capability::GroupNonUniformShuffleRelative => "subgroupShuffleRelative",
        Capability::StorageBuffer16BitAccess => "storageBuffer16BitAccess",
        Capability::StorageBuffer8BitAccess => "storageBuffer8BitAccess",
        Capability::VulkanMemoryModelDeviceScope => "vulkanMemoryModelDeviceScope",
        Capability::AtomicFloat32MinMaxEXT => "shaderBufferFloat32AtomicMinMax",
        Capability::AtomicFloat64MinMaxEXT => "shaderBufferFloat64AtomicMinMax",
        Capability::AtomicFloat32AddEXT => "shaderBufferFloat32AtomicAdd",
        Capability::AtomicFloat64AddEXT => "shaderBufferFloat64AtomicAdd",
        // No device lists this, so the next image is tried.
        _ => "a SPIR-V capability that omnatomic-launch never switches on",
    })
}

/// The feature that an atomic needs in a buffer, and in workgroup memory.
fn atomic_features(op: Op, scalar: Scalar) -> Option<[&'static str; 2]> {
    Some(match (op, scalar) {
        (_, Scalar::Int(64)) => ["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"],
        (Op::AtomicFAddEXT, Scalar::Float(32)) => [
            "shaderBufferFloat32AtomicAdd",
            "shaderSharedFloat32AtomicAdd",
        ],
        (Op::AtomicFAddEXT, Scalar::Float(64)) => [
            "shaderBufferFloat64AtomicAdd",
            "shaderSharedFloat64AtomicAdd",
        ],
        (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, Scalar::Float(32)) => [
            "shaderBufferFloat32AtomicMinMax",
            "shaderSharedFloat32AtomicMinMax",
        ],
        (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, Scalar::Float(64)) => [
            "shaderBufferFloat64AtomicMinMax",
            "shaderSharedFloat64AtomicMinMax",
        ],
        (_, Scalar::Float(32)) => ["shaderBufferFloat32Atomics", "shaderSharedFloat32Atomics"],
        (_, Scalar::Float(64)) => ["shaderBufferFloat64Atomics", "shaderSharedFloat64Atomics"],
        _ => return None,
    })
}
