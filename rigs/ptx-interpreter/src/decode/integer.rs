//! Integer and bit instructions (PTX ISA, "Integer Arithmetic" and "Logic and Shift").

use super::{opcode::Opcode, unknown};
use crate::program::Function;
use crate::types::{Kind, Type};

pub(super) fn function(opcode: &mut Opcode, ty: Type) -> Result<Function, String> {
    macro_rules! each {
        ($inputs:pat => $result:expr) => {
            Box::new(move |inputs| ty.each(inputs, |$inputs| $result))
        };
    }
    let int = move |bits| ty.integer(bits);
    let clamped = move |count: u64| (count as u32).min(ty.bits);
    Ok(match opcode.name {
        "add" => each!([a, b, ..] => a.wrapping_add(b)),
        "sub" => each!([a, b, ..] => a.wrapping_sub(b)),
        "mul" | "mad" => {
            let (shift, mask) = match opcode.require(&["lo", "hi", "wide"])? {
                "lo" => (0, ty.mask()),
                "hi" => (ty.bits, ty.mask()),
                _ => (0, ty.mask() | ty.mask().unbounded_shl(ty.bits)),
            };
            Box::new(move |[a, b, c, _]| {
                ((int(a).wrapping_mul(int(b)) >> shift) as u64).wrapping_add(c) & mask
            })
        }
        // Dividing by zero gives an unspecified value.
        "div" => each!([a, b, ..] => int(a).checked_div(int(b)).unwrap_or(-1) as u64),
        "rem" => each!([a, b, ..] => int(a).checked_rem(int(b)).unwrap_or(-1) as u64),
        "neg" => each!([a, ..] => a.wrapping_neg()),
        "abs" => each!([a, ..] => int(a).unsigned_abs() as u64),
        "min" => each!([a, b, ..] => int(a).min(int(b)) as u64),
        "max" => each!([a, b, ..] => int(a).max(int(b)) as u64),
        "and" => each!([a, b, ..] => a & b),
        "or" => each!([a, b, ..] => a | b),
        "xor" => each!([a, b, ..] => a ^ b),
        "not" => each!([a, ..] => !a),
        "shl" => each!([a, count, ..] => a.unbounded_shl(clamped(count))),
        "shr" => each!([a, count, ..] => (int(a) >> clamped(count)) as u64),
        "shf" => {
            let left = opcode.require(&["l", "r"])? == "l";
            let wrap = opcode.require(&["wrap", "clamp"])? == "wrap";
            each!([low, high, count, _] => {
                let count = if wrap { count as u32 % 32 } else { clamped(count) };
                join(low, high) >> if left { 32 - count } else { count }
            })
        }
        "popc" => each!([a, ..] => (a & ty.mask()).count_ones().into()),
        "clz" => each!([a, ..] => ((a & ty.mask()).leading_zeros() + ty.bits - 64).into()),
        "brev" => each!([a, ..] => a.reverse_bits() >> (64 - ty.bits)),
        "bfind" if ty.kind == Kind::Unsigned => {
            let from_top = opcode.take("shiftamt");
            Box::new(move |[a, ..]| {
                let found = (a & ty.mask()).checked_ilog2();
                found
                    .map_or(
                        u32::MAX,
                        |bit| if from_top { ty.bits - 1 - bit } else { bit },
                    )
                    .into()
            })
        }
        "bfe" => each!([a, start, length, _] => match clamped(length & 0xff) {
            0 => 0,
            bits => Type { bits, ..ty }.integer((int(a) >> clamped(start & 0xff)) as u64) as u64,
        }),
        "bfi" => each!([field, base, start, length] => {
            let start = clamped(start & 0xff);
            let mask = (!u64::MAX.unbounded_shl(clamped(length & 0xff))).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        "prmt" => each!([low, high, selectors, _] => {
            let byte = |index: u64| {
                let selector = selectors >> (4 * index);
                let byte = (join(low, high) >> (8 * (selector & 7))) as i8;
                u64::from(if selector & 8 == 0 { byte } else { byte >> 7 } as u8) << (8 * index)
            };
            (0..4).map(byte).sum()
        }),
        _ => return Err(unknown()),
    })
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}
