//! Sets of operations, as masks. A kernel holds one set.

use super::Op;

pub(super) const BASICS: u32 =
    set!(Load Store Swap CompareExchange CompareExchangeWeak Update TryUpdate);
pub(super) const ARITHMETIC: u32 = BASICS | set!(Add Sub Mul Div);
pub(super) const BITWISE: u32 = BASICS | set!(And Or Xor Nand Not);
const REAL: u32 = ARITHMETIC | set!(Rem Min Max Inc Dec Neg);
pub(super) const FLOAT: u32 = REAL | set!(Minimum Maximum Abs);
pub(super) const SIGNED: u32 = REAL | BITWISE | set!(Shl Shr);
pub(super) const UNSIGNED: u32 = SIGNED | set!(IncMod DecMod);
pub(super) const SUM: u32 = set!(Load Store Swap Add Sub);
/// The operations that return a `Result`. `Locked` has none.
pub(super) const FALLIBLE: u32 = set!(CompareExchange CompareExchangeWeak TryUpdate);
/// The operations that some GPU has an instruction for. All others are a loop around an exchange,
/// whose body is the same in every space.
pub(super) const DIRECT: u32 =
    set!(Load Store Swap CompareExchange Add Sub Min Max And Or Xor IncMod DecMod);

/// Keeps a GPU kernel small: operations outside [`DIRECT`] get only the form that returns the new
/// value. It runs the same loop as the other two.
pub(super) const BRIEF: u32 = 1 << 31;
/// What `sm_90` is built with. The other operations are as in the `sm_60` image, which it runs too.
pub(super) const SM_90: u32 = DIRECT | set!(Inc RacyAdd);
const BUILT: u32 = if cfg!(target_feature = "sm_90") {
    SM_90
} else {
    u32::MAX
};

pub(super) const fn holds(ops: u32, op: Op) -> bool {
    (ops & BUILT) >> op as u32 & 1 == 1
}

pub(super) const fn is_brief(ops: u32, op: Op) -> bool {
    ops & BRIEF != 0 && DIRECT >> op as u32 & 1 == 0
}
