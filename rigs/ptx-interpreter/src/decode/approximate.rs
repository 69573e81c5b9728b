//! The `.approx` instructions, each as wrong as the PTX ISA allows. A chip's own errors are smaller, but
//! unpublished. Whether a result is too high or too low depends on a hash of the operand.

use super::{opcode::Opcode, unknown};
use crate::program::Function;
use crate::types::Type;

/// The ISA gives the `f64` estimates no bound. They read and write only the upper word of a register,
/// which has 20 bits of fraction, and here they get two fewer right.
const GROSS_BITS: f64 = 18.0;

#[derive(Clone, Copy)]
enum Error {
    /// From the correctly rounded result.
    Ulps(i64),
    /// Of the true result, as a number of good bits.
    Relative(f64),
    /// The same, but absolute for a result below 1.
    Absolute(f64),
}

pub(super) fn function(opcode: &mut Opcode, ty: Type) -> Result<Function, String> {
    opcode.require(&["ftz"])?;
    let (exact, error): (fn(f64) -> f64, _) = match (opcode.name, ty.bits) {
        ("rcp", 32) => (f64::recip, Error::Ulps(1)),
        ("ex2", 32) => (f64::exp2, Error::Ulps(2)),
        ("lg2", 32) => (f64::log2, Error::Absolute(22.0)),
        ("rsqrt", 32) => (|x| x.sqrt().recip(), Error::Relative(22.9)),
        ("rcp", 64) => (f64::recip, Error::Relative(GROSS_BITS)),
        ("rsqrt", 64) => (|x| x.sqrt().recip(), Error::Relative(GROSS_BITS)),
        _ => return Err(unknown()),
    };
    Ok(Box::new(move |[bits, ..]| {
        let bits = ty.flush(bits & ty.mask());
        let operand = ty.float(bits);
        let result = exact(operand);
        let rounded = ty.flush(ty.round(result));
        // The ISA lists the results for special values.
        if !operand.is_normal() || !ty.float(rounded).is_normal() {
            return rounded;
        }
        let high = bits
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .count_ones()
            .is_multiple_of(2);
        let direction = if high { 1 } else { -1 };
        let reach = match error {
            Error::Ulps(ulps) => {
                let moved = rounded.wrapping_add_signed(direction * ulps);
                let normal = ty.float(ty.flush(moved)).is_normal();
                return if normal { moved } else { rounded };
            }
            Error::Relative(bits) => result.abs() / bits.exp2(),
            Error::Absolute(bits) => result.abs().max(1.0) / bits.exp2(),
        };
        let edge = ty.round(result + direction as f64 * reach);
        let beyond = (ty.float(edge) - result).abs() > reach;
        match (ty.bits, beyond) {
            (64, _) => edge >> 32 << 32,
            (_, true) if ty.float(edge).abs() > result.abs() => edge - 1,
            (_, true) => edge + 1,
            (_, false) => edge,
        }
    }))
}
