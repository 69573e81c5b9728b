//! The `.b128` forms of `mov`, `ld`, `st` and `atom`. A 128-bit register is two of 64, the low one first.

use super::memory::space;
use super::opcode::Opcode;
use super::{Decoder, unknown};
use crate::program::{Op, Operand, Register};
use crate::syntax::Argument::{self, List};
use crate::types::Type;

impl Decoder<'_> {
    pub(super) fn wide(
        &mut self,
        opcode: &mut Opcode,
        arguments: &[Argument],
    ) -> Result<(), String> {
        opcode.skip_ordering();
        let (space, half) = (space(opcode), Type::named("b64").ok_or_else(unknown)?);
        let values = |halves: [Register; 2]| halves.map(Operand::Register);
        let op = match (opcode.name, opcode.take_any(&["exch", "cas"]), arguments) {
            ("mov", None, [to, from]) => {
                for (to, from) in self.halves(to)?.into_iter().zip(values(self.halves(from)?)) {
                    self.compute(to, [from; 4], Box::new(|[value, ..]| value));
                }
                return Ok(());
            }
            ("ld", None, [to, address]) => Op::Load {
                at: self.address(address, space, half)?,
                to: self.halves(to)?.into(),
            },
            ("st", None, [address, from]) => Op::Store {
                at: self.address(address, space, half)?,
                from: values(self.halves(from)?).into(),
            },
            ("atom", Some(name), [to, address, expected @ .., new])
                if expected.len() == usize::from(name == "cas") =>
            {
                let expected = expected.first().map(|expected| self.halves(expected));
                Op::Exchange128 {
                    at: self.address(address, space, half)?,
                    to: self.halves(to)?,
                    expected: expected.transpose()?.map(values),
                    new: values(self.halves(new)?),
                }
            }
            _ => return Err(unknown()),
        };
        self.emit(op);
        Ok(())
    }

    fn halves(&mut self, argument: &Argument) -> Result<[Register; 2], String> {
        match argument {
            List(halves) if halves.len() == 2 => {
                Ok([self.register(&halves[0])?, self.register(&halves[1])?])
            }
            _ => match self.symbol(argument)? {
                super::Symbol::Wide(low) => Ok([low, low + 1]),
                _ => Err(format!("expected a 128-bit register, found {argument:?}")),
            },
        }
    }
}
