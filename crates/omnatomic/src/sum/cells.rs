//! The lanes of a sum, one after another.

use core::marker::PhantomData;

#[cfg(not(target_arch = "spirv"))]
use super::vector::{lanes_of, map_lanes};
use super::{AtomicSum, Summand};
use crate::access::Access;
use crate::backend::Address;
use crate::op::{self, Operation};
use crate::order::Order;
use crate::scope::Scope;
use crate::space::Space;

/// A borrowed sum, with the methods of [`AtomicSum`]. SPIR-V cannot make a reference to one from a
/// plain vector, so there [`field!`](crate::field) gives this in its place.
#[cfg_attr(not(target_arch = "spirv"), allow(unreachable_pub))]
pub struct SumRef<'a, T: Summand, S, M> {
    pub(super) ptr: *mut T::Storage,
    marker: PhantomData<&'a AtomicSum<T, S, M>>,
}

#[cfg(target_arch = "spirv")]
type Stored<L> = <L as super::Scalar>::Stored;
#[cfg(not(target_arch = "spirv"))]
type Stored<L> = <L as crate::Value>::Repr;

pub(crate) type LaneAccess<L, S, M> = Access<L, Address<Stored<L>, S, M>>;

impl<T: Summand, S: Scope, M: Space> SumRef<'_, T, S, M> {
    /// # Safety
    /// For the handle's life, `ptr` meets the terms of [`AtomicSum::from_ptr_in`].
    #[inline(always)]
    pub(crate) unsafe fn new(ptr: *mut T::Storage) -> Self {
        Self {
            ptr,
            marker: PhantomData,
        }
    }

    pub(super) const fn is_native<O: Operation<T::Lane>>() -> bool {
        LaneAccess::<T::Lane, S, M>::is_native::<O>()
    }

    /// Where SPIR-V adds floats natively it stores them as floats, which have no compare-exchange.
    const fn assert_possible<O: Operation<T::Lane>>() {
        let stores_floats = cfg!(target_arch = "spirv")
            && Self::is_native::<op::Add>()
            && !Self::is_native::<op::Min>();
        assert!(
            !stores_floats || Self::is_native::<O>(),
            "with SPIR-V's native float add, an `AtomicSum` has no `min` or `max`: use an array of `Atomic`s"
        );
    }

    /// Replaces each lane of `value` by `f` of it and of the sum's lane.
    #[inline(always)]
    pub(crate) fn map(
        &self,
        value: T,
        mut f: impl FnMut(LaneAccess<T::Lane, S, M>, T::Lane) -> T::Lane,
    ) -> T {
        #[cfg(target_arch = "spirv")]
        // SAFETY: the storage is valid by `new`, and each lane is a cell holding a number.
        return unsafe {
            T::map_lanes(self.ptr, value, |ptr, x| {
                f(Access::new(Address::new(ptr)), x)
            })
        };

        #[cfg(not(target_arch = "spirv"))]
        map_lanes(
            value,
            #[inline(always)]
            |i, x| f(self.lane(i), x),
        )
    }

    /// Applies `O` to each lane. The result is the old value if `FETCH`, and otherwise meaningless.
    #[inline(always)]
    pub(crate) fn accumulate<O, const FETCH: bool>(&self, value: T, order: impl Order) -> T
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        const { Self::assert_possible::<O>() };
        #[cfg(not(target_arch = "spirv"))]
        if let Some(old) = self.accumulate_packed::<O, FETCH>(value, order) {
            return old;
        }
        self.map(
            value,
            #[inline(always)]
            |lane, x| Self::accumulate_lane::<O, FETCH>(lane, x, order),
        )
    }

    #[inline(always)]
    pub(super) fn accumulate_lane<O, const FETCH: bool>(
        lane: LaneAccess<T::Lane, S, M>,
        x: T::Lane,
        order: impl Order,
    ) -> T::Lane
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        if FETCH {
            lane.fetch_apply::<O>(x, order)
        } else {
            lane.apply::<O>(x, order);
            x
        }
    }

    /// Applies `O` to each lane, and returns the new value.
    #[inline(always)]
    pub(super) fn accumulate_fetch<O>(&self, value: T, order: impl Order) -> T
    where
        O: Operation<T::Lane, Operand = T::Lane>,
    {
        const { Self::assert_possible::<O>() };
        #[cfg(not(target_arch = "spirv"))]
        if let Some(old) = self.accumulate_packed::<O, true>(value, order) {
            let mut value = value;
            return map_lanes(old, |i, old| O::apply(old, lanes_of(&mut value)[i]));
        }
        self.map(
            value,
            #[inline(always)]
            |lane, x| lane.apply_fetch::<O>(x, order),
        )
    }
}

/// The methods that `AtomicSum` and `SumRef` share, over their `cells()`.
macro_rules! sum_methods {
    () => {
        /// Reads each lane.
        #[inline(always)]
        pub fn load(&self, order: impl $crate::order::LoadOrder) -> T {
            self.cells().map(T::BLANK, |lane, _| lane.load(order))
        }

        /// Writes each lane.
        #[inline(always)]
        pub fn store(&self, value: T, order: impl $crate::order::StoreOrder) {
            self.cells().map(value, |lane, x| {
                lane.store(x, order);
                x
            });
        }

        /// Writes each lane, and returns what they held.
        #[inline(always)]
        pub fn swap(&self, value: T, order: impl $crate::order::Order) -> T {
            self.cells().map(value, |lane, x| lane.swap(x, order))
        }

        sum_methods!("Adds", Add: add fetch_add add_fetch);
        sum_methods!("Subtracts", Sub: sub fetch_sub sub_fetch);
        sum_methods!("Takes the minimum with", Min: min fetch_min min_fetch);
        sum_methods!("Takes the maximum with", Max: max fetch_max max_fetch);
    };
    ($verb:literal, $op:ident: $plain:ident $fetch:ident $after:ident) => {
        #[doc = concat!($verb, " `value`, lane by lane, as [`", stringify!($op), "`](crate::op::", stringify!($op), ") does.")]
        #[inline(always)]
        pub fn $plain(&self, value: T, order: impl $crate::order::Order) {
            self.cells().accumulate::<$crate::op::$op, false>(value, order);
        }

        #[doc = concat!($verb, " `value`, and returns each lane's old value.")]
        #[inline(always)]
        pub fn $fetch(&self, value: T, order: impl $crate::order::Order) -> T {
            self.cells().accumulate::<$crate::op::$op, true>(value, order)
        }

        #[doc = concat!($verb, " `value`, and returns each lane's new value.")]
        #[inline(always)]
        pub fn $after(&self, value: T, order: impl $crate::order::Order) -> T {
            self.cells().accumulate_fetch::<$crate::op::$op>(value, order)
        }
    };
}
pub(super) use sum_methods;

#[cfg(target_arch = "spirv")]
impl<T: Summand, S: Scope, M: Space> SumRef<'_, T, S, M> {
    sum_methods!();

    #[inline(always)]
    fn cells(&self) -> &Self {
        self
    }
}
