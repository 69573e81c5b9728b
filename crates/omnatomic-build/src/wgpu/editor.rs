//! Writes new instructions, and declares what they need.

use super::calls::{function_of, reached_from};
use rspirv::dr::Operand::{self, IdRef, LiteralBit32};
use rspirv::dr::{Builder, Function, Instruction, Module};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use std::collections::{BTreeMap, HashMap};

/// A number that each kernel works out from a built-in variable, and keeps for the functions that it calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Input {
    /// 0, though no compiler can tell: it is 1 in a dispatch of no workgroups.
    Zero,
    SubgroupSize,
    Lane,
}

pub(super) struct Editor {
    /// All of the module but its functions.
    pub(super) builder: Builder,
    /// The instructions that have been written, and not yet placed.
    pub(super) code: Vec<Instruction>,
    /// The type of each value.
    types: HashMap<u32, u32>,
    words: HashMap<u32, u32>,
    /// The private variable that keeps each input.
    inputs: BTreeMap<Input, u32>,
}

impl Editor {
    pub(super) fn new(module: Module, functions: &[Function]) -> Self {
        let code = functions.iter().flat_map(Function::all_inst_iter);
        let values = module.types_global_values.iter().chain(code);
        Self {
            types: (values.filter_map(|it| it.result_id.zip(it.result_type))).collect(),
            builder: Builder::new_from_module(module),
            code: Vec::new(),
            words: HashMap::new(),
            inputs: BTreeMap::new(),
        }
    }

    /// The declaration of a type, a constant or a global variable.
    pub(super) fn global(&self, id: u32) -> Option<&Instruction> {
        let globals = &self.builder.module_ref().types_global_values;
        globals.iter().find(|it| it.result_id == Some(id))
    }

    pub(super) fn type_of(&self, value: u32) -> u32 {
        self.types[&value]
    }

    /// The value of a constant of 32 bits.
    pub(super) fn value_of_word(&self, id: u32) -> Option<u32> {
        let constant = self.global(id)?;
        match (constant.class.opcode, &constant.operands[..]) {
            (Op::Constant, &[LiteralBit32(word)]) => Some(word),
            (Op::ConstantNull, _) => Some(0),
            _ => None,
        }
    }

    /// The bits in a type, if it is a float.
    pub(super) fn float_width(&self, ty: u32) -> Option<u32> {
        let float = self
            .global(ty)
            .filter(|it| it.class.opcode == Op::TypeFloat)?;
        Some(float.operands[0].unwrap_literal_bit32())
    }

    pub(super) fn emit(&mut self, op: Op, ty: u32, operands: impl Into<Vec<Operand>>) -> u32 {
        let id = self.builder.id();
        self.types.insert(id, ty);
        (self.code).push(Instruction::new(op, Some(ty), Some(id), operands.into()));
        id
    }

    pub(super) fn store(&mut self, variable: u32, value: u32) {
        let operands = vec![IdRef(variable), IdRef(value)];
        (self.code).push(Instruction::new(Op::Store, None, None, operands));
    }

    /// Has the last instruction define `id`, and so take over its uses.
    pub(super) fn name_last(&mut self, id: Option<u32>) {
        self.code.last_mut().expect("one was written").result_id = id;
    }

    pub(super) fn u32(&mut self) -> u32 {
        self.builder.type_int(32, 0)
    }

    pub(super) fn word(&mut self, value: u32) -> u32 {
        let u32 = self.u32();
        let declare = || self.builder.constant_bit32(u32, value);
        let id = *self.words.entry(value).or_insert_with(declare);
        self.types.insert(id, u32);
        id
    }

    pub(super) fn read(&mut self, input: Input) -> u32 {
        let u32 = self.u32();
        if !self.inputs.contains_key(&input) {
            let zero = self.word(0);
            let variable = self.variable(StorageClass::Private, u32, Some(zero));
            self.inputs.insert(input, variable);
        }
        self.emit(Op::Load, u32, [IdRef(self.inputs[&input])])
    }

    /// The float of these bits, of which a compiler can assume nothing.
    pub(super) fn unknown_float(&mut self, ty: u32, words: &[u32]) -> u32 {
        let u32 = self.u32();
        let zero = self.read(Input::Zero);
        let hide = |&word| IdRef(self.emit(Op::BitwiseXor, u32, [IdRef(word), IdRef(zero)]));
        let mut bits = Vec::from_iter(words.iter().map(hide));
        if bits.len() == 2 {
            let pair = self.builder.type_vector(u32, 2);
            bits = vec![IdRef(self.emit(Op::CompositeConstruct, pair, bits))];
        }
        self.emit(Op::Bitcast, ty, bits)
    }

