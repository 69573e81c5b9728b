//! Stable Rust cannot look inside a struct, so this finds a cell alone, in an `Option` or in an array.

use super::{Otherwise, Owned};
use omnatomic::scope::{Cluster, Subgroup, Thread, Workgroup};
use omnatomic::space::{Generic, Global, Shared};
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

pub trait Anchored {}

impl<T: Value, S, M> Anchored for Atomic<T, S, M> where (S, M): Promise {}
impl<T: Summand, S, M> Anchored for AtomicSum<T, S, M> where (S, M): Promise {}
impl<T: ExactFloat, S, M> Anchored for ExactSum<T, S, M> where (S, M): Promise {}
impl<T, S, M> Anchored for Packed<T, S, M> where (S, M): Promise {}
impl<T, S, M> Anchored for Locked<T, S, M> where (S, M): Promise {}
impl<T, S, M> Anchored for View<T, S, M> where (S, M): Promise {}
impl<S, M> Anchored for AtomicFlag<S, M> where (S, M): Promise {}
impl<T: Anchored> Anchored for Option<T> {}
impl<T: Anchored, const N: usize> Anchored for [T; N] {}

impl<T: Anchored> Owned<T> {
    pub const ALLOWED: bool = false;
}

impl<T> Otherwise for Owned<T> {
    const ALLOWED: bool = true;
}
