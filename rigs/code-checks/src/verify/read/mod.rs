//! What each language's instructions guarantee, written from its specification and from nothing in
//! the library.

pub(super) mod amd;
pub(super) mod ptx;
pub(super) mod spirv;

use super::cell::{Order, Scope, Space};

/// What an instruction does to the cell.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Effect {
    Fence,
    Load,
    Store,
    Swap,
    Exchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Nand,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    IncMod,
    DecMod,
    FloatAdd,
}

/// An atomic instruction, with the fences around it counted in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Access {
    pub(super) effect: Effect,
    pub(super) order: Order,
    /// The ordering of an `Exchange` that finds another value.
    pub(super) failure: Order,
    pub(super) scope: Scope,
    /// `None` where the instruction cannot say.
    pub(super) space: Option<Space>,
}

/// The value of the first key of `table` that is among `words`.
fn look_up<T: Copy>(table: &[(&str, T)], words: &[&str]) -> Option<T> {
    let row = table.iter().find(|(key, _)| words.contains(key));
    row.map(|&(_, value)| value)
}
