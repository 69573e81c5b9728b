//! Float arithmetic, and the comparisons and conversions of every type.
//!
//! A sum, product, quotient or root of narrower floats is computed in `f64` and rounded again,
//! which equals rounding once because `f64` has more than twice their precision.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{opcode::Opcode, unknown};
use crate::program::Function;
use crate::types::Type;

pub(super) fn function(opcode: &mut Opcode, ty: Type) -> Result<Function, String> {
    opcode.take("rn");
    let sign = ty.sign_bit();
    let exact: fn([f64; 4]) -> f64 = match opcode.name {
        "neg" => return Ok(Box::new(move |inputs| ty.each(inputs, |[a, ..]| a ^ sign))),
        "abs" => return Ok(Box::new(move |inputs| ty.each(inputs, |[a, ..]| a & !sign))),
        "copysign" => {
            return Ok(Box::new(move |inputs| {
                ty.each(inputs, |[a, b, ..]| a & sign | b & !sign)
            }));
        }
        "add" => |[a, b, ..]| a + b,
        "sub" => |[a, b, ..]| a - b,
        "mul" => |[a, b, ..]| a * b,
        "div" => |[a, b, ..]| a / b,
        "rcp" => |[a, ..]| a.recip(),
        "sqrt" => |[a, ..]| a.sqrt(),
        "fma" if ty.bits == 32 => |[a, b, c, _]| (a as f32).mul_add(b as f32, c as f32).into(),
        "fma" if ty.bits == 64 => |[a, b, c, _]| a.mul_add(b, c),
        "min" => |[a, b, ..]| extreme(a, b, Less),
        "max" => |[a, b, ..]| extreme(a, b, Greater),
        _ => return Err(unknown()),
    };
    Ok(Box::new(move |inputs| {
        ty.each(inputs, |inputs| {
            ty.round(exact(inputs.map(|bits| ty.float(bits))))
        })
    }))
}

/// Skips NaN, and orders -0 below +0.
fn extreme(a: f64, b: f64, wanted: Ordering) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted {
        a
    } else {
        b
    }
}

/// Whether each comparison holds for less, equal, greater and unordered operands.
const COMPARISONS: [(&str, [u8; 4]); 18] = [
    ("eq", [0, 1, 0, 0]),
    ("ne", [1, 0, 1, 0]),
    ("lt", [1, 0, 0, 0]),
    ("le", [1, 1, 0, 0]),
    ("gt", [0, 0, 1, 0]),
    ("ge", [0, 1, 1, 0]),
    ("lo", [1, 0, 0, 0]),
    ("ls", [1, 1, 0, 0]),
    ("hi", [0, 0, 1, 0]),
    ("hs", [0, 1, 1, 0]),
    ("equ", [0, 1, 0, 1]),
    ("neu", [1, 0, 1, 1]),
    ("ltu", [1, 0, 0, 1]),
    ("leu", [1, 1, 0, 1]),
    ("gtu", [0, 0, 1, 1]),
    ("geu", [0, 1, 1, 1]),
    ("num", [1, 1, 1, 0]),
    ("nan", [0, 0, 0, 1]),
];

pub(super) fn compare(opcode: &mut Opcode, ty: Type) -> Result<Function, String> {
    let found = COMPARISONS
        .into_iter()
        .find(|(name, _)| !ty.pair && opcode.take(name));
    let (_, [less, equal, greater, unordered]) = found.ok_or_else(unknown)?;
    Ok(Box::new(move |[a, b, ..]| {
        let order = if ty.is_float() {
            ty.float(a).partial_cmp(&ty.float(b))
        } else {
            Some(ty.integer(a).cmp(&ty.integer(b)))
        };
        u64::from(match order {
            Some(Less) => less,
            Some(Equal) => equal,
            Some(Greater) => greater,
            None => unordered,
        })
    }))
}

pub(super) fn convert(opcode: &mut Opcode, to: Type) -> Result<Function, String> {
    let from = opcode.ty()?;
    let to_whole: fn(f64) -> f64 = match opcode.take_any(&["rn", "rni", "rzi", "rmi", "rpi"]) {
        Some("rni") => f64::round_ties_even,
        Some("rzi") => f64::trunc,
        Some("rmi") => f64::floor,
        Some("rpi") => f64::ceil,
        _ => |value| value,
    };
    Ok(match (to.is_float(), from.is_float()) {
        (true, true) if to.pair => Box::new(move |[high, low, ..]| {
            to.round(from.float(high)) << 16 | to.round(from.float(low))
        }),
        (true, true) => Box::new(move |[a, ..]| to.round(to_whole(from.float(a)))),
        (true, false) if to.bits == 32 => {
            Box::new(move |[a, ..]| (from.integer(a) as f32).to_bits().into())
        }
        (true, false) => Box::new(move |[a, ..]| to.round(from.integer(a) as f64)),
        (false, true) => Box::new(move |[a, ..]| match from.float(a) {
            nan if nan.is_nan() && from.bits.max(to.bits) == 64 => to.sign_bit(),
            value => to.saturate(to_whole(value) as i128) as u64,
        }),
        (false, false) => Box::new(move |[a, ..]| to.integer(from.integer(a) as u64) as u64),
    })
}
