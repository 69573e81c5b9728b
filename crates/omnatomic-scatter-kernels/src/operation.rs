//! The types in which values accumulate, and the operations that combine them.

use super::bits::SIGN;
use super::limbs::{Limbs, Stretch};
use super::memory::Input;
use super::params::{Bits, Encoding, Pass};
use super::soft::Soft;
use omnatomic::bits::half;
use omnatomic::order::Relaxed;
use omnatomic::scope::{Device, Scope, Workgroup};
use omnatomic::space::{Global, Shared, Space};
use omnatomic::{Atomic, AtomicSum};

// On Vulkan a native add in workgroup memory is a feature of its own, so only one image uses it.
#[cfg(without = "scatter-shared-add")]
pub(super) use omnatomic::Atomic as TileSum;
#[cfg(not(without = "scatter-shared-add"))]
pub(super) use omnatomic::AtomicSum as TileSum;

/// The stored bits of an `f16`'s fraction.
const F16_FRACTION_BITS: u32 = 10;

/// Whether float arithmetic and conversions may take a subnormal for zero.
pub(super) const MAY_FLUSH: bool = cfg!(target_arch = "spirv");

/// A type in which kernels compute, and which holds the elements that are widened to it.
pub(super) trait Number: Copy {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    fn widen(encoding: Encoding, value: Bits) -> Self;
    fn narrow(self, encoding: Encoding) -> Bits;
    fn times(self, other: Self) -> Self;

    /// The `n`th of a buffer of these.
    #[inline(always)]
    fn load(cells: &[u32], n: u32) -> Self {
        let encoding = Encoding::unsigned(Self::BITS);
        Self::widen(encoding, encoding.load_cell(cells, n))
    }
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
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }
}

impl Number for f64 {
    #[inline(always)]
    fn widen(encoding: Encoding, value: Bits) -> Self {
        if encoding.bits == 64 {
            Self::from_bits(value.joined())
        } else {
            double(f32::widen(encoding, value))
        }
    }
    #[inline(always)]
    fn narrow(self, encoding: Encoding) -> Bits {
        let bits = Bits::wide(self.to_bits());
        if encoding.bits == 64 {
            bits
        } else if encoding.bits == 32 && !MAY_FLUSH {
            Bits::narrow((self as f32).to_bits())
        } else {
            Soft::of_float(Encoding::F64, bits).nearest(encoding)
        }
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }
}

/// Exact, also for a subnormal.
#[inline(always)]
pub(super) fn double(value: f32) -> f64 {
    const LEAST_SUBNORMAL: f64 = f32::from_bits(1) as f64;
    let magnitude = value.to_bits() & !SIGN;
    if MAY_FLUSH && magnitude < f32::MIN_POSITIVE.to_bits() {
        let sign = Bits::narrow(value.to_bits() & SIGN).joined();
        f64::from_bits((magnitude as f64 * LEAST_SUBNORMAL).to_bits() | sign)
    } else {
        value as f64
    }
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
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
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
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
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
        cells: &[Self::Global],
        at: u32,
        element: u32,
        nth: u32,
    ) -> Term<Self::Value>;
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
    /// Gives one lane of the subgroup the terms of all that share its cell, and the others none.
    fn fold(term: Term<Self::Value>) -> Term<Self::Value>;
    fn apply(cells: &[Self::Global], term: Term<Self::Value>);
    fn apply_shared(cell: &Self::Shared, value: Self::Value);
    fn load_shared(cell: &Self::Shared) -> Self::Value;
    fn clear_shared(cell: &Self::Shared);
}

