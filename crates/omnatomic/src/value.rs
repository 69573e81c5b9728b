//! What a cell can hold, and the families of values that operations are defined on.

use crate::backend::Primitive;
pub use crate::exact::ExactFloat;
pub use crate::field::Field;
pub use crate::number::{Arithmetic, Bitwise, Float, Integer, Numbers, Real, Unsigned};
pub use crate::packed::Narrow;
pub use crate::sum::{SumInPlace, Summand};

/// A type that an [`Atomic`](crate::Atomic) can hold.
///
/// Implementing it gives a newtype or a small struct `load`, `store`, `swap`, `compare_exchange`
/// and `update`.
///
/// ```
/// use omnatomic::{Atomic, Value, order::Relaxed};
///
/// #[derive(Clone, Copy, Debug, PartialEq)]
/// #[repr(C)]
/// struct Span { start: u16, end: u16 }
///
/// // SAFETY: four bytes of plain data, with no padding.
/// unsafe impl Value for Span { type Repr = u32; }
///
/// let span = Atomic::new(Span { start: 1, end: 2 });
/// span.update(Relaxed, Relaxed, |s| Span { end: s.end + 5, ..s });
/// assert_eq!(span.into_inner(), Span { start: 1, end: 7 });
/// ```
///
/// # Safety
/// The type has no padding or other uninitialised bytes, holds a pointer only if `Repr` is one,
/// and may be sent between threads. Overridden conversions keep the bytes as they are. A size that
/// differs from `Repr`'s is a compile error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be held in an `Atomic` on this target",
    note = "implement `Value` for a padding-free type of up to 8 bytes, or use `Locked` for any size",
    note = "16 bytes need AArch64, x86-64 with `+cmpxchg16b`, or sm_90 with `+ptx83`",
    note = "halves and complex numbers need the `half` and `num-complex` features, and the same version of that crate as omnatomic: see `cargo tree --duplicates`",
    note = "on SPIR-V, 8 and 16-bit values go in `Packed`, and 64-bit ones need the `Int64Atomics` capability"
)]
pub unsafe trait Value: Copy {
    /// The integer, or `*mut ()`, of the same size that the cell stores.
    type Repr: Repr;

    /// The value's bytes. rust-gpu cannot reinterpret every struct: override this one there.
    #[inline(always)]
    fn into_repr(self) -> Self::Repr {
        // SAFETY: the trait promises that every byte is initialised.
        unsafe { reinterpret(self) }
    }

    /// The inverse of [`into_repr`](Self::into_repr).
    ///
    /// # Safety
    /// `repr` holds the bytes of a valid `Self`.
    #[inline(always)]
    unsafe fn from_repr(repr: Self::Repr) -> Self {
        // SAFETY: the caller's promise.
        unsafe { reinterpret(repr) }
    }
}

/// A type that this target accesses atomically: an integer, or `*mut ()`.
#[diagnostic::on_unimplemented(
    message = "this target has no atomics on `{Self}`",
    note = "use an integer type; on SPIR-V, `u32` or `i32`, or 64 bits with the `Int64Atomics` capability",
    note = "128 bits need AArch64, x86-64 with `+cmpxchg16b`, or sm_90 with `+ptx83`; elsewhere use `Locked`"
)]
pub trait Repr: Bits + Primitive<Bits = Self> {}

impl<R: Bits + Primitive<Bits = R>> Repr for R {}

/// A value that can be viewed as a cell where it lies: off SPIR-V, all of them.
#[diagnostic::on_unimplemented(
    message = "SPIR-V cannot view a plain `{Self}` as an `Atomic`",
    note = "declare the buffer or field as `Atomic<{Self}>`, or view a float through `AtomicSum`"
)]
pub trait InPlace: Value + sealed::InPlace {}

#[diagnostic::do_not_recommend]
impl<T: Value + sealed::InPlace> InPlace for T {}

#[cfg(not(target_arch = "spirv"))]
impl<T: Value> sealed::InPlace for T {}
#[cfg(target_arch = "spirv")]
impl<T: Value<Repr: Same<T>>> sealed::InPlace for T {}

#[cfg(target_arch = "spirv")]
pub(crate) use sealed::Same;
pub(crate) use sealed::{Bits, Encoded};

