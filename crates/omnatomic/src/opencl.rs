//! The OpenCL C names, for ports.
//!
//! The scope and the address space come from the cell's type, so no function takes a
//! `memory_scope`. Those of OpenCL 1.2 are relaxed and return the old value. Those of 2.0 are
//! `SeqCst`, and each has an `_explicit` form that takes orderings; Vulkan has only those forms.
//!
//! ```
//! use omnatomic::{Atomic, opencl::*, order::Relaxed};
//!
//! let cell = Atomic::new(5_i32);
//! assert_eq!(atomic_inc(&cell), 5);
//! assert_eq!(atomic_fetch_max_explicit(&cell, 9, Relaxed), 6);
//!
//! let mut expected = 0;
//! assert!(!atomic_compare_exchange_strong(&cell, &mut expected, 1));
//! assert_eq!(expected, 9);
//! ```

use core::fmt;

use crate::order::{LoadOrder, Order, Relaxed, StoreOrder};
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};
use crate::value::{Arithmetic, Bitwise, Integer, Real};
use crate::{Atomic, Value};

/// A scope in which `SeqCst` exists: every scope, except on Vulkan.
#[diagnostic::on_unimplemented(
    message = "Vulkan has no `SeqCst`, which OpenCL 2.0 defaults to",
    note = "call the `_explicit` form, with `AcqRel`, `Acquire`, `Release` or `Relaxed`"
)]
pub trait Sequential: Scope + sealed::Sequential {}

/// What can be added to a cell of `T`: a `T`, or for `usize` a signed offset.
pub trait Offset<T>: sealed::Offset<T> {}

mod sealed {
    pub trait Sequential {
        type Order: super::LoadOrder + super::StoreOrder + Default;
    }

    pub trait Offset<T> {
        fn convert(self) -> T;
    }
}

#[cfg(not(target_arch = "spirv"))]
impl<S: Scope> sealed::Sequential for S {
    type Order = crate::order::SeqCst;
}
#[cfg(not(target_arch = "spirv"))]
impl<S: Scope> Sequential for S {}

impl<T: Arithmetic> sealed::Offset<T> for T {
    #[inline(always)]
    fn convert(self) -> T {
        self
    }
}
impl<T: Arithmetic> Offset<T> for T {}

macro_rules! offsets {
    ($($ty:ty)*) => {$(
        impl sealed::Offset<usize> for $ty {
            #[inline(always)]
            fn convert(self) -> usize { self as usize }
        }
        impl Offset<usize> for $ty {}
    )*};
}

// `i32` too, since that is what a bare literal becomes.
offsets!(isize i32);

/// Rows of `name alias: family (operands) => method`.
macro_rules! version_1 {
    ($($name:ident $alias:ident: $family:ident ($($arg:ident)?) => $method:ident;)*) => {$(
        #[doc = concat!("A relaxed [`Atomic::", stringify!($method), "`].")]
        #[inline(always)]
        pub fn $name<T: Value + $family, S: Scope, M: Space>(cell: &Atomic<T, S, M> $(, $arg: T)?) -> T {
            cell.$method($($arg,)? Relaxed)
        }

        pub use $name as $alias;
    )*};
}

version_1! {
    atomic_add atom_add: Arithmetic (value) => fetch_add;
    atomic_sub atom_sub: Arithmetic (value) => fetch_sub;
    atomic_xchg atom_xchg: Copy (value) => swap;
    atomic_inc atom_inc: Integer () => fetch_inc;
    atomic_dec atom_dec: Integer () => fetch_dec;
    atomic_min atom_min: Real (value) => fetch_min;
    atomic_max atom_max: Real (value) => fetch_max;
    atomic_and atom_and: Bitwise (value) => fetch_and;
    atomic_or atom_or: Bitwise (value) => fetch_or;
    atomic_xor atom_xor: Bitwise (value) => fetch_xor;
}

/// Writes `value` if the cell holds `compare`, and either way returns what it held. Relaxed.
#[inline(always)]
pub fn atomic_cmpxchg<T: Value, S: Scope, M: Space>(
    cell: &Atomic<T, S, M>,
    compare: T,
    value: T,
) -> T {
    let (Ok(old) | Err(old)) = cell.compare_exchange(compare, value, Relaxed, Relaxed);
    old
}

pub use atomic_cmpxchg as atom_cmpxchg;

/// A relaxed store.
#[inline(always)]
pub fn atomic_init<T: Value, S: Scope, M: Space>(cell: &Atomic<T, S, M>, value: T) {
    cell.store(value, Relaxed);
}

