//! The one table of dtypes, and all that follows from it.

mod numeric;

pub(crate) use numeric::Numeric;

use num_complex::Complex;
use std::fmt;
use std::ops::RangeInclusive;

/// Gives the table to the macro `$user`, after that macro's own arguments.
///
/// Rows are grouped by the type that stores their real parts. Integers of one size share their
/// code, and take their signedness from the dtype where it matters.
#[rustfmt::skip]
macro_rules! table {
    ($user:ident $arguments:tt) => { $crate::dtype::$user! { @ $arguments
        // storage   variant     Rust type             a part       name          in NumPy      kind      fraction bits
        whole {
            u8:      [Bool,       bool,                 u8,          "bool",       "bool",       Bool,     0]
                     [I8,         i8,                   i8,          "i8",         "int8",       Signed,   0]
                     [U8,         u8,                   u8,          "u8",         "uint8",      Unsigned, 0];
            u16:     [I16,        i16,                  i16,         "i16",        "int16",      Signed,   0]
                     [U16,        u16,                  u16,         "u16",        "uint16",     Unsigned, 0];
            u32:     [I32,        i32,                  i32,         "i32",        "int32",      Signed,   0]
                     [U32,        u32,                  u32,         "u32",        "uint32",     Unsigned, 0];
            u64:     [I64,        i64,                  i64,         "i64",        "int64",      Signed,   0]
                     [U64,        u64,                  u64,         "u64",        "uint64",     Unsigned, 0];
        }
        floats {
            half::f16:
                     [F16,        half::f16,            half::f16,   "f16",        "float16",    Float,    10];
            half::bf16:
                     [Bf16,       half::bf16,           half::bf16,  "bf16",       "bfloat16",   Float,    7];
            f32:     [F32,        f32,                  f32,         "f32",        "float32",    Float,    23]
                     [Complex64,  Complex<f32>,         f32,         "complex64",  "complex64",  Complex,  0];
            f64:     [F64,        f64,                  f64,         "f64",        "float64",    Float,    52]
                     [Complex128, Complex<f64>,         f64,         "complex128", "complex128", Complex,  0];
        }
    }};
}

/// What the table says of one dtype.
struct Row {
    name: &'static str,
    numpy_name: &'static str,
    kind: Kind,
    size: usize,
    fraction_bits: u32,
    part: Dtype,
}

macro_rules! define {
    (@ () $($group:ident { $($storage:ty: $([
        $variant:ident, $type:ty, $part:ty, $name:literal, $numpy:literal, $kind:ident, $fraction:literal
    ])+;)* })*) => {
        /// The type of an array's elements.
        ///
        /// In arithmetic a `bool` is 0 or 1, its minimum is "all" and its maximum "any". Complex
        /// numbers are two floats, and have sums and means.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $($($(#[doc = concat!("NumPy's `", $numpy, "`.")] $variant,)+)*)*
        }

        impl Dtype {
            /// Every dtype.
            pub const ALL: &[Self] = &[$($($(Self::$variant,)+)*)*];

            #[inline(always)]
            const fn row(self) -> &'static Row {
                match self {
                    $($($(Self::$variant => &const { Row {
                        name: $name,
                        numpy_name: $numpy,
                        kind: Kind::$kind,
                        size: size_of::<$type>(),
                        fraction_bits: $fraction,
                        part: Self::of::<$part>(),
                    }},)+)*)*
                }
            }
        }

        $($($(
            impl Element for $type {}
            impl Plain for $type {
                const ELEMENT_DTYPE: Dtype = Dtype::$variant;
            }
        )+)*)*
    };
}
use define;
table!(define());

macro_rules! pointer_sized {
    ($($type:ty: $narrow:ident or $wide:ident),*) => {$(
        impl Element for $type {}
        impl Plain for $type {
            const ELEMENT_DTYPE: Dtype = if Self::BITS == 64 { Dtype::$wide } else { Dtype::$narrow };
        }
    )*};
}
pointer_sized!(isize: I32 or I64, usize: U32 or U64);

/// The sort of number that a [`Dtype`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// False or true, in one byte.
    Bool,
    /// An integer with a sign.
    Signed,
    /// An integer without one.
    Unsigned,
    /// A real float.
    Float,
    /// Two floats.
    Complex,
}

