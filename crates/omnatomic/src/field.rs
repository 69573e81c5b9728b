//! Atomic access to one field of a plain struct.

use core::cell::UnsafeCell;
use core::marker::PhantomData;

use crate::atomic::assert_aligned;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};

/// A plain `Copy` struct that threads share, and whose fields they update through
/// [`field!`](crate::field).
///
/// It has the layout of `T`. On SPIR-V, where it cannot be made from a `T`, the entry point takes
/// the buffer as `&[View<T>]`. On NVPTX and AMDGPU, an operation on an 8 or 16-bit field touches
/// [its whole word](crate::Atomic#8-and-16-bit-cells-on-a-gpu).
#[repr(transparent)]
pub struct View<T, S = Device, M = Generic> {
    value: UnsafeCell<T>,
    marker: PhantomData<(S, M)>,
}

// SAFETY: through `&self`, safe code reaches only fields that are plain numbers, each by atomics of
// its own width.
unsafe impl<T: Copy, S: Scope, M: Space> Sync for View<T, S, M> {}

impl<T, S, M> core::panic::RefUnwindSafe for View<T, S, M> {}

#[cfg(not(target_arch = "spirv"))]
impl<T: Copy> View<T> {
    /// Shares a struct.
    #[inline(always)]
    pub fn from_mut(value: &mut T) -> &Self {
        // SAFETY: exclusively borrowed for as long as the view is.
        unsafe { Self::from_ptr_in(value) }
    }

    /// Shares a slice of structs.
    #[inline(always)]
    pub fn from_mut_slice(values: &mut [T]) -> &[Self] {
        // SAFETY: the same layout, and exclusively borrowed for as long as the views are.
        unsafe { &*(values as *mut [T] as *const [Self]) }
    }
}

impl<T: Copy, S: Scope, M: Space> View<T, S, M> {
    /// Shares the struct behind a pointer, in any scope and space.
    ///
    /// # Safety
    /// For `'a`, `ptr` is aligned and holds a valid `T`, and each field that is projected meets the
    /// terms of [`Atomic::from_ptr_in`](crate::Atomic::from_ptr_in). On NVPTX and AMDGPU,
    /// that covers the whole 32-bit word around an 8 or 16-bit field.
    #[cfg(not(target_arch = "spirv"))]
    #[inline(always)]
    pub const unsafe fn from_ptr_in<'a>(ptr: *mut T) -> &'a Self {
        // SAFETY: the same layout, and the caller's promise.
        unsafe { &*ptr.cast() }
    }

    /// The address of the struct. Accesses through it must not race with those to its fields.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T {
        self.value.get()
    }

    /// # Safety
    /// `field` is a field of this struct.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn __project<F: Field>(&self, field: *mut F) -> F::Ref<'_, S, M> {
        // SAFETY: the view's promise covers its fields.
        unsafe { F::project(field) }
    }
}

/// A type of field that [`field!`](crate::field) can project.
///
/// | Field | Projection |
/// |---|---|
/// | integer, `bool`, pointer | `&Atomic` |
/// | float | `&Atomic`; on SPIR-V `&AtomicSum` |
/// | array, complex number, glam or nalgebra vector | `&AtomicSum`; on SPIR-V a handle with its methods |
///
/// A user's own [`Value`](crate::Value) is not one: its parts could be projected too, and atomics
/// of two widths would then overlap.
#[diagnostic::on_unimplemented(
    message = "a field of type `{Self}` cannot be updated atomically on this target",
    note = "project down to a number, an array or a vector",
    note = "another crate's vector needs that crate's feature, and the same version of it as omnatomic: see `cargo tree --duplicates`",
    note = "on SPIR-V, a plain float needs the `AtomicFloat32AddEXT` or `AtomicFloat64AddEXT` capability; or declare the field as an `AtomicSum`"
)]
pub trait Field: sealed::Field {
    /// What the projection gives.
    type Ref<'a, S: Scope, M: Space>
    where
        Self: 'a;

    /// # Safety
    /// For `'a`, `ptr` meets the terms of [`Atomic::from_ptr_in`](crate::Atomic::from_ptr_in), lane by lane, but for alignment,
    /// where the field's own is enough.
    #[doc(hidden)]
    unsafe fn project<'a, S: Scope, M: Space>(ptr: *mut Self) -> Self::Ref<'a, S, M>;
}

