//! The operations that engines apply to cells.

use crate::Dtype;
use crate::runtime::filler::Filler;
use crate::shared::{Shared, Update};
use crate::value::Number;
use std::marker::PhantomData;

/// An associative, commutative operation with an identity.
pub(crate) trait Monoid: Sync {
    type Cell: Copy + Send + Sync;
    /// Whether rows of two to four cells are common enough to repay compiling loops for each.
    const SHORT_ROWS: bool = false;
    /// Whether the result is always the operand that [`beats`](Self::beats) the other.
    const SELECTS: bool = false;
    /// Whether its cells are `f64`, and it has loops that [widen](Self::widen) `f32` values to them.
    const WIDENS: bool = false;

    fn widen(_single: f32) -> Self::Cell {
        unreachable!("only a recipe that adds in `f64` offers its values unencoded")
    }
    fn beats(&self, _a: Self::Cell, _b: Self::Cell) -> bool {
        true
    }
    fn identity(&self) -> Self::Cell;
    fn filler(&self) -> Filler<Self::Cell> {
        Filler::any(self.identity())
    }
    fn combine(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell;
    /// The operation as an atomic one on `cells`, if there is such a thing.
    fn share(&self, _cells: &mut [Self::Cell]) -> Option<impl Update<Self::Cell>> {
        None::<fn(usize, Self::Cell)>
    }
}

#[derive(Default)]
pub(crate) struct Add<N>(PhantomData<N>);

impl<N: Number> Monoid for Add<N> {
    type Cell = N;
    const SHORT_ROWS: bool = true;
    const WIDENS: bool = matches!(Dtype::of::<N>(), Dtype::F64);
    #[inline(always)]
    fn widen(single: f32) -> N {
        N::from_double(single.into())
    }
    #[inline(always)]
    fn identity(&self) -> N {
        N::NEUTRAL
    }
    fn filler(&self) -> Filler<N> {
        Filler::plain(self.identity())
    }
    #[inline(always)]
    fn combine(&self, a: N, b: N) -> N {
        a.plus(b)
    }
    fn share(&self, cells: &mut [N]) -> Option<impl Update<N>> {
        N::adder(cells)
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
    fn share(&self, cells: &mut [N]) -> Option<impl Update<N>> {
        N::multiplier(cells)
    }
}

/// The maximum of unsigned integers.
#[derive(Default)]
pub(crate) struct Greatest<K>(PhantomData<K>);

impl<K: Shared + bytemuck::Pod + Default + Ord + Send + Sync> Monoid for Greatest<K> {
    type Cell = K;
    const SHORT_ROWS: bool = size_of::<K>() == 4;
    const SELECTS: bool = true;
    #[inline(always)]
    fn beats(&self, a: K, b: K) -> bool {
        a > b
    }
    #[inline(always)]
    fn identity(&self) -> K {
        K::default()
    }
    fn filler(&self) -> Filler<K> {
        Filler::plain(self.identity())
    }
    #[inline(always)]
    fn combine(&self, a: K, b: K) -> K {
        a.max(b)
    }
    fn share(&self, cells: &mut [K]) -> Option<impl Update<K>> {
        K::maximizer(cells)
    }
}

/// A user's own operation.
pub(crate) struct Custom<T, F> {
    pub(crate) identity: T,
    pub(crate) combine: F,
}

impl<T: Copy + Send + Sync, F: Fn(T, T) -> T + Sync> Monoid for Custom<T, F> {
    type Cell = T;
    #[inline(always)]
    fn identity(&self) -> T {
        self.identity
    }
    #[inline(always)]
    fn combine(&self, a: T, b: T) -> T {
        (self.combine)(a, b)
    }
}
