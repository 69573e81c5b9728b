//! Memory orderings, as zero-sized values.
//!
//! They mean what they mean in `core::sync::atomic`, among the threads of the cell's
//! [scope](crate::scope). An ordering that an access cannot have does not compile. Off SPIR-V,
//! [`core::sync::atomic::Ordering`] is accepted too, and is checked at run time as `core` does.

use core::sync::atomic::Ordering;

/// An ordering for a read-modify-write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a memory ordering on this target",
    note = "use a value from `omnatomic::order`; Vulkan has no `SeqCst`, so use `AcqRel` there"
)]
pub trait Order: sealed::Order {}

/// An ordering for a load, or for a failed compare-exchange.
#[diagnostic::on_unimplemented(
    message = "a load cannot be ordered by `{Self}` on this target",
    note = "use `Relaxed` or `Acquire`, or off Vulkan `SeqCst`"
)]
pub trait LoadOrder: Order {}

/// An ordering for a store.
#[diagnostic::on_unimplemented(
    message = "a store cannot be ordered by `{Self}` on this target",
    note = "use `Relaxed` or `Release`, or off Vulkan `SeqCst`"
)]
pub trait StoreOrder: Order {}

/// An ordering for a [`fence`](crate::fence).
#[diagnostic::on_unimplemented(
    message = "a fence cannot be ordered by `{Self}` on this target",
    note = "use `Acquire`, `Release` or `AcqRel`, or off Vulkan `SeqCst`"
)]
pub trait FenceOrder: Order {}

pub(crate) mod sealed {
    use super::Ordering;

    pub trait Order: Copy {
        /// The ordering, where the type alone decides it.
        const FIXED: Option<Ordering>;

        /// The ordering. Not for SPIR-V, where the one-byte enum would need `Int8`.
        fn get(self) -> Ordering;

        #[inline(always)]
        fn is_relaxed(self) -> bool {
            if const { Self::FIXED.is_some() } {
                const { matches!(Self::FIXED, Some(Ordering::Relaxed)) }
            } else {
                matches!(self.get(), Ordering::Relaxed)
            }
        }

        #[inline(always)]
        #[track_caller]
        fn for_load(self) -> Self {
            if const { Self::FIXED.is_none() } {
                let releases = matches!(self.get(), Ordering::Release | Ordering::AcqRel);
                assert!(!releases, "a load cannot release");
            }
            self
        }

        #[inline(always)]
        #[track_caller]
        fn for_store(self) -> Self {
            if const { Self::FIXED.is_none() } {
                let acquires = matches!(self.get(), Ordering::Acquire | Ordering::AcqRel);
                assert!(!acquires, "a store cannot acquire");
            }
            self
        }
    }
}

/// The weakest ordering that covers both of a compare-exchange's: an instruction has only one.
#[cfg(any(gpu, has_128, test))]
#[inline(always)]
pub(crate) const fn join(success: Ordering, failure: Ordering) -> Ordering {
    match (success, failure) {
        (_, Ordering::SeqCst) => Ordering::SeqCst,
        (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
        (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
        _ => success,
    }
}

macro_rules! orderings {
    ($($(#[$doc:meta])* $name:ident: $(#[$cfg:meta])? [$($role:ident)*];)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        $(#[$cfg])?
        const _: () = {
            impl sealed::Order for $name {
                const FIXED: Option<Ordering> = Some(Ordering::$name);

                #[inline(always)]
                fn get(self) -> Ordering {
                    Ordering::$name
                }
            }
            $(impl $role for $name {})*
        };
    )*};
}

orderings! {
    /// Atomic, and orders nothing else.
    Relaxed: [Order LoadOrder StoreOrder];
    /// Later accesses see all that came before the release this one reads from.
    Acquire: [Order LoadOrder FenceOrder];
    /// Earlier accesses are seen by whoever acquires this write.
    Release: [Order StoreOrder FenceOrder];
    /// Both [`Acquire`] and [`Release`].
    AcqRel: [Order FenceOrder];
    /// [`AcqRel`], and one total order over all such accesses. Vulkan does not have it.
    SeqCst: #[cfg(not(target_arch = "spirv"))] [Order LoadOrder StoreOrder FenceOrder];
}

#[cfg(not(target_arch = "spirv"))]
const _: () = {
    impl sealed::Order for Ordering {
        const FIXED: Option<Ordering> = None;

        #[inline(always)]
        fn get(self) -> Ordering {
            self
        }
    }
    impl Order for Ordering {}
    impl LoadOrder for Ordering {}
    impl StoreOrder for Ordering {}
    impl FenceOrder for Ordering {}
};

#[cfg(test)]
mod tests {
    use super::Ordering::*;
    use super::join;

    #[test]
    fn a_joined_ordering_covers_success_and_failure() {
        let successes = [Relaxed, Acquire, Release, AcqRel, SeqCst];
        assert_eq!(successes.map(|s| join(s, Relaxed)), successes);
        assert_eq!(
            successes.map(|s| join(s, Acquire)),
            [Acquire, Acquire, AcqRel, AcqRel, SeqCst]
        );
        assert_eq!(successes.map(|s| join(s, SeqCst)), [SeqCst; 5]);
    }
}