    /// The same value, with its origin hidden if it is an `f32` or an `f64`.
    pub(super) fn hide(&mut self, value: u32) -> u32 {
        let ty = self.type_of(value);
        let u32 = self.u32();
        let words = match self.float_width(ty) {
            Some(32) => vec![self.emit(Op::Bitcast, u32, [IdRef(value)])],
            Some(64) => {
                let pair = self.builder.type_vector(u32, 2);
                let pair = IdRef(self.emit(Op::Bitcast, pair, [IdRef(value)]));
                let half =
                    |n| self.emit(Op::CompositeExtract, u32, [pair.clone(), LiteralBit32(n)]);
                [0, 1].map(half).into()
            }
            _ => return value,
        };
        self.unknown_float(ty, &words)
    }

    /// Puts the code that has been written at the start of a function, after its variables.
    pub(super) fn place_first(&mut self, function: &mut Function) {
        let first = &mut function.blocks[0].instructions;
        let last_variable = first.iter().rposition(|it| it.class.opcode == Op::Variable);
        let at = last_variable.map_or(0, |last| last + 1);
        first.splice(at..at, self.code.drain(..));
    }

    /// Has each kernel set the inputs that it reads.
    pub(super) fn finish(mut self, mut functions: Vec<Function>) -> Module {
        let mut entries = std::mem::take(&mut self.builder.module_mut().entry_points);
        for entry in &mut entries {
            let code = reached_from(entry, &functions);
            let mut inputs = self.inputs.clone();
            inputs.retain(|_, &mut kept| code.iter().any(|it| it.operands == [IdRef(kept)]));
            for (input, kept) in inputs {
                entry.operands.push(IdRef(kept));
                // Other stages have no workgroups, and make do with a zero that can be seen.
                if input != Input::Zero || entry.operands[0] == ExecutionModel::GLCompute.into() {
                    let value = self.work_out(input, entry);
                    self.store(kept, value);
                }
            }
            let is_entry = |it: &&mut Function| it.def_id() == Some(function_of(entry));
            if let Some(function) = functions.iter_mut().find(is_entry) {
                self.place_first(function);
            }
        }
        let mut module = self.builder.module();
        module.entry_points = entries;
        module.functions = functions;
        module
    }

    fn work_out(&mut self, input: Input, entry: &mut Instruction) -> u32 {
        let u32 = self.u32();
        match input {
            Input::SubgroupSize => self.built_in(BuiltIn::SubgroupSize, u32, entry),
            Input::Lane => self.built_in(BuiltIn::SubgroupLocalInvocationId, u32, entry),
            Input::Zero => {
                let triple = self.builder.type_vector(u32, 3);
                let boolean = self.builder.type_bool();
                let [zero, one] = [0, 1].map(|value| IdRef(self.word(value)));
                let grid = self.built_in(BuiltIn::NumWorkgroups, triple, entry);
                let groups = self.emit(Op::CompositeExtract, u32, [IdRef(grid), LiteralBit32(0)]);
                let never = self.emit(Op::IEqual, boolean, [IdRef(groups), zero.clone()]);
                self.emit(Op::Select, u32, [IdRef(never), one, zero])
            }
        }
    }

    /// Loads it, from the entry point's own variable if it has one, since it may not have two.
    fn built_in(&mut self, which: BuiltIn, ty: u32, entry: &mut Instruction) -> u32 {
        let decoration = [Decoration::BuiltIn.into(), Operand::BuiltIn(which)];
        let annotations = self.builder.module_ref().annotations.iter();
        let mut declared = annotations.filter(|it| it.operands[1..] == decoration);
        let own = declared.find(|it| entry.operands[3..].contains(&it.operands[0]));
        let variable = own
            .map(|it| it.operands[0].unwrap_id_ref())
            .unwrap_or_else(|| {
                let variable = self.variable(StorageClass::Input, ty, None);
                (self.builder).decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
                entry.operands.push(IdRef(variable));
                variable
            });
        self.emit(Op::Load, ty, [IdRef(variable)])
    }

    fn variable(&mut self, class: StorageClass, ty: u32, initial: Option<u32>) -> u32 {
        let pointer = self.builder.type_pointer(None, class, ty);
        self.builder.variable(pointer, None, class, initial)
    }
}
