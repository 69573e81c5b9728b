//! Safe conversions that give up a promise.

use crate::opencl::AtomicFlag;
use crate::scope::Scope;
use crate::space::Space;
use crate::space::sealed::Region;
use crate::sync::{Barrier, Latch, Semaphore};
use crate::value::{ExactFloat, Summand};
use crate::{Atomic, AtomicSum, ExactSum, Locked, Packed, Value, View};

/// Views a cell, or a slice of them, with a wider [scope](crate::scope) or in the
/// [`Generic`](crate::space::Generic) space. The reverse does not compile.
///
/// It costs nothing, though accesses through the view may be slower.
///
/// ```
/// use omnatomic::{Atomic, Widen, order::Relaxed, scope::Workgroup, space::Shared, workgroup};
///
/// fn count(cell: &Atomic<u32>) {
///     cell.inc(Relaxed);
/// }
///
/// let kernel = |own: &Atomic<u32, Workgroup, Shared>| {
///     own.store(4, Relaxed);
///     count(own.widen());
///     own.load(Relaxed)
/// };
/// // SAFETY: the only declaration, of a cell that is written first.
/// assert_eq!(unsafe { workgroup::with_memory(kernel) }, 5);
/// ```
pub trait Widen<To: ?Sized>: sealed::Cell {
    /// The same memory, as a `To`.
    fn widen(&self) -> &To;
}

mod sealed {
    pub trait Cell {}
}

const fn assert_wider<S: Scope, M: Space, W: Scope, N: Space>() {
    assert!(
        W::LEVEL as u8 >= S::LEVEL as u8,
        "`widen` cannot narrow a scope: that is a promise, made by `from_ptr_in`"
    );
    assert!(
        matches!(N::REGION, Region::Generic) || N::REGION as u8 == M::REGION as u8,
        "`widen` cannot name another space than `Generic`: that is a promise, made by `from_ptr_in`"
    );
}

macro_rules! cells {
    ($($cell:ident $(<$T:ident: $bound:ident>)?),*) => {$(
        cells!(@one [$($T: $bound,)?] $cell<$($T,)? S, M>, $cell<$($T,)? W, N>);
        cells!(@one [$($T: $bound,)?] [$cell<$($T,)? S, M>], [$cell<$($T,)? W, N>]);
    )*};
    (@one [$($value:tt)*] $from:ty, $to:ty) => {
        impl<$($value)* S, M> sealed::Cell for $from {}

        impl<$($value)* S: Scope, M: Space, W: Scope, N: Space> Widen<$to> for $from {
            #[inline(always)]
            fn widen(&self) -> &$to {
                const { assert_wider::<S, M, W, N>() };
                // SAFETY: scopes and spaces take no room. All who access the cell lie in one `S`,
                // and so in one `W`, and each side's scope covers the other's threads.
                unsafe { &*(self as *const Self as *const $to) }
            }
        }
    };
}

cells!(Atomic<T: Value>, AtomicSum<T: Summand>, ExactSum<T: ExactFloat>, Locked<T: Copy>);
cells!(Packed<T: Copy>, View<T: Copy>, AtomicFlag, Latch, Barrier, Semaphore);
