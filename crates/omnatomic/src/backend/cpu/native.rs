//! Which operations are one instruction, by architecture.

use crate::backend::Code::{self, Add, And, Or, Sub, Xor};
use crate::backend::Codes;

const X86: bool = cfg!(any(target_arch = "x86", target_arch = "x86_64"));
const ARM_LSE: bool = cfg!(all(target_arch = "aarch64", target_feature = "lse"));
const RISC_V: bool = cfg!(any(target_arch = "riscv32", target_arch = "riscv64"));

const ADDITIVE: Codes = Codes::of(&[Add, Sub]);
const BITWISE: Codes = Codes::of(&[And, Or, Xor]);

/// x86 has `lock xadd`, but its `lock and`, `or` and `xor` return nothing. AArch64 with LSE has
/// `ldadd`, `ldset`, `ldumax` and the rest at every width, and RISC-V its `amo` from 32 bits up.
pub(super) const fn native(bytes: usize, extrema: [Code; 2]) -> Codes {
    let fits = bytes <= size_of::<usize>();
    let all = ADDITIVE.or(BITWISE).or(Codes::of(&extrema));
    ADDITIVE
        .when(X86)
        .or(all.when(ARM_LSE || (RISC_V && bytes >= 4)))
        .when(fits)
}

/// What goes to `core`, whose load-linked loops and run-time detection ours could not match.
pub(super) const fn direct(extrema: [Code; 2]) -> Codes {
    ADDITIVE
        .or(BITWISE)
        .or(Codes::of(&[Code::Nand]))
        .or(Codes::of(&extrema))
}
