//! From the syntax tree to a [`Kernel`]: scopes, variables, labels and calls.

mod approximate;
mod float;
mod instruction;
mod integer;
mod joins;
mod memory;
mod opcode;
mod warp;
mod wide;

use std::collections::HashMap;

use omnatomic_launch::Error;

use crate::memory::write;
use crate::program::{Instruction, Kernel, Op, Operand, Register, SPECIAL_REGISTERS};
use crate::syntax::{self, Argument, File, Function, Statement, Variable, error_at};

pub(crate) fn kernel<'a>(file: &'a File<'a>, entry: &'a Function<'a>) -> Result<Kernel, Error> {
    let mut decoder = Decoder {
        file,
        kernel: Kernel {
            must_converge: file.sm < 70,
            registers: SPECIAL_REGISTERS.len(),
            ..Kernel::default()
        },
        scopes: vec![
            SPECIAL_REGISTERS
                .into_iter()
                .zip((0..).map(Symbol::Register))
                .collect(),
        ],
        statics: HashMap::new(),
        labels: Vec::new(),
        calls: Vec::new(),
        line: 0,
        guard: None,
    };
    decoder
        .entry(entry)
        .map_err(|message| error_at(decoder.line, message))?;
    let Decoder {
        mut kernel, labels, ..
    } = decoder;
    for instruction in &mut kernel.code {
        if let Op::Branch { targets, .. } = &mut instruction.op {
            targets
                .iter_mut()
                .for_each(|target| *target = labels[*target]);
        }
    }
    kernel.joins = joins::find(&kernel.code);
    Ok(kernel)
}

#[derive(Clone, Copy)]
enum Symbol<'a> {
    Register(Register),
    /// A 128-bit register, by its low half.
    Wide(Register),
    /// `%r<count>`, which declares `%r0`, `%r1` and so on.
    Family {
        first: Register,
        count: usize,
    },
    Address(u64),
    Label(usize),
    BranchTargets(&'a [Argument<'a>]),
}

struct Decoder<'a> {
    file: &'a File<'a>,
    kernel: Kernel,
    scopes: Vec<HashMap<&'a str, Symbol<'a>>>,
    /// Addresses of shared and module variables by declaration: one each, however often inlined.
    statics: HashMap<*const Variable<'a>, u64>,
    /// The instruction that each label stands before. Branches hold label numbers until the end.
    labels: Vec<usize>,
    /// The functions being inlined, each with the label that its `ret` goes to.
    calls: Vec<(&'a str, usize)>,
    line: usize,
    guard: Option<Operand>,
}

impl<'a> Decoder<'a> {
    fn entry(&mut self, entry: &'a Function<'a>) -> Result<(), String> {
        for parameter in &entry.parameters {
            let start = self.kernel.local.size();
            self.declare(parameter)?;
            self.kernel.parameters.push(start..self.kernel.local.size());
        }
        self.block(&entry.body)?;
        self.guard = None;
        self.emit(Op::Exit);
        Ok(())
    }

