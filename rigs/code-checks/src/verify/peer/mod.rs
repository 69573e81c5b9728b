//! The same cells in C++, through the vendors' compilers.

pub(super) mod clang;
pub(super) mod cuda;
mod idioms;
pub(super) mod math;

use super::cell::{Cell, Form, Holder, Op, Order, Scope, Space, Ty};
use super::sample;
use super::target::Target;

/// The operations that the vendors offer, on each of `types`: relaxed, in each space, with and
/// without a result. Then `u32` at each ordering and scope.
fn cells(target: Target, types: &[Ty]) -> Vec<Cell> {
    use Op::*;
    let offered = [
        Load,
        Store,
        Swap,
        CompareExchange,
        Add,
        Sub,
        Min,
        Max,
        And,
        Or,
        Xor,
        IncMod,
        DecMod,
    ];
    let mut cells = Vec::new();
    for row in sample::rows(target) {
        if row.holder != Holder::Atomic || !types.contains(&row.ty) {
            continue;
        }
        // A signed type differs from its unsigned one only in how it compares.
        if offered.contains(&row.op) && (!row.ty.is_signed() || matches!(row.op, Min | Max)) {
            let both = matches!(row.op, Add | Max | Or);
            let forms = if both {
                &[Form::Plain, Form::Fetch][..]
            } else {
                &[Form::Plain]
            };
            for &space in Space::ALL
                .iter()
                .filter(|&&space| space != Space::Generic || row.op == Add)
            {
                cells.extend(forms.iter().map(|&form| Cell {
                    form,
                    ..row.within(space)
                }));
            }
        }
        if row.ty == Ty::U32 && matches!(row.op, Fence | Load | Store | CompareExchange | Add) {
            for scope in [Scope::Workgroup, Scope::Device, Scope::System] {
                cells.extend(row.op.orders().iter().map(|&order| Cell {
                    scope,
                    order,
                    ..row
                }));
            }
        }
    }
    cells.sort();
    cells.dedup();
    cells
}

fn c_type(ty: Ty) -> &'static str {
    match ty {
        Ty::U8 => "unsigned char",
        Ty::U16 => "unsigned short",
        Ty::I16 => "short",
        Ty::U32 => "unsigned",
        Ty::I32 => "int",
        Ty::U64 => "unsigned long long",
        Ty::I64 => "long long",
        Ty::U128 => "unsigned __int128",
        Ty::F16 => "f16",
        Ty::Bf16 => "bf16",
        Ty::F32 => "float",
        Ty::F64 => "double",
        _ => unreachable!("no peer has {ty:?}"),
    }
}

fn c_order(order: Order) -> &'static str {
    ["relaxed", "acquire", "release", "acq_rel", "seq_cst"][order as usize]
}

/// A kernel shaped as the Rust one is. `call` works on the pointer `p`.
fn kernel(name: &str, cell: Cell, ty: &str, call: &str) -> String {
    let place = match cell.space {
        Space::Shared => format!("TILE; T *p = ({ty} *)tile + THREAD"),
        _ => "T *p = cells + THREAD".into(),
    };
    let result = if cell.returns() { "*out = " } else { "" };
    let narrow = cell.ty.is_integer() && cell.ty.bytes() < 4;
    let operands = if narrow { "x = n; y = n >> 16; " } else { "" };
    shaped(name, ty, &format!("{place}; {operands}{result}{call}"))
}

fn shaped(name: &str, ty: &str, body: &str) -> String {
    format!(
        "KERNEL {name}({ty} *cells, {ty} *out, {ty} x, {ty} y, unsigned n) {{ using T = {ty}; {body}; }}\n"
    )
}