impl Dtype {
    /// The dtype of a Rust type.
    #[inline(always)]
    pub const fn of<T: Element>() -> Self {
        T::ELEMENT_DTYPE
    }

    /// The dtype that NumPy describes by a kind's letter and a size in bytes, such as `b'f'` and 4.
    /// NumPy has no `bfloat16` of its own, so no letter gives that.
    pub fn from_numpy(kind_letter: u8, size: usize) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|dtype| dtype.numpy_letter() == Some(kind_letter) && dtype.size() == size)
    }

    /// The dtype that has this [`numpy_name`](Self::numpy_name).
    pub fn from_numpy_name(name: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|dtype| dtype.numpy_name() == name)
    }

    /// Its name in NumPy and PyTorch, such as "float32".
    pub const fn numpy_name(self) -> &'static str {
        self.row().numpy_name
    }

    /// NumPy's letter for its kind, such as `b'f'`. `Bf16` has none.
    pub const fn numpy_letter(self) -> Option<u8> {
        match self.kind() {
            Kind::Bool => Some(b'b'),
            Kind::Signed => Some(b'i'),
            Kind::Unsigned => Some(b'u'),
            Kind::Float if matches!(self, Self::Bf16) => None,
            Kind::Float => Some(b'f'),
            Kind::Complex => Some(b'c'),
        }
    }

    /// The sort of number that it holds.
    #[inline]
    pub const fn kind(self) -> Kind {
        self.row().kind
    }

    /// The bytes of one element.
    #[inline]
    pub const fn size(self) -> usize {
        self.row().size
    }

    /// Whether it is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether it is a real float.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether it is `other`, or wide enough to stand for it: NumPy's safe casts, with real and
    /// complex numbers kept apart. As there, `F64` holds every integer.
    #[inline]
    pub const fn holds(self, other: Self) -> bool {
        let is_wider = self.size() > other.size();
        let is_wider_float = is_wider && self.is_float();
        self as u8 == other as u8
            || match other.kind() {
                Kind::Bool => self.is_integer() || self.is_float(),
                Kind::Signed | Kind::Unsigned if matches!(self, Self::F64) => true,
                Kind::Signed => is_wider_float || is_wider && self.is_signed_integer(),
                Kind::Unsigned => is_wider_float || is_wider && self.is_integer(),
                Kind::Float => is_wider_float,
                Kind::Complex => is_wider && matches!(self.kind(), Kind::Complex),
            }
    }

    #[inline]
    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed)
    }

    /// The stored bits of a real float's fraction, and otherwise 0.
    #[inline]
    pub(crate) const fn fraction_bits(self) -> u32 {
        self.row().fraction_bits
    }

    /// The type of a complex number's parts. Any other type is its own.
    #[inline]
    pub(crate) const fn real(self) -> Self {
        match self.kind() {
            Kind::Complex => self.row().part,
            Kind::Bool | Kind::Signed | Kind::Unsigned | Kind::Float => self,
        }
    }

    /// Whether [`with_storage`] gives it the type `S`.
    pub(crate) const fn is_stored_as<S: Element>(self) -> bool {
        with_storage!(self, T => Self::of::<T>() as u8 == Self::of::<S>() as u8)
    }

    /// The real numbers in one element.
    #[inline]
    pub(crate) const fn parts(self) -> usize {
        1 + matches!(self.kind(), Kind::Complex) as usize
    }

    /// The values of an integer type or of `bool`.
    pub(crate) const fn integers(self) -> Option<RangeInclusive<i128>> {
        let count = 1 << (8 * self.real().size());
        match self.kind() {
            Kind::Bool => Some(0..=1),
            Kind::Signed => Some(-count / 2..=count / 2 - 1),
            Kind::Unsigned => Some(0..=count - 1),
            Kind::Float | Kind::Complex => None,
        }
    }
}

/// The short name, such as "f32".
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().name)
    }
}

/// A Rust type that has a [`Dtype`]: `bool`, an integer of up to 64 bits, [`f16`](half::f16),
/// [`bf16`](half::bf16), `f32`, `f64`, or a [`Complex`] of `f32` or `f64`.
pub trait Element: Plain {}

