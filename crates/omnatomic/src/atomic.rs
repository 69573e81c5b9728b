//! The core cell.

use core::fmt;
use core::marker::PhantomData;

use crate::access::{Access, basics};
use crate::backend::{Address, Primitive};
use crate::op::Operation;
use crate::order::Relaxed;
use crate::scope::{Device, Scope, System};
use crate::space::{Generic, Space};
use crate::value::{InPlace, Value, assert_same_size, reinterpret};

/// A value that the threads of scope `S` share, in address space `M`.
///
/// It has the size of `T` and is aligned to that size. Every operation comes in three forms:
/// `add` returns nothing and is the fastest, `fetch_add` returns the old value, and `add_fetch` the
/// new one. A form that returns nothing does not count as a read for a later
/// [`fence`](crate::fence).
///
/// ```
/// use omnatomic::{Atomic, order::Relaxed};
///
/// let mut peaks = [0.0_f32; 4];
/// let cells = Atomic::from_mut_slice(&mut peaks);
/// std::thread::scope(|threads| {
///     threads.spawn(|| cells[1].max(2.5, Relaxed));
///     threads.spawn(|| cells[1].max(f32::NAN, Relaxed));
/// });
/// assert_eq!(peaks[1], 2.5);
/// ```
///
/// Safe code makes only `Atomic<T>` and `Atomic<T, System>`. Any other scope or space is a promise,
/// made by [`from_ptr_in`](Self::from_ptr_in) or by whoever launches the kernel that takes the cell
/// as a parameter.
///
/// # 128-bit cells
/// `u128`, `i128`, `Complex<f64>` and 16-byte [`Value`]s have lock-free cells on AArch64, on x86-64
/// with `-Ctarget-feature=+cmpxchg16b`, and on NVPTX from sm_90 with `+ptx83`, or `+ptx84` for the
/// `System` scope. Elsewhere use [`Locked`](crate::Locked). On a CPU even a load may write the value
/// back.
///
/// # 8 and 16-bit cells on a GPU
/// On NVPTX and AMDGPU an operation on one reads, and atomically writes back, the whole aligned
/// 32-bit word around it. The other bytes keep their values, but they must be memory that may be read
/// and written: round the size of an allocation up to four bytes.
#[repr(transparent)]
pub struct Atomic<T: Value, S = Device, M = Generic> {
    cell: <T::Repr as Primitive>::Cell,
    marker: PhantomData<(S, M)>,
}

// SAFETY: every access through `&self` is atomic within `S`, and whoever named `S` promised that no
// other thread takes part. `Value` promises that a `T` may cross threads.
unsafe impl<T: Value, S: Scope, M: Space> Sync for Atomic<T, S, M> {}
// SAFETY: `Value` promises that a `T` may cross threads.
unsafe impl<T: Value, S: Scope, M: Space> Send for Atomic<T, S, M> {}

impl<T: Value> Atomic<T> {
    /// A cell holding `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self::holding(value)
    }

    /// Lends a plain value as a cell. It does not compile for a `T` that is aligned to less than
    /// its size, such as `Complex<f32>`, or `u64` on i686. On a GPU, an operation on an 8 or 16-bit
    /// cell touches [its whole word](Self#8-and-16-bit-cells-on-a-gpu).
    #[inline(always)]
    pub fn from_mut(value: &mut T) -> &Self
    where
        T: InPlace,
    {
        const { assert_aligned::<T, Self>() };
        // SAFETY: aligned, and exclusively borrowed for as long as the cell is.
        unsafe { Self::from_ptr(value) }
    }

    /// Lends a plain slice as cells. See [`from_mut`](Self::from_mut).
    #[inline(always)]
    pub fn from_mut_slice(values: &mut [T]) -> &[Self]
    where
        T: InPlace,
    {
        const { assert_aligned::<T, Self>() };
        const { assert_same_size::<T, Self>() };
        // SAFETY: the same layout, and exclusively borrowed for as long as the cells are.
        unsafe { &*(values as *mut [T] as *const [Self]) }
    }

    /// Views the value behind a pointer as a cell.
    ///
    /// # Safety
    /// For `'a`, `ptr` is aligned to the size of `T`, holds a valid `T` and may be read and
    /// written. Any access that is not ordered with the cell's is atomic, has the same width and
    /// comes from the same device. On NVPTX and AMDGPU, if `T` is narrower than 32 bits, the whole
    /// aligned 32-bit word around it may be read and written too.
    #[inline(always)]
    pub const unsafe fn from_ptr<'a>(ptr: *mut T) -> &'a Self
    where
        T: InPlace,
    {
        // SAFETY: the caller's promise; `Generic` asks for no more.
        unsafe { Self::from_ptr_in(ptr) }
    }
}

