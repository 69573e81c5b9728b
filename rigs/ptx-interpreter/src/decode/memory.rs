//! Loads, stores, `atom`, `red` and address conversions.

use super::opcode::Opcode;
use super::{Decoder, elements, unknown};
use crate::memory::Space;
use crate::program::{Access, Function, Op, Operand, Register, SINK};
use crate::syntax::Argument;
use crate::types::Type;

impl Decoder<'_> {
    pub(super) fn access(
        &mut self,
        opcode: &mut Opcode,
        arguments: &[Argument],
    ) -> Result<(), String> {
        opcode.skip_ordering();
        let (space, ty) = (space(opcode), opcode.ty()?);
        let width = match opcode.take_any(&["v2", "v4", "v8"]) {
            Some(vector) => usize::from(vector.as_bytes()[1] - b'0'),
            None => 1,
        };
        let op = match (opcode.name, arguments) {
            ("ld", [to, address]) => {
                opcode.take("nc");
                Op::Load {
                    at: self.address(address, space, ty)?,
                    to: self.vector(to, width, Self::register)?,
                }
            }
            ("st", [address, from]) => Op::Store {
                at: self.address(address, space, ty)?,
                from: self.vector(from, width, Self::operand)?,
            },
            ("atom" | "red", _) => {
                let (to, rest): (Vec<Register>, _) = match arguments {
                    [to, rest @ ..] if opcode.name == "atom" => {
                        (self.vector(to, width, Self::register)?, rest)
                    }
                    _ => (vec![SINK; width], arguments),
                };
                let [address, from, second @ ..] = rest else {
                    return Err(unknown());
                };
                let [second] = self.operands(second)?;
                let (at, from) = (
                    self.address(address, space, ty)?,
                    self.vector(from, width, Self::operand)?,
                );
                Op::Atomic {
                    at,
                    to,
                    from,
                    second,
                    function: atomic(opcode, ty)?,
                }
            }
            _ => return Err(unknown()),
        };
        self.emit(op);
        Ok(())
    }

    fn vector<T>(
        &mut self,
        argument: &Argument,
        width: usize,
        element: fn(&mut Self, &Argument) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        if elements(argument).len() != width {
            return Err(format!("expected {width} elements"));
        }
        elements(argument)
            .iter()
            .map(|argument| element(self, argument))
            .collect()
    }

    pub(super) fn address(
        &mut self,
        argument: &Argument,
        space: Space,
        ty: Type,
    ) -> Result<Access, String> {
        let Argument::Address(address) = argument else {
            return Err("expected an address".into());
        };
        let (base, offset): (Operand, _) = match **address {
            Argument::Name(name, offset) => (self.operand(&Argument::Name(name, 0))?, offset),
            _ => (self.operand(address)?, 0),
        };
        Ok(Access {
            space,
            ty,
            base,
            offset,
        })
    }
}

pub(super) fn space(opcode: &mut Opcode) -> Space {
    const NAMES: [&str; 9] = [
        "global",
        "shared",
        "shared::cta",
        "shared::cluster",
        "const",
        "local",
        "param",
        "param::entry",
        "param::func",
    ];
    match opcode.take_any(&NAMES) {
        None => Space::Generic,
        Some("global") => Space::Global,
        Some("const") => Space::Constant,
        Some(name) if name.starts_with("shared") => Space::Shared,
        Some(_) => Space::Local,
    }
}

pub(super) fn address_function(opcode: &mut Opcode) -> Result<Function, String> {
    let space = space(opcode);
    if opcode.name == "isspacep" {
        return Ok(Box::new(move |[address, ..]| {
            (Space::of(address) == space).into()
        }));
    }
    opcode.require(&["u64"])?;
    let shift = if opcode.take("to") {
        space.window().wrapping_neg()
    } else {
        space.window()
    };
    Ok(Box::new(move |[address, ..]| address.wrapping_add(shift)))
}

/// Written apart from the arithmetic instructions, since the operations and their rules differ.
fn atomic(opcode: &mut Opcode, ty: Type) -> Result<Function, String> {
    if ty.is_float() {
        opcode.require(&["add"])?;
        if ty.bits == 16 {
            opcode.require(&["noftz"])?;
        }
        let add = move |[a, b]: [u64; 2]| ty.round(ty.float(a) + ty.float(b));
        // The f32 adder of global memory flushes subnormal inputs and results; shared memory's does not.
        return Ok(Box::new(move |[old, operand, _, is_global]| {
            match (ty.bits, is_global) {
                (32, 1) => ty.flush(add([ty.flush(old), ty.flush(operand)])),
                _ => ty.each([old, operand], add),
            }
        }));
    }
    let name = opcode.require(&[
        "add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas",
    ])?;
    let new: fn([i128; 3]) -> i128 = match name {
        "add" => |[old, operand, _]| old + operand,
        "min" => |[old, operand, _]| old.min(operand),
        "max" => |[old, operand, _]| old.max(operand),
        "and" => |[old, operand, _]| old & operand,
        "or" => |[old, operand, _]| old | operand,
        "xor" => |[old, operand, _]| old ^ operand,
        "inc" => |[old, limit, _]| if old >= limit { 0 } else { old + 1 },
        "dec" => |[old, limit, _]| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        "exch" => |[_, operand, _]| operand,
        _ => |[old, expected, desired]| if old == expected { desired } else { old },
    };
    Ok(Box::new(move |[old, operand, second, _]| {
        new([old, operand, second].map(|bits| ty.integer(bits))) as u64
    }))
}
