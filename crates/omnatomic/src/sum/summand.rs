//! What a sum can hold: values made of lanes, and how each is stored.
//!
//! Off SPIR-V a value is its own storage, and its lanes lie in a row from its start. SPIR-V cannot
//! cast pointers, so there each type says how to reach its lanes, and floats are stored as bits
//! unless the build can add them natively.

use crate::value::{Real, Value};

/// A type that an [`AtomicSum`](crate::AtomicSum) can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be held in an `AtomicSum` on this target",
    note = "it holds integers, floats and arrays of them; the `num-complex`, `glam` and `nalgebra` features add those crates' types",
    note = "if the feature is on, your crate has another version of that crate than omnatomic: `cargo tree --duplicates` shows both, and `cargo update --precise` joins them",
    note = "on SPIR-V, 8 and 16-bit values go in `Packed`, and 64-bit ones need the `Int64Atomics` capability"
)]
pub trait Summand: sealed::Lanes {}

#[diagnostic::do_not_recommend]
impl<T: sealed::Lanes> Summand for T {}

/// A value that can be viewed as a sum where it lies: off SPIR-V, all of them.
#[diagnostic::on_unimplemented(
    message = "SPIR-V cannot view a plain `{Self}` as an `AtomicSum`",
    note = "a float needs the `AtomicFloat32AddEXT` or `AtomicFloat64AddEXT` capability, and a vector needs `field!`",
    note = "or declare the buffer or field as `AtomicSum<{Self}>`"
)]
pub trait SumInPlace: Summand + sealed::InPlace {}

#[diagnostic::do_not_recommend]
impl<T: Summand + sealed::InPlace> SumInPlace for T {}

#[cfg(not(target_arch = "spirv"))]
impl<T: Summand> sealed::InPlace for T {}
#[cfg(target_arch = "spirv")]
impl<T: Scalar<Stored: crate::value::Same<T>> + Summand> sealed::InPlace for T {}

pub(crate) use sealed::Scalar;

mod sealed {
    use super::{Real, Value};

    pub trait InPlace {}

    /// One lane.
    pub trait Scalar: Value + Real {
        /// What instructions point to.
        #[cfg(target_arch = "spirv")]
        type Stored: crate::backend::Primitive<Bits = Self::Repr>;
    }

    pub trait Lanes: Copy {
        type Lane: Scalar;
        type Storage;
        const LANES: usize;
        /// Any value; loads start from it.
        const BLANK: Self;

        /// Replaces each lane of `value` by `f` of it and of its address in `cell`.
        ///
        /// # Safety
        /// `cell` points to a `Storage`.
        #[cfg(target_arch = "spirv")]
        unsafe fn map_lanes(
            cell: *mut Self::Storage,
            value: Self,
            f: impl super::Visit<Self::Lane>,
        ) -> Self;
    }
}

#[cfg(target_arch = "spirv")]
pub trait Visit<L: Scalar>: FnMut(*mut L::Stored, L) -> L {}
#[cfg(target_arch = "spirv")]
impl<L: Scalar, F: FnMut(*mut L::Stored, L) -> L> Visit<L> for F {}