impl<T: Value> Atomic<T, System> {
    /// A cell holding `value`, that the host and all devices may share.
    #[inline(always)]
    pub const fn new_system(value: T) -> Self {
        Self::holding(value)
    }
}

impl<T: Value, S, M> Atomic<T, S, M> {
    #[inline(always)]
    const fn holding(value: T) -> Self {
        Self {
            // SAFETY: a `Value`'s bytes are all initialised, and the cell is a wrapped `Repr`.
            cell: unsafe { reinterpret(value) },
            marker: PhantomData,
        }
    }
}

impl<T: Value, S: Scope, M: Space> Atomic<T, S, M> {
    /// Views the value behind a pointer as a cell of any scope and space.
    ///
    /// ```
    /// use omnatomic::{Atomic, order::Relaxed, scope::Device, space::Global};
    ///
    /// # let mut total = 0_u32;
    /// # let ptr = &raw mut total;
    /// // SAFETY: `ptr` is a device allocation, and only this device uses it.
    /// let cell = unsafe { Atomic::<u32, Device, Global>::from_ptr_in(ptr) };
    /// assert_eq!(cell.add_fetch(2, Relaxed), 2);
    /// ```
    ///
    /// # Safety
    /// As for [`from_ptr`](Atomic::from_ptr), except that the address lies in `M`, and all who
    /// access it during `'a` lie in one `S`. On NVPTX and AMDGPU, if `T` is narrower than 32 bits,
    /// the whole aligned 32-bit word around it may be read and written, and lies in `M` too.
    #[inline(always)]
    pub const unsafe fn from_ptr_in<'a>(ptr: *mut T) -> &'a Self
    where
        T: InPlace,
    {
        const { assert_same_size::<T, Self>() };
        // SAFETY: the same size, and the caller's promise.
        unsafe { &*ptr.cast::<Self>() }
    }

    /// The address of the value. Accesses through it must not race with the cell's.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T
    where
        T: InPlace,
    {
        self.raw().cast()
    }

    /// The value, which an exclusive borrow lets you use without atomics.
    #[inline(always)]
    pub const fn get_mut(&mut self) -> &mut T
    where
        T: InPlace,
    {
        // SAFETY: the cell holds a valid `T`, is aligned to its size and is exclusively borrowed.
        unsafe { &mut *self.as_ptr() }
    }

    /// Unwraps the value.
    #[inline(always)]
    pub const fn into_inner(self) -> T {
        // SAFETY: the cell holds a valid `T`.
        unsafe { reinterpret(self) }
    }

    /// Whether all three forms of `O` are one atomic instruction in this build, and not a retry
    /// loop.
    ///
    /// ```
    /// use omnatomic::{Atomic, op};
    ///
    /// const MUL: bool = Atomic::<f32>::is_native::<op::Mul>();
    /// assert!(!MUL);
    /// ```
    pub const fn is_native<O: Operation<T>>() -> bool {
        Access::<T, Address<T::Repr, S, M>>::is_native::<O>()
    }

    basics!();

    #[inline(always)]
    pub(crate) const fn raw(&self) -> *mut T::Repr {
        const { assert_same_size::<T, Self>() };
        (&raw const self.cell).cast_mut().cast()
    }

    #[inline(always)]
    pub(crate) fn place(&self) -> Address<T::Repr, S, M> {
        // SAFETY: `self` outlives each use, and its maker vouched for `S` and `M`.
        unsafe { Address::new(self.raw()) }
    }

    #[inline(always)]
    fn access(&self) -> Access<T, Address<T::Repr, S, M>> {
        // SAFETY: the cell holds a `T`.
        unsafe { Access::new(self.place()) }
    }
}

/// Refuses, at compile time, to view a `T` as a cell that needs more alignment.
pub(crate) const fn assert_aligned<T, Cell>() {
    assert!(
        align_of::<T>() >= align_of::<Cell>(),
        "this type is less aligned than its atomic cell: store the cell itself, or use `from_ptr`"
    );
}

impl<T: Value + Default> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Value> From<T> for Atomic<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// A new cell, from a relaxed load.
impl<T: Value> Clone for Atomic<T> {
    fn clone(&self) -> Self {
        Self::new(self.load(Relaxed))
    }
}

/// A new cell, from a relaxed load.
#[cfg(not(target_arch = "spirv"))]
impl<T: Value> Clone for Atomic<T, System> {
    fn clone(&self) -> Self {
        Self::new_system(self.load(Relaxed))
    }
}

impl<T: Value + fmt::Debug, S: Scope, M: Space> fmt::Debug for Atomic<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Relaxed).fmt(f)
    }
}
