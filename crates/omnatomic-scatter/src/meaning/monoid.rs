//! The operations that engines apply to cells.

use crate::value::Number;
use std::marker::PhantomData;

/// An associative, commutative operation with an identity.
pub(crate) trait Monoid: Sync {
    type Cell: Copy + Send + Sync;
    fn identity(&self) -> Self::Cell;
    fn combine(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell;
}

#[derive(Default)]
pub(crate) struct Add<N>(PhantomData<N>);

impl<N: Number> Monoid for Add<N> {
    type Cell = N;
    #[inline(always)]
    fn identity(&self) -> N {
        N::NEUTRAL
    }
    #[inline(always)]
    fn combine(&self, a: N, b: N) -> N {
        a.plus(b)
    }
}

#[derive(Default)]
pub(crate) struct Multiply<N>(PhantomData<N>);

impl<N: Number> Monoid for Multiply<N> {
    type Cell = N;
    #[inline(always)]
    fn identity(&self) -> N {
        N::ONE
    }
    #[inline(always)]
    fn combine(&self, a: N, b: N) -> N {
        a.times(b)
    }
}

/// The maximum of unsigned integers.
#[derive(Default)]
pub(crate) struct Greatest<K>(PhantomData<K>);

impl<K: Copy + Default + Ord + Send + Sync> Monoid for Greatest<K> {
    type Cell = K;
    #[inline(always)]
    fn identity(&self) -> K {
        K::default()
    }
    #[inline(always)]
    fn combine(&self, a: K, b: K) -> K {
        a.max(b)
    }
}
