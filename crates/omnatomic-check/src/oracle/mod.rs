//! What each operation means, written plainly from the documentation and sharing no code with the
//! library. A value is its bits, in a `u128`.

mod bits;
mod exact;
mod exceptions;
pub(crate) mod float;
pub(crate) mod scatter;

pub(crate) use bits::{from_lanes, lane, mask};
pub(crate) use exact::exact_sum;
pub(crate) use exceptions::{Exceptions, Match, equal};
use omnatomic_check_kernels::{Format, Kind, Op};

/// An operation with its arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub op: Op,
    pub operand: u128,
    /// What an exchange compares with.
    pub expected: u128,
}

/// The bits of a whole number in one lane.
pub(crate) fn whole(format: Format, number: i64) -> u128 {
    match format.kind {
        Kind::Float(_) => float::encode(format, number as f64),
        Kind::Bool => number as u128 & 1,
        Kind::Signed | Kind::Unsigned => number as u128 & mask(format.bits),
    }
}

/// The integer that has these bits. Only a signed one may have 128.
pub(crate) fn number(format: Format, value: u128) -> i128 {
    let negative = format.kind == Kind::Signed && value >> (format.bits - 1) == 1;
    (value | if negative { !mask(format.bits) } else { 0 }) as i128
}

/// Whether the call returns `Err`.
pub(crate) fn refuses(old: u128, call: Call) -> bool {
    match call.op {
        Op::CompareExchange | Op::CompareExchangeWeak => old != call.expected,
        Op::TryUpdate => old == call.expected,
        _ => false,
    }
}

/// Whether the call panics, leaving the cell as it was.
pub(crate) fn panics(format: Format, call: Call) -> bool {
    matches!(call.op, Op::Div | Op::Rem)
        && !matches!(format.kind, Kind::Float(_))
        && call.operand == 0
}

/// The value that the call leaves in a cell that held `old`. Two lanes are a complex number.
pub(crate) fn after(format: Format, old: u128, call: Call) -> u128 {
    if refuses(old, call) || panics(format, call) {
        return old;
    }
    match (call.op, format.kind) {
        (Op::Load, _) => old,
        (Op::Store | Op::Swap | Op::CompareExchange | Op::CompareExchangeWeak, _) => call.operand,
        (Op::Update | Op::TryUpdate, _) => old ^ call.operand,
        (Op::Neg, Kind::Float(_)) => old ^ float::sign(format),
        (Op::Abs, _) => old & !float::sign(format),
        (op, Kind::Float(_)) if format.lanes == 2 => float::complex(format, op, old, call.operand),
        (op, Kind::Float(_)) => float::real(format, op, old, call.operand),
        (op, _) => integer(format, op, old, call.operand),
    }
}

/// Computes in 128 bits, then wraps.
fn integer(format: Format, op: Op, old: u128, operand: u128) -> u128 {
    let bits = if format.kind == Kind::Bool {
        1
    } else {
        format.bits
    };
    let a = number(format, old);
    let b = number(format, operand);
    let count = operand as u32 % bits;
    let result = match op {
        Op::Add | Op::RacyAdd => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div => a.wrapping_div(b),
        Op::Rem => a.wrapping_rem(b),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Nand => !(a & b),
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Inc => a.wrapping_add(1),
        Op::Dec => a.wrapping_sub(1),
        Op::Neg => a.wrapping_neg(),
        Op::Not => !a,
        Op::IncMod if a >= b => 0,
        Op::IncMod => a + 1,
        Op::DecMod if a == 0 || a > b => b,
        Op::DecMod => a - 1,
        _ => unreachable!("integers have no {op:?}"),
    };
    result as u128 & mask(bits)
}

/// A value as a person would read it.
pub(crate) fn show(format: Format, value: u128) -> String {
    let one = |index| {
        let bits = lane(format, value, index);
        match format.kind {
            Kind::Float(_) => format!("{:?} ({bits:#x})", float::decode(format, bits)),
            _ => number(format, bits).to_string(),
        }
    };
    match format.lanes {
        1 => one(0),
        lanes => format!("[{}]", (0..lanes).map(one).collect::<Vec<_>>().join(", ")),
    }
}

/// Equal, or both NaN.
pub(crate) fn same(format: Format, a: u128, b: u128) -> bool {
    let is_nan = |value| {
        matches!(format.kind, Kind::Float(_))
            && format.lanes == 1
            && float::decode(format, value).is_nan()
    };
    a == b || is_nan(a) && is_nan(b)
}
