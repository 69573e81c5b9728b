//! The types in which values accumulate, and the operations that combine them.

use super::limbs::{Limbs, Stretch};
use super::memory::Input;
use super::params::{Bits, Encoding, Pass};
use core::marker::PhantomData;
use omnatomic::bits::half;
use omnatomic::order::Relaxed;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, AtomicSum};

// On Vulkan a native add in workgroup memory is a feature of its own, so only one image uses it.
#[cfg(not(feature = "scatter-shared-add"))]
pub(super) use omnatomic::Atomic as TileSum;
#[cfg(feature = "scatter-shared-add")]
pub(super) use omnatomic::AtomicSum as TileSum;

/// The stored bits of an `f16`'s fraction.
const F16_FRACTION_BITS: u32 = 10;

/// A type in which sums and products accumulate: integers wrap, and halves widen.
pub(super) trait Number: Copy {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    fn widen(encoding: Encoding, value: Bits) -> Self;
    fn narrow(self, encoding: Encoding) -> Bits;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// The `n`th of a buffer of these.
    #[inline(always)]
    fn load(cells: &[u32], n: u32) -> Self {
        let encoding = Encoding::unsigned(Self::BITS);
        Self::widen(encoding, encoding.load_cell(cells, n))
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
    fn widen(encoding: Encoding, value: Bits) -> Self {
        // A `bf16` in the top of its word is already an `f32`.
        if encoding.fraction_bits == F16_FRACTION_BITS {
            half::widen_f16(value.high >> 16)
        } else {
            Self::from_bits(value.high)
        }
    }
    #[inline(always)]
    fn narrow(self, encoding: Encoding) -> Bits {
        Bits::narrow(if encoding.bits == 32 {
            self.to_bits()
        } else if encoding.fraction_bits == F16_FRACTION_BITS {
            half::round_f16(self) << 16
        } else {
            half::round_bf16(self) << 16
        })
    }
    arithmetic!(float f32);
}

impl Number for f64 {
    #[inline(always)]
    fn widen(_: Encoding, value: Bits) -> Self {
        Self::from_bits(value.joined())
    }
    #[inline(always)]
    fn narrow(self, _: Encoding) -> Bits {
        Bits::wide(self.to_bits())
    }
    arithmetic!(float f64);
}

impl Number for u32 {
    #[inline(always)]
    fn widen(encoding: Encoding, value: Bits) -> Self {
        value.high >> encoding.spare()
    }
    #[inline(always)]
    fn narrow(self, encoding: Encoding) -> Bits {
        Bits::narrow(self << encoding.spare())
    }
    arithmetic!(integer u32);
}

impl Number for u64 {
    #[inline(always)]
    fn widen(encoding: Encoding, value: Bits) -> Self {
        value.joined() >> (64 - encoding.bits)
    }
    #[inline(always)]
    fn narrow(self, encoding: Encoding) -> Bits {
        Bits::wide(self << (64 - encoding.bits))
    }
    arithmetic!(integer u64);
}

/// What one value gives to one cell.
#[derive(Clone, Copy)]
pub(super) struct Term<T> {
    /// `NONE` if it gives nothing.
    pub(super) cell: u32,
    pub(super) value: T,
}

/// How values become terms, and an associative, commutative way to combine those.
pub(super) trait CellOp {
    type Value: Copy;
    /// What a buffer of values is made of.
    type Input;
    /// A cell in a buffer.
    type Global;
    /// A cell in a tile.
    type Shared;
    const IDENTITY: Self::Value;
    /// Whether [`Self::fold`] combines anything.
    const FOLDS: bool = true;

    /// The cells of an element. A value has a term for each that it may touch.
    #[inline(always)]
    fn limbs(_: &Pass, _header: &[u32]) -> Limbs {
        Limbs::WHOLE
    }

    /// The elements that have cells in this pass.
    #[inline(always)]
    fn stretch(pass: &Pass, _: Limbs) -> Stretch {
        Stretch::all(pass.window.len)
    }