/// Each row makes the `_explicit` function, and the one that passes it `SeqCst`.
macro_rules! version_2 {
    ($(
        $(#[$doc:meta])*
        $name:ident $explicit:ident $(<T: $family:ident>)? ($($arg:ident: $ty:ty),*; $($order:ident: $role:ident),*)
            $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $explicit<$(T: Value + $family,)? S: Scope, M: Space>($($arg: $ty,)* $($order: impl $role),*) $(-> $result)? $body

        #[doc = concat!("[`", stringify!($explicit), "`] with `SeqCst`.")]
        #[inline(always)]
        pub fn $name<$(T: Value + $family,)? S: Sequential, M: Space>($($arg: $ty),*) $(-> $result)? {
            $(let $order = S::Order::default();)*
            $explicit($($arg,)* $($order),*)
        }
    )*};
}

version_2! {
    /// [`Atomic::load`].
    atomic_load atomic_load_explicit<T: Copy>(cell: &Atomic<T, S, M>; order: LoadOrder) -> T
        { cell.load(order) }
    /// [`Atomic::store`].
    atomic_store atomic_store_explicit<T: Copy>(cell: &Atomic<T, S, M>, value: T; order: StoreOrder)
        { cell.store(value, order) }
    /// [`Atomic::swap`].
    atomic_exchange atomic_exchange_explicit<T: Copy>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.swap(value, order) }

    /// [`Atomic::compare_exchange`]. On failure it writes what it saw to `expected`.
    atomic_compare_exchange_strong atomic_compare_exchange_strong_explicit<T: Copy>
        (cell: &Atomic<T, S, M>, expected: &mut T, desired: T; success: Order, failure: LoadOrder) -> bool
        { write_back(cell.compare_exchange(*expected, desired, success, failure), expected) }
    /// [`Atomic::compare_exchange_weak`]. On failure it writes what it saw to `expected`.
    atomic_compare_exchange_weak atomic_compare_exchange_weak_explicit<T: Copy>
        (cell: &Atomic<T, S, M>, expected: &mut T, desired: T; success: Order, failure: LoadOrder) -> bool
        { write_back(cell.compare_exchange_weak(*expected, desired, success, failure), expected) }

    /// [`Atomic::fetch_add`], which on a `usize` also takes a signed offset.
    atomic_fetch_add atomic_fetch_add_explicit<T: Arithmetic>(cell: &Atomic<T, S, M>, value: impl Offset<T>; order: Order) -> T
        { cell.fetch_add(value.convert(), order) }
    /// [`Atomic::fetch_sub`], which on a `usize` also takes a signed offset.
    atomic_fetch_sub atomic_fetch_sub_explicit<T: Arithmetic>(cell: &Atomic<T, S, M>, value: impl Offset<T>; order: Order) -> T
        { cell.fetch_sub(value.convert(), order) }
    /// [`Atomic::fetch_and`].
    atomic_fetch_and atomic_fetch_and_explicit<T: Bitwise>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.fetch_and(value, order) }
    /// [`Atomic::fetch_or`].
    atomic_fetch_or atomic_fetch_or_explicit<T: Bitwise>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.fetch_or(value, order) }
    /// [`Atomic::fetch_xor`].
    atomic_fetch_xor atomic_fetch_xor_explicit<T: Bitwise>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.fetch_xor(value, order) }
    /// [`Atomic::fetch_min`].
    atomic_fetch_min atomic_fetch_min_explicit<T: Real>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.fetch_min(value, order) }
    /// [`Atomic::fetch_max`].
    atomic_fetch_max atomic_fetch_max_explicit<T: Real>(cell: &Atomic<T, S, M>, value: T; order: Order) -> T
        { cell.fetch_max(value, order) }

    /// Sets the flag, and returns whether it was set already.
    atomic_flag_test_and_set atomic_flag_test_and_set_explicit(flag: &AtomicFlag<S, M>; order: Order) -> bool
        { flag.0.swap(1, order) != 0 }
    /// Clears the flag.
    atomic_flag_clear atomic_flag_clear_explicit(flag: &AtomicFlag<S, M>; order: StoreOrder)
        { flag.0.store(0, order) }
}

#[inline(always)]
fn write_back<T: Copy>(result: Result<T, T>, expected: &mut T) -> bool {
    match result {
        Ok(_) => true,
        Err(seen) => {
            *expected = seen;
            false
        }
    }
}

/// OpenCL's `atomic_flag`: 32 bits, zero when clear.
#[repr(transparent)]
pub struct AtomicFlag<S = Device, M = Generic>(Atomic<u32, S, M>);

impl AtomicFlag {
    /// A clear flag: `ATOMIC_FLAG_INIT`.
    #[inline(always)]
    pub const fn new() -> Self {
        Self(Atomic::new(0))
    }
}

impl Default for AtomicFlag {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Scope, M: Space> fmt::Debug for AtomicFlag<S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.load(Relaxed) != 0).fmt(f)
    }
}