mod sealed {
    pub trait Field {}
}

/// Rows of `[generics] type`, each projected as a reference to `$cell`.
macro_rules! fields {
    ($cell:ident: $($(#[$cfg:meta])? [$($generics:tt)*] $ty:ty),*) => {$(
        $(#[$cfg])?
        const _: () = {
            impl<$($generics)*> sealed::Field for $ty {}

            impl<$($generics)*> Field for $ty {
                type Ref<'a, S: Scope, M: Space> = &'a crate::$cell<Self, S, M> where Self: 'a;

                #[inline(always)]
                unsafe fn project<'a, S: Scope, M: Space>(ptr: *mut Self) -> Self::Ref<'a, S, M> {
                    const { assert_aligned::<Self, crate::$cell<Self>>() };
                    // SAFETY: aligned, and the caller's promise.
                    unsafe { crate::$cell::from_ptr_in(ptr) }
                }
            }
        };
    )*};
}

fields!(Atomic: [] u32, [] i32, [] usize, [] isize, #[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))] [] u64, #[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))] [] i64);
#[cfg(has_128)]
fields!(Atomic: [] u128, [] i128);

#[cfg(not(target_arch = "spirv"))]
const _: () = {
    use crate::sum::Scalar;

    fields! { Atomic:
        [] bool, [] u8, [] i8, [] u16, [] i16, [] f32, #[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))] [] f64, [T] *mut T, [T] *const T,
        #[cfg(feature = "half")] [] half::f16, #[cfg(feature = "half")] [] half::bf16
    }
    fields! { AtomicSum:
        [L: Scalar, const N: usize] [L; N],
        #[cfg(feature = "num-complex")] [L: Scalar] num_complex::Complex<L>,
        #[cfg(feature = "nalgebra")] [L: Scalar, const R: usize, const C: usize] nalgebra::SMatrix<L, R, C>,
        #[cfg(feature = "glam")] [] glam::Vec2, #[cfg(feature = "glam")] [] glam::Vec3,
        #[cfg(feature = "glam")] [] glam::Vec3A, #[cfg(feature = "glam")] [] glam::Vec4
    }
};

#[cfg(target_arch = "spirv")]
const _: () = {
    use crate::sum::{Scalar, SumRef};

    fields! { AtomicSum:
        #[cfg(target_feature = "AtomicFloat32AddEXT")] [] f32,
        #[cfg(all(target_feature = "Int64Atomics", target_feature = "AtomicFloat64AddEXT"))] [] f64
    }

    macro_rules! handles {
        ($($(#[$cfg:meta])? [$($generics:tt)*] $ty:ty),*) => {$(
            $(#[$cfg])?
            const _: () = {
                impl<$($generics)*> sealed::Field for $ty {}

                impl<$($generics)*> Field for $ty {
                    type Ref<'a, S: Scope, M: Space> = SumRef<'a, Self, S, M> where Self: 'a;

                    #[inline(always)]
                    unsafe fn project<'a, S: Scope, M: Space>(ptr: *mut Self) -> Self::Ref<'a, S, M> {
                        // SAFETY: the caller's promise.
                        unsafe { SumRef::new(ptr) }
                    }
                }
            };
        )*};
    }

    handles! {
        [L: Scalar<Stored = L>, const N: usize] [L; N],
        #[cfg(feature = "num-complex")] [L: Scalar<Stored = L>] num_complex::Complex<L>
    }
    #[cfg(all(feature = "glam", target_feature = "AtomicFloat32AddEXT"))]
    handles!([] glam::Vec2, [] glam::Vec3, [] glam::Vec4);
};

/// Projects a field of a shared [`View`] as an atomic: `field!(view, Type, path.to.field)`.
///
/// [`Field`](crate::value::Field) lists what each type of field becomes. The path may end in indices
/// into arrays, which panic when out of range. It cannot go through
/// a pointer, a `Deref` or a union, nor end on a misaligned field. Inside `unsafe` code the compiler
/// lets a union through, and what that allows is then yours to answer for.
///
/// ```
/// use omnatomic::{View, field, order::Relaxed};
///
/// #[derive(Clone, Copy, Default)]
/// struct Node { mass: f32, momentum: [f32; 3] }
///
/// let mut nodes = [Node::default(); 8];
/// let grid = View::from_mut_slice(&mut nodes);
/// field!(grid[2], Node, mass).add(2.0, Relaxed);
/// field!(grid[2], Node, momentum).add([2.0, 0.0, -3.0], Relaxed);
/// field!(grid[2], Node, momentum[2]).dec(Relaxed);
///
/// // The next pass needs no atomics.
/// assert_eq!(nodes[2].momentum[2] / nodes[2].mass, -2.0);
/// ```
#[macro_export]
macro_rules! field {
    ($view:expr, $ty:ty, $($path:tt).+ $([$index:expr])* $(,)?) => {{
        let view: &$crate::View<$ty, _, _> = &$view;
        $crate::__check_field_path!($ty, $($path).+);
        // SAFETY: the path was checked to name a field within the struct, and forms no reference.
        let field = unsafe { &raw mut (*view.as_ptr()).$($path).+ };
        $(
            let index: usize = $index;
            // SAFETY: the array lies within the struct.
            let field = unsafe { $crate::__element(field, index) };
        )*
        // SAFETY: it lies within the struct.
        unsafe { view.__project(field) }
    }};
}

/// Projects a field from a raw pointer to its struct, never forming a reference to the struct:
/// `field_raw!(ptr, Type, path.to.field)`. A scope and a space may follow, as two more arguments.
///
/// ```
/// use omnatomic::{field_raw, order::Relaxed, scope::Device, space::Global};
///
/// #[derive(Clone, Copy, Default)]
/// struct Bucket { hits: u32, newest: i64 }
///
/// let mut bucket = Bucket::default();
/// let ptr = &raw mut bucket;
/// // SAFETY: `ptr` is valid, and nothing else touches the two fields.
/// unsafe {
///     field_raw!(ptr, Bucket, hits).inc(Relaxed);
///     field_raw!(ptr, Bucket, newest, Device, Global).max(7, Relaxed);
/// }
/// assert_eq!((bucket.hits, bucket.newest), (1, 7));
/// ```
///
/// # Safety
/// It needs an `unsafe` block. `ptr` is aligned and points into an allocation that holds the struct.
/// While the result lives, the field meets the terms of [`Atomic::from_ptr_in`](crate::Atomic::from_ptr_in).
/// On NVPTX and AMDGPU, that covers the whole 32-bit word around an 8 or 16-bit field.
#[macro_export]
macro_rules! field_raw {
    ($ptr:expr, $ty:ty, $($path:tt).+ $([$index:expr])* $(,)?) => {
        $crate::field_raw!($ptr, $ty, $($path).+ $([$index])*, $crate::scope::Device, $crate::space::Generic)
    };
    ($ptr:expr, $ty:ty, $($path:tt).+ $([$index:expr])*, $scope:ty, $space:ty $(,)?) => {{
        let ptr: *mut $ty = $ptr;
        $crate::__check_field_path!($ty, $($path).+);
        let field = &raw mut (*ptr).$($path).+;
        $(let field = $crate::__element(field, $index);)*
        $crate::value::Field::project::<$scope, $space>(field)
    }};
}

/// The element at `index`, which is checked. It takes no other type that can be indexed.
///
/// # Safety
/// `array` points into an allocation that holds it.
#[doc(hidden)]
#[inline(always)]
#[track_caller]
pub unsafe fn __element<E, const N: usize>(array: *mut [E; N], index: usize) -> *mut E {
    // SAFETY: the caller's promise. It forms no reference.
    unsafe { &raw mut (*array)[index] }
}

/// Compiles only if the path stays inside the struct (`offset_of!`), and a safe reference to its
/// end could be formed: no union on the way, and nothing misaligned.
#[doc(hidden)]
#[macro_export]
macro_rules! __check_field_path {
    ($ty:ty, $($path:tt).+) => {
        let _ = const { ::core::mem::offset_of!($ty, $($path).+) };
        let _ = |value: &$ty| {
            let _field = &value.$($path).+;
        };
    };
}
