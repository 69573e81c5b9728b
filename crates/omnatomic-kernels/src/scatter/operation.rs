//! The types in which values accumulate, and the operations that combine them.

use super::bits::Bits;
use super::{Format, Pass, half};
use core::marker::PhantomData;
use omnatomic::order::Relaxed;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, AtomicSum};

/// A type in which sums and products accumulate: integers wrap, and halves widen.
pub(super) trait Number: Copy {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    fn widen(format: Format, value: Bits) -> Self;
    fn narrow(self, format: Format) -> Bits;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// The `n`th of a buffer of these.
    #[inline(always)]
    fn load(cells: &[u32], n: u32) -> Self {
        let format = Format::unsigned(Self::BITS);
        Self::widen(format, format.load(cells, n))
    }
}

macro_rules! arithmetic {
    (float $float:ty) => {
        #[inline(always)]
        fn plus(self, other: Self) -> Self {
            self + other
        }
        #[inline(always)]
        fn times(self, other: Self) -> Self {
            self * other
        }
    };
    (integer $unsigned:ty) => {
        #[inline(always)]
        fn plus(self, other: Self) -> Self {
            self.wrapping_add(other)
        }
        #[inline(always)]
        fn times(self, other: Self) -> Self {
            self.wrapping_mul(other)
        }
    };
}

impl Number for f32 {
    #[inline(always)]
    fn widen(format: Format, value: Bits) -> Self {
        half::widen(format, value.high)
    }
    #[inline(always)]
    fn narrow(self, format: Format) -> Bits {
        Bits::narrow(half::narrow(format, self))
    }
    arithmetic!(float f32);
}

impl Number for f64 {
    #[inline(always)]
    fn widen(_: Format, value: Bits) -> Self {
        Self::from_bits(value.joined())
    }
    #[inline(always)]
    fn narrow(self, _: Format) -> Bits {
        Bits::wide(self.to_bits())
    }
    arithmetic!(float f64);
}

impl Number for u32 {
    #[inline(always)]
    fn widen(format: Format, value: Bits) -> Self {
        value.high >> format.spare()
    }
    #[inline(always)]
    fn narrow(self, format: Format) -> Bits {
        Bits::narrow(self << format.spare())
    }
    arithmetic!(integer u32);
}

impl Number for u64 {
    #[inline(always)]
    fn widen(format: Format, value: Bits) -> Self {
        value.joined() >> (64 - format.bits)
    }
    #[inline(always)]
    fn narrow(self, format: Format) -> Bits {
        Bits::wide(self << (64 - format.bits))
    }
    arithmetic!(integer u64);
}

/// What one value gives to one cell.
#[derive(Clone, Copy)]
pub(super) struct Term<T> {
    /// [`NONE`](super::NONE) if it gives nothing.
    pub(super) cell: u32,
    pub(super) value: T,
}

/// How values become terms, and an associative, commutative way to combine those.
pub(super) trait Operation {
    type Value: Number + omnatomic::Value + omnatomic::value::Arithmetic;
    /// A cell in a buffer.
    type Global;
    /// A cell in a tile.
    type Shared;
    const IDENTITY: Self::Value;

    /// How many terms a value has.
    #[inline(always)]
    fn terms(_: &Pass) -> u32 {
        1
    }

    /// The `nth` term of the value at `at`, which belongs to the window's `element`.
    fn term(pass: &Pass, values: &[u32], at: u32, element: u32, nth: u32) -> Term<Self::Value>;
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
    fn apply(cell: &Self::Global, value: Self::Value);
    fn apply_shared(cell: &Self::Shared, value: Self::Value);
    fn load_shared(cell: &Self::Shared) -> Self::Value;
    fn clear_shared(cell: &Self::Shared);
}

/// The parts of an [`Operation`] that follow from its type of cell and its atomic method.
macro_rules! cells {
    ($Cell:ident<$T:ty>, $method:ident, $identity:expr, $combine:expr) => {
        type Value = $T;
        type Global = $Cell<$T, Device, Global>;
        // Not `AtomicSum`: on Vulkan a native add in workgroup memory is one more feature to lack.
        type Shared = Atomic<$T, Workgroup, Shared>;
        const IDENTITY: $T = $identity;

        #[inline(always)]
        fn combine(a: $T, b: $T) -> $T {
            $combine(a, b)
        }
        #[inline(always)]
        fn apply(cell: &Self::Global, value: $T) {
            cell.$method(value, Relaxed)
        }
        #[inline(always)]
        fn apply_shared(cell: &Self::Shared, value: $T) {
            cell.$method(value, Relaxed)
        }
        #[inline(always)]
        fn load_shared(cell: &Self::Shared) -> $T {
            cell.load(Relaxed)
        }
        #[inline(always)]
        fn clear_shared(cell: &Self::Shared) {
            cell.store(Self::IDENTITY, Relaxed)
        }
    };
}
#[cfg(feature = "scatter-wide")]
pub(super) use cells;

