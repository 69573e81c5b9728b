//! Sorts instructions into families, and decodes control flow and moves.

use super::opcode::Opcode;
use super::{Decoder, Symbol, approximate, elements, float, integer, memory, unknown};
use crate::program::{CARRY, Function, Op, Operand, Register};
use crate::syntax::Argument::{self, List, Number};

impl<'a> Decoder<'a> {
    pub(super) fn instruction(
        &mut self,
        text: &str,
        arguments: &[Argument<'a>],
    ) -> Result<(), String> {
        let mut opcode = Opcode::new(text);
        opcode.take("uni");
        match (opcode.name, arguments) {
            _ if opcode.take("b128") => self.wide(&mut opcode, arguments)?,
            ("call", _) => self.call(arguments)?,
            ("bra", [label]) => {
                let label = self.label(label)?;
                self.jump(label);
            }
            ("brx", [index, table]) if opcode.take("idx") => {
                let Symbol::BranchTargets(labels) = self.symbol(table)? else {
                    return Err(unknown());
                };
                let targets = labels
                    .iter()
                    .map(|label| self.label(label))
                    .collect::<Result<_, _>>()?;
                let index = self.operand(index)?;
                self.emit(Op::Branch { index, targets });
            }
            ("ret", []) if !self.calls.is_empty() => self.jump(self.calls[self.calls.len() - 1].1),
            ("ret" | "exit", []) => self.emit(Op::Exit),
            ("trap", []) => self.emit(Op::Trap),
            ("fence" | "membar", []) => {
                opcode.skip_ordering();
                self.emit(Op::Yield);
            }
            ("nanosleep", [_]) if opcode.take("u32") => self.emit(Op::Yield),
            ("bar", [_]) if opcode.take("warp") => self.collective(&mut opcode, arguments)?,
            ("bar" | "barrier", [Number(0)]) if opcode.take("sync") => {
                opcode.take("cta");
                let aligned = opcode.take("aligned") || opcode.name == "bar";
                self.emit(Op::Barrier { aligned });
            }
            ("activemask", [to]) if opcode.take("b32") => {
                let to = self.register(to)?;
                self.emit(Op::ActiveMask(to));
            }
            ("vote" | "shfl" | "match" | "redux", _) => self.collective(&mut opcode, arguments)?,
            ("ld" | "st" | "atom" | "red", _) => self.access(&mut opcode, arguments)?,
            ("mov", [List(parts), from]) => {
                let bits = opcode.ty()?.bits as usize / parts.len().max(1);
                let from = self.operands(std::slice::from_ref(from))?;
                for (index, part) in parts.iter().enumerate() {
                    let to = self.register(part)?;
                    self.compute(
                        to,
                        from,
                        Box::new(move |[whole, ..]| low_bits(whole >> (bits * index), bits)),
                    );
                }
            }
            ("mov", [to, parts]) => {
                let parts = elements(parts);
                let (count, bits) = (parts.len(), opcode.ty()?.bits as usize / parts.len().max(1));
                let (to, from) = (self.register(to)?, self.operands(parts)?);
                let pack = move |parts: [u64; 4]| {
                    (0..count)
                        .map(|i| low_bits(parts[i], bits) << (bits * i))
                        .sum()
                };
                self.compute(to, from, Box::new(pack));
            }
            (name, [to, from @ ..]) => {
                let (to, from) = (self.register(to)?, self.operands(from)?);
                let sets_carry = opcode.take("cc");
                if sets_carry || matches!(name, "addc" | "subc") {
                    self.with_carry(&mut opcode, to, from, sets_carry)?;
                } else {
                    self.compute(to, from, function(&mut opcode)?);
                }
            }
            _ => return Err(unknown()),
        }
        opcode.finish()
    }

    fn jump(&mut self, label: usize) {
        self.emit(Op::Branch {
            index: Operand::Constant(0),
            targets: vec![label],
        });
    }

    pub(super) fn compute(&mut self, to: Register, from: [Operand; 4], function: Function) {
        self.emit(Op::Compute { to, from, function });
    }

    /// The additions and subtractions that wide integers are built from.
    fn with_carry(
        &mut self,
        opcode: &mut Opcode,
        to: Register,
        mut from: [Operand; 4],
        sets_carry: bool,
    ) -> Result<(), String> {
        let (mask, sign) = match opcode.name {
            "add" | "addc" => (opcode.ty()?.mask(), 1),
            "sub" | "subc" => (opcode.ty()?.mask(), -1),
            _ => return Err(unknown()),
        };
        if opcode.name.ends_with('c') {
            from[2] = Operand::Register(CARRY);
        }
        let exact = move |[a, b, carry, _]: [u64; 4]| {
            i128::from(a & mask) + sign * (i128::from(b & mask) + i128::from(carry))
        };
        // `to` may be one of the operands, so it is written last.
        let result = self.new_registers(1);
        self.compute(
            result,
            from,
            Box::new(move |inputs| exact(inputs) as u64 & mask),
        );
        if sets_carry {
            self.compute(
                CARRY,
                from,
                Box::new(move |inputs| (!(0..=mask.into()).contains(&exact(inputs))).into()),
            );
        }
        self.compute(
            to,
            [Operand::Register(result); 4],
            Box::new(|[result, ..]| result),
        );
        Ok(())
    }
}

fn low_bits(value: u64, bits: usize) -> u64 {
    value & u64::MAX >> (64 - bits)
}

/// An instruction whose one result depends on its operands alone.
fn function(opcode: &mut Opcode) -> Result<Function, String> {
    if matches!(opcode.name, "cvta" | "isspacep") {
        return memory::address_function(opcode);
    }
    let ty = opcode.ty()?;
    if opcode.take("approx") {
        return approximate::function(opcode, ty);
    }
    match opcode.name {
        "selp" => Ok(Box::new(
            |[a, b, choice, _]| if choice & 1 == 1 { a } else { b },
        )),
        "cvt" => float::convert(opcode, ty),
        "setp" => float::compare(opcode, ty),
        _ if ty.is_float() => float::function(opcode, ty),
        _ => integer::function(opcode, ty),
    }
}