mod sealed {
    pub trait InPlace {}

    /// Equality as a trait, whose failure shows our message where `Repr = T` would show rustc's.
    #[cfg(target_arch = "spirv")]
    pub trait Same<T> {}
    #[cfg(target_arch = "spirv")]
    impl<T> Same<T> for T {}

    /// Raw contents of a cell or of a lane.
    pub trait Bits: Copy + PartialEq {
        /// The low 64 bits, zero-extended. Not for SPIR-V, where it would need `Int64`.
        fn widen(self) -> u64;
        fn narrow(wide: u64) -> Self;
        /// The low 32 bits.
        fn to_word(self) -> u32;
        fn from_word(word: u32) -> Self;

        /// The bits above the low 64.
        #[inline(always)]
        fn high(self) -> u64 {
            0
        }
        #[inline(always)]
        fn of_halves(low: u64, _high: u64) -> Self {
            Self::narrow(low)
        }

        /// Replaces each 32 bits by `f` of them, the lowest first.
        #[inline(always)]
        fn map_words(self, f: impl Fn(u32) -> u32 + Copy) -> Self {
            if const { size_of::<Self>() > 8 } {
                return Self::of_halves(self.widen().map_words(f), self.high().map_words(f));
            }
            let low = f(self.to_word());
            if const { size_of::<Self>() <= 4 } {
                Self::from_word(low)
            } else {
                let high = f((self.widen() >> 32) as u32);
                Self::narrow(u64::from(high) << 32 | u64::from(low))
            }
        }
    }

    /// A value with a bit pattern: a [`Value`](super::Value), or a lane that SPIR-V has no cell for.
    pub trait Encoded: Copy {
        type Bits: Bits;

        fn encode(self) -> Self::Bits;

        /// # Safety
        /// `bits` holds a valid `Self`.
        unsafe fn decode(bits: Self::Bits) -> Self;
    }
}

impl<T: Value> Encoded for T {
    type Bits = T::Repr;

    #[inline(always)]
    fn encode(self) -> T::Repr {
        const { assert_same_size::<T, T::Repr>() };
        self.into_repr()
    }

    #[inline(always)]
    unsafe fn decode(bits: T::Repr) -> T {
        const { assert_same_size::<T, T::Repr>() };
        // SAFETY: the caller's promise.
        unsafe { T::from_repr(bits) }
    }
}

/// Refuses, at compile time, a value and a representation that differ in size. Each way to make a
/// cell, or to reach its contents, asks this.
pub(crate) const fn assert_same_size<A, B>() {
    assert!(
        size_of::<A>() == size_of::<B>(),
        "`Value::Repr` has the wrong size"
    );
}

/// `transmute` for generic types.
///
/// # Safety
/// The bytes of `from` are a valid `B`.
#[inline(always)]
pub(crate) const unsafe fn reinterpret<A, B>(from: A) -> B {
    use core::mem::ManuallyDrop;

    #[repr(C)]
    union Either<A, B> {
        from: ManuallyDrop<A>,
        to: ManuallyDrop<B>,
    }

    const { assert_same_size::<A, B>() };
    // SAFETY: the sizes are equal, and the caller vouches for the bytes.
    ManuallyDrop::into_inner(unsafe {
        Either {
            from: ManuallyDrop::new(from),
        }
        .to
    })
}

macro_rules! bits {
    ($($ty:ty as $unsigned:ty $({ $($more:tt)* })?),*) => {$(
        impl Bits for $ty {
            $($($more)*)?
            #[inline(always)]
            fn widen(self) -> u64 { self as $unsigned as u64 }
            #[inline(always)]
            fn narrow(wide: u64) -> Self { wide as $unsigned as Self }
            #[inline(always)]
            fn to_word(self) -> u32 { self as $unsigned as u32 }
            #[inline(always)]
            fn from_word(word: u32) -> Self { word as $unsigned as Self }
        }
    )*};
}

bits!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, usize as usize);
bits!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, isize as usize);
#[cfg(not(target_arch = "spirv"))]
bits!(*mut () as usize);

#[cfg(has_128)]
macro_rules! wide_bits {
    ($($ty:ty),*) => {$(
        bits!($ty as u128 {
            #[inline(always)]
            fn high(self) -> u64 { (self >> 64) as u64 }
            #[inline(always)]
            fn of_halves(low: u64, high: u64) -> Self { Self::from(high) << 64 | Self::from(low) }
        });
    )*};
}
#[cfg(has_128)]
wide_bits!(u128, i128);