macro_rules! operations {
    ($($(#[$cfg:meta])? $name:ident: $Cell:ident<$T:ty>, $method:ident, $identity:expr, $combine:expr, $encode:ident;)*) => {$(
        $(#[$cfg])?
        pub(super) struct $name;

        $(#[$cfg])?
        impl Operation for $name {
            cells!($Cell<$T>, $method, $identity, $combine);

            #[inline(always)]
            fn term(pass: &Pass, values: &[u32], at: u32, element: u32, _: u32) -> Term<$T> {
                Term { cell: element, value: $encode(pass, values, at) }
            }
        }
    )*};
}

// A float sum starts from -0, as +0 would turn a -0 into +0.
operations! {
    Count: Atomic<u32>, add, 0, Number::plus, one;
    AddF32: AtomicSum<f32>, add, -0.0, Number::plus, widened;
    MultiplyF32: Atomic<f32>, mul, 1.0, Number::times, widened;
    MultiplyU32: Atomic<u32>, mul, 1, Number::times, widened;
    GreatestU32: Atomic<u32>, max, 0, greater, key;
    #[cfg(feature = "scatter-wide")]
    AddF64: AtomicSum<f64>, add, -0.0, Number::plus, widened;
    #[cfg(feature = "scatter-wide")]
    MultiplyF64: Atomic<f64>, mul, 1.0, Number::times, widened;
    #[cfg(feature = "scatter-wide")]
    MultiplyU64: Atomic<u64>, mul, 1, Number::times, widened;
    #[cfg(feature = "scatter-wide")]
    GreatestU64: Atomic<u64>, max, 0, greater, key;
}

/// Integer sums: of whole values, which wrap, or for a mean of their limbs, which do not.
pub(super) struct AddInteger<T>(PhantomData<T>);

macro_rules! add_integer {
    ($(#[$cfg:meta])? $T:ty) => {
        impl AddInteger<$T> {
            /// The `nth` run of `bits` bits in a value, moved up by half its range if it is signed.
            #[inline(always)]
            pub(super) fn limb(format: Format, bits: u32, value: Bits, nth: u32) -> $T {
                <$T>::widen(format, format.flip_sign(value)) >> (nth * bits) & ((1 << bits) - 1)
            }
        }

        $(#[$cfg])?
        impl Operation for AddInteger<$T> {
            cells!(Atomic<$T>, add, 0, Number::plus);

            #[inline(always)]
            fn terms(pass: &Pass) -> u32 {
                pass.limbs.touched
            }

            #[inline(always)]
            fn term(pass: &Pass, values: &[u32], at: u32, element: u32, nth: u32) -> Term<$T> {
                let (format, limbs) = (pass.value, pass.limbs);
                let value = format.load(values, at);
                Term {
                    cell: element * limbs.lanes + nth,
                    value: if limbs.bits == 0 {
                        <$T>::widen(format, value)
                    } else {
                        Self::limb(format, limbs.bits, value, nth)
                    },
                }
            }
        }
    };
}
add_integer!(u32);
add_integer!(
    #[cfg(feature = "scatter-wide")]
    u64
);

#[inline(always)]
fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[inline(always)]
fn one(_: &Pass, _: &[u32], _: u32) -> u32 {
    1
}

/// The values' format, with what the type of the cells says of it made known to the compiler.
#[inline(always)]
fn format_for<T: Number>(pass: &Pass) -> Format {
    Format {
        bits: if T::BITS == 64 {
            64
        } else {
            pass.value.bits & 63
        },
        ..pass.value
    }
}

#[inline(always)]
fn widened<T: Number>(pass: &Pass, values: &[u32], at: u32) -> T {
    let format = format_for::<T>(pass);
    T::widen(format, format.load(values, at))
}

#[inline(always)]
fn key<T: Number>(pass: &Pass, values: &[u32], at: u32) -> T {
    let format = format_for::<T>(pass);
    T::widen(
        Format::unsigned(T::BITS),
        pass.ranking.key(format, format.load(values, at)),
    )
}
