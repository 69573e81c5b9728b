//! The one table behind the shim: `cargo xtask shim` compiles this file too, and writes an LLVM
//! instruction for each selector.

use super::Code;

/// The `atomicrmw` for each code: the operation, the widths in bits, and the operand's type where
/// it is not an integer. The last two rows are pairs of halves.
pub(crate) const RMW: [(Code, &str, &[usize], Option<&str>); 18] = [
    (Code::None, "xchg", ALL, None),
    (Code::Add, "add", ALL, None),
    (Code::Sub, "sub", ALL, None),
    (Code::And, "and", ALL, None),
    (Code::Or, "or", ALL, None),
    (Code::Xor, "xor", ALL, None),
    (Code::SignedMin, "min", ALL, None),
    (Code::SignedMax, "max", ALL, None),
    (Code::UnsignedMin, "umin", ALL, None),
    (Code::UnsignedMax, "umax", ALL, None),
    (Code::IncMod, "uinc_wrap", ALL, None),
    (Code::DecMod, "udec_wrap", ALL, None),
    (Code::AddF16, "fadd", &[16], Some("half")),
    (Code::AddBf16, "fadd", &[16], Some("bfloat")),
    (Code::AddF32, "fadd", &[32], Some("float")),
    (Code::AddF64, "fadd", &[64], Some("double")),
    (Code::AddF16, "fadd", &[32], Some("<2 x half>")),
    (Code::AddBf16, "fadd", &[32], Some("<2 x bfloat>")),
];

const ALL: &[usize] = &[8, 16, 32, 64];

/// The row of [`RMW`] that exchanges.
pub(crate) const SWAP: Code = Code::None;

/// Workgroup memory is declared in steps of this many bytes, the chips' own granule.
pub(crate) const LDS_STEP: usize = 512;
/// The most workgroup memory that a kernel can have.
pub(crate) const LDS_LIMIT: usize = 64 << 10;

/// Names one instruction of a shim function, whose `switch` folds once it is inlined. `order`
/// counts from relaxed to seq_cst, `scope` from thread to system, and `space` is generic, global
/// or shared.
pub(crate) const fn selector(code: Code, order: usize, scope: usize, space: usize) -> u32 {
    (((code as usize * 8 + order) * 8 + scope) * 4 + space) as u32
}