/// Rows of `type as representation: encode, decode`. `$trait` is `Encoded` for a type that has
/// lanes but no cell on this target.
macro_rules! values {
    ($trait:ident; $($(#[$cfg:meta])* $ty:ty as $repr:ty: $encode:expr, $decode:expr;)*) => {$(
        $(#[$cfg])*
        values!(@$trait $ty, $repr, $encode, $decode);
    )*};
    (@Value $ty:ty, $repr:ty, $encode:expr, $decode:expr) => {
        // SAFETY: plain data without padding, and each conversion keeps the bytes.
        unsafe impl Value for $ty {
            type Repr = $repr;

            #[inline(always)]
            fn into_repr(self) -> $repr { $encode(self) }
            #[inline(always)]
            unsafe fn from_repr(repr: $repr) -> Self { $decode(repr) }
        }
    };
    (@Encoded $ty:ty, $repr:ty, $encode:expr, $decode:expr) => {
        impl Encoded for $ty {
            type Bits = $repr;

            #[inline(always)]
            fn encode(self) -> $repr { $encode(self) }
            #[inline(always)]
            unsafe fn decode(bits: $repr) -> Self { $decode(bits) }
        }
    };
}

macro_rules! narrow_values {
    ($trait:ident) => {
        values! { $trait;
            u8 as u8: same, same;
            i8 as i8: same, same;
            u16 as u16: same, same;
            i16 as i16: same, same;
            #[cfg(feature = "half")]
            half::f16 as u16: half::f16::to_bits, half::f16::from_bits;
            #[cfg(feature = "half")]
            half::bf16 as u16: half::bf16::to_bits, half::bf16::from_bits;
        }
    };
}

use core::convert::identity as same;

#[cfg(target_arch = "spirv")]
narrow_values!(Encoded);
#[cfg(not(target_arch = "spirv"))]
narrow_values!(Value);

values! { Value;
    u32 as u32: same, same;
    i32 as i32: same, same;
    usize as usize: same, same;
    isize as isize: same, same;
    f32 as u32: f32::to_bits, f32::from_bits;
}

#[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))]
values! { Value;
    u64 as u64: same, same;
    i64 as i64: same, same;
    f64 as u64: f64::to_bits, f64::from_bits;
    #[cfg(feature = "num-complex")]
    num_complex::Complex<f32> as u64: complex::pack, complex::unpack;
}

#[cfg(has_128)]
values! { Value;
    u128 as u128: same, same;
    i128 as i128: same, same;
}

#[cfg(all(has_128, feature = "num-complex"))]
// SAFETY: two floats in a `#[repr(C)]` struct, with no padding.
unsafe impl Value for num_complex::Complex<f64> {
    type Repr = u128;
}

#[cfg(not(target_arch = "spirv"))]
values! { Value;
    bool as u8: u8::from, (|byte| byte != 0);
}

#[cfg(not(target_arch = "spirv"))]
// SAFETY: one thin pointer, stored as a pointer. Sending it is harmless, as for `AtomicPtr`.
unsafe impl<T> Value for *mut T {
    type Repr = *mut ();
}

#[cfg(not(target_arch = "spirv"))]
// SAFETY: as for `*mut T`.
unsafe impl<T> Value for *const T {
    type Repr = *mut ();
}

#[cfg(all(
    any(target_has_atomic = "64", target_feature = "Int64Atomics"),
    feature = "num-complex"
))]
mod complex {
    use num_complex::Complex;

    const RE: u32 = if cfg!(target_endian = "little") {
        0
    } else {
        32
    };
    const IM: u32 = 32 - RE;

    #[inline(always)]
    pub(super) fn pack(z: Complex<f32>) -> u64 {
        u64::from(z.re.to_bits()) << RE | u64::from(z.im.to_bits()) << IM
    }

    #[inline(always)]
    pub(super) fn unpack(bits: u64) -> Complex<f32> {
        Complex::new(
            f32::from_bits((bits >> RE) as u32),
            f32::from_bits((bits >> IM) as u32),
        )
    }
}