    /// The `nth` term of the value at `at`, which belongs to the stretch's `element`.
    fn term(
        pass: &Pass,
        limbs: Limbs,
        values: &[Self::Input],
        at: u32,
        element: u32,
        nth: u32,
    ) -> Term<Self::Value>;
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
    /// Gives one lane of the subgroup the terms of all that share its cell, and the others none.
    fn fold(term: Term<Self::Value>) -> Term<Self::Value>;
    fn apply(cell: &Self::Global, value: Self::Value);
    fn apply_shared(cell: &Self::Shared, value: Self::Value);
    fn load_shared(cell: &Self::Shared) -> Self::Value;
    fn clear_shared(cell: &Self::Shared);
}

/// The parts of a [`CellOp`] that follow from its type of cell and its atomic method.
macro_rules! cells {
    ($Cell:ident<$T:ty>, $TileCell:ident, $method:ident, $identity:expr, $combine:expr) => {
        type Value = $T;
        type Input = Input;
        type Global = $Cell<$T, Device, Global>;
        type Shared = $TileCell<$T, Workgroup, Shared>;
        const IDENTITY: $T = $identity;

        #[inline(always)]
        fn combine(a: $T, b: $T) -> $T {
            $combine(a, b)
        }
        #[inline(always)]
        fn fold(term: Term<$T>) -> Term<$T> {
            let mut total = Term {
                cell: $crate::scatter::NONE,
                ..term
            };
            omnatomic::aggregate::fold(term.cell, term.value, Self::combine, |value| {
                total = Term { value, ..term }
            });
            total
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
    ($($(#[$cfg:meta])? $name:ident: $Cell:ident<$T:ty>, $TileCell:ident, $method:ident, $identity:expr, $combine:expr, $encode:ident;)*) => {$(
        $(#[$cfg])?
        pub(super) struct $name;

        $(#[$cfg])?
        impl CellOp for $name {
            cells!($Cell<$T>, $TileCell, $method, $identity, $combine);

            #[inline(always)]
            fn term(pass: &Pass, _: Limbs, values: &[Input], at: u32, element: u32, _: u32) -> Term<$T> {
                Term { cell: element, value: $encode(pass, values, at) }
            }
        }
    )*};
}

// A float sum starts from -0, as +0 would turn a -0 into +0.
operations! {
    Count: Atomic<u32>, Atomic, add, 0, Number::plus, one;
    AddF32: AtomicSum<f32>, TileSum, add, -0.0, Number::plus, widened;
    MultiplyF32: Atomic<f32>, Atomic, mul, 1.0, Number::times, widened;
    MultiplyU32: Atomic<u32>, Atomic, mul, 1, Number::times, widened;
    GreatestU32: Atomic<u32>, Atomic, max, 0, greater, key;
    #[cfg(feature = "scatter-wide")]
    AddF64: AtomicSum<f64>, Atomic, add, -0.0, Number::plus, widened;
    #[cfg(feature = "scatter-wide")]
    MultiplyF64: Atomic<f64>, Atomic, mul, 1.0, Number::times, widened;
    #[cfg(feature = "scatter-wide")]
    MultiplyU64: Atomic<u64>, Atomic, mul, 1, Number::times, widened;
    #[cfg(feature = "scatter-wide")]
    GreatestU64: Atomic<u64>, Atomic, max, 0, greater, key;
}

/// Integer sums: of whole values, which wrap, or for a mean of their limbs, which do not.
pub(super) struct AddInteger<T>(PhantomData<T>);

macro_rules! add_integer {
    ($(#[$cfg:meta])? $T:ty) => {
        impl AddInteger<$T> {
            /// The `nth` run of `bits` bits in a value, moved up by half its range if it is signed.
            #[inline(always)]
            pub(super) fn limb(encoding: Encoding, bits: u32, value: Bits, nth: u32) -> $T {
                <$T>::widen(encoding, encoding.flip_sign(value)) >> (nth * bits) & ((1 << bits) - 1)
            }
        }

        $(#[$cfg])?
        impl CellOp for AddInteger<$T> {
            cells!(Atomic<$T>, Atomic, add, 0, Number::plus);

            #[inline(always)]
            fn limbs(pass: &Pass, _: &[u32]) -> Limbs {
                Limbs::of_integers(pass.value, pass.cutting.bits)
            }

            #[inline(always)]
            fn term(pass: &Pass, limbs: Limbs, values: &[Input], at: u32, element: u32, nth: u32) -> Term<$T> {
                let encoding = pass.value;
                let value = encoding.load(values, at);
                Term {
                    cell: element * limbs.lanes + nth,
                    value: if limbs.bits == 0 {
                        <$T>::widen(encoding, value)
                    } else {
                        Self::limb(encoding, limbs.bits, value, nth)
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
fn one(_: &Pass, _: &[Input], _: u32) -> u32 {
    1
}

/// The values' encoding, with what the type of the cells says of it made known to the compiler.
#[inline(always)]
fn encoding_for<T: Number>(pass: &Pass) -> Encoding {
    Encoding {
        bits: if T::BITS == 64 {
            64
        } else {
            pass.value.bits & 63
        },
        ..pass.value
    }
}

#[inline(always)]
fn widened<T: Number>(pass: &Pass, values: &[Input], at: u32) -> T {
    let encoding = encoding_for::<T>(pass);
    T::widen(encoding, encoding.load(values, at))
}

#[inline(always)]
fn key<T: Number>(pass: &Pass, values: &[Input], at: u32) -> T {
    let encoding = encoding_for::<T>(pass);
    T::widen(
        Encoding::unsigned(T::BITS),
        pass.keying.key(encoding, encoding.load(values, at)),
    )
}
