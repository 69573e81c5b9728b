//! Each mutant is the committed SPIR-V with one fault of the kind that a back end could have.

use omnatomic_check::Suite;
use omnatomic_launch::Image;

use crate::{assert_caught, build, vulkan};

const CONSTANT: u32 = 43;
const LOAD: u32 = 61;
const STORE: u32 = 62;
const ADD: u32 = 128;
const ATOMIC_ADD: u32 = 234;
const ATOMIC_SIGNED_MIN: u32 = 236;
const ATOMIC_UNSIGNED_MIN: u32 = 237;
const ATOMIC_OR: u32 = 241;
const ATOMIC_XOR: u32 = 242;

const HEADER_WORDS: usize = 5;
/// The header's word that exceeds every id.
const ID_BOUND: usize = 3;

/// Replaces each instruction that has `opcode`. `rewrite` gets its operands and an unused id, and
/// returns instructions as an opcode followed by operands.
fn mutate(
    module: &[u8],
    opcode: u32,
    rewrite: impl Fn(&[u32], u32) -> Vec<Vec<u32>>,
) -> &'static [u8] {
    let words: Vec<u32> = module
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut mutant = header.to_vec();
    while let Some(first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16) as usize);
        if first & 0xffff != opcode {
            mutant.extend(instruction);
            continue;
        }
        for mut new in rewrite(&instruction[1..], mutant[ID_BOUND]) {
            new[0] |= (new.len() as u32) << 16;
            mutant.extend(new);
        }
        mutant[ID_BOUND] += 1;
    }
    mutant
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect::<Vec<_>>()
        .leak()
}

#[track_caller]
fn assert_mutant_caught(
    [name, subject, test, cause]: [&str; 4],
    opcode: u32,
    rewrite: impl Fn(&[u32], u32) -> Vec<Vec<u32>>,
) {
    let device = vulkan().unwrap();
    let mut mutant = build(name);
    let Image::SpirV(module) = mutant.image else {
        unreachable!()
    };
    mutant.image = Image::SpirV(mutate(module, opcode, rewrite));
    let builds = [mutant];
    // SAFETY: a mutant is valid SPIR-V that differs only in the values it computes.
    let suite = unsafe { Suite::new(&device).with_builds(&builds) };
    assert_caught(&suite.only(subject).run(), test, cause);
}

fn becomes(opcode: u32) -> impl Fn(&[u32], u32) -> Vec<Vec<u32>> {
    move |operands, _| vec![[&[opcode], operands].concat()]
}

#[omnatomic_testing::test_with(vulkan)]
fn a_swapped_opcode_is_caught() {
    assert_mutant_caught(
        ["base", "u32 shared", "or", " left "],
        ATOMIC_OR,
        becomes(ATOMIC_XOR),
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn a_signed_compare_made_unsigned_is_caught() {
    assert_mutant_caught(
        ["int64_shared", "i64 shared", "min", " left "],
        ATOMIC_SIGNED_MIN,
        becomes(ATOMIC_UNSIGNED_MIN),
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn a_wrong_mask_is_caught() {
    assert_mutant_caught(
        ["narrow", "Packed<u16> global", "swap", " left "],
        CONSTANT,
        |operands, _| match *operands {
            [ty, id, 0xffff] => vec![vec![CONSTANT, ty, id, 0x7fff]],
            _ => becomes(CONSTANT)(operands, 0),
        },
    );
}

#[omnatomic_testing::test_with(vulkan)]
fn an_update_that_is_not_atomic_is_caught() {
    assert_mutant_caught(
        ["int64_shared", "i64 shared", "add", "contending steps"],
        ATOMIC_ADD,
        |operands, sum| {
            let &[ty, old, pointer, _scope, _semantics, addend] = operands else {
                unreachable!()
            };
            vec![
                vec![LOAD, ty, old, pointer],
                vec![ADD, ty, sum, old, addend],
                vec![STORE, pointer, sum],
            ]
        },
    );
}
