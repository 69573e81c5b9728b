//! The cells that can be aggregated into.

use super::group::Group;
use crate::number::sealed::{Arithmetic as _, Real as _};
use crate::op::{self, Operation};
use crate::order::Relaxed;
use crate::scope::Scope;
use crate::space::Space;
use crate::value::{Arithmetic, Encoded, Real, Summand};
use crate::{Atomic, AtomicSum, Value};

/// A cell in which values can be combined by `O` in any order: an [`Atomic`] or an [`AtomicSum`],
/// with [`op::Add`], [`op::Min`] or [`op::Max`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot aggregate by `{O}`",
    note = "an `Atomic` number and an `AtomicSum` aggregate by `Add`, `Min` and `Max`"
)]
pub trait Accumulator<O>: sealed::Accumulator<O> {
    /// What is combined.
    type Value: Copy;

    #[doc(hidden)]
    fn __accumulate(&self, value: Self::Value);

    /// Combines `value` across the group. Its lowest lane gets the total.
    #[doc(hidden)]
    fn __fold(&self, value: Self::Value, group: &Group) -> Self::Value;

    /// Stores the value that changes no other.
    #[doc(hidden)]
    fn __reset(&self);

    /// The value, and whether it differs from what `__reset` stored.
    #[doc(hidden)]
    fn __total(&self) -> (Self::Value, bool);
}

mod sealed {
    pub trait Accumulator<O> {}
}

macro_rules! accumulators {
    ($($op:ident: $family:ident, $identity:ident;)*) => {$(
        impl<T: Value + $family, S: Scope, M: Space> sealed::Accumulator<op::$op> for Atomic<T, S, M> {}

        impl<T: Value + $family, S: Scope, M: Space> Accumulator<op::$op> for Atomic<T, S, M> {
            type Value = T;

            #[inline(always)]
            fn __accumulate(&self, value: T) { self.apply::<op::$op>(value, Relaxed) }
            #[inline(always)]
            fn __fold(&self, value: T, group: &Group) -> T { group.fold(value, op::$op::apply) }
            #[inline(always)]
            fn __reset(&self) { self.store(T::$identity, Relaxed) }
            #[inline(always)]
            fn __total(&self) -> (T, bool) {
                let value = self.load(Relaxed);
                (value, value.encode() != T::$identity.encode())
            }
        }

        impl<T: Summand, S: Scope, M: Space> sealed::Accumulator<op::$op> for AtomicSum<T, S, M> {}

        impl<T: Summand, S: Scope, M: Space> Accumulator<op::$op> for AtomicSum<T, S, M> {
            type Value = T;

            #[inline(always)]
            fn __accumulate(&self, value: T) { self.cells().accumulate::<op::$op, false>(value, Relaxed); }
            #[inline(always)]
            fn __fold(&self, value: T, group: &Group) -> T {
                self.cells().map(value, #[inline(always)] |_, x| group.fold(x, op::$op::apply))
            }
            #[inline(always)]
            fn __reset(&self) { self.store(self.cells().map(T::BLANK, |_, _| T::Lane::$identity), Relaxed) }
            #[inline(always)]
            fn __total(&self) -> (T, bool) {
                let mut touched = false;
                let value = self.cells().map(T::BLANK, |lane, _| {
                    let x = lane.load(Relaxed);
                    touched |= x.encode() != T::Lane::$identity.encode();
                    x
                });
                (value, touched)
            }
        }
    )*};
}

accumulators! {
    Add: Arithmetic, NO_ADDEND;
    Min: Real, NO_MIN;
    Max: Real, NO_MAX;
}