/// The [`CellOp::fold`] of a value that a subgroup can exchange.
macro_rules! folds_by_subgroup {
    () => {
        #[inline(always)]
        fn fold(term: Term<Self::Value>) -> Term<Self::Value> {
            let mut total = Term {
                cell: $crate::NONE,
                ..term
            };
            omnatomic::aggregate::fold(term.cell, term.value, Self::combine, |value| {
                total = Term { value, ..term }
            });
            total
        }
    };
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
        folds_by_subgroup!();
        #[inline(always)]
        fn apply(cells: &[Self::Global], term: Term<$T>) {
            cells[term.cell as usize].$method(term.value, Relaxed)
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

macro_rules! operations {
    ($($(#[$cfg:meta])? $name:ident: $Cell:ident<$T:ty>, $TileCell:ident, $method:ident, $identity:expr, $combine:expr, $encode:ident;)*) => {$(
        $(#[$cfg])?
        pub(super) struct $name;

        $(#[$cfg])?
        impl CellOp for $name {
            cells!($Cell<$T>, $TileCell, $method, $identity, $combine);

            #[inline(always)]
            fn term(pass: &Pass, _: Limbs, values: &[Input], _: &[Self::Global], at: u32, element: u32, _: u32) -> Term<$T> {
                Term { cell: element, value: $encode(pass, values, at) }
            }
        }
    )*};
}

// A float sum starts from -0, as +0 would turn a -0 into +0.
operations! {
    Count: Atomic<u32>, Atomic, add, 0, u32::wrapping_add, one;
    GreatestU32: Atomic<u32>, Atomic, max, 0, greater, key_or_position;
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    AddF64: AtomicSum<f64>, TileSum, add, -0.0, core::ops::Add::add, addend;
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    AddU64: Atomic<u64>, Atomic, add, 0, u64::wrapping_add, extended;
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    MultiplyU64: Atomic<u64>, Atomic, mul, 1, Number::times, extended;
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    MultiplyNarrow: Atomic<u64>, Atomic, saturating_mul, 1, saturating_product, extended;
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
    GreatestU64: Atomic<u64>, Atomic, max, 0, greater, key;
}

/// For a result of up to 32 bits.
#[inline(always)]
fn saturating_product(a: u64, b: u64) -> u64 {
    let product = Encoding::unsigned(32).times(Bits::wide(a), Bits::wide(b));
    product.joined()
}

/// [`saturating_product`], in the form of a cell's own methods.
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
trait SaturatingMul {
    fn saturating_mul(&self, factor: u64, order: Relaxed);
}

#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
impl<S: Scope, M: Space> SaturatingMul for Atomic<u64, S, M> {
    #[inline(always)]
    fn saturating_mul(&self, factor: u64, order: Relaxed) {
        self.update(order, order, |old| saturating_product(old, factor));
    }
}

#[inline(always)]
fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[inline(always)]
fn one(_: &Pass, _: &[Input], _: u32) -> u32 {
    1
}

impl Pass {
    /// The value at `at`, in the wide type.
    #[inline(always)]
    pub(super) fn widened(&self, values: &[Input], at: u32) -> Bits {
        self.value.widen_to(self.wide, self.value.load(values, at))
    }
}

#[inline(always)]
fn addend(pass: &Pass, values: &[Input], at: u32) -> f64 {
    f64::widen(pass.value, pass.value.load(values, at))
}

#[inline(always)]
fn extended(pass: &Pass, values: &[Input], at: u32) -> u64 {
    pass.value.extend(pass.value.load(values, at)).joined()
}

/// A pass by position has one column, and no values.
#[inline(always)]
#[allow(clippy::manual_checked_ops, reason = "0 has a meaning of its own")]
fn key_or_position(pass: &Pass, values: &[Input], at: u32) -> u32 {
    if !pass.keying.is_by_position() {
        return key(pass, values, at);
    }
    let mut position = at - pass.segment.first_value + pass.segment.first_position;
    if pass.period != 0 {
        position %= pass.period;
    }
    pass.keying.position_key(position)
}

#[inline(always)]
fn key<T: Number>(pass: &Pass, values: &[Input], at: u32) -> T {
    let key = pass.keying.key(pass.wide, pass.widened(values, at));
    T::widen(Encoding::unsigned(T::BITS), key)
}