    fn block(&mut self, body: &'a [Statement<'a>]) -> Result<(), String> {
        self.scopes.push(HashMap::new());
        for statement in body {
            if let Statement::Label(name) = statement {
                let label = self.new_label();
                self.bind(name, Symbol::Label(label));
            }
        }
        for statement in body {
            match statement {
                Statement::Block(body) => self.block(body)?,
                Statement::Declare(variable) => self.declare(variable)?,
                Statement::Label(name) => {
                    let label = self.label(&Argument::Name(name, 0))?;
                    self.labels[label] = self.kernel.code.len();
                }
                Statement::BranchTargets(name, targets) => {
                    self.bind(name, Symbol::BranchTargets(targets))
                }
                Statement::Instruction(syntax::Instruction {
                    line,
                    guard,
                    opcode,
                    arguments,
                }) => {
                    self.line = *line;
                    self.guard = guard
                        .as_ref()
                        .map(|guard| self.operand(guard))
                        .transpose()?;
                    self.instruction(opcode, arguments)
                        .map_err(|why| format!("`{opcode}`: {why}"))?;
                }
            }
        }
        self.scopes.pop();
        Ok(())
    }

    /// Inlines the callee, whose parameters become other names for the caller's arguments.
    fn call(&mut self, arguments: &[Argument<'a>]) -> Result<(), String> {
        use Argument::{List, Name};
        let (results, name, inputs): (&[_], _, &[_]) = match arguments {
            [List(results), Name(name, _), List(inputs)] => (results, *name, inputs),
            [Name(name, _), List(inputs)] => (&[], *name, inputs),
            _ => return Err("indirect calls are not supported".into()),
        };
        let callee = self
            .file
            .functions
            .iter()
            .find(|function| function.name == name);
        let callee = callee.ok_or(format!("`{name}` is not defined"))?;
        if self.guard.is_some() || self.calls.iter().any(|call| call.0 == name) {
            return Err("guarded and recursive calls are not supported".into());
        }
        let mut scope = HashMap::new();
        for (formal, actual) in callee
            .results
            .iter()
            .zip(results)
            .chain(callee.parameters.iter().zip(inputs))
        {
            scope.insert(formal.name, self.symbol(actual)?);
        }
        let end = self.new_label();
        self.scopes.push(scope);
        self.calls.push((name, end));
        self.block(&callee.body)?;
        self.calls.pop();
        self.scopes.pop();
        self.labels[end] = self.kernel.code.len();
        Ok(())
    }

    fn declare(&mut self, variable: &'a Variable<'a>) -> Result<(), String> {
        let symbol = match (variable.space, variable.count) {
            (".reg", None) if variable.ty.bits == 128 => Symbol::Wide(self.new_registers(2)),
            (".reg", None) => Symbol::Register(self.new_registers(1)),
            (".reg", Some(count)) => Symbol::Family {
                first: self.new_registers(count),
                count,
            },
            _ => Symbol::Address(self.place(variable)?),
        };
        self.bind(variable.name, symbol);
        Ok(())
    }

    fn place(&mut self, variable: &'a Variable<'a>) -> Result<u64, String> {
        if let Some(&address) = self.statics.get(&std::ptr::from_ref(variable)) {
            return Ok(address);
        }
        let element = variable.ty.bytes();
        let size = element * variable.count.unwrap_or(1);
        let start = self.kernel.constant.size();
        let address = match variable.space {
            ".local" | ".param" => return Ok(self.kernel.local.add(size, variable.align)),
            ".shared" if self.kernel.has_dynamic_shared => {
                return Err("shared memory after the launch's own is not supported".into());
            }
            ".shared" => {
                self.kernel.has_dynamic_shared = size == 0;
                self.kernel.shared.add(size, variable.align)
            }
            ".global" | ".const" => self.kernel.constant.add(size, variable.align),
            other => return Err(format!("unknown state space `{other}`")),
        };
        self.statics.insert(variable, address);
        self.kernel.constants.resize(self.kernel.constant.size(), 0);
        for (offset, value) in (start..start + size)
            .step_by(element)
            .zip(&variable.initial)
        {
            let Operand::Constant(value) = self.operand(value)? else {
                return Err(format!(
                    "`{}` is initialised from a register",
                    variable.name
                ));
            };
            write(&mut self.kernel.constants[offset..offset + element], value);
        }
        Ok(address)
    }

    fn bind(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.scopes
            .last_mut()
            .expect("the outermost scope stays")
            .insert(name, symbol);
    }

    fn new_registers(&mut self, count: usize) -> Register {
        self.kernel.registers += count;
        self.kernel.registers - count
    }

    fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    fn emit(&mut self, op: Op) {
        self.kernel.code.push(Instruction {
            line: self.line,
            guard: self.guard,
            op,
        });
    }

    fn symbol(&mut self, argument: &Argument) -> Result<Symbol<'a>, String> {
        let (Argument::Name(name, _) | Argument::Not(name)) = *argument else {
            return Err(format!("expected a name, found {argument:?}"));
        };
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let member = name[family.len()..].parse::<usize>();
        for scope in self.scopes.iter().rev() {
            if let (Some(&Symbol::Family { first, count }), &Ok(member)) =
                (scope.get(family), &member)
                && member < count
            {
                return Ok(Symbol::Register(first + member));
            }
            if let Some(&symbol) = scope.get(name) {
                return Ok(symbol);
            }
        }
        let variable = self
            .file
            .variables
            .iter()
            .find(|variable| variable.name == name);
        self.place(variable.ok_or(format!("`{name}` is not declared"))?)
            .map(Symbol::Address)
    }

    fn label(&mut self, argument: &Argument) -> Result<usize, String> {
        match self.symbol(argument)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(format!("expected a label, found {argument:?}")),
        }
    }

    fn register(&mut self, argument: &Argument) -> Result<Register, String> {
        match self.symbol(argument)? {
            Symbol::Register(register) => Ok(register),
            _ => Err(format!("expected a register, found {argument:?}")),
        }
    }

    fn operand(&mut self, argument: &Argument) -> Result<Operand, String> {
        match *argument {
            Argument::Number(value) => return Ok(Operand::Constant(value)),
            Argument::Name("WARP_SZ", 0) => return Ok(Operand::Constant(32)),
            _ => {}
        }
        match (self.symbol(argument)?, argument) {
            (Symbol::Register(register), Argument::Name(_, 0)) => Ok(Operand::Register(register)),
            (Symbol::Register(register), Argument::Not(_)) => Ok(Operand::Not(register)),
            (Symbol::Address(address), Argument::Name(_, offset)) => {
                Ok(Operand::Constant(address.wrapping_add(*offset)))
            }
            _ => Err(format!("expected a value, found {argument:?}")),
        }
    }

    /// The operands given, padded with zeros.
    fn operands<const N: usize>(&mut self, arguments: &[Argument]) -> Result<[Operand; N], String> {
        let mut operands = [Operand::Constant(0); N];
        for (index, argument) in arguments.iter().enumerate() {
            *operands.get_mut(index).ok_or("too many operands")? = self.operand(argument)?;
        }
        Ok(operands)
    }
}

/// The members of a list, or the argument itself.
fn elements<'b, 'a>(argument: &'b Argument<'a>) -> &'b [Argument<'a>] {
    match argument {
        Argument::List(elements) => elements,
        single => std::slice::from_ref(single),
    }
}

fn unknown() -> String {
    "unknown instruction".into()
}
