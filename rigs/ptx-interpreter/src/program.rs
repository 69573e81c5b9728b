//! A kernel after decoding: names resolved, calls inlined, each opcode turned into a closure.

use std::ops::Range;

use crate::memory::{Layout, Space};
use crate::types::Type;

pub(crate) type Register = usize;

/// The first registers of every kernel. `_` takes results that nobody wants.
pub(crate) const SPECIAL_REGISTERS: [&str; 16] = [
    "%tid.x",
    "%ntid.x",
    "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    "%laneid",
    "%lanemask_eq",
    "%lanemask_lt",
    "%lanemask_le",
    "%lanemask_gt",
    "%lanemask_ge",
    "%carry",
    "_",
];
pub(crate) const CARRY: Register = SPECIAL_REGISTERS.len() - 2;
pub(crate) const SINK: Register = SPECIAL_REGISTERS.len() - 1;

#[derive(Default)]
pub(crate) struct Kernel {
    pub code: Vec<Instruction>,
    /// For each instruction, where lanes that part there meet again.
    pub joins: Vec<usize>,
    /// Whether the members of a collective must meet at one instruction, as before `sm_70`.
    pub must_converge: bool,
    pub registers: usize,
    /// Each parameter's bytes in local memory.
    pub parameters: Vec<Range<usize>>,
    pub local: Layout,
    pub shared: Layout,
    /// Whether the last variable in `shared` is the one that a launch sizes.
    pub has_dynamic_shared: bool,
    pub constant: Layout,
    pub constants: Vec<u8>,
}

impl Kernel {
    /// Whether only jumps lie between `pc` and an exit.
    pub(crate) fn exits_at(&self, pc: usize) -> bool {
        match &self.code[pc] {
            Instruction { guard: Some(_), .. } => false,
            Instruction {
                op: Op::Branch { targets, .. },
                ..
            } => {
                matches!(targets[..], [target] if target > pc && self.exits_at(target))
            }
            Instruction { op, .. } => matches!(op, Op::Exit),
        }
    }
}

pub(crate) struct Instruction {
    pub line: usize,
    pub guard: Option<Operand>,
    pub op: Op,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Register(Register),
    /// A negated predicate.
    Not(Register),
    Constant(u64),
}

/// A function of up to four operands. Those not given are zero.
pub(crate) type Function = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

pub(crate) enum Op {
    Compute {
        to: Register,
        from: [Operand; 4],
        function: Function,
    },
    Load {
        at: Access,
        to: Vec<Register>,
    },
    Store {
        at: Access,
        from: Vec<Operand>,
    },
    /// For each element, `function` maps `[old, operand, second operand, is global]` to the new value.
    Atomic {
        at: Access,
        to: Vec<Register>,
        from: Vec<Operand>,
        second: Operand,
        function: Function,
    },
    /// `atom.exch.b128`, or with `expected` `atom.cas.b128`, in halves.
    Exchange128 {
        at: Access,
        to: [Register; 2],
        expected: Option<[Operand; 2]>,
        new: [Operand; 2],
    },
    /// Goes to `targets[index]`.
    Branch {
        index: Operand,
        targets: Vec<usize>,
    },
    ActiveMask(Register),
    Collective(Collective),
    /// When `aligned`, all lanes of a warp must wait at the same instruction.
    Barrier {
        aligned: bool,
    },
    /// A fence or a sleep. Memory is sequentially consistent here, so it only lets others run.
    Yield,
    Exit,
    Trap,
}

pub(crate) struct Access {
    pub space: Space,
    pub ty: Type,
    pub base: Operand,
    pub offset: u64,
}

/// An instruction that waits for the lanes named in `members`.
pub(crate) struct Collective {
    /// Lanes meet when this and `members` agree, even at different instructions.
    pub opcode: String,
    pub members: Operand,
    pub from: [Operand; 3],
    /// The value, and the predicate after `|`.
    pub to: [Register; 2],
    pub function: WarpFunction,
}

pub(crate) type WarpFunction = Box<dyn Fn(&Meeting) -> (u64, bool) + Send + Sync>;

/// What one lane sees of a collective instruction.
pub(crate) struct Meeting<'a> {
    pub lane: usize,
    /// The lanes that take part, each with its first operand.
    pub values: &'a [(usize, u64)],
    pub operands: [u64; 3],
}