/// Rows of `[generics] type: lane × count`, then SPIR-V's storage and its `map_lanes`.
macro_rules! lanes {
    ($($(#[$cfg:meta])* [$($generics:tt)*] $ty:ty: [$lane:ty; $count:expr] in $storage:ty,
        |$cell:ident, $value:ident, $f:ident| $map:expr;)*) => {$(
        $(#[$cfg])*
        impl<$($generics)*> sealed::Lanes for $ty {
            type Lane = $lane;
            #[cfg(not(target_arch = "spirv"))]
            type Storage = Self;
            #[cfg(target_arch = "spirv")]
            type Storage = $storage;
            const LANES: usize = $count;
            // SAFETY: zero bytes are valid numbers.
            const BLANK: Self = unsafe { core::mem::zeroed() };

            #[cfg(target_arch = "spirv")]
            #[inline(always)]
            unsafe fn map_lanes($cell: *mut $storage, $value: Self, mut $f: impl Visit<$lane>) -> Self {
                // SAFETY: only addresses of lanes within the caller's storage are formed.
                #[allow(unused_unsafe)]
                unsafe { $map }
            }
        }
    )*};
}

macro_rules! scalars {
    ($($(#[$cfg:meta])? $ty:ty $(as $stored:ty)?),*) => {$(
        $(#[$cfg])?
        impl Scalar for $ty {
            $(#[cfg(target_arch = "spirv")] type Stored = $stored;)?
        }

        lanes! {
            $(#[$cfg])? [] $ty: [$ty; 1] in <$ty as Scalar>::Stored, |cell, value, f| f(cell, value);
        }
    )*};
}

scalars!(
    u32 as u32,
    i32 as i32,
    usize as usize,
    isize as isize,
    f32 as StoredF32
);
#[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))]
scalars!(u64 as u64, i64 as i64, f64 as StoredF64);
#[cfg(not(target_arch = "spirv"))]
scalars!(
    u8,
    i8,
    u16,
    i16,
    #[cfg(feature = "half")]
    half::f16,
    #[cfg(feature = "half")]
    half::bf16
);

#[cfg(target_feature = "AtomicFloat32AddEXT")]
type StoredF32 = f32;
#[cfg(all(target_arch = "spirv", not(target_feature = "AtomicFloat32AddEXT")))]
type StoredF32 = u32;
#[cfg(all(
    target_feature = "Int64Atomics",
    target_feature = "AtomicFloat64AddEXT"
))]
type StoredF64 = f64;
#[cfg(all(
    target_feature = "Int64Atomics",
    not(target_feature = "AtomicFloat64AddEXT")
))]
type StoredF64 = u64;

lanes! {
    [L: Scalar, const N: usize] [L; N]: [L; N] in [L::Stored; N], |cell, value, f| {
        let (mut value, mut i) = (value, 0);
        while i < N {
            value[i] = f(&raw mut (*cell)[i], value[i]);
            i += 1;
        }
        value
    };

    #[cfg(feature = "num-complex")]
    [L: Scalar] num_complex::Complex<L>: [L; 2] in num_complex::Complex<L::Stored>, |cell, z, f| {
        Self::new(f(&raw mut (*cell).re, z.re), f(&raw mut (*cell).im, z.im))
    };

    #[cfg(all(feature = "nalgebra", not(target_arch = "spirv")))]
    [L: Scalar, const R: usize, const C: usize] nalgebra::SMatrix<L, R, C>: [L; R * C] in Self, |_cell, value, _f| value;

    #[cfg(all(feature = "glam", not(target_arch = "spirv")))]
    [] glam::Vec3A: [f32; 3] in Self, |_cell, value, _f| value;
}

/// A glam vector's lanes as bits, with its alignment.
#[cfg(all(
    feature = "glam",
    target_arch = "spirv",
    not(target_feature = "AtomicFloat32AddEXT")
))]
#[repr(C)]
pub struct GlamBits<V, const N: usize>([u32; N], [V; 0]);

macro_rules! glam_vectors {
    ($($ty:ident $count:literal: $($field:ident)*;)*) => {$(
        lanes! {
            #[cfg(all(feature = "glam", any(not(target_arch = "spirv"), target_feature = "AtomicFloat32AddEXT")))]
            [] glam::$ty: [f32; $count] in Self, |cell, v, f| Self::new($(f(&raw mut (*cell).$field, v.$field)),*);

            #[cfg(all(feature = "glam", target_arch = "spirv", not(target_feature = "AtomicFloat32AddEXT")))]
            [] glam::$ty: [f32; $count] in GlamBits<Self, $count>, |cell, v, f| {
                Self::from_array(<[f32; $count]>::map_lanes(&raw mut (*cell).0, v.to_array(), &mut f))
            };
        }
    )*};
}

glam_vectors! {
    Vec2 2: x y;
    Vec3 3: x y z;
    Vec4 4: x y z w;
}
