//! Cells that gather sums and extremes, lane by lane.

mod cells;
mod summand;
#[cfg(not(target_arch = "spirv"))]
mod vector;

use core::cell::UnsafeCell;
use core::fmt;
use core::marker::PhantomData;

use crate::atomic::assert_aligned;
use crate::order::Relaxed;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};
use crate::value::reinterpret;
#[cfg(target_arch = "spirv")]
pub use cells::SumRef;
#[cfg(not(target_arch = "spirv"))]
use cells::SumRef;
use cells::sum_methods;
pub(crate) use summand::Scalar;
pub use summand::{SumInPlace, Summand};

/// A number or a vector that threads add to, or keep the lanes' minima or maxima in.
///
/// It has fewer operations than an [`Atomic`](crate::Atomic), and gains two things:
/// - On Vulkan it uses the native float add if the build has the `AtomicFloat32AddEXT` or
///   `AtomicFloat64AddEXT` capability, and a retry loop if not. With the capability, floats have no
///   `min` or `max`.
/// - It holds arrays, complex numbers, and glam and nalgebra vectors. Each lane is atomic, and the
///   whole is not. A GPU's packed and vector adds are used wherever the address is aligned for them.
///
/// It has the size of `T`, and needs no more alignment than one lane does.
///
/// ```
/// use omnatomic::{AtomicSum, order::Relaxed};
///
/// let momentum = AtomicSum::new([0.0_f32; 3]);
/// momentum.add([1.0, 2.0, 3.0], Relaxed);
/// assert_eq!(momentum.sub_fetch([0.5; 3], Relaxed), [0.5, 1.5, 2.5]);
/// ```
#[cfg_attr(target_arch = "spirv", repr(transparent))]
#[cfg_attr(not(target_arch = "spirv"), repr(C))]
pub struct AtomicSum<T: Summand, S = Device, M = Generic> {
    #[cfg(not(target_arch = "spirv"))]
    align: [crate::Atomic<T::Lane>; 0],
    cell: UnsafeCell<T::Storage>,
    marker: PhantomData<(S, M)>,
}

// SAFETY: it holds plain numbers, every access through `&self` is atomic within `S`, and whoever
// named `S` promised that no other thread takes part.
unsafe impl<T: Summand, S: Scope, M: Space> Sync for AtomicSum<T, S, M> {}
// SAFETY: it holds plain numbers.
unsafe impl<T: Summand, S: Scope, M: Space> Send for AtomicSum<T, S, M> {}

impl<T: Summand, S, M> core::panic::RefUnwindSafe for AtomicSum<T, S, M> {}

impl<T: Summand> AtomicSum<T> {
    /// A sum that starts at `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        // SAFETY: the storage has the value's bytes.
        unsafe { reinterpret(value) }
    }

    /// Lends a plain value as a sum. It does not compile where a lane is aligned to less than its
    /// size, as `f64` is on i686. On a GPU, an operation on a 16-bit lane touches
    /// [its whole word](crate::Atomic#8-and-16-bit-cells-on-a-gpu).
    #[inline(always)]
    pub fn from_mut(value: &mut T) -> &Self
    where
        T: SumInPlace,
    {
        const { assert_aligned::<T, Self>() };
        // SAFETY: aligned, and exclusively borrowed for as long as the sum is.
        unsafe { Self::from_ptr(value) }
    }

    /// Lends a plain slice as sums. See [`from_mut`](Self::from_mut).
    #[inline(always)]
    pub fn from_mut_slice(values: &mut [T]) -> &[Self]
    where
        T: SumInPlace,
    {
        const { assert_aligned::<T, Self>() };
        // SAFETY: the same layout, and exclusively borrowed for as long as the sums are.
        unsafe { &*(values as *mut [T] as *const [Self]) }
    }

    /// Views the value behind a pointer as a sum.
    ///
    /// # Safety
    /// `ptr` is aligned for `T`, and each lane meets the terms of
    /// [`Atomic::from_ptr`](crate::Atomic::from_ptr). On NVPTX and AMDGPU,
    /// that covers the whole 32-bit word around an 8 or 16-bit lane.
    #[inline(always)]
    pub const unsafe fn from_ptr<'a>(ptr: *mut T) -> &'a Self
    where
        T: SumInPlace,
    {
        // SAFETY: the caller's promise; `Generic` asks for no more.
        unsafe { Self::from_ptr_in(ptr) }
    }
}

impl<T: Summand, S: Scope, M: Space> AtomicSum<T, S, M> {
    /// Views the value behind a pointer as a sum of any scope and space.
    ///
    /// # Safety
    /// `ptr` is aligned for `T`, and each lane meets the terms of
    /// [`Atomic::from_ptr_in`](crate::Atomic::from_ptr_in). On NVPTX and AMDGPU,
    /// that covers the whole 32-bit word around an 8 or 16-bit lane.
    #[inline(always)]
    pub const unsafe fn from_ptr_in<'a>(ptr: *mut T) -> &'a Self
    where
        T: SumInPlace,
    {
        // SAFETY: the same size, and the caller's promise.
        unsafe { &*ptr.cast::<Self>() }
    }

    /// The address of the value. Accesses through it must not race with the sum's.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T
    where
        T: SumInPlace,
    {
        self.cell.get().cast()
    }

    /// The value, which an exclusive borrow lets you use without atomics.
    #[inline(always)]
    pub const fn get_mut(&mut self) -> &mut T
    where
        T: SumInPlace,
    {
        // SAFETY: the storage is a `T`, exclusively borrowed.
        unsafe { &mut *self.as_ptr() }
    }

    /// Unwraps the value.
    #[inline(always)]
    pub const fn into_inner(self) -> T {
        // SAFETY: the storage has the value's bytes.
        unsafe { reinterpret(self) }
    }

    /// Whether adding to a lane is one atomic instruction in this build, and not a retry loop.
    pub const fn is_native<O: crate::op::Operation<T::Lane>>() -> bool {
        SumRef::<T, S, M>::is_native::<O>()
    }

    sum_methods!();

    #[inline(always)]
    pub(crate) fn cells(&self) -> SumRef<'_, T, S, M> {
        // SAFETY: borrowed for the handle's life, and its maker vouched for `S` and `M`.
        unsafe { SumRef::new(self.cell.get()) }
    }
}

impl<T: Summand + Default> Default for AtomicSum<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Summand> From<T> for AtomicSum<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// A new sum, from a relaxed load.
impl<T: Summand> Clone for AtomicSum<T> {
    fn clone(&self) -> Self {
        Self::new(self.load(Relaxed))
    }
}

impl<T: Summand + fmt::Debug, S: Scope, M: Space> fmt::Debug for AtomicSum<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Relaxed).fmt(f)
    }
}
