//! The types of element, known at run time.

use half::{bf16, f16};
use num_complex::Complex;
use std::fmt;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "most are named after their Rust type")]
pub enum Dtype {
    /// One byte. Its minimum is "all", its maximum "any", and in arithmetic it is 0 or 1.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    /// Two `f32`s. It has sums and means.
    Complex64,
    /// Two `f64`s. It has sums and means.
    Complex128,
}

impl Dtype {
    /// The dtype of a Rust type.
    #[inline(always)]
    pub const fn of<T: Element>() -> Self {
        T::ELEMENT_DTYPE
    }

    /// The bytes of one element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Complex64 => 8,
            Self::Complex128 => 16,
        }
    }

    /// Whether it is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        self.is_signed_integer() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether it is a real float.
    pub const fn is_float(self) -> bool {
        self.fraction_bits() > 0
    }

    /// Whether it is `other`, or wide enough to stand for it: NumPy's safe casts, with real and
    /// complex numbers kept apart. As there, `F64` holds every integer.
    pub const fn holds(self, other: Self) -> bool {
        let is_wider = self.size() > other.size();
        if self as u8 == other as u8 {
            true
        } else if matches!(other, Self::Bool) {
            self.is_integer() || self.is_float()
        } else if other.is_signed_integer() && self.is_integer() {
            is_wider && self.is_signed_integer()
        } else if other.is_integer() {
            matches!(self, Self::F64) || is_wider && (self.is_integer() || self.is_float())
        } else if other.is_float() {
            is_wider && self.is_float()
        } else {
            matches!(self, Self::Complex128)
        }
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The stored bits of a real float's fraction, and otherwise 0.
    pub(crate) const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => f16::MANTISSA_DIGITS - 1,
            Self::Bf16 => bf16::MANTISSA_DIGITS - 1,
            Self::F32 => f32::MANTISSA_DIGITS - 1,
            Self::F64 => f64::MANTISSA_DIGITS - 1,
            _ => 0,
        }
    }

    /// The type of a complex number's parts. Any other type is its own.
    pub(crate) const fn real(self) -> Self {
        match self {
            Self::Complex64 => Self::F32,
            Self::Complex128 => Self::F64,
            other => other,
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A Rust type that has a [`Dtype`]: a [`Value`](crate::Value), `bool`, or a [`Complex`] of `f32`
/// or `f64`.
pub trait Element: Plain {}

/// The sealed side of [`Element`]: the type has no padding, and takes any bytes that a scatter of
/// its dtype writes.
pub trait Plain: bytemuck::Zeroable + Copy + Send + Sync + 'static {
    const ELEMENT_DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty: $dtype:expr),* $(,)?) => {$(
        impl Element for $type {}
        impl Plain for $type {
            const ELEMENT_DTYPE: Dtype = $dtype;
        }
    )*};
}
elements! {
    bool: Dtype::Bool,
    i8: Dtype::I8, i16: Dtype::I16, i32: Dtype::I32, i64: Dtype::I64,
    u8: Dtype::U8, u16: Dtype::U16, u32: Dtype::U32, u64: Dtype::U64,
    isize: if isize::BITS == 64 { Dtype::I64 } else { Dtype::I32 },
    usize: if usize::BITS == 64 { Dtype::U64 } else { Dtype::U32 },
    f16: Dtype::F16, bf16: Dtype::Bf16, f32: Dtype::F32, f64: Dtype::F64,
    Complex<f32>: Dtype::Complex64, Complex<f64>: Dtype::Complex128,
}

/// The bytes of an output, to which only results of `T`'s dtype may be written.
pub(crate) fn output_bytes<T: Element>(out: &mut [T]) -> &mut [u8] {
    // SAFETY: no `Element` has padding, and any bytes are valid for each but `bool`, whose only
    // results are 0 and 1.
    unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), size_of_val(out)) }
}

/// Evaluates `$body` with `$t` as the Rust type that stores a dtype's real parts. Integers of one
/// size share their code, and take their signedness from the dtype where it matters.
macro_rules! with_storage {
    ($dtype:expr, $t:ident => $body:expr) => {
        $crate::dtype::with_storage!($dtype, $t => $body;
            u8: Bool I8 U8, u16: I16 U16, u32: I32 U32, u64: I64 U64,
            half::f16: F16, half::bf16: Bf16, f32: F32 Complex64, f64: F64 Complex128)
    };
    ($dtype:expr, $t:ident => $body:expr; $($type:ty: $($variant:ident)+),*) => {
        match $dtype {
            $($($crate::Dtype::$variant)|+ => {
                type $t = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_storage;
