//! Stable Rust cannot look inside a struct, so this finds a cell alone, in an `Option` or in an array.

use super::{Otherwise, Owned};
use core::marker::PhantomData;
use omnatomic::scope::{Cluster, Subgroup, Thread, Workgroup};
use omnatomic::space::{Generic, Global, Shared};
use omnatomic::sync::{Barrier, Latch, Semaphore};
use omnatomic::value::{ExactFloat, Summand};
use omnatomic::{Atomic, AtomicSum, ExactSum, Locked, Packed, Value, View, opencl::AtomicFlag};

/// A scope and a space that safe code cannot give a cell.
pub trait Promise {}

impl<S> Promise for (S, Global) {}
impl<S> Promise for (S, Shared) {}
impl Promise for (Thread, Generic) {}
impl Promise for (Subgroup, Generic) {}
impl Promise for (Workgroup, Generic) {}
impl Promise for (Cluster, Generic) {}

/// A cell, or an `Option` or an array of cells.
pub trait Cell {
    type Scope;
    type Space;
}

macro_rules! cells {
    ($($Cell:ident $(<$T:ident: $Bound:ident>)?,)*) => {$(
        impl<$($T: $Bound,)? S, M> Cell for $Cell<$($T,)? S, M> {
            type Scope = S;
            type Space = M;
        }
    )*};
}

cells! {
    Atomic<T: Value>, AtomicSum<T: Summand>, ExactSum<T: ExactFloat>, Packed<T: Sized>,
    Locked<T: Sized>, View<T: Sized>, AtomicFlag, Barrier, Latch, Semaphore,
}

impl<T: Cell> Cell for Option<T> {
    type Scope = T::Scope;
    type Space = T::Space;
}

impl<T: Cell, const N: usize> Cell for [T; N] {
    type Scope = T::Scope;
    type Space = T::Space;
}

/// `InSpace::<T, M>::FOUND` is true if `T` is made of cells of the space `M`.
pub struct InSpace<T, M>(PhantomData<(T, M)>);

impl<T: Cell<Space = M>, M> InSpace<T, M> {
    pub const FOUND: bool = true;
}

pub trait NotFound {
    const FOUND: bool = false;
}

impl<T, M> NotFound for InSpace<T, M> {}

impl<T: Cell> Owned<T>
where
    (T::Scope, T::Space): Promise,
{
    pub const ALLOWED: bool = false;
}

impl<T> Otherwise for Owned<T> {
    const ALLOWED: bool = true;
}
