//! A SPIR-V module as a list of `rspirv`'s instructions.
//!
//! `rspirv`'s own module sorts them into sections, and refuses valid ones that it has no place for,
//! such as debug information outside a function.

use crate::{Error, Result};
use rspirv::binary::{self, Assemble, Consumer, DecodeError, ParseAction, ParseState};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::Op;
use std::collections::HashSet;

/// The last word of a whole module: an `OpFunctionEnd`, one word long.
const END: u32 = 1 << 16 | Op::FunctionEnd as u32;

pub(crate) struct Module {
    pub(super) header: ModuleHeader,
    pub(super) instructions: Vec<Instruction>,
}

/// A kernel of a module.
pub(super) struct EntryPoint<'a> {
    pub(super) function: u32,
    /// Its name in the module, to which rust-gpu adds the path of the Rust module.
    pub(super) path: &'a str,
}

impl EntryPoint<'_> {
    pub(super) fn kernel_name(&self) -> String {
        self.path.rsplit("::").next().unwrap_or_default().into()
    }
}

impl Module {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_while(bytes, |_| true)
    }

    /// Stops at the first instruction that is not `wanted`.
    fn parse_while(bytes: &[u8], wanted: fn(Op) -> bool) -> Result<Self> {
        let malformed = |why| Error::Invalid(format!("the image is not a SPIR-V module: {why}"));
        // The parser would take half a module for a whole one, or panic where a name is cut short.
        if !bytes.len().is_multiple_of(4) || !bytes.ends_with(&END.to_le_bytes()) {
            return Err(malformed("it does not end with a function".into()));
        }
        let module = Self {
            header: ModuleHeader::new(0),
            instructions: Vec::new(),
        };
        let mut reader = Reader { module, wanted };
        match binary::parse_bytes(bytes, &mut reader) {
            Ok(()) | Err(ParseState::ConsumerStopRequested) => {}
            // No device is given a capability so new. It shows no kernel, so the next image is tried.
            Err(ParseState::OperandError(DecodeError::CapabilityUnknown(..))) => {}
            Err(why) => return Err(malformed(why.to_string())),
        }
        // The parser puts its own number here, but drivers work around the faults of each compiler.
        reader.module.header.generator = u32::from_le_bytes(bytes.as_chunks().0[2]);
        Ok(reader.module)
    }

    pub(crate) fn assemble(&self) -> Vec<u32> {
        let mut words = self.header.assemble();
        for instruction in &self.instructions {
            instruction.assemble_into(&mut words);
        }
        words
    }

    pub(super) fn all(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        let instructions = self.instructions.iter();
        instructions.filter(move |instruction| instruction.class.opcode == op)
    }

    pub(super) fn entry_points(&self) -> impl Iterator<Item = EntryPoint<'_>> {
        self.all(Op::EntryPoint).map(|entry| EntryPoint {
            function: entry.operands[1].unwrap_id_ref(),
            path: entry.operands[2].unwrap_literal_string(),
        })
    }

    pub(super) fn new_id(&mut self) -> u32 {
        self.header.bound += 1;
        self.header.bound - 1
    }

    /// Puts `added` before the first `op`.
    pub(super) fn insert_before(&mut self, op: Op, added: Vec<Instruction>) {
        let mut instructions = self.instructions.iter();
        let at = instructions.position(|instruction| instruction.class.opcode == op);
        let at = at.unwrap_or(self.instructions.len());
        self.instructions.splice(at..at, added);
    }

    /// Puts `added` after the last `op`.
    pub(super) fn insert_after(&mut self, op: Op, added: Vec<Instruction>) {
        let mut instructions = self.instructions.iter();
        let at = instructions.rposition(|instruction| instruction.class.opcode == op);
        let at = at.map_or(0, |last| last + 1);
        self.instructions.splice(at..at, added);
    }
}

/// An instruction that has no result.
pub(super) fn statement(op: Op, operands: impl Into<Vec<Operand>>) -> Instruction {
    Instruction::new(op, None, None, operands.into())
}

/// Reads only the start of the module, which names them.
pub(crate) fn kernel_names(bytes: &[u8]) -> Result<HashSet<String>> {
    let start = Module::parse_while(bytes, |op| {
        use Op::{Capability, EntryPoint, ExtInstImport, Extension, MemoryModel};
        matches!(
            op,
            Capability | Extension | ExtInstImport | MemoryModel | EntryPoint
        )
    })?;
    Ok(start.entry_points().map(|it| it.kernel_name()).collect())
}

/// Whether it is an atomic operation, whose first operand is a pointer.
pub(super) fn is_atomic(op: Op) -> bool {
    (Op::AtomicLoad..=Op::AtomicXor).contains(&op)
        || matches!(
            op,
            Op::AtomicFMinEXT | Op::AtomicFMaxEXT | Op::AtomicFAddEXT
        )
}

struct Reader {
    module: Module,
    wanted: fn(Op) -> bool,
}

impl Consumer for Reader {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.module.header = header;
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        if !(self.wanted)(instruction.class.opcode) {
            return ParseAction::Stop;
        }
        self.module.instructions.push(instruction);
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }
}

/// Scatter's modules.
#[cfg(test)]
pub(super) fn samples() -> impl Iterator<Item = &'static [u8]> {
    let images = omnatomic_scatter_kernels::IMAGES.iter();
    images.filter_map(|image| match image {
        crate::Image::SpirV(bytes) => Some(*bytes),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn smallest() -> &'static [u8] {
        samples().min_by_key(|bytes| bytes.len()).unwrap()
    }

    #[test]
    fn a_module_is_assembled_as_it_was_read() {
        for bytes in samples() {
            let words = Module::parse(bytes).unwrap().assemble();
            assert!(bytemuck::cast_slice::<_, u8>(&words) == bytes);
        }
    }

    #[test]
    fn a_module_that_is_cut_short_is_refused() {
        for len in (0..400).chain([smallest().len() - 4]) {
            let refused = kernel_names(&smallest()[..len]);
            assert!(matches!(refused, Err(Error::Invalid(_))), "{len}");
        }
    }

    #[test]
    fn a_module_with_a_capability_from_the_future_is_passed_over() {
        let mut bytes = smallest().to_vec();
        assert!(!kernel_names(&bytes).unwrap().is_empty());
        // After five words of header, and the opcode of the first capability.
        bytes[24..28].copy_from_slice(&60_000_u32.to_le_bytes());
        assert_eq!(kernel_names(&bytes), Ok(HashSet::new()));
    }
}
