//! Rust source for cells: a kernel named `k{index}` for each.

use super::cell::{Cell, Holder, Op, Space, Ty};
use super::target::Target;
use std::fmt::Write;

/// Where a `Generic` cell lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Address {
    /// The compiler cannot tell, so it keeps every path.
    Unknown,
    /// Behind a kernel's argument, and a vector is aligned as CUDA's are.
    Known,
}

/// The call on `cell`, with operands `x` and `y` and the shift count `n`.
fn call(cell: Cell) -> String {
    let method = cell.method();
    let orderings = cell.orderings();
    let either = |call| format!("match {call} {{ Ok(old) | Err(old) => old }}");
    // The functions use what they are given, so that they cannot be folded into a swap.
    let next = match cell.ty {
        Ty::Pointer => "old.wrapping_add(x as usize)",
        ty if ty.is_integer() || ty == Ty::Bool => "old ^ x",
        _ => "-old",
    };
    match cell.op {
        Op::Fence => format!("fence({orderings}, {:?})", cell.scope),
        Op::Load | Op::Inc | Op::Dec | Op::Neg | Op::Abs | Op::Not => {
            format!("cell.{method}({orderings})")
        }
        Op::CompareExchange | Op::CompareExchangeWeak => {
            either(format!("cell.{method}(y, x, {orderings})"))
        }
        Op::Update => format!("cell.update({orderings}, |old| {next})"),
        Op::TryUpdate => either(format!(
            "cell.try_update({orderings}, |old| if n == 0 {{ None }} else {{ Some({next}) }})"
        )),
        Op::Shl | Op::Shr => format!("cell.{method}(n, {orderings})"),
        _ => format!("cell.{method}(x, {orderings})"),
    }
}

/// A kernel that runs `body` on `cell`, a reference to a `holder`.
pub(super) fn kernel(
    target: Target,
    index: usize,
    holder: &str,
    value: &str,
    place: &str,
    body: &str,
) -> String {
    if let Target::SpirV { .. } = target {
        let buffer = |binding| {
            format!(
                "#[rust_gpu::spirv_v0_10(storage_buffer, descriptor_set = 0, binding = {binding})]"
            )
        };
        let storage = if place == "shared" {
            "#[rust_gpu::spirv_v0_10(workgroup)]".into()
        } else {
            buffer(0)
        };
        format!(
            "#[rust_gpu::spirv_v0_10(compute(threads(64)))]\n\
             pub fn k{index}({storage} cell: &{holder}, {} io: &mut ({value}, {value}, u32)) {{\n    \
             let x = io.0;
             let y = io.1;
             let n = io.2;
             let out = &mut io.0; {body}\n}}\n",
            buffer(1)
        )
    } else {
        format!(
            "#[unsafe(no_mangle)]\n\
             pub unsafe extern \"gpu-kernel\" fn k{index}(cells: *mut u8, out: *mut {value}, x: {value}, y: {value}, n: u32) {{\n    \
             let cell = &*({place}(cells, const {{ size_of::<{holder}>() }}) as *const {holder}); {body}\n}}\n"
        )
    }
}

pub(super) fn kernels(target: Target, cells: &[Cell], address: Address) -> String {
    let mut source = String::new();
    for (index, &cell) in cells.iter().enumerate() {
        let mut value = cell.value();
        let mut call = call(cell);
        let mut body = String::new();
        if cell.holder == Holder::Packed {
            body += "let cell = cell.lane((n >> 8) as usize % 2); ";
        }
        if cell.holder == Holder::Packed && matches!(target, Target::SpirV { .. }) {
            // A buffer cannot hold a narrow value without further capabilities.
            let (from, to) = if cell.ty.is_float() {
                ("::from_bits", ".to_bits()")
            } else {
                ("::from", "")
            };
            let bits = if cell.ty.is_float() { "u16" } else { &value };
            let _ = write!(
                body,
                "let (x, y) = ({value}{from}(x as {bits}), {value}{from}(y as {bits})); "
            );
            if cell.returns() {
                call = format!("({call}){to} as u32");
            }
            value = "u32".into();
        }
        if address == Address::Known && cell.ty.is_integer() && cell.ty.bytes() < 4 {
            // The peers do the same, since compilers pass narrow arguments differently.
            let _ = write!(body, "let (x, y) = (n as {value}, (n >> 16) as {value}); ");
        }
        if address == Address::Known && cell.lanes() > 1 {
            body += "core::hint::assert_unchecked(cell.as_ptr().addr() % size_of_val(cell) == 0); ";
        }
        body += &if cell.returns() {
            format!("*out = {call};")
        } else {
            call + ";"
        };
        let place = match cell.space {
            Space::Shared => "shared",
            Space::Generic if address == Address::Unknown => "anywhere",
            _ => "argument",
        };
        let holder = cell.holder_name().to_string() + &cell.arguments();
        source += &kernel(target, index, &holder, &value, place, &body);
    }
    source
}

/// An item that compiles only if `is_native` answers `native` for the cell.
pub(super) fn claim(cell: Cell, native: bool, message: &str) -> String {
    let holder = if cell.holder == Holder::Packed {
        "Lane"
    } else {
        cell.holder_name()
    };
    let arguments = cell.arguments();
    let op = cell.op;
    format!(
        "const _: () = assert!({holder}::{arguments}::is_native::<op::{op:?}>() == {native}, \"{message}: {cell} is native: {native}\");\n"
    )
}