/// The sealed side of [`Element`]: the type has no padding, and takes any bytes that a scatter of
/// its dtype writes.
pub trait Plain:
    Numeric + bytemuck::Zeroable + bytemuck::NoUninit + Default + fmt::Debug + PartialEq + Send + Sync
{
    const ELEMENT_DTYPE: Dtype;
}

/// The bytes of an output, to which only results of `T`'s dtype may be written.
pub(crate) fn output_bytes<T: Element>(out: &mut [T]) -> &mut [u8] {
    // SAFETY: no `Element` has padding, and any bytes are valid for each but `bool`, whose only
    // results are 0 and 1.
    unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), size_of_val(out)) }
}

/// Evaluates `$body` with `$t` as the Rust type that stores a dtype's real parts.
macro_rules! with_storage {
    ($dtype:expr, $t:ident => $body:expr) => {
        $crate::dtype::table!(with_storage($dtype, $t => $body))
    };
    (@ ($dtype:expr, $t:ident => $body:expr)
     $($group:ident { $($storage:ty: $([$variant:ident $($rest:tt)*])+;)* })*) => {
        match $dtype {
            $($($($crate::dtype::Dtype::$variant)|+ => {
                type $t = $storage;
                $body
            })*)*
        }
    };
}

/// As [`with_storage`], for floats and complex numbers. Any other dtype gives `$otherwise`.
macro_rules! with_float {
    ($dtype:expr, $t:ident => $body:expr, else $otherwise:expr) => {
        $crate::dtype::table!(with_float($dtype, $t => $body, $otherwise))
    };
    (@ ($dtype:expr, $t:ident => $body:expr, $otherwise:expr)
     whole { $($integer:ty: $([$whole:ident $($skipped:tt)*])+;)* }
     floats { $($float:ty: $([$variant:ident $($rest:tt)*])+;)* }) => {
        match $dtype {
            $($($crate::dtype::Dtype::$whole)|+)|* => $otherwise,
            $($($crate::dtype::Dtype::$variant)|+ => {
                type $t = $float;
                $body
            })*
        }
    };
}

/// Evaluates `$body` with `$t` as the Rust type of a dtype's real parts, which has its sign.
macro_rules! with_part {
    ($dtype:expr, $t:ident => $body:expr) => {
        $crate::dtype::table!(with_part($dtype, $t => $body))
    };
    (@ ($dtype:expr, $t:ident => $body:expr)
     $($group:ident { $($storage:ty: $([$variant:ident, $type:ty, $part:ty, $($rest:tt)*])+;)* })*) => {
        match $dtype {
            $($($($crate::dtype::Dtype::$variant => {
                type $t = $part;
                $body
            })+)*)*
        }
    };
}

pub(crate) use {table, with_float, with_part, with_storage};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_back_to_their_dtypes() {
        for &dtype in Dtype::ALL {
            assert_eq!(Dtype::from_numpy_name(dtype.numpy_name()), Some(dtype));
            if let Some(letter) = dtype.numpy_letter() {
                assert_eq!(Dtype::from_numpy(letter, dtype.size()), Some(dtype));
            }
        }
        assert_eq!(Dtype::from_numpy(b'f', 2), Some(Dtype::F16));
        assert_eq!(Dtype::from_numpy(b'f', 16), None);
        assert_eq!(Dtype::from_numpy_name("f32"), None);
    }

    #[test]
    fn the_table_agrees_with_rust() {
        assert_eq!(Dtype::I8.integers(), Some(-128..=127));
        assert_eq!(Dtype::U64.integers(), Some(0..=u64::MAX.into()));
        assert_eq!(Dtype::Complex128.integers(), None);
        assert_eq!(Dtype::Complex64.real(), Dtype::F32);
        for (dtype, digits) in [
            (Dtype::F16, half::f16::MANTISSA_DIGITS),
            (Dtype::Bf16, half::bf16::MANTISSA_DIGITS),
            (Dtype::F32, f32::MANTISSA_DIGITS),
            (Dtype::F64, f64::MANTISSA_DIGITS),
        ] {
            assert_eq!(dtype.fraction_bits() + 1, digits);
        }
    }
}
