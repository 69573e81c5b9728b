//! The read-modify-write instructions that a back end may have.

/// An instruction, at whatever width the place has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    /// No chip has it.
    None,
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
    AddF16,
    AddBf16,
    AddF32,
    AddF64,
    /// No chip's own has our rule for NaN and zeros; `emulate::extremum` builds it from integers.
    FloatMin,
    /// See `FloatMin`.
    FloatMax,
}

/// A set of [`Code`]s.
#[derive(Clone, Copy)]
pub(crate) struct Codes(u32);

#[cfg_attr(
    target_arch = "spirv",
    allow(dead_code, reason = "its table needs no arithmetic")
)]
impl Codes {
    pub(crate) const fn of(mut codes: &[Code]) -> Self {
        let mut set = 0;
        while let [first, rest @ ..] = codes {
            set |= 1 << *first as u32;
            codes = rest;
        }
        Self(set)
    }

    pub(crate) const fn has(self, code: Code) -> bool {
        self.0 & 1 << code as u32 != 0
    }

    pub(crate) const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// These codes if `condition` holds, and otherwise none.
    pub(crate) const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self(0) }
    }
}
