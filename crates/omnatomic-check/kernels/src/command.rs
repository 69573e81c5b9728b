//! What the host asks of one invocation, and what it gets back.

/// Invocations in a workgroup, and cells in its memory.
pub const GROUP: u32 = 128;

/// Up to 128 bits of a value, least significant word first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Words(pub u32, pub u32, pub u32, pub u32);

/// A 128-bit operand leaves no room for an expected value, which is then the operand with these bits
/// flipped.
pub const TWIST: Words = Words(1, 0, 1, 0);

/// One operation on one cell.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Command {
    /// An [`Op`], or [`IDLE`](Self::IDLE).
    pub op: u32,
    /// A [`Form`].
    pub form: u32,
    /// The cell's index. In workgroup memory, it is one of the [`GROUP`] that start at the index of
    /// the workgroup's first invocation.
    pub cell: u32,
    /// The operand. The upper half holds the expected value of an exchange; but see [`TWIST`].
    pub operand: Words,
}

impl Command {
    /// The `op` of an invocation that sits out.
    pub const IDLE: u32 = u32::MAX;
}

/// The result of a [`Command`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Outcome {
    /// What the operation returned.
    pub value: Words,
    /// [`DONE`](Self::DONE) or [`REFUSED`](Self::REFUSED), unless the invocation ended early.
    pub status: u32,
}

impl Outcome {
    /// The operation returned.
    pub const DONE: u32 = 1;
    /// The operation returned `Err`.
    pub const REFUSED: u32 = 2;
}

/// What a read-modify-write returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Form {
    /// Nothing, as `add`.
    Plain,
    /// The old value, as `fetch_add`.
    Old,
    /// The new value, as `add_fetch`.
    New,
}

macro_rules! ops {
    ($($name:ident $method:literal),*) => {
        /// An operation that a [`Command`] can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Op {
            $(#[doc = concat!("`", $method, "`")] $name),*
        }

        on_host! {
            impl Op {
                /// Every operation.
                pub const ALL: &[Self] = &[$(Self::$name),*];

                /// The name of its method.
                pub const fn name(self) -> &'static str {
                    [$($method),*][self as usize]
                }
            }
        }
    };
}

ops! {
    Load "load", Store "store", Swap "swap", CompareExchange "compare_exchange",
    CompareExchangeWeak "compare_exchange_weak", Update "update", TryUpdate "try_update",
    Add "add", Sub "sub", Mul "mul", Div "div", Rem "rem", Min "min", Max "max", Minimum "minimum",
    Maximum "maximum", And "and", Or "or", Xor "xor", Nand "nand", Shl "shl", Shr "shr", Inc "inc",
    Dec "dec", IncMod "inc_mod", DecMod "dec_mod", Neg "neg", Abs "abs", Not "not",
    RacyAdd "load, then store"
}

/// A set of operations, as a mask with one bit for each.
macro_rules! set {
    ($($op:ident)*) => {
        (0 $(| 1 << $crate::Op::$op as u32)*)
    };
}
