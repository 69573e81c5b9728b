//! PTX, by the ISA's "Memory Consistency Model" and its pages on `ld`, `st`, `atom`, `red` and
//! `membar`. `SeqCst` is as in the "Atomics ABI" of the PTX Writer's Guide to Interoperability.

use super::{Access, Effect, look_up};
use crate::verify::cell::{Cell, Holder, Op, Order, Scope, Space, Ty};
use crate::verify::listing::{Listing, Syntax};

pub(in crate::verify) const SYNTAX: Syntax = Syntax {
    opens: |line| {
        let function = line.starts_with('.') && line.contains(".func ");
        let entry = line
            .strip_prefix(".visible .entry ")
            .and_then(|rest| rest.split('(').next());
        entry.or(function.then_some(""))
    },
    label: |line| line.strip_suffix(':'),
    is_instruction: |line| {
        line.starts_with(".local") || (line.contains(';') && !line.starts_with('.'))
    },
    jumps: |line| opcode(line).starts_with("bra"),
    stops: |line| {
        ["bra", "ret", "exit", "trap"]
            .iter()
            .any(|op| line.starts_with(op))
    },
};

const SEMANTICS: [(&str, Order); 6] = [
    ("sc", Order::SeqCst),
    ("membar", Order::SeqCst),
    ("acq_rel", Order::AcqRel),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("relaxed", Order::Relaxed),
];

/// `.volatile` counts as `.relaxed.sys`.
const SCOPES: [(&str, Scope); 6] = [
    ("cta", Scope::Workgroup),
    ("cluster", Scope::Cluster),
    ("gpu", Scope::Device),
    ("gl", Scope::Device),
    ("sys", Scope::System),
    ("volatile", Scope::System),
];

const SPACES: [(&str, Space); 2] = [("global", Space::Global), ("shared", Space::Shared)];

/// The instruction's name with its qualifiers.
pub(in crate::verify) fn opcode(line: &str) -> &str {
    let mut words = line.split([' ', ';']);
    words
        .find(|word| !word.starts_with('@'))
        .unwrap_or_default()
}

/// What the instruction guarantees by itself, if it is atomic.
pub(in crate::verify) fn decode(line: &str) -> Option<Access> {
    let words: Vec<_> = opcode(line).split('.').collect();
    let last = words.last()?;
    let signed = last.starts_with('s');
    let float = last.contains('f');
    let operations = [
        ("exch", Effect::Swap),
        ("cas", Effect::Exchange),
        ("add", if float { Effect::FloatAdd } else { Effect::Add }),
        ("and", Effect::And),
        ("or", Effect::Or),
        ("xor", Effect::Xor),
        (
            "min",
            if signed {
                Effect::SignedMin
            } else {
                Effect::UnsignedMin
            },
        ),
        (
            "max",
            if signed {
                Effect::SignedMax
            } else {
                Effect::UnsignedMax
            },
        ),
        ("inc", Effect::IncMod),
        ("dec", Effect::DecMod),
    ];
    let scope = look_up(&SCOPES, &words);
    let (effect, scope) = match words[0] {
        "fence" | "membar" => (Effect::Fence, scope?),
        "ld" => (Effect::Load, scope?),
        "st" => (Effect::Store, scope?),
        "atom" | "red" => (
            look_up(&operations, &words)?,
            scope.unwrap_or(Scope::Device),
        ),
        _ => return None,
    };
    let order = look_up(&SEMANTICS, &words).unwrap_or(Order::Relaxed);
    let space = look_up(&SPACES, &words).or(Some(Space::Generic));
    Some(Access {
        effect,
        order,
        failure: order,
        scope,
        space,
    })
}

/// The accesses of a kernel. Only fences that reach `scope` strengthen them.
pub(in crate::verify) fn accesses(code: &Listing, scope: Scope) -> Vec<Access> {
    let fence = |least: Order| {
        move |line: &str| {
            decode(line).is_some_and(|f| {
                f.effect == Effect::Fence && f.order.covers(least) && f.scope >= scope
            })
        }
    };
    let lines = code.lines.iter().enumerate();
    let accesses = lines.filter_map(|(at, line)| {
        let mut access = decode(line)?;
        if access.effect == Effect::Fence {
            return Some(access);
        }
        if code.always_preceded(at, fence(Order::Release)) {
            access.order = access.order.join(Order::Release);
        }
        // `red` is no read, so no fence makes it acquire.
        if !opcode(line).starts_with("red") && code.always_followed(at, fence(Order::Acquire)) {
            access.order = access.order.join(Order::Acquire);
        }
        if (access.effect == Effect::Store || access.order.covers(Order::Acquire))
            && code.always_preceded(at, fence(Order::SeqCst))
        {
            access.order = Order::SeqCst;
        }
        Some(Access {
            failure: access.order,
            ..access
        })
    });
    accesses.collect()
}

/// Whether the chip has an instruction for the cell's operation, in this PTX version.
pub(in crate::verify) fn has_instruction(cell: Cell, sm: u32, version: u32) -> bool {
    let word = cell.ty.is_integer() && cell.ty.bytes() >= 4;
    match cell.op {
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Abs => true,
        Op::Neg => cell.ty.is_float(),
        Op::Add | Op::Sub | Op::Inc | Op::Dec if cell.holder != Holder::Packed => match cell.ty {
            Ty::F16 => sm >= 70 && version >= 63,
            Ty::Bf16 => sm >= 90 && version >= 78,
            ty => word || ty.is_float(),
        },
        Op::Min | Op::Max => word,
        Op::IncMod | Op::DecMod => cell.ty == Ty::U32,
        _ => false,
    }
}

/// The packed add that must be among the cell's instructions, if any.
pub(in crate::verify) fn widest_add(cell: Cell, sm: u32, version: u32) -> Option<&'static str> {
    let vectors = sm >= 90 && version >= 81 && cell.space != Space::Shared;
    let adds = matches!(cell.op, Op::Add | Op::Sub);
    let widest = match (cell.ty, cell.lanes()) {
        (Ty::F32, 4..) if vectors => ".v4.f32",
        (Ty::F32, 2..) if vectors => ".v2.f32",
        (Ty::F16, 8..) if vectors => ".v4.f16x2",
        (Ty::Bf16, 8..) if vectors => ".v4.bf16x2",
        (Ty::F16, 2..) if version >= 62 => ".noftz.f16x2",
        (Ty::Bf16, 2..) if sm >= 90 => ".noftz.bf16x2",
        _ => return None,
    };
    adds.then_some(widest)
}
