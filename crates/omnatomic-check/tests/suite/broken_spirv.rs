//! Each mutant is the committed SPIR-V with one fault of the kind that a back end could have.

use omnatomic_check::Suite;
use omnatomic_launch::Image;
use omnatomic_testing::spirv_mutant;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use crate::{assert_caught, build, vulkan};

#[track_caller]
fn assert_mutant_caught(
    [name, subject, test, cause]: [&str; 4],
    opcode: Op,
    rewrite: impl Fn(Instruction, Word) -> Vec<Instruction>,
) {
    let device = vulkan().unwrap();
    let mut mutant = build(name);
    let Image::SpirV(module) = mutant.image else {
        unreachable!()
    };
    mutant.image = Image::SpirV(spirv_mutant(module, opcode, rewrite));
    let builds = [mutant];
    // SAFETY: a mutant is valid SPIR-V that differs only in the values it computes.
    let suite = unsafe { Suite::new(&device).with_builds(&builds) };
    assert_caught(&suite.only(subject).run(), test, cause);
}

fn becomes(opcode: Op) -> impl Fn(Instruction, Word) -> Vec<Instruction> {
    move |old, _| {
        vec![Instruction::new(
            opcode,
            old.result_type,
            old.result_id,
            old.operands,
        )]
    }
}

#[omnatomic_testing::test_with(vulkan)]
fn a_swapped_opcode_is_caught() {
    assert_mutant_caught(
        ["base", "u32 shared", "or", " left "],
        Op::AtomicOr,
        becomes(Op::AtomicXor),
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn a_signed_compare_made_unsigned_is_caught() {
    assert_mutant_caught(
        ["int64_shared", "i64 shared", "min", " left "],
        Op::AtomicSMin,
        becomes(Op::AtomicUMin),
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn a_wrong_mask_is_caught() {
    assert_mutant_caught(
        ["narrow", "Packed<u16> global", "swap", " left "],
        Op::Constant,
        |mut constant, _| {
            if let [Operand::LiteralBit32(mask @ 0xffff)] = &mut constant.operands[..] {
                *mask = 0x7fff;
            }
            vec![constant]
        },
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn an_update_that_is_not_atomic_is_caught() {
    assert_mutant_caught(
        ["int64_shared", "i64 shared", "add", "contending steps"],
        Op::AtomicIAdd,
        |add, sum| {
            let [pointer, _scope, _semantics, addend] = add.operands.try_into().unwrap();
            let old = Operand::IdRef(add.result_id.unwrap());
            vec![
                Instruction::new(
                    Op::Load,
                    add.result_type,
                    add.result_id,
                    vec![pointer.clone()],
                ),
                Instruction::new(Op::IAdd, add.result_type, Some(sum), vec![old, addend]),
                Instruction::new(Op::Store, None, None, vec![pointer, Operand::IdRef(sum)]),
            ]
        },
    );
}
