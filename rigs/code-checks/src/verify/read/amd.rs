//! AMDGPU. Orderings and scopes are read from the LLVM IR that enters code generation, by the
//! language reference and "Memory Scopes" in the AMDGPU user guide, because below the agent the
//! machine code often has no trace of them. All else is read from the machine code.

use super::{Access, Effect, look_up};
use crate::verify::cell::{Order, Scope, Space};
use crate::verify::listing::{Listing, Syntax};

/// For `llvm-objdump --symbolize-operands`.
pub(in crate::verify) const MACHINE: Syntax = Syntax {
    opens: |line| symbol(line).filter(|name| !name.starts_with('L')),
    label: symbol,
    is_instruction: |line| {
        line.split(' ')
            .next()
            .is_some_and(|op| op.contains('_') && op != "s_code_end")
    },
    jumps: |line| line.contains("branch"),
    stops: |line| line.starts_with("s_branch") || line.starts_with("s_endpgm"),
};

/// For `llvm-dis`. Only the atomic instructions are kept.
pub(in crate::verify) const IR: Syntax = Syntax {
    opens: |line| line.strip_prefix("define ")?.split(['@', '(']).nth(1),
    label: |_| None,
    is_instruction: |line| decode(line).is_some(),
    jumps: |_| false,
    stops: |_| false,
};

/// Both halves of `Global`'s promise.
pub(in crate::verify) const PROMISES: [&str; 2] =
    ["!amdgpu.no.fine.grained.memory", "!amdgpu.no.remote.memory"];

const EFFECTS: [(&str, Effect); 18] = [
    ("fence", Effect::Fence),
    ("load", Effect::Load),
    ("store", Effect::Store),
    ("xchg", Effect::Swap),
    ("cmpxchg", Effect::Exchange),
    ("add", Effect::Add),
    ("sub", Effect::Sub),
    ("and", Effect::And),
    ("or", Effect::Or),
    ("xor", Effect::Xor),
    ("nand", Effect::Nand),
    ("min", Effect::SignedMin),
    ("max", Effect::SignedMax),
    ("umin", Effect::UnsignedMin),
    ("umax", Effect::UnsignedMax),
    ("uinc_wrap", Effect::IncMod),
    ("udec_wrap", Effect::DecMod),
    ("fadd", Effect::FloatAdd),
];

const ORDERS: [(&str, Order); 5] = [
    ("monotonic", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcqRel),
    ("seq_cst", Order::SeqCst),
];

/// A scope that ends in `-one-as` orders a single address space, and so is not listed.
const SCOPES: [(&str, Scope); 3] = [
    ("syncscope(\"wavefront\")", Scope::Subgroup),
    ("syncscope(\"workgroup\")", Scope::Workgroup),
    ("syncscope(\"agent\")", Scope::Device),
];

const SPACES: [(&str, Space); 2] = [
    ("addrspace(1)", Space::Global),
    ("addrspace(3)", Space::Shared),
];

/// The name that a line of `llvm-objdump` defines.
pub(in crate::verify) fn symbol(line: &str) -> Option<&str> {
    line.strip_suffix(">:")?.rsplit('<').next()
}

fn decode(line: &str) -> Option<Access> {
    let words: Vec<_> = line.split([' ', ',']).collect();
    let mut orders = words.iter().filter_map(|&word| look_up(&ORDERS, &[word]));
    let order = orders.next()?;
    let unnamed = if line.contains("syncscope") {
        Scope::Thread
    } else {
        Scope::System
    };
    Some(Access {
        effect: look_up(&EFFECTS, &words)?,
        order,
        failure: orders.next().unwrap_or(order),
        scope: look_up(&SCOPES, &words).unwrap_or(unnamed),
        space: look_up(&SPACES, &words).or(Some(Space::Generic)),
    })
}

pub(in crate::verify) fn accesses(ir: &Listing) -> Vec<Access> {
    ir.lines.iter().filter_map(|line| decode(line)).collect()
}

/// Whether a machine instruction is a compare-exchange.
pub(in crate::verify) fn exchanges(line: &str) -> bool {
    line.contains("_cmpswap") || line.starts_with("ds_cmpst")
}

/// Whether a machine instruction is a read-modify-write.
pub(in crate::verify) fn modifies(line: &str) -> bool {
    let moves = ["ds_read", "ds_write", "ds_load", "ds_store_", "ds_bpermute"];
    line.contains("_atomic_")
        || (line.starts_with("ds_") && !moves.iter().any(|op| line.starts_with(op)))
}
